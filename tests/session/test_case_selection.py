import pytest

from harness.exceptions import DataError
from harness.session.case_selection import CaseSelection

LINEAR_ID, SECOND_ID = "claims-full-linear", "claims-full-make_second_model"


def list_default_sizes(dataset):
    return "500", "full"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, [LINEAR_ID, SECOND_ID]),
        ({"selects_tests": True}, ["claims-500-linear", LINEAR_ID, SECOND_ID]),
        ({"options": {"methods": "linear"}}, ["claims-500-linear", LINEAR_ID]),
        ({"options": {"sizes": "300"}}, ["claims-300-linear"]),
        ({"options": {"sizes": "300"}, "explicit_options": frozenset()}, ["claims-300-linear", LINEAR_ID, SECOND_ID]),
    ],
)
def test_selection_drops_baseline_case_only_for_explicit_option(fields, expected, session_project, baseline):
    selection = CaseSelection(session_project.create_request(**fields), baseline.cases, list_default_sizes)
    assert list(selection.cases) == expected
    assert selection.excluded_baseline_ids == {LINEAR_ID, SECOND_ID} - set(expected)


def test_reduction_applies_only_to_dataset_that_declares_it(session_project):
    request = session_project.create_request({"datasets": "claims,internet-ads", "sizes": "pca50,500"})
    cases = CaseSelection(request, {}, list_default_sizes).cases
    assert list(cases) == ["claims-500-linear", "internet-ads-pca50-linear", "internet-ads-500-linear"]


def test_unreadable_table_keeps_one_case_and_its_error(session_project):
    def raise_error(dataset):
        raise DataError("unreadable")

    selection = CaseSelection(session_project.create_request(), {}, raise_error)
    assert list(selection.cases) == [LINEAR_ID]
    assert selection.table_errors == ["unreadable"]


@pytest.mark.parametrize(
    ("options", "size", "method", "is_found"),
    [({}, "300", "linear", True), ({}, "full", "XGB_fast", False), ({"sizes": "500"}, "300", "linear", False)],
)
def test_find_case_respects_options(options, size, method, is_found, session_project):
    selection = CaseSelection(session_project.create_request(options), {}, list_default_sizes)
    assert (selection.find_case("claims", size, method) is not None) == is_found
