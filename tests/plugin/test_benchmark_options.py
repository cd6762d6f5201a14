"""pytest-benchmark's options, serially and under xdist. These are the end-to-end contract of `_benchmark_compat`."""

import json
from pathlib import Path

import pytest

from tests.plugin.baselines import list_saved_runs
from tests.project import wait_for_exit

OTHER_BENCHMARK = """
import os, time
def test_own(benchmark):
    benchmark.pedantic(time.sleep, [float(os.environ.get("OWN_DELAY", 0))])
"""
# The file-size limit stands in for a full disk. It starts once fraudbench has written its own output.
FULL_DISK_CONFTEST = """
import resource
def pytest_benchmark_update_json():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
"""


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_saving_comparing_and_skipping(workers, project):
    saving = "--benchmark-json=out.json", "--benchmark-save=first", "--benchmark-histogram=plot", "--benchmark-only"
    project.write_file("test_other.py", "def test_other(): assert False")
    output = project.run_pytest(workers, *saving).assert_success().output
    assert "fit[claims-full-linear]" in output
    assert "automatically disabled" not in output
    entries = json.loads((project.directory / "out.json").read_bytes())["benchmarks"]
    times = {entry["name"]: entry["stats"]["data"] for entry in entries}
    for phase in ("fit", "predict"):
        assert times[f"{phase}[claims-full-linear]"] == [record[f"{phase}_time"] for record in project.read_records()]
    assert len(list(project.directory.glob("plot*.svg"))) == 2
    stock_comparison = wait_for_exit(project.start_process("compare", module="pytest_benchmark"))
    assert "predict[claims-full-linear]" in stock_comparison.assert_success().output

    fit_log = project.read_fit_log()
    project.run_pytest(workers, "test_cases.py", "--benchmark-skip").assert_success()
    assert project.read_fit_log() == fit_log

    gates = "--fraud-gate", "--benchmark-compare-fail=median:26%", "--benchmark-compare-fail=max:99"
    result = project.run_pytest(workers, "test_cases.py", "--benchmark-compare", *gates, FIT_DELAY=0.3)
    result.assert_failure("(0001_first", "claims-full-linear: fit time rose", "tolerance of 25%", "tolerance of 26%")


@pytest.mark.parametrize("selection", [".", "test_own.py"])
def test_other_benchmarks_are_still_gated(selection, project):
    project.write_file("test_own.py", OTHER_BENCHMARK)
    project.run_pytest(selection, "--benchmark-autosave").assert_success()
    result = project.run_pytest(selection, "--benchmark-compare", "--benchmark-compare-fail=mean:0.2", OWN_DELAY=0.5)
    result.assert_failure("test_own", "regressed")


@pytest.mark.skipif(not Path("/proc").is_dir(), reason="needs Linux's file-size limit")
def test_full_disk_leaves_no_partial_file(gated_project):
    saved_runs = list_saved_runs(gated_project)
    gated_project.write_file("conftest.py", FULL_DISK_CONFTEST)
    gated_project.write_file("out.json", "earlier content")
    result = gated_project.run_pytest("--benchmark-save=second", "--benchmark-json=out.json", "-p", "no:cacheprovider")
    result.assert_failure("Cannot save out.json: File too large.", "0002_second.json: File too large.")
    assert "Traceback" not in result.output
    assert list(saved_runs[0].parent.iterdir()) == saved_runs
    assert (gated_project.directory / "out.json").read_text() == "earlier content"
