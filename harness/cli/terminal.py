"""The command's standard output."""

import io
import sys
from collections.abc import Iterable

from harness.config.options import respell_options


def set_encoding_errors(handler: str) -> None:
    """Select the codec error handler for characters that standard output cannot encode, as with cp1252."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors=handler)


def print_lines(lines: Iterable[str]) -> None:
    """Print `lines` with options spelled as the command takes them."""
    for line in lines:
        print(respell_options(line))
