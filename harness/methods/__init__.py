"""The table of methods, and one adapter per library."""
