"""Least-squares alignment of corresponding points, with no reflection."""

from dataclasses import dataclass

import numpy as np

from shapelearn.shapes.arrays import Array


@dataclass(frozen=True)
class Poses:
    """One similarity transform per shape: ``aligned = (points - centre) @ rotation * scale``.

    Attributes
    ----------
    centres : (shape_count, dim) ndarray
    rotations : (shape_count, dim, dim) ndarray
    scales : (shape_count,) ndarray
    """

    centres: Array
    rotations: Array
    scales: Array

    def select_rows(self, indices: list[int]) -> Poses:
        """Return the poses of the shapes at `indices`."""
        return Poses(self.centres[indices], self.rotations[indices], self.scales[indices])

    def apply(self, points: Array) -> Array:
        """Transform `points` (shape_count, point_count, dim) from each shape's coordinates to the common frame."""
        matrices = self.rotations * self.scales[:, None, None]
        return points @ matrices - self.centres[:, None] @ matrices

    def undo(self, aligned: Array) -> Array:
        """Transform `aligned` (shape_count, point_count, dim) from the common frame to each shape's coordinates."""
        return aligned @ (self.rotations.mT / self.scales[:, None, None]) + self.centres[:, None]


def find_nearest_rotations(covariances: Array) -> Array:
    """Return the least-squares rotations of a onto b, given the cross-covariances ``a.T @ b`` (..., dim, dim)."""
    left, _, right = np.linalg.svd(covariances)
    left[..., -1] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def compute_centroid_sizes(points: Array, weights: Array) -> Array:
    """Return each shape's root-mean-square distance from its centroid. `weights` (points,) sum to one."""
    centred = points - (weights @ points)[..., None, :]
    return np.sqrt((weights @ (centred * centred)).sum(axis=-1))


def align_to_target(points: Array, target: Array, weights: Array, size: float | None = None) -> Poses:
    """Return the poses that align `points` (shapes, points, dim) to the centred `target`, at `size` if it is given."""
    rotations = find_nearest_rotations(points.mT @ ((target - weights @ target) * weights[:, None]))
    scales = np.ones(len(points)) if size is None else size / compute_centroid_sizes(points, weights)
    return Poses(weights @ points, rotations, scales)


def align_shapes(points: Array, weights: Array, remove_size: bool, reference: int = 0) -> Poses:
    """Return the poses of a generalised Procrustes analysis, in the orientation of shape `reference`.

    With `remove_size`, every shape is scaled to the mean centroid size, so distances keep their units.
    """
    centres = weights @ points
    sizes = compute_centroid_sizes(points, weights) if remove_size else np.ones(len(points))
    scales = sizes.mean() / sizes
    shape_count, _, dim = points.shape
    # With the shapes as column blocks, one matrix product gives all cross-covariances with the mean.
    columns = ((points - centres[:, None]) * scales[:, None, None]).transpose(1, 0, 2).reshape(-1, shape_count * dim)
    mean = columns[:, reference * dim : (reference + 1) * dim]
    for _ in range(100):
        rotations = find_nearest_rotations((columns.T @ (mean * weights[:, None])).reshape(shape_count, dim, dim))
        previous, mean = mean, columns @ rotations.reshape(-1, dim) / shape_count
        if np.linalg.norm(mean - previous) <= 1e-7 * np.linalg.norm(mean):
            break
    return Poses(centres, rotations @ rotations[reference].T, scales)
