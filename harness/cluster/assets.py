"""The files that a job reads: converted tables, checkpoints and the source of a user's model."""

import hashlib
import io
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import xxhash

from harness.cluster.sources import find_source_files
from harness.execution.tasks import FitContext, FitRequest
from harness.utils.hashing import hash_values

SOURCE_DIRECTORY = "sources"
CHUNK_BYTES = 8 * 2**20


@dataclass(frozen=True, kw_only=True, eq=False)
class Asset:
    """Files that are sent together, at most once per worker.

    Attributes
    ----------
    key : str
        A hash of the files' names and content.
    directory : str
        Their directory, relative to the run's directory on the worker.
    files : mapping
        Each file's path on this machine or its content, by its path below `directory`.
    """

    key: str
    directory: str
    files: Mapping[str, Path | bytes]

    def iter_chunks(self) -> Iterator[tuple[str, int, bytes]]:
        """Yield the relative path, the offset and the content of each chunk. An empty file has one chunk."""
        for name, source in self.files.items():
            with _open_source(source) as file:
                offset = 0
                while (chunk := file.read(CHUNK_BYTES)) or offset == 0:
                    yield f"{self.directory}/{name}", offset, chunk
                    offset += CHUNK_BYTES


class AssetCatalog:
    """Describes each asset once per run. It is thread-safe.

    Attributes
    ----------
    source_paths : dict of str to Path
        The path on this machine of each source file, by its path below `SOURCE_DIRECTORY`.
    """

    def __init__(self) -> None:
        self.source_paths: dict[str, Path] = {}
        self._assets: dict[Path | str, Asset] = {}
        self._lock = threading.Lock()

    def get_file_asset(self, path: Path) -> Asset:
        """Return the asset of a checkpoint file, or of a converted table's directory.

        A table's subdirectories hold this machine's leases, and history features that a worker computes again.
        """
        with self._lock:
            if path not in self._assets:
                paths = filter(Path.is_file, path.glob("*.*")) if path.is_dir() else [path]
                files = {file.name: file for file in sorted(paths)}
                key = _hash_files(files)
                self._assets[path] = Asset(key=key, directory=key, files=files)
            return self._assets[path]

    def get_source_asset(self, factory: str) -> Asset:
        """Return the source of a user's model as it was at the first call, so that all workers get the same."""
        with self._lock:
            if factory not in self._assets:
                paths = find_source_files(factory)
                self.source_paths.update(paths)
                files = {name: path.read_bytes() for name, path in paths.items()}
                self._assets[factory] = Asset(key=_hash_files(files), directory=SOURCE_DIRECTORY, files=files)
            return self._assets[factory]


def _open_source(source: Path | bytes) -> io.BufferedIOBase:
    return source.open("rb") if isinstance(source, Path) else io.BytesIO(source)


def _hash_files(files: Mapping[str, Path | bytes]) -> str:
    digests = {}
    for name, source in files.items():
        with _open_source(source) as file:
            digests[name] = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
    return hash_values(sorted(digests.items()))


def iter_arguments[T](value: object, value_type: type[T]) -> Iterator[T]:
    """Yield each `value_type` among a job's arguments, including the contexts of its requests."""
    if isinstance(value, value_type):
        yield value
    elif isinstance(value, FitRequest):
        yield from iter_arguments(value.context, value_type)
    elif type(value) in (list, tuple):
        for item in value:  # type: ignore[attr-defined]
            yield from iter_arguments(item, value_type)


def map_arguments(
    value: Any, map_table: Callable[[Path], Path], map_context: Callable[[FitContext], FitContext]
) -> Any:
    """Return a job's arguments with each table directory and each `FitContext` replaced."""
    if isinstance(value, FitContext):
        return map_context(value)
    if isinstance(value, FitRequest):
        # Only the latency measurement loads the base pipelines, which are far larger than their scores.
        base_results = [
            result if value.measures_latency else replace(result, pickled_pipeline=None)
            for result in value.base_results
        ]
        return replace(
            value,
            table_directory=map_table(value.table_directory),
            context=map_context(value.context),
            base_results=base_results,
        )
    if type(value) in (list, tuple):
        return type(value)(map_arguments(item, map_table, map_context) for item in value)
    return value
