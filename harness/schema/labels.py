"""Selection of the labels that mean fraud."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from harness.exceptions import DataError
from harness.schema.names import split_words
from harness.schema.text import MISSING_TOKENS, normalize_cell, normalize_text
from harness.utils.typing import Array

MIN_ROWS_PER_CLASS = 10

_TRUE_LABELS = {"1", "true", "t", "yes", "y"}
_FALSE_LABELS = {"0", "false", "f", "no", "n"}
_FRAUD_LABELS = {"fraud", "fraudulent", "bad", "ad", "fake", "chargeback", "illicit", "positive", "suspicious"}
_LEGITIMATE_WORDS = {"legit", "legitimate", "genuine", "valid", "good", "ok", "clean", "approved", "not", "non", "no"}
# The rarer label is fraud only if its row count is below this share of the other's.
_MAX_RARE_RATIO = 0.8
# Above this share of the rows, a true label under a neutral column name may mean "legitimate".
_MAX_UNCONFIRMED_FRAUD_SHARE = 0.75
_MAX_LISTED_LABELS = 12
_MAX_LABEL_LENGTH = 60


def _canonicalize_label(label: str) -> str:
    return re.sub(r"^(-?\d+)[.,]0*$", r"\1", normalize_cell(label).casefold()).rstrip(".")


def select_fraud_label(target: str, row_counts: Mapping[str, float]) -> tuple[str, str] | None:
    """Return which of two labels means fraud and a phrase that says why, or None if that is ambiguous.

    Parameters
    ----------
    target : str
        The name of the target column. Under a name such as `is_legit`, a frequent true label is not fraud.
    row_counts : mapping of str to float
        The number or share of the rows that hold each label.
    """
    common, rare = sorted(row_counts, key=lambda label: -row_counts[label])
    keys = {label: _canonicalize_label(label) for label in row_counts}
    named_labels = [label for label, key in keys.items() if key in _FRAUD_LABELS]
    if len(named_labels) == 1:
        return named_labels[0], "by its spelling"
    if keys[rare] in _TRUE_LABELS and keys[common] in _FALSE_LABELS:
        return rare, "by its spelling"
    if keys[common] in _TRUE_LABELS and keys[rare] in _FALSE_LABELS:
        words = set(split_words(target))
        if words & _LEGITIMATE_WORDS:
            return rare, "by the column's name"
        names_fraud = bool(words & _FRAUD_LABELS) or "fraud" in target.casefold()
        if names_fraud or row_counts[common] <= _MAX_UNCONFIRMED_FRAUD_SHARE * sum(row_counts.values()):
            return common, "by its spelling"
        return None
    if row_counts[rare] < _MAX_RARE_RATIO * row_counts[common]:
        return rare, "being the rarer label"
    return None


def parse_labels(
    target: str, text: pa.Array, row_counts: Array, positive: tuple[str, ...], unlabeled_count: int
) -> tuple[Array, str]:
    """Return whether each text means fraud, as int8, and a sentence that says how that was decided.

    Parameters
    ----------
    target : str
        The name of the target column.
    text : pyarrow.Array
        Its distinct cells, none of them missing.
    row_counts : ndarray
        The number of rows that hold each of them.
    positive : tuple of str
        The labels that mean fraud. If empty, the column must hold two labels, and one is selected.
    unlabeled_count : int
        The number of rows without a label, for error messages.
    """
    spellings = normalize_text(text, MISSING_TOKENS).to_pylist()
    keys = [_canonicalize_label(spelling) for spelling in spellings]
    # In a boolean column, 1, yes and Y are one label.
    synonyms = {}
    if set(keys) <= _TRUE_LABELS | _FALSE_LABELS:
        synonyms = dict.fromkeys(_TRUE_LABELS, "1") | dict.fromkeys(_FALSE_LABELS, "0")
    labels_by_key: dict[str, str] = {}
    labels = [labels_by_key.setdefault(synonyms.get(key, key), cell) for key, cell in zip(keys, spellings, strict=True)]
    label_counts: Counter[str] = Counter()
    for label, row_count in zip(labels, row_counts.tolist(), strict=True):
        label_counts[label] += row_count

    if len(label_counts) == 1:
        message = f"Column {target!r} has only one class, {labels[0]!r}. Two are needed."
        if unlabeled_count:
            message += f" Its {unlabeled_count:,} blanks count as unknown. If they mean the other class, fill them in."
        raise DataError(message)

    # The option is split at commas, and a single label may contain them.
    for joined_label in (",".join(positive), ", ".join(positive)):
        if len(positive) > 1 and _canonicalize_label(joined_label) in labels_by_key:
            positive = (joined_label,)
    fraud_labels = []
    for requested in positive:
        key = _canonicalize_label(requested)
        key = synonyms.get(key, key)
        if key not in labels_by_key:
            listing = _format_label_counts(label_counts)
            raise DataError(f"--fraud-positive is {requested!r}, but column {target!r} holds {listing}.")
        if labels_by_key[key] not in fraud_labels:
            fraud_labels.append(labels_by_key[key])
    reason = "as asked"
    if not positive:
        fraud_label, reason = _require_fraud_label(target, label_counts)
        fraud_labels = [fraud_label]

    _check_class_sizes(target, label_counts, fraud_labels)
    verb = "is" if len(fraud_labels) == 1 else "are"
    note = f"{', '.join(map(repr, fraud_labels))} in column {target!r} {verb} taken as fraud, {reason}."
    return np.array([label in fraud_labels for label in labels], dtype=np.int8), note


def _format_label_counts(label_counts: Counter[str]) -> str:
    most_common = label_counts.most_common(_MAX_LISTED_LABELS)
    listing = ", ".join(f"{label[:_MAX_LABEL_LENGTH]!r} ({count:,} rows)" for label, count in most_common)
    omitted_count = len(label_counts) - len(most_common)
    return f"{listing} and {omitted_count:,} more" if omitted_count else listing


def _require_fraud_label(target: str, label_counts: Counter[str]) -> tuple[str, str]:
    listing = _format_label_counts(label_counts)
    if len(label_counts) > 2:
        raise DataError(
            f"Column {target!r} has {len(label_counts):,} different labels: {listing}. "
            "List those that mean fraud with --fraud-positive=A,B. All others then count as legitimate."
        )
    selection = select_fraud_label(target, label_counts)
    if selection is None:
        raise DataError(f"Column {target!r} holds {listing}. Say which is fraud with --fraud-positive.")
    return selection


def _check_class_sizes(target: str, label_counts: Counter[str], fraud_labels: list[str]) -> None:
    legitimate_labels = [label for label in label_counts if label not in fraud_labels]
    if not legitimate_labels:
        raise DataError(f"--fraud-positive lists every label of column {target!r}, so no row is legitimate.")
    for class_name, labels in (("frauds", fraud_labels), ("legitimate rows", legitimate_labels)):
        row_count = sum(label_counts[label] for label in labels)
        if row_count < MIN_ROWS_PER_CLASS:
            raise DataError(
                f"Too few {class_name} to split: {' or '.join(map(repr, labels))} is in {row_count} rows of column "
                f"{target!r}, and at least {MIN_ROWS_PER_CLASS} are needed."
            )
