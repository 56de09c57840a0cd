import numpy as np
import pytest

from shapelearn import using_threads
from shapelearn.objectives.low_rank import LowRankLength
from shapelearn.objectives.smooth import compute_smooth_description_length


def make_rows(row_count, column_count):
    rng = np.random.default_rng(0)
    rows = (
        rng.normal(size=(row_count, 60))
        * 0.8 ** np.arange(60)
        @ rng.normal(size=(60, column_count))
        / np.sqrt(column_count)
    )
    return rows - rows.mean(axis=0)


@pytest.mark.parametrize("size", [(150, 400), (400, 150)])
def test_low_rank_length_is_a_tight_upper_bound_with_a_similar_gradient(size):
    rows, exact, approximate = make_rows(*size), np.empty(size), np.empty(size)
    length = compute_smooth_description_length(rows, 0.01, exact)
    assert length <= LowRankLength(30)(rows, 0.01, approximate) <= 1.001 * length
    assert np.linalg.norm(approximate - exact) < 0.05 * np.linalg.norm(exact)


def test_gradient_matches_finite_differences():
    rows, objective = make_rows(50, 80), LowRankLength(5)
    gradient, unused_gradient, direction = (
        np.empty_like(rows),
        np.empty_like(rows),
        np.random.default_rng(1).normal(size=(50, 80)),
    )
    objective(rows, 0.01, gradient)
    forward, backward = (objective(rows + step * direction, 0.01, unused_gradient) for step in (1e-7, -1e-7))
    assert np.vdot(gradient, direction) == pytest.approx((forward - backward) / 2e-7, rel=1e-5)


def test_gradient_is_independent_of_thread_count():
    rows, gradients = make_rows(300, 4000).astype(np.float32), np.empty((2, 300, 4000), np.float32)
    for thread_count, gradient in zip((1, 3), gradients, strict=True):
        with using_threads(thread_count):
            LowRankLength()(rows, 0.01, gradient)
    np.testing.assert_array_equal(*gradients)
