"""Use landmarks as a subject's shape: alone, or with its curves as semilandmarks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from shapelearn.errors import InvalidShapeError, format_truncated_list
from shapelearn.loading.landmark_labels import match_labels
from shapelearn.loading.landmark_records import remove_list_name
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import Record, Trace


def order_landmarks(paths: Mapping[Record, Path]) -> dict[Record, Array | InvalidShapeError]:
    """Return each record's landmarks (n_landmarks, dim) in a common order, or the error that excludes it."""
    ordered: dict[Record, Array | InvalidShapeError] = {
        record: np.array(list(record.landmarks.values())) for record in paths
    }
    records = {f"{path} ({record.name})" if record.name else str(path): record for record, path in paths.items()}
    records = {location: record for location, record in records.items() if record.has_landmark_labels}
    if not records:
        return ordered
    labels = match_labels(
        {name: remove_list_name(record, paths[record]) for name, record in records.items()}, ()
    ).labels
    counts = Counter(label for record_labels in labels.values() for label in record_labels)
    majority_order = Counter(map(tuple, labels.values())).most_common(1)[0][0]
    shared_labels = [label for label in dict.fromkeys([*majority_order, *counts]) if 2 * counts[label] > len(labels)]
    for name, record in records.items():
        points = dict(zip(labels[name], record.landmarks.values(), strict=True))
        if missing := [label for label in shared_labels if label not in points or np.isnan(points[label]).any()]:
            ordered[record] = InvalidShapeError(
                f"some of its points are missing: the landmark {format_truncated_list(missing)}"
            )
        elif len(points) > len(shared_labels):
            extra_labels = format_truncated_list(label for label in points if label not in shared_labels)
            ordered[record] = InvalidShapeError(f"it has {len(points)} points, and the others lack {extra_labels}")
        else:
            ordered[record] = np.array([points[label] for label in shared_labels])
    return ordered


def join_semilandmarks(records: Sequence[Record]) -> dict[Record, Array]:
    """Return the landmarks followed by the curves' points, for each record that has both.

    A curve often starts or ends on a landmark or on another curve. A point that repeats an earlier one in most records
    is dropped from all, so that their points still correspond.
    """
    points_by_record = {}
    for record in records:
        blocks = [part.points for part in record.parts.values() if isinstance(part, Trace)]
        if record.landmarks and blocks:
            blocks.insert(0, np.array(list(record.landmarks.values())))
            if len({block.shape[1] for block in blocks}) == 1:
                points_by_record[record] = np.vstack(blocks)
    for point_count in set(map(len, points_by_record.values())):
        group = [record for record, points in points_by_record.items() if len(points) == point_count]
        first_indices = [np.unique(points_by_record[record], axis=0, return_index=True)[1] for record in group]
        keep_mask = 2 * np.bincount(np.concatenate(first_indices), minlength=point_count) > len(group)
        points_by_record |= {record: points_by_record[record][keep_mask] for record in group}
    return points_by_record
