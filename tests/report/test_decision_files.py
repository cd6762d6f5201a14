import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

from harness.analysis.model_selection import recommend_methods
from harness.report.decision_files import write_decision_files
from harness.results.models import Run
from tests.factories import add_row_data, apply_decision, create_case
from tests.results.stored_runs import store_run


def write_files(directory, cases):
    """Write the files from the stored run, and return the recommendation and the table of scores."""
    output = store_run(directory, Run(cases=cases))
    run = output.read_run()
    write_decision_files(output, run, recommend_methods(run.cases))
    (choice,) = json.loads((directory / "recommendation.json").read_bytes())
    return choice, pd.read_parquet(directory / "scores" / "t-full.parquet")


def test_threshold_applied_to_score_table_gives_test_values(tmp_path):
    cases = [
        create_case("t-full", method, [auc] * 2, validation_auc=auc, origin="user")
        for method, auc in (("a", 0.7), ("b", 0.9))
    ]
    cases = [apply_decision(add_row_data(case), review_cost=4, fraud_cost=10) for case in cases]
    choice, table = write_files(tmp_path, cases)
    rows = table[(table.method == "b") & (table.seed == 42)]
    alerts, frauds = (rows.score >= choice["threshold"]).to_numpy(), (rows.label == 1).to_numpy()
    amounts = cases[1].test.rows.amounts[rows.row_index]
    assert {key: value for key, value in choice.items() if key.startswith("test_")} == pytest.approx(
        {
            "test_recall": alerts[frauds].mean(),
            "test_fpr": alerts[~frauds].mean(),
            "test_precision": frauds[alerts].mean(),
            "test_value_recall": amounts[alerts & frauds].sum() / amounts[frauds].sum(),
            "test_net_savings": (amounts[alerts & frauds] + 10).sum() - 4 * alerts.sum(),
        }
    )
    for case in cases:
        scores = table.score[table.method == case.method]
        assert scores.mean() == pytest.approx(200 / 2200, abs=0.005)
        assert np.array_equal(rankdata(scores), rankdata(case.test.scores))


def test_study_scores_stay_raw_and_unknown_money_is_absent(tmp_path):
    case = create_case("t-full", "a", [0.9], validation_auc=0.9)
    choice, table = write_files(tmp_path, [case])
    assert np.array_equal(table.score, case.test.scores[0])
    assert (choice["method"], choice.keys() & {"test_value_recall", "test_net_savings"}) == ("a", set())
