"""Constraints that make each landmark one of the model's points, on every shape that has it."""

import numpy as np

from shapelearn.compute.progress import check_cancelled
from shapelearn.domains.base import Domain, Sampling
from shapelearn.shapes.arrays import Array


def get_presence_mask(landmarks: Array) -> Array:
    """Return a mask (shapes, landmarks) of the landmarks that each shape has."""
    return np.asarray(np.isfinite(landmarks).all(axis=tuple(range(2, landmarks.ndim))))


def apply_landmark_constraints(domain: Domain, sampling: Sampling, landmarks: Array) -> tuple[Sampling, Array]:
    """Return `sampling` warped through `landmarks`, and the mask (shapes, points) of the samples fixed at them.

    `landmarks` holds domain coordinates (shapes, landmarks, ...), NaN where missing.
    """
    presence_mask = get_presence_mask(landmarks)
    sample_indices = np.full(presence_mask.shape[1], -1)
    while (unassigned_mask := presence_mask & (sample_indices < 0)).any():
        # The shape with the most landmarks constrains their order best.
        source_index = int(np.argmax(np.where(unassigned_mask.any(axis=1), presence_mask.sum(axis=1), 0)))
        new_mask = unassigned_mask[source_index]
        sample_indices[new_mask] = domain.find_free_samples(
            sampling, source_index, landmarks[source_index, new_mask], sample_indices[sample_indices >= 0]
        )
        coords = sampling.domain_coords.copy()
        for shape_index in np.flatnonzero(presence_mask[:, new_mask].any(axis=1)).tolist():
            check_cancelled()
            assigned_mask = presence_mask[shape_index] & (sample_indices >= 0)
            coords[shape_index] = domain.warp_to_targets(
                sampling, shape_index, sample_indices[assigned_mask], landmarks[shape_index, assigned_mask]
            )
        sampling = Sampling(sampling.cells, coords)
    fixed_mask = np.zeros(sampling.domain_coords.shape[:2], bool)
    fixed_mask[:, sample_indices] = presence_mask
    return sampling, fixed_mask


def resample_with_landmarks(
    domain: Domain, sampling: Sampling, point_count: int, landmarks: Array
) -> tuple[Sampling, Array]:
    """Resample to `point_count` uniform points, then warp the result through `landmarks`."""
    return apply_landmark_constraints(domain, domain.resample_uniformly(sampling, point_count), landmarks)
