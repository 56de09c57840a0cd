"""A model's reconstruction of a new shape, and its distance from that shape."""

from dataclasses import dataclass

import numpy as np

from shapelearn.alignment.parts import PartLayout
from shapelearn.model import ShapeModel
from shapelearn.shapes import Shape
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import compute_point_weights
from shapelearn.shapes.closest_point import compute_distances_to_mesh


@dataclass(frozen=True, eq=False)
class Reconstruction:
    points: Array
    """(points, dim): the model's instance, in the shape's own coordinates."""
    scores: Array
    """The scores on all the modes, including any that `points` does not use."""
    aligned: Array
    """(points, dim): the corresponded points, in the model's frame."""
    scale: float
    """The factor from the shape's units to the model's."""


def reconstruct_points(
    model: ShapeModel, points: Array, mode_count: int, layout: PartLayout | None = None
) -> Reconstruction:
    """Reconstruct corresponded `points` (points, dim) from the leading modes. `layout` poses each part separately."""
    arranged = layout.arrange_parts(points[None]) if layout else points[None]
    pose, scores = model.compute_poses(arranged), model.project(arranged[0])
    instance = pose.undo(model.shape(scores[:mode_count])[None])[0]
    if layout:
        parts = zip(layout.compute_part_poses(points[None]), layout.point_slices, strict=True)
        instance = np.concatenate([part_pose.undo(instance[None, point_slice])[0] for part_pose, point_slice in parts])
    return Reconstruction(instance, scores, pose.apply(arranged)[0], pose.scales[0])


def compute_fit_distances(model: ShapeModel, instance: Array, shape: Shape) -> tuple[Array, float, float]:
    """Return the distance from each point of `instance` to `shape`, their root mean square, and that in reverse."""
    to_shape = compute_distances_to_mesh(shape.points, shape.cells, instance)
    to_model = compute_distances_to_mesh(instance, model.cells, shape.points)
    shape_weights = compute_point_weights(shape.points, shape.cells)
    return to_shape, float(np.sqrt(model.weights @ to_shape**2)), float(np.sqrt(shape_weights @ to_model**2))
