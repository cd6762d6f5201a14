"""Writes a measured model to one file, and scores new rows with that file."""

from harness.export._numpy_compat import import_testing_without_pytest

import_testing_without_pytest()
