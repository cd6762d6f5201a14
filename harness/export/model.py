"""A loaded model, which scores raw rows."""

import logging
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.analysis.calibration import Calibration
from harness.exceptions import FraudbenchError, TaskError, get_first_line
from harness.export.cells import Cells, convert_first_row, convert_frame
from harness.export.history import ModelHistory
from harness.export.record_history import RecordHistory
from harness.export.record_parser import RecordParser
from harness.export.record_pipeline import RecordPipeline
from harness.export.row_parser import RowParser
from harness.methods.pipeline import FittedPipeline
from harness.utils.typing import Array

logger = logging.getLogger(__name__)


class ExportedModel:
    """Scores raw rows as the benchmark scored its test rows. `harness.load_model` returns one.

    Scoring does not add to the history, so a row's score does not depend on earlier calls.

    Attributes
    ----------
    threshold : float
        A row alerts if its score is at least this.
    column_names : list of str
        The columns that a row must have.
    metadata : dict
        The provenance and the test results.
    """

    def __init__(
        self,
        *,
        pipeline: FittedPipeline,
        row_parser: RowParser,
        history: ModelHistory | None,
        calibration: Calibration | None,
        threshold: float,
        metadata: dict[str, Any],
    ) -> None:
        self.pipeline = pipeline
        self.row_parser = row_parser
        self.history = history
        self.calibration = calibration
        self.threshold = threshold
        self.metadata = metadata
        source_names = [column.name for column in row_parser.columns if column.entity is None]
        self.column_names = list(dict.fromkeys([*source_names, *(history.schema.column_names if history else ())]))
        self._has_logged_staleness = False

    def __getstate__(self) -> dict[str, Any]:
        # The record path holds closures and C pointers, and is built again on first use.
        return {name: value for name, value in vars(self).items() if not name.startswith("_record_")}

    @cached_property
    def _record_parser(self) -> RecordParser:
        return RecordParser(self.row_parser, self.column_names)

    @cached_property
    def _record_pipeline(self) -> RecordPipeline:
        return RecordPipeline(self.pipeline, self.row_parser.columns)

    @cached_property
    def _record_history(self) -> RecordHistory | None:
        return RecordHistory(self.history, self.row_parser.parsers) if self.history else None

    def predict_proba(self, frame: pd.DataFrame) -> Array:
        """Return an array of shape (row count, 2), whose second column is each row's probability of fraud.

        Parameters
        ----------
        frame : DataFrame
            Has `column_names`, as text or as typed columns. Earlier rows are unlabelled history for later ones.

        Raises
        ------
        FraudbenchError
            If a column is missing or its type has changed.
        """
        if isinstance(frame, pd.DataFrame) and len(frame) == 1:
            scores = np.array([self.score_record(convert_first_row(frame, self.column_names))])
        else:
            scores = self.score_rows(convert_frame(frame, self.column_names))
        return np.column_stack([1 - scores, scores])

    def predict(self, frame: pd.DataFrame) -> Array:
        """Return 1 for each row that alerts at `threshold`, and 0 for the others."""
        return (self.predict_proba(frame)[:, 1] >= self.threshold).astype(np.int64)

    def score_record(self, record: Mapping[str, Any]) -> float:
        """Return one row's probability of fraud, as `predict_proba` does. Threads may call it concurrently.

        Parameters
        ----------
        record : mapping
            A value for each of `column_names`. None is a missing value.
        """
        values = self._record_parser.select_values(record)
        history_features = {}
        if self._record_history is not None:
            event = self._record_history.parse_event(values)
            history_features = self._record_history.compute_features(event)
            if self._record_history.may_be_stale(event):
                self._log_staleness(np.array([event.time]))
        typed_values = self._record_parser.parse_values(values, history_features)
        with _translate_model_errors():
            scores = np.asarray(self._record_pipeline.predict_scores(typed_values, {}), np.float64)
        if scores.shape != (1,) or not math.isfinite(score := scores.item()):
            raise TaskError("The model did not return one finite score for the record.")
        return self.calibration.transform_score(score) if self.calibration else score

    def with_history(self, frame: pd.DataFrame) -> Self:
        """Return a model that also remembers the events in `frame`. This model is unchanged.

        Parameters
        ----------
        frame : DataFrame
            Has the time, entity, amount and target columns. A blank label is unknown.
        """
        if self.history is None:
            return self
        target = self.history.label_parser.column_name
        cells = convert_frame(frame, [*self.history.schema.column_names, target])
        labels = self.history.label_parser.parse_cells(cells[target])
        return self.with_event_log(self.history.parse_events(cells, self.row_parser.parsers, labels))

    def with_event_log(self, log: pa.Table) -> Self:
        """Return a model that also remembers the events of `log`."""
        return type(self)(
            pipeline=self.pipeline,
            row_parser=self.row_parser,
            history=self.history and replace(self.history, store=self.history.store.add_events(log)),
            calibration=self.calibration,
            threshold=self.threshold,
            metadata=self.metadata,
        )

    def score_cells(self, cells: Cells, history_features: Mapping[str, Array], row_parser: RowParser) -> Array:
        """Return the score of each of at least one row, given its history features by name."""
        rows = row_parser.parse_rows(cells, history_features)
        with _translate_model_errors():
            scores = np.asarray(self.pipeline.predict_scores(rows), np.float64)
        if scores.shape != (len(rows),) or not np.isfinite(scores).all():
            raise TaskError(f"The model did not return one finite score for each of {len(rows):,} rows.")
        return self.calibration.transform(scores) if self.calibration else scores

    def score_rows(self, cells: Cells) -> Array:
        """Return the score of each row. Stale history is logged once per model."""
        if not len(cells[self.column_names[0]]):
            return np.empty(0)
        history_features = {}
        if self.history is not None:
            log = self.history.parse_events(cells, self.row_parser.parsers)
            history_features = dict(self.history.store.iter_features(self.history.plan, log))
            self._log_staleness(log["time"].to_numpy())
        return self.score_cells(cells, history_features, self.row_parser)

    def _log_staleness(self, times: Array) -> None:
        if self.history is not None and not self._has_logged_staleness:
            for warning in self.history.describe_staleness(times):
                logger.warning("%s Supply newer events with with_history().", warning)
                self._has_logged_staleness = True


@contextmanager
def _translate_model_errors() -> Iterator[None]:
    try:
        yield
    except FraudbenchError:
        raise
    except Exception as error:  # A user's model can raise anything.
        raise TaskError(f"The model raised {type(error).__name__}.", get_first_line(error)) from error
