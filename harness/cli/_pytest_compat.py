"""Parses a command line with pytest's own parser, without starting a run. It uses internals of that parser."""

import copy
from collections.abc import Generator, Sequence
from dataclasses import dataclass

import pytest

from harness.exceptions import ConfigError


@dataclass(frozen=True, kw_only=True)
class ParsedArguments:
    """What pytest's parser finds in a command line, with all of its plugins loaded.

    Attributes
    ----------
    positionals : list of str
        The same objects as in the command line, unless they come from an `@file`.
    """

    positionals: list[str]
    unknown_options: list[str]
    option_names: list[str]


class _ParsingFinished(Exception):  # noqa: N818 (it signals success)
    def __init__(self, parsed: ParsedArguments) -> None:
        super().__init__()
        self.parsed = parsed


class _ParsingPlugin:
    """Ends pytest's start-up as soon as every plugin has declared its options, before any file is opened."""

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_parse(self) -> Generator[None, object, object]:
        try:
            return (yield)
        except pytest.UsageError as error:
            # The parser's message is its usage, a line `PROGRAM: error: CAUSE`, and the root directory.
            _, separator, cause = str(error).partition(": error: ")
            raise ConfigError(cause.splitlines()[0] if separator else str(error)) from None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config, parser: pytest.Parser, args: list[str]
    ) -> Generator[None]:
        namespace, unknown_options = parser.parse_known_and_unknown_args(args, copy.copy(early_config.option))
        option_names = [name for group in parser._groups for option in group.options for name in option.names()]
        parsed = ParsedArguments(
            positionals=namespace.file_or_dir, unknown_options=unknown_options, option_names=option_names
        )
        raise _ParsingFinished(parsed)
        yield  # A wrapper must be a generator. As one, this runs before the wrapper that starts to capture output.


def parse_pytest_arguments(arguments: Sequence[str]) -> ParsedArguments | None:
    """Return what pytest's parser finds, or None if pytest exits first, after printing its version or the cause."""
    try:
        pytest.main(list(arguments), plugins=[_ParsingPlugin()])
    except _ParsingFinished as finished:
        return finished.parsed
    return None
