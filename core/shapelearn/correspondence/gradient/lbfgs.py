"""Limited-memory BFGS as a generator, for costs that are infinite beyond a barrier.

SciPy's implementation cannot be paused between iterations or backtrack from infinity, and requires double precision.
"""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from shapelearn.shapes.arrays import Array

_HISTORY_SIZE = 4
_MAX_LINE_SEARCH_TRIALS = 12


class DifferentiableCost(Protocol):
    def __call__(self, parameters: Array) -> tuple[float, Array]:
        """Return the cost and its gradient at `parameters`."""

    def limit_step(self, parameters: Array, step: Array) -> None:
        """Shorten, in place, the components of `step` that approach the barrier."""

    def precondition_gradient(self, gradient: Array) -> Array:
        """Multiply `gradient` by a fixed approximation of the inverse Hessian, up to a factor."""


def iterate_lbfgs(
    cost_function: DifferentiableCost, parameters: Array, initial_step_length: float
) -> Iterator[tuple[Array, float]]:
    """Yield the initial parameters and cost, then those after each iteration, until the line search fails."""
    cost, gradient = cost_function(parameters)
    preconditioned, history = cost_function.precondition_gradient(gradient), _CurvatureHistory(gradient)
    # A NumPy scalar would promote every later array to double precision.
    scale = float(initial_step_length) / (float(np.linalg.norm(preconditioned)) + 1e-30)
    while True:
        yield parameters, cost
        step = history.compute_step(gradient, preconditioned, scale)
        for _ in range(_MAX_LINE_SEARCH_TRIALS):
            cost_function.limit_step(parameters, step)
            trial = parameters + step
            trial_cost, trial_gradient = cost_function(trial)
            predicted_change = float(np.vdot(gradient, step))
            if trial_cost < cost + 1e-4 * min(predicted_change, 0):
                break
            step *= min(max(-predicted_change / (2 * (trial_cost - cost - predicted_change) + 1e-30), 0.1), 0.5)
        else:
            return
        trial_preconditioned = cost_function.precondition_gradient(trial_gradient)
        gradient_change = trial_gradient - gradient
        if np.vdot(step, gradient_change) > 1e-3 * np.sqrt(
            float(np.vdot(gradient_change, gradient_change)) * float(np.vdot(step, step))
        ):
            scale = history.add_pair(step, gradient_change, trial_preconditioned - preconditioned)
        else:
            scale *= 2
        del step, gradient_change
        parameters, cost, gradient, preconditioned = trial, trial_cost, trial_gradient, trial_preconditioned


class _CurvatureHistory:
    """The recent steps and gradient changes, in the compact form that preconditions once per iteration."""

    def __init__(self, template: Array) -> None:
        self._pairs = np.empty((_HISTORY_SIZE, 2, template.size), template.dtype)
        """Each step, and its preconditioned gradient change."""
        self._products = np.zeros((2, _HISTORY_SIZE, _HISTORY_SIZE))
        """The inner products of the pairs with each later gradient change."""
        self._pair_count = 0

    def _get_rows(self) -> Array:
        return self._pairs[: self._pair_count].reshape(-1, self._pairs.shape[2])

    def add_pair(self, step: Array, gradient_change: Array, preconditioned_change: Array) -> float:
        """Store a pair, and return the factor that scales the preconditioner to the curvature along `step`."""
        slot, self._pair_count = self._pair_count % _HISTORY_SIZE, self._pair_count + 1
        self._pairs[slot, 0], self._pairs[slot, 1] = step.ravel(), preconditioned_change.ravel()
        self._products[:, : self._pair_count, slot] = (self._get_rows() @ gradient_change.ravel()).reshape(-1, 2).T
        return float(self._products[0, slot, slot] / (abs(self._products[1, slot, slot]) + 1e-300))

    def compute_step(self, gradient: Array, preconditioned: Array, scale: float) -> Array:
        if not self._pair_count:
            return -scale * preconditioned
        order = np.arange(max(self._pair_count - _HISTORY_SIZE, 0), self._pair_count) % _HISTORY_SIZE
        curvatures, change_gram = np.triu(self._products[:, order[:, None], order])
        step_products, change_products = (self._get_rows() @ gradient.ravel()).reshape(-1, 2)[order].T
        middle_matrix = np.diag(curvatures.diagonal()) + scale * (change_gram + np.triu(change_gram, 1).T)
        multipliers = np.linalg.solve(curvatures, step_products)
        coefficients = np.empty((len(order), 2), gradient.dtype)
        coefficients[order, 0] = np.linalg.solve(curvatures.T, scale * change_products - middle_matrix @ multipliers)
        coefficients[order, 1] = scale * multipliers
        return np.asarray((coefficients.ravel() @ self._get_rows()).reshape(gradient.shape) - scale * preconditioned)
