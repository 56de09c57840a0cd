"""Transfer points between shapes through a correspondence that has triangles but no domain."""

import numpy as np

from shapelearn.alignment.procrustes import find_nearest_rotations
from shapelearn.shapes import Shape
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.closest_point import find_closest_points
from shapelearn.shapes.projection import project_onto_shape


def transfer_through_cells(
    points: Array, cells: Array, source: int, queries: Array, targets: dict[int, Shape]
) -> Array:
    """Return the positions (targets, queries, 3) that correspond to `queries` (queries, 3) on the shape `source`.

    `targets` holds the shapes to transfer to, by their index in `points` (shapes, points, 3).
    """
    locations = find_closest_points(points[source], cells, queries)
    # Detail that is finer than the template, such as the tip of a process, is kept as an offset from it.
    offsets = queries - locations.interpolate_values(points[source], cells)
    source_points, transferred = points[source] - points[source].mean(axis=0), []
    for index, shape in targets.items():
        rotation = find_nearest_rotations(source_points.T @ points[index])
        scale = np.sqrt(points[index].var(axis=0).sum() / source_points.var(axis=0).sum())
        positions = locations.interpolate_values(points[index], cells) + scale * offsets @ rotation
        transferred.append(project_onto_shape(shape, positions))
    return np.array(transferred)
