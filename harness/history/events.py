"""The per-row arrays that history features are computed from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.utils.typing import Array

MAX_ENTITY_CODE = 2**31 - 1


@dataclass(frozen=True, kw_only=True)
class Events:
    """One event per row, in any order.

    Parameters
    ----------
    times : array of shape (row_count,)
        Seconds, or a counter without a unit. A row whose time is not finite has no history and is in none.
    entities : mapping of str to array of shape (row_count,)
        Integer codes by column name, at most ``2**31 - 1``. A negative code is a blank. Only equality matters.
    labels : array of shape (row_count,)
        1 for fraud and 0 for legitimate. Any other value, such as -1 or NaN, is unknown.
    amounts : array of shape (row_count,) or None
        The sign is ignored. A value that is not finite is a blank.
    """

    times: Array
    entities: Mapping[str, Array]
    labels: Array
    amounts: Array | None = None

    def __post_init__(self) -> None:
        arrays = {"labels": self.labels, "amounts": self.amounts}
        arrays |= {f"entities[{name!r}]": codes for name, codes in self.entities.items()}
        for name, array in arrays.items():
            if array is not None and array.shape != self.times.shape:
                raise ValueError(f"{name} has shape {array.shape}, but times has shape {self.times.shape}.")
        for name, codes in self.entities.items():
            if not np.issubdtype(codes.dtype, np.integer) or codes.max(initial=0) > MAX_ENTITY_CODE:
                raise ValueError(f"entities[{name!r}] must hold integer codes of at most {MAX_ENTITY_CODE}.")

    def select_rows(self, rows: Array) -> Self:
        """Return the events at `rows`, which is an index array or a boolean mask."""
        return type(self)(
            times=self.times[rows],
            entities={name: codes[rows] for name, codes in self.entities.items()},
            labels=self.labels[rows],
            amounts=None if self.amounts is None else self.amounts[rows],
        )
