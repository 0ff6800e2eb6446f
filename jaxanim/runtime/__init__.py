"""Devices, sharding, the cache, the console, and patches of other libraries."""
