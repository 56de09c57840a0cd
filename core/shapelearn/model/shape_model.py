"""A point distribution model, in which each point is weighted by the length or area that it represents."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from shapelearn.alignment.procrustes import Poses, align_shapes, align_to_target, compute_centroid_sizes
from shapelearn.compute.progress import check_cancelled
from shapelearn.errors import ShapelearnError
from shapelearn.shapes.arrays import Array, make_read_only
from shapelearn.shapes.cells import compute_point_weights


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """A linear shape model: ``mean + scores @ modes`` (Davies 2002, eq. 3.7).

    Each mode has a root-mean-square displacement of one length unit over the shape's length or area. Scores are
    therefore distances and variances are squared distances, independently of the number of points.

    Attributes
    ----------
    mean : (point_count, dim) ndarray
        The mean shape, centred on the origin.
    modes : (mode_count, point_count, dim) ndarray
        The modes of variation, orthonormal under `weights`.
    variances : (mode_count,) ndarray
        The variance along each mode, in descending order, with n − 1 as the divisor.
    weights : (point_count,) ndarray
        The fraction of the mean shape's length or area that belongs to each point.
    cells : (cell_count, dim) ndarray of int
        The segments or triangles that connect the points.
    size : float or None
        The centroid size that every shape is scaled to, or None if the model includes size.
    """

    mean: Array
    modes: Array
    variances: Array
    weights: Array
    cells: Array
    size: float | None

    @property
    def deviations(self) -> Array:
        """The standard deviation (mode_count,) along each mode."""
        return np.sqrt(self.variances)

    @property
    def centroid_size(self) -> float:
        """The weighted root-mean-square distance of the mean shape from its centre."""
        return float(compute_centroid_sizes(self.mean, self.weights))

    @property
    def shares(self) -> Array:
        """The explained variance ratio (mode_count,) of each mode."""
        return np.asarray(self.variances / self.variances.sum())

    def count_modes_for_variance(self, fraction: float) -> int:
        """Return the number of leading modes that explain `fraction` (0 to 1) of the total variance."""
        return count_leading_modes(self.variances, fraction)

    def shape(self, scores: ArrayLike = ()) -> Array:
        """Return the model instances with the given scores.

        Parameters
        ----------
        scores : (..., k) array_like, optional
            Scores on the k leading modes, in length units. The default gives the mean.

        Returns
        -------
        points : (..., point_count, dim) ndarray
        """
        scores = np.asarray(scores, float)
        if scores.shape[-1] > len(self.modes):
            raise ShapelearnError(f"There are {scores.shape[-1]} scores, but only {len(self.modes)} modes.")
        return self.mean + np.tensordot(scores, self.modes[: scores.shape[-1]], 1)

    def along_mode(self, mode: int, deviations: float) -> Array:
        """Return the mean shape displaced along one mode.

        Parameters
        ----------
        mode : int
            The zero-based index of the mode.
        deviations : float
            The signed displacement, in standard deviations.

        Returns
        -------
        points : (point_count, dim) ndarray
        """
        return np.asarray(self.mean + deviations * self.deviations[mode] * self.modes[mode])

    def compute_poses(self, points: Array) -> Poses:
        """Return the poses that align corresponded `points` (shape_count, point_count, dim) to the mean."""
        return align_to_target(points, self.mean, self.weights, self.size)

    def project(self, points: ArrayLike) -> Array:
        """Align corresponded points to the mean, and return their scores.

        Parameters
        ----------
        points : (..., point_count, dim) array_like
            Shapes in any pose, whose points correspond to those of the model.

        Returns
        -------
        scores : (..., mode_count) ndarray
        """
        points = np.asarray(points, float)
        if points.shape[-2:] != self.mean.shape:
            raise ShapelearnError(f"The model takes points of shape {self.mean.shape}, not {points.shape}.")
        stack = points.reshape(-1, *self.mean.shape)
        offsets = (self.compute_poses(stack).apply(stack) - self.mean) * self.weights[:, None]
        return np.tensordot(offsets.reshape(points.shape), self.modes, ((-2, -1), (1, 2)))

    def truncate(self, mode_count: int) -> ShapeModel:
        """Return a copy of the model with only its `mode_count` leading modes."""
        return replace(self, modes=self.modes[:mode_count], variances=self.variances[:mode_count])

    def sample_shapes(self, count: int, rng: np.random.Generator) -> Array:
        """Return random shapes (count, point_count, dim), with each score drawn by `rng` from its mode's Gaussian."""
        return self.shape(rng.standard_normal((count, len(self.modes))) * self.deviations)


def count_leading_modes(variances: Array, fraction: float) -> int:
    """Return the number of leading `variances` whose sum reaches `fraction` of the total."""
    return min(int(np.searchsorted(np.cumsum(variances), fraction * variances.sum())) + 1, len(variances))


def learn_model(points: Array, cells: Array, remove_size: bool, reference: int = 0) -> ShapeModel:
    """Return the PCA model of corresponded `points` (shapes, points, dim), oriented like shape `reference`."""
    weights = compute_point_weights(points[reference], cells)
    # The weights depend on the mean and the mean weakly on the weights, so two iterations suffice.
    for _ in range(2):
        aligned = align_shapes(points, weights, remove_size, reference).apply(points)
        weights = compute_point_weights(aligned.mean(axis=0), cells)
    return learn_weighted_model(points, weights, cells, remove_size, reference)


def learn_weighted_model(
    points: Array, weights: Array, cells: Array, remove_size: bool, reference: int = 0
) -> ShapeModel:
    """Return the model as `learn_model` does, but with given point `weights`, so `cells` may be empty."""
    shape_count, point_count, dim = points.shape
    check_cancelled()
    aligned = align_shapes(points, weights, remove_size, reference).apply(points)
    mean, sqrt_weights = aligned.mean(axis=0), np.sqrt(weights)[:, None]
    size = float(compute_centroid_sizes(aligned[0], weights))
    check_cancelled()
    sums_of_squares, axes = compute_principal_components(
        ((aligned - mean) * sqrt_weights).reshape(shape_count, -1), 1e-7 * size
    )
    modes = axes.reshape(len(axes), point_count, dim) / sqrt_weights
    # A mode's sign is arbitrary. Making the skewness of its scores positive is invariant to pose and file order.
    scores = np.tensordot((aligned - mean) * weights[:, None], modes, ((1, 2), (1, 2)))
    modes *= np.where((scores**3).sum(axis=0) < 0, -1, 1)[:, None, None]
    variances = sums_of_squares / max(shape_count - 1, 1)
    return ShapeModel(
        make_read_only(mean),
        make_read_only(modes),
        make_read_only(variances),
        make_read_only(weights),
        cells,
        size if remove_size else None,
    )


def compute_principal_components(rows: Array, min_deviation: float) -> tuple[Array, Array]:
    """Return the descending sums of squares of centred `rows` along their principal axes, and the axes as rows.

    Axes with a standard deviation below `min_deviation` are omitted.
    """
    eigenvalues, eigenvectors, is_gram = decompose_rows(rows)
    indices = np.flatnonzero(eigenvalues > max(len(rows) * min_deviation**2, 1e-12 * eigenvalues[-1]))[::-1][
        : len(rows) - 1
    ]
    eigenvalues, eigenvectors = eigenvalues[indices], eigenvectors[:, indices].T
    return eigenvalues, (eigenvectors / np.sqrt(eigenvalues)[:, None]) @ rows if is_gram else eigenvectors


def decompose_rows(rows: Array) -> tuple[Array, Array, bool]:
    """Diagonalise the smaller of the Gram matrix ``rows @ rows.T`` and the scatter matrix ``rows.T @ rows``.

    Return the ascending eigenvalues, the eigenvectors as columns, and whether they are those of the Gram matrix.
    """
    is_gram = len(rows) <= rows.shape[1]
    eigenvalues, eigenvectors = np.linalg.eigh(rows @ rows.T if is_gram else rows.T @ rows)
    return eigenvalues, eigenvectors, is_gram
