"""Hashes of values, files and this package's source."""

import functools
import hashlib
from pathlib import Path


def hash_values(*values: object) -> str:
    """Return a short hash of values whose `repr` is stable. Stored data fingerprints depend on this definition."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]


def hash_file(path: Path) -> str:
    """Return the SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.cache
def hash_source(*subpackages: str) -> str:
    """Return a hash of the code in `subpackages` of harness, so that cache entries do not outlive that code."""
    file_hashes: list[str] = []
    for name in subpackages:
        paths = sorted((Path(__file__).parents[1] / name).rglob("*.py"))
        if not paths:
            raise ValueError(f"harness has no subpackage {name!r}.")
        file_hashes.extend(hash_file(path) for path in paths)
    return hash_values(file_hashes)
