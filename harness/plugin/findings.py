"""`@finding`, which turns a function that returns claims into a pytest test."""

from collections.abc import Callable

import pytest

from harness.analysis.findings import Finding, FindingFunction
from harness.results.models import FindingKind


def finding(
    *where: str, article: str | None = None, kind: FindingKind | None = None
) -> Callable[[FindingFunction], Callable[..., None]]:
    """Make a test of a function that takes an `Evidence` and returns or yields claims.

    The function's docstring states the claim in the report. pytest's marks may stand above or below this decorator.

    Parameters
    ----------
    *where : str
        The configurations or datasets at which the claims are evaluated. By default, every selected configuration.
    article : str, optional
        The study's figure, for the report to quote.
    kind : {"headline", "study", "invariant", "user"}, optional
        Decides whether a contradiction fails the run. By default "study" with `article`, and otherwise "user".
    """
    if not all(isinstance(location, str) for location in where):
        raise TypeError('Write @finding() or @finding("claims-full"), with the brackets.')
    default_kind: FindingKind = "study" if article else "user"

    def decorate(function: FindingFunction) -> Callable[..., None]:
        def run_test(fraud_finding: Callable[[], None]) -> None:
            fraud_finding()

        # Not functools.wraps: pytest would follow __wrapped__, and take the function's parameter for a fixture.
        for attribute in ("__name__", "__qualname__", "__doc__", "__module__", "pytestmark"):
            if hasattr(function, attribute):
                setattr(run_test, attribute, getattr(function, attribute))
        specification = Finding(function=function, targets=where, kind=kind or default_kind, article=article)
        return pytest.mark.fraud_finding(specification)(run_test)

    return decorate
