"""The two files that hold a configuration's predictions."""

import io
import json
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from harness.results.models import CaseResult, Predictions
from harness.splitting.protocol import EvaluationRows, Segmentation
from harness.utils.typing import Array

_ROW_FIELDS = ("labels", "groups", "row_indices", "windows", "amounts", "times")
_ROW_GROUP_SIZE = 2**17  # bounds the Parquet writer's buffers

# For each `Predictions` field of a case: the key prefix of its scores, and that of its rows.
_KEY_PREFIXES = {
    "test": ("", ""),
    "validation": ("validation ", "validation "),
    "ablation": ("ablation ", ""),
    "without_history": ("without history ", ""),
}


def _encode_rows(rows: EvaluationRows) -> dict[str, Any]:
    arrays = {name: getattr(rows, name) for name in (*_ROW_FIELDS, "day_count") if getattr(rows, name) is not None}
    if rows.segments:
        # An array of text would give every name the width of the longest.
        names = json.dumps({column: segmentation.names for column, segmentation in rows.segments.items()})
        arrays["segment_names"] = np.frombuffer(names.encode(), np.uint8)
        arrays["segment_codes"] = np.array([segmentation.codes for segmentation in rows.segments.values()])
    return arrays


def encode_predictions(cases: list[CaseResult]) -> bytes | None:
    """Return the .npz file of cases that share a configuration, or None if they have no predictions."""
    arrays: dict[str, Any] = {}
    for case in cases:
        for field_name, (score_prefix, row_prefix) in _KEY_PREFIXES.items():
            predictions = getattr(case, field_name)
            if predictions is None:
                continue
            if f"{row_prefix}labels" not in arrays:
                arrays |= {row_prefix + name: array for name, array in _encode_rows(predictions.rows).items()}
            arrays[f"{score_prefix}scores {case.method}"] = predictions.scores
    if not arrays:
        return None
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def _decode_rows(arrays: dict[str, Array], prefix: str) -> EvaluationRows:
    fields: dict[str, Any] = {name: arrays[prefix + name] for name in _ROW_FIELDS if prefix + name in arrays}
    if f"{prefix}day_count" in arrays:
        fields["day_count"] = float(arrays[f"{prefix}day_count"])
    if f"{prefix}segment_names" in arrays:
        names_by_column = json.loads(arrays[f"{prefix}segment_names"].tobytes())
        fields["segments"] = {
            column: Segmentation(codes, tuple(names))
            for (column, names), codes in zip(names_by_column.items(), arrays[f"{prefix}segment_codes"], strict=True)
        }
    return EvaluationRows(**fields)


def attach_predictions(cases: list[CaseResult], path: Path) -> list[CaseResult]:
    """Return `cases` with the predictions in the .npz file at `path`."""
    with path.open("rb") as file, np.load(file) as archive:
        arrays = dict(archive)
    get_rows = cache(partial(_decode_rows, arrays))
    attached = []
    for case in cases:
        fields: dict[str, Any] = {}
        for field_name, (score_prefix, row_prefix) in _KEY_PREFIXES.items():
            scores = arrays.get(f"{score_prefix}scores {case.method}")
            if scores is None:
                continue
            rows = get_rows(row_prefix)
            if scores.shape[1:] != rows.labels.shape:
                raise ValueError(f"{case.id} has scores of shape {scores.shape} for {len(rows.labels)} labels")
            fields[field_name] = Predictions(rows, scores)
        attached.append(replace(case, **fields))
    return attached


def encode_score_table(cases: list[CaseResult]) -> bytes | None:
    """Return a Parquet table with one row per method, seed and test row, or None if the row indices are unknown."""
    scored = [(case, case.test) for case in cases if case.test and case.test.rows.row_indices is not None]
    if not scored:
        return None
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema(
        {
            "row_index": pa.int64(),
            "window": pa.int32(),
            "method": pa.string(),
            "seed": pa.int64(),
            "label": pa.int8(),
            "score": pa.float64(),
        }
    )
    buffer = io.BytesIO()
    with pq.ParquetWriter(buffer, schema, use_dictionary=["window", "method", "seed", "label"]) as writer:
        for case, predictions in scored:
            rows = predictions.rows
            row_count = len(rows.labels)
            windows = np.zeros(row_count, np.int32) if rows.windows is None else rows.windows
            methods = pa.repeat(case.method, row_count)
            for record, scores in zip(case.records, predictions.scores, strict=True):
                columns = [rows.row_indices, windows, methods, np.full(row_count, record.seed), rows.labels, scores]
                writer.write_table(pa.table(columns, schema=schema), row_group_size=_ROW_GROUP_SIZE)
    return buffer.getvalue()
