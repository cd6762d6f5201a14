"""A resumed run reuses a stored task only if its result would be the same."""

import pytest

from harness.splitting.protocol import EvaluationProtocol
from harness.utils.system import list_installed_distributions
from tests.tables import create_claims

ALL_FITS = 4  # three seeds, and the first seed's validation fit
CANARY_FITS = 1
COLUMN_MODEL = """
import os, pathlib
IMPORTED_INDEX = int(pathlib.Path("index.txt").read_text())
class Model:
    def fit(self, X, y): self.index = {expression}
    def decision_function(self, X): return X[:, self.index]
def make(seed): return Model()
"""


def count_refits(workspace, **options):
    fit_count = len(workspace.read_fit_log())
    (result,) = workspace.run_methods("linear", resume=True, **options)
    assert result.is_measured
    return len(workspace.read_fit_log()) - fit_count


def test_resume_refits_only_first_seed_of_user_model(workspace):
    workspace.run_methods("linear", "LGB_fast")
    assert count_refits(workspace) == CANARY_FITS
    user, built_in = workspace.run_methods("linear", "LGB_fast", resume=True)
    assert [record.reused for record in user.records] == [False, True, True]
    assert [record.reused for record in built_in.records] == [True, True, True]
    assert "reused times" in user.flags


def test_damaged_task_file_is_refitted(workspace):
    workspace.run_methods("linear")
    path = next((workspace.directory / "output" / "scores" / "parts").glob("*.npz"))
    path.write_bytes(path.read_bytes()[:200] + bytes(99) + path.read_bytes()[299:])
    assert count_refits(workspace) == CANARY_FITS + 1


def test_changed_input_is_refitted(workspace):
    models_path, helper_path = workspace.directory / "workspace_models.py", workspace.directory / "resume_helper.py"
    helper_path.write_text("DEPTH = 1\n")
    models_path.write_text(
        models_path.read_text().replace("import numpy as np\n", "import numpy as np, resume_helper\n")
    )
    workspace.run_methods("linear")
    create_claims(seed=1).to_csv(workspace.directory / "claims.csv", index=False)
    assert count_refits(workspace) == ALL_FITS
    models_path.write_text(models_path.read_text().replace("RIDGE_PENALTY = 1.0", "RIDGE_PENALTY = 20.0"))
    assert count_refits(workspace) == ALL_FITS
    helper_path.write_text("DEPTH = 22\n")
    assert count_refits(workspace) == ALL_FITS
    assert count_refits(workspace, protocol=EvaluationProtocol(max_test_rows=150)) == ALL_FITS
    (workspace.directory / "somelibrary-2.0.dist-info").mkdir()
    list_installed_distributions.cache_clear()
    assert count_refits(workspace) == ALL_FITS
    list_installed_distributions.cache_clear()


@pytest.mark.parametrize(
    "expression", ["IMPORTED_INDEX", "int(pathlib.Path('index.txt').read_text())", "int(os.environ['COLUMN_INDEX'])"]
)
def test_model_changed_through_untracked_input_is_refitted(expression, workspace, monkeypatch):
    (workspace.directory / "column_model.py").write_text(COLUMN_MODEL.format(expression=expression))

    def run_with_column(index, *, resume):
        (workspace.directory / "index.txt").write_text(str(index))
        monkeypatch.setenv("COLUMN_INDEX", str(index))
        return workspace.run_methods("column_model:make", resume=resume)[0].get_values("roc_auc")

    assert min(run_with_column(0, resume=False)) > 0.7
    assert max(run_with_column(3, resume=True)) < 0.6
