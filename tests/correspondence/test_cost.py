import numpy as np
import pytest

from cohorts import SHAPE_FACTORIES, make_study
from shapelearn.correspondence.gradient.cost import DEFAULT_COST_WEIGHTS, Cost
from shapelearn.correspondence.gradient.regularisation import Penalty, Regulariser, RoughnessPenalties
from shapelearn.domains.surface.icosphere import build_icosphere
from shapelearn.shapes.arrays import make_uniform_weights


def make_cost(kind, fix_samples):
    study = make_study(kind, 5)
    problem = study.parameterise_shapes()
    sampling = problem.domain.resample_uniformly(study.preprocessing.get_initialisation(problem).uniform_sampling, 170)
    fixed_mask = np.zeros((5, 170), bool)
    fixed_mask[1:4, [20, 90]] = fix_samples
    return (
        Cost(problem.domain, sampling, fixed_mask, DEFAULT_COST_WEIGHTS[study.dim], None, np.float64),
        sampling,
        fixed_mask,
    )


def assert_gradient_matches(cost, parameters, columns, rng):
    gradient = cost(parameters)[1]
    for _ in range(3):
        direction = np.zeros_like(parameters)
        direction[:, columns] = rng.normal(size=direction[:, columns].shape)
        direction -= direction.mean(axis=0)
        slope = (cost(parameters + 1e-8 * direction)[0] - cost(parameters - 1e-8 * direction)[0]) / 2e-8
        assert np.vdot(gradient, direction) == pytest.approx(slope, rel=2e-3)


@pytest.mark.parametrize("fix_samples", [False, True])
@pytest.mark.parametrize("kind", SHAPE_FACTORIES)
def test_gradient_matches_finite_differences(kind, fix_samples):
    cost, rng = make_cost(kind, fix_samples)[0], np.random.default_rng(1)
    parameters = rng.normal(size=cost.initial_parameters.shape) * 3e-4
    parameters[:, cost.warp.parameter_count :] *= 50
    for columns in (slice(cost.warp.parameter_count), slice(cost.warp.parameter_count, -1), slice(-1, None)):
        assert_gradient_matches(cost, parameters, columns, rng)


def test_gradient_matches_near_fold_and_cost_is_infinite_beyond_it():
    cost, rng = make_cost("surface", False)[0], np.random.default_rng(2)
    parameters, features = rng.normal(size=cost.initial_parameters.shape) * 1e-4, np.empty((5, 6, 170))
    while cost.warp.sample_features(parameters, features).sum() < 0.005:
        parameters *= 1.01
    assert_gradient_matches(cost, parameters, slice(None), rng)
    assert cost(5 * parameters)[0] == np.inf


@pytest.mark.parametrize("kind", SHAPE_FACTORIES)
def test_warp_moves_only_unfixed_samples(kind):
    cost, sampling, fixed_mask = make_cost(kind, True)
    moved = cost.warp.build_sampling(np.random.default_rng(3).normal(size=cost.initial_parameters.shape) * 1e-3)
    shifts = abs(moved.domain_coords - sampling.domain_coords).reshape(5, 170, -1).max(axis=2)
    assert shifts[fixed_mask].max() < 1e-12
    assert np.median(shifts[~fixed_mask]) > 1e-4


def test_nearly_collapsed_edge_does_not_dominate_stretch_penalty():
    mean, faces = build_icosphere(3)
    roughness = RoughnessPenalties(Penalty(), stretch=DEFAULT_COST_WEIGHTS[3].roughness.stretch)
    regulariser = Regulariser(mean, faces, make_uniform_weights(mean), roughness, np.empty((8, 6, len(mean))))
    offsets = np.random.default_rng(4).normal(size=(8, 3, len(mean))) * 0.01
    initial_cost, (a, b) = regulariser(offsets, mean.T, 1)[0], faces[0, :2]
    offsets[0, :, a] = offsets[0, :, b] + 0.98 * (mean[b] - mean[a])
    assert initial_cost < regulariser(offsets, mean.T, 1)[0] < 1.5 * initial_cost


@pytest.mark.parametrize("kind", ["open", "closed"])
def test_long_step_is_penalised_and_gradient_matches(kind):
    study, rng = make_study(kind, 5), np.random.default_rng(5)
    domain = study.parameterise_shapes().domain
    coords = np.tile(domain.get_uniform_coords(170), (5, 1))
    coords[2] = 0.8 * coords[2] + 0.2 * (np.arange(170) > 60)
    cost = Cost(
        domain, domain.build_sampling(coords), np.zeros((5, 170), bool), DEFAULT_COST_WEIGHTS[2], None, np.float64
    )
    assert (cost.warp.sample_features(cost.initial_parameters, np.empty((5, 4, 170))) > 0).tolist() == [
        False,
        False,
        True,
        False,
        False,
    ]
    assert_gradient_matches(
        cost, rng.normal(size=cost.initial_parameters.shape) * 1e-4, slice(cost.warp.parameter_count), rng
    )
