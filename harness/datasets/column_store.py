"""A matrix on disk that is written in blocks of rows and read by rows or by columns, in bounded memory.

Within a block, each column has the smallest of four lossless encodings: float64, float32, or 16-bit or 8-bit indices
into a dictionary of its distinct values. All have a fixed width, so that reading a sample touches only its own cells.

A block holds, in this order:

- the start of each column's dictionary, and the end of the last one, as int64
- each column's encoding, as an index into `_CELL_TYPES`
- the dictionaries, as float64
- for each encoding, a column-major matrix of the columns that have it

Each of these sections is padded to a multiple of `_ALIGNMENT` bytes.
"""

import math
import mmap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from harness.utils.typing import Array

_MAX_CELLS_PER_READ = 16_000_000
_ALIGNMENT = 8
_CELL_TYPES: tuple[np.dtype, ...] = tuple(map(np.dtype, (np.float64, np.float32, np.uint16, np.uint8)))
_NO_DICTIONARY = np.empty(0)
_SMALL_INTEGERS = np.array([np.nan, *range(255)])


@dataclass(frozen=True)
class Block:
    """The position of a block of rows in the file."""

    offset: int
    byte_count: int
    row_count: int


def _factorize_values(values: Array) -> tuple[Array, Array]:
    """Return indices and a dictionary such that `dictionary[indices]` has the same bits as `values`."""
    import pyarrow as pa

    # Most columns of a wide table are counts, flags or codes, for which a cast is several times faster than hashing.
    indices = np.fmax(values + 1, 0).astype(np.uint8)
    if _SMALL_INTEGERS.take(indices).tobytes() == values.tobytes():
        return indices, _SMALL_INTEGERS[: int(indices.max()) + 1]
    encoded = pa.array(values.view(np.int64)).dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary.to_numpy().view(np.float64)


def _encode_column(values: Array) -> tuple[Array, Array]:
    """Return the cells and the dictionary of the smallest encoding of `values`."""
    indices, dictionary = _factorize_values(values)
    is_float32 = dictionary.astype(np.float32).astype(np.float64).tobytes() == dictionary.tobytes()
    float_type = np.dtype(np.float32 if is_float32 else np.float64)
    index_type = np.min_scalar_type(len(dictionary) - 1)
    dictionary_bytes = dictionary.nbytes + index_type.itemsize * len(values)
    if index_type in _CELL_TYPES and dictionary_bytes < float_type.itemsize * len(values):
        return indices.astype(index_type), dictionary
    return values.astype(float_type), _NO_DICTIONARY


def append_block(file: BinaryIO, columns: Array) -> Block:
    """Write `columns`, a float64 array of shape (column_count, row_count), at the position of `file`."""
    with np.errstate(over="ignore", invalid="ignore"):  # a cast that loses a value is detected and discarded
        cells, dictionaries = zip(*map(_encode_column, columns), strict=True)
    sections: list[Array] = [
        np.cumsum([0, *map(len, dictionaries)], dtype=np.int64),
        np.array([_CELL_TYPES.index(column.dtype) for column in cells], np.uint8),
        np.concatenate(dictionaries),
    ]
    for cell_type in _CELL_TYPES:
        sections.append(np.array([column for column in cells if column.dtype == cell_type], cell_type))
    offset = file.tell()
    for section in sections:
        file.write(section.data)
        file.write(bytes(-section.nbytes % _ALIGNMENT))
    return Block(offset, file.tell() - offset, columns.shape[1])


class _BlockReader:
    """Decodes one block. Only that block is mapped: the pages of a longer mapping would accumulate in memory."""

    def __init__(self, file: BinaryIO, block: Block, column_count: int) -> None:
        self._position = block.offset % mmap.ALLOCATIONGRANULARITY
        self._buffer = mmap.mmap(
            file.fileno(),
            self._position + block.byte_count,
            access=mmap.ACCESS_READ,
            offset=block.offset - self._position,
        )
        self._dictionary_starts = self._map_section(np.dtype(np.int64), column_count + 1)
        self._encodings = self._map_section(np.dtype(np.uint8), column_count)
        self._dictionaries = self._map_section(np.dtype(np.float64), int(self._dictionary_starts[-1]))
        column_counts = np.bincount(self._encodings, minlength=len(_CELL_TYPES)).tolist()
        self._matrices = [
            self._map_section(cell_type, count, block.row_count)
            for cell_type, count in zip(_CELL_TYPES, column_counts, strict=True)
        ]

    def _map_section(self, dtype: np.dtype, *shape: int) -> Array:
        section = np.frombuffer(self._buffer, dtype, math.prod(shape), self._position)
        self._position += section.nbytes + -section.nbytes % _ALIGNMENT
        return section.reshape(shape)

    def read_cells(self, storage_indices: Array, row_indices: Array | None, output: Array) -> None:
        """Fill `output`, which has one row per storage index. `row_indices` count from the block's first row."""
        encodings = self._encodings[storage_indices]
        for encoding in set(encodings.tolist()):
            (output_indices,) = (encodings == encoding).nonzero()
            selected_indices = storage_indices[output_indices]
            matrix_indices = (self._encodings == encoding).cumsum()[selected_indices] - 1
            matrix = self._matrices[encoding]
            if row_indices is None:
                cells = matrix[matrix_indices]
            else:
                cells = matrix.take(matrix_indices[:, np.newaxis] * matrix.shape[1] + row_indices)
            if cells.dtype.kind == "u":
                cells = self._dictionaries.take(self._dictionary_starts[selected_indices, np.newaxis] + cells)
            output[output_indices] = cells


@dataclass(frozen=True)
class ColumnStore:
    """The cells as they were read. A text column holds codes, which its lookup array maps to values."""

    path: Path
    column_count: int
    blocks: Sequence[Block]

    def iter_columns(self, storage_indices: Sequence[int], row_indices: Array | None = None) -> Iterator[Array]:
        """Yield each column as float64, in the order of `row_indices`. None selects all rows."""
        sorted_indices = inverse_order = None
        if row_indices is None:
            row_count = sum(block.row_count for block in self.blocks)
        else:
            row_count = len(row_indices)
            order = np.argsort(row_indices)
            sorted_indices, inverse_order = row_indices[order], np.argsort(order)
        batch_size = max(1, _MAX_CELLS_PER_READ // max(row_count, 1))
        for start in range(0, len(storage_indices), batch_size):
            for values in self._read_columns(storage_indices[start : start + batch_size], sorted_indices):
                yield values if inverse_order is None else values.take(inverse_order)

    def _read_columns(self, storage_indices: Sequence[int], sorted_indices: Array | None) -> Array:
        block_starts = np.cumsum([0, *(block.row_count for block in self.blocks)])
        output_starts = block_starts if sorted_indices is None else np.searchsorted(sorted_indices, block_starts)
        output = np.empty((len(storage_indices), output_starts[-1]))
        storage_index_array = np.asarray(storage_indices)
        with self.path.open("rb") as file:
            for block, block_start, start, stop in zip(
                self.blocks, block_starts, output_starts, output_starts[1:], strict=False
            ):
                if start == stop:
                    continue
                row_indices = None if sorted_indices is None else sorted_indices[start:stop] - block_start
                reader = _BlockReader(file, block, self.column_count)
                reader.read_cells(storage_index_array, row_indices, output[:, start:stop])
        return output


def decode_values(codes: Array, lookup: Array) -> Array:
    """Map the stored codes of a text column to their values."""
    return lookup[codes.astype(np.intp)]
