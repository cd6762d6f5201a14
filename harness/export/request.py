"""What the exporting process sends to the model subprocess. This module imports no model library."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.analysis.calibration import Calibration
from harness.datasets.registry import DatasetSpec
from harness.utils.typing import Array

if TYPE_CHECKING:
    from harness.execution.samples import Sample
    from harness.methods.pipeline import FittedPipeline


@dataclass(frozen=True, kw_only=True)
class MeasuredScores:
    """The first seed's scores in the last test window, in increasing order of their source `row_indices`."""

    row_indices: Array
    scores: Array


@dataclass(frozen=True, kw_only=True)
class PackagingRequest:
    """Everything that a model file holds beside the fitted pipeline.

    Attributes
    ----------
    path : Path
        The file to write.
    files : list of Path
        The source files of `dataset`.
    measured : MeasuredScores or None
        The scores to reproduce. None for a refitted model, which has none.
    """

    path: Path
    dataset: DatasetSpec
    files: list[Path]
    calibration: Calibration | None
    threshold: float
    metadata: dict[str, Any]
    measured: MeasuredScores | None


def package_pipeline(pipeline: FittedPipeline, sample: Sample, request: PackagingRequest) -> dict[str, Any]:
    """Write and verify the model file, and return its metadata."""
    from harness.export.packaging import write_verified_model

    return write_verified_model(pipeline, sample, request)
