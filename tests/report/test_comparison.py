import pytest

from harness.report.comparison import render_gate_lines, render_gate_markdown
from harness.results.models import CaseComparison, GateResult

CHANGES = {"fit_time": (2.0, 3.0), "predict_time": (0.0, 0.01), "roc_auc": (0.9, 0.8)}
PASSING = CaseComparison(case_id="t-1k-a", changes=CHANGES)
FAILING = CaseComparison(case_id="t-1k-b", changes=CHANGES, problems=("ROC AUC fell",), flags=("synthetic data",))
NEW = CaseComparison(case_id="t-1k-c", is_new=True)


def create_gate(*cases, **overrides):
    return GateResult(**{"baseline_name": "b", "gates_quality": True, "gates_time": False, "cases": cases} | overrides)


@pytest.mark.parametrize(
    ("gate", "expected"),
    [
        (create_gate(PASSING), "Gate on quality passed against b: 1 compared."),
        (create_gate(PASSING, gates_quality=False), "No gate against b: 1 compared."),
        (create_gate(NEW), "Gate on quality FAILED against b: no case in common with the baseline, 1 new."),
        (
            create_gate(PASSING, FAILING, gates_time=True, unselected_count=3),
            "Gate on time and quality FAILED against b: 2 compared, 1 failing, 3 not selected.",
        ),
    ],
)
def test_gate_headline(gate, expected):
    assert render_gate_lines(gate)[-1] == expected
    assert render_gate_markdown(gate).startswith(f"**{expected}**\n")


def test_gate_shows_changes_and_remarks():
    gate = create_gate(FAILING, NEW)
    assert "| t-1k-b (synthetic data) | 3 s (+50%) | 10 ms | 0.8000 (-0.1000) | – |" in render_gate_markdown(gate)
    assert render_gate_lines(gate)[2:4] == ["t-1k-b (synthetic data): ROC AUC fell.", "t-1k-c: new, so not compared."]


def test_gate_states_shared_note_once():
    cases = [CaseComparison(case_id=f"t-1k-{index}", changes=CHANGES, notes=("numpy changed",)) for index in range(4)]
    assert [line for line in render_gate_lines(create_gate(*cases)) if "numpy" in line] == ["4 cases: numpy changed."]


def test_gate_markdown_collapses_long_lists():
    gate = create_gate(*[FAILING] * 35)
    text = render_gate_markdown(gate)
    assert "<summary>5 more</summary>" in text
    assert "<summary>All 35 cases, with their changes</summary>" in text
    assert text.count("ROC AUC fell") == "\n".join(render_gate_lines(gate)).count("ROC AUC fell") == 35


def test_gate_lines_can_omit_long_table():
    assert len(render_gate_lines(create_gate(*[PASSING] * 13))) == 15
    assert len(render_gate_lines(create_gate(*[PASSING] * 13), omits_long_table=True)) == 1


def test_gate_shows_latency_and_money_where_compared():
    case = CaseComparison(case_id="t-1k-a", changes={"net_savings": (5000.0, 3800.0), "latency_p50": (0.002, 0.004)})
    assert render_gate_markdown(create_gate(case)).endswith("| 3,800 (-1,200) | 4 ms (+100%) |\n")
