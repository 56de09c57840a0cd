"""Matching of uniformly sampled curves (shapes, points, 2), invariant to pose, size, start point and direction."""

from math import gcd, sqrt
from typing import Any

import numpy as np

from shapelearn.compute.jit import compile_inline, compile_kernel
from shapelearn.shapes.arrays import Array

_SKIP_COST = 0.3
_MAX_SLOPE = 8
_STEPS = np.array(
    [
        (a, b)
        for a in range(1, _MAX_SLOPE + 1)
        for b in range(1, _MAX_SLOPE + 1)
        if gcd(a, b) == 1 and a * b <= _MAX_SLOPE
    ]
)


def standardise_curves(points: Array) -> Array:
    """Return the curves as complex numbers, centred and scaled to unit norm."""
    values = points[..., 0] + 1j * points[..., 1]
    values = values - values.mean(axis=-1, keepdims=True)
    return values / np.linalg.norm(values, axis=-1, keepdims=True)


def compute_overlaps(points: Array, target: Array, closed: bool) -> Array:
    """Return the complex inner products (shapes, starts) with `target`, for each start point of a closed curve.

    The modulus is 1 for identical shapes, and the argument is the angle that rotates the curve onto `target`.
    """
    curves, target_values = standardise_curves(points), standardise_curves(target)
    if closed:
        return np.fft.ifft(np.fft.fft(curves) * np.fft.fft(target_values).conj()).conj()
    return (curves.conj() @ target_values)[:, None]


def compute_rigid_distances(points: Array, target: Array, closed: bool) -> Array:
    """Return each curve's Procrustes distance to `target`, minimised over start point and direction."""
    best = np.maximum(
        *(abs(compute_overlaps(direction, target, closed)).max(axis=1) for direction in (points, points[:, ::-1]))
    )
    return np.sqrt(np.maximum(1 - best**2, 0))


def compute_elastic_match(curve: Array, target: Array, closed: bool) -> Array:
    """Return the fractional index on `curve` that matches each point of `target` by its tangent.

    Both are complex, in the same pose, and roughly in phase. The indices on a closed curve are not wrapped.
    """
    count = len(target)
    if not closed:
        return np.interp(np.arange(count), *_find_warping_path(target, curve, count // 3, False))

    def unroll_curve(values: Array, first: int, length: int) -> Array:
        return values[np.arange(first, first + length + 1) % count]

    # The middle of a path with free ends is insensitive to them, so it gives a pair that anchors the closed path.
    target_indices, curve_indices = _find_warping_path(
        unroll_curve(target, 0, count), unroll_curve(curve, 0, count), count // 4, True
    )
    middle = len(target_indices) // 2
    i, j = target_indices[middle], curve_indices[middle]
    target_indices, curve_indices = _find_warping_path(
        unroll_curve(target, i, count), unroll_curve(curve, j, count), count // 3, False
    )
    windings, indices = np.divmod(np.arange(count) - i, count)
    return np.interp(indices, target_indices, curve_indices) + j + windings * count


@compile_kernel
def _compute_velocities(curve: Array) -> Array:
    """Return the square-root velocity (2, spans, points) of each run of segments, by its length and its end point."""
    arc_lengths, velocities = np.zeros(len(curve)), np.empty((2, _MAX_SLOPE + 1, len(curve)))
    for end in range(1, len(curve)):
        arc_lengths[end] = arc_lengths[end - 1] + abs(curve[end] - curve[end - 1])
    for span in range(_MAX_SLOPE + 1):
        for end in range(len(curve)):
            start = max(end - span, 0)
            velocity = (curve[end] - curve[start]) * (sqrt(span) / (arc_lengths[end] - arc_lengths[start] + 1e-300))
            velocities[0, span, end], velocities[1, span, end] = velocity.real, velocity.imag
    return velocities


def _find_warping_path(first: Array, second: Array, band: int, has_free_ends: bool) -> Array:
    """Return the monotonic index pairs (2, count) of minimal square-root-velocity distance (Srivastava et al. 2011)."""
    return _find_cheapest_path(
        _compute_velocities(first), _compute_velocities(second), _STEPS, band, band if has_free_ends else 1
    )


@compile_inline
def _compute_step_cost(first: Array, second: Array, costs: Array, i: Any, j: Any, a: Any, b: Any) -> float:
    """Return the cost of reaching the pair (i, j) by a step of (a, b)."""
    return costs[i - a, j - b] + (a + b) - 2 * (first[0, a, i] * second[0, b, j] + first[1, a, i] * second[1, b, j])


@compile_kernel
def _find_cheapest_path(first: Array, second: Array, steps: Array, band: int, skip_limit: int) -> Array:
    """Return the minimum-cost path by dynamic programming. Either end may skip fewer than `skip_limit` points.

    Each skipped point costs `_SKIP_COST`, since the shortest path would otherwise be the cheapest.
    """
    count = first.shape[2]
    costs, row_costs = np.empty((count, count)), np.empty(count)
    for i in range(count):
        for j in range(count):
            row_costs[j] = _SKIP_COST * (i + j) if i * j == 0 and i + j < skip_limit else np.inf
        for step in range(len(steps)):
            a, b = steps[step, 0], steps[step, 1]
            low, high = max(b, i - band), min(count, i + band + 1) if a <= i else 0
            # Unsigned indices let the loop vectorise.
            for column in range(np.uint64(low), np.uint64(high)):
                cost = _compute_step_cost(first, second, costs, np.uint64(i), column, np.uint64(a), np.uint64(b))
                row_costs[column] = cost if cost < row_costs[column] else row_costs[column]
        for j in range(count):
            costs[i, j] = row_costs[j]
    i = j = count - 1
    min_cost = costs[i, j]
    for skip_count in range(1, skip_limit):
        for end_i, end_j in ((count - 1, count - 1 - skip_count), (count - 1 - skip_count, count - 1)):
            if costs[end_i, end_j] + _SKIP_COST * skip_count < min_cost:
                min_cost, i, j = costs[end_i, end_j] + _SKIP_COST * skip_count, end_i, end_j
    path = np.empty((2, count), np.int64)
    position = count - 1
    path[0, position], path[1, position] = i, j
    while i > 0 and j > 0:
        min_cost, best_step = np.inf, 0
        for step in range(len(steps)):
            a, b = steps[step, 0], steps[step, 1]
            cost = np.inf
            if a <= i and b <= j:
                cost = _compute_step_cost(first, second, costs, i, j, a, b)
            if cost < min_cost:
                min_cost, best_step = cost, step
        i, j, position = i - steps[best_step, 0], j - steps[best_step, 1], position - 1
        path[0, position], path[1, position] = i, j
    return path[:, position:]
