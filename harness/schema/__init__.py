"""Column names and types."""
