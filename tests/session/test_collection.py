import pytest

from harness.datasets.registry import DATASETS, Configuration
from harness.execution.tasks import Case
from harness.methods.registry import METHODS
from harness.session.collection import CollectionSummary

# Their costs rise in this order: CB_default's fit costs 16 times XGB_fast's, and 5k rows about twice 1k.
CASES = {
    f"{size}-{method}": Case(configuration=Configuration(DATASETS["ieee-cis"], size), method=METHODS[method])
    for method in ("XGB_fast", "CB_default")
    for size in ("1k", "5k")
}


@pytest.mark.parametrize(
    ("by_configuration", "expected"),
    [
        (False, [["5k-CB_default"], ["1k-CB_default"], ["5k-XGB_fast"], ["1k-XGB_fast"], ["unit"], ["f1"], ["f2"]]),
        (True, [["5k-CB_default", "5k-XGB_fast"], ["1k-CB_default", "1k-XGB_fast"], ["unit"], ["f1", "f2"]]),
    ],
)
def test_plan_batches_orders_by_cost_with_findings_last(by_configuration, expected):
    collection = CollectionSummary(cases=CASES, finding_test_ids=("f1", "f2"))
    assert collection.plan_batches(["unit", *CASES, "f1", "f2"], by_configuration=by_configuration) == expected
