"""Typed results. `serialization` maps them to the stored formats."""

import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar, Literal

from harness.datasets.info import DatasetInfo
from harness.methods.spec import CheckpointInfo
from harness.splitting.protocol import MIN_TEST_FRAUDS, EvaluationRows, ProtocolInfo
from harness.utils.system import MachineInfo
from harness.utils.typing import Array

TIME_MEASURES = {"fit_time": "fit time", "predict_time": "predict time"}
EXISTING_SCORE_FAMILY = "existing score"

type Status = Literal["ok", "skipped", "failed"]
type FindingKind = Literal["headline", "study", "invariant", "user"]


class Flag(StrEnum):
    """What a reader must know about a case's figures. The values are stored."""

    SYNTHETIC = "synthetic data"
    PARTIAL = "partial data"
    UNPUBLISHED = "unpublished checkpoint"
    LEAK = "in-sample leak"
    CONSTANT = "constant scores"
    BELOW_CHANCE = "below chance"
    REUSED = "reused times"
    UNLIKE_MACHINES = "times from unlike machines"


DATA_FLAGS = (Flag.SYNTHETIC, Flag.PARTIAL)
METHOD_FLAGS = (Flag.UNPUBLISHED, Flag.LEAK)


def format_flag_suffix(flags: Iterable[str], shown_flags: Iterable[str] = (*DATA_FLAGS, *METHOD_FLAGS)) -> str:
    """Return the text that follows a name wherever its scores are shown, such as ` (synthetic data)`."""
    present_flags = set(flags)
    text = ", ".join(flag for flag in shown_flags if flag in present_flags)
    return f" ({text})" if text else ""


@dataclass(frozen=True, kw_only=True)
class Record:
    """The measurements of one seed, in seconds and bytes. They are None if the case was skipped or failed.

    Attributes
    ----------
    metrics : mapping of str to float
        On the test rows. `value_recall` and `net_savings` are there only if the amounts and the costs are known.
    latency_includes_preprocessing : bool
        False in runs that timed an encoded row.
    """

    seed: int
    flags: tuple[str, ...] = ()
    metrics: Mapping[str, float] = field(default_factory=dict)
    fit_time: float | None = None
    predict_time: float | None = None
    preprocess_time: float | None = None
    fit_cpu_time: float | None = None
    predict_cpu_time: float | None = None
    latency_p50: float | None = None
    latency_p99: float | None = None
    latency_includes_preprocessing: bool = True
    peak_memory: int | None = None
    gpu_memory: int | None = None
    thread_count: int | None = None
    reused: bool = False
    weights: Mapping[str, float] | None = None
    tuned_params: Mapping[str, float] | None = None
    libraries: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class SampleShape:
    """The sizes of a configuration's training sample and test set. `feature_count` is that of the standard view."""

    train_row_count: int
    test_row_count: int
    test_fraud_count: int
    feature_count: int


@dataclass(frozen=True, eq=False)
class Predictions:
    """Scores of shape (seed count, row count) for `rows`."""

    rows: EvaluationRows
    scores: Array


@dataclass(frozen=True, kw_only=True)
class ScoreProfile:
    """The scale of a case's raw test scores over all seeds, from which a gate finds the effect of any threshold.

    Attributes
    ----------
    threshold : float
        The threshold that meets the operating point on these scores.
    fpr, recall : float
        Its result.
    legitimate_quantiles, fraud_quantiles : tuple of float
        For each of `FPR_LEVELS` and of `RECALL_LEVELS`, the highest threshold that reaches it.
    """

    # Stored profiles depend on these levels.
    FPR_LEVELS: ClassVar = tuple(2 ** (-index / 4) for index in range(57))
    RECALL_LEVELS: ClassVar = tuple(1 - index / 50 for index in range(50))

    threshold: float
    fpr: float
    recall: float
    legitimate_quantiles: tuple[float, ...]
    fraud_quantiles: tuple[float, ...]


@dataclass(frozen=True, kw_only=True)
class CaseResult:
    """The result of one method on one configuration, over all seeds.

    Attributes
    ----------
    reason : str or None
        Why the case was skipped or failed. It is stored, so it holds no cell value and no absolute path.
    failure_detail : str
        The model's exception and output, for the terminal. It is never stored.
    factory : str or None
        `module:factory`, for a method that was named so rather than declared.
    relative_cost : float or None
        The method's nominal fit cost in units of XGB_default's. Unlike a measured time, it is the same in every run.
    test : Predictions or None
        The scores of every seed on the test rows.
    validation : Predictions or None
        The first seed's scores on the validation rows. Only where a method is to be selected.
    ablation : Predictions or None
        The first seed's scores on the test rows, fitted without `data.suspicious_columns`. Only with `validation`.
    without_history : Predictions or None
        The first seed's scores on the test rows, fitted without history features. Only with `validation`.
    uses_history : bool
        Whether the method gets the history features of `protocol.entity_columns`.
    """

    dataset: str
    size: str
    method: str
    family: str
    status: Status
    reason: str | None = None
    failure_detail: str = field(default="", compare=False)
    factory: str | None = None
    relative_cost: float | None = None
    records: tuple[Record, ...]
    shape: SampleShape | None = None
    device: str | None = None
    checkpoints: tuple[CheckpointInfo, ...] = ()
    protocol: ProtocolInfo
    machine: MachineInfo | None = None
    data: DatasetInfo | None = None
    test: Predictions | None = None
    validation: Predictions | None = None
    ablation: Predictions | None = None
    without_history: Predictions | None = None
    uses_history: bool = True
    score_profile: ScoreProfile | None = None

    @property
    def configuration_id(self) -> str:
        """The dataset and the size, such as `ieee-cis-20k`."""
        return f"{self.dataset}-{self.size}"

    @property
    def id(self) -> str:
        """The configuration and the method, such as `ieee-cis-20k-XGB_fast`."""
        return f"{self.configuration_id}-{self.method}"

    @property
    def is_measured(self) -> bool:
        """Whether the case has scores and times."""
        return self.status == "ok"

    @property
    def is_from_user_table(self) -> bool:
        """Whether the data was read, and is a user's table."""
        return self.data is not None and self.data.origin == "user"

    @property
    def flags(self) -> list[str]:
        """The flags of any seed."""
        return list(dict.fromkeys(flag for record in self.records for flag in record.flags))

    @property
    def has_enough_frauds(self) -> bool:
        """Whether the test rows hold enough frauds to compare methods."""
        return self.shape is not None and self.shape.test_fraud_count >= MIN_TEST_FRAUDS

    def get_values(self, name: str) -> list[float]:
        """Return each seed's value of a metric, such as `roc_auc`, or of a measurement, such as `fit_time`."""
        return [record.metrics[name] if name in record.metrics else getattr(record, name) for record in self.records]

    def mean(self, name: str) -> float:
        """Return the mean over seeds.

        Parameters
        ----------
        name : str
            A metric, such as `roc_auc`, or a measurement, such as `predict_time`.
        """
        return statistics.fmean(self.get_values(name))


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """The evaluation of a finding. `observed` holds the measured figures, or why there are none."""

    id: str
    verdict: Literal["reproduced", "contradicted", "inconclusive", "not_run", "error"]
    kind: FindingKind
    claim: str
    observed: str
    article: str | None = None
    flags: tuple[str, ...] = ()
    fails_run: bool = False
    expected: bool = False


@dataclass(frozen=True, kw_only=True)
class CaseComparison:
    """One case against its baseline.

    Attributes
    ----------
    changes : mapping of str to (float, float)
        Each measure's mean in the baseline and now. Empty if the two cannot be compared.
    problems : tuple of str
        Each one fails the gate.
    """

    case_id: str
    changes: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    is_new: bool = False

    def format_message(self) -> str:
        """Return the problems and notes as one sentence."""
        return f"{self.case_id}{format_flag_suffix(self.flags)}: {'; '.join([*self.problems, *self.notes])}."


@dataclass(frozen=True, kw_only=True)
class GateResult:
    """A run against a baseline. With neither `gates_quality` nor `gates_time`, it is a comparison only."""

    baseline_name: str
    gates_quality: bool
    gates_time: bool
    cases: tuple[CaseComparison, ...]
    unselected_count: int = 0

    @property
    def compared_count(self) -> int:
        """The number of cases whose measures were compared."""
        return sum(bool(case.changes) for case in self.cases)

    @property
    def failed(self) -> bool:
        """Whether there is a gate, and it found a problem or compared nothing."""
        if not (self.gates_quality or self.gates_time):
            return False
        return self.compared_count == 0 or any(case.problems for case in self.cases)


@dataclass(frozen=True, kw_only=True)
class ColumnImportance:
    """The loss in a metric when one column, or all history features of one entity column, is permuted.

    Attributes
    ----------
    loss, standard_deviation : float
        Over the permutations.
    """

    column: str
    is_history: bool = False
    loss: float
    standard_deviation: float


@dataclass(frozen=True, kw_only=True)
class ColumnImportances:
    """What one method relies on, by permutation on validation rows.

    Attributes
    ----------
    metric : str
        The name of the metric, such as `average_precision`.
    unpermuted_value : float
        Its value on the `row_count` rows as they are.
    columns : tuple of ColumnImportance
        The largest loss first.
    """

    method: str
    metric: str
    unpermuted_value: float
    row_count: int
    columns: tuple[ColumnImportance, ...]


@dataclass(frozen=True, kw_only=True)
class Run:
    """All results of a run.

    Attributes
    ----------
    invalid_baseline_reason : str or None
        Why the run must not serve as a baseline.
    importances : mapping of str to ColumnImportances
        Those of each recommended method, by configuration id.
    """

    cases: list[CaseResult]
    verdicts: list[Verdict] = field(default_factory=list)
    started_at: str = ""
    is_complete: bool = True
    gate: GateResult | None = None
    invalid_baseline_reason: str | None = None
    importances: Mapping[str, ColumnImportances] = field(default_factory=dict)

    def group_by_configuration(self) -> dict[str, list[CaseResult]]:
        """Return the cases by configuration id, in order."""
        groups: dict[str, list[CaseResult]] = {}
        for case in self.cases:
            groups.setdefault(case.configuration_id, []).append(case)
        return groups

    def diagnose_invalid_baseline(self) -> str | None:
        """Return why these results must not serve as a baseline, as a clause that follows "because"."""
        if self.gate and self.gate.failed:
            return "the gate failed"
        if any(case.status == "failed" for case in self.cases):
            return "a case failed"
        if not self.is_complete:
            return "it stopped early"
        if self.gate and (self.gate.gates_quality or self.gate.gates_time) and self.gate.unselected_count:
            return "it holds only some of the gated cases"
        return None
