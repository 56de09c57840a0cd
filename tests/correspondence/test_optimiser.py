from dataclasses import replace

import numpy as np
import pytest

import shapelearn
from cohorts import (
    POINT_COUNTS,
    SHAPE_FACTORIES,
    make_perturbed_ellipsoids,
    make_random_rotation,
    make_study,
    replace_points,
)
from shapelearn import Cohort, Curve, Surface, samples
from shapelearn.correspondence.gradient.cost import DEFAULT_COST_WEIGHTS
from shapelearn.correspondence.gradient.optimiser import optimise_correspondence
from shapelearn.correspondence.point_transfer import transfer_point
from shapelearn.domains.surface.icosphere import build_icosphere
from shapelearn.loading.cohort import Subject
from shapelearn.shapes.closest_point import compute_distances_to_mesh
from shared_data import get_shared_path


def compute_transfer_error(study, result, true_landmarks):
    """Return the mean error of the first shape's transferred landmarks, given `true_landmarks` (shapes, count, dim)."""
    domain, sampling = study.parameterise_shapes().domain, result.correspondence.sampling
    transferred = np.stack([transfer_point(domain, sampling, {0: point}) for point in true_landmarks[0]], axis=1)
    return np.linalg.norm(transferred - true_landmarks, axis=2)[1:].mean()


@pytest.mark.parametrize("seed", range(3))
def test_bump_model_has_one_dominant_mode(seed):
    study = shapelearn.build(Cohort.of(samples.bumps(10, seed)), remove_size=False)
    assert study.result().model.shares[0] >= 0.995
    assert study.run("equal").model.shares[0] < 0.9


@pytest.mark.parametrize("kind", SHAPE_FACTORIES)
def test_optimiser_has_lower_transfer_error_than_equal_spacing(kind):
    rng = np.random.default_rng(0)
    shapes = {
        name: replace_points(shape, shape.points @ make_random_rotation(shape.points.shape[1], rng))
        for name, shape in SHAPE_FACTORIES[kind](8).items()
    }
    study = make_study(kind, shapes=shapes)
    true_landmarks = np.array([shape.points[5::40] for shape in shapes.values()])
    optimised, equal = study.run(), study.run("equal")
    assert compute_transfer_error(study, optimised, true_landmarks) < 0.8 * compute_transfer_error(
        study, equal, true_landmarks
    )
    assert optimised.correspondence.bits < equal.correspondence.bits
    for shape, points in zip(shapes.values(), optimised.points, strict=True):
        assert compute_distances_to_mesh(shape.points, shape.cells, points).max() < 1e-9


@pytest.mark.parametrize("kind", SHAPE_FACTORIES)
def test_no_snapshot_folds_even_without_stiffness_or_normals(kind):
    study = make_study(kind, 4)
    problem, cost_weights = study.parameterise_shapes(), DEFAULT_COST_WEIGHTS[study.dim]
    initialisation = study.preprocessing.get_initialisation(problem)
    unregularised_weights = replace(cost_weights, stiffness=0, normal_length=0)
    snapshots = list(
        optimise_correspondence(
            problem.domain,
            [initialisation.uniform_sampling, *initialisation.alternative_samplings],
            POINT_COUNTS[kind],
            unregularised_weights,
            problem.landmark_coords,
        )
    )
    assert not any(problem.domain.find_folded_shapes(snapshot.sampling).any() for snapshot in snapshots[::3])
    assert snapshots[-1].cost < snapshots[0].cost
    assert snapshots[-1].sampling.point_count == POINT_COUNTS[kind]


@pytest.mark.parametrize("shape_count", [1, 2, 3])
@pytest.mark.parametrize("kind", SHAPE_FACTORIES)
def test_model_reconstructs_cohorts_of_one_to_three_shapes(kind, shape_count):
    result = make_study(kind, shape_count).run()
    assert result.scores.shape == (shape_count, shape_count - 1)
    np.testing.assert_allclose(result.model.shape(result.scores), result.poses.apply(result.points), atol=1e-4)


def test_identical_shapes_have_negligible_variance():
    shape = make_perturbed_ellipsoids(1)["potato_0"]
    assert make_study("surface", shapes=dict.fromkeys("abc", shape)).run().model.variances.sum() < 1e-6


@pytest.mark.parametrize(
    ("kind", "points"), [("open", 8), ("closed", 8), ("open", 333), ("surface", 42), ("surface", 777)]
)
def test_result_has_requested_point_count(kind, points):
    assert make_study(kind, 3, points=points).run().points.shape[1] == points


def test_reference_is_medoid():
    base = make_perturbed_ellipsoids(1)["potato_0"]
    shapes = {
        name: replace_points(base, base.points * [x, 1, 1])
        for name, x in zip("abcde", [1.2, 0.6, 1.4, 1, 0.8], strict=True)
    }
    assert make_study("surface", shapes=shapes).run("equal").run.reference == "d"


def test_optimiser_halves_transfer_error_on_real_hands():
    study = shapelearn.build(get_shared_path("hands/outlines"))
    directory = get_shared_path("hands/landmarks")
    true_landmarks = np.array(
        [np.loadtxt(directory / f"{name}.csv", delimiter=",", skiprows=1) for name in study.names]
    )
    assert compute_transfer_error(study, study.result(), true_landmarks) < 0.5 * compute_transfer_error(
        study, study.run("equal"), true_landmarks
    )


def generate_tapered_shapes(dim, tapers):
    """Yield named shapes that are symmetric end to end, except for a taper."""
    coords, faces = build_icosphere(3)
    angles = np.linspace(0, 2 * np.pi, 100, endpoint=False)
    base = coords * [3, 1.6, 1] if dim == 3 else np.c_[2 * np.cos(angles), np.sin(angles)]
    for index, taper in enumerate(tapers):
        points = base * (1 + (0.1 * index / len(tapers)) * np.sin(2.5 * base[:, 1:2]) ** 2)
        points[:, 1] *= 1 + taper * base[:, 0]
        yield f"s{index:02}", Surface(points, faces) if dim == 3 else Curve(points, True)


@pytest.mark.parametrize("dim", [2, 3])
def test_common_orientation_resolves_pose_of_nearly_symmetric_shapes(dim):
    shapes = dict(generate_tapered_shapes(dim, [0.02, 0.03, -0.002, 0.025, 0.015, -0.003, 0.02, 0.03, 0.01, 0.02]))
    result = make_study("surface", shapes=shapes).run("equal")
    assert result.run.notes
    assert (result.poses.rotations[:, 0, 0] > 0.9).all()


def test_random_poses_have_no_common_orientation():
    rng = np.random.default_rng(1)
    shapes = {
        name: replace_points(shape, shape.points @ make_random_rotation(3, rng))
        for name, shape in make_perturbed_ellipsoids().items()
    }
    assert not make_study("surface", shapes=shapes).run("equal").run.notes


def test_common_orientation_is_detected_across_ras_and_lps():
    subjects = [
        Subject(name, shape.replace_points(shape.points * [-1, -1, 1]), space="LPS")
        if index % 3 == 1
        else Subject(name, shape, space="RAS")
        for index, (name, shape) in enumerate(
            generate_tapered_shapes(3, [0.02, -0.002, 0.03, 0.025, -0.003, 0.015, 0.02, 0.0, 0.01])
        )
    ]
    result = shapelearn.build(Cohort(tuple(subjects)), method="equal", points=162).result()
    assert np.ptp(result.poses.rotations[:, 0, 0] * np.tile([1, -1, 1], 3)) < 0.1
