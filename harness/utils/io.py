"""Atomic writes and strict JSON."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, whose file replaces `path` if the block succeeds and is deleted otherwise."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_atomic(path: Path, content: bytes) -> None:
    """Write `content` so that readers see the old file or the new one, never a part of it."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def encode_json(value: object) -> bytes:
    """Return `value` as strict JSON. NaN and infinity raise ValueError."""
    return (json.dumps(value, indent=1, allow_nan=False) + "\n").encode()


def write_json(path: Path, value: object) -> None:
    """Write `value` atomically as strict JSON."""
    write_atomic(path, encode_json(value))


def read_json(path: Path) -> Any:
    """Return the parsed content of a JSON file."""
    return json.loads(path.read_bytes())


def format_relative_path(path: Path) -> str:
    """Return `path` in a form that a shared report may hold: relative to the working directory, or its name."""
    return os.path.relpath(path) if path.anchor in ("", Path.cwd().anchor) else path.name
