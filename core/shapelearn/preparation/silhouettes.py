"""Tracing of the outline of a mask or silhouette. x is the column and y the row, with pixel centres at integers."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from shapelearn.errors import InvalidShapeError
from shapelearn.preparation.components import select_component
from shapelearn.preparation.label_selection import select_voxels
from shapelearn.preparation.piece_pairs import compute_piece_centres, find_piece_pair
from shapelearn.preparation.result import PreparedShape, Repair
from shapelearn.shapes import Curve
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.closest_point import compute_distances_to_mesh
from shapelearn.shapes.file_contents import MAX_LABEL_COUNT

_MIN_PIXEL_COUNT = 12
_SMOOTHING_PIXELS = 5.0
_MAX_EDGE_WIDTH = 4
"""Further than this many pixels from the outline, a silhouette has only its two grey levels."""


def build_outline_from_image(
    pixels: Array, labels: tuple[int, ...] | None, component: str | None
) -> PreparedShape[Curve]:
    """Return the closed outline of the foreground of `pixels` (rows, columns), or of the union of `labels`."""
    coverage, warnings = _compute_coverage(pixels, labels)
    component_labels, _ = ndimage.label(coverage > 0.5, np.ones((3, 3)))
    sizes = np.bincount(component_labels.ravel())[1:]
    if sizes.max(initial=0) < _MIN_PIXEL_COUNT:
        raise InvalidShapeError(f"it has no shape of {_MIN_PIXEL_COUNT} or more joined pixels")

    def trace_rank(rank: int) -> PreparedShape[Curve]:
        return _trace_piece(
            coverage, component_labels, select_component(sizes, sizes, component, "", rank) + 1, warnings
        )

    if component == "largest" and len(sizes) > 1:
        centres = compute_piece_centres(
            component_labels[component_labels > 0] - 1, np.argwhere(component_labels)[:, ::-1]
        )
        if pair := find_piece_pair(sizes, centres):
            return replace(trace_rank(0), piece_pair=pair, second_piece=trace_rank(1))
    return trace_rank(0)


def _trace_piece(
    coverage: Array, component_labels: Array, label: int, warnings: tuple[str, ...]
) -> PreparedShape[Curve]:
    from contourpy import contour_generator

    is_main = component_labels == label
    solid = ndimage.binary_fill_holes(is_main)
    # A level just under 0.5 connects diagonal pixels, as the component labelling does.
    lines = contour_generator(
        z=np.pad(np.where(solid & ~is_main, 1, coverage * (is_main | (component_labels == 0))), 1)
    ).lines(0.4999)
    outline = Curve(max(map(np.asarray, lines), key=len) - 1, closed=True)
    if np.isin(coverage, (0, 1)).all():
        outline = _remove_staircase(outline)

    repairs = []
    for description, changed_mask in (
        ("removed separate pieces", (component_labels > 0) & ~solid),
        ("filled holes", solid & (component_labels == 0)),
    ):
        if changed_mask.any():
            distance = compute_distances_to_mesh(
                outline.points, outline.cells, np.argwhere(changed_mask)[:, ::-1]
            ).max()
            repairs.append(Repair(f"{description}, {changed_mask.sum()} pixels in all", float(distance)))
    if _get_border_pixels(solid).any():
        warnings += ("the shape reaches the edge of the image and may be cut off; it was closed there",)
    return PreparedShape(outline, tuple(repairs), warnings)


def _compute_coverage(pixels: Array, labels: tuple[int, ...] | None) -> tuple[Array, tuple[str, ...]]:
    """Return the foreground fraction of each pixel, and any warnings. The background is the border's median value."""
    grey_levels = np.unique(pixels)
    if len(grey_levels) < 2 or not np.isfinite(grey_levels).all():
        raise InvalidShapeError("it is blank, or has values that are not finite numbers")
    background = np.quantile(_get_border_pixels(pixels).astype(np.float32), 0.5, method="lower")
    is_label_image = 2 < len(grey_levels) <= MAX_LABEL_COUNT and _has_patches(pixels, grey_levels[1:-1])
    # Labels are also drawn on white, where black is a label. Its value is then 255.
    if is_label_image and background == grey_levels[-1] == 255 and np.mean(_get_border_pixels(pixels) == 255) > 0.9:
        pixels = np.where(pixels == 255, 0, np.where(pixels == 0, 255, pixels))
    elif grey_levels[0] != 0:
        is_label_image = False
    if labels or is_label_image:
        mask, warnings = select_voxels(pixels, labels)
        return mask.astype(np.float32), warnings
    offsets = pixels.astype(np.float32) - background
    extreme = max(offsets.min(), offsets.max(), key=abs)
    coverage = offsets / np.median(offsets[offsets / extreme > 0.5])
    is_inside = coverage > 0.5
    is_edge = ndimage.maximum_filter(is_inside, 2 * _MAX_EDGE_WIDTH + 1) ^ ndimage.minimum_filter(
        is_inside, 2 * _MAX_EDGE_WIDTH + 1
    )
    if np.count_nonzero((abs(coverage - is_inside) > 0.15) & ~is_edge) > 0.01 * np.count_nonzero(is_inside):
        raise InvalidShapeError("it is a photograph or a scan, not a mask or a silhouette with two grey levels")
    return coverage.clip(0, 1), ()


def _has_patches(pixels: Array, grey_levels: Array) -> bool:
    """Return whether any of `grey_levels` fills an area, as a label does. Anti-aliased edges form only lines."""
    return any(ndimage.binary_erosion(pixels == grey_level, np.ones((3, 3))).any() for grey_level in grey_levels)


def _get_border_pixels(pixels: Array) -> Array:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def _remove_staircase(outline: Curve) -> Curve:
    """Smooth `outline` with displacements of at most half a pixel, which bounds the distance to the true edge."""
    count = round(2 * outline.length)
    points = outline.interpolate_points(np.arange(count) / count)
    displacements = _smooth_outline(points, _SMOOTHING_PIXELS) - points
    displacements /= np.maximum(2 * np.linalg.norm(displacements, axis=1, keepdims=True), 1)
    return Curve(_smooth_outline(points + displacements, 1)[::2], closed=True)


def _smooth_outline(points: Array, sigma_pixels: float) -> Array:
    """Smooth `points`, which are half a pixel apart. Adding back the smoothed residual prevents shrinkage."""
    smoothed = np.zeros_like(points)
    for _ in range(3):
        smoothed += ndimage.gaussian_filter1d(points - smoothed, 2 * sigma_pixels, axis=0, mode="wrap")
    return smoothed
