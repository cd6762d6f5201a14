"""Provides a dataset's converted table, downloading and converting it only when necessary.

Each set of source files has one directory. An entry in it is named `VERSION-OPTIONS-SUFFIX`, where the version hashes
the state of the files and the conversion code. Entries are never modified: a damaged one is replaced by a new one.
"""

import shutil
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock

from harness.datasets.leases import count_active_leases
from harness.datasets.registry import DatasetSpec
from harness.datasets.table import Table
from harness.events import ConversionProgress, ConversionStarted, Listener
from harness.exceptions import DataError, FraudbenchError, UnavailableError
from harness.utils.environment import is_offline
from harness.utils.hashing import hash_source, hash_values
from harness.utils.io import read_json, write_json

_MIN_ANNOUNCED_BYTES = 50 * 2**20
_MANIFEST_NAME = "manifest"


@dataclass(frozen=True)
class DatasetCache:
    """Converted tables on disk, which concurrent runs can share.

    Parameters
    ----------
    data_directory : Path or None
        Holds local copies of the built-in datasets, one subdirectory each.
    cache_directory : Path
        Holds downloads and converted tables.
    """

    data_directory: Path | None
    cache_directory: Path
    # Their leases must outlive the gaps between the subprocesses that read them.
    _opened_tables: dict[Path, Table] = field(default_factory=dict, init=False, repr=False, compare=False)

    def find_files(self, dataset: DatasetSpec) -> list[Path] | None:
        """Return the files that would be read, or None if they have yet to be downloaded."""
        from harness.datasets import providers

        files = providers.find_local_files(dataset, self.data_directory, self.cache_directory)
        if files is None and is_offline():
            reason = "FRAUDBENCH_OFFLINE forbids its download"
            raise providers.create_missing_data_error(dataset, self.data_directory, reason)
        return files

    def open_table(self, dataset: DatasetSpec, listener: Listener) -> Table:
        """Return the converted table. No other run deletes it while this cache or the table is referenced."""
        try:
            files = self.find_files(dataset)
            if files is None:
                files = [self._download_dataset(dataset, listener)]
            return self._get_or_convert(dataset, files, listener)
        except OSError as error:
            raise DataError(f"Cannot read or convert {dataset.name}: {error}") from None

    def _download_dataset(self, dataset: DatasetSpec, listener: Listener) -> Path:
        from harness.datasets import openml, providers

        assert dataset.openml_id is not None  # every other dataset has local files
        path = openml.get_download_path(dataset.openml_id, self.cache_directory)
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            try:
                if not openml.is_downloaded(dataset.openml_id, self.cache_directory):
                    openml.download_dataset(dataset.openml_id, self.cache_directory, listener)
            except UnavailableError as error:
                raise providers.create_missing_data_error(dataset, self.data_directory, error.message) from None
        return path

    def _get_or_convert(self, dataset: DatasetSpec, files: list[Path], listener: Listener) -> Table:
        # Versions without leases join these with a hyphen, and delete whatever else they find in that directory.
        source_name = f"{dataset.name}.{hash_values([file.resolve() for file in files])}"
        source_directory = self.cache_directory / "tables" / source_name
        source_directory.mkdir(parents=True, exist_ok=True, mode=0o700)
        with FileLock(source_directory / "lock"):
            version = hash_values(_stat_files(files), hash_source("datasets", "history", "readers", "schema"))
            prefix = f"{version}-{_hash_conversion_options(dataset)}-"
            _delete_stale_entries(source_directory, version)
            directory = next(filter(_matches_manifest, sorted(source_directory.glob(f"{prefix}*"))), None)
            if directory is None:
                directory = Path(tempfile.mkdtemp(prefix=prefix, dir=source_directory))
                _build_entry(dataset, files, directory, listener)
            if directory not in self._opened_tables:
                self._opened_tables[directory] = Table(directory)
            return self._opened_tables[directory]


def _hash_conversion_options(dataset: DatasetSpec) -> str:
    if dataset.origin != "user":
        dataset = replace(dataset, split=None, test_period=None, window_count=1)
    return hash_values(replace(dataset.remove_decision(), path=None, sizes=(), gap=None), dataset.requires_time_split)


def _delete_stale_entries(source_directory: Path, version: str) -> None:
    """Delete the outdated and damaged entries that no run is reading. A later call deletes the others."""
    for directory in filter(Path.is_dir, list(source_directory.iterdir())):
        is_current = directory.name.startswith(version) and _matches_manifest(directory)
        if not count_active_leases(directory) and not is_current:
            shutil.rmtree(directory, ignore_errors=True)


def _build_entry(dataset: DatasetSpec, files: list[Path], directory: Path, listener: Listener) -> None:
    from harness.datasets.conversion import convert_dataset

    try:
        byte_count = sum(file.stat().st_size for file in files)
        if byte_count > _MIN_ANNOUNCED_BYTES:
            listener(ConversionStarted(dataset.name, byte_count))
        listener(ConversionProgress(dataset.name, row_count=0))
        convert_dataset(dataset, files, directory, listener)
        write_json(directory / _MANIFEST_NAME, _stat_files(list(directory.glob("*.*"))))
    except BaseException as error:
        shutil.rmtree(directory, ignore_errors=True)
        if isinstance(error, FraudbenchError) and files:
            file_names = ", ".join(file.name for file in files)
            raise type(error)(f"{file_names}: {error.message}", error.detail) from None
        raise
    finally:
        listener(ConversionProgress(dataset.name, row_count=0, finished=True))


def _stat_files(files: list[Path]) -> list[list[object]]:
    """Return what identifies the files' content. Any write changes ctime, even one that restores size and mtime."""
    statuses = {file: file.stat() for file in sorted(files)}
    return [[file.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns] for file, status in statuses.items()]


def _matches_manifest(directory: Path) -> bool:
    try:
        return read_json(directory / _MANIFEST_NAME) == _stat_files(list(directory.glob("*.*")))
    except OSError, ValueError:
        return False
