"""Times a method's whole pipeline on single raw rows."""

import io
import logging
import pickle
from typing import Any

import cloudpickle
import numpy as np

from harness.estimators.base import BaseAdapter
from harness.execution.inputs import assemble_pipeline
from harness.execution.measurement import MAX_LATENCY_CALLS, measure_latency
from harness.execution.samples import Sample, ViewData
from harness.execution.tasks import FitRequest
from harness.methods.pipeline import FittedPipeline

logger = logging.getLogger(__name__)

_MAX_PICKLE_BYTES = 64 * 2**20


class _BoundedBuffer(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _MAX_PICKLE_BYTES:
            raise BufferError(f"The pickle exceeds {_MAX_PICKLE_BYTES} bytes.")
        return super().write(data)


def measure_pipeline_latency(
    request: FitRequest, sample: Sample, estimator: BaseAdapter, view: ViewData | None
) -> tuple[tuple[float, float], bytes | None]:
    """Return the latency percentiles of the assembled pipeline, and its pickle if other tasks can load it.

    A base method that cannot leave its process, such as a foundation model, is timed there. Its percentiles are
    then added to those of the rest of the pipeline.
    """
    method = request.task.method
    bases: list[FittedPipeline] = []
    external_latencies = []
    for result in request.base_results:
        if result.pickled_pipeline is None:
            bases.append(_ConstantPipeline(estimator=estimator, view_key="", preprocessor=None))
            external_latencies.append(result.latency or (0.0, 0.0))
        else:
            bases.append(pickle.loads(result.pickled_pipeline))
    pipeline = assemble_pipeline(method, estimator, view, bases)
    frame = sample.read_raw_rows(pipeline.list_columns() or sample.columns[:1], slice(MAX_LATENCY_CALLS))
    frame = frame.copy()  # The copy has one block per dtype, not per column, so it is faster to slice.
    rows = (frame.iloc[index : index + 1].reset_index(drop=True) for index in range(len(frame)))
    median, percentile_99 = np.sum([measure_latency(pipeline.predict_scores, rows), *external_latencies], axis=0)
    # torch must not be loaded into the boosters' process, and a user's model may import it.
    is_portable = method.requirements.runtime == "boosting" and not external_latencies
    return (float(median), float(percentile_99)), _pickle_pipeline(pipeline) if is_portable else None


class _ConstantPipeline(FittedPipeline):
    """Replaces a base method that is timed in another process."""

    def predict_scores(self, X: Any, features_by_view: dict[str, Any] | None = None) -> Any:
        return np.zeros(len(X))


def _pickle_pipeline(pipeline: FittedPipeline) -> bytes | None:
    buffer = _BoundedBuffer()
    try:
        cloudpickle.dump(pipeline, buffer)
    except BufferError, pickle.PicklingError:
        logger.debug("The pipeline is too large to send to other tasks.", exc_info=True)
        return None
    return buffer.getvalue()
