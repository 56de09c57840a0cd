"""Intervals of a contour stack in which the structure is absent, as opposed to merely not traced."""

from itertools import pairwise

import numpy as np

from shapelearn.shapes import Curve
from shapelearn.shapes.arrays import Array

_LONG_RATIO, _JUMP_RATIO = 1.5, 4.5
"""Interval lengths, over the usual spacing, at which a slice may be missing and at which several must be."""
_STRAY_RADIUS_FRACTION = 0.3
_SIMILAR_RADIUS_RATIO = 1.4
_MIN_SPARSE_INTERVALS = 3
"""This many consecutive long intervals of similar length are a region that was traced at a coarser spacing."""


def get_usual_spacing(heights: Array) -> float:
    """Return the lower median of the intervals between `heights`."""
    return float(np.quantile(np.diff(heights), 0.5, method="lower"))


def split_at_gaps(slices: list[list[Curve]], centres: Array, heights: Array) -> tuple[list[slice], list[str]]:
    """Return the index ranges of the contiguous runs of `slices`, and a warning for each jump that is interpolated."""
    intervals, spacing = np.diff(heights), get_usual_spacing(heights)
    radii = np.sqrt([sum(abs(outline.signed_area) for outline in outlines) / np.pi for outlines in slices])
    extents = np.array(
        [
            max(np.linalg.norm(outline.points - centre, axis=1).max() for outline in outlines)
            for outlines, centre in zip(slices, centres, strict=True)
        ]
    )
    shifts = np.linalg.norm(np.diff(centres, axis=0), axis=1)
    is_disjoint = shifts > extents[:-1] + extents[1:]
    # A thin oblique structure is disjoint from slice to slice too, but at a steady slope.
    is_gap = is_disjoint & (shifts > _JUMP_RATIO * np.median(shifts / intervals) * intervals) & (shifts > 2 * intervals)
    is_long = (intervals > _LONG_RATIO * spacing) & ~_find_sparse_intervals(intervals, spacing)
    bounds = np.r_[0, np.flatnonzero(is_long) + 1, len(slices)]
    warnings = []
    for start, index, stop in zip(bounds, bounds[1:], bounds[2:], strict=False):
        interval = intervals[index - 1]
        sides = np.arange(start, index)[::-1], np.arange(index, stop)
        is_tapered = [_is_tapered(radii[side], heights[side], interval) for side in sides]
        is_stray = [radii[side].max() < _STRAY_RADIUS_FRACTION * radii.max() for side in sides]
        smaller, larger = sorted(radii[index - 1 : index + 1])
        is_similar = larger < _SIMILAR_RADIUS_RATIO * smaller and not is_disjoint[index - 1]
        ends_at_stray = (is_tapered[0] and is_stray[1]) or (is_tapered[1] and is_stray[0])
        local_spacing = max(spacing, *(np.ptp(heights[side[:2]]) for side in sides))
        if all(is_tapered) or (ends_at_stray and not is_similar):
            is_gap[index - 1] = True
        elif interval > _JUMP_RATIO * local_spacing:
            if is_similar and interval < 2 * smaller and not any(is_tapered):
                low, high = heights[index - 1 : index + 1]
                warnings.append(
                    f"it has no contour between {low:.6g} and {high:.6g}; the surface is interpolated there"
                )
            else:
                is_gap[index - 1] = True
    return [slice(*ends) for ends in pairwise([0, *(np.flatnonzero(is_gap) + 1).tolist(), len(slices)])], warnings


def _find_sparse_intervals(intervals: Array, spacing: float) -> Array:
    is_sparse = np.zeros(len(intervals), bool)
    for start in range(len(intervals) - _MIN_SPARSE_INTERVALS + 1):
        window = slice(start, start + _MIN_SPARSE_INTERVALS)
        is_sparse[window] |= intervals[window].min() > max(_LONG_RATIO * spacing, intervals[window].max() / 2.5)
    return is_sparse


def _is_tapered(radii: Array, heights: Array, distance: float) -> bool:
    """Return whether the radius, extrapolated from the first two entries, reaches 0 within `distance`."""
    return len(radii) > 1 and bool((radii[1] - radii[0]) * distance > radii[0] * abs(heights[1] - heights[0]))
