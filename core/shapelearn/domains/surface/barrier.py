"""The barrier that prevents a sampling's triangles from folding."""

import numpy as np

from shapelearn.compute.jit import compile_inline, compile_kernel
from shapelearn.compute.vectors import cross, dot, get_row, set_row
from shapelearn.domains.surface.coordinates import (
    Periods,
    compute_determinant,
    get_domain_normal,
    project_to_tangent,
    unwrap_coord,
)
from shapelearn.domains.surface.displacement import displace_sample, displace_samples
from shapelearn.shapes.arrays import Array

ONSET_AREA_FRACTION = 0.2
"""The barrier applies to a triangle whose area on the domain is below this fraction of its mean over the shapes."""
_BARRIER_WEIGHT = 30.0


@compile_kernel
def limit_steps(
    start: int,
    stop: int,
    periods: Periods,
    origins: Array,
    frames: Array,
    cells: Array,
    onsets: Array,
    parameters: Array,
    steps: Array,
) -> None:
    """Halve `steps` at the corners of each triangle that is inside the barrier and would shrink quickly.

    Otherwise one such triangle would make the line search shorten the step of every point of every shape.
    """
    coords, trial = np.empty(origins.shape[1:]), np.empty(frames.shape[1], parameters.dtype)
    for shape_index in range(start, stop):
        origin, frame, current, step = (
            origins[shape_index],
            frames[shape_index],
            parameters[shape_index],
            steps[shape_index],
        )
        for parameter in range(len(trial)):
            trial[parameter] = current[parameter] + step[parameter]
        displace_samples(periods, origin, frame, trial, coords)
        for _ in range(20):
            was_halved = False
            for cell in range(len(cells)):
                a, b, c = cells[cell, 0], cells[cell, 1], cells[cell, 2]
                new_determinant = compute_determinant(
                    periods, get_row(coords, a), get_row(coords, b), get_row(coords, c)
                )
                if new_determinant >= onsets[cell]:
                    continue
                old_determinant = compute_determinant(
                    periods,
                    displace_sample(periods, origin, frame, current, a),
                    displace_sample(periods, origin, frame, current, b),
                    displace_sample(periods, origin, frame, current, c),
                )
                if new_determinant >= 0.6 * min(old_determinant, onsets[cell]):
                    continue
                was_halved = True
                for point in (a, b, c):
                    for parameter in range(2 * point, 2 * point + 2):
                        step[parameter] /= 2
                        trial[parameter] = current[parameter] + step[parameter]
                    set_row(coords, point, displace_sample(periods, origin, frame, trial, point))
            if not was_halved:
                break


@compile_inline
def compute_barrier(
    periods: Periods, origins: Array, frames: Array, coords: Array, cells: Array, onsets: Array, gradient: Array
) -> float:
    """Return one shape's penalty for small triangles, and write its derivative to `gradient`."""
    gradient[:] = 0
    penalty, weight = 0.0, _BARRIER_WEIGHT / len(cells)
    for cell in range(len(cells)):
        determinant = compute_determinant(
            periods, get_row(coords, cells[cell, 0]), get_row(coords, cells[cell, 1]), get_row(coords, cells[cell, 2])
        )
        if determinant >= onsets[cell]:
            continue
        if determinant <= 0:
            return np.inf
        ratio = determinant / onsets[cell]
        penalty += weight * (1 - ratio) ** 2 / ratio
        slope = weight * (1 - 1 / ratio**2) / onsets[cell]
        for k in range(3):
            point = cells[cell, k]
            coord = get_row(coords, point)
            next_coord = unwrap_coord(periods, get_row(coords, cells[cell, (k + 1) % 3]), coord)
            previous_coord = unwrap_coord(periods, get_row(coords, cells[cell, (k + 2) % 3]), coord)
            coord_gradient = project_to_tangent(periods, coord, cross(next_coord, previous_coord))
            scaled_slope = slope * dot(
                get_domain_normal(periods, coord), get_domain_normal(periods, get_row(origins, point))
            )
            for parameter in range(2 * point, 2 * point + 2):
                gradient[parameter] += scaled_slope * dot(coord_gradient, get_row(frames, parameter))
    return penalty
