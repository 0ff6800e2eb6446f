"""Datasets and the training loops."""
