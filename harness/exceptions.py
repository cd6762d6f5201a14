"""Errors that front ends show without a traceback, and helpers for their messages."""

import difflib
from collections.abc import Iterable

_MAX_QUOTED_LENGTH = 300


class FraudbenchError(Exception):
    """An error whose message names its cause and the remedy.

    Parameters
    ----------
    message : str
        May be stored in reports and baselines, so it holds no cell value and no absolute path.
    detail : str
        Text for the terminal only, such as a model's exception or traceback.
    """

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message, detail)
        self.message = message
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.message}\n{self.detail}" if self.detail else self.message

    @property
    def public_message(self) -> str:
        """The text that reports and baselines may store."""
        return self.message


class ConfigError(FraudbenchError):
    """An option or a declaration is invalid."""


class DataError(FraudbenchError):
    """A table cannot be read or used. The message may quote cells, so it is never stored."""

    @property
    def public_message(self) -> str:
        """A fixed sentence in place of the message."""
        return "The table could not be read. The terminal output names the cause."


class UnavailableError(FraudbenchError):
    """A requirement is missing on this machine, so whatever needs it is skipped rather than failed."""


class TaskError(FraudbenchError):
    """A task raised, crashed or exceeded a limit."""


class TaskTimeoutError(TaskError):
    """A task exceeded its timeout."""


def format_suggestion(name: str, candidates: Iterable[str]) -> str:
    """Return a sentence that names the candidate closest to `name`, to append to a message."""
    by_casefold = {candidate.casefold(): candidate for candidate in candidates}
    matches = difflib.get_close_matches(name.casefold(), by_casefold, n=1, cutoff=0)
    return f" The nearest is {by_casefold[matches[0]]!r}." if matches else ""


def get_first_line(error: BaseException) -> str:
    """Return the start of another library's error message, or the name of its type if it has none."""
    lines = str(error).strip().splitlines()
    return lines[0][:_MAX_QUOTED_LENGTH] if lines else type(error).__name__
