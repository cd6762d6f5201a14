"""Writes a fitted pipeline as a model file, and verifies the file. This runs in the model subprocess."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from harness.datasets import providers
from harness.datasets.table import Table
from harness.exceptions import FraudbenchError
from harness.execution.samples import Sample
from harness.export.event_store import EventStore
from harness.export.file_rows import FileRows, select_columns
from harness.export.history import ModelHistory
from harness.export.labels import LabelParser
from harness.export.metadata import describe_contents, describe_training
from harness.export.model import ExportedModel
from harness.export.model_file import load_model, save_model
from harness.export.request import PackagingRequest
from harness.export.row_parser import FileNotation, RowParser
from harness.methods.pipeline import FittedPipeline
from harness.readers.base import TableSource
from harness.schema.names import find_column
from harness.schema.text import MISSING_TOKENS, normalize_text
from harness.utils.typing import Array

SCORE_TOLERANCE = 1e-6


def write_verified_model(pipeline: FittedPipeline, sample: Sample, request: PackagingRequest) -> dict[str, Any]:
    """Write the model to `request.path` and return its metadata, or raise if the file gives other scores."""
    with tempfile.TemporaryDirectory() as scratch_directory:
        source = providers.open_source(request.dataset, request.files, Path(scratch_directory))
        model = _assemble_model(pipeline, sample, source, request)
        save_model(model, request.path)
        loaded = load_model(request.path, allow_pickle=True)
        row_indices = sample.table.get_source_row_indices(sample.evaluation_rows.row_indices)
        rows = select_columns(source, loaded, loaded.column_names)
        file_scores = rows.call_with_fallback(lambda rows: _score_source_rows(loaded, rows, row_indices))

    fitted_scores = np.asarray(pipeline.predict_scores(sample.evaluation_rows), np.float64)
    if request.calibration:
        fitted_scores = request.calibration.transform(fitted_scores)
    method_name = request.metadata["method"]
    if request.measured is not None:
        if not np.array_equal(np.sort(row_indices), request.measured.row_indices):
            raise FraudbenchError("The table now has other test rows than the run had. Run the benchmark again.")
        expected_scores = request.measured.scores[np.searchsorted(request.measured.row_indices, row_indices)]
        if mismatch := _describe_mismatch(fitted_scores, expected_scores):
            raise FraudbenchError(
                f"A second fit of {method_name} does not reproduce the run: {mismatch}. The model is not "
                "deterministic for its seed, or its code or a library has changed since the run. Nothing was written."
            )
        fitted_scores = expected_scores
    if mismatch := _describe_mismatch(file_scores, fitted_scores):
        raise FraudbenchError(
            f"The saved {method_name} does not reproduce the fitted one: {mismatch}. The model's predictions are not "
            "deterministic, or saving it loses state. Nothing was written."
        )
    return model.metadata


def _describe_mismatch(scores: Array, expected_scores: Array) -> str | None:
    differences = np.abs(scores - expected_scores)
    mismatch_count = np.count_nonzero(~(differences <= SCORE_TOLERANCE))
    if not mismatch_count:
        return None
    return f"{mismatch_count:,} of {len(scores):,} test scores differ, by up to {differences.max():.2g}"


def _score_source_rows(model: ExportedModel, rows: FileRows, row_indices: Array) -> Array:
    """Return the scores of the file's rows at `row_indices`, in that order, computed from their raw cells."""
    selected_cells: dict[str, list[Array]] = {name: [] for name in model.column_names}
    for batch in rows.iter_batches():
        is_selected = np.isin(batch.row_indices, row_indices)
        for name, parts in selected_cells.items():
            parts.append(np.asarray(batch.cells[name][is_selected]))
    ranks = np.argsort(np.argsort(row_indices))
    return model.score_rows({name: np.concatenate(parts)[ranks] for name, parts in selected_cells.items()})


def _assemble_model(
    pipeline: FittedPipeline, sample: Sample, source: TableSource, request: PackagingRequest
) -> ExportedModel:
    table, columns = sample.table, pipeline.list_columns()
    history = None
    if sample.history is not None and any(column.entity is not None for column in columns):
        history = ModelHistory(
            plan=sample.history.plan,
            schema=sample.history.schema,
            label_parser=_read_label_parser(source, request.dataset.target, table),
            store=EventStore.from_log(sample.history.read_event_log()),
        )
    parsers = dict(history.schema.parsers) if history else {}
    parsed_names = [column.name for column in columns if column.entity is None and column.kind != "text"]
    parsers |= {name: table.parsers[name] for name in parsed_names}
    notation = FileNotation(decimal_mark=source.decimal_mark, is_explicit=request.dataset.decimal is not None)
    row_parser = RowParser(columns, parsers, notation)
    metadata = request.metadata | {
        "training": describe_training(sample),
        "contents": describe_contents(pipeline, row_parser, history),
    }
    return ExportedModel(
        pipeline=pipeline,
        row_parser=row_parser,
        history=history,
        calibration=request.calibration,
        threshold=request.threshold,
        metadata=metadata,
    )


def _read_label_parser(source: TableSource, target: str, table: Table) -> LabelParser:
    """Collect the spellings of each class from the source, since the converted table holds only 0 and 1."""
    target = find_column(target, source.column_names, "target")
    spellings: tuple[set[str], set[str]] = set(), set()
    row_offset = 0
    for batch in source.iter_batches(frozenset(source.column_names)):
        texts = normalize_text(batch[target], MISSING_TOKENS).drop_null()
        labels = table.labels[row_offset : row_offset + len(texts)]
        row_offset += len(texts)
        for label, class_spellings in enumerate(spellings):
            class_spellings.update(texts.filter(pa.array(labels == label)).unique().to_pylist())
    legitimate_labels, fraud_labels = (tuple(sorted(class_spellings)) for class_spellings in spellings)
    return LabelParser(column_name=target, fraud_labels=fraud_labels, legitimate_labels=legitimate_labels)
