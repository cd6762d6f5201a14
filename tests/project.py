"""A user's project in a temporary directory, and subprocess runs of pytest or fraudbench in it."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from tests import forked_process

ROOT_DIRECTORY = Path(__file__).parents[1]
SHARED_DIRECTORY = ROOT_DIRECTORY.parent / "shared"
BENCHMARKS_DIRECTORY = ROOT_DIRECTORY / "benchmarks"
PROCESS_TIMEOUT = 400

PYPROJECT = """
[tool.fraudbench]
methods = ["linear"]
tables.claims = { path = "claims.csv", target = "fraud" }
models.linear = { factory = "models:make_linear_model" }
"""


@dataclass(frozen=True)
class ProcessResult:
    """The exit code of a process, and its standard output and standard error as one text."""

    exit_code: int
    output: str

    def assert_success(self):
        assert self.exit_code == 0, self.output
        return self

    def assert_failure(self, *expected_messages):
        assert self.exit_code != 0, self.output
        assert "INTERNALERROR" not in self.output, self.output
        for message in expected_messages:
            assert message in self.output, self.output
        return self


@dataclass(frozen=True)
class Project:
    """A directory with claims.csv, models.py, test_cases.py and a pyproject.toml that declares the model `linear`."""

    directory: Path

    @classmethod
    def create(cls, directory):
        from tests.tables import create_claims  # imports pandas, which many unit tests do not need

        directory.mkdir()
        create_claims().to_csv(directory / "claims.csv", index=False)
        shutil.copy(Path(__file__).with_name("models.py"), directory)
        project = cls(directory)
        project.write_file("pyproject.toml", PYPROJECT)
        project.write_file("test_cases.py", "def test_case(fraud_case):\n    fraud_case.run()\n")
        return project

    @property
    def output_directory(self):
        return self.directory / "reports" / "latest"

    def write_file(self, name, text):
        (self.directory / name).write_text(text, encoding="utf-8")

    def replace_text(self, name, old, new):
        text = (self.directory / name).read_text(encoding="utf-8")
        assert old in text
        self.write_file(name, text.replace(old, new))

    def create_environment(self, variables):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        defaults = {"FRAUDBENCH_CACHE": str(self.directory / "cache"), "COLUMNS": "160", "PYTHONDONTWRITEBYTECODE": ""}
        return inherited | defaults | {name: str(value) for name, value in variables.items()}

    def start_process(self, *args, module="pytest", **environment):
        """Start `python -m module args`, or `python args` for module=None. Other keywords are environment variables."""
        module_args = ["-m", module] if module else []
        return subprocess.Popen(
            [sys.executable, *module_args, *map(str, args)],
            cwd=self.directory,
            env=self.create_environment(environment),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )

    def run_pytest(self, *args, **environment):
        """Run pytest with preloaded libraries. A test of imports or of start-up needs `start_process` instead."""
        args = ["-p", "no:hypothesispytest", "-p", "no:anyio", *map(str, args)]
        if not forked_process.IS_SUPPORTED or any(name.startswith("PYTHON") for name in environment):
            return wait_for_exit(self.start_process(*args, **environment))
        exit_code, output = forked_process.run_module(
            "pytest",
            args,
            directory=self.directory,
            environment=self.create_environment(environment),
            timeout=PROCESS_TIMEOUT,
        )
        return ProcessResult(exit_code, output)

    def run_fraudbench(self, *args, **environment):
        return wait_for_exit(self.start_process(*args, module="harness", **environment))

    def read_records(self, output_directory=None):
        paths = sorted(((output_directory or self.output_directory) / "v4").glob("*.json"))
        return [record for path in paths for record in json.loads(path.read_bytes())["runs"]]

    def read_records_by_method(self):
        return {record["method"]: record for record in self.read_records()}

    def read_aucs(self, output_directory=None):
        """Return the ROC AUC of each (configuration id, method name, seed)."""
        records = self.read_records(output_directory)
        return {(record["config"], record["method"], record["seed"]): record["roc_auc"] for record in records}

    def read_verdicts(self):
        verdicts = json.loads((self.output_directory / "findings.json").read_bytes())
        return {verdict["id"]: verdict for verdict in verdicts}

    def read_report(self):
        paths = (self.output_directory / name for name in ("report.md", "report-tables.md"))
        return "".join(path.read_text(encoding="utf-8") for path in paths)

    def read_fit_log(self):
        """Return one line for each fit of a model of models.py: seed, row count and hash of the features."""
        path = self.directory / "fits.log"
        return path.read_text().splitlines() if path.exists() else []


def wait_for_exit(process):
    try:
        output, _ = process.communicate(timeout=PROCESS_TIMEOUT)
    finally:
        process.kill()
    return ProcessResult(process.returncode, output)


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"The condition is still false after timeout={timeout} s."
        time.sleep(0.05)
