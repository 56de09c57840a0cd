"""Marginal models of the parts of a multi-part model."""

from dataclasses import replace

import numpy as np

from shapelearn.model.shape_model import ShapeModel, learn_model
from shapelearn.shapes.arrays import Array


def extract_part_model(full_model: ShapeModel, point_slice: slice, cells: Array) -> ShapeModel:
    """Return the model of one part, learnt from instances along each mode so that alignment removes its pose."""
    displacements = full_model.modes[:, point_slice] * full_model.deviations[:, None, None]
    shapes = full_model.mean[point_slice] + np.concatenate(
        [np.zeros((1, *displacements.shape[1:])), displacements, -displacements]
    )
    model = learn_model(shapes, cells, full_model.size is not None)
    return replace(model, variances=model.variances * len(displacements)).truncate(len(displacements))
