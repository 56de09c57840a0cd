"""Match one example's landmarks to its candidates under a model of the other examples (Langs 2007, §2.3)."""

from dataclasses import dataclass
from math import exp

import numpy as np

from shapelearn.compute.jit import compile_kernel
from shapelearn.shapes.arrays import Array, normalise_vectors
from shapelearn.sparse.candidates import Candidates
from shapelearn.sparse.criterion import estimate_entropy
from shapelearn.sparse.placement import Placement
from shapelearn.sparse.prior import ShapePrior, solve_positive_definite
from shapelearn.sparse.texture import TextureModel

LENIENT_MISSING_COST, STRICT_MISSING_COST = 5.0, 4.0
"""The cost, in nats, of coding a landmark as missing, early and late in the search."""
_NORMAL_WEIGHT = 6.0
"""The cost, in nats, of a candidate normal that is perpendicular to the expected normal."""
_IMAGE_DATA_WEIGHTS, _POINT_SET_DATA_WEIGHTS = (2.0, 2.0), (0.03, 2.0)
"""The weights of the point-to-point and point-to-plane terms of the fit.

A point set constrains tangential position only weakly, so the shape model determines it.
"""
_SHAPE_TAIL_THRESHOLD = 30.0
"""Above this cost the shape prior is heavy-tailed, so that an example can differ from all the others."""
_SHAPE_WEIGHT, _ENTROPY_WEIGHT = 3.0, 0.5


@dataclass(frozen=True, eq=False)
class CandidateSearch:
    """The candidates that each landmark can be assigned to, with their texture costs."""

    candidates: Candidates
    candidate_indices: Array
    """(landmarks, slots)."""
    texture_costs: Array
    """(landmarks, slots, 2), for each orientation of the candidate's normal."""
    coverage_weights: Array
    """(candidates,): the weight of the penalty for leaving each candidate unmatched. Empty if there is no penalty."""

    @classmethod
    def from_pool(
        cls, candidates: Candidates, texture: TextureModel, pool_indices: Array, uses_coverage: bool
    ) -> CandidateSearch:
        """Allow every landmark any of the candidates at `pool_indices`. `uses_coverage` penalises unmatched ones."""
        costs = texture.compute_costs(candidates.features[pool_indices])
        weights = np.zeros(len(candidates.points) if uses_coverage else 0)
        if uses_coverage:
            # Clutter resembles no landmark, so it has a small weight.
            min_costs = costs.min(axis=0).min(axis=1)
            weights[pool_indices] = candidates.strengths[pool_indices] ** 2 * np.minimum(
                np.exp(2 * (np.median(min_costs) - min_costs)), 1
            )
            weights *= len(costs) / weights.sum()
        return cls(candidates, np.tile(pool_indices, (len(costs), 1)), costs, weights)

    @classmethod
    def from_neighbours(
        cls, candidates: Candidates, texture: TextureModel, points: Array, neighbour_count: int
    ) -> CandidateSearch:
        """Allow each landmark the `neighbour_count` candidates nearest to its position in `points`."""
        neighbour_indices = candidates.find_nearest_indices(points, neighbour_count)
        return cls(
            candidates, neighbour_indices, texture.compute_costs(candidates.features, neighbour_indices), np.zeros(0)
        )


@dataclass(frozen=True, eq=False)
class SoftMatches:
    displacements: Array
    """(landmarks, dim): the likelihood-weighted mean offset from each landmark to its candidates."""
    normals: Array
    weights: Array
    candidate_indices: Array
    sides: Array
    costs: Array
    coverage_cost: float
    """The total cost of the candidates that no landmark matches."""


def match_candidates(
    search: CandidateSearch, points: Array, normals: Array, radius: float, missing_cost: float
) -> SoftMatches:
    """Softly assign `points` to candidates. `radius` is the expected distance to one, in the example's units."""
    (landmark_count, dim), candidates = points.shape, search.candidates
    sums, best_matches = np.zeros((landmark_count, 2 * dim + 1)), np.zeros((landmark_count, 2), np.int64)
    costs, max_likelihoods = np.full(landmark_count, 4.0 * missing_cost), np.zeros(len(search.coverage_weights))
    source, target = (points.copy(), normals.copy()), (candidates.points, candidates.normals)
    cost_factors = 0.5 / max(radius, 0.7 * candidates.spacing) ** 2, _NORMAL_WEIGHT, float(missing_cost)
    _accumulate_soft_assignments(
        *source,
        *target,
        search.candidate_indices,
        search.texture_costs,
        search.coverage_weights,
        *cost_factors,
        sums,
        best_matches,
        costs,
        max_likelihoods,
    )
    coverage_cost = float(search.coverage_weights @ -np.log(max_likelihoods + exp(-missing_cost)))
    displacements = sums[:, :dim] / np.maximum(sums[:, -1:], 1e-30)
    return SoftMatches(
        displacements,
        normalise_vectors(sums[:, dim:-1]),
        sums[:, -1],
        best_matches[:, 0],
        best_matches[:, 1],
        costs,
        coverage_cost,
    )


def fit_placement(
    search: CandidateSearch, prior: ShapePrior, initial_points: Array, radii: Array, missing_cost: float
) -> Placement:
    """Alternate between assigning candidates and fitting `prior` to them, starting from `initial_points`.

    There is one step for each of `radii`, which are fractions of the shape's radius. The result's `total_cost` is this
    example's term of the criterion: the code length of its shape and texture, minus the entropy of its landmarks.
    """
    layout, points, landmark_count = prior.layout, initial_points, len(initial_points)
    basis_matrix, coefficients = prior.basis.reshape(initial_points.size, -1), np.zeros(len(prior.precision))
    point_weight, plane_weight = _IMAGE_DATA_WEIGHTS if search.candidates.is_textured else _POINT_SET_DATA_WEIGHTS
    for step, radius in enumerate([*radii, radii[-1]]):
        pose = layout.estimate_pose(points)
        rotation, scale, shape = pose.rotations[0], pose.scales[0], pose.apply(points[None])[0]
        radius = max(radius, 0.7 * search.candidates.spacing * scale)
        matches = match_candidates(
            search, points, layout.transform_normals(shape) @ rotation.T, radius / scale, missing_cost
        )
        if step == len(radii):
            break
        displacements, normals, weights = (
            matches.displacements @ rotation * scale,
            matches.normals @ rotation,
            matches.weights * point_weight / radius**2,
        )
        # Gauss-Newton. One bound replaces the point-to-point weights, so that the prior's Gram matrix can be reused.
        offsets, weight_bound = shape - prior.mean, max(weights.mean(), 0.6 * weights.max(), 1e-3)
        jacobian = (
            (normals * np.sqrt(plane_weight / point_weight * weights)[:, None]).astype(np.float32)[:, None]
            @ prior.basis
        )[:, 0]
        weighted_residuals = weights[:, None] * (
            displacements
            + plane_weight / point_weight * normals * (normals * (offsets + displacements)).sum(axis=1, keepdims=True)
        )
        weighted_residuals += weight_bound * offsets
        coefficients = solve_positive_definite(
            prior.precision + jacobian.T @ jacobian + weight_bound * prior.gram,
            weighted_residuals.ravel().astype(np.float32) @ basis_matrix,
        )
        points = pose.undo(prior.compute_shape(coefficients)[None])[0]
    total_cost = (
        matches.coverage_cost
        + _SHAPE_WEIGHT * _SHAPE_TAIL_THRESHOLD * np.log1p(prior.compute_cost(coefficients) / _SHAPE_TAIL_THRESHOLD)
    ) / landmark_count - _ENTROPY_WEIGHT * estimate_entropy(shape)
    total_cost -= np.log(np.exp(-matches.costs) + exp(-missing_cost)).mean()
    present = matches.costs < missing_cost
    points = project_onto_candidates(points, search.candidates, matches.candidate_indices, present)
    return Placement(points, matches.candidate_indices, matches.sides, matches.costs, present, np.array(total_cost))


def project_onto_candidates(points: Array, candidates: Candidates, candidate_indices: Array, present: Array) -> Array:
    """Project each present landmark onto the tangent line or plane of its candidate."""
    normals = candidates.normals[candidate_indices]
    signed_distances = ((candidates.points[candidate_indices] - points) * normals).sum(axis=1)
    return np.asarray(points + (signed_distances * present)[:, None] * normals)


@compile_kernel
def _accumulate_soft_assignments(
    points: Array,
    normals: Array,
    target_points: Array,
    target_normals: Array,
    candidate_indices: Array,
    texture_costs: Array,
    coverage_weights: Array,
    distance_weight: float,
    normal_weight: float,
    missing_cost: float,
    sums: Array,
    best_matches: Array,
    costs: Array,
    max_likelihoods: Array,
) -> None:
    """Distribute each landmark over its candidates, and each coverage weight over the landmarks, by likelihood.

    The outputs are `sums`, each landmark's weighted offsets, normals and total weight; `best_matches` and `costs`,
    its lowest-cost candidate and side; and `max_likelihoods`, each candidate's highest likelihood.
    """
    dim, missing_likelihood = points.shape[1], exp(-missing_cost)
    likelihoods = np.zeros(candidate_indices.shape)
    landmark_totals, candidate_totals = np.zeros(len(points)), np.zeros(len(coverage_weights))
    for landmark in range(len(points)):
        best_matches[landmark, 0] = candidate_indices[landmark, 0]
        for slot in range(candidate_indices.shape[1]):
            target, cost, cosine = candidate_indices[landmark, slot], 0.0, 0.0
            for axis in range(dim):
                cost += distance_weight * (target_points[target, axis] - points[landmark, axis]) ** 2
            if cost > 2 * missing_cost:
                continue
            for axis in range(dim):
                cosine += target_normals[target, axis] * normals[landmark, axis]
            side = 1 if cosine < 0 else 0
            cost += normal_weight * (1 - abs(cosine)) + texture_costs[landmark, slot, side]
            if cost < costs[landmark]:
                costs[landmark] = cost
                best_matches[landmark, 0], best_matches[landmark, 1] = target, side
            if cost < 2 * missing_cost:
                likelihood = exp(-cost)
                likelihoods[landmark, slot] = likelihood * (1 - 2 * side)
                landmark_totals[landmark] += likelihood
                if len(coverage_weights) > 0:
                    candidate_totals[target] += likelihood
                    max_likelihoods[target] = max(max_likelihoods[target], likelihood)
    for landmark in range(len(points)):
        presence = 1 / (1 + exp(costs[landmark] - missing_cost))
        for slot in range(candidate_indices.shape[1]):
            signed = likelihoods[landmark, slot]
            if signed != 0:
                target, weight = candidate_indices[landmark, slot], presence / landmark_totals[landmark]
                if len(coverage_weights) > 0:
                    weight += (
                        coverage_weights[target]
                        * max_likelihoods[target]
                        / (max_likelihoods[target] + missing_likelihood)
                        / candidate_totals[target]
                    )
                for axis in range(dim):
                    sums[landmark, axis] += (
                        weight * abs(signed) * (target_points[target, axis] - points[landmark, axis])
                    )
                    sums[landmark, dim + axis] += weight * signed * target_normals[target, axis]
                sums[landmark, 2 * dim] += weight * abs(signed)
