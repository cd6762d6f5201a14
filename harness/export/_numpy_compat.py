"""Keeps pytest out of a scoring process.

SciPy imports `numpy.testing`, which imports pytest if it can, for a marker that only NumPy's own tests use.
"""

import importlib
import sys


def import_testing_without_pytest() -> None:
    """Import `numpy.testing` as if pytest were not installed. A later `import pytest` works as usual."""
    if "pytest" in sys.modules:
        return
    sys.modules["pytest"] = None  # type: ignore[assignment]  # None makes an import raise ImportError.
    try:
        importlib.import_module("numpy.testing")
    finally:
        del sys.modules["pytest"]
