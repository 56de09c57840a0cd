"""Re-parameterisations of the line and the circle (Davies 2002, §7.1.2 and §8.1).

Each maps [0, 1] to itself, measured from an origin in the sampling direction, and moves the coordinates accordingly.
"""

from functools import cached_property

import numpy as np

from shapelearn.compute.jit import compile_kernel
from shapelearn.correspondence.thesis.maps import RecursiveMap, Reparameterisation
from shapelearn.shapes.arrays import Array

_DENSITY_CELL_COUNT = 256


def _measure_from_origin(coords: Array, closed: bool, origin: float | None) -> tuple[Array, float]:
    """Return the arc position of `coords` from `origin` (default ``coords[0]``), and the sampling direction."""
    direction = 1.0 if coords[-1] > coords[0] else -1.0
    if not closed:
        return (coords if direction > 0 else 1 - coords), direction
    return direction * (coords - (coords[0] if origin is None else origin)) % 1, direction


class RecursiveCurveMap(RecursiveMap):
    """Eqs 7.1 and 7.3: piecewise linear, with each node a fraction τ of the way between its parents."""

    parent_count = 2

    def __init__(self, coords: Array, closed: bool, levels: int) -> None:
        self._coords, (self._arc_positions, self._direction) = coords, _measure_from_origin(coords, closed, None)
        self.level_sizes = [2**level for level in range(levels)]
        self.initial_steps = np.full(sum(self.level_sizes), 0.02)

    def __call__(self, parameters: Array) -> Array | None:
        weights = self.compute_weights(parameters)
        return (
            None
            if weights is None
            else _apply_piecewise_linear_map(self._coords, self._arc_positions, self._direction, weights)
        )


@compile_kernel
def _apply_piecewise_linear_map(coords: Array, arc_positions: Array, direction: float, weights: Array) -> Array:
    span = cell_count = len(weights) + 1
    nodes, node = np.linspace(0, 1, cell_count + 1), 0
    while span > 1:
        for left in range(0, cell_count, span):
            nodes[left + span // 2] = weights[node, 0] * nodes[left] + weights[node, 1] * nodes[left + span]
            node += 1
        span //= 2
    moved = np.empty(len(coords))
    for point in range(len(coords)):
        cell = min(int(arc_positions[point] * cell_count), cell_count - 1)
        mapped_position = nodes[cell] + (arc_positions[point] * cell_count - cell) * (nodes[cell + 1] - nodes[cell])
        moved[point] = coords[point] + direction * (mapped_position - arc_positions[point])
    return moved


class CauchyCurveMap(Reparameterisation):
    """Eq. 8.6 on open curves and eq. 8.15 on closed ones. The parameters are the kernels' amplitudes.

    `centres` are fractions of the length. So are `widths` on an open curve, but on a closed one they are in radians
    (eq. 8.8). Amplitudes must keep the density positive.
    """

    def __init__(self, coords: Array, closed: bool, centres: Array, widths: Array, origin: float | None = None) -> None:
        self._coords, self._closed, self._centres, self._widths = coords, closed, centres[:, None], widths[:, None]
        arc_positions, direction = _measure_from_origin(coords, closed, origin)
        integrals = self._compute_integrals(np.concatenate([arc_positions, (0.0, 1.0)]))
        integrals -= integrals[:, -2:-1]
        self._totals = integrals[:, -1].copy()
        self._shifts = direction * (integrals[:, :-2] - self._totals[:, None] * arc_positions)
        self._peaks = self._compute_densities(self._centres)[:, 0]
        self.initial_steps = 0.15 / self._peaks

    def _compute_integrals(self, arc_positions: Array) -> Array:
        """Evaluate eqs 8.3 and 8.11, up to a constant. Eq. 8.11 is rewritten in a form without branches."""
        if not self._closed:
            return np.asarray(np.arctan((arc_positions - self._centres) / self._widths) / np.pi)
        return arc_positions + compute_wrapped_excess(2 * np.pi * (arc_positions - self._centres), self._widths) / (
            2 * np.pi
        )

    def _compute_densities(self, arc_positions: Array) -> Array:
        """Evaluate eqs 8.2 and 8.8, per unit length."""
        if not self._closed:
            return np.asarray(self._widths / np.pi / (self._widths**2 + (arc_positions - self._centres) ** 2))
        return compute_wrapped_density(2 * np.pi * (arc_positions - self._centres), self._widths)

    @cached_property
    def _density_bounds(self) -> tuple[Array, Array]:
        """Each kernel's minimum and maximum density (kernels, cells). No kernel has an extremum inside a cell."""
        cell_edges = np.union1d(np.linspace(0, 1, _DENSITY_CELL_COUNT + 1), [self._centres, (self._centres + 0.5) % 1])
        edge_densities = self._compute_densities(cell_edges)
        return np.minimum(edge_densities[:, 1:], edge_densities[:, :-1]), np.maximum(
            edge_densities[:, 1:], edge_densities[:, :-1]
        )

    def __call__(self, parameters: Array) -> Array | None:
        if _compute_density_lower_bound(parameters, self._peaks) <= -1:
            minima, maxima = self._density_bounds
            if (np.maximum(parameters, 0) @ minima + np.minimum(parameters, 0) @ maxima).min() <= -1:
                return None
        return _apply_kernel_shifts(self._coords, self._shifts, self._totals, parameters)


@compile_kernel
def _compute_density_lower_bound(amplitudes: Array, peaks: Array) -> float:
    """Return a lower bound on the kernels' summed density, attained if all negative kernels coincide."""
    return (np.minimum(amplitudes, 0) * peaks).sum()


@compile_kernel
def _apply_kernel_shifts(coords: Array, shifts: Array, totals: Array, amplitudes: Array) -> Array:
    moved, normaliser = coords.copy(), 1 / (1 + (totals * amplitudes).sum())
    for index in range(len(amplitudes)):
        for point in range(len(coords)):
            moved[point] += normaliser * amplitudes[index] * shifts[index, point]
    return moved


def compute_wrapped_density(angles: Array | float, width: Array | float) -> Array:
    """Evaluate eq. 8.8, scaled to a mean of one."""
    return np.asarray(np.sinh(width) / (2 * (np.sinh(width / 2) ** 2 + np.sin(angles / 2) ** 2)))


def compute_wrapped_excess(angles: Array, width: Array | float) -> Array:
    """Return the integral of the wrapped density from 0, minus the angle: arccos(...) - θ in eqs 8.9 and 11.11."""
    return np.asarray(2 * np.arctan2(np.sin(angles), np.exp(width) - np.cos(angles)))
