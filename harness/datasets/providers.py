"""Finds a dataset's files, and opens them in the layout that their provider uses."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from harness.datasets import openml, synthetic
from harness.datasets.registry import DatasetSpec
from harness.exceptions import DataError, FraudbenchError, UnavailableError, format_suggestion
from harness.readers import compression
from harness.readers.base import TableSource
from harness.readers.detection import is_table_name, open_table
from harness.schema.names import canonicalize_name, find_column, normalize_header
from harness.schema.text import normalize_text, to_floats
from harness.utils.io import format_relative_path
from harness.utils.typing import Array

_DECIMAL_MARKS = {"point": ".", "comma": ",", None: None}
_IEEE_CIS_KEY = "TransactionID"
_IEEE_CIS_TRAIN_STEMS = ("train_transaction", "train_identity")
_IEEE_CIS_TEST_STEMS = ("test_transaction", "test_identity")
_UNLABELED_MESSAGE = "Kaggle's test files have no labels. Use train_transaction.csv and train_identity.csv."
_INTERNET_ADS_HEADER = ["height", "width", "aratio", "local", *(f"term{index}" for index in range(1, 1555)), "class"]


@dataclass(frozen=True)
class _TableFile:
    """A file, or a member of a zip archive."""

    path: Path
    member: str | None = None

    @property
    def name(self) -> str:
        """The lowercase file name without a compression suffix."""
        return compression.strip_compression_suffix(self.member or self.path.name).name.lower()


def find_local_files(dataset: DatasetSpec, data_directory: Path | None, cache_directory: Path) -> list[Path] | None:
    """Return the files to read, or None if they must be downloaded first. A synthetic dataset has none."""
    if dataset.origin == "synthetic":
        return []
    if dataset.path:
        _check_is_file(dataset.path)
        return [dataset.path]
    if data_directory:
        files = _search_data_directory(dataset, data_directory)
        if files:
            return files
    if dataset.openml_id is not None and openml.is_downloaded(dataset.openml_id, cache_directory):
        return [openml.get_download_path(dataset.openml_id, cache_directory)]
    return None


def create_missing_data_error(dataset: DatasetSpec, data_directory: Path | None, reason: str) -> UnavailableError:
    """Return the error for a dataset that is not on this machine, with the remedy."""
    files = dataset.files or "it as one table"
    if data_directory:
        destination = f"{format_relative_path(data_directory / dataset.name)}/"
    else:
        destination = f"DIR/{dataset.name}/ and pass --fraud-data-dir=DIR"
    return UnavailableError(f"No data for {dataset.name}: {reason}. Put {files} in {destination}.")


def open_source(dataset: DatasetSpec, files: list[Path], scratch_directory: Path) -> TableSource:
    """Open the `files` that `find_local_files` returned as one table."""
    if not files:
        return synthetic.create_source()
    tables = _list_tables(files)
    if len(tables) != 1:
        tables = _select_ieee_cis_tables(tables) or [_TableFile(files[0])]
    main_table, *joined_tables = tables
    source = open_table(
        main_table.path,
        scratch_directory,
        dataset.target,
        decimal_mark=_DECIMAL_MARKS[dataset.decimal],
        header=_INTERNET_ADS_HEADER if main_table.name == "ad.data" else None,
        member=main_table.member,
    )
    is_ieee_cis = {_IEEE_CIS_KEY, "TransactionDT"} <= set(source.column_names) and dataset.target == "isFraud"
    if is_ieee_cis and "isfraud" not in map(canonicalize_name, source.column_names):
        raise DataError(f"There is no column 'isFraud'. {_UNLABELED_MESSAGE}")
    for table in joined_tables:
        identity = open_table(table.path, scratch_directory, _IEEE_CIS_KEY, member=table.member)
        source = _join_left(source, identity, _IEEE_CIS_KEY)
    if dataset.openml_id is not None:
        reasons = openml.read_ignored_columns(files[0])
        ignored_columns = dict(zip(normalize_header(reasons), reasons.values(), strict=True))
        present = {name: reason for name, reason in ignored_columns.items() if name in source.column_names}
        source = replace(source, ignored_columns=present)
    return source


def _check_is_file(path: Path) -> None:
    if path.is_dir():
        raise FraudbenchError(f"{format_relative_path(path)} is a directory. Save the table as one file.")
    if not path.is_file():
        siblings = (sibling.name for sibling in path.parent.glob("*") if sibling.is_file())
        raise FraudbenchError(f"There is no file {format_relative_path(path)}.{format_suggestion(path.name, siblings)}")


def _list_tables(paths: Iterable[Path]) -> list[_TableFile]:
    """Return the files among `paths` that are named like tables, and those inside the archives among them."""
    tables = []
    for path in paths:
        if compression.is_archive(path):
            tables += [_TableFile(path, member) for member in compression.list_members(path) if is_table_name(member)]
        elif is_table_name(path.name):
            tables.append(_TableFile(path))
    return tables


def _select_ieee_cis_tables(tables: list[_TableFile]) -> list[_TableFile]:
    """Return Kaggle's transaction table and, if present, its identity table. Of two copies, the first is used."""
    tables_by_stem = {Path(table.name).stem: table for table in reversed(tables)}
    if _IEEE_CIS_TRAIN_STEMS[0] not in tables_by_stem:
        return []
    return [tables_by_stem[stem] for stem in _IEEE_CIS_TRAIN_STEMS if stem in tables_by_stem]


def _search_data_directory(dataset: DatasetSpec, data_directory: Path) -> list[Path]:
    directory = data_directory / dataset.name
    # Unpacked files sort before archives, and so take precedence over their copies in one.
    paths = sorted(directory.glob("[!.~]*"), key=lambda path: (compression.is_archive(path), path))
    tables = _list_tables(path for path in paths if path.is_file()) or _search_archives(dataset, data_directory)
    selected_tables = _select_ieee_cis_tables(tables)
    if selected_tables:
        return list(dict.fromkeys(table.path for table in selected_tables))
    tables_by_name = {table.name: table for table in reversed(tables)}
    if any(Path(name).stem in _IEEE_CIS_TEST_STEMS for name in tables_by_name):
        raise UnavailableError(f"{format_relative_path(directory)}: {_UNLABELED_MESSAGE}")
    if len(tables_by_name) > 1:
        listing = ", ".join(sorted(tables_by_name))
        raise FraudbenchError(f"{format_relative_path(directory)} holds several tables ({listing}). Keep one.")
    return [table.path for table in tables_by_name.values()]


def _search_archives(dataset: DatasetSpec, data_directory: Path) -> list[_TableFile]:
    """Return the tables of an archive directly in `data_directory` that has the dataset's name or provider's files."""
    provider_file_names = dataset.files.lower().split()
    for path in sorted(data_directory.glob("[!.~]*.zip")):
        try:
            tables = _list_tables([path])
        except DataError:
            if path.stem == dataset.name:
                raise
            continue  # A damaged archive of unknown content must not fail every dataset.
        if path.stem == dataset.name or any(table.name in provider_file_names for table in tables):
            return tables
    return []


def _parse_join_keys(values: pa.Array) -> Array:
    try:
        return to_floats(normalize_text(values) if values.type == pa.string() else values)
    except pa.ArrowInvalid:
        raise DataError(f"Column {_IEEE_CIS_KEY!r} must hold numbers, because two files are joined on it.") from None


def _join_left(left: TableSource, right: TableSource, key: str) -> TableSource:
    """Hold `right` in memory and stream `left` past it, which keeps the order of the rows."""
    left_key = find_column(key, left.column_names, "join key")
    right_key = find_column(key, right.column_names, "join key")
    added_columns = [name for name in right.column_names if name not in left.column_names and name != right_key]
    column_names = [*left.column_names, *added_columns]

    def iter_batches(text_columns: frozenset[str]) -> Iterator[pa.RecordBatch]:
        right_batches = [batch for batch in right.iter_batches(text_columns) if batch.num_rows]
        if not right_batches:
            raise DataError("The identity file has no rows.")
        right_rows = pa.concat_batches(right_batches)
        right_keys = _parse_join_keys(right_rows[right_key])
        order = np.argsort(right_keys)
        sorted_keys = right_keys[order]
        for batch in left.iter_batches(text_columns):
            left_keys = _parse_join_keys(batch[left_key])
            positions = np.searchsorted(sorted_keys, left_keys).clip(max=len(sorted_keys) - 1)
            row_indices = pa.array(order[positions], mask=sorted_keys[positions] != left_keys)
            matches = right_rows.select(added_columns).take(row_indices)
            yield pa.record_batch([*batch.columns, *matches.columns], column_names)

    def locate_cell(column: str, cell: str) -> str | None:
        side = right if column in added_columns else left
        return side.locate_cell(column, cell) if side.locate_cell else None

    return replace(
        left,
        column_names=column_names,
        iter_batches=iter_batches,
        categorical_columns=left.categorical_columns | right.categorical_columns,
        locate_cell=locate_cell,
    )
