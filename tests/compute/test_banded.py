import numpy as np
import pytest

from shapelearn.compute.banded import BandedSolver
from shapelearn.compute.threads import using_threads


@pytest.mark.parametrize("count", [5, 400])
def test_solution_is_independent_of_sort_keys(count):
    rng = np.random.default_rng(0)
    positions = rng.random((count, 2))
    adjacency = np.linalg.norm(positions[:, None] - positions, axis=2) < 0.15
    matrix = np.diag(adjacency.sum(axis=1) + 1.0) - adjacency
    rows, columns = np.nonzero(matrix)
    right_hand_sides = rng.normal(size=(3, count)).astype(np.float32)
    for sort_keys in (positions[:, 0], rng.random(count)):
        with using_threads(None):
            solutions = BandedSolver(rows, columns, matrix[rows, columns], sort_keys).solve(right_hand_sides)
            np.testing.assert_allclose(solutions @ matrix, right_hand_sides, atol=1e-4)
