"""Find the subjects that have undue influence on a model, or that fit it far worse than the rest."""

from statistics import NormalDist

import numpy as np
import scipy

from shapelearn.model import ShapeModel
from shapelearn.shapes.arrays import Array
from shapelearn.stats.diagnostics import (
    compute_distortions,
    compute_leave_one_out_errors,
    compute_robust_scores,
    compute_score_floors,
)

_MIN_SUBJECT_COUNT = 5
_OUTLIER_THRESHOLD = 6.0
"""In robust standard deviations. It is above that of the Check step, which ranks shapes for inspection."""
_DOMINANCE_ALPHA = 1e-3
"""The probability that some subject of a Gaussian cohort is said to dominate a given mode."""
_MIN_MODE_FRACTION, _MIN_LEVERAGE = 0.1, 0.15


def find_outliers(aligned: Array, scores: Array, model: ShapeModel) -> dict[int, str]:
    """Return a description of each outlier, by its index in `aligned` (subjects, points, dim) and `scores`."""
    if len(scores) < _MIN_SUBJECT_COUNT or not len(model.variances):
        return {}
    errors, stretches = compute_leave_one_out_errors(scores, model), compute_distortions(aligned, model)
    robust_scores = compute_robust_scores(np.column_stack([stretches, errors]), compute_score_floors(model)[2:])
    descriptions = {
        index: f"it is an outlier: its leave-one-out error is {errors[index] / np.median(errors):.1f} times the "
        f"median, and its distortion {stretches[index] / np.median(stretches):.1f} times"
        for index in np.flatnonzero(np.linalg.norm(robust_scores.clip(0), axis=1) > _OUTLIER_THRESHOLD).tolist()
    }
    for mode in reversed(np.flatnonzero(model.shares >= _MIN_MODE_FRACTION).tolist()):
        for index, leverage in find_dominant_subjects(scores[:, mode]).items():
            descriptions[index] = (
                f"it is an outlier: it alone makes {leverage:.0%} of mode {mode + 1}, "
                f"which holds {model.shares[mode]:.0%} of the variance"
            )
    return dict(sorted(descriptions.items()))


def find_dominant_subjects(mode_scores: Array) -> dict[int, float]:
    """Return the fraction of a mode's variance that each dominant subject makes, by index.

    This is the generalised extreme Studentised deviate test (Rosner 1983), so outliers cannot mask each other.
    """
    count, squares = len(mode_scores), (mode_scores - mode_scores.mean()) ** 2
    order, leverages = np.argsort(-squares), squares / squares.sum() * count / (count - 1)
    dominant_count = 0
    for rank in range(count // _MIN_SUBJECT_COUNT):
        if leverages[order[rank]] < _MIN_LEVERAGE:
            break
        others = mode_scores[order[rank + 1 :]]
        standard_error = others.std(ddof=1) * np.sqrt(1 + 1 / len(others))
        deviation, tail = abs(mode_scores[order[rank]] - others.mean()), _DOMINANCE_ALPHA / (2 * count)
        # The normal quantile is a lower bound, which spares most builds the slow import of scipy.special.
        if deviation <= -NormalDist().inv_cdf(tail) * standard_error:
            continue
        if deviation > -scipy.special.stdtrit(len(others) - 1, tail) * standard_error:
            dominant_count = rank + 1
    return {index: float(leverages[index]) for index in order[:dominant_count].tolist()}
