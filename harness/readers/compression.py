"""Compressed files and zip archives."""

import bz2
import errno
import gzip
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from harness.exceptions import DataError, get_first_line
from harness.readers.limits import check_file_size

_BLOCK_BYTES = 4 * 2**20
_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.input_stream, compression="zstd"),
}


def is_archive(path: Path) -> bool:
    """Return whether `path` is named like a zip archive."""
    return path.suffix.lower() == ".zip"


def is_compressed(path: Path) -> bool:
    """Return whether `path` is named like a compressed stream."""
    return path.suffix.lower() in _DECOMPRESSORS


def strip_compression_suffix(name: str) -> PurePosixPath:
    """Return `claims.csv` for `export/claims.csv.gz` and for `claims.csv.zip`."""
    path = Path(name)
    return PurePosixPath(path.stem if is_compressed(path) or is_archive(path) else path.name)


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError, RuntimeError, ValueError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        # A full disk or a missing permission has an errno and is not a fault of the file.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise DataError(f"The compressed file is cut off or damaged: {get_first_line(error)}") from None


def list_members(path: Path) -> list[str]:
    """Return the names of the files in a zip archive, except hidden ones."""
    with _translate_errors(), zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
    return [name for name in names if not PurePosixPath(name).name.startswith(".")]


def extract_member(path: Path, member: str, scratch_directory: Path) -> Path:
    """Copy one file of a zip archive into `scratch_directory`, under a generated name with its suffixes."""
    with _translate_errors(), zipfile.ZipFile(path) as archive, archive.open(member) as stream:
        check_file_size(archive.getinfo(member).file_size)
        return _copy_stream(stream, "".join(PurePosixPath(member).suffixes[-2:]), scratch_directory)


def decompress_file(path: Path, scratch_directory: Path) -> Path:
    """Decompress `path` into `scratch_directory`, under a generated name with the inner suffix."""
    with _translate_errors(), _DECOMPRESSORS[path.suffix.lower()](path) as stream:
        return _copy_stream(stream, strip_compression_suffix(path.name).suffix, scratch_directory)


def _copy_stream(stream: IO[bytes], suffix: str, scratch_directory: Path) -> Path:
    with tempfile.NamedTemporaryFile(dir=scratch_directory, suffix=suffix, delete=False) as copy:
        while block := stream.read(_BLOCK_BYTES):
            copy.write(block)
            check_file_size(copy.tell())
    return Path(copy.name)
