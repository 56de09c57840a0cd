"""A prior that favours the orientation in which shapes are stored, if they evidently have a common one.

Shape alone cannot determine the orientation of a nearly symmetric organ, but the scanner's axes can.
"""

import numpy as np

from shapelearn.shapes.arrays import Array, compute_principal_axes

_NEAR_ANGLE = {2: np.radians(20), 3: np.radians(30)}
_NEAR_PROBABILITY = {2: _NEAR_ANGLE[2] / np.pi, 3: (_NEAR_ANGLE[3] - np.sin(_NEAR_ANGLE[3])) / np.pi}
"""The probability that a uniformly random rotation is within `_NEAR_ANGLE`."""
_MIN_NEAR_FRACTION, _SIGNIFICANCE = 1 / 5, 0.01
_HALF_TURN_PENALTY = 0.6


def compute_rotation_angles(rotations: Array) -> Array:
    """Return the angles of `rotations` (..., 3, 3), in radians."""
    return np.asarray(np.arccos(((np.trace(rotations, axis1=-2, axis2=-1) - 1) / 2).clip(-1, 1)))


def compute_axial_angles(rotations: Array, points: Array) -> Array:
    """Return the angles of `rotations`, minimised over 180° flips about the principal axes of the centred `points`."""
    axes = compute_principal_axes(points).T
    flips = [np.eye(3), *(2 * np.outer(axis, axis) - np.eye(3) for axis in axes)]
    return np.asarray(np.min([compute_rotation_angles(rotations @ flip) for flip in flips], axis=0))


def find_prealigned_shapes(angles: Array, dim: int, axial_angles: Array | None = None) -> Array | None:
    """Return a mask of the shapes whose rotation `angles` to the reference are small.

    Return None if chance explains their number. The reference is among the shapes, and is not counted.
    If given, `axial_angles` from `compute_axial_angles` are tested instead, since a symmetric shape registers equally
    well in any of its flips.
    """
    is_near, other_count, probability = abs(angles) < _NEAR_ANGLE[dim], len(angles) - 1, _NEAR_PROBABILITY[dim]
    evidence, probability = (
        (is_near, probability)
        if axial_angles is None
        else (axial_angles < _NEAR_ANGLE[dim], probability * 2 ** (dim - 1))
    )
    near_fraction = (evidence.sum() - 1) / max(other_count, 1)
    if near_fraction < _MIN_NEAR_FRACTION:
        return None
    # Chernoff's bound on the binomial tail.
    tail_exponent = other_count * sum(
        a * np.log(a / b) for a, b in ((near_fraction, probability), (1 - near_fraction, 1 - probability)) if a > 0
    )
    return is_near if tail_exponent > -np.log(_SIGNIFICANCE) else None


def compute_rotation_penalty(angles: Array) -> Array:
    """Return the factor on the squared mismatch for a rotation by `angles` from the stored orientation."""
    return np.asarray(1 + _HALF_TURN_PENALTY * abs(np.sin(angles / 2)))
