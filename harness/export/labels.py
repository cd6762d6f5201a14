"""Reads the labels of newer events as the training table's were read."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from harness.export.cells import CellArray
from harness.export.row_parser import factorize_cells
from harness.history.event_log import UNKNOWN_LABEL
from harness.schema.errors import CellError
from harness.schema.labels import MIN_ROWS_PER_CLASS, parse_labels
from harness.schema.text import MISSING_TOKENS, normalize_text, to_mask
from harness.utils.typing import Array


@dataclass(frozen=True, kw_only=True)
class LabelParser:
    """The training table's target column, and the spellings of each class in it."""

    column_name: str
    fraud_labels: tuple[str, ...]
    legitimate_labels: tuple[str, ...]

    def parse_cells(self, cells: CellArray) -> Array:
        """Return 1 for fraud, 0 for legitimate and `UNKNOWN_LABEL` for a blank. Any other label is an error."""
        codes, texts = factorize_cells(cells)
        spellings = normalize_text(pa.array(texts, pa.string()), MISSING_TOKENS)
        present = spellings.drop_null().to_pylist()
        is_fraud = self._match_labels(present, self.fraud_labels)
        is_known = is_fraud | self._match_labels(present, self.legitimate_labels)
        if not is_known.all():
            raise CellError(
                self.column_name,
                present[int(np.argmin(is_known))],
                "holds a label that the training table did not",
                f"Fraud is {' or '.join(map(repr, self.fraud_labels))}. Leave an unknown label blank.",
            )
        labels = np.full(len(texts) + 1, UNKNOWN_LABEL, np.int8)
        labels[np.flatnonzero(to_mask(spellings.is_valid()))] = is_fraud
        return labels[codes]

    def _match_labels(self, texts: list[str], class_labels: tuple[str, ...]) -> Array:
        """Return whether each of `texts` is a spelling of one of `class_labels`, such as TRUE or 1.0 for 1."""
        # The training labels are appended, because `parse_labels` needs both classes and new rows may have one.
        all_texts = [*texts, *self.fraud_labels, *self.legitimate_labels]
        row_counts = np.full(len(all_texts), MIN_ROWS_PER_CLASS)
        matches, _ = parse_labels(self.column_name, pa.array(all_texts), row_counts, class_labels, 0)
        return matches[: len(texts)].astype(bool)
