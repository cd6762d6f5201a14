"""fraudbench's public names. They load on first use, because pytest imports this package in every run."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.analysis.claims import Claim, all_of, any_of
    from harness.analysis.estimates import Estimate
    from harness.analysis.findings import Evidence, MissingResultError
    from harness.export.model import ExportedModel
    from harness.export.model_file import load_model
    from harness.methods.fraudgbm import FraudGBM
    from harness.plugin.findings import finding
    from harness.plugin.worker import FraudCase
    from harness.results.models import CaseResult

    __version__: str

__all__ = [
    "CaseResult",
    "Claim",
    "Estimate",
    "Evidence",
    "ExportedModel",
    "FraudCase",
    "FraudGBM",
    "MissingResultError",
    "__version__",
    "all_of",
    "any_of",
    "finding",
    "load_model",
]

_MODULE_BY_NAME = {
    "CaseResult": "harness.results.models",
    "Claim": "harness.analysis.claims",
    "Estimate": "harness.analysis.estimates",
    "Evidence": "harness.analysis.findings",
    "ExportedModel": "harness.export.model",
    "FraudCase": "harness.plugin.worker",
    "FraudGBM": "harness.methods.fraudgbm",
    "MissingResultError": "harness.analysis.findings",
    "all_of": "harness.analysis.claims",
    "any_of": "harness.analysis.claims",
    "finding": "harness.plugin.findings",
    "load_model": "harness.export.model_file",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("fraudbench")
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    return getattr(import_module(_MODULE_BY_NAME[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
