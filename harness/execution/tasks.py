"""Cases, and the fit tasks that they share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from harness.datasets.registry import Configuration
from harness.exceptions import FraudbenchError
from harness.methods.spec import MethodSpec
from harness.splitting.protocol import EvaluationProtocol
from harness.utils.hashing import hash_values
from harness.utils.typing import Array

type Stage = Literal["test", "validation", "ablation", "without_history", "refit"]


@dataclass(frozen=True)
class Case:
    """One method on one configuration. `unavailable_reason` says why a baseline's case can no longer be built."""

    configuration: Configuration
    method: MethodSpec
    unavailable_reason: str | None = None

    @property
    def id(self) -> str:
        """The configuration and the method, such as `ieee-cis-20k-XGB_fast`."""
        return f"{self.configuration.id}-{self.method.name}"


@dataclass(frozen=True, kw_only=True)
class SampleSpec:
    """Identifies a training sample and the rows on which its models are evaluated.

    Attributes
    ----------
    data_key : str
        A hash of the table's content and of the options that determine its split.
    stage : {"test", "validation", "ablation", "without_history", "refit"}
        The holdout. `ablation` is the test holdout without the columns that are suspected of target leakage, and
        `without_history` without the history features. `refit` trains on every labelled row, test rows included.
    """

    configuration: Configuration
    protocol: EvaluationProtocol
    data_key: str = ""
    seed: int = 0
    window_index: int = 0
    stage: Stage = "test"


@dataclass(frozen=True, kw_only=True)
class FitTask:
    """One fit of a method's own estimator, and one prediction.

    Attributes
    ----------
    predicted_rows : {"evaluation", "training", "fold"}
        The sample's evaluation rows, the rows that were fitted on, or the held-out rows of the fold.
    fold_path : tuple of int
        The fold whose training rows are fitted on, or empty for the whole sample. Each further index selects a fold
        within those rows, which a composite needs when it is itself a base method.
    """

    sample: SampleSpec
    method: MethodSpec
    predicted_rows: Literal["evaluation", "training", "fold"] = "evaluation"
    fold_path: tuple[int, ...] = ()

    @cached_property
    def key(self) -> str:
        """A hash of the task's content. Methods that differ only in name share it."""
        sample = self.sample
        rows = (sample.data_key, sample.configuration.id, sample.seed, sample.window_index, sample.stage)
        return hash_values(rows, self.method.key, self.predicted_rows, self.fold_path)

    @property
    def is_deployable(self) -> bool:
        """Whether this fit produces the model that the case reports on, rather than an input to another fit."""
        return self.predicted_rows == "evaluation" and self.sample.stage == "test"

    @property
    def scores_reference_rows(self) -> bool:
        """Whether this fit is one of the two between which a threshold is carried over, or a base of one."""
        sample = self.sample
        is_first = sample.seed == sample.protocol.seeds[0] and sample.window_index == 0
        return is_first and self.predicted_rows == "evaluation" and sample.stage in ("test", "validation")


@dataclass(frozen=True, kw_only=True)
class FitContext:
    """The constructor arguments that depend on the machine. An estimator receives those that it declares."""

    n_jobs: int = 1
    memory_limit: int | None = None
    device: str = "cpu"
    checkpoint_path: Path | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class TaskResult:
    """The scores and the measurements of a task, in seconds and bytes.

    Attributes
    ----------
    reference_scores : array or None
        For `FitTask.scores_reference_rows`. Empty if the split has no such rows. Their time is not measured.
    latency : (float, float) or None
        The median and the 99th percentile of the time for one raw row.
    pickled_pipeline : bytes or None
        The fitted pipeline, for timing the composites that contain it. It can hold cell values, so it is never stored.
    source_hashes : mapping of str to str
        The SHA-256 of each source file that a user's model loaded, by path.
    """

    scores: Array
    reference_scores: Array | None = None
    fit_time: float = 0.0
    predict_time: float = 0.0
    preprocess_time: float = 0.0
    fit_cpu_time: float = 0.0
    predict_cpu_time: float = 0.0
    peak_memory: int = 0
    gpu_memory: int | None = None
    thread_count: int = 1
    device: str | None = None
    latency: tuple[float, float] | None = None
    weights: tuple[float, ...] | None = None
    tuned_params: Mapping[str, float] | None = None
    libraries: Mapping[str, str] = field(default_factory=dict)
    source_hashes: Mapping[str, str] = field(default_factory=dict)
    pickled_pipeline: bytes | None = None
    reused: bool = False


@dataclass(frozen=True)
class TaskFailure:
    """A failed task. After a timeout, a case with more than `timeout` seconds left runs the task again."""

    error: FraudbenchError
    timeout: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class FitRequest:
    """Everything that a subprocess needs to run a task.

    Attributes
    ----------
    training_scores : list of list of array
        For each base method, the scores that together cover the training rows.
    base_results : list of TaskResult
        For each base method that prediction needs, its result on this task's predicted rows.
    """

    task: FitTask
    table_directory: Path
    context: FitContext
    training_scores: list[list[Array]] = field(default_factory=list)
    base_results: list[TaskResult] = field(default_factory=list)
    measures_latency: bool = False
