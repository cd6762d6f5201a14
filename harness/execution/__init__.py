"""Fit tasks and their execution."""
