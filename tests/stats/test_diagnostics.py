import numpy as np
import pytest

from cohorts import make_perturbed_ellipsoids
from shapelearn.model import learn_model
from shapelearn.shapes import Curve
from shapelearn.shapes.curve import make_segments
from shapelearn.stats.diagnostics import compute_leave_one_out_errors, compute_max_distances


def test_leave_one_out_errors_match_a_ridge_fit_to_the_others():
    shapes = list(make_perturbed_ellipsoids(9).values())
    points = np.array([shape.vertices for shape in shapes]) + np.random.default_rng(0).normal(size=(9, 642, 3)) * 0.2
    model = learn_model(points, shapes[0].faces, False)
    scores, ridge = model.project(points), 8 * model.variances[model.count_modes_for_variance(0.95) - 1]
    expected = []
    for index in range(9):
        others = np.delete(scores, index, axis=0)
        centred, offset = others - others.mean(axis=0), scores[index] - others.mean(axis=0)
        weights = np.linalg.solve(centred @ centred.T + ridge * np.eye(8), centred @ offset)
        expected.append(np.linalg.norm(offset - weights @ centred))
    np.testing.assert_allclose(compute_leave_one_out_errors(scores, model), expected, rtol=1e-6)


def test_max_distances_detect_a_missing_corner():
    square = Curve([[0, 0], [2, 0], [2, 2], [0, 2]], closed=True)
    assert compute_max_distances(square, square.points[:3], make_segments(3, True)) == pytest.approx((2**0.5, 1))
