import pytest

from tests.project import Project


@pytest.fixture(scope="session")
def baseline_project(tmp_path_factory):
    """A project with a saved baseline of `linear` and `make_second_model`. Tests use a copy."""
    project = Project.create(tmp_path_factory.mktemp("baseline") / "project")
    project.replace_text("pyproject.toml", '["linear"]', '["linear", "models:make_second_model"]')
    project.run_pytest("--benchmark-save=baseline").assert_success()
    return project


@pytest.fixture
def gated_project(baseline_project, copy_project):
    """A copy, so each test also shows that a baseline from another root directory matches."""
    return copy_project(baseline_project)
