import dataclasses
import re
from collections.abc import Mapping

import pytest

from harness.config import settings as settings_module
from harness.config.loader import load_options
from harness.config.settings import parse_settings
from harness.datasets.registry import DATASETS
from harness.exceptions import ConfigError
from harness.methods.registry import METHODS
from tests.project import ROOT_DIRECTORY


def list_names(specs):
    return [spec.name for spec in specs]


def test_settings_load_format_4_pyproject():
    directory = ROOT_DIRECTORY / "tests" / "fixtures" / "format_4"
    settings = parse_settings(load_options({}, directory))
    settings.check_tolerance_methods()
    assert list_names(settings.methods) == ["ours", "LGB_fast", "FraudGBM", "averaged", "TabICL"]
    assert settings.protocol.seeds == (42, 43)
    limits = settings.create_resource_limits(worker_count=2, worker_index=1, single_threaded=False)
    assert (limits.thread_count, limits.timeout, limits.memory_bytes) == (1, 600, 4 * 2**30)
    assert settings.output_directory.resolve() == directory / "output"
    assert settings.expected_findings == ("ours_keeps_up[claims-full]",)
    (claims,) = settings.datasets
    assert claims.path.resolve() == directory / "claims.csv"
    assert (claims.name, claims.target, claims.sizes, claims.drop) == (
        "claims",
        "fraud",
        ("500", "full"),
        ("claim_id",),
    )
    ours, averaged = settings.known_methods["ours"], settings.known_methods["averaged"]
    assert (ours.factory, ours.view) == ("models:make", "frame")
    assert averaged.base_methods == (ours, METHODS["LGB_fast"])
    assert (averaged.estimator, averaged.family) == (METHODS["WeightedAvg"].estimator, "yours")
    assert settings.tolerances == {"time_percent": 50, "roc_auc": 0.01, "ours": {"recall_at_1pct_fpr": 0.05}}


def test_settings_defaults(load_settings, tmp_path):
    settings = load_settings(toml='models.ours.factory = "models:make"')
    assert settings.datasets == tuple(DATASETS.values())
    opt_in_names = {"TabPFN_v3_5", "XGB_tuned", "CB_tuned", "LGB_tuned", "TabM"}
    assert list_names(settings.methods) == [*(name for name in METHODS if name not in opt_in_names), "ours"]
    assert settings.output_directory == tmp_path / "reports" / "latest"
    assert (settings.sizes, settings.strict, settings.resume, settings.gate_options) == ((), False, False, set())


def test_settings_select_non_default_method_by_name(load_settings):
    assert list_names(load_settings("--fraud-methods=TabPFN_v3_5").methods) == ["TabPFN_v3_5"]


def assert_immutable(value):
    assert not isinstance(value, dict | list | set), value
    if isinstance(value, Mapping):
        for item in value.values():
            assert_immutable(item)


def test_settings_are_immutable(load_settings):
    settings = load_settings("--fraud-checkpoint=TabICL=a.ckpt", toml="seeds = [1]\ntolerances.XGB_fast.roc_auc = 0")
    for field in dataclasses.fields(settings):
        assert_immutable(getattr(settings, field.name))
    with pytest.raises(dataclasses.FrozenInstanceError):
        settings.methods = ()


def test_settings_precedence_and_path_bases(load_settings, tmp_path, monkeypatch):
    inner = tmp_path / "inner"
    inner.mkdir()
    monkeypatch.chdir(inner)
    toml = 'cache-dir = "file"\ncheckpoint.TabICL = "a.ckpt"'
    settings = load_settings(toml=toml)
    assert settings.cache_directory.resolve() == tmp_path / "file"
    assert settings.checkpoint_paths["TabICL"].resolve() == tmp_path / "a.ckpt"
    assert settings.output_directory.resolve() == tmp_path / "reports" / "latest"
    monkeypatch.setenv("FRAUDBENCH_CACHE", "environment")
    assert load_settings(toml=toml).cache_directory == inner / "environment"
    settings = load_settings("--fraud-cache-dir=given", "--fraud-checkpoint=TabICL=b.ckpt", toml=toml)
    assert settings.cache_directory == inner / "given"
    assert settings.checkpoint_paths == {"TabICL": inner / "b.ckpt"}


def test_repeated_list_option_extends_list(load_settings):
    assert load_settings("--fraud-seeds=1,2", "--fraud-seeds=3", toml="seeds = [9]").protocol.seeds == (1, 2, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--fraud-methods=xgb_fsat"], "--fraud-methods: There is no method 'xgb_fsat'. The nearest is 'XGB_fast'"),
        (["--fraud-methods=a:XGB_fast"], "Two methods would both be called 'XGB_fast'"),
        (["--fraud-methods=a:make,b:make"], "Two methods would both be called 'make'"),
        (["--fraud-methods=,"], "--fraud-methods: The list is empty"),
        (["--fraud-datasets=ieee"], "--fraud-datasets: There is no dataset 'ieee'. The nearest is 'ieee-cis'"),
        (["--fraud-sizes=big"], "--fraud-sizes: 'big' is not a size"),
        (["--fraud-memory=lots"], "--fraud-memory takes a value such as 8G"),
        (["--fraud-memory=8"], "--fraud-memory takes a value such as 8G"),
        (["--fraud-timeout=0"], "--fraud-timeout takes a value such as 600"),
        (["--fraud-windows=0"], "--fraud-windows takes a whole number from 1 to 100, not '0'"),
        (["--fraud-test-period=0d"], "--fraud-test-period takes a duration above 0"),
        (["--fraud-gap=soon"], "--fraud-gap: 'soon'"),
        (["--fraud-gap=7d"], "--fraud-gap needs a split by time"),
        (["--fraud-device=gpu"], "--fraud-device takes auto, cpu, mps, cuda or cuda:N"),
        (["--fraud-checkpoint=a.ckpt"], "--fraud-checkpoint takes NAME=FILE"),
        (["--fraud-checkpoint=tabicl2=a.ckpt"], "The nearest is 'TabICL'"),
        (["--fraud-table=openml:x"], "--fraud-table takes a file or openml:ID"),
        (["--fraud-table=claims.csv"], "Name the label column of claims.csv, with --fraud-target"),
        (["--fraud-time=filed"], "--fraud-time is for a table of your own"),
    ],
)
def test_settings_reject_invalid_option(arguments, message, load_settings):
    with pytest.raises(ConfigError, match=re.escape(message)):
        load_settings(*arguments)


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("threads = 0", "threads in [tool.fraudbench] takes a whole number"),
        ('gate = "yes"', "gate in [tool.fraudbench] takes true or false, without quotes"),
        ('methods = ["XGB"]', "methods in [tool.fraudbench]: There is no method 'XGB'"),
        ('datasets = "ieee"', "datasets in [tool.fraudbench]: There is no dataset"),
        ("tables = 1", "[tool.fraudbench.tables] must be a table"),
        ('tables.a.target = "y"', "[tool.fraudbench.tables.a] needs a path"),
        ('tables.a = { path = "a", target = ["y"] }', "target in [tool.fraudbench.tables.a] takes a single text"),
        ('tables.a = { path = "a", dates = "ymd" }', "dates in [tool.fraudbench.tables.a] takes dmy or mdy"),
        ('tables.a = { path = "a", seeds = [1] }', "[tool.fraudbench.tables.a] has no setting 'seeds'"),
        ('target = "y"\ntables."a b".path = "a"\ntables.a_b.path = "b"', "Two tables would both be called 'a_b'"),
        ('models.a = { factory = "m:f", view = "raw" }', "view in [tool.fraudbench.models.a] takes standard or"),
        ('models.a.factory = "m.py"', "factory in [tool.fraudbench.models.a]: 'm.py' is not of the form"),
        ('models.a = { like = "XGB_fast", parts = ["LGB_fast"] }', "like in [tool.fraudbench.models.a]: There is no"),
        ('models.a = { like = "WeightedAvg", parts = ["a"] }', "parts in [tool.fraudbench.models.a]: There is no"),
        ('models.a = { like = "WeightedAvg", parts = [] }', "[tool.fraudbench.models.a] has no parts"),
        ('models.a.like = "WeightedAvg"', "needs either `factory`, or `like` and `parts`"),
        ('models."a-b".factory = "m:f"', "only letters, digits and underscores"),
        ('models.XGB_fast.factory = "m:f"', "Two methods would both be called 'XGB_fast'"),
        ("tolerances.auc = 0.1", "There is no tolerance 'auc' in [tool.fraudbench.tolerances]. The nearest is"),
        ("tolerances.roc_auc = nan", "must be a number from 0 up"),
        ("tolerances.MLP_raw.roc_auc = 2", "in [tool.fraudbench.tolerances.MLP_raw] is a difference from 0 to 1"),
    ],
)
def test_settings_error_names_pyproject_key(toml, message, load_settings):
    with pytest.raises(ConfigError, match=re.escape(message)) as error:
        load_settings(toml=toml)
    assert "--fraud-" not in str(error.value)


def test_tolerances_reject_unknown_method(load_settings):
    settings = load_settings(toml="tolerances.XGB_defualt.roc_auc = 0")
    with pytest.raises(ConfigError, match=r"tolerances.XGB_defualt\]: There is no method .* nearest is 'XGB_default'"):
        settings.check_tolerance_methods()


def test_tolerances_accept_factories_of_pyproject_and_baseline(load_settings):
    toml = 'methods = ["models:first"]\ntolerances.first.roc_auc = 0\ntolerances.second.roc_auc = 0'
    settings = load_settings("--fraud-methods=XGB_fast", toml=toml)
    settings.check_tolerance_methods(["second"])
    with pytest.raises(ConfigError, match="There is no method 'second'"):
        settings.check_tolerance_methods()


@pytest.mark.parametrize(
    ("arguments", "toml", "time_limits", "required", "expected"),
    [
        ([], "", (), False, (False, False)),
        ([], "", (), True, (True, True)),
        ([], "", ("limit",), False, (True, False)),
        ([], "", ("limit",), True, (True, False)),
        ([], "gate = true", (), False, (True, True)),
        ([], "gate-quality = true", (), True, (True, False)),
        (["--fraud-gate-quality"], "gate = true", (), False, (True, False)),
        (["--fraud-no-gate"], "gate = true", (), False, (False, False)),
        (["--fraud-gate"], "no-gate = true", ("limit",), False, (True, True)),
    ],
)
def test_gate_policy_follows_options(arguments, toml, time_limits, required, expected, load_settings):
    policy = load_settings(*arguments, toml=toml).create_gate_policy(time_limits, required=required)
    assert (policy.gates_quality, policy.uses_default_time_limit) == expected
    assert policy.time_limits == time_limits


@pytest.mark.parametrize(
    ("arguments", "single_threaded", "expected"), [([], False, 4), ([], True, 1), (["--fraud-threads=3"], True, 3)]
)
def test_resource_limits_divide_machine(arguments, single_threaded, expected, load_settings, monkeypatch):
    monkeypatch.setattr(settings_module, "get_core_count", lambda: 9)
    monkeypatch.setattr(settings_module, "get_total_memory", lambda: 8000)
    settings = load_settings(*arguments)
    limits = settings.create_resource_limits(worker_count=2, worker_index=1, single_threaded=single_threaded)
    assert (limits.thread_count, limits.memory_bytes) == (expected, 3000)
