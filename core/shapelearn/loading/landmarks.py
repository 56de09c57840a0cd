"""Import landmarks from other programs' files, and project them onto their shapes."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from shapelearn.compute.progress import iterate_with_progress
from shapelearn.errors import InvalidParameterError, InvalidShapeError, ShapelearnError, format_truncated_list
from shapelearn.formats.registry import FormatPriority
from shapelearn.loading.cohort import Subject
from shapelearn.loading.discovery import find_files, translate_os_errors
from shapelearn.loading.landmark_frames import get_image_height, project_landmarks
from shapelearn.loading.landmark_labels import map_to_known_labels, match_labels
from shapelearn.loading.landmark_records import find_subjects, read_landmark_records, remove_list_name
from shapelearn.loading.names import build_name_finder, build_record_names
from shapelearn.loading.sources import catch_invalid_shape
from shapelearn.shapes.arrays import Array, compute_box_diagonal
from shapelearn.shapes.file_contents import Record

MAX_DISTANCE_FRACTION = 0.05
"""A landmark is not placed if it lies further from its shape than this fraction of the shape's size."""
_CONVENTION_NOTES = {
    "axes": "The files do not all say whether they are RAS or LPS. On {shapes}, the landmarks fit only in the less "
    "usual of the two, which was used.",
    "y": "TPS measures y upwards, but on {shapes}, the landmarks fit only with y downwards, which was used.",
    "units": "On {shapes}, the landmarks fit only if the unit that their file states is the shape's own as well, "
    "so they were not converted to mm.",
    "height": "TPS measures y upwards, and the height of the image is not known for {shapes}, so y was taken as it "
    "is. Check that top and bottom are not swapped, or load the shapes from their masks again.",
}


@dataclass(frozen=True)
class DistantLandmark:
    """A landmark that was not placed, and its distance from its subject's shape."""

    subject: str
    landmark: str
    distance: float


@dataclass(frozen=True)
class LandmarkImport:
    """The report of a landmark import. Its string form is a summary for the user.

    Attributes
    ----------
    points : mapping of str to mapping of str to (dim,) ndarray
        The projected landmarks in their subjects' input coordinates, by landmark and then by subject.
    distant_landmarks : tuple of DistantLandmark
        The landmarks that were too far from their shapes to be placed.
    unused_records : tuple of str
        The files and records that were not used, each with the reason.
    unmatched_subjects : tuple of str
        The subjects for which no record was found.
    notes : tuple of str
        How labels and coordinates were interpreted, and which landmarks are missing.
    """

    points: Mapping[str, Mapping[str, Array]]
    distant_landmarks: tuple[DistantLandmark, ...]
    unused_records: tuple[str, ...]
    unmatched_subjects: tuple[str, ...]
    notes: tuple[str, ...]

    def __str__(self) -> str:
        subjects = {name for points_by_subject in self.points.values() for name in points_by_subject}
        lines = [f"Placed {len(self.points)} landmarks on {len(subjects)} shapes.", *self.notes]
        lines += [
            f"Not placed: {entry.landmark} lies {entry.distance:.3g} from {entry.subject}."
            for entry in self.distant_landmarks
        ]
        lines += [f"Not used: {entry}." for entry in self.unused_records]
        if self.unmatched_subjects:
            lines.append(
                f"Shapes with no landmarks ({len(self.unmatched_subjects)}): {', '.join(self.unmatched_subjects)}."
            )
        return "\n".join(lines)


@translate_os_errors()
def read_landmarks(
    inputs: Sequence[str | Path],
    subjects: Mapping[str, Subject],
    space: str | None,
    subjects_by_landmark: Mapping[str, Collection[str]],
) -> LandmarkImport:
    """Read the landmarks in `inputs`, and project them onto `subjects`.

    `space` is the coordinate system of files that state none. `subjects_by_landmark` names the subjects that already
    have each of the study's landmarks.
    """
    if space not in (None, "RAS", "LPS"):
        raise InvalidParameterError("space", space, expected="RAS or LPS")
    records, unused_records = _match_records(inputs, subjects)
    if not records:
        causes = "".join(f"\n  {entry}" for entry in unused_records[:10])
        raise ShapelearnError(
            f"No landmarks were found for any shape. Name each file or record after its shape.{causes}"
        )
    matching = match_labels(
        {name: list(record.landmarks) for name, record in records.items()},
        {name for name, record in records.items() if not record.has_landmark_labels},
    )
    unused_records += [f"{records.pop(name).name}: {error}" for name, error in matching.errors.items()]
    all_labels = dict.fromkeys(label for record_labels in matching.labels.values() for label in record_labels)
    unplaced_labels = [label for label, names in subjects_by_landmark.items() if records.keys().isdisjoint(names)]
    study_labels = map_to_known_labels(all_labels, subjects_by_landmark, unplaced_labels)
    points: dict[str, dict[str, Array]] = {label: {} for label in study_labels.values()}
    distant_landmarks = []
    names_by_convention = defaultdict(list)
    for name, record in iterate_with_progress("Placing landmarks", records.items()):
        subject, input_points = subjects[name], np.array(list(record.landmarks.values()))
        is_finite = np.isfinite(input_points).all(axis=1)
        projection = project_landmarks(input_points[is_finite], record, subject, space or "")
        lacks_height = record.is_y_up and subject.units == "pixels" and get_image_height(subject) is None
        names_by_convention["height" if lacks_height else projection.overruled_convention].append(name)
        max_distance = MAX_DISTANCE_FRACTION * compute_box_diagonal(subject.shape.points)
        labels = [
            study_labels[label]
            for label, is_present in zip(matching.labels[name], is_finite, strict=True)
            if is_present
        ]
        for label, point, distance in zip(labels, projection.points, projection.distances, strict=True):
            if distance > max_distance:
                distant_landmarks.append(DistantLandmark(name, label, float(distance)))
            else:
                points[label][name] = point
    notes = [
        *matching.notes,
        *(f"{record.name}: {warning}." for record in records.values() for warning in record.warnings),
    ]
    notes += [
        _CONVENTION_NOTES[convention].format(shapes=f"{len(names)} shapes, such as {names[0]}")
        for convention, names in names_by_convention.items()
        if convention
    ]
    distant_pairs = {(entry.landmark, entry.subject) for entry in distant_landmarks}
    for label, points_by_subject in points.items():
        if missing := [
            name for name in records if name not in points_by_subject and (label, name) not in distant_pairs
        ]:
            notes.append(f"The landmark {label} is missing on {format_truncated_list(missing)}.")
    unmatched_subjects = tuple(name for name in subjects if name not in records)
    points = {label: points_by_subject for label, points_by_subject in points.items() if points_by_subject}
    return LandmarkImport(points, tuple(distant_landmarks), tuple(unused_records), unmatched_subjects, tuple(notes))


def _match_records(
    inputs: Sequence[str | Path], subjects: Mapping[str, Subject]
) -> tuple[dict[str, Record], list[str]]:
    """Return each subject's record, renamed to its location, and the reason why each other record is unused."""
    dim = next(iter(subjects.values())).shape.points.shape[1]
    entries, unused_records = [], []
    for file in iterate_with_progress("Reading landmarks", find_files(inputs, None)[0]):
        if file.is_explicit or file.is_table or file.priority in (FormatPriority.TRACINGS, FormatPriority.LANDMARKS):
            records = catch_invalid_shape(partial(read_landmark_records, file.path))
            if isinstance(records, InvalidShapeError):
                unused_records.append(f"{file.path.name}: {records.message}")
            else:
                entries += [(file.path, record) for record in records]
    records_by_subject: dict[str, Record] = {}
    for (path, record), subject in zip(entries, _find_entry_subjects(entries, subjects), strict=True):
        location = f"{path.name} ({record.name})" if record.name else path.name
        points = np.array(list(record.landmarks.values()))
        if not len(points):
            unused_records.append(f"{location}: {record.error or next(iter(record.warnings), 'it has no landmarks')}")
        elif subject is None:
            unused_records.append(f"{location}: no shape has its name")
        elif points.shape[1] < dim or (points.shape[1] > dim and np.nan_to_num(points[:, 2]).any()):
            unused_records.append(f"{location}: its points have {points.shape[1]} coordinates, and the shapes {dim}")
        elif subject in records_by_subject:
            raise ShapelearnError(
                f"Both {records_by_subject[subject].name} and {location} hold landmarks of {subject}. Name one of them."
            )
        else:
            landmarks = dict(zip(remove_list_name(record, path), points[:, :dim], strict=True))
            records_by_subject[subject] = replace(record, name=location, landmarks=landmarks)
    return records_by_subject, unused_records


def _find_entry_subjects(entries: list[tuple[Path, Record]], subjects: Mapping[str, Subject]) -> list[str | None]:
    find_subject = build_name_finder(subjects)
    unique_names = iter(build_record_names([(path, record.name) for path, record in entries]))
    # A shape that was read from the same record needs no matching by name.
    by_source = {subject.source: name for name, subject in subjects.items()}
    names: list[str | None] = []
    for path, group in groupby(entries, key=lambda entry: entry[0]):
        records = [record for _, record in group]
        matches = find_subjects(path, records, [next(unique_names) for _ in records], find_subject)
        source_matches = [by_source.get(f"{path.name} ({record.name})") for record in records]
        names += source_matches if len(set(source_matches) - {None}) == len(records) else matches
    return names
