"""Everything in a study that the user edits, as one immutable value. The undo history is a list of these."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from shapelearn.shapes.coordinate_systems import reflect_points
from shapelearn.shapes.planes import Plane
from shapelearn.study.state.settings import Settings

Point = tuple[float, ...]
_PLANE_TOLERANCE = 1e-9


class LandmarkPoint(NamedTuple):
    """One landmark on one subject, in that subject's coordinates."""

    point: Point
    is_placed: bool
    """False for a proposal, which is neither a constraint nor ground truth."""
    is_accepted: bool = False
    """True if it was placed by accepting a proposal. It then came from a model, so it cannot score one."""


LandmarkPoints = Mapping[str, Mapping[str, LandmarkPoint]]
"""By landmark, then by subject."""


@dataclass(frozen=True)
class StudyState:
    """The user's choices about a study's subjects."""

    settings: Settings = field(default_factory=Settings)
    excluded: frozenset[str] = frozenset()
    reference: str | None = None
    """None selects the reference automatically."""
    landmarks: LandmarkPoints = field(default_factory=dict)
    columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Groups and other metadata: by column, then by subject."""
    mirrored: frozenset[str] = frozenset()
    """The subjects that are modelled with x negated. Their landmarks are stored with x negated too."""
    keeps_sides: bool = False
    """Whether to build a model even if the cohort has mixed chirality."""
    unmatched_row_counts: Mapping[str, int] = field(default_factory=dict)
    """By column, the number of table rows that matched no subject. Their names may identify people."""
    region: tuple[Point, ...] = ()
    """The corners of the region of interest on the reference."""
    cuts: Mapping[str, tuple[Plane, ...]] = field(default_factory=dict)
    """The cutting planes by subject, in the coordinates of its file."""
    defects: Mapping[str, str] = field(default_factory=dict)
    """By subject, the defect that screening found. The entry remains if the user includes the subject again."""

    def is_point_retained(self, subject: str, point: Point) -> bool:
        """Return whether the cuts of `subject` retain `point`, which is mirrored if the subject is."""
        return all(
            plane.compute_heights(reflect_points(point) if subject in self.mirrored else np.array(point))
            >= -_PLANE_TOLERANCE
            for plane in self.cuts.get(subject, ())
        )

    def get_placed_points(self, landmark: str, subjects: Iterable[str]) -> dict[str, Point]:
        """Return the point of `landmark` on each of `subjects` where it is placed and not cut away."""
        entries = self.landmarks[landmark]
        return {
            name: entries[name].point
            for name in subjects
            if name in entries and entries[name].is_placed and self.is_point_retained(name, entries[name].point)
        }

    def remove_subjects(self, names: frozenset[str]) -> StudyState:
        """Return a state that holds nothing about the subjects `names`."""

        def filter_subjects[Value](by_subject: Mapping[str, Value]) -> dict[str, Value]:
            return {name: value for name, value in by_subject.items() if name not in names}

        return replace(
            replace(self, reference=None, region=()) if self.reference in names else self,
            excluded=self.excluded - names,
            mirrored=self.mirrored - names,
            landmarks={landmark: filter_subjects(points) for landmark, points in self.landmarks.items()},
            columns={column: filter_subjects(values) for column, values in self.columns.items()},
            cuts=filter_subjects(self.cuts),
            defects={name: redact_names(text, names) for name, text in filter_subjects(self.defects).items()},
        )


def redact_names(message: str, names: Iterable[str]) -> str:
    """Remove `names` from `message`, except for short numbers, which are indistinguishable from its counts."""
    for name in sorted(names, key=len, reverse=True):
        if not (name.isdecimal() and len(name) < 4):
            message = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "a deleted subject", message)
    return message
