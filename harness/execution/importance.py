"""Which columns a method relies on, by permutation on validation rows."""

from typing import TYPE_CHECKING

import numpy as np

from harness.execution.runner import CaseRunner
from harness.execution.tasks import Case
from harness.metrics.ranking import ThresholdCurve
from harness.results.models import ColumnImportance, ColumnImportances
from harness.utils.typing import Array

if TYPE_CHECKING:
    from harness.execution.samples import Sample
    from harness.methods.pipeline import FittedPipeline

_REPEAT_COUNT = 3
_MAX_PREDICTED_ROWS = 150_000
_MIN_ROW_COUNT = 300
_MAX_ROW_COUNT = 5000


def measure_importances(runner: CaseRunner, case: Case) -> ColumnImportances | None:
    """Return the importances for the validation model of `case`, or None if it has none or they cost too much.

    Each permutation is a prediction, which is slow for a neural network, and for a foundation model costs a fit.
    """
    if case.method.input_column is not None or case.method.predicts_with_torch:
        return None
    return runner.call_with_pipeline(case, "validation", permute_columns, case.method.name)


def permute_columns(pipeline: FittedPipeline, sample: Sample, method_name: str) -> ColumnImportances:
    """Return the loss of ROC AUC from shuffling each column, and all history features of each entity together.

    ROC AUC does not depend on the class ratio, so the rows can be a sample that keeps the rare class.
    """
    import pandas as pd

    columns = pipeline.list_columns()
    groups: dict[tuple[str, bool], list[str]] = {}
    for column in columns:
        groups.setdefault((column.entity or column.name, column.entity is not None), []).append(column.name)
    rng = np.random.default_rng(0)
    all_labels = sample.table.labels[sample.evaluation_rows.row_indices]
    max_row_count = np.clip(_MAX_PREDICTED_ROWS // (_REPEAT_COUNT * len(groups)), _MIN_ROW_COUNT, _MAX_ROW_COUNT)
    row_indices = _sample_rows(all_labels, int(max_row_count), rng)
    frame, labels = sample.read_raw_rows(columns, row_indices), all_labels[row_indices]
    # Replacement values come from all validation rows, since the sample holds too many frauds.
    donors = sample.read_raw_rows(columns, rng.integers(len(all_labels), size=_REPEAT_COUNT * len(labels)))
    repeated_frame = pd.concat([frame] * _REPEAT_COUNT, ignore_index=True)

    def compute_auc(scores: Array) -> float:
        return ThresholdCurve.from_scores(labels, scores).compute_roc_auc()

    unpermuted_auc = compute_auc(pipeline.predict_scores(frame))
    importances = []
    for (name, is_history), column_names in groups.items():
        permuted_frame = repeated_frame.copy(deep=False)
        permuted_frame[column_names] = donors[column_names]
        scores = pipeline.predict_scores(permuted_frame).reshape(_REPEAT_COUNT, -1)
        losses = unpermuted_auc - np.array([compute_auc(row) for row in scores])
        importances.append(
            ColumnImportance(
                column=name,
                is_history=is_history,
                loss=float(losses.mean()),
                standard_deviation=float(losses.std(ddof=1)),
            )
        )
    return ColumnImportances(
        method=method_name,
        metric="roc_auc",
        unpermuted_value=unpermuted_auc,
        row_count=len(labels),
        columns=tuple(sorted(importances, key=lambda importance: -importance.loss)),
    )


def _sample_rows(labels: Array, max_row_count: int, rng: np.random.Generator) -> Array:
    """Return at most `max_row_count` row indices, of which at most half are frauds."""
    fraud_indices = rng.permutation(np.flatnonzero(labels == 1))[: max_row_count // 2]
    legitimate_indices = rng.permutation(np.flatnonzero(labels == 0))[: max_row_count - len(fraud_indices)]
    return np.concatenate([fraud_indices, legitimate_indices])
