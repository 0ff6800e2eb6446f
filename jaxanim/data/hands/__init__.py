"""Hands to learn from and to score on: crops of real pictures, and renders of meshes."""
