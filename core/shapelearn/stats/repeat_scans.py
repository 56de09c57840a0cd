"""Detect shapes that come from one subject, which a test must not count as independent."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import scipy.special

from shapelearn.model.shape_model import compute_principal_components
from shapelearn.shapes.arrays import Array

_SUBJECT_NOUNS = (
    "subject|subj|sub|patient|pat|participant|person|individual|indiv|volunteer|proband|donor|cadaver|case|animal|"
    "mouse|rat|specimen"
)
_IDENTIFIER_NOUNS = "id|identifier|uid|no|nr|num|number|code|name"
_SUBJECT_TITLE = re.compile(
    rf"(?:study|anon|unique)?(?:(?:{_SUBJECT_NOUNS})s?(?:{_IDENTIFIER_NOUNS})?|id(?:{_SUBJECT_NOUNS})?)"
    r"|pid|sid|rid|eid|ptid|usubjid|mrn"
)
_SUBJECT_IN_NAME = re.compile(rf"(?<![a-z])(?:{_SUBJECT_NOUNS})[-_ ]?\d+[a-z0-9]*?(?=[-_ .]|$)", re.IGNORECASE)
_MIN_SUBJECT_COUNT = 3
"""A column with fewer values, such as patient = yes or no, holds groups."""
_MIN_CLUSTER_COUNT = 5
_MAX_CLUSTER_SIZE = 12
_MAX_MODE_COUNT = 20
_MAX_DISTANCE_RATIO = 0.6
"""The greatest ratio of a shape's distance within its cluster to its distance from the nearest other shape."""
_FALSE_ALARM_RATE = 1e-6


def has_repeats(identifiers: Sequence[str]) -> bool:
    """Return whether `identifiers` has enough distinct values to name subjects, and some of them repeat."""
    return _MIN_SUBJECT_COUNT <= len(set(identifiers)) < len(identifiers)


def is_subject_title(title: str) -> bool:
    """Return whether `title` names a subject column, as "Patient ID" does and "patient_age" and "site_id" do not."""
    return bool(_SUBJECT_TITLE.fullmatch(re.sub(r"[\W_]", "", title.casefold())))


def find_repeats_in_names(names: Sequence[str], groups: Sequence[str]) -> list[list[str]]:
    """Return the sets of `names` that contain one subject identifier, such as sub-01_ses-1 and sub-01_ses-2.

    Groups may number their subjects separately, so names that differ only by their entry in `groups` are no repeats.
    """
    clusters: dict[tuple[str, str], list[str]] = {}
    for name, group in zip(names, groups, strict=True):
        if match := _SUBJECT_IN_NAME.search(name):
            clusters.setdefault((name[: match.end()].casefold(), group), []).append(name)
    return [cluster for cluster in clusters.values() if len(cluster) > 1] if len(clusters) >= _MIN_SUBJECT_COUNT else []


def compute_distances(scores: Array) -> Array:
    """Return the Mahalanobis distances between the rows of `scores`, with infinity on the diagonal.

    Only the leading modes are used. Later ones may hold nothing but the differences between repeat scans.
    """
    centred = scores - scores.mean(axis=0)
    sums_of_squares, axes = compute_principal_components(centred, 1e-7 * abs(scores).max())
    mode_count = min(max(len(scores) // 3, 2), _MAX_MODE_COUNT)
    # A floor on the variance keeps modes of noise from being scaled up to the size of the others.
    whitened = centred @ axes[:mode_count].T / np.sqrt(sums_of_squares[:mode_count] + 0.02 * sums_of_squares.sum())
    squares = (whitened**2).sum(axis=1)
    distances = np.sqrt((squares[:, None] + squares - 2 * whitened @ whitened.T).clip(1e-18))
    np.fill_diagonal(distances, np.inf)
    return np.asarray(distances)


def is_column_of_neighbours(values: Mapping[int, str], distances: Array) -> bool:
    """Return whether `values`, by row, form many small sets whose members are mostly each other's nearest shapes."""
    counts = Counter(values.values())
    rows = [row for row, value in values.items() if counts[value] > 1]
    if sum(count > 1 for count in counts.values()) < _MIN_CLUSTER_COUNT or len(counts) * 5 < len(values):
        return False
    return bool(np.mean([values.get(int(distances[row].argmin())) == values[row] for row in rows]) >= 0.8)


def find_shape_clusters(distances: Array) -> list[tuple[int, ...]]:
    """Return the clusters of rows that are too tight and isolated to be independent shapes.

    Among independent points in d dimensions, (r[k] / r[k + 1]) ** (k * d) is uniform, where r[k] is the distance to the
    kth neighbour. The further neighbours give d (Levina and Bickel 2004).
    """
    shape_count = len(distances)
    neighbours = np.argsort(distances, axis=1)[:, : min(shape_count - 1, 3 * _MAX_CLUSTER_SIZE)]
    radii = np.take_along_axis(distances, neighbours, axis=1)
    log_ratios = np.log(radii[:, 1:] / radii[:, :-1])
    exponents = log_ratios * np.arange(1, radii.shape[1])
    # A few large clusters are groups that differ, which is what a test is meant to find.
    for size in range(min(_MAX_CLUSTER_SIZE, shape_count // _MIN_CLUSTER_COUNT), 1, -1):
        dimension = np.log(2) / max(np.median(exponents[:, size - 1 : size + 5]), 1e-9)
        cluster_exponents: dict[tuple[int, ...], list[float]] = {}
        for row in np.flatnonzero(log_ratios[:, size - 2] > -np.log(_MAX_DISTANCE_RATIO)):
            cluster = tuple(sorted([int(row), *neighbours[row, : size - 1].tolist()]))
            cluster_exponents.setdefault(cluster, []).append(exponents[row, size - 2])
        ranked = sorted(
            (-min(exponent), cluster) for cluster, exponent in cluster_exponents.items() if len(exponent) == size
        )
        # The chance that at least j of the possible clusters are as isolated as the jth most isolated one.
        probabilities = np.exp(dimension * np.array([exponent for exponent, _ in ranked]))
        tail_probabilities = scipy.special.bdtrc(np.arange(len(ranked)), shape_count // size, probabilities)
        if (tail_probabilities < _FALSE_ALARM_RATE).any():
            return [cluster for _, cluster in ranked[: tail_probabilities.argmin() + 1]]
    return []
