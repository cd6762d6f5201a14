"""What conversion found out about a table. Reports and baselines store it, so it holds no feature value."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

type Origin = Literal["study", "synthetic", "user"]


@dataclass(frozen=True, kw_only=True)
class DatasetInfo:
    """The provenance of a converted table.

    Attributes
    ----------
    fingerprint : str
        Hash of the typed table, whatever its file format. Baselines store it.
    input_fingerprint : str
        Hash of the inputs that `fingerprint` omits: text, events and existing scores. Empty without any.
    is_partial : bool
        Whether the shape differs from the provider's.
    positive_note : str
        Which label was taken as fraud, and why.
    column_kinds : mapping of str to str
        How each feature column was read (`number`, `category`, `date` or `text`), in the source's order. Empty for a
        built-in dataset.
    excluded_columns : mapping of str to str
        The reason for each column that is not a feature.
    suspicious_columns : mapping of str to float
        The AUC of each feature that alone, or with one other, is strong enough to suggest target leakage, short of
        stopping the run. `notes` has a sentence on each.
    """

    name: str
    origin: Origin
    files: tuple[str, ...] = ()
    terms: str = ""
    fingerprint: str
    input_fingerprint: str = ""
    row_count: int
    feature_count: int
    fraud_count: int
    is_partial: bool = False
    positive_note: str = ""
    column_kinds: Mapping[str, str] = field(default_factory=dict)
    excluded_columns: Mapping[str, str] = field(default_factory=dict)
    date_columns: tuple[str, ...] = ()
    repeating_identifiers: tuple[str, ...] = ()
    suspicious_columns: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
