"""Only the user's own command line may leave a baseline's case out of a project's gate."""

from argparse import Namespace
from types import SimpleNamespace

import pytest

from harness.plugin.narrowing import find_excluded_case_ids

SKIPPED_MODULE = "import pytest\npytest.importorskip('absent')"
NO_ARGUMENTS = {"file_or_dir": [], "ignore": None, "ignore_glob": None, "keyword": "", "markexpr": "", "deselect": None}


@pytest.mark.parametrize(
    ("arguments", "has_case_test", "is_narrowed"),
    [
        ({}, False, False),
        ({"file_or_dir": ["."]}, False, False),
        ({"file_or_dir": ["tests"]}, False, False),
        ({"file_or_dir": ["tests/unit", "tests/test_models.py"]}, False, False),
        ({"file_or_dir": ["tests/unit"]}, False, True),
        ({"file_or_dir": ["tests/unit/test_unit.py"]}, False, True),
        ({"file_or_dir": ["tests/test_models.py"]}, True, False),
        ({"file_or_dir": ["tests/test_models.py::test_other"]}, True, True),
        ({"ignore": ["tests/test_models.py"]}, False, True),
        ({"ignore": ["build"]}, False, False),
        ({"ignore_glob": ["*_models.py"]}, False, True),
        ({"keyword": "unit"}, False, False),
        ({"lf": True}, False, True),
    ],
)
def test_find_excluded_case_ids_by_path(arguments, has_case_test, is_narrowed, tmp_path):
    for name in ("tests/test_models.py", "tests/unit/test_unit.py", "models.py", "build/test_old.py", "env/test_x.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "env" / "pyvenv.cfg").touch()
    ini_values = {"norecursedirs": ["build"], "python_files": ["test_*.py"]}
    config = SimpleNamespace(rootpath=tmp_path, invocation_params=SimpleNamespace(dir=tmp_path), getini=ini_values.get)
    excluded_ids = find_excluded_case_ids(
        config,
        Namespace(**NO_ARGUMENTS | arguments),
        baseline_case_ids=["case"],
        deselected_items={},
        has_case_test=has_case_test,
    )
    assert excluded_ids == ({"case"} if is_narrowed else None)


@pytest.fixture
def project_with_gate(gated_project):
    gated_project.replace_text("pyproject.toml", "methods =", "gate = true\nmethods =")
    gated_project.replace_text("test_cases.py", "def test_case", "import pytest\n@pytest.mark.slow\ndef test_case")
    gated_project.write_file("test_unit.py", "def test_unit(): pass")
    gated_project.write_file("pytest.ini", "[pytest]\nmarkers = slow\n")
    return gated_project


def test_project_gate_fails_if_case_test_is_deleted_or_skipped_at_import(project_with_gate):
    project_with_gate.write_file("test_cases.py", SKIPPED_MODULE)
    project_with_gate.run_pytest().assert_failure("Nothing would be compared")
    assert "the gate did not run" in project_with_gate.run_pytest("test_unit.py").assert_success().output
    (project_with_gate.directory / "test_cases.py").unlink()
    project_with_gate.run_pytest(".").assert_failure("Nothing would be compared")


@pytest.mark.parametrize(
    ("setting", "environment", "args", "expected"),
    [
        ('addopts = -m "not slow"', {}, [".", "-k", "not flaky"], "Nothing would be compared"),
        ("testpaths = test_unit.py", {}, [], "Nothing would be compared"),
        ("", {"PYTEST_ADDOPTS": "-k 'not second'"}, ["test_cases.py"], "leave out 1 of the baseline's 2 cases"),
        ("", {"PYTEST_ADDOPTS": "-p no:benchmark"}, ["test_unit.py"], "needs the pytest-benchmark plugin"),
    ],
)
def test_project_gate_fails_if_configuration_deselects(setting, environment, args, expected, project_with_gate):
    project_with_gate.write_file("pytest.ini", f"[pytest]\nmarkers = slow\n{setting}\n")
    project_with_gate.run_pytest(*args, **environment).assert_failure(expected)


@pytest.mark.parametrize("args", [("-m", "not slow"), ("-k", "unit"), ("--deselect", "test_cases.py")])
def test_project_gate_is_excused_by_own_command_line(args, project_with_gate):
    assert "the gate did not run" in project_with_gate.run_pytest(*args).assert_success().output


def test_other_benchmark_does_not_replace_uncollected_cases(gated_project):
    gated_project.write_file("test_cases.py", SKIPPED_MODULE)
    gated_project.write_file("test_own.py", "def test_own(benchmark): benchmark.pedantic(int)")
    result = gated_project.run_pytest("--benchmark-compare", "--benchmark-compare-fail=mean:9")
    result.assert_failure("Nothing would be compared")
