"""The container of an exported model: a zip archive of one JSON document, NumPy arrays and opaque files.

In the document, `{"$member": NAME}` stands for another member of the archive.
"""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from harness.exceptions import FraudbenchError, get_first_line

FORMAT_NAME = "fraudbench-model"
FORMAT_VERSION = 1
HEADER_MEMBER = "format.json"
DOCUMENT_MEMBER = "model.json"
MAX_UNPACKED_BYTES = 16 * 2**30
MAX_COMPRESSION_RATIO = 100

_MAX_HEADER_BYTES = 4096
# An archive that unpacks to less than this may have any compression ratio.
_SMALL_UNPACKED_BYTES = 64 * 2**20
_REFERENCE_KEY = "$member"
_ARRAY_SUFFIX = ".npy"
# zipfile raises RuntimeError for damaged header flags.
_HEADER_ERRORS = (zipfile.BadZipFile, zlib.error, ValueError, LookupError, TypeError, EOFError, RuntimeError)


class ModelFileError(FraudbenchError):
    """A file is not an exported model that this version can load."""


@dataclass(frozen=True)
class Blob:
    """The content of a member that a library reads, and the suffix that names its format."""

    content: bytes
    suffix: str


def write_archive(path: Path, document: dict[str, Any]) -> None:
    """Write `document`, which holds JSON values, numeric arrays and `Blob` objects."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(HEADER_MEMBER, json.dumps({"format": FORMAT_NAME, "version": FORMAT_VERSION}))

        def write_member(value: object) -> object:
            index = len(archive.filelist)
            if isinstance(value, np.generic):
                return value.item()
            if isinstance(value, Blob):
                name = f"models/{index}{value.suffix}"
                archive.writestr(name, value.content)
            elif isinstance(value, np.ndarray):
                name = f"arrays/{index}{_ARRAY_SUFFIX}"
                with archive.open(name, "w", force_zip64=True) as file:
                    np.save(file, value, allow_pickle=False)
            else:
                raise TypeError(f"A model file cannot hold a value of type {type(value).__name__}.")
            return {_REFERENCE_KEY: name}

        archive.writestr(DOCUMENT_MEMBER, json.dumps(document, default=write_member, allow_nan=False))


def read_format_version(path: Path) -> object | None:
    """Return the format version of an exported model, or None if the file is anything else."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(HEADER_MEMBER) as file:
            header = json.loads(file.read(_MAX_HEADER_BYTES))
        return header["version"] if header["format"] == FORMAT_NAME else None
    except _HEADER_ERRORS:
        return None


@contextmanager
def translate_decoding_errors(path: Path) -> Iterator[None]:
    """Report any failure to decode the file at `path` as a ModelFileError. Each library has its own error class."""
    try:
        yield
    except ModelFileError:
        raise
    except ImportError as error:
        raise ModelFileError(f"{path} needs a module that cannot be imported: {get_first_line(error)}") from error
    except Exception as error:
        raise ModelFileError(f"{path} is damaged ({type(error).__name__}: {get_first_line(error)}).") from error


def read_archive(path: Path) -> dict[str, Any]:
    """Return the document that `write_archive` wrote. The content of a `Blob` is returned as bytes."""
    if not path.is_file():
        raise ModelFileError(f"There is no file {path}.")
    version = read_format_version(path)
    if version is None:
        raise ModelFileError(f"{path} is not a model that `fraudbench export` wrote, or it is truncated.")
    if version != FORMAT_VERSION:
        raise ModelFileError(
            f"{path} has format version {version!r}, and this fraudbench reads version {FORMAT_VERSION}. "
            "Upgrade fraudbench."
        )
    with translate_decoding_errors(path), zipfile.ZipFile(path) as archive:
        _check_members(archive, path)

        @cache
        def read_member(name: str) -> Any:
            with archive.open(name) as file:
                if not name.endswith(_ARRAY_SUFFIX):
                    return file.read(archive.getinfo(name).file_size)
                array = np.lib.format.read_array(file, allow_pickle=False)
            if array.dtype.kind not in "biuf":
                raise ValueError(f"{name} has dtype {array.dtype}, expected numbers")
            return array

        def resolve_reference(value: dict[str, Any]) -> Any:
            name = value.get(_REFERENCE_KEY)
            return read_member(name) if isinstance(name, str) else value

        return json.loads(read_member(DOCUMENT_MEMBER), object_hook=resolve_reference, parse_constant=_reject_constant)


def _check_members(archive: zipfile.ZipFile, path: Path) -> None:
    """Bound the memory that reading takes. zipfile stops deflated data at the size that its header declares."""
    members = archive.infolist()
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise ValueError("a member has a compression method other than deflate")
    byte_count = sum(member.file_size for member in members)
    limit = min(MAX_UNPACKED_BYTES, _SMALL_UNPACKED_BYTES + MAX_COMPRESSION_RATIO * path.stat().st_size)
    if byte_count > limit:
        raise ModelFileError(f"{path} unpacks to {byte_count:,} bytes. The limit for a file of its size is {limit:,}.")


def _reject_constant(name: str) -> None:
    raise ValueError(f"{DOCUMENT_MEMBER} holds the non-finite number {name}")
