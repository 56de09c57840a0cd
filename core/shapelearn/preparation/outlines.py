"""Validation of traced outlines, and inference of whether a cohort's outlines are open or closed."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from shapelearn.errors import Choice, ChoiceNeeded, InvalidShapeError
from shapelearn.preparation.defects import is_scrambled
from shapelearn.preparation.result import PreparedShape
from shapelearn.shapes import Curve
from shapelearn.shapes.arrays import Array, compute_box_diagonal


class ScrambledOutlineError(InvalidShapeError):
    """The points of `trace` are not in order along the outline."""

    def __init__(self, trace: Curve) -> None:
        super().__init__("its points jump about: they must be in order along the outline")
        self.trace = trace


def validate_trace(points: Array, closed: bool | None = None) -> Curve:
    """Return the open curve through `points` (count, 2), or raise if they do not trace one outline in order.

    If the file states `closed`, the order of its points is trusted.
    """
    trace = Curve(points, closed=False)
    if closed is not None:
        return trace
    steps = np.diff(trace.arc_lengths)
    extent = compute_box_diagonal(trace.points)
    if (np.median(steps) > extent / 5 and trace.length > 8 * extent) or is_scrambled(trace):
        raise ScrambledOutlineError(trace)
    jump_index = int(steps.argmax())
    if 8 <= jump_index < len(steps) - 8:
        end_distances = np.linalg.norm(trace.points[[0, jump_index + 1]] - trace.points[[jump_index, -1]], axis=1)
        if end_distances.max() <= 2 * np.delete(steps, jump_index).max() < steps[jump_index] * 2 / 3:
            raise InvalidShapeError("it holds two separate loops where one outline is expected")
    return trace


def estimate_closure(trace: Curve) -> bool | None:
    """Return whether the distance between the end points is comparable to a segment, or None if that is unclear."""
    end_distance, longest_step = _compute_end_distance(trace), np.diff(trace.arc_lengths).max()
    if end_distance <= 1.5 * longest_step or end_distance <= 0.01 * trace.length:
        return True
    if (end_distance >= 4 * longest_step and end_distance >= 0.03 * trace.length) or end_distance >= 0.5 * trace.length:
        return False
    return None


def infer_closed(traces: Sequence[Curve], stated_closures: Sequence[bool | None] = ()) -> tuple[bool, str]:
    """Return whether the outlines are closed, and a note with the evidence. `stated_closures` override estimates."""
    closures = [
        estimate_closure(trace) if stated is None else stated for trace, stated in zip_longest(traces, stated_closures)
    ]
    closed_count, open_count, count = closures.count(True), closures.count(False), len(closures)
    if closed_count >= 0.7 * count and open_count <= 0.1 * count:
        return (
            True,
            f"Outlines taken as closed: ends meet in {closed_count} of {count}. You can load them as open.",
        )
    if open_count >= 0.7 * count and closed_count <= 0.1 * count:
        return (
            False,
            f"Outlines taken as open: ends lie apart in {open_count} of {count}. You can load them as closed.",
        )
    raise ChoiceNeeded(
        f"Are the outlines open or closed? Of {count}, ends meet in {closed_count} and lie well apart in {open_count}.",
        "closed",
        (
            Choice("closed: the last point joins the first", True),
            Choice("open: each outline has two ends", False),
        ),
    )


def build_outline_from_trace(trace: Curve, closed: bool, stated_closure: bool | None = None) -> PreparedShape[Curve]:
    """Return `trace` as an outline, with a warning if it contradicts `closed` or appears to be several outlines."""
    warnings: tuple[str, ...] = ()
    appears_closed = estimate_closure(trace) if stated_closure is None else stated_closure
    if closed and appears_closed is False:
        warnings = (
            f"its ends lie {_compute_end_distance(trace):.3g} apart and were joined by a line; it may be incomplete",
        )
    if not closed and appears_closed:
        warnings = ("its ends meet, but it is modelled as open",)
    winding_count = _count_windings(trace)
    if winding_count > 1.75:
        warnings += (f"it goes round {winding_count:.0f} times: it may be several outlines, or a stack without its z",)
    return PreparedShape(Curve(trace.points, closed), warnings=warnings)


def _count_windings(trace: Curve) -> float:
    """Return the number of times that `trace` winds about its centroid."""
    x, y = (trace.points - trace.points.mean(axis=0)).T
    angles = np.unwrap(np.arctan2(y, x))
    return float(abs(angles[-1] - angles[0]) / (2 * np.pi))


def _compute_end_distance(trace: Curve) -> float:
    return float(np.linalg.norm(trace.points[-1] - trace.points[0]))
