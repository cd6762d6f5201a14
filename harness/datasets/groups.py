"""Finds the rows of a user's table that must stay on one side of every split."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.schema.categories import compute_category_keys
from harness.schema.text import normalize_text, to_floats
from harness.utils.typing import Array

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
MAX_EXACT_INTEGER = 2**53

MAX_GROUP_FRACTION = 0.2
"""A larger group would not fit into the test set."""


class RowGrouper:
    """Groups identical rows, rows that share a key, and chains of the two."""

    def __init__(self, row_count: int) -> None:
        self.row_hashes = np.zeros(row_count, np.uint64)

    def add_feature(self, values: Array) -> None:
        """Include a column in the comparison of rows."""
        # Adding 0.0 maps -0.0 to 0.0.
        bits = np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)
        mixed = (self.row_hashes ^ bits ^ (bits >> np.uint64(32))) * _HASH_MULTIPLIER
        self.row_hashes = mixed ^ (mixed >> np.uint64(29))

    def count_largest_group(self) -> int:
        """Return the highest number of rows that are identical so far."""
        return int(np.unique_counts(self.row_hashes).counts.max())

    def compute_codes(self, keys: Array | None, *, limit_chains: bool) -> Array | None:
        """Return each row's group code, or None if no two rows share a group.

        In a table of few distinct rows, coincidences chain most keys into one group. With `limit_chains`, rows of
        different keys are then kept apart even if they are identical.
        """
        codes = np.unique(self.row_hashes, return_inverse=True)[1]
        if keys is not None:
            has_key = ~np.isnan(keys)
            key_codes = len(codes) + np.unique(keys[has_key], return_inverse=True)[1]
            chained_codes = _find_components(codes[has_key], key_codes, 2 * len(codes))[codes]
            if limit_chains and np.bincount(chained_codes).max() > MAX_GROUP_FRACTION * len(codes):
                codes[has_key] = key_codes
            else:
                codes = chained_codes
        elif codes.max() == len(codes) - 1:
            return None
        _, first_rows, codes = np.unique(codes, return_index=True, return_inverse=True)
        # Numbered by first row, so that the split does not depend on the hashes.
        return None if len(first_rows) == len(codes) else first_rows.argsort().argsort()[codes]


def _find_components(edge_starts: Array, edge_ends: Array, node_count: int) -> Array:
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(edge_starts)), (edge_starts, edge_ends)), shape=(node_count, node_count))
    return csgraph.connected_components(graph, directed=False)[1]


def compute_group_keys(strings: pa.Array, values: Array) -> Array:
    """Return a key for each string of the group column, given its parsed value. Unparsed text is a key too."""
    text_keys = to_floats(pc.dictionary_encode(compute_category_keys(normalize_text(strings))).indices)
    value_keys = -1.0 - np.unique(values, return_inverse=True)[1]
    # Floats cannot tell long card numbers apart.
    return np.where(np.abs(values) < MAX_EXACT_INTEGER, value_keys, text_keys)


def describe_groups(codes: Array, group_column: str | None) -> str:
    """Return the report's sentence on the rows that stay together."""
    sizes = np.bincount(codes)
    relation = f"share a {group_column!r} or are identical" if group_column else "are identical"
    return (
        f"{sizes[sizes > 1].sum():,} rows {relation} to another. "
        f"Each of their {np.count_nonzero(sizes > 1):,} sets stays on one side of the split and in one fold."
    )
