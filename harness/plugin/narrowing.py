"""Which cases the user's own command line excludes. Only those may be missing from a gated run.

`addopts`, PYTEST_ADDOPTS and `testpaths` excuse nothing, because an edit to them would disable a gate unnoticed.
"""

import argparse
from collections.abc import Collection, Mapping
from fnmatch import fnmatch
from pathlib import Path

import pytest

from harness.plugin._pytest_compat import matches_keyword_expression, matches_marker_expression
from harness.session.project_files import iter_python_files

_NODE_ID_SEPARATOR = "::"


def find_excluded_case_ids(
    config: pytest.Config,
    arguments: argparse.Namespace,
    *,
    baseline_case_ids: Collection[str],
    deselected_items: Mapping[pytest.Item, str],
    has_case_test: bool,
) -> frozenset[str] | None:
    """Return the ids of the cases that the command line excludes, or None if it can exclude no case at all.

    Parameters
    ----------
    arguments : Namespace
        The command line, without `addopts` and PYTEST_ADDOPTS.
    deselected_items : mapping of Item to str
        The case id of each item that pytest collected and then deselected.
    has_case_test : bool
        Whether a test that takes `fraud_case` was collected. If so, no file or directory argument excludes a case.
    """
    # These options belong to pytest's cache plugin, which can be disabled.
    depends_on_last_run = any(getattr(arguments, name, False) for name in ("lf", "stepwise", "stepwise_skip"))
    if depends_on_last_run:
        return frozenset(baseline_case_ids)
    if has_case_test:
        omits_tests = any(_NODE_ID_SEPARATOR in path for path in arguments.file_or_dir)
    else:
        omits_tests = _omits_test_files(config, arguments)
    excluded_ids = {case_id for item, case_id in deselected_items.items() if _is_deselected_by(arguments, item)}
    if omits_tests:
        excluded_ids |= set(baseline_case_ids) - set(deselected_items.values())
    return frozenset(excluded_ids) if excluded_ids or omits_tests else None


def _is_deselected_by(arguments: argparse.Namespace, item: pytest.Item) -> bool:
    if arguments.keyword.strip() and not matches_keyword_expression(item, arguments.keyword):
        return True
    if arguments.markexpr and not matches_marker_expression(item, arguments.markexpr):
        return True
    return item.nodeid.startswith(tuple(arguments.deselect or ()))


def _omits_test_files(config: pytest.Config, arguments: argparse.Namespace) -> bool:
    """Return whether the arguments name single files, or leave out a test file of the project."""
    directory = config.invocation_params.dir
    paths = [(directory / path.partition(_NODE_ID_SEPARATOR)[0]).resolve() for path in arguments.file_or_dir]
    ignored_paths = [(directory / path).resolve() for path in arguments.ignore or ()]
    ignored_patterns = [str(directory / pattern) for pattern in arguments.ignore_glob or ()]
    if not (paths or ignored_paths or ignored_patterns):
        return False
    if paths and all(path.is_file() for path in paths):
        return True

    def is_omitted(test_file: Path) -> bool:
        if paths and not any(map(test_file.is_relative_to, paths)):
            return True
        is_ignored = any(map(test_file.is_relative_to, ignored_paths))
        return is_ignored or any(fnmatch(str(test_file), pattern) for pattern in ignored_patterns)

    python_files = iter_python_files(config.rootpath.resolve(), config.getini("norecursedirs"))
    return any(is_omitted(path) for path in python_files if any(map(path.match, config.getini("python_files"))))
