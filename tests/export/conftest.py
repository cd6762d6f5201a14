from dataclasses import replace

import pytest

from harness import load_model
from harness.methods.registry import METHODS
from tests.export.runs import PAYMENT_OPTIONS, StoredRun, create_payments, shrink_method


@pytest.fixture(scope="session")
def payments():
    return create_payments()


@pytest.fixture(scope="session")
def payment_run(tmp_path_factory, payments):
    """A split by time, with history, text and the existing score `vendor`."""
    # History features would triple FraudGBM's fit time.
    methods = [shrink_method("XGB_fast"), replace(METHODS["FraudGBM"], uses_history=False), METHODS["MLP_raw"]]
    directory = tmp_path_factory.mktemp("payments")
    return StoredRun.create(directory, payments, methods, score_columns="vendor", **PAYMENT_OPTIONS)


@pytest.fixture(scope="session")
def model_path(payment_run):
    return payment_run.get_model_path("XGB_fast")


@pytest.fixture(scope="session")
def model(payment_run):
    """The MLP, whose score changes with every feature."""
    return load_model(payment_run.get_model_path("MLP_raw"))
