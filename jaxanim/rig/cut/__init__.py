"""Cutting a person into layers, and filling what they hid."""
