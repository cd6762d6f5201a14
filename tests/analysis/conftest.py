import pytest


@pytest.fixture
def few_resamples(monkeypatch):
    """Speed up a simulation. Intervals stay valid, because their degrees of freedom follow the resample count."""
    for module in ("metrics.base", "metrics.bootstrap", "metrics.ranking", "analysis.operating_point"):
        monkeypatch.setattr(f"harness.{module}.RESAMPLE_COUNT", 200)
