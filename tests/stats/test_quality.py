import numpy as np
import pytest

from analysis_cohorts import fit_outline_model, make_outlines, make_radii
from shapelearn import Curve
from shapelearn.model.shape_model import learn_weighted_model
from shapelearn.shapes.closest_point import compute_distances_to_mesh
from shapelearn.stats import cross_validation, quality
from shapelearn.stats.evaluation import compute_quality_curves, compute_voronoi_weights
from shapelearn.stats.landmark_error import compute_landmark_error

SHAPE_COUNT, MODE_COUNT, SAMPLE_COUNT = 9, 7, 60


def compute_pca(vectors):
    values, axes = np.linalg.eigh(np.cov(vectors.T))
    return vectors.mean(axis=0), values[::-1], axes[:, ::-1]


@pytest.mark.parametrize("uniform", [False, True])
def test_quality_curves_match_a_direct_implementation(uniform):
    points = make_outlines(make_radii(SHAPE_COUNT, np.random.default_rng(0)))
    shapes = [Curve(entry, True) for entry in points]
    curves = compute_quality_curves(
        points, shapes, np.arange(SHAPE_COUNT), False, MODE_COUNT, SAMPLE_COUNT, 5, uniform, True
    )
    weights = compute_voronoi_weights(points, shapes)
    model = learn_weighted_model(points, weights, shapes[0].cells, False)
    aligned, root_weights = model.compute_poses(points).apply(points), np.sqrt(weights)[:, None]
    vectors = (aligned * root_weights).reshape(SHAPE_COUNT, -1)
    random_scores = quality.draw_scores(model.project(points), MODE_COUNT, SAMPLE_COUNT, 5, uniform)

    def compute_squared_distance(vector, shape):
        return (
            weights @ compute_distances_to_mesh(aligned[shape], model.cells, vector.reshape(-1, 2) / root_weights) ** 2
        )

    for mode_count in range(1, MODE_COUNT + 1):
        trials = {key: [] for key in curves if key != "compactness"}
        for index in range(SHAPE_COUNT):
            mean, _, axes = compute_pca(np.delete(vectors, index, axis=0))
            reconstruction = mean + axes[:, :mode_count] @ axes[:, :mode_count].T @ (vectors[index] - mean)
            trials["generalisation"].append(np.sum((vectors[index] - reconstruction) ** 2))
            trials["surface_generalisation"].append(compute_squared_distance(reconstruction, index))
        for scores in random_scores:
            instance = (model.shape(scores[:mode_count]) * root_weights).ravel()
            trials["specificity"].append(min(np.sum((instance - vector) ** 2) for vector in vectors))
            trials["surface_specificity"].append(
                min(compute_squared_distance(instance, index) for index in range(SHAPE_COUNT))
                if mode_count == 3
                else None
            )
        for key in ("generalisation", "specificity"):
            assert curves[key].squares[mode_count - 1] == pytest.approx(np.mean(trials[key]), rel=1e-5)
            error = np.std(trials[key]) / np.sqrt(len(trials[key]) - 1)
            assert curves[key].square_errors[mode_count - 1] == pytest.approx(error, rel=1e-5)
        for key in ("surface_generalisation", "surface_specificity") if mode_count == 3 else ():
            assert curves[key].squares[2] == pytest.approx(np.mean(trials[key]), rel=0.02)
        variances = compute_pca(vectors)[1][:mode_count]
        assert curves["compactness"].values[mode_count - 1] == pytest.approx(variances.sum())
        assert curves["compactness"].errors[mode_count - 1] == pytest.approx(sum(np.sqrt(2 / SHAPE_COUNT) * variances))


def test_random_scores_follow_the_model_or_its_range():
    model, scores = fit_outline_model(make_radii(SHAPE_COUNT, np.random.default_rng(0)))
    assert quality.draw_scores(scores, 3, 20_000, 0).std(axis=0) == pytest.approx(model.deviations[:3], rel=0.03)
    assert quality.draw_scores(scores, 3, 20_000, 0, True).max(axis=0) == pytest.approx(
        scores.max(axis=0)[:3], rel=0.01
    )


def test_repeat_scans_are_held_out_together():
    scores = fit_outline_model(np.repeat(make_radii(6, np.random.default_rng(0)), 2, axis=0))[1]
    ungrouped, grouped = (
        quality.compute_generalisation(quality.reconstruct_held_out(scores, subjects, 5, np.array([5]))).values[-1]
        for subjects in (np.arange(12), np.arange(12) // 2)
    )
    assert ungrouped < 1e-6 < 1e-3 < grouped


def test_voronoi_weights_are_independent_of_point_density():
    circle = Curve(make_outlines(np.ones(40)), True)
    parameters = np.r_[np.linspace(0, 0.25, 60, endpoint=False), np.linspace(0.25, 1, 30, endpoint=False)]
    assert compute_voronoi_weights(circle.interpolate_points(parameters)[None], [circle])[:60].sum() == pytest.approx(
        0.25, abs=0.02
    )


def test_landmark_error_equals_the_tangential_displacement():
    circle, parameters = Curve(make_outlines(np.ones(40)), True), np.linspace(0, 1, 200, endpoint=False)
    points, true_points = (
        circle.interpolate_points(np.array([parameters, parameters, parameters + 0.01])),
        np.tile(circle.interpolate_points(np.array([0.312])), (3, 1, 1)),
    )
    displacement = 0.01 * circle.length
    assert compute_landmark_error(points, ("a",), true_points).distances[:, 0] == pytest.approx(
        [displacement / 2, displacement / 2, displacement], rel=0.03
    )


def test_k_fold_generalisation_approximates_leave_one_out(monkeypatch):
    scores, subjects = fit_outline_model(make_radii(600, np.random.default_rng(0)))[1], np.arange(600) // 2
    batched = quality.reconstruct_held_out(scores, subjects, 6, np.array([3]))
    monkeypatch.setattr(cross_validation, "_MAX_LEAVE_ONE_OUT_COUNT", 300)
    leave_one_out = quality.reconstruct_held_out(scores, subjects, 6, np.array([3]))
    assert [entry.indices.tolist() for entry in batched] == [entry.indices.tolist() for entry in leave_one_out]
    assert not np.array_equal(batched[0].squares, leave_one_out[0].squares)
    assert quality.compute_generalisation(batched).values == pytest.approx(
        quality.compute_generalisation(leave_one_out).values, rel=0.005
    )
