import pytest

from harness.exceptions import FraudbenchError
from harness.plugin._benchmark_compat import Threshold
from harness.session.case_selection import CaseSelection
from harness.session.collection import CollectionSummary
from harness.session.preconditions import BaselineLookup, check_preconditions

LINEAR_ID, SECOND_ID = "claims-full-linear", "claims-full-make_second_model"
THRESHOLDS = {"time_limits": (Threshold.parse("mean:9"),), "compares": True}
TYPED_GATES = [{"options": {"gate": True}}, {"options": {"gate_quality": True}}]
# As if from addopts. pyproject.toml's gate is no explicit option either.
PROJECT_GATES = [gate | {"explicit_options": frozenset()} for gate in TYPED_GATES]
ALL_GATES = [*TYPED_GATES, *PROJECT_GATES, THRESHOLDS]


@pytest.fixture
def check_run(session_project, baseline):
    def check(fields, case_ids=(), excluded_ids=(), lookup=None, **collection_fields):
        request = session_project.create_request(**fields)
        cases = CaseSelection(request, baseline.cases, lambda dataset: ("full",)).cases
        collection = CollectionSummary(
            cases={case_id: cases[case_id] for case_id in case_ids},
            excluded_case_ids=frozenset(excluded_ids),
            is_narrowed=bool(excluded_ids),
            **collection_fields,
        )
        return check_preconditions(request, collection, lookup or BaselineLookup(baseline=baseline))

    return check


@pytest.mark.parametrize("gate", ALL_GATES)
def test_gate_on_whole_baseline_has_no_notice(gate, check_run):
    assert check_run(gate, [LINEAR_ID, SECOND_ID]) is None


@pytest.mark.parametrize("has_other_benchmarks", [False, True])
@pytest.mark.parametrize("excluded_ids", [(), (LINEAR_ID,)])
@pytest.mark.parametrize("gate", ALL_GATES)
def test_gate_refuses_unexplained_empty_run(gate, excluded_ids, has_other_benchmarks, check_run):
    with pytest.raises(FraudbenchError, match="Nothing would be compared: no case of the baseline"):
        check_run(gate, excluded_ids=excluded_ids, has_other_benchmarks=has_other_benchmarks)


@pytest.mark.parametrize("gate", [*TYPED_GATES, THRESHOLDS])
def test_typed_gate_refuses_narrowed_empty_run(gate, check_run):
    with pytest.raises(FraudbenchError, match="Nothing would be compared"):
        check_run(gate, excluded_ids=[LINEAR_ID, SECOND_ID])


@pytest.mark.parametrize("gate", [*PROJECT_GATES, THRESHOLDS])
def test_project_gate_excuses_narrowed_empty_run_with_notice(gate, check_run):
    notice = check_run(gate, excluded_ids=[LINEAR_ID, SECOND_ID], has_other_benchmarks=True)
    assert notice == "the command line selects no case, so the gate did not run"


@pytest.mark.parametrize("gate", ALL_GATES)
def test_gate_allows_missing_case_only_if_command_line_excludes_it(gate, check_run):
    assert SECOND_ID in check_run(gate, [LINEAR_ID], excluded_ids=[SECOND_ID])
    with pytest.raises(FraudbenchError, match=f"leave out 1 of the baseline's 2 cases .{SECOND_ID}"):
        check_run(gate, [LINEAR_ID])


def test_comparison_without_gate_allows_missing_case(check_run):
    assert check_run({"compares": True}, [LINEAR_ID]) is None


@pytest.mark.parametrize("case_ids", [(), (LINEAR_ID,)])
@pytest.mark.parametrize("fields", [*ALL_GATES, {"compares": True}])
def test_baseline_error_refuses_run(fields, case_ids, check_run):
    with pytest.raises(FraudbenchError, match="is damaged"):
        check_run(fields, case_ids, lookup=BaselineLookup(error="The baseline is damaged."))


@pytest.mark.parametrize("option", ["--benchmark-disable", "--benchmark-skip"])
@pytest.mark.parametrize("gate", ALL_GATES)
def test_gate_refuses_disabling_option(gate, option, check_run):
    with pytest.raises(FraudbenchError, match=f"{option} would leave the gate nothing"):
        check_run(gate | {"disabling_option": option}, [LINEAR_ID, SECOND_ID])


@pytest.mark.parametrize(
    "fields", [{"options": {"resume": True, "gate": True}}, {"options": {"resume": True}, "saves_baseline": True}]
)
def test_resumed_times_are_neither_gated_nor_saved(fields, check_run):
    with pytest.raises(FraudbenchError, match="never gated or saved"):
        check_run(fields, [LINEAR_ID, SECOND_ID])
