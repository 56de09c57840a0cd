"""The Nelder-Mead simplex, as a generator. SciPy's cannot be paused, and its overhead exceeds one evaluation."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from shapelearn.shapes.arrays import Array

ScalarFunction = Callable[[Array], float]


def iterate_simplex(
    function: ScalarFunction, steps: Array, initial_value: float, tolerance: float
) -> Iterator[tuple[Array, float]]:
    """Yield the best parameters and value after each move. The first vertex is zero, with `initial_value`.

    The search ends when the simplex has shrunk to ``tolerance * steps``. The coefficients are the usual 1, 2 and ½.
    """
    parameter_count = len(steps)
    vertices, values = np.concatenate([np.zeros((1, parameter_count)), np.diag(steps)]), [initial_value]
    best: tuple[Array, float] = np.zeros(parameter_count), initial_value

    def evaluate_trial(trial: Array) -> float:
        nonlocal best
        if (value := function(trial)) < best[1]:
            best = trial.copy(), value
        return value

    def try_vertex_move(worst_index: int, factor: float) -> float:
        """Scale the worst vertex's offset from the others' centroid by `factor`, and accept it if it is better."""
        trial = (np.add.reduce(vertices) - vertices[worst_index]) * (
            (1 - factor) / parameter_count
        ) + factor * vertices[worst_index]
        if (value := evaluate_trial(trial)) < values[worst_index]:
            vertices[worst_index], values[worst_index] = trial, value
        return value

    for vertex in vertices[1:]:
        values.append(evaluate_trial(vertex))
        yield best
    min_sizes = tolerance * abs(steps)
    while True:
        order = sorted(range(parameter_count + 1), key=values.__getitem__)
        best_index, worst_index = order[0], order[-1]
        if values[best_index] == values[worst_index] or (abs(vertices - vertices[best_index]) <= min_sizes).all():
            return
        best_value, second_worst_value = values[best_index], values[order[-2]]
        if (reflected_value := try_vertex_move(worst_index, -1)) < best_value:
            try_vertex_move(worst_index, 2)
        elif reflected_value >= second_worst_value and values[worst_index] <= try_vertex_move(worst_index, 0.5):
            for index in order[1:]:
                vertices[index] = (vertices[index] + vertices[best_index]) / 2
                values[index] = evaluate_trial(vertices[index])
                yield best
        yield best


def minimise_function(
    function: ScalarFunction, steps: Array, initial_value: float, tolerance: float
) -> tuple[Array, float]:
    """Return the final parameters and value of `iterate_simplex`."""
    return deque(iterate_simplex(function, steps, initial_value, tolerance), maxlen=1)[0]
