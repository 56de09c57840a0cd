"""Rigid registration, without correspondence, of shapes of any topology and number of parts."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from shapelearn.alignment import chirality, icp
from shapelearn.alignment.medoid import find_typical_surface
from shapelearn.alignment.orientation_prior import compute_axial_angles, compute_rotation_angles, find_prealigned_shapes
from shapelearn.compute.progress import Stage
from shapelearn.compute.threads import map_with_progress
from shapelearn.model.matching import PAIR_COUNT, SAMPLE_COUNT
from shapelearn.model.oriented_points import sample_oriented_points
from shapelearn.shapes import Curve, Shape
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.assembly import get_parts
from shapelearn.shapes.cells import compute_point_weights

_CURVE_POINT_COUNT, _ANGLE_COUNT = 64, 90


def register_shapes(shapes: Sequence[Shape], reference: int) -> Array:
    """Return the rotations (shapes, dim, dim) that align each of `shapes` to the one at index `reference`."""
    if shapes[0].points.shape[1] == 2:
        angles = register_outlines(shapes, shapes[reference])[0]
        return np.array([[np.cos(angles), np.sin(angles)], [-np.sin(angles), np.cos(angles)]]).transpose(2, 0, 1)
    # The centroids of the parts act as landmarks, which penalises poses that swap two parts.
    centres = np.array(
        [
            [compute_point_weights(part.points, part.cells) @ part.points for part in get_parts(shape).values()]
            for shape in shapes
        ]
    )
    landmarks = centres if centres.shape[1] > 1 else centres[:, :0]
    return register_surfaces(shapes, landmarks, reference)[0]


def register_surfaces(shapes: Sequence[Shape], landmarks: Array, reference: int | None) -> tuple[Array, int, bool]:
    """Return rotations (shapes, 3, 3) onto the reference, its index, and whether they favour the stored orientation.

    `landmarks` (shapes, landmarks, 3) are NaN where missing. `reference` defaults to the medoid.
    """
    features = sample_surface_features(shapes)
    clouds = icp.normalise_clouds(features, features)
    reference = find_typical_surface(clouds) if reference is None else reference
    landmark_points = icp.normalise_clouds(np.pad(landmarks, ((0, 0), (0, 0), (0, 3))), features)[..., :3]
    register = partial(icp.register_clouds, clouds, clouds[reference], landmark_points, landmark_points[reference])
    rotations = register()[0]
    prealigned_mask = find_prealigned_shapes(
        compute_rotation_angles(rotations), 3, compute_axial_angles(rotations, clouds[reference, :, :3])
    )
    if prealigned_mask is None:
        return rotations, reference, False
    return register(prefer_stored=True)[0], reference, True


def sample_surface_features(shapes: Sequence[Shape]) -> Array:
    """Return uniformly sampled positions and normals (shapes, points, 6), as `icp.normalise_clouds` takes them."""
    samples = map_with_progress(
        Stage.ALIGNING,
        lambda shape: sample_oriented_points(shape.points, shape.cells, SAMPLE_COUNT, PAIR_COUNT),
        shapes,
    )
    return np.array([sample.select_points(slice(PAIR_COUNT)).to_features(1) for sample in samples])


def register_outlines(shapes: Sequence[Shape], target: Shape) -> tuple[Array, Array]:
    """Return the angle that rotates each of the 2D `shapes` onto `target`, and the squared residual mismatch."""
    values, target_values = np.array([_standardise_outlines(shape) for shape in shapes]), _standardise_outlines(target)
    overlaps = []
    for index, part in enumerate(get_parts(target).values()):
        directions = np.stack([values[:, index], values[:, index, ::-1]], axis=1)
        correlations = np.fft.ifft(np.fft.fft(directions) * np.fft.fft(target_values[index]).conj()).conj()
        overlaps.append(
            correlations[..., : None if isinstance(part, Curve) and part.closed else 1].reshape(len(shapes), -1)
        )
    angles = np.arange(_ANGLE_COUNT) * 2 * np.pi / _ANGLE_COUNT
    scores = np.array(
        [sum((overlap * np.exp(-1j * angle)).real.max(axis=1) for overlap in overlaps) for angle in angles]
    )
    return angles[scores.argmax(axis=0)], 1 - scores.max(axis=0) ** 2


def find_mirrored_outlines(shapes: Sequence[Shape], reference: int) -> Array:
    """Return a mask of the 2D `shapes` that appear to be mirror images of the rest."""
    mismatches, mirror_mismatches = (
        register_outlines(variant, shapes[reference])[1]
        for variant in (shapes, [shape.make_mirror_image() for shape in shapes])
    )
    return chirality.find_mirrored_by_mismatch(mismatches, mirror_mismatches, reference)


def _standardise_outlines(shape: Shape) -> Array:
    """Return uniform samples (parts, points) as complex numbers, jointly centred and scaled to unit norm."""
    curves = [part for part in get_parts(shape).values() if isinstance(part, Curve)]
    values = np.array(
        [curve.interpolate_points(np.linspace(0, 1, _CURVE_POINT_COUNT, endpoint=not curve.closed)) for curve in curves]
    ) @ [1, 1j]
    return np.asarray((values - values.mean()) / np.linalg.norm(values - values.mean()))
