"""Pose to pixels, in pure JAX: the layered warp and the generator."""
