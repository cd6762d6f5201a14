"""The root tasks of one case, by seed, window and stage."""

from dataclasses import dataclass, replace

import numpy as np

from harness.analysis.operating_point import OperatingPoint
from harness.analysis.score_scale import MIN_REFERENCE_ALERTS, convert_score_scale
from harness.datasets.table import Table
from harness.exceptions import FraudbenchError, UnavailableError
from harness.execution import aggregation
from harness.execution.jobs import SplitSummary
from harness.execution.scheduler import TaskScheduler
from harness.execution.tasks import Case, FitTask, SampleSpec, Stage
from harness.results.models import Predictions, SampleShape


@dataclass(frozen=True, kw_only=True)
class CasePlan:
    """A case whose table is open and split, and the scheduler that holds its results.

    Attributes
    ----------
    sample : SampleSpec
        That of the first seed in the last window.
    is_candidate : bool
        Whether the method competes for the recommendation, and so needs scores on the validation rows.
    """

    case: Case
    table: Table
    split: SplitSummary
    sample: SampleSpec
    shape: SampleShape
    scheduler: TaskScheduler
    is_candidate: bool

    def list_tasks_by_seed(self) -> list[list[FitTask]]:
        """Return, for each seed, the task that scores each test window."""
        return [self._list_window_tasks(seed, "test") for seed in self.sample.protocol.seeds]

    def list_test_tasks(self) -> list[FitTask]:
        """Return the tasks of all seeds and test windows."""
        return [task for tasks in self.list_tasks_by_seed() for task in tasks]

    def list_stages(self) -> list[Stage]:
        """Return the stages that the case's result needs beside `test`."""
        if not self.is_candidate or self.split.validation_rows is None:
            return []
        if 0 < len(self.table.info.suspicious_columns) < len(self.table.columns):
            return ["validation", "ablation"]
        return ["validation"]

    def list_stage_tasks(self, stage: Stage) -> list[FitTask]:
        """Return the first seed's tasks. Only the first window has validation rows."""
        tasks = self._list_window_tasks(self.sample.seed, stage)
        return tasks[:1] if stage == "validation" else tasks

    def predict_stage(self, stage: Stage) -> Predictions | None:
        """Return the first seed's scores, or None if the method cannot be fitted at this stage."""
        rows = self.split.validation_rows if stage == "validation" else self.split.test_rows
        if rows is None:
            return None
        tasks = self.list_stage_tasks(stage)
        # A user's model may need the columns that the other stages remove.
        tolerated_error = UnavailableError if stage == "validation" else FraudbenchError
        try:
            self.scheduler.run_tasks(tasks)
        except tolerated_error:
            return None
        return Predictions(rows, aggregation.concatenate_scores(tasks, self.scheduler.results)[np.newaxis])

    def rescale_validation_scores(self, validation: Predictions) -> Predictions:
        """Return the validation model's scores on the tested model's scale, where the gap has the rows for that."""
        source, target = (
            self.scheduler.results[self.list_stage_tasks(stage)[0].key].reference_scores
            for stage in ("validation", "test")
        )
        operating_point = OperatingPoint.from_policy(self.split.protocol.decision)
        min_row_count = MIN_REFERENCE_ALERTS * operating_point.count_min_legitimate_rows(validation.rows)
        if source is None or target is None or len(source) < min_row_count:
            return validation
        scores = convert_score_scale(validation.scores, source_reference=source, target_reference=target)
        return replace(validation, scores=scores)

    def _list_window_tasks(self, seed: int, stage: Stage) -> list[FitTask]:
        return [
            FitTask(sample=replace(self.sample, seed=seed, window_index=index, stage=stage), method=self.case.method)
            for index in range(self.sample.window_index + 1)
        ]
