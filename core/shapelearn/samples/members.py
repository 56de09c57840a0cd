"""The names and mode weights of the members of a synthetic family."""

import numpy as np

from shapelearn.shapes.arrays import Array


def draw_members(name_prefix: str, count: int, mode_count: int, rng: np.random.Generator) -> dict[str, Array]:
    """Return each member's weights (mode_count,) in [-1, 1], stratified so that a small family spans each mode."""
    strata = rng.permuted(np.tile(np.arange(count), (mode_count, 1)), axis=1).T
    weights = 2 * (strata + rng.uniform(size=strata.shape)) / count - 1
    digit_count = max(2, len(str(count)))
    return {f"{name_prefix}_{number:0{digit_count}d}": row for number, row in enumerate(weights, 1)}
