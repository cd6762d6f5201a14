"""All use of pytest's internals."""

import argparse
import contextlib
import io
from collections.abc import Callable
from typing import Any

import pytest
from _pytest._io import TerminalWriter
from _pytest.mark import KeywordMatcher, MarkMatcher
from _pytest.mark.expression import Expression


def parse_own_arguments(config: pytest.Config) -> argparse.Namespace:
    """Parse the command line alone. `config.option` also holds the values of `addopts` and PYTEST_ADDOPTS."""
    return config._parser.parse_known_args(config.invocation_params.args)


def list_given_options(config: pytest.Config) -> list[str]:
    """Return the attributes of pytest's namespace to which the command line gives other values than their defaults."""
    defaults = vars(config._parser.parse_known_args([]))
    return [name for name, value in vars(parse_own_arguments(config)).items() if value != defaults.get(name)]


def mute_terminal_reporter(config: pytest.Config) -> Callable[[], None]:
    """Discard what pytest and its plugins write through its reporter. Return a function that ends this."""
    terminal: Any = config.pluginmanager.get_plugin("terminalreporter")
    patch = pytest.MonkeyPatch()
    if terminal is not None:
        patch.setattr(terminal, "_tw", TerminalWriter(io.StringIO()))
    return patch.undo


def matches_keyword_expression(item: pytest.Item, expression: str) -> bool:
    """Return whether `-k expression` selects `item`."""
    return Expression.compile(expression).evaluate(KeywordMatcher.from_item(item))


def matches_marker_expression(item: pytest.Item, expression: str) -> bool:
    """Return whether `-m expression` selects `item`."""
    return Expression.compile(expression).evaluate(MarkMatcher.from_markers(item.iter_markers()))


def write_live_line(config: pytest.Config, line: str) -> None:
    """Write `line` to the terminal at once and on its own row, even while a test's output is captured."""
    terminal: Any = config.pluginmanager.get_plugin("terminalreporter")
    capture: Any = config.pluginmanager.get_plugin("capturemanager")
    if terminal is None:
        return
    with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
        if terminal._tw.width_of_current_line:
            terminal.write("\n")
        # If the terminal cannot encode a character, pytest escapes the whole text, including any line break.
        terminal.write(line)
        terminal.write("\n", flush=True)
