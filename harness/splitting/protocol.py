"""The evaluation protocol, as requested and as applied, and the row sets that a splitter yields."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from harness.metrics.decision import DecisionPolicy
from harness.utils.typing import Array

FOLD_COUNT = 5
MIN_TEST_FRAUDS = 30
"""With fewer test frauds, scores are shown but not ranked or judged."""

type SplitKind = Literal["random", "time"]


@dataclass(frozen=True, kw_only=True)
class EvaluationProtocol:
    """The options that apply to every dataset of a run. Those about one table are in its `DatasetSpec`."""

    seeds: tuple[int, ...] = (42, 43, 44)
    max_test_rows: int = 20_000


@dataclass(frozen=True, kw_only=True)
class ProtocolInfo:
    """The protocol that was applied to one dataset, with detected values filled in.

    Attributes
    ----------
    gap : str or None
        The label delay as an option value, such as `7d`.
    entity_columns : tuple of str
        The columns whose history became features.
    detected : tuple of str
        The names of the options whose values were detected rather than given.
    discarded_rows : mapping of str to int
        The number of rows that are neither training nor test rows, by cause.
    notes : tuple of str
        Each decision of the splitter, with the option that overrides it.
    """

    seeds: tuple[int, ...]
    split: SplitKind
    max_test_rows: int
    gap: str | None = None
    time_column: str | None = None
    group_column: str | None = None
    test_period: str | None = None
    window_count: int = 1
    entity_columns: tuple[str, ...] = ()
    amount_column: str | None = None
    decision: DecisionPolicy = field(default_factory=DecisionPolicy)
    detected: tuple[str, ...] = ()
    discarded_rows: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Holdout:
    """Row indices to draw training samples from, and the row indices on which those models are evaluated."""

    train_pool_indices: Array
    evaluation_indices: Array


@dataclass(frozen=True, eq=False)
class OuterSplit:
    """One test window.

    `validation` divides the training pool of `test` by the rule that produced `test`, so it holds no test row of this
    or a later window. It is None if either of its sides would lack a class.
    """

    test: Holdout
    validation: Holdout | None


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The segment of each row, as an index into `names`."""

    codes: Array
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class EvaluationRows:
    """The test or validation rows of all windows, concatenated in window order.

    Attributes
    ----------
    groups : array or None
        Anonymous codes from 0 of the rows that are not independent of each other.
    row_indices : array or None
        Indices from 0 among the source table's data rows. None in runs stored without them.
    windows : array or None
        The window index of each row. None in runs stored without them, which have one window.
    amounts : array or None
        The money at stake in each row, which can be NaN or negative. None without an amount column.
    times : array or None
        The event time of each row, in seconds. None without a time column that has a unit.
    day_count : float or None
        The days of traffic that the rows amount to. For a random split, it is their share of the table's time span.
    segments : mapping of str to Segmentation
        By column name.
    """

    labels: Array
    groups: Array | None = None
    row_indices: Array | None = None
    windows: Array | None = None
    amounts: Array | None = None
    times: Array | None = None
    day_count: float | None = None
    segments: Mapping[str, Segmentation] = field(default_factory=dict)
