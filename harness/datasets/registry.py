"""The built-in datasets and the description of a user's table. Nothing here reads data."""

import re
import unicodedata
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Literal, Self

from harness.datasets.durations import parse_duration
from harness.datasets.info import Origin
from harness.exceptions import ConfigError
from harness.metrics.decision import DecisionPolicy
from harness.utils.hashing import hash_values

NO_COLUMN = "none"
"""The option value that switches off the detection of a column."""

_MAX_TABLE_NAME_LENGTH = 60
_UNCONFIRMED_TERMS = "see the provider's page for the licence"


@dataclass(frozen=True, kw_only=True)
class DatasetSpec:
    """A dataset's source and the options that apply to it.

    Parameters
    ----------
    name : str
        The prefix of its configuration ids.
    target : str
        The label column.
    origin : {"study", "synthetic", "user"}
        Columns are detected and checked for leakage only in a user's table.
    sizes : tuple of str
        The training sizes. Empty if they follow the table's length.
    path : Path or None
        The file of a user's table.
    openml_id : int or None
        The OpenML dataset to download if there is no local copy.
    shapes : tuple of (int, int)
        The row and feature counts of each complete copy that a provider offers.
    files, terms : str
        The provider's files and its terms of use, for messages and reports.
    positive : tuple of str
        The labels that mean fraud. Empty if they are inferred.
    time, group : str or None
        The event time and the entity to keep on one side of the split. None to detect them. `group` may be `none`.
    gap, test_period : str or None
        The label delay and the length of a test window, as durations.
    drop, keep : tuple of str
        The columns that are never features, and those that are features whatever the checks find.
    decimal, dates : str or None
        The notation of numbers (`point`, `comma`) and dates (`dmy`, `mdy`) that can be read in two ways.
    split : {"random", "time"} or None
        None splits a user's table by time if it has an event time, and a built-in dataset at random.
    window_count : int
        The number of consecutive test windows.
    entities : tuple of str
        The columns whose history becomes features. Empty to detect them, and `("none",)` for no history.
    amount : str or None
        The column with the money at stake in a row. None to detect it, and `none` for no amount.
    score_columns : tuple of str
        Existing scores. Each is a method, and never a feature.
    segments : tuple of str
        The columns to break the results down by.
    metric, fpr, alerts_per_day, review_cost, fraud_cost
        See `DecisionPolicy`.
    """

    name: str
    target: str
    origin: Origin = "user"
    sizes: tuple[str, ...] = ()
    path: Path | None = None
    openml_id: int | None = None
    shapes: tuple[tuple[int, int], ...] = ()
    files: str = ""
    terms: str = ""
    positive: tuple[str, ...] = ()
    time: str | None = None
    gap: str | None = None
    group: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    decimal: str | None = None
    dates: Literal["dmy", "mdy"] | None = None
    split: Literal["random", "time"] | None = None
    test_period: str | None = None
    window_count: int = 1
    entities: tuple[str, ...] = ()
    amount: str | None = None
    score_columns: tuple[str, ...] = ()
    segments: tuple[str, ...] = ()
    metric: str | None = None
    fpr: float | None = None
    alerts_per_day: float | None = None
    review_cost: float | None = None
    fraud_cost: float | None = None

    @property
    def decision(self) -> DecisionPolicy:
        """The options that turn scores into a recommendation."""
        return DecisionPolicy(**{field.name: getattr(self, field.name) for field in fields(DecisionPolicy)})

    def remove_decision(self) -> Self:
        """Return this dataset without the options of `decision`, which affect no row and no score."""
        return replace(self, **vars(DecisionPolicy()))

    @property
    def named_entities(self) -> tuple[str, ...]:
        """The entity columns that were named."""
        return () if self.entities == (NO_COLUMN,) else self.entities

    def check_split_options(self) -> None:
        """Raise ConfigError if an option needs a split by time that the other options rule out."""
        if self.requires_time_split:
            return
        if self.test_period is not None or self.window_count > 1:
            raise ConfigError("--fraud-test-period and --fraud-windows cannot be used with --fraud-split=random.")
        if self.named_entities:
            raise ConfigError(
                "--fraud-entities cannot be used with --fraud-split=random, because the history of a training row "
                "would hold test labels. Split by time, or use --fraud-entities=none."
            )
        has_own_time = self.origin == "user" and self.time is not None
        if self.has_gap and not has_own_time:
            raise ConfigError("--fraud-gap needs a split by time: add --fraud-time=COLUMN or --fraud-split=time.")

    @property
    def has_gap(self) -> bool:
        """Whether a gap other than 0 was given."""
        return self.gap is not None and parse_duration(self.gap).amount > 0

    @property
    def requires_time_split(self) -> bool:
        """Whether an option asks for a split by time, so that a table without an event time is an error."""
        if self.split is not None:
            return self.split == "time"
        if self.test_period is not None or self.window_count > 1 or self.named_entities:
            return True
        return self.origin == "user" and (self.time is not None or self.has_gap)


DATASETS = {
    dataset.name: dataset
    for dataset in (
        DatasetSpec(
            name="ieee-cis",
            target="isFraud",
            origin="study",
            sizes=("1k", "2k", "5k", "10k", "20k"),
            openml_id=46858,
            shapes=((590_540, 432), (590_540, 455)),
            files="train_transaction.csv and train_identity.csv from Kaggle's ieee-fraud-detection",
            terms="Vesta and IEEE-CIS; Kaggle's competition rules (non-commercial, no redistribution)",
            time="TransactionDT",
            drop=("TransactionID",),
        ),
        DatasetSpec(
            name="ieee-synthetic",
            target="isFraud",
            origin="synthetic",
            sizes=("1k", "5k"),
            terms="generated by fraudbench",
            time="TransactionDT",
        ),
        DatasetSpec(
            name="fraud-detection",
            target="bad_flag",
            origin="study",
            sizes=("500", "1k", "2k", "full"),
            openml_id=46359,
            shapes=((4156, 28),),
            files="OpenML 46359 as one table",
            terms=f"loan defaults; {_UNCONFIRMED_TERMS}",
        ),
        DatasetSpec(
            name="fake-job",
            target="fraudulent",
            origin="study",
            sizes=("1k", "2k", "full"),
            openml_id=46655,
            shapes=((17_880, 16), (12_725, 5)),
            files="Kaggle's fake_job_postings.csv",
            terms=f"University of the Aegean (EMSCAD); {_UNCONFIRMED_TERMS}",
            drop=("job_id",),
        ),
        DatasetSpec(
            name="click-small",
            target="click",
            origin="study",
            sizes=("1k", "2k", "full"),
            openml_id=42733,
            shapes=((39_948, 11),),
            files="OpenML 42733 as one table",
            terms=f"Tencent, KDD Cup 2012; {_UNCONFIRMED_TERMS}",
        ),
        DatasetSpec(
            name="internet-ads",
            target="class",
            origin="study",
            sizes=("pca50", "pca100", "pca200", "selectk50", "selectk100", "selectk200"),
            openml_id=40978,
            shapes=((3279, 1558),),
            files="UCI's ad.data",
            terms=f"N. Kushmerick, UCI; {_UNCONFIRMED_TERMS}",
        ),
    )
}


@dataclass(frozen=True)
class Configuration:
    """A dataset at one training size."""

    dataset: DatasetSpec
    size: str

    @property
    def id(self) -> str:
        """The name in case ids and file names, such as `ieee-cis-5k`."""
        return f"{self.dataset.name}-{self.size}"


def sanitize_table_name(text: str) -> str:
    """Return a name that is safe in a path and in a case id, and differs from every built-in dataset's."""
    ascii_text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    name = re.sub(r"[^\w-]+", "_", ascii_text).strip("_-")[:_MAX_TABLE_NAME_LENGTH]
    if not name:
        return f"table_{hash_values(text)[:6]}"
    return f"own-{name}" if name.lower() in DATASETS else name
