"""When the plugin is active, what it imports, and how it refuses bad input."""

import pytest

from tests.project import BENCHMARKS_DIRECTORY, ROOT_DIRECTORY, Project, wait_for_exit

pytestmark = pytest.mark.end_to_end


def test_plugin_imports_only_standard_library(tmp_path):
    script = (
        "import sys, pytest; known = {name.partition('.')[0] for name in sys.modules} | sys.stdlib_module_names\n"
        "import harness.plugin\n"
        "print(sorted({name.partition('.')[0] for name in sys.modules} - known))"
    )
    assert wait_for_exit(Project(tmp_path).start_process("-c", script, module=None)).output.strip() == "['harness']"


@pytest.mark.parametrize("options", [(), ("-p", "no:benchmark"), ("-n2",)])
def test_plugin_is_inactive_in_other_project(options, tmp_path):
    other = Project(tmp_path)
    other.write_file("test_it.py", "import sys\ndef test_it(): assert 'harness.plugin.registration' not in sys.modules")
    other.run_pytest(*options).assert_success()
    assert not (tmp_path / "reports").exists()


def test_collection_imports_no_model_library_and_reads_no_data(project):
    script = (
        f"import sys, pytest; pytest.main([{str(BENCHMARKS_DIRECTORY)!r}, '--collect-only', '-q'])\n"
        "libraries = {'xgboost', 'catboost', 'lightgbm', 'torch', 'sklearn', 'pandas', 'matplotlib'}\n"
        "sys.exit(sorted(libraries & set(sys.modules)) or 0)"
    )
    output = wait_for_exit(project.start_process("-c", script, module=None)).assert_success().output
    assert "[ieee-cis-20k-XGB_fast]" in output
    assert "[internet-ads-pca50-CB_default]" in output
    assert not (project.directory / "cache").exists()


def test_listing_fixtures_leaves_output_directory_alone(project):
    project.run_pytest("--fixtures", "--fraud-sizes=full").assert_success()
    assert not project.output_directory.exists()


def test_benchmark_option_selects_benchmarks_in_checkout(tmp_path):
    def collect_tests(*args):
        result = Project(ROOT_DIRECTORY).run_pytest("--collect-only", "-q", *args, FRAUDBENCH_CACHE=tmp_path)
        return result.assert_success().output

    testpaths = "-o", "testpaths=tests/plugin/test_rpc.py"
    assert "benchmarks/" not in collect_tests(*testpaths)
    assert "tests/" not in collect_tests(*testpaths, "--benchmark-autosave", f"--benchmark-storage={tmp_path}")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--fraud-methods=xgb_fsat"], "nearest is 'XGB_fast'"),
        (["--fraud-datasets=ieee"], "nearest is 'ieee-cis'"),
        (["--fraud-sizes=big"], "is not a size"),
        (["--fraud-memory=lots"], "such as 8G"),
        (["--fraud-split=time"], "--fraud-time"),
        (["--fraud-target=frod", "-n2"], "nearest is 'fraud'"),
        (["--debug=claims.csv", "--help"], "would write to the input claims.csv"),
    ],
)
def test_invalid_option_is_usage_error(options, expected, project):
    content = (project.directory / "claims.csv").read_bytes()
    result = project.run_pytest(*options).assert_failure(expected)
    assert result.exit_code == pytest.ExitCode.USAGE_ERROR
    assert result.output.count("ERROR") == 1
    assert "Traceback (most recent call last)" not in result.output
    assert (project.directory / "claims.csv").read_bytes() == content
