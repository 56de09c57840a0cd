"""Projection of shapes of unit size onto the tangent space at their mean.

Such shapes lie on a sphere, so a group that varies more has a shorter mean vector. A test would take that for a
difference in mean shape.
"""

import numpy as np

from shapelearn.model import ShapeModel
from shapelearn.shapes.arrays import Array


def _compute_radial_axis(model: ShapeModel) -> tuple[Array, Array]:
    """Return the mean at unit size (points, dim), and each mode's component along it: zero if size is kept."""
    axis = model.mean / np.sqrt(model.weights @ (model.mean**2).sum(axis=1))
    if model.size is None:
        return axis, np.zeros(len(model.modes))
    return axis, np.tensordot(model.modes, axis * model.weights[:, None], 2)


def project_scores(model: ShapeModel, scores: Array) -> Array:
    """Return scores (rows, modes) whose distances from each other are those in the tangent space."""
    components = _compute_radial_axis(model)[1]
    # The axis need not lie in the span of the modes. This is the square root of I - outer(components, components).
    factor = 1 / (1 + np.sqrt(max(1 - components @ components, 0)))
    return np.asarray(scores - factor * np.outer(scores @ components, components))


def project_displacements(model: ShapeModel, scores: Array, displacements: Array, normals: Array) -> Array:
    """Return the `displacements` (rows, points) along `normals` of shapes with `scores`, in the tangent space."""
    axis, components = _compute_radial_axis(model)
    return np.asarray(displacements - np.outer(scores @ components, (axis * normals).sum(axis=1)))
