"""Fitting of a fixed model's points to a new shape."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import isotonic_regression
from scipy.spatial import KDTree

from shapelearn.model.fit_initialisation import initialise_curve_fit, initialise_surface_fit
from shapelearn.model.matching import NORMAL_LENGTH, PAIR_COUNT, SAMPLE_COUNT, ModelMatcher
from shapelearn.model.oriented_points import OrientedPoints, sample_oriented_points
from shapelearn.model.rigid_registration import register_outlines, register_shapes
from shapelearn.shapes import Assembly, Curve, Shape, Surface, UnrepairedSurface
from shapelearn.shapes.arrays import Array, normalise_vectors
from shapelearn.shapes.cells import compute_cell_vectors, compute_point_normals
from shapelearn.shapes.closest_point import find_closest_points

_ITERATIONS_BY_DIM = {2: 30, 3: 14}
_SMOOTHING_PASSES = (24, 8, 2, 0)


@dataclass(frozen=True, eq=False)
class FittedPoints:
    points: Array
    """The model's points, on the shape and in its coordinates."""
    fractions: Array | None = None
    """For an outline, the arc-length fraction of each point. The sequence is monotonic."""
    folded_fraction: float = 0.0
    """For a surface, the fraction of the triangles that the projection flipped."""


def fit_model_points(
    matcher: ModelMatcher, shape: Shape, prefer_stored: bool = False, has_relative_pose: bool = True
) -> FittedPoints:
    """Match the model to the complete `shape`, then project its points onto `shape`.

    With `prefer_stored`, the stored orientation resolves an ambiguous pose. With `has_relative_pose`, the rotation of
    a whole assembly determines that of each part.
    """
    assert isinstance(shape, Curve | Surface | UnrepairedSurface | Assembly)
    if not isinstance(shape, Assembly):
        return _fit_part(matcher, shape, prefer_stored, None)
    rotation = (
        register_shapes([shape.replace_geometry(matcher.model.mean, matcher.model.cells), shape], 0)[1]
        if has_relative_pose
        else None
    )
    fitted_parts = [
        _fit_part(part_matcher, part, prefer_stored, rotation)
        for part_matcher, part in zip(matcher.parts, shape.parts.values(), strict=True)
    ]
    fractions = [fitted.fractions for fitted in fitted_parts if fitted.fractions is not None]
    folded_fraction = max(fitted.folded_fraction for fitted in fitted_parts)
    return FittedPoints(
        np.concatenate([fitted.points for fitted in fitted_parts]),
        np.concatenate(fractions) if fractions else None,
        folded_fraction,
    )


def _fit_part(
    matcher: ModelMatcher, shape: Curve | Surface | UnrepairedSurface, prefer_stored: bool, rotation: Array | None
) -> FittedPoints:
    """Fit the model to one part. `rotation` aligns `shape` to the model, if it is known."""
    if isinstance(shape, Curve):
        return _fit_curve(matcher, shape, initialise_curve_fit(matcher, shape, prefer_stored, rotation)[0])
    samples = sample_oriented_points(shape.points, shape.cells, SAMPLE_COUNT, PAIR_COUNT)
    starts = initialise_surface_fit(matcher, samples, prefer_stored, rotation)[0]
    match = min(
        (matcher.match_shape(samples, start, _ITERATIONS_BY_DIM[3], is_complete=True) for start in starts),
        key=lambda candidate: candidate.cost,
    )
    return _project_onto_surface(match.points, matcher.model.cells, shape)


def compute_rigid_mismatch(matcher: ModelMatcher, shape: Shape) -> float:
    """Return the mismatch between `shape` and the model's mean after rigid registration, for ranking shapes."""
    if isinstance(shape, Curve):
        return initialise_curve_fit(matcher, shape, False)[1]
    if isinstance(shape, Assembly) and shape.points.shape[1] == 2:
        return float(register_outlines([shape], shape.replace_geometry(matcher.model.mean, matcher.model.cells))[1][0])
    return initialise_surface_fit(
        matcher, sample_oriented_points(shape.points, shape.cells, SAMPLE_COUNT, PAIR_COUNT), False
    )[1]


def _project_onto_surface(points: Array, cells: Array, surface: Surface | UnrepairedSurface) -> FittedPoints:
    """Project `points` onto `surface`, smoothing the displacements from coarse to fine to preserve neighbourhoods."""
    adjacency = sparse.csr_array((np.ones(cells.size), (cells.ravel(), np.roll(cells, 1, axis=1).ravel())))
    adjacency = adjacency + sparse.eye_array(len(points))
    averaging, initial_normals = (
        (sparse.diags_array(1 / adjacency.sum(axis=1)) @ adjacency).tocsr(),
        compute_cell_vectors(points, cells),
    )
    for pass_count in _SMOOTHING_PASSES:
        displacements = (
            find_closest_points(surface.points, surface.cells, points).interpolate_values(surface.points, surface.cells)
            - points
        )
        for _ in range(pass_count):
            displacements = averaging @ displacements
        points = points + displacements
    return FittedPoints(
        points, folded_fraction=float(((initial_normals * compute_cell_vectors(points, cells)).sum(axis=1) < 0).mean())
    )


def _fit_curve(matcher: ModelMatcher, curve: Curve, starts: list[Array]) -> FittedPoints:
    cells = matcher.model.cells
    direction = np.sign(starts[0][-1] - starts[0][0])
    samples = sample_oriented_points(curve.points, curve.cells, SAMPLE_COUNT, PAIR_COUNT)
    # In an imported clockwise correspondence, the cells are directed against the order of the points.
    winding = np.sign(cells[0, 1] - cells[0, 0])
    samples, ends = OrientedPoints(samples.points, direction * winding * samples.normals), starts[0][[0, -1]].round()
    matches = [
        matcher.match_shape(
            samples,
            curve.interpolate_points(start),
            _ITERATIONS_BY_DIM[2],
            True,
            None if curve.closed else curve.interpolate_points(ends),
        )
        for start in starts
    ]
    match, start = min(zip(matches, starts, strict=True), key=lambda pair: pair[0].cost)
    normal_length = NORMAL_LENGTH * matcher.radius / match.pose.scales[0]
    fitted = OrientedPoints(match.points, normalise_vectors(compute_point_normals(match.points, cells)))
    closest = curve.find_closest_fractions(
        samples.points[KDTree(samples.to_features(normal_length)).query(fitted.to_features(normal_length))[1]]
    )
    if curve.closed:
        closest -= np.round(closest - start)
        unwrapped = np.r_[direction * closest - 1, direction * closest, direction * closest + 1]
        ordered = direction * isotonic_regression(unwrapped).x[len(start) : -len(start)]
    else:
        ordered = direction * isotonic_regression(direction * np.r_[ends[0], closest[1:-1], ends[1]]).x
        ordered[[0, -1]] = ends
    # A small multiple of the start separates the points that the isotonic regression made equal.
    fractions = 0.999 * ordered + 0.001 * start
    return FittedPoints(curve.interpolate_points(fractions), fractions)
