"""Intervals, verdicts, ranks and gate decisions: pure functions of results."""
