import json
import re
from dataclasses import replace

import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from harness.exceptions import FraudbenchError
from harness.methods.registry import METHODS
from harness.report.writer import write_report
from harness.results.layout import FigureName
from harness.results.models import Predictions, Run
from harness.results.output_directory import OutputDirectory
from tests.factories import create_case, create_unmeasured_case
from tests.report.runs import create_verdict, spread_auc
from tests.results.stored_runs import read_tree


def create_user_case(method, test_auc, validation_auc, **options):
    return create_case("t-5k", method, spread_auc(test_auc), validation_auc=validation_auc, origin="user", **options)


def read_recommendations(directory):
    return json.loads((directory / "recommendation.json").read_bytes())


def test_report_recommends_best_on_validation_with_its_test_result(render_text, tmp_path):
    cases = [create_user_case("lucky", 0.95, 0.7), create_user_case("chosen", 0.85, 0.9)]
    OutputDirectory(tmp_path).write_run(Run(cases=cases))
    report, terminal = render_text(*cases)

    [recommendation] = read_recommendations(tmp_path)
    rows = pd.read_parquet(tmp_path / "scores" / "t-5k.parquet").query("method == 'chosen' and seed == 42")
    alerts = rows.score >= recommendation["threshold"]
    recall, false_alert_count = recall_score(rows.label, alerts), alerts[rows.label == 0].sum()
    assert (recommendation["config"], recommendation["method"]) == ("t-5k", "chosen")
    assert recommendation["test_recall"] == pytest.approx(recall)
    assert recommendation["test_fpr"] == pytest.approx(false_alert_count / 2000)
    assert recommendation["test_precision"] == pytest.approx(precision_score(rows.label, alerts))

    assert report.splitlines()[4].startswith("Use **chosen**, and alert at a score of")
    assert report.splitlines()[8].startswith(f"| **{recall:.1%}**<br><sub>95%: ")
    assert f"{round(200 * recall)} of 200 frauds" in report
    assert f"{false_alert_count} false alerts" in report
    assert f"catches {recall:.1%} (95%: " in terminal
    assert f"catches {round(200 * recall)} of 200 test frauds and raises {false_alert_count} false alerts" in terminal
    for text in (report, terminal):
        assert "chosen on validation rows with 200 frauds, for an FPR of 1%" in text
        assert "study" not in text.lower()
    assert "The test rows do not show it to be ahead" in report
    leaderboard = report.split("## Leaderboard: t-5k\n\n")[1].splitlines()
    assert leaderboard[2].startswith("| **chosen** (recommended) | ")
    assert leaderboard[3].startswith("| lucky | ")
    assert f" | {cases[0].mean('recall_at_1pct_fpr'):.1%} | 0.950 | " in leaderboard[3]


def test_printed_threshold_raises_same_alerts_as_stored_one(render_text, tmp_path):
    case = create_user_case("model", 0.9, 0.9)
    test, validation = (Predictions(item.rows, 0.999 + item.scores / 1e6) for item in (case.test, case.validation))
    report, _ = render_text(replace(case, test=test, validation=validation))
    printed_threshold = float(re.search(r"at a score of (\S+) or more", report)[1])
    stored_threshold = read_recommendations(tmp_path)[0]["threshold"]
    assert 0 < (test.scores[0] >= printed_threshold).sum() == (test.scores[0] >= stored_threshold).sum()


def test_report_explains_choice_of_cheaper_equivalent_method(render_text):
    # Identical scores on this many frauds are equivalent within the margin.
    options = {"fraud_count": 400, "legitimate_count": 400}
    report, _ = render_text(
        create_user_case("costly", 0.9, 0.9, relative_cost=9.0, **options),
        create_user_case("cheap", 0.9, 0.9, relative_cost=1.0, **options),
        create_user_case("poor", 0.6, 0.6, relative_cost=0.1, **options),
    )
    assert "Use **cheap**" in report
    assert "Equivalent to it within 2.0 points, and no cheaper: costly." in report


@pytest.mark.parametrize("validation_auc", [0.95, None])
def test_report_gives_result_with_and_without_suspicious_columns(validation_auc, render_text):
    case = create_user_case("model", 0.95, validation_auc, ablation_auc=0.7)
    case = replace(case, data=replace(case.data, suspicious_columns={"refund": 0.93}))
    auc = roc_auc_score(case.ablation.rows.labels, case.ablation.scores[0])
    report, terminal = render_text(case)
    assert "- **Without the suspicious 'refund'**" in report.split("### What puts it in doubt")[1].split("##")[0]
    assert ("The same threshold catches" in report) == (validation_auc is not None)
    for text in (report, terminal):
        assert f"its ROC AUC is {auc:.3f} instead of 0.948" in text


def test_report_says_how_user_table_was_tested_and_read(render_text):
    case = create_user_case("model", 0.9, 0.9)
    protocol = replace(
        case.protocol,
        split="time",
        time_column="created",
        gap="7d",
        notes=("The event time is 'created'.",),
        discarded_rows={"inside the gap": 1100, "without a time": 1},
    )
    data = replace(case.data, date_columns=("created",), excluded_columns={"<b>|id": "an identifier"})
    report, terminal = render_text(replace(case, protocol=protocol, data=data))
    assert "- Split: time, by 'created', gap 7d. 5,000 training rows; 2,200 test rows with 200 frauds." in report
    assert [text.count("The event time is 'created'.") for text in (report, terminal)] == [1, 0]
    for text in (report, terminal):
        assert "Discarded 1,100 rows (10.0% of the table): inside the gap." in text
        assert "Discarded 1 row (" in text
        assert "was random" not in text
    assert "Left out (an identifier): '&lt;b&gt;\\|id'." in report
    assert "Left out (an identifier): '<b>|id'." in terminal


@pytest.mark.parametrize(
    ("protocol_fields", "expected"),
    [
        ({}, ["was random", "both sides"]),
        ({"group_column": "card"}, ["was random"]),
        ({"notes": ("No date is the event time. Override it with --fraud-time=COLUMN.",)}, ["both sides"]),
        ({"split": "time"}, []),
    ],
)
def test_report_warns_about_random_split(protocol_fields, expected, render_text):
    case = create_user_case("model", 0.9, 0.9)
    data = replace(case.data, date_columns=("created",), repeating_identifiers=("card",))
    report, _ = render_text(replace(case, data=data, protocol=replace(case.protocol, **protocol_fields)))
    assert re.findall("was random|both sides", report.split("## Which method")[0]) == expected


def test_report_without_validation_describes_highest_method_only(render_text, tmp_path):
    cases = [
        create_case("t-5k", "best", spread_auc(0.9), fit_time=9.0),
        create_case("t-5k", "close", spread_auc(0.899), fit_time=2.0),
        create_case("t-5k", "poor", spread_auc(0.6), fit_time=0.1),
        create_case("t-5k", "leaky", spread_auc(0.99), flags=["in-sample leak"]),
        create_case("t-1k", "poor", spread_auc(0.95)),
    ]
    report, _ = render_text(*cases)
    true_positives = round(200 * cases[0].mean("recall_at_1pct_fpr"))
    assert "**t-5k:** **best** is highest on the test rows" in report
    assert f"best catches {true_positives} of 200 test frauds and raises 20 false alerts on 2,000" in report
    assert "The test rows cannot tell it from: close.\n" in report
    assert "looks a little better than it is" in report
    assert "| leaky (in-sample leak) |" in report
    assert read_recommendations(tmp_path)[0]["method"] is None


@pytest.mark.parametrize(
    ("aucs", "options", "expected"),
    [
        ([0.9], {}, "only m0 ran, with a recall at 1% FPR of"),
        ([0.9, 0.899], {}, "no winner, since the test rows cannot tell the methods apart"),
        ([0.9, 0.6], {}, "It is clearly ahead of the other 1 method."),
        ([0.5, 0.5], {}, "not clearly better than chance"),
        ([0.9], {"flags": ["unpublished checkpoint"]}, "No winner. Only methods with an unpublished checkpoint"),
        ([0.9], {"origin": "user"}, "No method is recommended. The run has no validation rows"),
    ],
)
def test_report_headline_without_selection(aucs, options, expected, render_text):
    cases = [create_case("t-5k", f"m{index}", spread_auc(auc), **options) for index, auc in enumerate(aucs)]
    assert expected in render_text(*cases)[0]


def test_report_with_too_few_frauds_names_no_winner_and_draws_nothing(render_report, tmp_path):
    report, _ = render_report(*(create_case("t-1k", f"m{auc}", spread_auc(auc), 29) for auc in (0.99, 0.6)))
    assert "No winner: the test rows hold 29 frauds" in report
    assert "## Ranking" not in report
    assert not (tmp_path / "figures").exists()


def test_report_marks_selection_that_too_few_test_frauds_cannot_confirm(render_text):
    case = create_user_case("model", 0.9, 0.9)
    case = replace(create_user_case("model", 0.9, None, fraud_count=12), validation=case.validation)
    assert "The choice is unconfirmed: the test rows hold 12 frauds" in render_text(case)[1]


def test_report_labels_synthetic_data(render_text, tmp_path):
    report, terminal = render_text(create_case("s-1k", "model", [0.9], flags=["synthetic data"]), is_complete=False)
    assert "### s-1k (synthetic data)" in report
    assert "Only one seed ran" in report
    assert "s-1k (synthetic data): only model ran" in terminal
    assert "This run was stopped early" in report.splitlines()[2]
    assert read_recommendations(tmp_path)[0]["flags"] == ["synthetic data"]


def test_report_shows_verdicts_that_need_attention(render_text):
    verdicts = [
        create_verdict("reproduced"),
        create_verdict("not_run"),
        create_verdict("contradicted", expected=True),
        create_verdict("error", fails_run=True),
        create_verdict("reproduced", "invariant"),
        create_verdict("error", "invariant", fails_run=True),
    ]
    report, terminal = render_text(create_case("t-1k", "model", [0.9]), verdicts=verdicts)
    visible, tables = report.split("# Tables of the")
    expected_ids = ["user_error", "user_contradicted", "user_reproduced", "user_not_run", "invariant_error"]
    assert re.findall("<sub>(.*)</sub>", visible) == expected_ids
    assert "| **error** (fails the run) | Seen. |" in visible
    assert "| **contradicted** (expected) |" in visible
    assert "**2 findings failed the run.** See [findings](#findings)." in visible
    assert "<sub>invariant_reproduced</sub>" in tables
    assert "Your findings: 1 error, 1 contradicted, 1 reproduced, 1 not run" in terminal


def test_report_groups_skips_by_cause(render_text, tmp_path):
    slow = "{} is estimated to take {} s. Pass --fraud-timeout={} to run it."
    cases = [
        create_unmeasured_case("t-1k", "a", "skipped", slow.format("t-1k-a", "700", 1401)),
        create_unmeasured_case("t-5k", "b", "skipped", slow.format("t-5k-b", "3,500.5", 7001)),
        *(create_unmeasured_case("t-5k", name, "skipped", "No weights for TabPFN.") for name in ("TabPFN", "blend")),
        create_unmeasured_case("t-5k", "TabPFN_v2", "skipped", "No weights for TabPFN_v2."),
        replace(create_unmeasured_case("t-5k", "c", "failed", "It raised."), failure_detail="Jane Doe"),
    ]
    report, terminal = render_text(*cases)
    assert terminal.splitlines() == [
        f"2 skipped: {cases[0].reason} (This is for t-1k-a; the others are similar.)",
        "2 skipped: No weights for TabPFN.",
        "1 skipped: No weights for TabPFN_v2.",
        "1 failed: It raised.",
    ]
    assert "| skipped | 2 | a, b on t-1k, t-5k |" in report
    assert "--fraud-timeout=7001" in report
    assert "Nothing was measured." in report
    assert "**1 case failed.** See [what did not run](#what-did-not-run)." in report
    assert "Jane Doe" not in str(read_tree(tmp_path))
    [recommendation] = read_recommendations(tmp_path)
    assert [recommendation[key] for key in ("config", "method", "threshold", "test_recall")] == ["t-5k", *[None] * 3]


def test_write_report_needs_scores(render_text):
    with pytest.raises(FraudbenchError, match="scores is missing or incomplete"):
        render_text(create_case("t-1k", "model", [0.9], test=None))


def test_report_has_all_figures_for_all_methods(render_report, tmp_path):
    configuration_ids = [f"{dataset}-{size}" for dataset in ("ieee-cis", "fraud-detection") for size in ("1k", "2k")]
    cases = [
        create_case(configuration_id, method, spread_auc(0.7 + index / 200)[:2], 40, 200, fit_time=index + 1.0)
        for configuration_id in configuration_ids
        for index, method in enumerate(METHODS)
    ]
    linked_names = re.findall(r"figures/(.*)\.png", render_report(*cases)[0])
    assert sorted(linked_names) == sorted(FigureName) == sorted(path.stem for path in (tmp_path / "figures").iterdir())


def test_report_is_rebuilt_identically_from_stored_run(tmp_path):
    case = create_user_case("$\\frac{_model", 0.9, 0.9, ablation_auc=0.7)
    case = replace(case, data=replace(case.data, suspicious_columns={"refund": 0.93}))
    skipped = create_unmeasured_case("t-5k", "other", "skipped", "No weights.")
    run = Run(cases=[replace(skipped, machine=None), case], verdicts=[create_verdict("error")], started_at="today")
    output = OutputDirectory(tmp_path)
    output.write_run(run)
    expected_lines, expected_tree = write_report(output, run), read_tree(tmp_path)
    assert [path for path in expected_tree if path.startswith("figures/")] == ["figures/roc.png"]
    assert expected_tree["figures/roc.png"].startswith(b"\x89PNG")
    for relative_path in ("report.md", "report.html", "recommendation.json", "figures/roc.png"):
        (tmp_path / relative_path).unlink()
    output = OutputDirectory(tmp_path)
    assert write_report(output, output.read_run()) == expected_lines
    assert read_tree(tmp_path) == expected_tree
