"""One case per dataset, size and method, each over every seed."""

from harness import FraudCase


def test_case(fraud_case: FraudCase) -> None:
    """Fit and score every seed, and compare the result with the baseline if there is one."""
    fraud_case.run()
