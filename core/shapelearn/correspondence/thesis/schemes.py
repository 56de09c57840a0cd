"""The thesis's optimisation schemes, each a combination of its maps, objectives and searches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from shapelearn.alignment.procrustes import find_nearest_rotations
from shapelearn.correspondence.snapshot import Snapshot
from shapelearn.correspondence.thesis import genetic, level_search, stochastic
from shapelearn.correspondence.thesis.budget import EvaluationBudget
from shapelearn.correspondence.thesis.curve_maps import CauchyCurveMap, RecursiveCurveMap
from shapelearn.correspondence.thesis.maps import RecursiveMap
from shapelearn.correspondence.thesis.sphere_maps import RecursiveSphereMap
from shapelearn.correspondence.thesis.training_set import TrainingSet
from shapelearn.domains.base import Sampling
from shapelearn.domains.curve.domain import CurveDomain
from shapelearn.domains.surface.sphere import SphereDomain
from shapelearn.objectives.exact import Objective
from shapelearn.objectives.registry import get_objective
from shapelearn.shapes.arrays import Array

_COARSEST_KERNEL_WIDTH = 0.25
"""The width of the first multi-resolution kernel (§8.2). It halves at each level, as in fig. 8.3."""


@dataclass(frozen=True)
class SearchStrategy:
    """A search algorithm, together with the family of re-parameterisations that it searches."""

    run_search: Callable[
        [TrainingSet, Sequence[Objective], EvaluationBudget, Scheme, np.random.Generator], Iterator[Snapshot]
    ]
    supports_pose: bool = False
    """Whether it can optimise the shapes' poses too."""


@dataclass(frozen=True)
class Scheme:
    """A search strategy and its settings. Each strategy ignores the settings that do not apply to it."""

    search: SearchStrategy
    objective: str
    accuracy: float = 1.0
    levels: int = 3
    pose: bool = True
    stochastic_options: stochastic.StochasticOptions = field(default_factory=stochastic.StochasticOptions)
    seed: int = 0


def run_scheme(
    domain: CurveDomain | SphereDomain,
    initial_sampling: Sampling,
    fixed_mask: Array,
    reference: int,
    scheme: Scheme,
    budget: EvaluationBudget,
) -> Iterator[Snapshot]:
    """Yield the initial state, then snapshots until the search converges or `budget` is exhausted.

    `fixed_mask` (shapes, points) selects the samples that must not move. To resume a run, pass a snapshot's sampling
    and a `budget` that counts the previous evaluations.
    """
    optimises_pose = scheme.pose and scheme.search.supports_pose
    training_set = TrainingSet(domain, initial_sampling, fixed_mask, reference, optimises_pose)
    objectives = get_objective(scheme.objective).build_exact_stages(scheme.accuracy, training_set.data_range)
    rng = np.random.default_rng([scheme.seed, budget.previous_count])
    yield training_set.take_snapshot(training_set.evaluate_objective(objectives[0]), budget.compute_progress(0))
    if training_set.moving_indices:
        yield from scheme.search.run_search(training_set, objectives, budget, scheme, rng)


def _search_random_kernels(
    training_set: TrainingSet,
    objectives: Sequence[Objective],
    budget: EvaluationBudget,
    scheme: Scheme,
    rng: np.random.Generator,
) -> Iterator[Snapshot]:
    return stochastic.run_stochastic_search(training_set, objectives, budget, scheme.stochastic_options, rng)


def _search_kernel_levels(
    training_set: TrainingSet,
    objectives: Sequence[Objective],
    budget: EvaluationBudget,
    scheme: Scheme,
    rng: np.random.Generator,
) -> Iterator[Snapshot]:
    domain = training_set.domain
    assert isinstance(domain, CurveDomain)
    level_sizes = [2**level for level in range(scheme.levels)]
    centres = np.concatenate([(np.arange(size) + 0.5) / size for size in level_sizes])
    widths = _COARSEST_KERNEL_WIDTH / np.repeat(level_sizes, level_sizes)
    maps = [
        CauchyCurveMap(training_set.domain_coords[shape_index], domain.closed, centres, widths)
        for shape_index in training_set.moving_indices
    ]
    return level_search.run_level_search(training_set, objectives, budget, maps, level_sizes)


def _search_node_levels(
    training_set: TrainingSet,
    objectives: Sequence[Objective],
    budget: EvaluationBudget,
    scheme: Scheme,
    rng: np.random.Generator,
) -> Iterator[Snapshot]:
    maps = _build_recursive_maps(training_set, scheme.levels)
    return level_search.run_level_search(training_set, objectives, budget, maps, maps[0].level_sizes)


def _search_nodes_genetically(
    training_set: TrainingSet,
    objectives: Sequence[Objective],
    budget: EvaluationBudget,
    scheme: Scheme,
    rng: np.random.Generator,
) -> Iterator[Snapshot]:
    maps = _build_recursive_maps(training_set, scheme.levels)
    return genetic.run_genetic_search(training_set, objectives, budget, maps, rng)


def _build_recursive_maps(training_set: TrainingSet, level_count: int) -> Sequence[RecursiveMap]:
    """Return a piecewise-linear map for each moving shape."""
    moving_coords = [training_set.domain_coords[shape_index] for shape_index in training_set.moving_indices]
    if isinstance(training_set.domain, CurveDomain):
        return [RecursiveCurveMap(coords, training_set.domain.closed, level_count) for coords in moving_coords]
    reference_coords = training_set.domain_coords[training_set.reference]
    return [
        RecursiveSphereMap(coords, find_nearest_rotations(reference_coords.T @ coords), level_count)
        for coords in moving_coords
    ]


STOCHASTIC_SEARCH = SearchStrategy(_search_random_kernels, supports_pose=True)
"""Cauchy kernels of random centre and width (§9.5 and §11.3)."""
KERNEL_SEARCH = SearchStrategy(_search_kernel_levels)
"""Multi-resolution Cauchy kernels, on curves only (§8.2)."""
SIMPLEX_SEARCH = SearchStrategy(_search_node_levels)
"""A simplex for each level of a piecewise-linear map (§7.2.2 and §11.2.1)."""
GENETIC_SEARCH = SearchStrategy(_search_nodes_genetically)
"""A genetic algorithm on piecewise-linear maps (§7.2.1)."""
