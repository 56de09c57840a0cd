from functools import cache
from itertools import islice

import numpy as np
import pytest
from scipy.optimize import rosen

from cohorts import make_study
from shapelearn.correspondence.initialisation.from_points import resample_on_grid
from shapelearn.correspondence.thesis import genetic, simplex, stochastic, training_set
from shapelearn.correspondence.thesis.budget import EvaluationBudget
from shapelearn.correspondence.thesis.schemes import (
    GENETIC_SEARCH,
    KERNEL_SEARCH,
    SIMPLEX_SEARCH,
    STOCHASTIC_SEARCH,
    Scheme,
    run_scheme,
)
from shapelearn.correspondence.thesis.stochastic import StochasticOptions
from shapelearn.correspondence.thesis.tessellation import build_octasphere
from shapelearn.model.description_length import measure_correspondence
from shapelearn.objectives.registry import get_objective


@cache
def build_initial_state(kind):
    """Return a domain, a uniform sampling and an all-False mask of fixed samples."""
    study = make_study(kind, 4)
    problem = study.parameterise_shapes()
    sampling = study.preprocessing.get_initialisation(problem).uniform_sampling
    if kind == "surface":
        sampling = resample_on_grid(problem.domain, sampling, 0, *build_octasphere(66))
    return problem.domain, sampling, np.zeros(sampling.domain_coords.shape[:2], bool)


def test_simplex_minimises_rosenbrock_function():
    parameters, value = simplex.minimise_function(lambda x: rosen(x - 1), np.full(3, 0.1), rosen(-np.ones(3)), 1e-6)
    assert parameters == pytest.approx([2, 2, 2], abs=1e-4) and value < 1e-8


def test_sigma_scaling_matches_eq_a_1():
    values = np.array([1.0, 2, 3, np.inf])
    assert genetic.compute_selection_probabilities(values) == pytest.approx(
        np.r_[1 + np.array([1, 0, -1]) / (2 * np.sqrt(2 / 3)), 0] / 3
    )
    assert genetic.compute_selection_probabilities(np.full(4, 7.0)) == pytest.approx([0.25] * 4)


def test_crossover_swaps_at_one_point():
    children = genetic.apply_crossover(np.tile([[[0.0]], [[1.0]]], (20, 9, 1)), np.random.default_rng(0))[..., 0]
    assert (np.count_nonzero(np.diff(children), axis=1) == 1).all()
    assert (children[:20] + children[20:] == 1).all() and len(set(children.sum(axis=1))) > 4


STRATEGIES = {
    "thesis": STOCHASTIC_SEARCH,
    "kernels": KERNEL_SEARCH,
    "simplex": SIMPLEX_SEARCH,
    "genetic": GENETIC_SEARCH,
}
CASES = [(kind, search) for kind in ("open", "closed", "surface") for search in STRATEGIES]


@pytest.mark.parametrize(("kind", "search"), [case for case in CASES if case != ("surface", "kernels")])
def test_every_search_improves_the_model_and_never_folds(kind, search):
    domain, uniform_sampling, fixed_mask = build_initial_state(kind)
    scheme = Scheme(STRATEGIES[search], "determinant")
    snapshots = list(run_scheme(domain, uniform_sampling, fixed_mask, 1, scheme, EvaluationBudget(2500)))
    assert (np.diff([snapshot.cost for snapshot in snapshots]) < 1e-9).all()
    for snapshot in snapshots[:: len(snapshots) // 8]:
        assert not domain.find_folded_shapes(snapshot.sampling).any()
        np.testing.assert_array_equal(snapshot.sampling.domain_coords[1], uniform_sampling.domain_coords[1])
    first, last = (
        measure_correspondence(domain.compute_points(snapshots[index].sampling.domain_coords), uniform_sampling.cells)
        for index in (0, -1)
    )
    assert np.log(last.variances).sum() < np.log(first.variances).sum() - 0.02
    assert snapshots[-1].evaluations < 2700


@pytest.mark.parametrize(
    ("kind", "objective", "options"),
    [
        ("closed", "mdl", StochasticOptions()),
        ("open", "mdl-fixed", StochasticOptions(one_at_a_time=False)),
        ("surface", "trace", StochasticOptions(kernel="shear")),
        ("surface", "staged", StochasticOptions(one_at_a_time=False, kernel="asymmetric")),
    ],
)
def test_incremental_value_matches_full_gram_matrix(kind, objective, options):
    state = training_set.TrainingSet(*build_initial_state(kind), 0, optimises_pose=True)
    stages = get_objective(objective).build_exact_stages(1.0, state.data_range)
    initial_value = state.evaluate_objective(stages[-1])
    *_, last = stochastic.run_stochastic_search(
        state, stages, EvaluationBudget(1500), options, np.random.default_rng(0)
    )
    assert last.cost == pytest.approx(state.evaluate_objective(stages[-1]), rel=1e-7)
    assert last.cost < initial_value


def compute_mean_size(state):
    shapes = [
        state.get_pose(index) @ state.sample_weighted_points(index, coords)
        for index, coords in enumerate(state.domain_coords)
    ]
    return np.linalg.norm(np.mean(shapes, axis=0))


def test_mean_size_stays_within_bound(monkeypatch):
    def measure_size_ratio():
        state = training_set.TrainingSet(*build_initial_state("open"), 0, optimises_pose=True)
        initial_size = compute_mean_size(state)
        stages, rng = get_objective("trace").build_exact_stages(1, 900), np.random.default_rng(0)
        list(stochastic.run_stochastic_search(state, stages, EvaluationBudget(1500), StochasticOptions(), rng))
        return compute_mean_size(state) / initial_size

    drift = abs(measure_size_ratio() - 1)
    monkeypatch.setattr(training_set, "SIZE_BOUND", drift / 4)
    assert 0 < abs(measure_size_ratio() - 1) <= drift / 4 + 1e-12


@pytest.mark.parametrize("moving_origin", [False, True])
def test_first_point_moves_only_with_moving_origin(moving_origin):
    domain, uniform_sampling, fixed_mask = build_initial_state("closed")
    scheme = Scheme(
        STOCHASTIC_SEARCH, "determinant", pose=False, stochastic_options=StochasticOptions(moving_origin=moving_origin)
    )
    *_, last = islice(run_scheme(domain, uniform_sampling, fixed_mask, 0, scheme, EvaluationBudget(10_000)), 60)
    assert (abs(last.sampling.domain_coords - uniform_sampling.domain_coords)[:, 0].max() > 1e-9) == moving_origin
