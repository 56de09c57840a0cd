"""Select one side of paired organs for the whole cohort, whichever piece is larger in each shape."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shapelearn.errors import ChoiceNeeded
from shapelearn.loading.cohort import Subject
from shapelearn.preparation.components import COMPONENT_CHOICES
from shapelearn.preparation.piece_pairs import PiecePair
from shapelearn.shapes.arrays import Array, compute_principal_axes, normalise_vectors
from shapelearn.shapes.coordinate_systems import convert_ras_lps

_MIN_PAIR_RATIO = 0.5
"""The minimum median size ratio of two pieces that are a left and a right organ."""
_AMBIGUOUS_RATIO = 0.75
"""Above this median size ratio, size does not identify a piece."""
_MIN_AXIS_COSINE = 0.75


@dataclass(frozen=True)
class SideSelection:
    axis: Array
    """The unit vector from the other side to the selected one."""
    side: str | None
    """The selected side's name, if every file states its axes."""
    signs: Mapping[int, int]
    """By index of each paired shape: 1 if its largest piece is on the selected side, and otherwise -1."""
    coordinates: Array
    """The positions (paired shapes, 2) along `axis` of the selected piece and of the other."""


def select_side(subjects: Mapping[int, Subject], pairs: Mapping[int, PiecePair]) -> SideSelection | None:
    """Return the side on which most shapes have their largest piece, or None if the pieces are not paired organs."""
    if not pairs or (size_ratio := np.median([pair.size_ratio for pair in pairs.values()])) < _MIN_PAIR_RATIO:
        return None
    centres = np.array([_convert_to_ras(pair.centres, subjects[index]) for index, pair in pairs.items()])
    directions = normalise_vectors(centres[:, 0] - centres[:, 1])
    has_axes = all(subjects[index].space for index in pairs)
    is_mostly_paired = 2 * len(pairs) > len(subjects)
    axis = np.eye(3)[0] if has_axes else compute_principal_axes(directions)[:, -1]
    cosines = directions @ axis
    is_lateral = abs(cosines) > _MIN_AXIS_COSINE
    if not has_axes and not is_lateral.all():
        if is_mostly_paired and size_ratio > _AMBIGUOUS_RATIO:
            raise _make_side_question(len(pairs), len(subjects))
        return None
    if 2 * np.count_nonzero(is_lateral) <= len(pairs) or not (has_axes or is_mostly_paired):
        return None
    # A tie goes to the negative direction, which is the patient's left.
    direction = 1 if np.sign(cosines[is_lateral]).sum() > 0 else -1
    signs = np.where(direction * cosines > 0, 1, -1)
    coordinates = centres @ (direction * axis)
    side = "right" if direction > 0 else "left"
    return SideSelection(
        direction * axis,
        side if has_axes else None,
        {index: int(sign) for index, sign, lateral in zip(pairs, signs, is_lateral, strict=True) if lateral},
        np.where(signs[:, None] > 0, coordinates, coordinates[:, ::-1])[is_lateral],
    )


def find_unpaired_mismatches(selection: SideSelection, subjects: Mapping[int, Subject]) -> list[int]:
    """Return the indices of the unpaired shapes that are not evidently on the selected side."""
    unpaired = [index for index in subjects if index not in selection.signs]
    if len(unpaired) >= len(subjects) - len(unpaired):
        return []
    points = {index: _convert_to_ras(subject.shape.points, subject) for index, subject in subjects.items()}
    selected, other = selection.coordinates.T
    if selected.min() > other.max():
        midline = (selected.mean() + other.mean()) / 2
        return [index for index in unpaired if points[index].mean(axis=0) @ selection.axis < midline]
    # The scans share no origin, but a mirror image tilts the opposite way.
    tilts = {index: _compute_tilt(cloud, selection.axis) for index, cloud in points.items()}
    paired_tilts = np.array([tilt for index, tilt in tilts.items() if index in selection.signs])
    mean_tilt = paired_tilts.mean(axis=0)
    if (paired_tilts @ mean_tilt).min() <= 0:
        return unpaired
    return [index for index in unpaired if tilts[index] @ mean_tilt <= 0]


def _convert_to_ras(points: Array, subject: Subject) -> Array:
    return convert_ras_lps(points) if subject.space == "LPS" and points.shape[1] == 3 else points


def _compute_tilt(points: Array, axis: Array) -> Array:
    """Return the normalised second moments of `points` that change sign under reflection along `axis`."""
    covariance = np.cov(points.T)
    return (covariance @ axis - axis * (axis @ covariance @ axis)) / covariance.trace()


def _make_side_question(pair_count: int, shape_count: int) -> ChoiceNeeded:
    choices = [choice for choice in COMPONENT_CHOICES if choice.value in ("skip", "any")]
    return ChoiceNeeded(
        f"{pair_count} of {shape_count} shapes have two pieces of similar size, so the largest may be the left in some "
        "and the right in others. The files state no axes and share no orientation. What should be done?",
        "component",
        tuple(choices),
    )
