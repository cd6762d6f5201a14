"""The rows that a dataset's cases test on, validate on and train on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from harness.datasets.registry import DatasetSpec
from harness.datasets.sizes import get_train_row_count, select_default_sizes
from harness.datasets.table import Table
from harness.datasets.timeline import count_test_rows
from harness.exceptions import ConfigError, FraudbenchError, UnavailableError
from harness.splitting import description, row_context
from harness.splitting.holdout import SPLIT_SEED, Fold, GroupedSplitter, Splitter, StratifiedSplitter
from harness.splitting.protocol import EvaluationProtocol, EvaluationRows, Holdout, OuterSplit, ProtocolInfo
from harness.utils.typing import Array

if TYPE_CHECKING:
    from harness.datasets.history import TableHistory

_MIN_TRAIN_ROWS_PER_CLASS = 2
_MAX_VALIDATION_FRACTION = 1 / 3
_MIN_REFERENCE_ROWS = 500


@dataclass(frozen=True, kw_only=True, eq=False)
class SplitPlan:
    """The outer splits of one table, from which training samples and their folds are drawn.

    Attributes
    ----------
    splits : tuple of OuterSplit
        One per test window, earliest first.
    info : ProtocolInfo
        The protocol that was applied.
    history : TableHistory or None
        The history features. None without entities.
    reference_indices : array or None
        Rows of the first gap, which precede every test row and train no model of the first window. None if too few.
    """

    table: Table
    splitter: Splitter
    splits: tuple[OuterSplit, ...]
    info: ProtocolInfo
    history: TableHistory | None = None
    reference_indices: Array | None = None

    def sample_train_indices(self, holdout: Holdout, size: str, seed: int) -> Array:
        """Return one seed's stratified sample of the pool. On a validation holdout, `size` is capped at its pool."""
        name, labels, pool_indices = self.table.info.name, self.table.labels, holdout.train_pool_indices
        row_count = get_train_row_count(size) or len(pool_indices)
        if row_count > len(pool_indices) and not any(holdout is split.validation for split in self.splits):
            raise UnavailableError(
                f"{name} has {len(pool_indices):,} rows to train on, so larger sizes cannot run. "
                "Use --fraud-sizes=full, or supply more rows."
            )
        sample_indices = pool_indices[:row_count]
        # A stratified sample must leave out a row of each class.
        if row_count < len(pool_indices) - 1:
            from sklearn.model_selection import train_test_split

            sample_indices, _ = train_test_split(
                pool_indices, stratify=labels[pool_indices], random_state=seed, train_size=row_count
            )
        minority_count = _count_classes(labels, sample_indices).min()
        if minority_count < _MIN_TRAIN_ROWS_PER_CLASS:
            raise UnavailableError(
                f"{len(sample_indices):,} rows of {name} hold {minority_count} of the rarer class, too few to learn "
                "from. Use a larger --fraud-sizes."
            )
        return sample_indices

    def create_folds(self, train_indices: Array, seed: int) -> list[Fold]:
        """Return, for each fold, the indices into `train_indices` to fit on and to predict."""
        return self.splitter.create_folds(train_indices, seed)

    def get_evaluation_rows(self, holdouts: Sequence[Holdout]) -> EvaluationRows:
        """Return the evaluation rows of `holdouts`, which hold one window each."""
        row_indices = np.concatenate([holdout.evaluation_indices for holdout in holdouts])
        groups = self.table.groups
        return EvaluationRows(
            labels=self.table.labels[row_indices],
            groups=None if groups is None else np.unique(groups[row_indices], return_inverse=True)[1],
            row_indices=self.table.get_source_row_indices(row_indices),
            windows=np.repeat(np.arange(len(holdouts)), [len(holdout.evaluation_indices) for holdout in holdouts]),
            amounts=self.table.read_column(self.info.amount_column, row_indices) if self.info.amount_column else None,
            times=row_context.read_seconds(self.table, row_indices),
            day_count=row_context.count_days(self.table, row_indices, is_time_range=self.info.split == "time"),
            segments=row_context.read_segments(self.table, row_indices),
        )


def create_split_plan(table: Table, dataset: DatasetSpec, protocol: EvaluationProtocol) -> SplitPlan:
    """Split `table`, or raise an error that names the alternatives if a side would be unusable."""
    dataset.check_split_options()
    info = description.resolve_protocol(table, dataset, protocol)
    splitter: Splitter
    history = reference_indices = None
    if info.split == "time":
        splitter = temporal_splitter = description.create_temporal_splitter(table, dataset, info)
        holdouts = splitter.split_test()
        info = description.add_temporal_details(info, table, temporal_splitter, holdouts)
        _check_windows(dataset, holdouts)
        gap_indices = temporal_splitter.find_gap_rows(max(protocol.max_test_rows, _MIN_REFERENCE_ROWS))
        reference_indices = gap_indices if len(gap_indices) >= _MIN_REFERENCE_ROWS else None
        if dataset.origin == "user":
            _check_discarded_rows(table, info)
        if info.entity_columns:
            from harness.datasets.history import TableHistory

            history = TableHistory(table, dataset, temporal_splitter.gap)
    else:
        splitter = _create_random_splitter(table, protocol)
        holdouts = splitter.split_test()
    if dataset.origin == "user" and not isinstance(splitter, StratifiedSplitter):
        holdouts = [_shuffle_rows(holdout) for holdout in holdouts]
    _check_class_counts(table, info, holdouts)
    splits = tuple(OuterSplit(holdout, _split_validation(splitter, holdout, table.labels)) for holdout in holdouts)
    return SplitPlan(
        table=table, splitter=splitter, splits=splits, info=info, history=history, reference_indices=reference_indices
    )


def describe_protocol(table: Table | None, dataset: DatasetSpec, protocol: EvaluationProtocol) -> ProtocolInfo:
    """Return the protocol of a dataset without importing scikit-learn. Without a table, nothing is detected.

    Options that make the split impossible raise no error here. `create_split_plan` reports them.
    """
    if table is None:
        return description.describe_options(dataset, protocol)
    info = description.resolve_protocol(table, dataset, protocol)
    if info.split == "random":
        return info
    try:
        splitter = description.create_temporal_splitter(table, dataset, info)
    except FraudbenchError:
        return info
    return description.add_temporal_details(info, table, splitter, splitter.split_test())


def list_default_sizes(table: Table, dataset: DatasetSpec, protocol: EvaluationProtocol) -> tuple[str, ...]:
    """Return the training sizes of a table for which none were given. Each fits the pool of every window."""
    row_count, fraud_count = table.info.row_count, table.info.fraud_count
    pool_row_count = row_count - count_test_rows(row_count, protocol.max_test_rows)
    minority_fraction = min(fraud_count, row_count - fraud_count) / row_count
    sizes = select_default_sizes(pool_row_count, minority_fraction)
    info = description.resolve_protocol(table, dataset, protocol)
    if info.split == "random":
        return sizes
    holdouts = description.create_temporal_splitter(table, dataset, info).split_test()
    smallest_pool = min(len(holdout.train_pool_indices) for holdout in holdouts)
    if all((get_train_row_count(size) or 0) <= smallest_pool for size in sizes):
        return sizes
    return select_default_sizes(smallest_pool, minority_fraction)


def _create_random_splitter(table: Table, protocol: EvaluationProtocol) -> Splitter:
    test_row_count = count_test_rows(len(table.labels), protocol.max_test_rows)
    if table.groups is None:
        return StratifiedSplitter(labels=table.labels, test_row_count=test_row_count)
    return GroupedSplitter(labels=table.labels, groups=table.groups, test_row_count=test_row_count)


def _shuffle_rows(holdout: Holdout) -> Holdout:
    """Shuffle both sides, because categories are coded by first appearance, which must not reveal the file's order."""
    rng = np.random.RandomState(SPLIT_SEED)
    return Holdout(rng.permutation(holdout.train_pool_indices), rng.permutation(holdout.evaluation_indices))


def _count_classes(labels: Array, row_indices: Array) -> Array:
    return np.bincount(labels[row_indices], minlength=2)


def _split_validation(splitter: Splitter, test: Holdout, labels: Array) -> Holdout | None:
    row_count = min(len(test.evaluation_indices), int(_MAX_VALIDATION_FRACTION * len(test.train_pool_indices)))
    validation = splitter.split_validation(test.train_pool_indices, row_count)
    if _count_classes(labels, validation.train_pool_indices).min() < _MIN_TRAIN_ROWS_PER_CLASS:
        return None
    return validation if _count_classes(labels, validation.evaluation_indices).all() else None


def _check_windows(dataset: DatasetSpec, holdouts: Sequence[Holdout]) -> None:
    for window_index, holdout in enumerate(holdouts):
        if not len(holdout.evaluation_indices):
            raise ConfigError(
                f"Test window {window_index + 1} of {len(holdouts)} holds no row of {dataset.name}. "
                "Use fewer --fraud-windows or a longer --fraud-test-period."
            )


def _check_discarded_rows(table: Table, info: ProtocolInfo) -> None:
    """Stop if most rows outside the gap would be neither trained on nor tested."""
    counts = info.discarded_rows
    causes = (description.UNDATED_CAUSE, description.GROUP_CAUSE, description.DUPLICATE_CAUSE)
    discarded_count = sum(counts.get(cause, 0) for cause in causes)
    if 2 * discarded_count <= table.info.row_count - counts.get(description.GAP_CAUSE, 0):
        return
    remedy = "Name another column with --fraud-time, or use --fraud-split=random."
    if description.GROUP_CAUSE in counts:
        remedy = (
            "To test on later rows, use --fraud-group=none. "
            f"To test on unseen values of {info.group_column!r}, use --fraud-split=random."
        )
    raise ConfigError(
        f"Splitting {table.info.name} by {info.time_column!r} would discard most of its {table.info.row_count:,} rows "
        f"({description.format_discarded_rows(info)}). {remedy}"
    )


def _check_class_counts(table: Table, info: ProtocolInfo, holdouts: Sequence[Holdout]) -> None:
    sides = [("test", np.concatenate([holdout.evaluation_indices for holdout in holdouts]), 1)]
    sides.extend(("training", holdout.train_pool_indices, _MIN_TRAIN_ROWS_PER_CLASS) for holdout in holdouts)
    for side, row_indices, min_count in sides:
        legitimate_count, fraud_count = _count_classes(table.labels, row_indices)
        if min(legitimate_count, fraud_count) >= min_count:
            continue
        message = (
            f"Too few frauds or legitimate rows to split {table.info.name}: the {side} side of the {info.split} split "
            f"would hold {fraud_count:,} frauds and {legitimate_count:,} other rows."
        )
        if table.groups is not None:
            message += " Identical rows, and rows of one group, have to stay together."
        if info.split == "time" and side == "test":
            message += f" {description.TIME_SPLIT_ALTERNATIVES}"
        elif info.split == "time":
            message += (
                " Use a shorter --fraud-gap or --fraud-test-period, fewer --fraud-windows, another --fraud-time, "
                "or accept the optimistic scores of --fraud-split=random."
            )
        raise FraudbenchError(message)
