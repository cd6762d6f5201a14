import contextlib
import sys

import pytest

from harness.execution import latency
from harness.report import writer
from harness.results.baseline import load_baseline
from tests.session.projects import SessionProject

WRITE_REPORT = writer.write_report


@contextlib.contextmanager
def enter_project(directory):
    """Create a project, work in its directory, and forget its `models` module afterwards."""
    project = SessionProject.create(directory)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(directory)
        monkeypatch.syspath_prepend(directory)
        # Figures and single-row predictions would take most of a run's time.
        monkeypatch.setattr(writer, "write_report", lambda output, run: [])
        monkeypatch.setattr(latency, "MAX_LATENCY_CALLS", 1)
        sys.modules.pop("models", None)
        yield project
        sys.modules.pop("models", None)


@pytest.fixture
def session_project(tmp_path):
    with enter_project(tmp_path / "project") as project:
        yield project


@pytest.fixture
def with_report(session_project):
    """Write the report too. `session_project` undoes this."""
    writer.write_report = WRITE_REPORT


@pytest.fixture(scope="session")
def baseline(tmp_path_factory):
    """The cases claims-full-linear and claims-full-make_second_model, from another root directory."""
    with enter_project(tmp_path_factory.mktemp("baseline") / "project") as project:
        project.run(methods="linear,models:make_second_model")
        return load_baseline(project.output_directory)
