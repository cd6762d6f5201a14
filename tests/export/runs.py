"""Small runs in the test's own process, and their exported models."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from harness.analysis.model_selection import recommend_methods
from harness.config.loader import load_options
from harness.config.settings import parse_settings
from harness.execution import latency
from harness.execution.executor import InProcessExecutor
from harness.export.exporter import ExportOptions, export_model
from harness.export.run_inputs import read_run_inputs
from harness.methods.registry import METHODS
from harness.report import writer
from harness.report.decision_files import write_decision_files
from harness.results.output_directory import OutputDirectory
from harness.session.benchmark import run_benchmark

# Adjacent keys of this size are one float64 value.
FIRST_CARD = 4_000_000_000_000_000_001
SENTENCE = "please send the parcel to my other address before friday because we are away this week"


def create_payments(row_count=1300, seed=0):
    """Return synthetic payments with every column type, in random order of time. Some have no label."""
    rng = np.random.default_rng(seed)
    cards, merchants = rng.integers(40, size=row_count), rng.integers(25, size=row_count)
    amounts = rng.lognormal(4, 1, row_count).round(2)
    channels = rng.choice(["Web", "shop", "Téléphone", None], row_count)
    risk = np.log(amounts) + 2 * (cards < 6) + (merchants < 4) + (channels == "Web") + rng.logistic(size=row_count) / 2
    labels = np.where(risk > np.quantile(risk, 0.78), "fraud", "ok")
    times = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(60 * 24, size=row_count), "h")
    return pd.DataFrame(
        {
            "time": times.strftime("%Y-%m-%d %H:%M:%S"),
            "card": FIRST_CARD + cards,
            "merchant": [f"M{merchant}" for merchant in merchants],
            "amount": amounts,
            "channel": channels,
            "fee": [f"${fee:,.2f}" for fee in rng.lognormal(6, 1, row_count)],
            "is_gift": rng.random(row_count) < 0.3,
            "opened": 20200101 + 100 * rng.integers(12, size=row_count) + rng.integers(28, size=row_count),
            "age": np.where(rng.random(row_count) < 0.1, np.nan, rng.integers(18, 80, row_count)),
            "note": [" ".join(rng.choice(SENTENCE.split(), 9)) for _ in range(row_count)],
            "vendor": (risk + 2 * rng.normal(size=row_count)).round(2),
            "status": np.where(rng.random(row_count) < 0.02, None, labels),
        }
    )


PAYMENT_OPTIONS = {"target": "status", "time": "time", "gap": "2d", "entities": "card,merchant", "fpr": "0.05"}


def shrink_method(name):
    """Return a built-in method whose boosters have 5 trees, over its first two base methods."""

    def shrink(method):
        params = {**method.params, "n_estimators": 5, "max_depth": 3} if "max_depth" in method.params else method.params
        return replace(method, params=params, base_methods=tuple(map(shrink, method.base_methods[::2][:2])))

    return shrink(METHODS[name])


@dataclass(frozen=True)
class StoredRun:
    """A directory with table.csv and the output directory `out`."""

    directory: Path
    methods: dict

    @classmethod
    def create(cls, directory, frame, methods, **options):
        """Run `methods`, which are specs, on `frame`. Options are named as in pyproject.toml, with underscores."""
        frame.to_csv(directory / "table.csv", index=False)
        defaults = {"table": "table.csv", "out": "out", "cache-dir": "cache", "seeds": "7", "sizes": "full"}
        defaults |= {"threads": "1", "methods": "XGB_fast"}  # Named methods are not screened. `methods` replaces them.
        values = defaults | {name.replace("_", "-"): value for name, value in options.items()}
        methods_by_name = {method.name: method for method in methods}
        with pytest.MonkeyPatch.context() as monkeypatch:
            monkeypatch.chdir(directory)
            monkeypatch.setattr(sys, "path", list(sys.path))
            monkeypatch.setattr(latency, "MAX_LATENCY_CALLS", 1)
            monkeypatch.setattr(writer, "write_report", _write_decision_files)
            settings = parse_settings(load_options(values, directory))
            settings = replace(
                settings, methods=tuple(methods), known_methods={**settings.known_methods, **methods_by_name}
            )
            result = run_benchmark(settings, create_executor=lambda limits: InProcessExecutor())
        assert not result.outcome.failed, result.statuses
        return cls(directory, methods_by_name)

    @property
    def table_path(self):
        return self.directory / "table.csv"

    def export_method(self, name, path, **options):
        """Export a method to `path`, and return the metadata."""
        output = OutputDirectory(self.directory / "out")
        # The stored inputs name a built-in method, and `shrink_method` has changed its bases.
        inputs = replace(read_run_inputs(output), methods=self.methods)
        export_options = ExportOptions(output_path=path, method_name=name, **options)
        with pytest.MonkeyPatch.context() as monkeypatch:
            monkeypatch.chdir(self.directory)
            monkeypatch.setattr(sys, "path", list(sys.path))
            return export_model(output, inputs, export_options, lambda limits: InProcessExecutor())

    def get_model_path(self, name):
        """Return the path of a method's model file, which is exported on first use."""
        path = self.directory / f"{name}.fraudbench"
        if not path.exists():
            self.export_method(name, path)
        return path

    def read_measured_scores(self, name):
        """Return the last window's scores of a method, indexed by source row."""
        (path,) = (self.directory / "out" / "scores").glob("*.parquet")
        scores = pd.read_parquet(path).query("method == @name and window == window.max()")
        return scores.set_index("row_index")["score"]


def _write_decision_files(output, run):
    write_decision_files(output, run, recommend_methods(run.cases))
    return []


def read_scores(path):
    return pd.read_csv(path, index_col="row_index")["score"]
