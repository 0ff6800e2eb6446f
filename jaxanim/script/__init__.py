"""Scripts in YAML, and rendering many scenes."""
