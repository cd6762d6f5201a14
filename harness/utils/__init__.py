"""Helpers that have no knowledge of fraud or of runs."""
