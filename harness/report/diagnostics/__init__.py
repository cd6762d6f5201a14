"""The sections on one method at one threshold. Each `build_*` function returns no block if it has no data."""
