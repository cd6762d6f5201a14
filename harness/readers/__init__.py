"""Readers from a file to Arrow record batches."""
