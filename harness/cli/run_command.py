"""`fraudbench run`: translates its command line for pytest, and runs the packaged benchmarks."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from harness.cli.arguments import CommandParser, create_unknown_option_error
from harness.config.options import COMMAND_FLAG, OPTIONS, PYTEST_PREFIX, respell_options
from harness.exceptions import ConfigError

SUMMARY = "Benchmark a table, or the study's datasets."

_TABLE_OPTION = f"{PYTEST_PREFIX}table"
_END_OF_OPTIONS = "--"


class _Argument(str):
    """A command-line argument that is distinct from equal ones, so that its index can be found after parsing."""


def add_arguments(parser: CommandParser) -> None:
    """Declare the arguments for `--help`. pytest's parser reads their values."""
    parser.usage = "fraudbench run [TABLE --target COLUMN] [options] [pytest's options]"
    parser.epilog = "Other options go to pytest, such as -n 2, -k EXPRESSION and --benchmark-save=NAME."
    parser.add_registered_options(OPTIONS)


def _list_isolation_arguments() -> list[str]:
    """Return the arguments that make pytest ignore the user's test configuration and conftest.py."""
    from harness.plugin import get_benchmarks_directory

    root_directory = get_benchmarks_directory().parent
    return [
        *("-c", os.devnull, "--noconftest", f"--rootdir={root_directory}", f"--confcutdir={root_directory}"),
        f"--override-ini=cache_dir={Path.cwd() / '.pytest_cache'}",
        *("--import-mode=importlib", "--assert=plain", "--no-header", COMMAND_FLAG),
        "--capture=sys",  # progress bars are drawn during tests, so their file descriptor must stay the terminal
    ]


def _add_pytest_prefix(arguments: Sequence[str]) -> list[str]:
    """Respell each `--NAME` as `--fraud-NAME`. Removing one would let the option before it take the next argument."""
    option_count = arguments.index(_END_OF_OPTIONS) if _END_OF_OPTIONS in arguments else len(arguments)
    respelled = list(arguments)
    for index, argument in enumerate(arguments[:option_count]):
        if argument.startswith("--") and argument[2:].partition("=")[0] in OPTIONS:
            respelled[index] = PYTEST_PREFIX + argument[2:]
    return respelled


def translate_arguments(arguments: Sequence[str]) -> list[str]:
    """Return the command's arguments as pytest takes them. The table is the argument that pytest finds positional."""
    from harness.cli._pytest_compat import parse_pytest_arguments

    translated: list[str] = [_Argument(argument) for argument in _add_pytest_prefix(arguments)]
    parsed = parse_pytest_arguments([*_list_isolation_arguments(), *translated])
    if parsed is None:
        raise ConfigError("pytest exited before it had read the command line.")
    if parsed.unknown_options:
        option_names = (respell_options(name) for name in parsed.option_names if name != COMMAND_FLAG)
        raise create_unknown_option_error(parsed.unknown_options[0], option_names)

    positionals = parsed.positionals
    tables = [*positionals, *(name for name in translated if name.partition("=")[0] == _TABLE_OPTION)]
    if positionals and len(tables) > 1:
        raise ConfigError(
            f"fraudbench run takes one table, but got {' and '.join(map(repr, tables))}. "
            "Separate the items of a list with commas, and declare several tables in pyproject.toml."
        )
    if positionals and not isinstance(positionals[0], _Argument):
        raise ConfigError(f"Give the table {positionals[0]!r} on the command line itself, or with --fraud-table.")
    return [
        f"{_TABLE_OPTION}={argument}" if positionals and argument is positionals[0] else str(argument)
        for argument in translated
        if argument != _END_OF_OPTIONS
    ]


def execute_command(namespace: argparse.Namespace) -> int:
    """Run pytest in this process and return its exit code."""
    import pytest

    from harness.plugin import get_benchmarks_directory

    arguments = translate_arguments(namespace.arguments)
    return int(pytest.main([str(get_benchmarks_directory()), *_list_isolation_arguments(), *arguments]))
