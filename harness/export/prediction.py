"""Scores a table file batch by batch. Only its events, if the model uses history, are all in memory at once."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.exceptions import ConfigError, DataError
from harness.export import output_files
from harness.export.file_rows import FileRows, open_rows
from harness.export.history import ModelHistory
from harness.export.model import ExportedModel
from harness.history.event_log import concatenate_logs
from harness.schema.names import canonicalize_name
from harness.utils.typing import Array

_FEATURE_DTYPE = np.dtype(np.float32)


@dataclass(kw_only=True)
class PredictionSummary:
    """The counts of a scored file, and what its user should know about the scores."""

    row_count: int = 0
    alert_count: int = 0
    warnings: list[str] = field(default_factory=list)


def add_history_file(model: ExportedModel, path: Path) -> ExportedModel:
    """Return a model that also remembers the labelled events in the file at `path`."""
    history = model.history
    if history is None:
        return model
    with open_rows(path, model, [*history.schema.column_names, history.label_parser.column_name]) as rows:
        log = rows.call_with_fallback(lambda rows: _read_event_log(history, rows, has_labels=True))
    return model if log is None else model.with_event_log(log)


def _read_event_log(history: ModelHistory, rows: FileRows, *, has_labels: bool) -> pa.Table | None:
    """Return the events of `rows`, or None if there is no row."""
    logs = []
    for batch in rows.iter_batches():
        labels = history.label_parser.parse_cells(batch.cells[history.label_parser.column_name]) if has_labels else None
        logs.append(history.parse_events(batch.cells, rows.row_parser.parsers, labels))
    return concatenate_logs(logs) if logs else None


def _iter_scores(model: ExportedModel, rows: FileRows, summary: PredictionSummary) -> Iterator[tuple[Array, Array]]:
    """Yield each batch's row indices and scores, and update `summary`."""
    # The rows may be in any order of time, so a first pass computes every row's history features and spills them.
    with tempfile.TemporaryFile() as feature_file:
        feature_offsets = {}
        log = _read_event_log(model.history, rows, has_labels=False) if model.history else None
        if model.history and log is not None:
            for warning in model.history.describe_staleness(log["time"].to_numpy()):
                summary.warnings.append(f"{warning} Supply newer labelled events with --history.")
            for name, values in model.history.store.iter_features(model.history.plan, log):
                feature_offsets[name] = feature_file.tell()
                feature_file.write(values.astype(_FEATURE_DTYPE, copy=False).data)
        del log

        for batch in rows.iter_batches():
            features = {}
            for name, offset in feature_offsets.items():
                feature_file.seek(offset + summary.row_count * _FEATURE_DTYPE.itemsize)
                content = feature_file.read(len(batch.row_indices) * _FEATURE_DTYPE.itemsize)
                features[name] = np.frombuffer(content, _FEATURE_DTYPE)
            scores = model.score_cells(batch.cells, features, rows.row_parser)
            summary.row_count += len(scores)
            summary.alert_count += int(np.count_nonzero(scores >= model.threshold))
            yield batch.row_indices, scores


def write_scores(
    model: ExportedModel, table_path: Path, output_path: Path, input_paths: Sequence[Path]
) -> PredictionSummary:
    """Write `row_index`, `score` and `alert` for each row of a table, as CSV or Parquet.

    Parameters
    ----------
    input_paths : sequence of Path
        The files that `output_path` must not name.
    """
    output_files.check_table_suffix(output_path, allows_parquet=True)
    as_parquet = output_files.is_parquet_name(output_path)
    description = "an earlier output of `fraudbench predict`"
    path = output_files.resolve_output_path(output_path, input_paths, output_files.is_score_file, description)

    def write_rows(rows: FileRows) -> PredictionSummary:
        summary = PredictionSummary()
        with output_files.open_score_writer(path, as_parquet=as_parquet) as write_batch:
            for row_indices, scores in _iter_scores(model, rows, summary):
                alerts = (scores >= model.threshold).astype(np.int8)
                write_batch(pa.record_batch([row_indices, scores, alerts], schema=output_files.SCORE_SCHEMA))
        return summary

    with open_rows(table_path, model, model.column_names) as rows:
        return rows.call_with_fallback(write_rows)


def write_scored_table(
    model: ExportedModel, table_path: Path, output_path: Path, input_paths: Sequence[Path], *, column_name: str
) -> PredictionSummary:
    """Write a CSV copy of a table, with the scores as the last column `column_name`.

    It replaces no file, because nothing distinguishes such a copy from a user's own table.
    """
    if not column_name.strip():
        raise ConfigError("--as-column needs a column name.")
    output_files.check_table_suffix(output_path, allows_parquet=False)
    path = output_files.resolve_output_path(output_path, input_paths, None, "replaced under --as-column")

    def write_rows(rows: FileRows) -> PredictionSummary:
        source, summary = rows.source, PredictionSummary()
        if canonicalize_name(column_name) in map(canonicalize_name, source.column_names):
            raise DataError(f"There already is a column {column_name!r}. Give --as-column another name.")
        # The copy keeps the table's decimal mark, so that a run reads its numbers in the same way.
        decimal_mark = source.decimal_mark or rows.row_parser.notation.decimal_mark or "."
        delimiter = "," if decimal_mark == "." else ";"
        text_batches = rows.iter_source_batches(frozenset(source.column_names))
        with output_files.open_text_table_writer(path, [*source.column_names, column_name], delimiter) as write_batch:
            for (_, scores), (batch, _) in zip(_iter_scores(model, rows, summary), text_batches, strict=True):
                score_text = pc.replace_substring(pa.array(scores).cast(pa.string()), ".", decimal_mark)
                write_batch(batch.append_column(column_name, score_text))
        return summary

    with open_rows(table_path, model, model.column_names) as rows:
        return rows.call_with_fallback(write_rows)
