"""Files that users bring and take: photos, video, tables, recordings, checkpoints."""
