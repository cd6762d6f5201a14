import dataclasses
import subprocess
import sys

import pytest

from harness.config.options import OPTIONS, TABLE_OPTIONS, RawOptions, respell_options
from harness.config.options_page import update_page
from harness.datasets.registry import DatasetSpec
from harness.splitting.protocol import EvaluationProtocol
from tests.project import ROOT_DIRECTORY

RELEASED_OPTIONS = """
    data-dir cache-dir out split test-rows table target positive time gap group decimal dates device threads timeout
    memory datasets sizes methods seeds drop keep checkpoint expect strict gate gate-quality no-gate resume
"""


def test_options_include_released_names():
    assert set(RELEASED_OPTIONS.split()) <= OPTIONS.keys()


def test_options_page_is_current():
    page = (ROOT_DIRECTORY / "docs" / "options.md").read_text(encoding="utf-8")
    assert page == update_page(page), "Run: python -m harness.config.options_page docs/options.md"
    assert all(f"| `{name}` |" in page for name in OPTIONS)


def test_table_options_name_dataset_fields():
    assert {option.table_field for option in TABLE_OPTIONS.values()} <= {
        field.name for field in dataclasses.fields(DatasetSpec)
    }


def test_option_defaults_equal_dataclass_defaults(load_settings):
    settings = load_settings()
    assert settings.protocol == EvaluationProtocol()
    assert settings.values["windows"] == DatasetSpec(name="claims", target="fraud").window_count


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Pass --fraud-data-dir=DIR or --fraud-gate-quality.", "Pass --data-dir=DIR or --gate-quality."),
        ("`--fraud-time` (--fraud-timeout)", "`--time` (--timeout)"),
        ("--fraud-timer and --fraud-gate-x", "--fraud-timer and --fraud-gate-x"),
    ],
)
def test_respell_options_changes_known_names_only(text, expected):
    assert respell_options(text) == expected


@pytest.mark.parametrize(("is_command", "expected"), [(True, "Use --gap."), (False, "Use --fraud-gap.")])
def test_format_message_follows_front_end(is_command, expected):
    raw = RawOptions(command_line={}, environment={}, pyproject={}, project_directory=".", is_command=is_command)
    assert raw.format_message("Use --fraud-gap.") == expected


@pytest.mark.end_to_end
def test_config_imports_no_heavy_library():
    script = """
import sys
before = set(sys.modules)
def list_packages():
    return {name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names
import harness.config.loader
assert list_packages() == {"harness"}, list_packages()
import harness.config.output_paths
assert not list_packages() & {"pytest", "pandas", "sklearn", "matplotlib", "xgboost", "torch"}, list_packages()
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert process.returncode == 0, process.stderr
