"""The `jaxanim` command."""
