"""Reconstruction of a closed surface from a stack of contours (after Davies 2002, §11.1.1).

The signed distance fields of the slices are interpolated, instead of connecting their points. That needs no matching of
start points or directions, caps contours of any form, and gives uniform triangles at any slice spacing.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from shapelearn.compute.jit import compile_kernel
from shapelearn.errors import InvalidShapeError
from shapelearn.preparation.components import SIDES
from shapelearn.preparation.distances import compute_max_distance
from shapelearn.preparation.isosurface import extract_isosurface
from shapelearn.preparation.keyholes import close_keyhole_channels
from shapelearn.preparation.meshes import build_surface_from_mesh
from shapelearn.preparation.outlines import estimate_closure, validate_trace
from shapelearn.preparation.repair_options import DEFAULT_REPAIR_OPTIONS, RepairOptions
from shapelearn.preparation.result import PreparedShape, Repair
from shapelearn.preparation.slice_shifts import describe_shift_repairs, describe_shift_warnings, estimate_slice_shifts
from shapelearn.preparation.slices import estimate_slice_normal, group_by_slice, is_flat
from shapelearn.preparation.smoothing import smooth_surface
from shapelearn.preparation.stack_gaps import get_usual_spacing, split_at_gaps
from shapelearn.shapes import Curve, Surface
from shapelearn.shapes.arrays import Array, make_read_only, normalise_vectors
from shapelearn.shapes.file_contents import Mesh

# The grid's cells are sized so that about this many of their faces would cover the surface.
_CELLS_ON_SURFACE = 3000
_MAX_CELLS_PER_SIDE = 256
_REFINEMENT_FACTORS = (1, 2, 4)
"""The grid is refined until the surface is within one cell of every contour."""
_MIN_CLOSURE_TEST_POINTS = 8


def build_surface_from_contours(
    contours: Sequence[Array], options: RepairOptions = DEFAULT_REPAIR_OPTIONS, space: str = ""
) -> PreparedShape[Surface]:
    """Return the surface through parallel closed `contours` (points, 3), capped half a slice beyond the ends.

    A slice may have several contours, and one inside another is a hole. A gap in the stack separates components.
    """
    if not all(np.isfinite(contour).all() for contour in contours):
        raise InvalidShapeError("some coordinates are not finite numbers")
    valid_contours = [contour for contour in contours if len(np.unique(contour, axis=0)) >= 3]
    warnings = []
    if len(valid_contours) < len(contours):
        warnings.append(f"{len(contours) - len(valid_contours)} of its contours had under 3 points and were left out")
    frame, heights, slices = _arrange_slices(valid_contours, warnings)
    centres = np.array([_compute_centroid(outlines) for outlines in slices])
    runs, gap_warnings = split_at_gaps(slices, centres, heights)
    warnings += gap_warnings
    shift_repairs: tuple[Repair, ...] = ()
    if options.align_slices is not False:
        areas = np.array([sum(abs(outline.signed_area) for outline in outlines) for outlines in slices])
        shifts = np.vstack([estimate_slice_shifts(centres[run], heights[run], areas[run]) for run in runs])
        if options.align_slices:
            slices = [
                [outline.replace_points(outline.points - shift) for outline in outlines]
                for outlines, shift in zip(slices, shifts, strict=True)
            ]
            centres, shift_repairs = centres - shifts, describe_shift_repairs(shifts)
        elif all(len(outlines) == 1 for outlines in slices):
            warnings += describe_shift_warnings(shifts, areas)
    if shift_repairs:
        valid_contours = [
            np.insert(outline.points, 2, z, axis=1) @ frame
            for outlines, z in zip(slices, heights, strict=True)
            for outline in outlines
        ]
    else:
        valid_contours = [loop for contour in valid_contours for loop in _split_by_slice(contour, frame[2], heights)]
        valid_contours.sort(key=lambda loop: loop[0] @ frame[2])

    spacing = get_usual_spacing(heights)
    for refinement in _REFINEMENT_FACTORS:
        meshes, cell_sizes = zip(
            *(_mesh_run(slices[run], centres[run], heights[run], spacing, refinement) for run in runs), strict=True
        )
        offsets = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
        faces = np.vstack([mesh.faces + offset for mesh, offset in zip(meshes, offsets, strict=False)])
        unsmoothed = build_surface_from_mesh(
            Mesh(np.vstack([mesh.vertices for mesh in meshes]) @ frame, faces), options, space
        )
        surface = unsmoothed.shape.replace_points(smooth_surface(unsmoothed.shape, passes=4))
        run_index = _find_run(runs, heights, surface.vertices @ frame[2])
        retained = [loop for loop in valid_contours if _find_run(runs, heights, loop @ frame[2]) == run_index]
        max_error, cell_size = _compute_contour_error(np.vstack(retained), surface), cell_sizes[run_index]
        if max_error <= cell_size or options.component in SIDES:
            break
    if max_error > 2 * cell_size and options.component not in SIDES:
        warnings.append(f"the surface misses fine detail of the contours, by up to {max_error:.3g}")
    repairs, loops = (*shift_repairs, *unsmoothed.repairs), tuple(map(make_read_only, retained))
    return replace(unsmoothed, shape=surface, repairs=repairs, warnings=tuple(warnings), contours=loops)


def _find_run(runs: list[slice], heights: Array, point_heights: Array) -> int:
    """Return the index of the run that holds the slice nearest to the mean of `point_heights`."""
    slice_index = abs(heights - point_heights.mean()).argmin()
    return next(index for index, run in enumerate(runs) if slice_index < run.stop)


def _mesh_run(
    slices: list[list[Curve]], centres: Array, heights: Array, spacing: float, refinement: float
) -> tuple[Mesh, float]:
    """Return the closed mesh of one run of slices, and its cell size. A single slice is `spacing` thick."""
    if len(slices) == 1:
        slices, centres, heights = [*slices, *slices], centres[[0, 0]], heights + spacing * np.array([-0.25, 0.25])
    # Contours are blended about their centres, so that those of a slanting shape need not overlap.
    # A centre jumps where a branch begins, so a stack with branches is blended without centring.
    if any(len(outlines) > 1 for outlines in slices):
        centres = np.broadcast_to(centres.mean(axis=0), centres.shape)
    return _blend_slices(slices, centres, heights, refinement)


def _split_by_slice(points: Array, normal: Array, heights: Array) -> list[Array]:
    nearest = abs((points @ normal)[:, None] - heights).argmin(axis=1)
    return [points[nearest == level] for level in np.unique(nearest)]


def _arrange_slices(contours: list[Array], warnings: list[str]) -> tuple[Array, Array, list[list[Curve]]]:
    """Return the stack's frame (3, 3), the heights of the slices in it, and each slice's outlines."""
    points = np.vstack([np.empty((0, 3)), *contours])
    if is_flat(points):
        raise InvalidShapeError("a contour stack needs at least 2 slices of 3 or more points")
    frame, contour_indices = _compute_frame(points), np.repeat(np.arange(len(contours)), list(map(len, contours)))
    heights, slices = [], []
    for indices in group_by_slice(points):
        height = (points[indices] @ frame[2]).mean()
        heights.append(height)
        loops = [
            points[indices[contour_indices[indices] == contour_index]] @ frame[:2].T
            for contour_index in np.unique(contour_indices[indices])
        ]
        slices.append(_make_slice_outlines(loops, height))
        if any(
            len(loop) > _MIN_CLOSURE_TEST_POINTS and estimate_closure(Curve(loop, closed=False)) is False
            for loop in loops
        ):
            warnings.append(f"the contour at {height:.6g} is open, perhaps truncated; a line closed it")
    return frame, np.array(heights), slices


def _compute_contour_error(points: Array, surface: Surface) -> float:
    # A contour that strays from the surface does so over a run of points, so a sample finds it.
    return compute_max_distance(points[:: 1 + len(points) // 500], surface)


def _compute_frame(points: Array) -> Array:
    """Return an orthonormal basis as rows, of which the last is normal to the slices."""
    normal = estimate_slice_normal(points)
    tangent = normalise_vectors(np.cross(normal, np.eye(3)[np.abs(normal).argmax() - 2]))
    return np.array([np.cross(tangent, normal), tangent, normal])


def _make_slice_outlines(loops: list[Array], height: float) -> list[Curve]:
    try:
        outlines = [_make_outline(points) for points in loops]
        # A duplicate contour would cancel itself under the even-odd rule.
        distinct = {np.unique(outline.points, axis=0).tobytes(): outline for outline in outlines}.values()
        outlines = [outline for outline in distinct if abs(outline.signed_area) >= 1e-6 * outline.length**2]
        if not outlines:
            raise InvalidShapeError("its contour encloses no area")
    except InvalidShapeError as error:
        raise InvalidShapeError(f"the slice at {height:.6g} cannot be used: {error}") from error
    return outlines


def _make_outline(points: Array) -> Curve:
    keyhole = close_keyhole_channels(Curve(points, closed=True).points)
    return Curve(validate_trace(points).points if keyhole is None else keyhole, closed=True)


def _collect_edges(outlines: list[Curve]) -> Array:
    """Return the end points (edges, 2, 2) of the edges of `outlines`, without the channels of keyhole contours."""
    edges = np.vstack([outline.points[outline.cells] for outline in outlines])
    reversed_edges = {edge.tobytes() for edge in edges[:, ::-1]}
    return edges[[edge.tobytes() not in reversed_edges for edge in edges]]


def _blend_slices(slices: list[list[Curve]], centres: Array, heights: Array, refinement: float) -> tuple[Mesh, float]:
    """Return the mesh in the stack's frame, and the cell size of the grid that it was extracted from."""
    edges = [_collect_edges(outlines) - centre for outlines, centre in zip(slices, centres, strict=True)]
    low, high = np.vstack(edges).min(axis=(0, 1)), np.vstack(edges).max(axis=(0, 1))
    bottom, top = 1.5 * heights[[0, -1]] - 0.5 * heights[[1, -2]]
    cell_size = max(
        _compute_cell_size(slices, top - bottom) / refinement, max(*(high - low), top - bottom) / _MAX_CELLS_PER_SIDE
    )
    xs, ys = (cell_size * np.arange(a // cell_size - 1, b // cell_size + 3) for a, b in zip(low, high, strict=True))
    depths = np.array([_compute_signed_distances(slice_edges, xs, ys) for slice_edges in edges])

    levels = _compute_grid_levels(bottom, heights, top, cell_size)
    field = _interpolate_slices(depths, heights, levels)
    for end, apex in ((0, bottom), (-1, top)):
        # A dome: elliptical in section, from the end contour up to the apex over its deepest point.
        rise = (levels - heights[end]) / (apex - heights[end])
        deepest = max(depths[end].max(), 1e-3 * cell_size)
        field[rise > 0] = deepest - np.hypot(deepest - depths[end], deepest * rise[rise > 0, None, None])
    field[[0, -1]] = np.minimum(field[[0, -1]], -1e-3 * cell_size)

    mesh = extract_isosurface(field)
    z = np.interp(mesh.vertices[:, 0], np.arange(len(levels)), levels)
    xy = (xs[0], ys[0]) + cell_size * mesh.vertices[:, 1:] + _interpolate_slices(centres, heights, z)
    return Mesh(np.column_stack([xy, z]), mesh.faces), cell_size


def _compute_grid_levels(bottom: float, heights: Array, top: float, cell_size: float) -> Array:
    """Return the grid's heights, about `cell_size` apart. They include each slice not too close to the previous."""
    knots = [bottom, heights[0]]
    for height in heights[1:-1]:
        if min(height - knots[-1], heights[-1] - height) > 0.7 * cell_size:
            knots.append(height)
    spans = pairwise([*knots, heights[-1], top])
    return np.hstack([bottom, *(np.linspace(a, b, max(round((b - a) / cell_size), 1) + 1)[1:] for a, b in spans)])


def _compute_cell_size(slices: list[list[Curve]], height: float) -> float:
    lengths, areas = np.array(
        [np.sum([(outline.length, abs(outline.signed_area)) for outline in outlines], axis=0) for outlines in slices]
    ).T
    size_from_area = np.sqrt((lengths.mean() * height + 2 * areas.max()) / _CELLS_ON_SURFACE)
    # A thin sheet needs a few cells across its thickness, which is about twice area over perimeter.
    return float(np.clip(np.median(areas / lengths) * 2 / 3, size_from_area / 4, size_from_area))


def _compute_centroid(outlines: list[Curve]) -> Array:
    """Return the arc-length-weighted centroid of `outlines`, which is independent of their point spacing."""
    moments = [np.diff(outline.arc_lengths) @ (outline.path[:-1] + outline.path[1:]) for outline in outlines]
    return np.sum(moments, axis=0) / (2 * sum(outline.length for outline in outlines))


def _interpolate_slices(values: Array, heights: Array, levels: Array) -> Array:
    """Return `values` (slices, ...) at `levels`, by monotone cubic interpolation that is constant beyond the ends."""
    spacings = np.diff(heights).reshape(-1, *[1] * (values.ndim - 1))
    slopes = np.diff(values, axis=0) / spacings
    lower_slopes, upper_slopes = np.concatenate([slopes[:1], slopes]), np.concatenate([slopes, slopes[-1:]])
    tangents = np.divide(
        2 * lower_slopes * upper_slopes,
        lower_slopes + upper_slopes,
        np.zeros_like(values),
        where=lower_slopes * upper_slopes > 0,
    )
    fractional_indices = np.interp(levels, heights, np.arange(len(heights)))
    k = np.minimum(fractional_indices.astype(int), len(heights) - 2)
    t = (fractional_indices - k).reshape(-1, *spacings.shape[1:])
    cubic_term = (1 - t) * (tangents[k] - slopes[k]) - t * (tangents[k + 1] - slopes[k])
    return values[k] + spacings[k] * t * (slopes[k] + (1 - t) * cubic_term)


@compile_kernel
def _compute_signed_distances(edges: Array, xs: Array, ys: Array) -> Array:
    """Return the distance (xs, ys) to the `edges` of closed paths, positive inside by the even-odd rule."""
    distances = np.empty((len(xs), len(ys)))
    for i in range(len(xs)):
        for j in range(len(ys)):
            min_squared_distance, crossing_count = np.inf, 0
            for k in range(len(edges)):
                px, py = xs[i] - edges[k, 0, 0], ys[j] - edges[k, 0, 1]
                ex, ey = edges[k, 1, 0] - edges[k, 0, 0], edges[k, 1, 1] - edges[k, 0, 1]
                t = min(max((px * ex + py * ey) / (ex * ex + ey * ey), 0.0), 1.0)
                min_squared_distance = min(min_squared_distance, (px - t * ex) ** 2 + (py - t * ey) ** 2)
                if (edges[k, 0, 1] > ys[j]) != (edges[k, 1, 1] > ys[j]) and (ex * py > ey * px) == (ey > 0):
                    crossing_count += 1
            distances[i, j] = np.sqrt(min_squared_distance) if crossing_count % 2 else -np.sqrt(min_squared_distance)
    return distances
