"""Dataset specifications, conversion and the cache."""
