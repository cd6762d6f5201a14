"""Starts the first model subprocess early, so that its imports overlap with collection and a table's conversion."""

import argparse

import pytest

from harness.execution.subprocess_executor import SpareProcess
from harness.utils.system import get_core_count

_PLUGIN_NAME = "fraudbench-early-start"

# By attribute of pytest's namespace: the options under which no test body runs.
DRY_RUN_OPTIONS = {
    "collectonly": "--collect-only",
    "setupplan": "--setup-plan",
    "setuponly": "--setup-only",
    "showfixtures": "--fixtures",
    "show_fixtures_per_test": "--fixtures-per-test",
}
# With these, this process runs no model, or has no idle core.
_DISABLING_OPTIONS = (*DRY_RUN_OPTIONS, "help", "benchmark_skip", "numprocesses", "tx", "fraud_cluster")


class EarlyStartPlugin:
    """Owns the spare subprocess, which is stopped after collection unless an executor has adopted it."""

    def __init__(self) -> None:
        self.spare_process = SpareProcess()

    def start_process(self, namespace: argparse.Namespace) -> None:
        """Start the subprocess, unless the options in `namespace` make it useless."""
        if get_core_count() > 1 and not any(getattr(namespace, name, None) for name in _DISABLING_OPTIONS):
            self.spare_process.start()

    @pytest.hookimpl(tryfirst=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        """Start the subprocess before the cases are listed, which converts the user's tables."""
        if "fraud_case" in metafunc.fixturenames:
            self.start_process(metafunc.config.option)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self) -> None:
        """Keep an unused subprocess from competing with the tests."""
        self.spare_process.discard()


def get_early_start_plugin(config: pytest.Config) -> EarlyStartPlugin:
    """Return the plugin, registering it on the first call."""
    plugin = config.pluginmanager.get_plugin(_PLUGIN_NAME)
    if plugin is None:
        plugin = EarlyStartPlugin()
        config.pluginmanager.register(plugin, _PLUGIN_NAME)
        config.add_cleanup(plugin.spare_process.discard)
    return plugin
