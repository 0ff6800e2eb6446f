"""Chunks of Algorithm 1, laid on a canvas and written."""
