"""The result of model selection for one dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.analysis.calibration import Calibration
from harness.analysis.operating_point import OperatingPoint
from harness.analysis.thresholds import MetricInterval, ThresholdEvaluation
from harness.metrics.base import Metric
from harness.results.models import CaseResult, Predictions
from harness.utils.typing import Array


@dataclass(frozen=True, kw_only=True)
class DecisionRule:
    """A method's threshold and calibration, both from validation rows alone.

    Attributes
    ----------
    raw_threshold : float
        A row alerts if the model's own score is at least this.
    calibration : Calibration or None
        None on the study's datasets, whose scores stay as they are.
    threshold_predictions : Predictions
        The validation scores on which the threshold was chosen.
    """

    case: CaseResult
    raw_threshold: float
    calibration: Calibration | None
    threshold_predictions: Predictions = field(repr=False)

    @property
    def threshold(self) -> float:
        """The threshold for the output of `transform_scores`. A row alerts if `score >= threshold`."""
        return self.convert_threshold(self.raw_threshold)

    def convert_threshold(self, raw_threshold: float) -> float:
        """Return any raw threshold on the scale that users see."""
        return self.calibration.convert_threshold(raw_threshold) if self.calibration else raw_threshold

    def transform_scores(self, scores: Array) -> Array:
        """Return raw scores on the scale that users see."""
        return self.calibration.transform(scores) if self.calibration else scores


@dataclass(frozen=True, kw_only=True)
class MethodEvaluation(DecisionRule):
    """A decision rule, and its result on the first seed's test scores."""

    test: ThresholdEvaluation


@dataclass(frozen=True, kw_only=True)
class Selection(MethodEvaluation):
    """A method and a threshold that were chosen on validation rows alone, and their result on the test rows.

    Attributes
    ----------
    case : CaseResult
        The recommended method's: `best_method`, or the cheapest method that is tied with it.
    best_method : str
        The method with the best validation value.
    validation_values : mapping of str to float
        Each candidate's value of the selection metric, best first.
    tied_methods : tuple of str
        The other candidates whose paired 95% interval against `best_method` lies within ±`margin`.
    ablation : ThresholdEvaluation or None
        The same threshold on the scores of the model that was fitted without the suspicious columns.
    is_significantly_best : bool
        Whether there are other candidates, and the test rows show the recommended method to be better than each.
    """

    best_method: str
    validation_values: Mapping[str, float]
    validation_fraud_count: int
    tied_methods: tuple[str, ...]
    margin: float
    ablation: ThresholdEvaluation | None
    is_significantly_best: bool


@dataclass(frozen=True, kw_only=True)
class Leader:
    """The method that is highest on the test rows. This is a description, not a selection: it is biased upwards.

    Attributes
    ----------
    estimate : MetricInterval
        The selection metric, as a mean over seeds.
    true_positives, false_positives : float
        The counts at the operating point, with each seed's threshold read off the test rows, as means over seeds.
    indistinguishable_methods : tuple of str
        The methods whose paired interval against it includes zero. That does not make them equivalent.
    """

    case: CaseResult
    estimate: MetricInterval
    true_positives: float
    false_positives: float
    other_method_count: int
    indistinguishable_methods: tuple[str, ...]
    beats_chance: bool


@dataclass(frozen=True, kw_only=True)
class Recommendation:
    """The advice for one dataset.

    Attributes
    ----------
    cases : list of CaseResult
        The measured cases of the dataset's largest configuration.
    selection : Selection or None
        None if no method can be recommended.
    reason : str or None
        Why `selection` is None, as a sentence.
    leader : Leader or None
        None if the test rows hold too few frauds, or every method has a deliberate leak or an unpublished checkpoint.
    """

    cases: list[CaseResult] = field(repr=False)
    metric: Metric
    operating_point: OperatingPoint
    selection: Selection | None
    reason: str | None
    leader: Leader | None

    @property
    def configuration_id(self) -> str:
        """The dataset and its largest size."""
        return self.cases[0].configuration_id

    @property
    def method(self) -> str | None:
        """The recommended method's name."""
        return None if self.selection is None else self.selection.case.method

    @property
    def threshold(self) -> float | None:
        """The recommended threshold."""
        return None if self.selection is None else self.selection.threshold
