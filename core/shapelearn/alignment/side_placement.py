"""Classification of left and right by stored position and orientation, for shapes too variable to classify by form.

Paired organs that share a frame of reference lie on either side of the midline, and tilt opposite ways. Such a split
is accepted only if each group's form resembles the mirror image of the other's.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from shapelearn.alignment.chirality import FitFunction, compute_chirality_scores, sample_indices
from shapelearn.shapes.arrays import Array

_MIN_GROUP_SIZE = 3
_MIN_SEPARATION = 4.5
"""The distance between two groups' means, in pooled standard deviations. Splitting a uniform sample gives 3.5."""
_MIN_TILT = 0.15
"""The correlation of x with another axis. Less is an asymmetry of form, and no evidence of pose."""
_MIN_T_STATISTIC = 2.0
_MIN_CLEAR_SCORE = 0.3
_MAX_TESTED_COUNT = 24


def find_mirrored_group(point_sets: Sequence[Array], shapes: Array, mirrors: Array, fit: FitFunction) -> Array:
    """Return a mask of the shapes of the rarer side. `point_sets` are as stored, and the rest is as `fit` takes it."""
    masks = (mask for mask in _split_by_placement(point_sets) if _is_mirrored_group(shapes, mirrors, fit, mask))
    return next(masks, np.zeros(len(shapes), bool))


def _split_by_placement(point_sets: Sequence[Array]) -> Iterator[Array]:
    """Yield a mask of the smaller group for each clear split of the shapes, whose `point_sets` are as stored."""
    mask = _split_in_two(np.array([points[:, 0].mean() for points in point_sets]))
    if mask is not None:
        yield mask
    covariances = np.array([np.cov(points.T) for points in point_sets])
    variances = np.diagonal(covariances, axis1=1, axis2=2)
    tilts = covariances[:, 0, 1:] / np.sqrt(variances[:, :1] * variances[:, 1:] + 1e-300)
    for tilt in tilts.T:
        mask = _split_in_two(tilt)
        if mask is not None and tilt[mask].mean() * tilt[~mask].mean() < -(_MIN_TILT**2):
            yield mask


def _split_in_two(values: Array) -> Array | None:
    """Return a mask of the smaller of the two clusters with the least variance, or None if they are not distinct."""
    count, ordered = len(values), np.sort(values - values.mean())
    if count < 2 * _MIN_GROUP_SIZE:
        return None
    sizes = np.arange(_MIN_GROUP_SIZE, count - _MIN_GROUP_SIZE + 1)
    differences = -ordered.cumsum()[sizes - 1] * count / (sizes * (count - sizes))
    between_sums = differences**2 * sizes * (count - sizes) / count
    best = between_sums.argmax()
    if differences[best] ** 2 <= _MIN_SEPARATION**2 * (ordered @ ordered - between_sums[best]) / (count - 2):
        return None
    mask = values - values.mean() < ordered[sizes[best]]
    return mask if 2 * mask.sum() <= count else ~mask


def _is_mirrored_group(shapes: Array, mirrors: Array, fit: FitFunction, mask: Array) -> bool:
    """Return whether the `shapes` in `mask` and the others each match the other group's mean better when mirrored."""
    # Elongated shapes in random poses split by tilt too. A few fits dismiss those that plainly have one chirality.
    screened = np.flatnonzero(mask)[:_MIN_GROUP_SIZE]
    if compute_chirality_scores(shapes[screened], mirrors[screened], fit, shapes[~mask][0]).min() > _MIN_CLEAR_SCORE:
        return False
    statistics = []
    for group in (mask, ~mask):
        others, tested_indices = shapes[~group], np.flatnonzero(group)[:_MAX_TESTED_COUNT]
        others = others[sample_indices(len(others))]
        template = fit(others, fit(others, others[0])[1].mean(axis=0))[1].mean(axis=0)
        scores = compute_chirality_scores(shapes[tested_indices], mirrors[tested_indices], fit, template)
        statistics.append(-scores.mean() / (scores.std(ddof=1) / np.sqrt(len(scores)) + 1e-2))
    return bool(min(statistics) > 0 and np.mean(statistics) > _MIN_T_STATISTIC)
