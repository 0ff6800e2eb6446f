"""Runs and sweeps, and the training of each model."""
