"""Initial poses of the landmarks in an example, by RANSAC on descriptor matches or by normalisation (§2.3)."""

import numpy as np
from scipy.spatial.distance import cdist

from shapelearn.alignment.procrustes import Poses, find_nearest_rotations
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.coordinate_systems import make_signed_permutations
from shapelearn.sparse.candidates import Candidates
from shapelearn.sparse.matching import LENIENT_MISSING_COST, CandidateSearch
from shapelearn.sparse.prior import LandmarkLayout

_MATCHES_PER_LANDMARK, _PAIR_COUNT, _HYPOTHESIS_COUNT, _REFINED_POSE_COUNT = 4, 20_000, 400, 24
_EXTENT_POINT_COUNT = 300
_TOLERANCE = 0.15
_DEFAULT_POSE_COST_FACTOR = 0.9
_MAX_SCALE_RATIO = 2.5


def compute_centre_and_radius(candidates: Candidates) -> tuple[Array, float]:
    """Return the centroid and RMS radius of `candidates`, weighted by their squared strengths."""
    points, weights = candidates.points[:_EXTENT_POINT_COUNT], candidates.strengths[:_EXTENT_POINT_COUNT] ** 2
    centre = np.average(points, axis=0, weights=weights)
    return centre, float(np.sqrt(np.average(((points - centre) ** 2).sum(axis=1), weights=weights)))


def estimate_ransac_poses(
    layout: LandmarkLayout, search: CandidateSearch, radius: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the matrices and translations of the similarities with most inliers. `radius` is the expected scale.

    Two matches and their normals determine a similarity, in both 2D and 3D.
    """
    costs, candidates = search.texture_costs.reshape(len(layout.points), -1), search.candidates
    match_indices = np.argpartition(costs, _MATCHES_PER_LANDMARK, axis=1)[:, :_MATCHES_PER_LANDMARK].ravel()
    source_points, source_normals = (
        layout.points.repeat(_MATCHES_PER_LANDMARK, axis=0),
        layout.normals.repeat(_MATCHES_PER_LANDMARK, axis=0),
    )
    candidate_indices = search.candidate_indices[0, match_indices // 2]
    target_points, target_normals = (
        candidates.points[candidate_indices],
        candidates.get_oriented_normals(candidate_indices, match_indices % 2),
    )
    pairs = rng.integers(len(match_indices), size=(_PAIR_COUNT, 2))
    frames, lengths = [], []
    for points, normals in ((source_points, source_normals), (target_points, target_normals)):
        chords = points[pairs[:, 1]] - points[pairs[:, 0]]
        lengths.append(np.sqrt(np.einsum("pa,pa->p", chords, chords)) + 1e-12 * radius)
        frames.append(np.concatenate([2 * (chords / lengths[-1][:, None])[:, None], normals[pairs]], axis=1))
    scales = lengths[1] / lengths[0]
    valid_indices = np.flatnonzero((lengths[0] > 0.5) & (abs(np.log(scales / radius)) < np.log(_MAX_SCALE_RATIO)))
    source_frames, target_frames = frames[0][valid_indices], frames[1][valid_indices]
    congruent_indices = np.argsort(
        ((source_frames @ source_frames.mT - target_frames @ target_frames.mT) ** 2).sum(axis=(1, 2))
    )[:_HYPOTHESIS_COUNT]
    matrices = (
        find_nearest_rotations(source_frames[congruent_indices].mT @ target_frames[congruent_indices])
        * scales[valid_indices[congruent_indices], None, None]
    )
    pairs, scales = pairs[valid_indices[congruent_indices]], scales[valid_indices[congruent_indices]]
    translations = target_points[pairs].mean(axis=1) - (source_points[pairs].mean(axis=1)[:, None] @ matrices)[:, 0]
    offsets = (source_points @ matrices + translations[:, None] - target_points) / scales[:, None, None]
    is_aligned = np.einsum("hma,ma->hm", source_normals @ matrices, target_normals) > 0.7 * scales[:, None]
    votes = is_aligned * np.maximum(1 - np.einsum("hma,hma->hm", offsets, offsets) / (2 * _TOLERANCE) ** 2, 0)
    best_indices = np.argsort(-votes.reshape(len(votes), len(costs), _MATCHES_PER_LANDMARK).max(axis=2).sum(axis=1))[
        :_REFINED_POSE_COUNT
    ]
    return matrices[best_indices], translations[best_indices]


def compute_principal_axis_poses(layout: LandmarkLayout, candidates: Candidates) -> tuple[Array, Array]:
    """Return the similarities that align centroid, radius and principal axes, for every proper axis permutation."""
    centre, radius = compute_centre_and_radius(candidates)
    source_axes, target_axes = (
        np.linalg.eigh(np.cov(points.T))[1] for points in (layout.points, candidates.points[:_EXTENT_POINT_COUNT])
    )
    rotations = source_axes @ make_signed_permutations(len(centre)) @ target_axes.T
    rotations = rotations[np.linalg.det(rotations) > 0]
    return rotations * radius, np.tile(centre, (len(rotations), 1))


def refine_poses(
    layout: LandmarkLayout, search: CandidateSearch, matrices: Array, translations: Array
) -> tuple[Array, Array]:
    """Run four ICP iterations from each pose. Return the landmarks (poses, landmarks, dim) and their costs."""
    subset = slice(0, 64)
    source_points, source_normals, texture_costs = (
        layout.points[subset],
        layout.normals[subset],
        search.texture_costs[subset, : max(300, search.candidate_indices.shape[1] // 3)],
    )
    pool_indices = search.candidate_indices[0, : texture_costs.shape[1]]
    target_points, target_normals = search.candidates.points[pool_indices], search.candidates.normals[pool_indices]
    origin = target_points.mean(axis=0)
    target_points, translations, dim = target_points - origin, translations - origin, source_points.shape[1]
    scales = np.sqrt((matrices**2).sum(axis=(1, 2)) / dim)[:, None, None]
    for radius in (0.2, 0.15, 0.1, 0.1):
        transformed = source_points @ matrices + translations[:, None]
        squared_distances = cdist(transformed.reshape(-1, dim), target_points, "sqeuclidean").reshape(
            len(transformed), len(source_points), -1
        )
        cosines = (source_normals @ matrices / scales).astype(np.float32) @ target_normals.T.astype(np.float32)
        costs = (squared_distances / (2 * (radius * scales) ** 2)).astype(np.float32) + 4 * (1 - abs(cosines))
        costs += np.where(cosines > 0, texture_costs[..., 0], texture_costs[..., 1])
        nearest_points, min_costs = target_points[costs.argmin(axis=2)], costs.min(axis=2)
        weights = 1 / (1 + np.exp(np.minimum(min_costs - LENIENT_MISSING_COST, 20)))
        weights = (weights / weights.sum(axis=1, keepdims=True))[:, None]
        centres, targets = weights @ source_points, weights @ nearest_points
        matrices = (
            find_nearest_rotations(((source_points - centres).mT * weights) @ (nearest_points - targets)) * scales
        )
        translations = (targets - centres @ matrices)[:, 0]
    coverage_weights = (
        search.coverage_weights[pool_indices] if len(search.coverage_weights) else np.zeros(len(pool_indices))
    )
    coverage_costs = (
        np.minimum(costs.min(axis=1), LENIENT_MISSING_COST) @ coverage_weights / max(coverage_weights.sum(), 1e-9)
    )
    return layout.points @ matrices + (translations + origin)[:, None], np.minimum(
        min_costs, LENIENT_MISSING_COST
    ).mean(axis=1) + coverage_costs


def propose_poses(
    layout: LandmarkLayout, search: CandidateSearch, default_pose: Poses, max_count: int, rng: np.random.Generator
) -> list[Array]:
    """Return the landmarks in up to `max_count` poses. `default_pose` has the orientation of the reference."""
    radius = 1 / default_pose.scales[0]
    poses = [
        (default_pose.rotations.mT * radius, default_pose.centres),
        estimate_ransac_poses(layout, search, radius, rng),
    ]
    if not search.candidates.is_textured:
        poses.append(compute_principal_axis_poses(layout, search.candidates))
    shapes, costs = refine_poses(layout, search, *map(np.concatenate, zip(*poses, strict=True)))
    # For a nearly symmetric object, the orientation in the input file breaks the tie.
    costs[0] *= _DEFAULT_POSE_COST_FACTOR
    return _select_distinct_shapes(shapes, costs, max_count)


def _select_distinct_shapes(shapes: Array, costs: Array, max_count: int) -> list[Array]:
    """Return up to `max_count` of `shapes`, in order of increasing cost and without near duplicates."""
    selected: list[Array] = []
    for shape in shapes[np.argsort(costs)]:
        if all(np.mean((shape - other) ** 2) > _TOLERANCE**2 * shape.var(axis=0).mean() for other in selected):
            selected.append(shape)
    return selected[:max_count]
