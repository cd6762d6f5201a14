"""Text normalization, missing-value tokens, and conversions from Arrow to NumPy."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.utils.typing import Array

MISSING_TOKENS = ("", "?", "na", "n/a", "nan", "nat", "null", "<na>", "#n/a", "\\n")
# Among numbers and dates these are missing values too. Among categories, "None" and "-" are values.
NUMERIC_MISSING_TOKENS = (*MISSING_TOKENS, "none", "-", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
# For RE2 character classes. pyarrow compiles a pattern on every call, and the Unicode letter class takes milliseconds.
LETTERS = r"A-Za-z\x{C0}-\x{1FFF}\x{3040}-\x{D7FF}"
_PADDING = " \t\r\n\0"


def normalize_cell(cell: str) -> str:
    """Return one cell as `normalize_text` spells it."""
    return unicodedata.normalize("NFKC", cell).strip(_PADDING)


def normalize_text(text: pa.Array, missing_tokens: tuple[str, ...] = NUMERIC_MISSING_TOKENS) -> pa.Array:
    """Return `text` trimmed and in Unicode form NFKC, with null for each of `missing_tokens` in any letter case."""
    if pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.utf8_trim(text, _PADDING)
    else:
        # pyarrow's utf8_normalize does not compose accents.
        text = pa.array([cell and normalize_cell(cell) for cell in text.to_pylist()], text.type)
    return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(missing_tokens, text.type)), None, text)


def to_floats(values: pa.Array) -> Array:
    """Return `values` as float64, with NaN for null."""
    return pc.cast(values, pa.float64()).to_numpy(zero_copy_only=False)


def to_mask(conditions: pa.Array) -> Array:
    """Return a boolean array, with False for null."""
    return pc.fill_null(conditions, fill_value=False).to_numpy(zero_copy_only=False)


def match_pattern(text: pa.Array, pattern: str) -> Array:
    """Return a mask of the cells that contain a match of the RE2 `pattern`."""
    return to_mask(pc.match_substring_regex(text, pattern))


def get_first_cell(text: pa.Array, mask: Array) -> str:
    """Return the first cell that `mask` selects."""
    return text[int(np.argmax(mask))].as_py()
