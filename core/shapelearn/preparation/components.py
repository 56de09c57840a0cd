"""Selection among the connected components of a shape."""

import numpy as np

from shapelearn.errors import Choice, ChoiceNeeded, InvalidShapeError
from shapelearn.preparation.distances import compute_max_distance
from shapelearn.preparation.piece_pairs import MAX_STRAY_FRACTION
from shapelearn.preparation.result import Repair
from shapelearn.shapes import PointSet, Surface
from shapelearn.shapes.arrays import Array

_MIN_REPORTED_PERCENT = 0.01

SIDES = ("left", "right")
COMPONENT_CHOICES = (
    Choice("keep the largest piece; of left and right pairs, the same side in all", "largest"),
    Choice("leave such shapes out", "skip"),
    *(Choice(f"keep the piece on the patient's {side}", side) for side in SIDES),
    Choice("keep both, as the shapes NAME_left and NAME_right", "both"),
    Choice("keep the largest piece of each shape, whichever side it is on", "any"),
)


def select_component(sizes: Array, centre_xs: Array, component: str | None, space: str, rank: int = 0) -> int:
    """Return the index of the component to keep, given `sizes` and `centre_xs`. Selecting a side needs a `space`."""
    large_indices = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > MAX_STRAY_FRACTION * sizes.max())]
    if component in SIDES:
        if not space:
            raise InvalidShapeError("its file does not state which direction is the patient's left")
        return _select_by_side(large_indices, centre_xs * (1 if space == "RAS" else -1), component)
    if len(large_indices) < 2 or component in ("largest", "any"):
        return int(large_indices[min(rank, len(large_indices) - 1)]) if len(large_indices) else 0
    size_ratio = sizes[large_indices[1]] / sizes.max()
    description = f"it is in separate pieces, and the second is {size_ratio:.0%} of the size of the largest"
    if component == "skip":
        raise InvalidShapeError(description)
    choices = COMPONENT_CHOICES[:-1] if space else COMPONENT_CHOICES[:2]
    raise ChoiceNeeded(f"{description}. What should be done with such shapes?", "component", choices)


def _select_by_side(large_indices: Array, rightward_coords: Array, side: str) -> int:
    """Return the index of the component on `side`. The sides are separated at the one wide gap along x."""
    ordered = large_indices[np.argsort(rightward_coords[large_indices])]
    spacings = np.diff(rightward_coords[ordered])
    if not len(spacings) or spacings.max() <= 0.75 * spacings.sum():
        raise InvalidShapeError(f"it is not in two large pieces side by side, so the {side} one cannot be identified")
    side_indices = np.split(ordered, [spacings.argmax() + 1])[SIDES.index(side)]
    if len(side_indices) > 1:
        raise InvalidShapeError(f"its {side} side is in {len(side_indices)} large pieces; another label may join them")
    return int(side_indices[0])


def find_stray_components(sizes: Array, centre_xs: Array, selected_index: int, component: str | None) -> Array:
    """Return the indices of the components to report as removed. Those on the opposite side are not included."""
    other_indices = np.delete(np.arange(len(sizes)), selected_index)
    if component not in SIDES:
        return other_indices
    opposite_index = other_indices[sizes[other_indices].argmax()]
    return other_indices[
        abs(centre_xs[other_indices] - centre_xs[selected_index])
        < abs(centre_xs[other_indices] - centre_xs[opposite_index])
    ]


def describe_stray_repair(size_fractions: Array, points: Array, shape: Surface | PointSet) -> Repair:
    """Return the record of removing stray components from `shape`. `points` lie on those components."""
    return _describe_repair("removed", ("separate piece", "separate pieces"), size_fractions, points, shape)


def describe_cavity_repair(size_fractions: Array, points: Array, shape: Surface | PointSet) -> Repair:
    """Return the record of filling the cavities of `shape`. `points` lie on the cavity walls."""
    return _describe_repair("filled", ("cavity", "cavities"), size_fractions, points, shape)


def _describe_repair(
    verb: str, nouns: tuple[str, str], size_fractions: Array, points: Array, shape: Surface | PointSet
) -> Repair:
    percent = np.format_float_positional(100 * size_fractions.sum(), 2, fractional=False, trim="-")
    if 100 * size_fractions.sum() < _MIN_REPORTED_PERCENT:
        percent = f"under {_MIN_REPORTED_PERCENT}"
    singular, plural = nouns
    noun = plural if len(size_fractions) > 1 else singular
    return Repair(
        f"{verb} {len(size_fractions)} {noun}, {percent}% of the shape's size",
        compute_max_distance(points, shape),
    )
