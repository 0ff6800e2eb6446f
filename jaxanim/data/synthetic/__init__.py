"""Rendered people, whose poses and outlines are known exactly."""
