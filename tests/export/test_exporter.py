import json
import shutil
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

from harness import load_model
from harness.exceptions import FraudbenchError
from harness.export.archive import read_archive
from harness.export.prediction import write_scores
from harness.export.run_inputs import read_run_inputs
from harness.methods.registry import METHODS, create_user_method
from harness.results.output_directory import OutputDirectory
from tests.export.runs import PAYMENT_OPTIONS, StoredRun, read_scores, shrink_method
from tests.tables import create_claims

CATBOOST_METHODS = ["CB_fast"] if find_spec("catboost") else []
CLAIM_METHODS = [
    *CATBOOST_METHODS,
    "LGB_fast",
    "LogisticMeta_GBM",
    "XGBMeta_GBM",
    "WeightedAvg_GBM",
    "XGB_soft_distill_gbm",
    "XGB_teacher_as_feature_gbm",
]
USER_MODULE = """
import numpy as np

class Model:
    def __init__(self, seed):
        self.seed = seed

    def fit(self, frame, labels):
        self.offset = np.random.default_rng(self.seed).random()

    def decision_function(self, frame):
        return np.log(frame["amount"]) + (frame["region"] == "east") + self.offset

class ForgetfulModel(Model):
    def __getstate__(self):
        return {"offset": 0.0}

class UnpicklableModel(Model):
    def __getstate__(self):
        raise TypeError("it holds a connection")

def seeded(seed):
    return Model(seed)

def unseeded(seed):
    return Model(None)

def forgetful(seed):
    return ForgetfulModel(seed)

def unpicklable(seed):
    return UnpicklableModel(seed)
"""


@pytest.fixture(scope="module")
def claim_run(tmp_path_factory):
    """A random split without history."""
    directory = tmp_path_factory.mktemp("claims")
    (directory / "exported_models.py").write_text(USER_MODULE)
    factories = ("seeded", "unseeded", "forgetful", "unpicklable")
    methods = [
        *map(shrink_method, CLAIM_METHODS),
        *(create_user_method(f"exported_models:{factory}", view="frame") for factory in factories),
    ]
    return StoredRun.create(directory, create_claims(), methods, target="fraud", fpr="0.05")


def assert_reproduces_scores(run, name, directory, **load_options):
    """Score the whole raw table and some single records, and compare the test rows with scores/."""
    model = load_model(run.get_model_path(name), **load_options)
    write_scores(model, run.table_path, directory / "scored.csv", [])
    expected = run.read_measured_scores(name)
    assert expected.nunique() > 3
    np.testing.assert_allclose(read_scores(directory / "scored.csv")[expected.index], expected, rtol=0, atol=1e-6)
    records = pd.read_csv(run.table_path, dtype=str).loc[expected.index[:30]].to_dict("records")
    np.testing.assert_allclose(list(map(model.score_record, records)), expected[:30], rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", ["XGB_fast", "FraudGBM", "MLP_raw", "vendor"])
def test_export_with_history_and_text_reproduces_scores(payment_run, name, tmp_path):
    assert_reproduces_scores(payment_run, name, tmp_path)


@pytest.mark.parametrize("name", CLAIM_METHODS)
def test_export_of_composite_reproduces_scores(claim_run, name, tmp_path):
    assert_reproduces_scores(claim_run, name, tmp_path)


def test_export_of_windows_takes_last_model(payments, tmp_path):
    options = PAYMENT_OPTIONS | {"windows": "2", "test_period": "9d"}
    run = StoredRun.create(tmp_path, payments.drop(columns="note"), [shrink_method("XGB_fast")], **options)
    assert_reproduces_scores(run, "XGB_fast", tmp_path)


def test_export_defaults_to_recommendation(payment_run, payments, tmp_path):
    (expected,) = json.loads((payment_run.directory / "out" / "recommendation.json").read_bytes())
    metadata = payment_run.export_method(None, tmp_path / "model.fraudbench")
    model = load_model(tmp_path / "model.fraudbench")
    assert (metadata["method"], model.threshold) == (expected["method"], expected["threshold"])
    test_rows = payments.loc[payment_run.read_measured_scores(expected["method"]).index]
    recall = model.predict(test_rows)[test_rows["status"] == "fraud"].mean()
    assert recall == pytest.approx(expected["test_recall"]) == model.metadata["test_results"]["recall"]["value"]


def test_export_of_student_omits_teacher(claim_run):
    (part,) = read_archive(claim_run.get_model_path("XGB_soft_distill_gbm"))["parts"]
    assert (part["input"], part["estimator"]["type"]) == ("features", "xgboost")


def test_export_lists_user_values(model):
    contents = "\n".join(model.metadata["contents"])
    assert "the 3 categories of 'channel'" in contents
    assert "hashes of the frequent words of 'note'" in contents
    assert "'time', 'card', 'merchant', 'amount', 'status' in all 1,300 rows" in contents


def test_export_leaves_run_unchanged(claim_run, tmp_path):
    def read_files():
        return {path: path.read_bytes() for path in (claim_run.directory / "out").rglob("*") if path.is_file()}

    expected = read_files()
    claim_run.export_method("XGBMeta_GBM", tmp_path / "model.fraudbench", refits=True)
    assert read_files() == expected


def test_refit_trains_on_all_rows_and_has_no_results(payment_run, payments, model_path, tmp_path):
    payment_run.export_method("XGB_fast", tmp_path / "refit.fraudbench", refits=True)
    refitted, measured = load_model(tmp_path / "refit.fraudbench"), load_model(model_path)
    labeled = payments[payments["status"].notna()]
    expected = {"row_count": len(labeled), "last_time": labeled["time"].max().replace(" ", "T")}
    assert refitted.metadata["training"] == expected
    assert (refitted.metadata["is_refit"], refitted.metadata["test_results"]) == (True, None)
    assert refitted.threshold == measured.threshold
    assert not np.allclose(refitted.predict_proba(payments[:50]), measured.predict_proba(payments[:50]))


def test_user_model_needs_opt_in_but_not_its_module(claim_run, tmp_path, monkeypatch):
    path = claim_run.get_model_path("seeded")
    with pytest.raises(FraudbenchError, match=r"runs code from the file.*--allow-pickle"):
        load_model(path)
    monkeypatch.setitem(sys.modules, "exported_models", None)
    assert_reproduces_scores(claim_run, "seeded", tmp_path, allow_pickle=True)


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [
        ("unseeded", "second fit of unseeded does not reproduce the run"),
        ("forgetful", "saved forgetful does not reproduce the fitted one"),
        ("unpicklable", "cannot be pickled.\nit holds a connection"),
        ("LGB_fats", "The nearest is 'LGB_fast'"),
    ],
)
def test_export_refuses_method_and_keeps_previous_file(claim_run, name, expected_message, tmp_path):
    path = shutil.copy(claim_run.get_model_path("LGB_fast"), tmp_path / "model.fraudbench")
    with pytest.raises(FraudbenchError, match=expected_message):
        claim_run.export_method(name, path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == claim_run.get_model_path("LGB_fast").read_bytes()


@pytest.mark.parametrize("name", ["TabICL", "XGB_teacher_as_feature", "LogisticMeta_5"])
def test_export_refuses_foundation_model(claim_run, name, tmp_path):
    run = replace(claim_run, methods={"LGB_fast": METHODS[name]})
    with pytest.raises(FraudbenchError, match=f"{name} cannot be exported, because it runs a foundation model"):
        run.export_method("LGB_fast", tmp_path / "model.fraudbench")


@pytest.mark.parametrize("refits", [False, True])
@pytest.mark.parametrize(("column", "value"), [("age", 1), ("note", "we have moved to a new address")])
def test_export_refuses_changed_table(payment_run, payments, column, value, refits, tmp_path_factory):
    directory = tmp_path_factory.getbasetemp() / f"changed-{column}"
    if not directory.exists():
        directory.mkdir()
        payments.assign(**{column: payments[column].mask(payments.index == 5, value)}).to_csv(
            directory / "table.csv", index=False
        )
    with pytest.raises(FraudbenchError, match="The table has changed since the run"):
        payment_run.export_method("XGB_fast", directory / "model", table_path=directory / "table.csv", refits=refits)


def test_export_finds_table_of_moved_project(claim_run, tmp_path):
    directory = shutil.copytree(claim_run.directory, tmp_path / "moved", ignore=shutil.ignore_patterns("cache"))
    run = replace(claim_run, directory=directory)
    assert str(claim_run.directory) not in (directory / "out" / "scores" / "inputs.json").read_text()
    assert read_run_inputs(OutputDirectory(directory / "out")).datasets["table"].path == run.table_path
    pd.read_csv(run.table_path).to_parquet(tmp_path / "renamed.parquet")
    run.table_path.unlink()
    with pytest.raises(FraudbenchError, match=r"no longer at table\.csv.*--table"):
        run.export_method("LGB_fast", tmp_path / "model")
    run.export_method("LGB_fast", tmp_path / "model", table_path=tmp_path / "renamed.parquet")


def test_run_inputs_restore_methods(claim_run):
    methods = read_run_inputs(OutputDirectory(claim_run.directory / "out")).methods
    assert [methods[name] for name in ("LGB_fast", "seeded")] == [
        claim_run.methods[name] for name in ("LGB_fast", "seeded")
    ]


@pytest.mark.parametrize("relative_path", ["table.csv", "exported_models.py", "out/run.json", "out"])
def test_export_refuses_to_replace_other_file(claim_run, relative_path):
    with pytest.raises(FraudbenchError, match=r"is an input|is not an exported model"):
        claim_run.export_method("LGB_fast", claim_run.directory / relative_path)


def test_export_replaces_earlier_model_through_link(claim_run, tmp_path):
    shutil.copy(claim_run.get_model_path("WeightedAvg_GBM"), tmp_path / "target")
    (tmp_path / "link").symlink_to("target")
    claim_run.export_method("LGB_fast", tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert load_model(tmp_path / "target").metadata["method"] == "LGB_fast"
