"""The description length of a correspondence (Davies 2002)."""

from dataclasses import dataclass

import numpy as np

from shapelearn.alignment.procrustes import Poses, align_shapes, compute_centroid_sizes
from shapelearn.compute.progress import check_cancelled
from shapelearn.model.shape_model import decompose_rows
from shapelearn.objectives.description_length import PIXELS_PER_CENTROID_SIZE, compute_mean_description_length
from shapelearn.shapes.arrays import Array, make_uniform_weights
from shapelearn.shapes.cells import compute_point_weights


def compute_pixel_size_and_range(aligned: Array, weights: Array) -> tuple[float, float]:
    """Return the pixel size for `aligned` shapes (shapes, points, dim), and the range of their scores in pixels.

    The bounding sphere of the shapes bounds every coordinate, in any pose (Davies 2002, eqs 6.10 and 6.11).
    """
    pixel_size = float(compute_centroid_sizes(aligned.mean(axis=0), weights)) / PIXELS_PER_CENTROID_SIZE
    return pixel_size, float(
        2 * np.sqrt(aligned.shape[2] * np.einsum("ipk,ipk->ip", aligned, aligned).max())
    ) / pixel_size


@dataclass(frozen=True, eq=False)
class CorrespondenceQuality:
    bits: float
    """The description length (Davies 2002, eq. 6.39)."""
    variances: Array
    poses: Poses


def measure_correspondence(points: Array, cells: Array | None, reference: int = 0) -> CorrespondenceQuality:
    """Measure corresponded `points` (shapes, points, dim) with size removed, as the optimiser does.

    Without `cells`, the points have equal weights.
    """
    shape_count, weights = len(points), make_uniform_weights(points)
    if cells is not None:
        weights = compute_point_weights(align_shapes(points, weights, True).apply(points).mean(axis=0), cells)
    poses = align_shapes(points, weights, True, reference)
    aligned = poses.apply(points)
    check_cancelled()
    mean = aligned.mean(axis=0)
    pixel_size, data_range = compute_pixel_size_and_range(aligned, weights)
    rows = ((aligned - mean) * np.sqrt(weights)[:, None]).reshape(shape_count, -1)
    eigenvalues, eigenvectors, is_gram = decompose_rows(rows)
    scores = eigenvectors * np.sqrt(eigenvalues.clip(0)) if is_gram else rows @ eigenvectors
    scores = scores[:, ::-1][:, : shape_count - 1]
    bits = compute_mean_description_length(scores / pixel_size, data_range)
    return CorrespondenceQuality(bits, (scores**2).sum(axis=0) / max(shape_count - 1, 1), poses)
