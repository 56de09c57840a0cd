"""The genetic search (Langs 2007, §2.3).

Given a model of the other examples, the criterion is a sum over examples. The best crossover of two correspondence
matrices therefore takes the fitter of each column, so there is one population for each example. Every child is
locally optimised before it is evaluated.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from shapelearn.alignment.procrustes import align_to_target, compute_centroid_sizes
from shapelearn.shapes.arrays import Array, make_uniform_weights
from shapelearn.sparse.candidates import Candidates
from shapelearn.sparse.matching import CandidateSearch, fit_placement
from shapelearn.sparse.parameters import SEARCH_PARAMETERS
from shapelearn.sparse.placement import Placement
from shapelearn.sparse.prior import ShapePrior

_FIT_STEP_COUNT, _MAX_SEARCH_RADIUS, _MUTATION_WIDTH = 7, 0.1, 0.3


def select_candidate_pool(candidates: Candidates, points: Array) -> Array:
    """Return the indices of a uniform subset of the candidates that are within range of landmarks at `points`."""
    distances = cKDTree(points).query(candidates.points)[0]
    max_distance = max(
        0.7 * compute_centroid_sizes(points, make_uniform_weights(points)), np.sort(distances)[:30].max()
    )
    return np.flatnonzero(distances <= max_distance)[: SEARCH_PARAMETERS[points.shape[1]].pool_size]


@dataclass(frozen=True, eq=False)
class GeneticOperator:
    """Runs one generation of the genetic search on one example."""

    search: CandidateSearch
    prior: ShapePrior
    donors: Array
    """The aligned shapes of the other examples, in order of decreasing similarity to this one."""
    missing_cost: float
    rng: np.random.Generator
    donor_probability: float = 0.25
    """The parameter of the geometric distribution from which a donor's index is drawn."""

    def evolve_population(self, parents: Sequence[Array], child_count: int) -> tuple[Placement, Placement]:
        """Return the fittest of `parents` and `child_count` children, and the fittest that is distinct from it."""
        radius = SEARCH_PARAMETERS[parents[0].shape[1]].coarse_radius
        population = [self._fit_placement(parent, np.geomspace(1.5 * radius, radius, 4)) for parent in parents]
        operators: list[Callable[[Placement, Placement], Array]] = [
            self._copy_donor,
            self._blend_with_donor,
            self._mutate_landmark,
            self._mutate_landmark,
            self._blend_with_mate,
        ]
        for _ in range(child_count):
            population.sort(key=lambda placement: float(placement.total_cost))
            mate = population[min(self.rng.geometric(0.5), len(population) - 1)]
            child = operators[self.rng.integers(len(operators))](population[0], mate)
            initial_radius = self.rng.uniform(radius, max(_MAX_SEARCH_RADIUS, 2 * radius))
            population.append(self._fit_placement(child, np.geomspace(initial_radius, radius, _FIT_STEP_COUNT)))
        best, *others = sorted(population, key=lambda placement: float(placement.total_cost))
        # A near duplicate of the best would add no diversity to the next generation.
        squared_tolerance = (2 * radius) ** 2 * best.points.var(axis=0).sum()
        return best, next(
            (
                placement
                for placement in others
                if ((placement.points - best.points) ** 2).sum(axis=1).max() > 4 * squared_tolerance
            ),
            best,
        )

    def _fit_placement(self, initial_points: Array, radii: Array) -> Placement:
        return fit_placement(self.search, self.prior, initial_points, radii, self.missing_cost)

    def _sample_high_cost_landmark(self, parent: Placement) -> int:
        weights = np.minimum(parent.costs, self.missing_cost) ** 4 + 1e-9
        return int(self.rng.choice(len(weights), p=weights / weights.sum()))

    def _copy_donor(self, parent: Placement, mate: Placement) -> Array:
        """Return another example's shape, extrapolated from the mean by a random factor, in the pose of `parent`."""
        donor = self.donors[(self.rng.geometric(self.donor_probability) - 1) % len(self.donors)]
        donor = donor + (donor - self.prior.mean) * self.rng.uniform(0, 0.8)
        return align_to_target(parent.points[None], donor, make_uniform_weights(donor), 1.0).undo(donor[None])[0]

    def _blend_shapes(self, parent: Placement, other_points: Array) -> Array:
        """Return `parent` blended with `other_points`, by a Gaussian weight about a landmark of high cost."""
        layout_points = self.prior.layout.points
        squared_distances = ((layout_points - layout_points[self._sample_high_cost_landmark(parent)]) ** 2).sum(
            axis=1, keepdims=True
        )
        return np.asarray(
            parent.points
            + (other_points - parent.points) * np.exp(-squared_distances / (2 * self.rng.uniform(0.3, 0.8) ** 2))
        )

    def _blend_with_donor(self, parent: Placement, mate: Placement) -> Array:
        return self._blend_shapes(parent, self._copy_donor(parent, mate))

    def _blend_with_mate(self, parent: Placement, mate: Placement) -> Array:
        return self._blend_shapes(parent, mate.points) if mate is not parent else self._blend_with_donor(parent, mate)

    def _mutate_landmark(self, parent: Placement, mate: Placement) -> Array:
        """Move one landmark (an entry of G) to a candidate of similar texture, and regress its neighbours on it."""
        layout, candidates, pool_indices = self.prior.layout, self.search.candidates, self.search.candidate_indices[0]
        landmark, pose = self._sample_high_cost_landmark(parent), layout.estimate_pose(parent.points)
        shape, pool_points = pose.apply(parent.points[None])[0], pose.apply(candidates.points[None, pool_indices])[0]
        squared_distances = ((pool_points - shape[landmark]) ** 2).sum(axis=1)
        cosines = candidates.normals[pool_indices] @ (layout.transform_normals(shape)[landmark] @ pose.rotations[0].T)
        costs = squared_distances / (2 * _MUTATION_WIDTH**2) + 3 * (1 - abs(cosines))
        costs += 2 * np.where(cosines > 0, *self.search.texture_costs[landmark].T) + 10 * (squared_distances < 0.07**2)
        likelihoods = np.exp(costs.min() - costs) * candidates.strengths[pool_indices]
        is_far = ((shape - shape[landmark]) ** 2).sum(axis=1) > self.rng.uniform(0.3, 0.9) ** 2
        weights = np.exp(-np.minimum(parent.costs, 6)) * is_far / 0.05**2
        shape[landmark], weights[landmark] = (
            pool_points[self.rng.choice(len(likelihoods), p=likelihoods / likelihoods.sum())],
            1 / 0.01**2,
        )
        return pose.undo(self.prior.compute_shape(self.prior.fit_coefficients(shape, weights))[None])[0]
