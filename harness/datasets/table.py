"""A converted table: typed columns in the cache, from which any rows can be read quickly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.datasets.column_store import Block, ColumnStore
from harness.datasets.columns import Column, ColumnReader
from harness.datasets.info import DatasetInfo
from harness.datasets.leases import acquire_lease
from harness.datasets.timeline import TimeScale
from harness.utils.io import read_json
from harness.utils.typing import Array

if TYPE_CHECKING:
    from harness.schema.parser import ColumnParser

__all__ = ["Column", "ColumnRole", "Table"]

CELLS_FILE = "cells.bin"
METADATA_FILE = "table.json"
ROW_ARRAYS_FILE = "rows.npz"
LOOKUPS_FILE = "lookups.npz"
PARSERS_FILE = "parsers.json"
CATEGORIES_FILE = "categories.arrow"
TEXTS_FILE = "texts.arrow"
EVENT_LOG_FILE = "events.arrow"
EVENT_SCHEMA_FILE = "events.json"


@dataclass(frozen=True, kw_only=True)
class ColumnRole:
    """The columns that fill a role such as `time` or `group`, and whether they were detected rather than named."""

    column_names: tuple[str, ...]
    is_detected: bool = False

    @property
    def option_value(self) -> str:
        """The value of the option that names these columns."""
        return ",".join(self.column_names)


class Table:
    """Read access to a cache entry, which is not deleted while this object exists.

    Rows are the source's labelled rows, in their order.

    Attributes
    ----------
    info : DatasetInfo
        The provenance.
    columns : list of Column
        The features of a method that uses neither history nor text.
    text_columns : list of Column
        The free-text columns. One whose texts repeat is also in `columns`, as a category.
    key_names : frozenset of str
        The features that are mere keys of entities. A built-in method receives their history instead.
    source_columns : dict of str to Column
        Every column but the target, including those that are not features.
    roles : dict of str to ColumnRole
        The roles that are filled, by option name.
    time_scale : TimeScale or None
        The unit of `times`.
    unlabeled_row_count : int
        The number of source rows that were left out for lack of a label.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._lease = acquire_lease(directory)
        metadata = read_json(directory / METADATA_FILE)
        self.info = DatasetInfo(**_restore_tuples(metadata["info"]))
        self.source_columns = {fields["name"]: Column(**fields) for fields in metadata["columns"]}
        self.columns = [self.source_columns[name] for name in metadata["feature_names"]]
        self.text_columns = [replace(self.source_columns[name], kind="text") for name in metadata["text_names"]]
        self.key_names = frozenset(metadata["key_names"])
        self.roles = {name: ColumnRole(**_restore_tuples(fields)) for name, fields in metadata["roles"].items()}
        self.time_scale = TimeScale(**metadata["time_scale"]) if metadata["time_scale"] else None
        self.unlabeled_row_count: int = metadata["unlabeled_row_count"]
        self._category_batch_indices: dict[str, int] = metadata["category_batch_indices"]
        blocks = [Block(*fields) for fields in metadata["blocks"]]
        self._store = ColumnStore(directory / CELLS_FILE, metadata["stored_column_count"], blocks)

    def __reduce__(self) -> tuple[type[Table], tuple[Path]]:
        return Table, (self.directory,)

    @cached_property
    def _row_arrays(self) -> dict[str, Array]:
        with np.load(self.directory / ROW_ARRAYS_FILE) as arrays:
            return dict(arrays)

    @cached_property
    def _reader(self) -> ColumnReader:
        with np.load(self.directory / LOOKUPS_FILE) as arrays:
            return ColumnReader(self._store, {int(storage_index): lookup for storage_index, lookup in arrays.items()})

    @cached_property
    def categories(self) -> dict[str, list[str]]:
        """The category names of each categorical feature, indexed by code."""
        return {column.name: self.read_categories(column.name) for column in self.columns if column.kind == "category"}

    @cached_property
    def parsers(self) -> dict[str, ColumnParser]:
        """The fitted parser of each source column, which converts that column of another file."""
        from harness.schema.parser import ColumnParser

        documents = read_json(self.directory / PARSERS_FILE)
        for name in self._category_batch_indices:
            documents[name]["categories"] = self.read_categories(name)
        return {name: ColumnParser.from_dict(document) for name, document in documents.items()}

    @property
    def labels(self) -> Array:
        """1 for fraud and 0 otherwise."""
        return self._row_arrays["labels"]

    @property
    def times(self) -> Array | None:
        """The event times, in the unit of `time_scale`. None if the table has no time column."""
        return self._row_arrays.get("times")

    @property
    def groups(self) -> Array | None:
        """Codes of the rows that must stay together. None if every row is independent."""
        return self._row_arrays.get("groups")

    def get_source_row_indices(self, row_indices: Array) -> Array:
        """Return the indices of rows among the source's data rows, which include the unlabelled ones."""
        source_indices = self._row_arrays.get("source_row_indices")
        return row_indices if source_indices is None else source_indices[row_indices]

    def iter_columns(self, row_indices: Array | None, columns: Sequence[Column]) -> Iterator[tuple[Column, Array]]:
        """Yield each column with its numbers, seconds since 1970 or category codes. Missing values are NaN."""
        return self._reader.iter_columns(row_indices, columns)

    def read_column(self, name: str, row_indices: Array | None = None) -> Array:
        """Return the values of any source column, whether or not it is a feature. None selects all rows."""
        return self._reader.read_column(self.source_columns[name], row_indices)

    def read_texts(self, column: Column, codes: Array) -> Array:
        """Return the cells of one of `text_columns` as an object array, given their stored codes. A blank is None."""
        import pyarrow as pa

        with pa.memory_map(str(self.directory / TEXTS_FILE)) as file:
            texts = pa.ipc.open_file(file).get_batch(self.text_columns.index(column)).column(0)
            return texts.take(codes.astype(np.intp)).to_numpy(zero_copy_only=False)

    def read_categories(self, name: str) -> list[str]:
        """Return the category names of any categorical source column, indexed by code."""
        import pyarrow as pa

        with pa.memory_map(str(self.directory / CATEGORIES_FILE)) as file:
            return pa.ipc.open_file(file).get_batch(self._category_batch_indices[name]).column(0).to_pylist()


def _restore_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
