"""Refine the warps against the description length of the appearance model (Davies 2002, §14.2)."""

from typing import cast

import numpy as np
from scipy.ndimage import gaussian_filter

from shapelearn.compute.progress import check_cancelled
from shapelearn.compute.threads import map_threads
from shapelearn.objectives.smooth import compute_smooth_description_length
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.image import Image
from shapelearn.sparse.appearance import ReferenceGrid
from shapelearn.sparse.examples import Examples
from shapelearn.sparse.group_model import GroupModel
from shapelearn.sparse.image_features import standardise_image
from shapelearn.sparse.piecewise_affine import PiecewiseAffineWarp
from shapelearn.sparse.prior import solve_positive_definite

_SAMPLE_COUNTS = {2: 150**2, 3: 34**3}
_SHAPE_NOISE, _INTENSITY_NOISE = 0.02, 0.1
"""The quantisation steps of shape, as a fraction of the radius, and of standardised intensity."""
_STEP_SCALE = 0.01
"""The prior standard deviation of a step, as a fraction of the radius."""
_INDEPENDENT_SAMPLE_FRACTION = 0.1
"""The effective sample size, as a fraction of the number of samples."""


def refine_landmarks(examples: Examples, points: Array, group: GroupModel) -> Array:
    """Return `points` after one Gauss-Newton step, or unchanged if no step reduces the description length."""
    layout, (example_count, _, dim) = group.layout, points.shape
    grid = ReferenceGrid.from_mean_shape(layout.points, _SAMPLE_COUNTS[dim])
    mapper = PiecewiseAffineWarp(layout.points).build_mapper(grid.points)

    def prepare_image(index: int) -> Image:
        spacing = max(examples.candidates[index].spacing, 0.8 * grid.step / group.poses.scales[index])
        return standardise_image(cast(Image, examples.shapes[index]), spacing, examples.extractor.uses_all_features)

    images = list(map_threads(prepare_image, range(example_count)))

    def evaluate_objective(points: Array) -> tuple[float, Array, Array]:
        """Return the description length, the shape-free images, and the length's gradient with respect to those."""
        check_cancelled()
        values = np.array(
            list(map_threads(lambda index: images[index].sample_values(mapper(points[index])), range(example_count)))
        )
        values = (values - values.mean(axis=1, keepdims=True)) / (values.std(axis=(1, 2), keepdims=True) + 1e-9)
        shapes = group.poses.apply(points)
        blocks = [
            (values / np.sqrt(values[0].size), _INTENSITY_NOISE),
            (shapes / np.sqrt(len(shapes[0])), _SHAPE_NOISE),
        ]
        data_matrix = np.hstack(
            [(block - block.mean(axis=0)).reshape(example_count, -1) / noise for block, noise in blocks],
            dtype=np.float32,
        )
        length_gradient = np.empty_like(data_matrix)
        length = compute_smooth_description_length(data_matrix, 1.0, length_gradient)
        return length, values, length_gradient[:, : values[0].size].reshape(values.shape)

    length, values, residuals = evaluate_objective(points)
    residuals *= (values - values.mean(axis=0)).std() / (residuals.std() + 1e-30)
    # The Jacobian is that of the mean image, so all examples have the same Hessian.
    fields = np.column_stack(
        [mapper(np.tile(field[:, None], dim))[:, 0] for field in _STEP_SCALE * layout.fields.T]
    ).astype(np.float32)
    image_gradient = _compute_image_gradient(grid, values.mean(axis=0))
    tensors, variance = image_gradient.mT @ image_gradient, float(residuals.var()) + 1e-9
    matrix = np.block([[(fields.T * tensors[:, a, b]) @ fields for b in range(dim)] for a in range(dim)])
    matrix = matrix * _INDEPENDENT_SAMPLE_FRACTION / variance + np.eye(len(matrix))
    displacements = np.empty(points.shape)
    for index, residual in enumerate(residuals):
        gradient = np.einsum("pca,pc->ap", image_gradient, residual / (1 + residual**2 / (9 * variance))) @ fields
        displacements[index] = (
            -_STEP_SCALE
            * layout.fields
            @ solve_positive_definite(matrix, gradient.ravel() * _INDEPENDENT_SAMPLE_FRACTION / variance)
            .reshape(dim, -1)
            .T
        )
    # A displacement common to all examples only reparameterises the reference frame.
    displacements -= displacements.mean(axis=0)
    displacements = np.array(
        [
            displacement + (displacement[:, None] @ layout.compute_gradients(shape - layout.points))[:, 0]
            for displacement, shape in zip(displacements, group.shapes, strict=True)
        ]
    )
    for step_length in (1.5, 0.6, 0.2):
        if evaluate_objective(trial_points := group.poses.undo(group.shapes + step_length * displacements))[0] < length:
            return trial_points
    return points


def _compute_image_gradient(grid: ReferenceGrid, values: Array) -> Array:
    """Return the gradient (points, channels, dim) of a shape-free image, with zero at the boundary of `grid`."""
    axes = tuple(range(grid.mask.ndim))
    blurred = gaussian_filter(grid.scatter_values(values), 0.5, radius=1, axes=axes)
    return np.nan_to_num(np.stack(np.gradient(blurred, grid.step, axis=axes), axis=-1)[grid.mask])
