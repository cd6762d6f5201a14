"""Decoding of text files, and temporary UTF-8 copies."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import charset_normalizer

from harness.exceptions import DataError
from harness.readers.limits import MAX_ROW_BYTES

HEAD_CHARACTERS = 2**20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def create_text_file(scratch_directory: Path) -> IO[str]:
    """Open a new UTF-8 file in `scratch_directory`. It is kept when closed."""
    return tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="", dir=scratch_directory, delete=False)


def open_text_file(path: Path) -> IO[str]:
    """Open a UTF-8 file without translating its line endings."""
    return path.open(encoding="utf-8-sig", newline="")


def iter_lines(file: IO[str]) -> Iterator[str]:
    """Yield the lines of `file`, and raise DataError for one that exceeds MAX_ROW_BYTES."""
    while line := file.readline(MAX_ROW_BYTES + 1):
        if len(line) > MAX_ROW_BYTES:
            raise DataError(f"A row is longer than the limit of {MAX_ROW_BYTES >> 20} MB.")
        yield line


def transcode_to_utf8(path: Path, scratch_directory: Path) -> Path:
    """Return `path` if it is in UTF-8, or else a copy that is."""
    # ASCII is valid in every candidate, so the sample is the first block that holds another byte.
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(MAX_ROW_BYTES) + file.readline(MAX_ROW_BYTES), b"")
        sample = next((block for block in blocks if not block.isascii()), b"")
    sample += bytes(len(sample) % 2)  # A line feed is the first half of a UTF-16 code unit.
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=9)
    # `matches.best()` ranks by resemblance to prose, and can prefer Windows-1252 for a table in valid UTF-8.
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None:
        raise DataError("The file is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8.")
    if match.encoding == "utf_8":
        return path
    with path.open(encoding=match.encoding, newline="") as text, create_text_file(scratch_directory) as copy:
        shutil.copyfileobj(text, copy)
    return Path(copy.name)


def read_head(path: Path) -> str:
    """Return the first lines of a UTF-8 file, about HEAD_CHARACTERS in all."""
    with open_text_file(path) as file:
        head = file.read(HEAD_CHARACTERS) + file.readline(MAX_ROW_BYTES)
    if not head.strip():
        raise DataError("The file is empty.")
    if head.count("\0") > len(head) / 10:
        raise DataError("The file is not text. Save it as CSV in UTF-8, as Parquet or as Excel.")
    return head
