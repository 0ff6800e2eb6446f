"""Recordings become datasets, and pictures become pairs."""
