import shutil

import pytest

from tests.project import ROOT_DIRECTORY, Project, wait_for_exit

EXAMPLE_DIRECTORY = ROOT_DIRECTORY / "examples" / "own_project"


@pytest.mark.parametrize("name", ["pyproject.toml", "models.py", "test_models.py"])
def test_own_project_page_quotes_example(name):
    page = (ROOT_DIRECTORY / "docs" / "own-project.md").read_text(encoding="utf-8")
    assert (EXAMPLE_DIRECTORY / name).read_text(encoding="utf-8") in page


@pytest.mark.end_to_end
def test_own_project_example_passes(tmp_path):
    example = Project(shutil.copytree(EXAMPLE_DIRECTORY, tmp_path / "example"))
    wait_for_exit(example.start_process("make_table.py", module=None)).assert_success()
    example.run_pytest("--fraud-threads=1").assert_success()
    assert example.read_records_by_method()["ours"]["roc_auc"] > 0.7
    assert [verdict["verdict"] for verdict in example.read_verdicts().values()] == ["reproduced"]
