"""Warping of a mesh on the domain, so that selected vertices reach target coordinates."""

import numpy as np
import scipy

from shapelearn.domains.surface.coordinates import (
    Periods,
    apply_steps,
    compute_determinants,
    compute_offsets,
    is_flat_domain,
)
from shapelearn.shapes.arrays import Array

_INFLUENCE_RADIUS = 0.35
_MAX_STEP_LENGTH = 0.1
_MAX_STEP_COUNT = 80
_FLAT_DOMAIN_RADIUS = 0.25
"""The length on a flat domain that is equivalent to the sphere's radius."""


def warp_to_targets(
    periods: Periods, coords: Array, faces: Array, samples: Array, targets: Array, boundary_weights: Array
) -> Array:
    """Integrate a smooth flow that moves `samples` to `targets`, in steps that flip no face.

    `boundary_weights` (vertices, 3) scales each component of the flow, and is 0 where that would leave a boundary.
    """
    min_determinants = 1e-3 * compute_determinants(periods, coords, faces)
    radius = _FLAT_DOMAIN_RADIUS if is_flat_domain(periods) else 1
    for _ in range(_MAX_STEP_COUNT):
        residuals = compute_offsets(periods, targets, coords[samples]) * (boundary_weights[samples] > 0)
        if np.linalg.norm(residuals, axis=1).max() < 1e-9:
            break
        embedded = _embed_periodic_coords(periods, coords) / (radius * _INFLUENCE_RADIUS)
        sample_weights = boundary_weights[samples].T[..., None]
        distances = scipy.spatial.distance.cdist(embedded, embedded[samples])
        influence = (1 + distances) * np.exp(-distances)
        coefficients = np.linalg.solve(
            sample_weights * influence[samples] * sample_weights.mT + 1e-10 * np.eye(len(samples)),
            residuals.T[..., None],
        )
        flow = boundary_weights * (influence @ (sample_weights * coefficients)[..., 0].T)
        step_fraction = min(radius * _MAX_STEP_LENGTH / np.linalg.norm(flow, axis=1).max(), 1)
        moved = apply_step_without_flips(periods, coords, faces, step_fraction * flow, min_determinants)
        if abs(moved - coords).max() < 1e-12:
            break
        coords = moved
    return coords


def _embed_periodic_coords(periods: Periods, coords: Array) -> Array:
    """Replace each periodic component of `coords` by a point on a circle, so that distances are smooth at the seam."""
    periodic_axes = np.flatnonzero(periods)
    radii = np.take(periods, periodic_axes) / (2 * np.pi)
    angles = coords[:, periodic_axes] / radii
    return np.column_stack([np.delete(coords, periodic_axes, axis=1), radii * np.cos(angles), radii * np.sin(angles)])


def apply_step_without_flips(
    periods: Periods, coords: Array, faces: Array, step: Array, min_determinants: Array
) -> Array:
    """Return `coords` after `step`, which is shortened at the corners of the faces that it would collapse."""
    thresholds = np.maximum(0.3 * compute_determinants(periods, coords, faces), min_determinants)
    for attempt in range(30):
        moved = apply_steps(periods, coords, step)
        is_collapsed = compute_determinants(periods, moved, faces) < thresholds * (1 - 1e-9)
        if not is_collapsed.any():
            return moved
        step[faces[is_collapsed]] *= 0.5 if attempt < 8 else 0
    return coords
