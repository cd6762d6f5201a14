import importlib.metadata

import pytest

import harness


@pytest.mark.parametrize("name", sorted(set(harness.__all__) - {"__version__"}))
def test_public_name_loads(name):
    assert getattr(harness, name).__name__ == name
    assert name in dir(harness)


def test_version_matches_distribution():
    assert harness.__version__ == importlib.metadata.version("fraudbench")


def test_unknown_name_raises_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'missing'"):
        _ = harness.missing
