"""Transformers from typed rows to the features of a model."""
