"""Contract tests of the internals that the `_*_compat.py` modules use."""

import inspect
import io
import json
from pathlib import Path
from types import SimpleNamespace

import execnet
import pytest
import xdist.workermanage
from pytest_benchmark.session import BenchmarkSession
from xdist.dsession import DSession

from harness.exceptions import ConfigError
from harness.plugin import _pytest_compat, _xdist_compat
from harness.plugin._benchmark_compat import BenchmarkSessionAdapter, Threshold
from harness.plugin.distribution import describe_worker_layout
from harness.results.baseline import load_baseline
from harness.session.worker import WorkerLayout
from tests.factories import create_case


@pytest.fixture
def parse_config(tmp_path, monkeypatch):
    """A function that parses a command line as pytest does, in a project whose addopts is `-k configured`."""
    monkeypatch.chdir(tmp_path)
    for name in ("PYTEST_ADDOPTS", "PYTEST_XDIST_WORKER"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = -k configured --benchmark-compare-fail=min:1%\n")
    configs = []

    def parse(*args):
        from _pytest.config import _prepareconfig

        configs.append(_prepareconfig(["-s", "-p", "no:hypothesispytest", *args]))
        return configs[-1]

    yield parse
    for config in configs:
        config._ensure_unconfigure()  # noqa: SLF001


def test_parse_own_arguments_omits_addopts(parse_config):
    config = parse_config("-m", "typed", "tests", "--lf")
    arguments = _pytest_compat.parse_own_arguments(config)
    assert (config.option.keyword, arguments.keyword) == ("configured", "")
    assert (arguments.markexpr, arguments.file_or_dir, arguments.lf) == ("typed", ["tests"], True)


@pytest.mark.filterwarnings("default")
def test_expressions_match_as_in_pytest(request):
    assert _pytest_compat.matches_keyword_expression(request.node, "EXPRESSIONS and not absent")
    assert not _pytest_compat.matches_keyword_expression(request.node, "absent")
    assert _pytest_compat.matches_marker_expression(request.node, "filterwarnings")
    assert not _pytest_compat.matches_marker_expression(request.node, "not filterwarnings")


def test_write_live_line_uses_own_row_on_cp1252_terminal(parse_config):
    config, terminal_file = parse_config(), io.TextIOWrapper(io.BytesIO(), encoding="cp1252", newline="\n")
    terminal = pytest.TerminalReporter(config, terminal_file)
    config.pluginmanager.register(terminal, "terminalreporter")
    terminal.write("..")
    _pytest_compat.write_live_line(config, "1 → 2")
    _pytest_compat.write_live_line(config, "next")
    assert terminal_file.buffer.getvalue() == b"..\n1 \\u2192 2\nnext\n"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("median:25%", "in its median from 2 s to 3 s, past the tolerance of 25%"),
        ("max:0.5", "in its max from 3 s to 4 s, past the tolerance of 0.5 s"),
        ("mean:60%", None),
    ],
)
def test_threshold_describes_violation(expression, expected):
    assert Threshold.parse(expression).describe_violation([1, 2, 3], [2, 3, 4]) == expected


def test_threshold_refuses_invalid_expression():
    with pytest.raises(ConfigError, match="is not a threshold"):
        Threshold.parse("slow")


def test_adapter_adds_saves_and_compares_cases(parse_config):
    config = parse_config("--benchmark-save=first", "--benchmark-json=out.json", "--benchmark-compare-fail=max:9")
    adapter = BenchmarkSessionAdapter(config)
    assert [threshold.check.field for threshold in adapter.thresholds] == ["min", "max"]
    session = config._benchmarksession = BenchmarkSession(config)  # noqa: SLF001
    session.get_machine_info = dict  # reading the processor's details takes a second
    session.handle_loading()
    case = create_case("claims-full", "XGB_fast", [0.7, 0.8], fit_time=[1.0, 3.0])
    adapter.add_case(case, None)
    written = {}
    adapter.redirect_saving(lambda path, content: bool(written.setdefault(path.name, content)))
    session.finish()

    assert list(written) == ["out.json", "0001_first.json"]
    assert not list(Path().rglob("*.json"))
    assert json.loads(written["out.json"])["benchmarks"][0]["stats"]["mean"] == 2.0
    Path("saved.json").write_bytes(written["0001_first.json"])
    adapter.set_comparison(load_baseline(Path("saved.json")))
    assert [entry["source"] for entry in session.prepare_benchmarks()] == ["saved", "NOW"] * 2
    assert adapter.cancel_saving(None)
    assert not session.save


class FakeNode:
    shutting_down = False

    def __init__(self, name):
        self.gateway = SimpleNamespace(id=name)
        self.batches = []

    def send_runtest_some(self, indices):
        self.batches.append(indices)

    def shutdown(self):
        self.shutting_down = True


def test_batch_scheduler_sends_whole_batches_and_fails_tests_of_lost_worker(parse_config):
    config, crashed_ids = parse_config("--tx=2*popen"), []
    distributed_session = type(
        "FakeSession", (), {"handle_crashitem": lambda self, name, node: crashed_ids.append(name)}
    )
    config.pluginmanager.register(distributed_session(), "dsession")
    batches = [["d", "a"], ["b"], ["c", "e"], ["f"]]
    scheduler = _xdist_compat.BatchScheduler(config, None, plan_batches=lambda node_ids: batches, is_remote=True)
    first, second = FakeNode("first"), FakeNode("second")
    for node in (first, second):
        scheduler.add_node(node)
        scheduler.add_node_collection(node, list("abcdef"))
    scheduler.schedule()
    assert (first.batches, second.batches) == ([[3, 0]], [[1], [2, 4]])
    scheduler.remove_node(first)
    assert crashed_ids == ["d", "a"]
    scheduler.remove_node(second)
    assert crashed_ids == list("dabcef")


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (DSession._clone_node, ["self", "node"]),  # noqa: SLF001
        (DSession.handle_crashitem, ["self", "nodeid", "worker"]),
        (xdist.workermanage.make_reltoroot, ["roots", "args"]),
    ],
)
def test_xdist_signature(function, expected):
    assert list(inspect.signature(function).parameters) == expected


def test_preserve_worker_paths_keeps_remote_worker_in_its_directory(parse_config):
    config = parse_config("--tx=ssh=alpha", "--tx=ssh=beta//chdir=project")
    specs = xdist.workermanage.NodeManager(config).specs
    _xdist_compat.preserve_worker_paths(config, specs)
    assert [spec.chdir for spec in specs] == [".", "project"]
    assert xdist.workermanage.make_reltoroot([], ["pytest.ini"]) == ["pytest.ini"]


def test_worker_layout_counts_workers_of_same_host():
    specs = [execnet.XSpec(text) for text in ("ssh=alpha", "ssh=beta", "ssh=alpha//chdir=second")]
    assert describe_worker_layout(specs, specs[2]) == WorkerLayout(worker_count=2, worker_index=1, is_remote=True)
