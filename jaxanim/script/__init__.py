"""Scripted videos: the schema of a script, its built-in gestures, and rendering it."""
