import argparse
import re
from pathlib import Path

import pytest

from harness.config.output_paths import check_output_paths
from harness.exceptions import ConfigError

TOML = """
data-dir = "data"
checkpoint.TabICL = "weights.ckpt"
tables.claims = { path = "tables/claims.txt", target = "fraud" }
tables.linked = { path = "links/table", target = "fraud" }
models.ours.factory = "package.models:make"
"""
FILES = (
    *("tables/claims.txt", "storage/rows", "weights.ckpt", "package/models.py", "data/ieee-cis/train"),
    *("unnamed.csv", "baseline.json", "run.txt"),
)
LINKS = {
    "symlink.log": "tables/claims.txt",
    "plot-fit.svg": "tables/claims.txt",
    "alias": "tables",
    "links/table": "storage/rows",
    "cache/v": "tables",
}


@pytest.fixture
def check_options(load_settings, tmp_path):
    for name in (*FILES, *LINKS):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    for name in FILES:
        (tmp_path / name).touch()
    for name, target in LINKS.items():
        (tmp_path / name).symlink_to(tmp_path / target)
    (tmp_path / "hardlink.log").hardlink_to(tmp_path / "tables/claims.txt")

    def check(*arguments, ini=(), **options):
        namespace = argparse.Namespace(**{"log_file": None, "cacheclear": False} | options)
        ini_values = {"log_file": None, "cache_dir": ".pytest_cache"} | dict(ini)
        check_output_paths(load_settings(*arguments, toml=TOML), namespace, ini_values.get, tmp_path)

    return check


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"log_file": "tables/claims.txt"}, "--log-file would write to the input tables/claims.txt"),
        ({"log_file": "symlink.log"}, "tables/claims.txt"),
        ({"log_file": "hardlink.log"}, "tables/claims.txt"),
        ({"log_file": "alias/claims.txt"}, "tables/claims.txt"),
        ({"log_file": "missing/../tables/claims.txt"}, "tables/claims.txt"),
        ({"log_file": "storage/rows"}, "links/table"),
        ({"log_file": "pyproject.toml"}, "the input pyproject.toml"),
        ({"log_file": "package/models.py"}, "the input package/models.py"),
        ({"log_file": "data/ieee-cis/new.log"}, "the input data/ieee-cis"),
        ({"ini": {"log_file": "weights.ckpt"}}, "log_file would write to the input weights.ckpt"),
        ({"xmlpath": "$TABLES/claims.txt"}, "--junitxml would write"),
        ({"debug": "data/ieee-cis/train"}, "--debug would write"),
        ({"debug": "unnamed.csv"}, "--debug would overwrite the table unnamed.csv"),
        ({"basetemp": "tables"}, "--basetemp would delete the input tables/claims.txt"),
        ({"basetemp": "alias"}, "--basetemp would delete"),
        ({"basetemp": "links"}, "--basetemp would delete the input links/table"),
        ({"basetemp": "storage"}, "--basetemp would delete the input links/table"),
        ({"basetemp": "data"}, "--basetemp would delete"),
        ({"ini": {"cache_dir": "cache"}}, "cache_dir would delete"),
        ({"benchmark_json": Path("weights.ckpt")}, "--benchmark-json would write"),
        ({"benchmark_histogram": ["plot"]}, "--benchmark-histogram would write"),
        ({"benchmark_histogram": ["tables/claims.txt"]}, "--benchmark-histogram would write"),
        ({"benchmark_save": "a", "benchmark_storage": "file://data/ieee-cis"}, "--benchmark-storage would write"),
        ({"benchmark_compare": "baseline.json", "xmlpath": "baseline.json"}, "the input baseline.json"),
        ({"report_log": "symlink.log"}, "--report-log would write"),
    ],
)
def test_check_rejects_pytest_output_on_input(options, message, check_options, monkeypatch):
    monkeypatch.setenv("TABLES", "tables")
    with pytest.raises(ConfigError, match=re.escape(message)):
        check_options(**options)


@pytest.mark.parametrize("argument", ["--fraud-out=symlink.log", "--fraud-cache-dir=data/ieee-cis/cache"])
def test_check_rejects_own_output_on_input(argument, check_options):
    with pytest.raises(ConfigError, match=f"{argument.partition('=')[0]} would write to the input"):
        check_options(argument)


def test_check_accepts_separate_outputs(check_options):
    options = {
        "log_file": "run.txt",
        "xmlpath": "tables/junit.xml",
        "basetemp": "temporary",
        "benchmark_histogram": ["tables"],
        "benchmark_compare": "baseline.json",
        "benchmark_json": Path("baseline.json"),
        "inifilename": "pyproject.toml",
        "keyword": "weights.ckpt",
        "markexpr": "x" * 5000,
    }
    check_options("--fraud-out=data/reports", **options)
    with pytest.raises(ConfigError):
        check_options(**options | {"debug": "weights.ckpt"})
