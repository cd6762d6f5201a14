"""A subprocess's training samples with their fitted preprocessors, cached between tasks."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.datasets.columns import Column
from harness.datasets.registry import DatasetSpec
from harness.datasets.sizes import parse_reduction
from harness.datasets.table import Table
from harness.exceptions import UnavailableError
from harness.execution.measurement import measure_call
from harness.execution.tasks import SampleSpec
from harness.methods.spec import MethodSpec
from harness.preprocessing.reduction import ReducedPreprocessor
from harness.preprocessing.rows import TableRows
from harness.preprocessing.views import FramePreprocessor, NativePreprocessor, Preprocessor, StandardPreprocessor
from harness.results.models import SampleShape
from harness.schema.names import find_column
from harness.splitting.holdout import Fold
from harness.splitting.plan import SplitPlan, create_split_plan
from harness.splitting.protocol import FOLD_COUNT, EvaluationProtocol, Holdout
from harness.utils.hashing import hash_values
from harness.utils.typing import Array

# Above this, preprocessing a sample again is cheaper than the memory that holding it takes.
_MAX_CACHED_CELLS = 60_000_000

type ViewKey = tuple[str, tuple[Column, ...], bool]

_samples: dict[tuple[Path, SampleSpec], Sample] = {}


@dataclass(frozen=True, kw_only=True)
class ViewData:
    """A fitted preprocessor, its output, and the seconds that both took. `key` identifies it within its sample."""

    key: str
    preprocessor: Preprocessor
    train_features: Any
    evaluation_features: Any
    preprocess_time: float


class Sample:
    """One seed's training rows and the evaluation rows, in any view.

    Attributes
    ----------
    labels : array
        Of the training rows. The labels of the evaluation rows are not exposed.
    columns : list of Column
        The columns of a built-in method.
    history : TableHistory or None
        None if the table has no entities, or if the stage leaves history out.
    """

    def __init__(self, plan: SplitPlan, spec: SampleSpec, thread_count: int) -> None:
        table, holdout = plan.table, _select_holdout(plan, spec)
        size = "full" if spec.stage == "refit" else spec.configuration.size
        self.table = table
        self._plan = plan
        self._spec = spec
        self._thread_count = thread_count
        self._views: dict[ViewKey, ViewData] = {}
        self._folds: dict[tuple[int, ...], list[Fold]] = {}
        self.history = None if spec.stage == "without_history" else plan.history
        self.columns = self._list_columns(uses_history=True, uses_text=True, keeps_keys=False)
        self.train_rows = TableRows(table, plan.sample_train_indices(holdout, size, spec.seed), self.history)
        self.evaluation_rows = TableRows(table, holdout.evaluation_indices, self.history)
        self.reference_rows = None
        if plan.reference_indices is not None:
            self.reference_rows = TableRows(table, plan.reference_indices, self.history)
        self.labels = table.labels[self.train_rows.row_indices]
        self._feature_count = sum(column.feature_count for column in self.columns)
        self.cell_count = (len(self.train_rows) + len(self.evaluation_rows)) * self._feature_count

    def _list_columns(self, *, uses_history: bool, uses_text: bool, keeps_keys: bool) -> list[Column]:
        table, history = self.table, self.history
        ablated_names = set(table.info.suspicious_columns if self._spec.stage == "ablation" else ())
        text_columns = table.text_columns if uses_text else []
        replaced_names = {column.name for column in text_columns}
        history_columns = []
        if uses_history and history is not None:
            replaced_names.update(() if keeps_keys else table.key_names)
            history_columns = [
                column for column in history.columns if ablated_names.isdisjoint(history.list_source_names(column))
            ]
        columns = [*(column for column in table.columns if column.name not in replaced_names), *text_columns]
        return [*(column for column in columns if column.name not in ablated_names), *history_columns]

    def get_fit_indices(self, fold_path: tuple[int, ...]) -> Array:
        """Return the indices among the training rows that the fold at `fold_path` is fitted on."""
        return self.get_folds(fold_path[:-1])[fold_path[-1]][0] if fold_path else np.arange(len(self.labels))

    def get_folds(self, parent_path: tuple[int, ...]) -> list[Fold]:
        """Return the folds of the rows that `parent_path` is fitted on, as indices among the training rows."""
        if parent_path not in self._folds:
            indices = self.get_fit_indices(parent_path)
            folds = [(indices[:0], indices[:0])] * FOLD_COUNT
            if len(indices) >= FOLD_COUNT:
                folds = self._plan.create_folds(self.train_rows.row_indices[indices], self._spec.seed)
                folds = [(indices[fit_indices], indices[predict_indices]) for fit_indices, predict_indices in folds]
            self._folds[parent_path] = folds
        return self._folds[parent_path]

    def describe_shape(self) -> SampleShape:
        """Return the sizes of the sample and of the test rows of all windows."""
        size = self._spec.configuration.size
        feature_count = self._feature_count
        if reduction := parse_reduction(size):
            if reduction[1] > min(feature_count, len(self.train_rows)):
                raise UnavailableError(f"{self._plan.table.info.name} has too few columns or rows for {size}.")
            feature_count = reduction[1]
        test_labels = self.table.labels[np.concatenate([split.test.evaluation_indices for split in self._plan.splits])]
        return SampleShape(
            train_row_count=len(self.train_rows),
            test_row_count=len(test_labels),
            test_fraud_count=int(test_labels.sum()),
            feature_count=feature_count,
        )

    def select_columns(self, method: MethodSpec) -> list[Column]:
        """Return the columns that the estimator of `method` receives."""
        if method.input_column is not None:
            source_columns = self.table.source_columns
            return [source_columns[find_column(method.input_column, list(source_columns), "score column")]]
        # A user's model may select its columns by name.
        columns = self._list_columns(
            uses_history=method.uses_history, uses_text=method.uses_text, keeps_keys=method.factory is not None
        )
        if not columns:
            raise UnavailableError(
                f"{self.table.info.name} has no feature but its free text or the history of its entities. "
                "Declare the model with text = true or history = true."
            )
        return columns

    def get_view(self, view: str, columns: Sequence[Column], *, keeps_raw_text: bool = False) -> ViewData:
        """Return `columns` in `view`, fitting its preprocessor on first use. Only a frame can hold raw text."""
        encodes_text = any(column.kind == "text" for column in columns) and not (keeps_raw_text and view == "frame")
        key = view, tuple(columns), encodes_text
        if key not in self._views:
            if self.cell_count > _MAX_CACHED_CELLS:
                self._views.clear()
            # History is computed once per table, so it is not part of any sample's preprocessing time.
            if self.history is not None and any(column.entity for column in columns):
                self.history.compute_missing_features()
            preprocessor = self._create_preprocessor(view, columns, encodes_text=encodes_text)
            timed = measure_call(lambda: self._preprocess_rows(preprocessor))
            self._views[key] = ViewData(
                key=hash_values(key),
                preprocessor=preprocessor,
                train_features=timed.value[0],
                evaluation_features=timed.value[1],
                preprocess_time=timed.wall_time,
            )
        return self._views[key]

    def read_raw_rows(self, columns: Sequence[Column], selection: slice | Array) -> pd.DataFrame:
        """Return a `selection` of the evaluation rows as a data frame of typed columns."""
        rows = replace(self.evaluation_rows, row_indices=self.evaluation_rows.row_indices[selection])
        return FramePreprocessor(columns).transform(rows)

    def _create_preprocessor(self, view: str, columns: Sequence[Column], *, encodes_text: bool) -> Preprocessor:
        # The study's protocol is plain z-scores.
        resists_outliers = self._plan.table.info.origin == "user"
        standard = StandardPreprocessor(columns, resists_outliers=resists_outliers, n_jobs=self._thread_count)
        if reduction := parse_reduction(self._spec.configuration.size):
            kind, feature_count = reduction
            return ReducedPreprocessor(
                standard,
                kind=kind,
                feature_count=feature_count,
                returns_frame=view != "standard",
                random_state=self._spec.seed,
            )
        if view == "standard":
            return standard
        return (
            NativePreprocessor(columns) if view == "native" else FramePreprocessor(columns, encodes_text=encodes_text)
        )

    def _preprocess_rows(self, preprocessor: Preprocessor) -> tuple[Any, Any]:
        train_features = preprocessor.fit_transform(self.train_rows, self.labels)
        # The study's protocol numbers unseen categories by first appearance. Where a user's table is split by time,
        # that would let later rows change an earlier row's code, so unseen categories share one.
        if self._plan.table.info.origin != "user" or self._plan.info.split != "time":
            preprocessor.extend_categories(self.evaluation_rows)
        return train_features, preprocessor.transform(self.evaluation_rows)


def _select_holdout(plan: SplitPlan, spec: SampleSpec) -> Holdout:
    split, table = plan.splits[spec.window_index], plan.table
    if spec.stage == "refit":
        row_indices = np.arange(len(table.labels))
        if plan.info.split == "time" and table.times is not None:
            row_indices = row_indices[np.isfinite(table.times)]
        return Holdout(np.random.RandomState(spec.seed).permutation(row_indices), split.test.evaluation_indices)
    if spec.stage != "validation":
        return split.test
    if split.validation is None:
        raise UnavailableError(f"{table.info.name} has too few frauds for validation rows.")
    return split.validation


@functools.lru_cache(maxsize=4)
def load_split_plan(table_directory: Path, dataset: DatasetSpec, protocol: EvaluationProtocol) -> SplitPlan:
    """Return the split of a converted table."""
    return create_split_plan(Table(table_directory), dataset, protocol)


def load_sample(table_directory: Path, spec: SampleSpec, thread_count: int) -> Sample:
    """Return a sample, evicting the least recently used ones that no longer fit in the cache."""
    sample = _samples.pop((table_directory, spec), None)
    if sample is None:
        plan = load_split_plan(table_directory, spec.configuration.dataset, spec.protocol)
        sample = Sample(plan, spec, thread_count)
    while _samples and sample.cell_count + sum(other.cell_count for other in _samples.values()) > _MAX_CACHED_CELLS:
        del _samples[next(iter(_samples))]
    _samples[table_directory, spec] = sample
    return sample
