"""The outline that ImageJ draws for a ROI. A file stores only the parameters of a curved one."""

from struct import unpack_from
from typing import Any

import numpy as np

from shapelearn.formats.validation import make_corrupt_file_error
from shapelearn.shapes.arrays import Array

_POINTS_PER_QUADRANT = 32
_POINTS_PER_BEZIER = 32
_MIN_SPLINE_POINT_COUNT, _MIN_POINTS_PER_KNOT = 256, 8
_AXIS_PARAMETER_OFFSET = 52
"""Of the float that holds an ellipse's aspect ratio or a rotated rectangle's width. roifile does not decode it."""
_MOVE_TO, _CLOSE = 0, 4
_PATH_POINT_COUNTS = {_MOVE_TO: 1, 1: 1, 2: 2, 3: 3, _CLOSE: 0}
"""By the segment type of Java's PathIterator. Types 1 to 3 are Bézier curves of that degree."""


def compute_outlines(roi: Any, contents: bytes, is_closed: bool) -> list[Array]:
    """Return the polylines (count, 2) of the `roifile.ImagejRoi` that was decoded from `contents`."""
    from roifile import ROI_OPTIONS

    if roi.multi_coordinates is not None:
        return _flatten_path(np.array(roi.multi_coordinates, float))
    if roi.roitype.name == "OVAL":
        origin, size = _get_bounds(roi)
        return [origin + size * (1 + _sample_circle()) / 2]
    if roi.roitype.name == "RECT" and roi.rounded_rect_arc_size > 0:
        return [_sample_rounded_rectangle(*_get_bounds(roi), roi.rounded_rect_arc_size)]
    if roi.subtype.name in ("ELLIPSE", "ROTATED_RECT") and (outline := _sample_about_axis(roi, contents)) is not None:
        return [outline]
    points = np.array(roi.coordinates(), float)
    return [_fit_spline(points, is_closed) if roi.options & ROI_OPTIONS.SPLINE_FIT and roi.n_coordinates else points]


def _get_bounds(roi: Any) -> tuple[Array, Array]:
    if roi.widthd:
        return np.array([roi.xd, roi.yd]), np.array([roi.widthd, roi.heightd])
    return np.array([roi.left, roi.top]), np.array([roi.right - roi.left, roi.bottom - roi.top])


def _sample_circle() -> Array:
    angles = np.linspace(0, 2 * np.pi, 4 * _POINTS_PER_QUADRANT, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _sample_rounded_rectangle(origin: Array, size: Array, corner_diameter: float) -> Array:
    radii, circle = np.minimum(size, corner_diameter) / 2, _sample_circle()
    arcs = [
        side * (size / 2 - radii)
        + radii * np.roll(circle, -quadrant * _POINTS_PER_QUADRANT, axis=0)[: _POINTS_PER_QUADRANT + 1]
        for quadrant, side in enumerate(np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]))
    ]
    # Rounding makes the ends of two arcs equal where the side between them has no length.
    return np.round(origin + size / 2 + np.vstack(arcs), 9)


def _sample_about_axis(roi: Any, contents: bytes) -> Array | None:
    """Return an ellipse or a rotated rectangle from its parameters, or None if the writer omitted them."""
    start, end = np.array([roi.x1, roi.y1]), np.array([roi.x2, roi.y2])
    (parameter,) = unpack_from(">f", contents, _AXIS_PARAMETER_OFFSET)
    half_axis = (end - start) / 2
    if not parameter > 1e-6 or not half_axis.any():
        return None
    normal = np.array([-half_axis[1], half_axis[0]])
    if roi.subtype.name == "ELLIPSE":
        return start + half_axis + _sample_circle() @ [half_axis, parameter * normal]
    offset = normal * parameter / (2 * np.linalg.norm(normal))
    return np.array([start + offset, start - offset, end - offset, end + offset])


def _fit_spline(knots: Array, is_closed: bool) -> Array:
    """Sample ImageJ's cubic spline, whose parameter advances by the square root of each chord's length."""
    from scipy.interpolate import CubicSpline

    if len(knots) < 3:
        return knots
    if is_closed:
        knots = np.vstack([knots, knots[:1]])
    steps = np.maximum(np.sqrt(np.linalg.norm(np.diff(knots, axis=0), axis=1)), 1e-3)
    spline = CubicSpline(np.r_[0, np.cumsum(steps)], knots, bc_type="periodic" if is_closed else "natural")
    point_count = max(_MIN_SPLINE_POINT_COUNT, _MIN_POINTS_PER_KNOT * len(knots))
    return spline(np.linspace(0, steps.sum(), point_count, endpoint=not is_closed))


def _flatten_path(path: Array) -> list[Array]:
    """Return the subpaths of a shape ROI, which stores each segment's type and then its points."""
    subpaths: list[list[Array]] = []
    index = 0
    while index < len(path):
        segment_type, point_count = path[index], _PATH_POINT_COUNTS.get(path[index])
        if point_count is None or index + 2 * point_count >= len(path) or (not index and segment_type != _MOVE_TO):
            raise make_corrupt_file_error(f"its path has an invalid segment of type {segment_type:g}")
        points = path[index + 1 : index + 1 + 2 * point_count].reshape(-1, 2)
        index += 1 + points.size
        if segment_type == _MOVE_TO:
            subpaths.append([points])
        elif segment_type == _CLOSE:
            subpaths.append([subpaths[-1][0]])
        else:
            subpaths[-1].append(
                points if point_count == 1 else _sample_bezier(np.vstack([subpaths[-1][-1][-1], points]))
            )
    return [np.vstack(subpath) for subpath in subpaths if len(subpath) > 1]


def _sample_bezier(control_points: Array) -> Array:
    from scipy.interpolate import BPoly

    return BPoly(control_points[:, None], [0, 1])(np.linspace(0, 1, _POINTS_PER_BEZIER + 1)[1:])
