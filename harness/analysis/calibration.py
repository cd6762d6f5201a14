"""A strictly increasing map from raw scores on any scale to fraud probabilities."""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from harness.utils.typing import Array

_KNOT_COUNT = 33
_MIN_LOG_ODDS_STEP = 0.02
_CURVATURE_PENALTY = 3.0
_MAX_ITERATIONS = 50
_CONVERGENCE_TOLERANCE = 1e-6
# These bounds leave room for billions of distinct float64 values between any probability and 0 or 1.
_LOG_ODDS_RANGE = (-30.0, 14.0)
# The difference of two scores of this size does not overflow.
_MAX_SCORE = 1e300


def _locate_scores(knots: Array, scores: Array) -> tuple[Array, Array]:
    """Return the index of each score's interval between knots, and its position in it from 0 to 1."""
    scores = scores.clip(knots[0], knots[-1])
    indices = np.searchsorted(knots, scores, side="right").clip(1, len(knots) - 1) - 1
    return indices, (scores - knots[indices]) / (knots[indices + 1] - knots[indices])


def _make_increasing(bits: Array) -> Array:
    """Return the smallest strictly increasing integers that are at least `bits`."""
    offsets = np.arange(len(bits))
    return np.maximum.accumulate(bits - offsets) + offsets


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """Log-odds that are linear in the raw score between knots, and level off beyond them.

    Attributes
    ----------
    knots, log_odds : tuple of float
        At least two increasing raw scores, and the log-odds of fraud at each.
    raw_threshold : float
        A row alerts if its raw score is at least this. That is exactly if its probability is at least `threshold`.
    """

    knots: tuple[float, ...]
    log_odds: tuple[float, ...]
    raw_threshold: float

    @classmethod
    def from_dict(cls, document: dict[str, Any]) -> Self:
        """Return the calibration of which `document` is the `dataclasses.asdict`."""
        return cls(
            knots=tuple(map(float, document["knots"])),
            log_odds=tuple(map(float, document["log_odds"])),
            raw_threshold=float(document["raw_threshold"]),
        )

    @property
    def threshold(self) -> float:
        """The probability at `raw_threshold`."""
        return float(self._compute_probabilities(np.array([self.raw_threshold]))[0])

    def convert_threshold(self, raw_threshold: float) -> float:
        """Return the probability at another raw threshold."""
        return replace(self, raw_threshold=raw_threshold).threshold

    def transform(self, scores: Array) -> Array:
        """Return float64 probabilities with exactly the order and the ties of `scores`, which may have any shape.

        Distinct scores can round to one probability. They are then moved apart, away from `threshold`, by one unit in
        the last place each.
        """
        distinct_scores, indices = np.unique(np.asarray(scores, dtype=np.float64), return_inverse=True)
        # Positive floats have the order of their bit patterns.
        bits = self._compute_probabilities(distinct_scores).view(np.int64)
        threshold_bits = np.float64(self.threshold).view(np.int64)
        first_alert = np.searchsorted(distinct_scores, self.raw_threshold)
        below = -_make_increasing(-bits[:first_alert].clip(max=threshold_bits - 1)[::-1])[::-1]
        above = _make_increasing(bits[first_alert:].clip(min=threshold_bits))
        return np.concatenate([below, above]).view(np.float64)[indices]

    def transform_score(self, score: float) -> float:
        """Return what `transform` gives one finite score, without the fixed cost of its array operations."""
        probability, threshold = self._compute_probability(score), self._compute_probability(self.raw_threshold)
        if score >= self.raw_threshold:
            return max(probability, threshold)
        return min(probability, math.nextafter(threshold, 0))

    def _compute_probability(self, score: float) -> float:
        knots, log_odds = self.knots, self.log_odds
        score = min(max(score, -_MAX_SCORE), _MAX_SCORE)
        clipped_score = min(max(score, knots[0]), knots[-1])
        index = min(bisect_right(knots, clipped_score), len(knots) - 1) - 1
        position = (clipped_score - knots[index]) / (knots[index + 1] - knots[index])
        excess = score - clipped_score
        tail = excess / (abs(excess) + (knots[-1] - knots[0]))
        value = log_odds[index] + position * (log_odds[index + 1] - log_odds[index]) + tail
        return 1 / (1 + float(np.exp(-value)))  # math.exp may round differently.

    def _compute_probabilities(self, scores: Array) -> Array:
        knots, log_odds = np.array(self.knots), np.array(self.log_odds)
        scores = scores.clip(-_MAX_SCORE, _MAX_SCORE)
        indices, positions = _locate_scores(knots, scores)
        excess = scores - scores.clip(knots[0], knots[-1])
        tail = excess / (np.abs(excess) + (knots[-1] - knots[0]))
        values = log_odds[indices] + positions * np.diff(log_odds)[indices] + tail
        return 1 / (1 + np.exp(-values))


def _choose_knots(labels: Array, scores: Array) -> Array:
    """Return quantiles of an equal mixture of both classes, so that rare frauds get half of the knots."""
    weights = 1 / np.bincount(labels)[labels]
    knots = np.unique(np.quantile(scores, np.linspace(0, 1, _KNOT_COUNT), weights=weights, method="inverted_cdf"))
    return knots if len(knots) > 1 else np.append(knots, knots[0] + max(1.0, abs(knots[0])))


def _fit_log_odds(knots: Array, labels: Array, scores: Array) -> Array:
    """Fit a logistic regression with positive steps between knots and a penalty on changes of the step."""
    from scipy.optimize import lsq_linear
    from scipy.sparse import csr_array
    from scipy.special import expit, logit

    row_count, knot_count, fraud_count = len(labels), len(knots), labels.sum()
    indices, positions = _locate_scores(knots, scores)
    coordinates = np.tile(np.arange(row_count), 2), np.concatenate([indices, indices + 1])
    basis = csr_array((np.concatenate([1 - positions, positions]), coordinates), shape=(row_count, knot_count))
    # Platt's targets keep the log-odds finite when the classes are separable.
    targets = np.where(labels, (fraud_count + 1) / (fraud_count + 2), 1 / (row_count - fraud_count + 2))

    # The parameters are the first knot's log-odds and the steps from there.
    accumulate = np.tri(knot_count)
    curvature = np.diff(np.eye(knot_count), n=2, axis=0)
    # Tied scores leave fewer knots, between which the log-odds can change more abruptly.
    penalty = _CURVATURE_PENALTY * (knot_count / _KNOT_COUNT) ** 3 * curvature.T @ curvature
    lower_bounds = np.append(-np.inf, np.full(knot_count - 1, _MIN_LOG_ODDS_STEP))

    def compute_loss(log_odds: Array) -> float:
        values = basis @ log_odds
        return float(np.sum(np.logaddexp(0, values) - targets * values) + log_odds @ penalty @ log_odds / 2)

    log_odds = logit(targets.mean()) + _MIN_LOG_ODDS_STEP * np.arange(knot_count)
    for _ in range(_MAX_ITERATIONS):
        probabilities = expit(basis @ log_odds)
        gradient = basis.T @ (probabilities - targets) + penalty @ log_odds
        hessian = (basis.T @ (basis * (probabilities * (1 - probabilities))[:, None])).toarray() + penalty
        root = np.linalg.cholesky(hessian + _CONVERGENCE_TOLERANCE * np.eye(knot_count), upper=True)
        newton_target = root @ log_odds - np.linalg.solve(root.T, gradient)
        solution = lsq_linear(root @ accumulate, newton_target, bounds=(lower_bounds, np.inf), method="bvls")
        step, loss = accumulate @ solution.x - log_odds, compute_loss(log_odds)
        while np.abs(step).max() > _CONVERGENCE_TOLERANCE and compute_loss(log_odds + step) > loss:
            step /= 2
        log_odds = log_odds + step
        if np.abs(step).max() <= _CONVERGENCE_TOLERANCE:
            break
    return log_odds.clip(*_LOG_ODDS_RANGE)


def fit_calibration(labels: Array, scores: Array, raw_threshold: float) -> Calibration:
    """Fit a calibration to validation rows that hold both classes."""
    labels, scores = labels.astype(np.intp), scores.astype(np.float64).clip(-_MAX_SCORE, _MAX_SCORE)
    knots = _choose_knots(labels, scores)
    log_odds = _fit_log_odds(knots, labels, scores)
    return Calibration(knots=tuple(knots.tolist()), log_odds=tuple(log_odds.tolist()), raw_threshold=raw_threshold)
