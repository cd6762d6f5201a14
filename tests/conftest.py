"""Fixtures shared by all tests."""

import os
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec

import pytest
from hypothesis import settings

from tests.project import PROCESS_TIMEOUT, ROOT_DIRECTORY, SHARED_DIRECTORY, Project

# Read when a library loads. A spinning thread would take the core of the other test worker.
# A model subprocess gets its own thread count.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

SUBPROCESS_FIXTURES = {"project", "module_project", "copy_project", "checkpoints"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that use a subprocess fixture, before `-m` deselects by marker."""
    for item in items:
        if SUBPROCESS_FIXTURES.intersection(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.end_to_end)


@pytest.fixture(scope="session", autouse=True)
def isolate_environment():
    """Forbid downloads and hide the developer's data directory."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("FRAUDBENCH_OFFLINE", "1")
        monkeypatch.delenv("FRAUDBENCH_DATA", raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def enable_interrupts():
    """A shell's background job ignores SIGINT, and so would the processes that the tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def project(tmp_path):
    """A user's project, for tests that run pytest or the fraudbench command in it."""
    return Project.create(tmp_path / "project")


@pytest.fixture(scope="module")
def module_project(tmp_path_factory):
    """A project whose run is shared by the tests of one module."""
    return Project.create(tmp_path_factory.mktemp("module") / "project")


@pytest.fixture
def copy_project(tmp_path):
    """A function that copies a project, so that one test can modify it."""
    return lambda original: Project(shutil.copytree(original.directory, tmp_path / "copy"))


@pytest.fixture(scope="session")
def real_data():
    directory = SHARED_DIRECTORY / "data"
    if not directory.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return directory


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    """Paths of checkpoints with random weights, by name. A subprocess builds them, so that torch is not imported."""
    if find_spec("tabicl") is None:
        pytest.skip("needs the foundation extra")
    from speed.checkpoints import RANDOM_CHECKPOINTS

    directory = tmp_path_factory.mktemp("checkpoints")
    command = [sys.executable, "-m", "speed.checkpoints", "--tiny", *RANDOM_CHECKPOINTS, directory]
    subprocess.run(command, cwd=ROOT_DIRECTORY, check=True, timeout=PROCESS_TIMEOUT)
    return {
        name: directory / RANDOM_CHECKPOINTS[name].file for name in ("TabPFN", "TabPFN_v2", "TabPFN_v3_5", "TabICL")
    }
