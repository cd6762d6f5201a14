"""Quality metrics and their bootstrap."""
