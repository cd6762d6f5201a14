"""Environment variables that affect every layer."""

import os

NON_INTERACTIVE_ENVIRONMENT = {"TABPFN_NO_BROWSER": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


def is_offline() -> bool:
    """Return whether FRAUDBENCH_OFFLINE forbids network calls."""
    return os.environ.get("FRAUDBENCH_OFFLINE", "").strip().lower() not in ("", "0", "false", "no")
