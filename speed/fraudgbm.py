"""FraudGBM beside its version in another checkout: CPU time on one thread, and scores with a paired 95% interval."""

import argparse
import pickle
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from harness.datasets.cache import DatasetCache
from harness.datasets.registry import DATASETS, Configuration, DatasetSpec
from harness.execution.samples import load_sample
from harness.execution.tasks import SampleSpec, Stage
from harness.methods.registry import METHODS
from harness.metrics import ranking
from harness.metrics.bootstrap import Bootstrap
from harness.splitting.protocol import EvaluationProtocol
from harness.utils.typing import Array
from speed.measure import ROOT_DIRECTORY, measure_python, print_header, print_row

_DEFAULT_CONFIGURATIONS = ("ieee-cis:5k", "ieee-cis:20k", "fraud-detection:full", "click-small:full")
_HANDBOOK_NAME = "handbook"
_FPR = 0.01
_METRICS: dict[str, tuple[Callable[..., float], Callable[..., Array]]] = {
    "ROC AUC": (ranking.ThresholdCurve.compute_roc_auc, ranking.resample_roc_auc),
    "Average precision": (ranking.ThresholdCurve.compute_average_precision, ranking.resample_average_precision),
    "Recall at 1% FPR": (
        partial(ranking.ThresholdCurve.compute_recall, max_fpr=_FPR),
        partial(ranking.resample_recall, max_fpr=_FPR),
    ),
}


@dataclass(frozen=True)
class FitResult:
    """The scores of the evaluation rows, and the CPU seconds of the fit and of their prediction."""

    scores: Array
    fit_time: float
    predict_time: float


def fit_version(checkout: Path, input_path: Path) -> FitResult:
    """Fit the FraudGBM of `checkout` on the pickled rows at `input_path`."""
    output_path = input_path.with_suffix(".result")
    script = Path(__file__).with_name("fraudgbm_worker.py")
    measure_python("-P", script, input_path, output_path, environment={"PYTHONPATH": str(checkout.absolute())})
    return FitResult(*pickle.loads(output_path.read_bytes()))


def format_times(baseline_times: list[float], current_times: list[float]) -> str:
    """Return both mean times and the speed-up."""
    baseline, current = np.mean(baseline_times), np.mean(current_times)
    return f"{baseline:.2f} → {current:.2f} s, {baseline / current:.1f}×"


def format_metrics(labels: Array, baseline: list[FitResult], current: list[FitResult]) -> list[str]:
    """Return, for each metric, both means over the seeds and the interval of their difference."""
    bootstrap = Bootstrap(labels)
    cells = []
    for compute_metric, resample_metric in _METRICS.values():
        means, resamples = [], []
        for results in (baseline, current):
            curves = [ranking.ThresholdCurve.from_scores(labels, result.scores) for result in results]
            means.append(np.mean([compute_metric(curve) for curve in curves]))
            resamples.append(np.mean([resample_metric(bootstrap, result.scores) for result in results], axis=0))
        lower, upper = np.percentile(resamples[1] - resamples[0], [2.5, 97.5])
        cells.append(f"{means[0]:.3f} → {means[1]:.3f} ({lower:+.3f}, {upper:+.3f})")
    return cells


def compare_versions(
    configuration: Configuration, cache: DatasetCache, baseline_checkout: Path, *, stage: Stage, seeds: list[int]
) -> None:
    """Print one table row. Both versions receive the features that this checkout's benchmark gives FraudGBM."""
    table = cache.open_table(configuration.dataset, lambda event: None)
    input_path = cache.cache_directory / "rows.pickle"
    baseline, current = [], []
    for seed in seeds:
        spec = SampleSpec(configuration=configuration, protocol=EvaluationProtocol(), seed=seed, stage=stage)
        sample = load_sample(table.directory, spec, thread_count=1)
        view = sample.get_view("frame", sample.select_columns(METHODS["FraudGBM"]))
        input_path.write_bytes(pickle.dumps((view.train_features, sample.labels, view.evaluation_features, seed)))
        baseline.append(fit_version(baseline_checkout, input_path))
        current.append(fit_version(ROOT_DIRECTORY, input_path))
    labels = table.labels[sample.evaluation_rows.row_indices]
    print_row(
        configuration.id,
        f"{len(sample.labels):,} / {len(labels):,}",
        format_times([result.fit_time for result in baseline], [result.fit_time for result in current]),
        format_times([result.predict_time for result in baseline], [result.predict_time for result in current]),
        *format_metrics(labels, baseline, current),
    )


def main() -> None:
    """Print one row per configuration."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", type=Path, help="a checkout of the version to compare with")
    parser.add_argument("configurations", nargs="*", metavar="DATASET:SIZE", default=_DEFAULT_CONFIGURATIONS)
    parser.add_argument("--data", type=Path, help="the directory of the built-in datasets, as for --fraud-data-dir")
    parser.add_argument("--handbook", type=Path, help=f"the Handbook's transactions, as the dataset {_HANDBOOK_NAME}")
    parser.add_argument("--seeds", type=int, nargs="+", default=list(EvaluationProtocol().seeds))
    parser.add_argument("--stage", choices=("validation", "test"), default="validation", help="the rows to score")
    args = parser.parse_args()
    if not (args.baseline / "harness").is_dir():
        parser.error(f"{args.baseline} is not a checkout: it has no directory named harness")
    datasets = dict(DATASETS)
    if args.handbook:
        datasets[_HANDBOOK_NAME] = DatasetSpec(
            name=_HANDBOOK_NAME, target="TX_FRAUD", path=args.handbook, test_period="7d", gap="7d"
        )
    configurations = []
    for argument in args.configurations:
        name, _, size = argument.partition(":")
        if name not in datasets or not size:
            parser.error(f"{argument!r} is not DATASET:SIZE with a dataset among {', '.join(datasets)}")
        configurations.append(Configuration(datasets[name], size))
    print_header("Configuration", f"Training / {args.stage} rows", "Fit", "Predict", *_METRICS)
    with tempfile.TemporaryDirectory() as directory:
        cache = DatasetCache(args.data, Path(directory))
        for configuration in configurations:
            compare_versions(configuration, cache, args.baseline, stage=args.stage, seeds=args.seeds)


if __name__ == "__main__":
    main()
