"""Carries validation scores over to the scale of the refitted model, by rows that neither model was trained on."""

import numpy as np

from harness.utils.typing import Array

MIN_REFERENCE_ALERTS = 10
"""The false alerts that the budget must allow among the reference rows. Fewer locate a threshold too coarsely."""


def convert_score_scale(scores: Array, *, source_reference: Array, target_reference: Array) -> Array:
    """Map a source model's `scores` to the target model's scores of equal rank among the reference rows.

    A threshold on the result makes the target model raise about as many alerts as the source model does. The map is
    strictly increasing, and needs no labels.

    Parameters
    ----------
    source_reference, target_reference : array
        The scores of both models for the same rows.
    """
    source_values, counts = np.unique(source_reference, return_counts=True)
    target_values = np.sort(target_reference)[counts.cumsum() - 1 - counts // 2]
    # Only the lowest source value maps to a tie of the target, so a threshold within the tie leaves it without alerts.
    target_knots, indices = np.unique(target_values, return_index=True)
    source_knots = source_values[indices]
    if len(indices) < 2:
        return scores
    clipped_scores = scores.clip(source_knots[0], source_knots[-1])
    slope = np.ptp(target_knots) / np.ptp(source_knots)
    return np.interp(clipped_scores, source_knots, target_knots) + slope * (scores - clipped_scores)
