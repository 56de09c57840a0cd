"""The alignment and overlay of a study's shapes, as plain arrays for a display."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shapelearn.alignment.icp import compute_signed_axes
from shapelearn.alignment.procrustes import align_shapes
from shapelearn.compute.progress import iterate_with_progress
from shapelearn.compute.threads import using_threads
from shapelearn.model.rigid_registration import register_surfaces
from shapelearn.shapes import Shape
from shapelearn.shapes.arrays import Array, make_uniform_weights
from shapelearn.shapes.cells import compute_point_weights
from shapelearn.study.study import Study


def compute_display_rotation(points: Array) -> Array:
    """Return the rotation that makes a surface's longest axis vertical and its shortest the view direction.

    For an outline, return the identity.
    """
    if points.shape[1] == 2:
        return np.eye(2)
    return compute_signed_axes(points - points.mean(axis=0))[:, [1, 2, 0]]


def compute_centroid(shape: Shape) -> Array:
    """Return the centroid of `shape`, weighted by length or area."""
    return np.asarray(compute_point_weights(shape.points, shape.cells) @ shape.points)


@dataclass(frozen=True, eq=False)
class DisplayAlignment:
    reference: str
    rotations: Mapping[str, Array]
    """For each included shape, the rotation that aligns it with the reference after `compute_display_rotation`."""


@using_threads(None)
def compute_display_alignment(study: Study) -> DisplayAlignment:
    """Return the rotations of the current model, or those of the initial alignment if there is no model."""
    if run := study.find_latest_run():
        result = study.result(run)
        names, reference, rotations = result.names, run.reference, result.poses.rotations
    elif study.method.uses_template:
        config = study.get_run_config()
        surfaces = [study.subjects[name].shape for name in config.names]
        rotations, index, _ = register_surfaces(surfaces, np.empty((len(surfaces), 0, 3)), config.reference_index)
        names, reference = config.names, config.names[index]
    elif not study.method.has_cells:
        reference = study.reference or study.sparse.find_typical_example()
        names, rotations = (reference,), np.eye(study.dim)[None]
    else:
        problem = study.parameterise_shapes()
        initialisation, names = study.preprocessing.get_initialisation(problem), problem.config.names
        points = problem.domain.compute_points(initialisation.uniform_sampling.domain_coords)
        reference = names[initialisation.reference]
        rotations = align_shapes(points, make_uniform_weights(points), True, initialisation.reference).rotations
    if study.has_images:
        return DisplayAlignment(reference, dict.fromkeys(study.names, np.eye(study.dim)))
    return DisplayAlignment(
        reference,
        dict(zip(names, rotations @ compute_display_rotation(study.subjects[reference].shape.points), strict=True)),
    )


def build_overlay_segments(study: Study, rotations: Mapping[str, Array]) -> dict[str, Array]:
    """Return centred, rotated segments (count, 2, dim) for each shape: an outline, or a surface's three sections."""
    segments = {}
    for name in iterate_with_progress("Overlaying", rotations):
        shape = study.subjects[name].shape
        points = (shape.points - compute_centroid(shape)) @ rotations[name]
        if study.dim == 2:
            segments[name] = points[shape.cells]
        else:
            segments[name] = np.concatenate([_compute_plane_section(points, shape.cells, axis) for axis in range(3)])
    return segments


def _compute_plane_section(points: Array, faces: Array, axis: int) -> Array:
    """Return the segments (count, 2, 3) in which the plane through the origin, normal to `axis`, cuts the mesh."""
    is_above = (points[:, axis] > 0)[faces]
    face_indices, corner_indices = np.nonzero(is_above != np.roll(is_above, -1, axis=1))
    starts, ends = points[faces[face_indices, corner_indices]], points[faces[face_indices, (corner_indices + 1) % 3]]
    return np.asarray(starts + (ends - starts) * (starts[:, [axis]] / (starts - ends)[:, [axis]])).reshape(-1, 2, 3)
