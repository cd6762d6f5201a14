"""The single pass over a source: its labelled rows go to disk, and only its distinct strings stay in memory."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from harness.datasets.column_store import Block, ColumnStore, append_block
from harness.readers.base import NumericParseError, TableSource
from harness.readers.limits import check_shape
from harness.schema.text import MISSING_TOKENS, normalize_text
from harness.utils.typing import Array


@dataclass(frozen=True)
class TextDictionary:
    """The distinct strings of a column, the number of rows with each, and the string index of each stored code."""

    strings: pa.Array
    row_counts: Array
    string_indices: Array


class IngestedTable:
    """The rows of a source, appended to a column store batch by batch.

    Attributes
    ----------
    number_hashes : dict of int to hash
        The hash of each numeric column's values, by storage index.
    labeled_masks : list of array
        Whether each source row has a label, by batch.
    """

    def __init__(self, path: Path, column_names: list[str], target: str) -> None:
        self.column_names = column_names
        self.number_hashes: dict[int, xxhash.xxh3_128] = defaultdict(xxhash.xxh3_128)
        self.labeled_masks: list[Array] = []
        self.row_count = 0
        self.unlabeled_row_count = 0
        self._target = target
        self._blocks: list[Block] = []
        self.store = ColumnStore(path, len(column_names), self._blocks)
        # A cell's code is its index in the concatenation of its column's dictionaries.
        self._block_dictionaries: dict[int, list[pa.Array]] = defaultdict(list)
        self._next_codes: dict[int, int] = defaultdict(int)

    def is_text(self, storage_index: int) -> bool:
        """Return whether a column was read as strings."""
        return storage_index in self._next_codes

    def pop_dictionary(self, storage_index: int, codes: Array) -> TextDictionary:
        """Merge and release the dictionaries of the text column whose stored values are `codes`."""
        strings = pa.concat_arrays(self._block_dictionaries.pop(storage_index))
        merged = pc.dictionary_encode(strings, null_encoding="encode")
        string_indices = merged.indices.to_numpy()
        row_counts = np.bincount(string_indices[codes.astype(np.intp)], minlength=len(merged.dictionary))
        return TextDictionary(merged.dictionary, row_counts, string_indices)

    def append_batch(self, file: BinaryIO, batch: pa.RecordBatch) -> None:
        """Write the labelled rows of `batch` to `file`."""
        is_labeled = normalize_text(batch[self._target], MISSING_TOKENS).is_valid()
        self.labeled_masks.append(is_labeled.to_numpy(zero_copy_only=False))
        if is_labeled.false_count:
            self.unlabeled_row_count += _count_nonempty_rows(batch.filter(pc.invert(is_labeled)))
            batch = batch.filter(is_labeled)
        if not batch.num_rows:
            return
        self.row_count += batch.num_rows
        check_shape(self.row_count, batch.num_columns)
        columns = [
            values if values.type == pa.float64() else self._encode_text(storage_index, values)
            for storage_index, values in enumerate(batch.columns)
        ]
        tensor = pa.record_batch(columns, self.column_names).to_tensor(null_to_nan=True, row_major=False)
        cells = tensor.to_numpy().T
        for storage_index, values in enumerate(cells):
            if not self.is_text(storage_index):
                self.number_hashes[storage_index].update(values.data)
        self._blocks.append(append_block(file, cells))

    def _encode_text(self, storage_index: int, text: pa.Array) -> pa.Array:
        encoded = pc.dictionary_encode(text, null_encoding="encode")
        codes = pa.array(encoded.indices.to_numpy() + float(self._next_codes[storage_index]))
        self._block_dictionaries[storage_index].append(encoded.dictionary)
        self._next_codes[storage_index] += len(encoded.dictionary)
        return codes


def ingest_source(source: TableSource, path: Path, target: str, text_columns: frozenset[str]) -> IngestedTable:
    """Write the labelled rows of `source` to a column store at `path`, reading `text_columns` as strings."""
    try:
        return _write_batches(source.iter_batches(text_columns), IngestedTable(path, source.column_names, target))
    except NumericParseError:
        batches = source.iter_batches(frozenset(source.column_names))
        return _write_batches(batches, IngestedTable(path, source.column_names, target))


def _write_batches(batches: Iterator[pa.RecordBatch], table: IngestedTable) -> IngestedTable:
    # One batch is written while the next is parsed.
    with table.store.path.open("wb") as file, ThreadPoolExecutor(1) as executor:
        pending_write: Future[None] = executor.submit(lambda: None)
        for batch in batches:
            pending_write.result()
            pending_write = executor.submit(table.append_batch, file, batch)
        pending_write.result()
    return table


def _count_nonempty_rows(batch: pa.RecordBatch) -> int:
    """Count the rows with any value. A row of bare separators is a blank line, not a row that lacks its label."""
    columns = [values if values.type == pa.float64() else normalize_text(values, ("",)) for values in batch.columns]
    return int(np.any([values.is_valid().to_numpy(zero_copy_only=False) for values in columns], axis=0).sum())
