"""Identify the anatomical handles and openings: those that most shapes have at the same position."""

from collections.abc import Sequence

import numpy as np

from shapelearn.preparation.features import FeatureKind, TopologicalFeature
from shapelearn.preparation.handles import describe_handles
from shapelearn.preparation.hole_filling import describe_openings
from shapelearn.preparation.repair_options import REQUIRED_FEATURE_RATIO
from shapelearn.shapes import Surface
from shapelearn.shapes.file_contents import Mesh

_MAX_DISTANCE = 0.2
"""The largest distance between corresponding features, in RMS radii of their shapes."""
_RETAINED_GIRTH_RATIO = 0.7
_WIDE_GIRTH = 2.0
"""A hole of this `relative_girth` is not noise, so its position need not agree between shapes."""
_MAX_FEATURES_PER_SHAPE = 6
_MAX_REFERENCE_SHAPES = 8
_SECOND_HANDLE_SUPPORT = 0.75
"""The fraction of shapes that must share a second handle, which leaves the cohort with no domain."""


def find_anatomy(
    surfaces: Sequence[Surface],
    removed: Sequence[Sequence[TopologicalFeature]],
    kind: FeatureKind,
    required_count: int | None,
) -> list[list[TopologicalFeature]]:
    """Return each shape's anatomical features of `kind`, whether they are in `removed` or still on its surface.

    `required_count` is the number that the domain has, if the domain is given.
    """
    candidates = [[feature for feature in features if feature.kind == kind] for features in removed]
    counts = [surface.genus if kind == "handle" else surface.topology.boundary_count for surface in surfaces]
    anatomy: list[list[TopologicalFeature]] = [[] for _ in surfaces]
    candidate_shape_count = sum(bool(features or count) for features, count in zip(candidates, counts, strict=True))
    if (
        required_count == 0
        or not any(candidates)
        or not (required_count or _is_majority(candidate_shape_count, len(surfaces)))
    ):
        return anatomy
    for features, surface, count in zip(candidates, surfaces, counts, strict=True):
        features += _describe_features(surface, kind) if 0 < count <= _MAX_FEATURES_PER_SHAPE else []
        features.sort(key=lambda feature: -feature.relative_girth)
        del features[_MAX_FEATURES_PER_SHAPE:]

    round_index = 0
    while round_index != required_count:
        matches = _match_features(candidates, _SECOND_HANDLE_SUPPORT if kind == "handle" and round_index else 0.5)
        if not matches:
            matches = _select_widest(candidates, kind, is_required=bool(required_count), is_first=not round_index)
        if not matches:
            break
        for index, feature in matches.items():
            anatomy[index].append(feature)
            candidates[index].remove(feature)
        round_index += 1
    return [_prefer_retained(*arguments) for arguments in zip(anatomy, candidates, removed, strict=True)]


def _is_majority(count: int, shape_count: int, fraction: float = 0.5) -> bool:
    return count > max(fraction * shape_count, 1)


def _prefer_retained(
    matches: list[TopologicalFeature], unmatched: list[TopologicalFeature], removed: Sequence[TopologicalFeature]
) -> list[TopologicalFeature]:
    """Return `matches`, with each thinly bridged handle replaced by a robust one of about its width, if there is one.

    In a tube with a perforated wall, such as a myocardium, the perforations can resemble the lumen.
    """
    retained = [feature for feature in unmatched if feature not in removed and feature.kind == "handle"]
    return [
        retained.pop(0)
        if match in removed
        and retained
        and retained[0].relative_girth > max(_WIDE_GIRTH, _RETAINED_GIRTH_RATIO * match.relative_girth)
        else match
        for match in matches
    ]


def _describe_features(surface: Surface, kind: FeatureKind) -> list[TopologicalFeature]:
    if kind == "handle":
        return describe_handles(surface)
    return list(describe_openings(Mesh(surface.vertices, surface.faces), *surface.boundary_edges).values())


def _match_features(candidates: list[list[TopologicalFeature]], min_fraction: float) -> dict[int, TopologicalFeature]:
    """Return, by shape index, the feature that most shapes share, or nothing if no more than `min_fraction` do."""
    features_by_shape = {index: features for index, features in enumerate(candidates) if features}
    if not _is_majority(len(features_by_shape), len(candidates), min_fraction):
        return {}
    best_key, best = (0, 0.0), None
    for references in list(features_by_shape.values())[:: -(-len(features_by_shape) // _MAX_REFERENCE_SHAPES)]:
        for reference in references:
            distances = [
                np.array([reference.compute_distances(feature) for feature in features])
                for features in features_by_shape.values()
            ]
            support = np.sum([shape_distances.min(axis=0) < _MAX_DISTANCE for shape_distances in distances], axis=0)
            frame_index = support.argmax()
            key = (int(support[frame_index]), reference.relative_girth)
            if key > best_key:
                best_key, best = key, (reference, [shape_distances[:, frame_index] for shape_distances in distances])
    if best is None or not _is_majority(best_key[0], len(candidates), min_fraction):
        return {}
    reference, frame_distances = best
    matches = {}
    for (index, features), feature_distances in zip(features_by_shape.items(), frame_distances, strict=True):
        # Principal axes can be unstable, so a hole too wide to be noise needs only a comparable girth.
        nearest = features[feature_distances.argmin()]
        is_wide = (
            np.isfinite(feature_distances.min())
            and min(nearest.relative_girth, reference.relative_girth) > REQUIRED_FEATURE_RATIO
        )
        if feature_distances.min() < 2 * _MAX_DISTANCE or is_wide:
            matches[index] = nearest
    return matches


def _select_widest(
    candidates: list[list[TopologicalFeature]], kind: FeatureKind, *, is_required: bool, is_first: bool
) -> dict[int, TopologicalFeature]:
    """Return each shape's widest feature, where the domain requires one or most shapes have a wide hole."""
    widest = {index: features[0] for index, features in enumerate(candidates) if features}
    wide = {index: feature for index, feature in widest.items() if feature.relative_girth > _WIDE_GIRTH}
    if kind == "handle" and is_first and _is_majority(len(wide), len(candidates)):
        return {index: feature for index, feature in widest.items() if feature.relative_girth > REQUIRED_FEATURE_RATIO}
    return widest if is_required else {}
