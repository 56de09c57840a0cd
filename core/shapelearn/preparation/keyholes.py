"""Keyhole contours, which reach an inner boundary through a narrow channel (DICOM PS3.3 C.8.8.6)."""

import numpy as np

from shapelearn.shapes.arrays import Array, compute_box_diagonal

_MAX_CHANNEL_WIDTH = 0.005
"""As a fraction of the contour's diagonal."""
_MIN_CHANNEL_ASPECT = 4


def close_keyhole_channels(points: Array) -> Array | None:
    """Return `points` (count, 2) with both sides of each channel made coincident, or None if there is no keyhole."""
    tolerance = _MAX_CHANNEL_WIDTH * compute_box_diagonal(points)
    lengths = np.linalg.norm(np.roll(points, -1, axis=0) - points, axis=1)
    tails = np.flatnonzero(lengths > _MIN_CHANNEL_ASPECT * tolerance)
    heads = (tails + 1) % len(points)
    is_near = np.linalg.norm(points[tails, None] - points[heads], axis=2) <= tolerance
    outward, inward = np.nonzero(np.triu(is_near & is_near.T))
    if not len(outward):
        return points if _has_nested_loops(points, int(lengths[:-1].argmax()) + 1) else None
    closed = points.copy()
    closed[heads[inward]], closed[tails[inward]] = points[tails[outward]], points[heads[outward]]
    return closed


def _has_nested_loops(points: Array, split_index: int) -> bool:
    """Return whether the points before `split_index` wind once around those after it, or the reverse."""
    first, second = np.split(points @ [1, 1j], [split_index])
    for outer, inner in ((first, second), (second, first)):
        offsets = outer - inner[:: 1 + len(inner) // 16, None]
        winding_numbers = np.angle(np.roll(offsets, -1, axis=1) * offsets.conj()).sum(axis=1) / (2 * np.pi)
        if len(inner) >= 3 and (np.rint(abs(winding_numbers)) == 1).all():
            return True
    return False
