"""The content of each kind of report."""

import re
import shlex
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, recall_score

from harness.metrics.decision import DecisionPolicy
from harness.report.document import create_anchor
from harness.results.models import ColumnImportance, Predictions, Run
from tests.factories import create_case, create_unmeasured_case
from tests.report.runs import (
    create_gate_run,
    create_study_run,
    create_table_run,
    create_verdict,
    spread_auc,
    write_text_files,
)


def list_headings(markdown):
    return re.findall(r"(?m)^## (.*)", markdown)


def get_section(markdown, title):
    return markdown.split(f"\n## {title}")[1].split("\n## ")[0]


def read_file(directory, name="report.md"):
    return (directory / name).read_text(encoding="utf-8")


def replace_cases(run, function):
    return replace(run, cases=[function(case) for case in run.cases])


@pytest.fixture(scope="module")
def table_run():
    return create_table_run()


@pytest.fixture(scope="module")
def table_directory(table_run, tmp_path_factory):
    directory = tmp_path_factory.mktemp("table")
    write_text_files(directory, replace(table_run, verdicts=[create_verdict("not_run", "headline")]))
    return directory


def test_table_report_has_every_section_and_nothing_on_study(table_directory):
    titles = "Which method to use", "Leaderboard", "Thresholds", "Gains", "Over time", "Segments", "Calibration"
    expected = [*(f"{title}: t-5k" for title in (*titles, "Important columns")), "How your table was read: t"]
    assert list_headings(read_file(table_directory)) == [*expected, "All results", "Provenance"]
    for name in ("report.md", "report-tables.md", "report.html"):
        assert "study" not in read_file(table_directory, name).lower()


def test_table_report_links_to_each_long_table(table_directory):
    anchors = re.findall(r"\(report-tables\.md#(.*)\)", read_file(table_directory))
    assert anchors == [create_anchor(title) for title in list_headings(read_file(table_directory, "report-tables.md"))]
    assert len(set(anchors)) == 5


def test_table_report_breaks_recall_down_by_window_and_segment(table_run, table_directory):
    report, test = read_file(table_directory), table_run.cases[0].test
    alert_count = int(re.search(r"Both raise (\d+) alerts", report)[1])
    labels, alerts = test.rows.labels, test.scores[0] >= np.sort(test.scores[0])[-alert_count]
    codes = test.rows.segments["country"].codes
    for title, label, mask in (("Over time", "3", test.rows.windows == 2), ("Segments", "FR", codes == 1)):
        counts = f"{mask.sum():,} | {labels[mask].sum()} | {alerts[mask].sum()}"
        assert f"| {label} | {counts} | {recall_score(labels[mask], alerts[mask]):.1%}<" in get_section(report, title)
    assert f"Not shown: 1 segment too small to judge, with {np.sum(codes == 3)} rows" in report
    assert "| IS |" not in report
    assert "| 2026-03-01 |" in read_file(table_directory, "report-tables.md")


def test_table_report_gives_gains_over_existing_score_and_from_history(table_run, table_directory):
    forest, _, vendor = table_run.cases
    gains = get_section(read_file(table_directory), "Gains").split("###")[1:]
    for text, reference in zip(gains, (vendor.test, forest.without_history), strict=True):
        value, other = (average_precision_score(item.rows.labels, item.scores[0]) for item in (forest.test, reference))
        assert f"| Average precision | {value:.3f} | {other:.3f} | {value - other:+.3f}<" in text
        assert text.count("| better |") == 5


def test_table_report_describes_each_column(table_directory):
    assert "| card (history) | 0.310 ± 0.020 |" in read_file(table_directory)
    tables = read_file(table_directory, "report-tables.md")
    assert "| card | left out | – | entity | an identifier |" in tables
    assert "| created | feature | date | event time |  |" in tables


def test_table_report_without_optional_inputs_omits_their_sections(render_text):
    report, _ = render_text(create_case("t-5k", "model", [0.9], validation_auc=0.9, origin="user"))
    assert not re.search("Gains|Over time|Segments|Important columns|avings|value caught|per day", report)


def test_table_report_without_selection_shows_slices_without_threshold(table_run, tmp_path):
    lines = write_text_files(tmp_path, replace_cases(table_run, lambda case: replace(case, validation=None)))
    report = read_file(tmp_path)
    assert "| Segment | Rows | Frauds | Average precision | ROC AUC |" in report
    assert "fraudbench export" not in report + "".join(lines)


def test_table_report_labels_flagged_data_in_every_section(tmp_path):
    write_text_files(tmp_path, create_table_run(flags=["synthetic data"]))
    report = read_file(tmp_path)
    unlabeled = [heading for heading in list_headings(report) if not heading.endswith("t-5k (synthetic data)")]
    assert unlabeled == ["How your table was read: t", "All results", "Provenance"]
    assert "The data is synthetic" in report


def test_table_report_lists_doubts(table_run, tmp_path):
    def degrade(case):
        rows = replace(case.test.rows, amounts=np.where(np.arange(2200) < 3, np.nan, case.test.rows.amounts))
        scores = case.test.scores * (1 if case.method == "vendor" else 1.5 - 0.6 * rows.windows)
        protocol = replace(case.protocol, decision=DecisionPolicy(review_cost=500.0))
        return replace(case, test=Predictions(rows, scores), protocol=protocol)

    write_text_files(tmp_path, replace_cases(table_run, degrade))
    doubts = read_file(tmp_path).split("### What puts it in doubt")[1].split("###")[0]
    for expected in ("chosen for an FPR of 1%, but reaches", "may not pay", "counts as 0, for 3 test frauds"):
        assert expected in doubts


def test_table_report_formats_choice_by_net_savings_as_money(table_run, tmp_path):
    decision = DecisionPolicy(metric="net_savings", review_cost=10.0, alerts_per_day=20)
    run = replace_cases(table_run, lambda case: replace(case, protocol=replace(case.protocol, decision=decision)))
    write_text_files(tmp_path, run)
    assert re.search(r"\| Method \| Validation net savings .*\n.*\n.* \| [\d,]{5,} \| ", read_file(tmp_path))
    assert "for at most 20 alerts per day" in read_file(tmp_path)


def test_html_of_widest_table_stays_under_3_mb(table_run, tmp_path):
    names = [f"a_rather_long_column_name_{index}" for index in range(20_000)]
    case = table_run.cases[0]
    columns = tuple(ColumnImportance(column=name, loss=0.1, standard_deviation=0.01) for name in names)
    run = Run(
        cases=[replace(case, data=replace(case.data, column_kinds=dict.fromkeys(names, "number")))],
        importances={"t-5k": replace(table_run.importances["t-5k"], columns=columns)},
    )
    write_text_files(tmp_path, run)
    assert (tmp_path / "report.html").stat().st_size < 3_000_000
    assert "18500 rows are only in the Markdown report" in read_file(tmp_path, "report.html")
    assert read_file(tmp_path, "report-tables.md").count(f"| {names[-1]} |") == 2


def test_study_report_starts_with_headline_claims(tmp_path):
    write_text_files(tmp_path, create_study_run())
    report = read_file(tmp_path)
    assert list_headings(report)[0] == "Does the study reproduce?"
    assert "Of the study's 2 headline claims (partial data): 1 contradicted, 1 reproduced." in report
    assert "| A claim. | **contradicted** (partial data) | 0.18 higher | 0.02 lower |" in report
    assert "skipped_8" not in report
    assert "skipped_8" in read_file(tmp_path, "report-tables.md")


def test_gate_report_starts_with_failing_case(tmp_path):
    write_text_files(tmp_path, create_gate_run())
    lines = read_file(tmp_path).splitlines()
    assert lines[2:5] == [
        "## Against the baseline",
        "",
        "**Gate on quality FAILED against main: 6 compared, 1 failing.**",
    ]
    assert lines[10].startswith("| ieee-cis-5k-MLP_raw (partial data) | **failing** | -0.1000<br><sub>from 0.9000<")


def test_terminal_summary_is_short_and_ends_with_export_command(tmp_path):
    options = {"fraud_count": 60, "legitimate_count": 300, "origin": "user"}
    aucs = np.linspace(0.7, 0.95, 12)
    cases = [
        create_case("t-5k", f"m{i}", spread_auc(auc)[:1], validation_auc=auc, **options) for i, auc in enumerate(aucs)
    ]
    cases = [replace(case, data=replace(case.data, notes=tuple(f"Note {i}." for i in range(50)))) for case in cases]
    for index in range(66):
        reason = f"{('tabicl', 'catboost')[index % 2]} is not installed."
        cases.append(create_unmeasured_case("t-5k", f"missing{index}", "skipped", reason))
    directory = tmp_path / "my $(reports)"
    directory.mkdir()
    lines = write_text_files(directory, Run(cases=cases))

    assert len(lines) <= 32
    assert [line for line in lines if "installed" in line] == [lines[0]]
    assert lines[0].startswith("66 skipped: tabicl is not installed.")
    assert any(line.endswith("more notes are in the report.") for line in lines)
    assert lines[lines.index("Leaderboard of t-5k, 8 of 12 methods:") + 2].startswith("*m11 ")
    assert shlex.split(lines[-1]) == ["Next:", "fraudbench", "export", str(directory), "--output", "model.fraudbench"]


def test_terminal_leaderboard_with_money_fits_80_columns(table_run, tmp_path):
    case, money = table_run.cases[0], {"value_recall": 0.5, "net_savings": 1_234_567.0}
    records = tuple(replace(record, metrics={**record.metrics, **money}) for record in case.records)
    lines = write_text_files(tmp_path, Run(cases=[replace(case, method="XGB_teacher_as_feature_gbm", records=records)]))
    row = lines[lines.index("Leaderboard of t-5k:") + 2]
    assert row.split()[-4:-2] == ["50.0%", "1,234,567"]
    assert len(row) <= 80


@pytest.mark.parametrize(("verdict", "expected"), [("reproduced", False), ("contradicted", True)])
def test_terminal_summary_of_table_names_invariants_only_if_one_fails(verdict, expected, render_text):
    case = create_case("t-5k", "model", [0.9], 40, 200, origin="user")
    assert ("invariants" in render_text(case, verdicts=[create_verdict(verdict, "invariant")])[1]) == expected


def test_terminal_summary_offers_no_export_of_foundation_model(render_text):
    _, terminal = render_text(create_case("t-5k", "TabPFN", [0.9], 40, 200, validation_auc=0.9, origin="user"))
    assert "use TabPFN" in terminal
    assert "fraudbench export" not in terminal


def test_report_offers_no_export_after_failed_gate(render_text):
    case = create_case("t-5k", "model", [0.9], 40, 200, validation_auc=0.9, origin="user")
    report, terminal = render_text(case, gate=create_gate_run().gate)
    assert "use model" in terminal
    assert "fraudbench export" not in report + terminal
