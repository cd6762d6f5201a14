"""The error for a cell that cannot be parsed."""

from harness.exceptions import DataError

_MAX_QUOTED_LENGTH = 60


class CellError(DataError):
    """A column cannot be parsed because of one of its cells.

    Type inference sees distinct values, not rows, so `TableSource.locate_errors` adds the line number.

    Attributes
    ----------
    column : str
        The column's name.
    cell : str
        The offending text, after `normalize_text`.
    problem : str
        A predicate for the column, such as "mixes currencies".
    remedy : str
        A sentence for the owner of the file.
    """

    def __init__(self, column: str, cell: str, problem: str, remedy: str) -> None:
        self.column = column
        self.cell = cell
        self.problem = problem
        self.remedy = remedy
        super().__init__(f"{self.describe_problem()} {remedy}")
        self.args = (column, cell, problem, remedy)  # Unpickling passes args to __init__.

    def describe_problem(self, location: str | None = None) -> str:
        """Return the message without its remedy. `location` is a phrase such as "line 12"."""
        suffix = f" in {location}" if location else ""
        return f"Column {self.column!r} {self.problem}: {self.cell[:_MAX_QUOTED_LENGTH]!r}{suffix}."
