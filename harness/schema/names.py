"""Normalization and lookup of column names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from harness.exceptions import DataError, format_suggestion


def normalize_header(header: Iterable[str]) -> list[str]:
    """Return trimmed, unique column names, with a generated name for each empty cell of `header`."""
    column_names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = " ".join(unicodedata.normalize("NFC", cell).split()) or f"Unnamed {position}"
        while name in column_names:
            name = f"{name} ({position})"
        column_names[name] = None
    return list(column_names)


def canonicalize_name(name: str) -> str:
    """Return a key that is equal for `Is Fraud`, `is_fraud` and `isFraud`."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def split_words(name: str) -> list[str]:
    """Return the lowercase words of a name in snake case, camel case or plain text."""
    return re.findall(r"[^\W\d_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def find_column(name: str, column_names: Sequence[str], role: str) -> str:
    """Return the element of `column_names` that `name` refers to. `role` describes it in error messages."""
    if name in column_names:
        return name
    matches = [candidate for candidate in column_names if canonicalize_name(candidate) == canonicalize_name(name)]
    if len(matches) > 1:
        raise DataError(f"The {role} {name!r} could be any of {matches}. Spell it exactly.")
    if not matches:
        raise DataError(f"There is no column {name!r} (the {role}).{format_suggestion(name, column_names)}")
    return matches[0]
