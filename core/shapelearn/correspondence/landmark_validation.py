"""Detection and description of landmarks that are inconsistent between shapes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from shapelearn.alignment.procrustes import align_to_target, compute_centroid_sizes
from shapelearn.shapes import Curve, Shape
from shapelearn.shapes.arrays import Array, compute_box_diagonal, make_uniform_weights

_COINCIDENCE_TOLERANCE = 1e-3
"""Landmarks coincide if they are closer than this fraction of the shape's bounding-box diagonal."""
_RESIDUAL_THRESHOLD, _MIN_IMPROVEMENT_FACTOR = 0.2, 3.0
"""A set is reported if its residual exceeds this fraction of its size and one change reduces it by this factor."""
_MAX_REFERENCE_SHAPES = 15


@dataclass(frozen=True)
class Contradiction:
    """An inconsistency in one subject's landmarks.

    Attributes
    ----------
    subject : str
        The subject's name.
    explanation : str
        A sentence that names the landmarks and the inconsistency.
    """

    subject: str
    explanation: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.explanation}"


def find_contradictions(shapes: Mapping[str, Shape], landmarks: Sequence[str], points: Array) -> list[Contradiction]:
    """Return a contradiction for each shape whose landmarks coincide, or disagree with most other shapes'.

    `points` is (shapes, landmarks, dim), NaN where missing.
    """
    presence_mask, names = np.isfinite(points[..., 0]), list(shapes)
    shape_indices = np.flatnonzero(presence_mask.sum(axis=1) > 1).tolist()
    values = np.full(presence_mask.shape if isinstance(shapes[names[0]], Curve) else points.shape, np.nan)
    explanations = {}
    for shape_index in shape_indices:
        shape, shape_points = shapes[names[shape_index]], points[shape_index, presence_mask[shape_index]]
        values[shape_index, presence_mask[shape_index]] = (
            shape.find_closest_fractions(shape_points) if isinstance(shape, Curve) else shape_points
        )
        distances = np.linalg.norm(points[shape_index, :, None] - points[shape_index], axis=2)
        tolerance = _COINCIDENCE_TOLERANCE * compute_box_diagonal(shape.points)
        coincident_pairs = np.argwhere(np.triu(distances < tolerance, 1))
        if len(coincident_pairs):
            first, second = coincident_pairs[0]
            explanations[shape_index] = f"{landmarks[first]!r} and {landmarks[second]!r} are at the same position."
    valid_indices = [index for index in shape_indices if index not in explanations]
    reference_indices = sorted(valid_indices, key=lambda index: -presence_mask[index].sum())[:_MAX_REFERENCE_SHAPES]
    landmark_names = np.array(landmarks, object)
    for shape_index in valid_indices:
        shape = shapes[names[shape_index]]
        comparisons = list(
            _compare_with_references(shape, shape_index, reference_indices, presence_mask, values, landmark_names)
        )
        disagreements = [(index, error) for index, error in comparisons if error]
        if disagreements and 2 * len(disagreements) >= len(comparisons):
            commonest_error = Counter(error for _, error in disagreements).most_common(1)[0][0]
            reference_name = next(names[index] for index, error in disagreements if error == commonest_error)
            explanations[shape_index] = f"{commonest_error}, compared with {reference_name}."
    return [Contradiction(names[shape_index], explanation) for shape_index, explanation in sorted(explanations.items())]


def _compare_with_references(
    shape: Shape, shape_index: int, reference_indices: list[int], presence_mask: Array, values: Array, landmarks: Array
) -> Iterator[tuple[int, str]]:
    """Yield each reference's index and the error relative to it, or "" for none. Stop once four references agree."""
    agreement_count = 0
    for reference_index in reference_indices:
        shared_mask = presence_mask[shape_index] & presence_mask[reference_index]
        if reference_index != shape_index and shared_mask.sum() >= 3:
            arguments = values[shape_index, shared_mask], values[reference_index, shared_mask], landmarks[shared_mask]
            error = (
                _describe_order_error(*arguments, shape.closed)
                if isinstance(shape, Curve)
                else _describe_layout_error(*arguments)
            )
            yield reference_index, error
            if not error:
                agreement_count += 1
            if agreement_count > 3:
                return


def _describe_order_error(fractions: Array, reference_fractions: Array, landmarks: Array, closed: bool) -> str:
    """Describe any difference in order along a curve, allowing either direction and, if `closed`, any start."""
    order, expected_order = np.argsort(fractions), np.argsort(reference_fractions)
    candidate_orders = [
        np.roll(directed_order, start)
        for directed_order in (order, order[::-1])
        for start in range(len(order) if closed else 1)
    ]
    mismatch_mask = min((candidate != expected_order for candidate in candidate_orders), key=np.count_nonzero)
    if not mismatch_mask.any():
        return ""
    return f"{_format_names(landmarks[expected_order[mismatch_mask]])} come in another order along the outline"


def _describe_layout_error(points: Array, reference_points: Array, landmarks: Array) -> str:
    """Describe the swap or reflection that explains a poor Procrustes fit to `reference_points`, or return ""."""
    weights = make_uniform_weights(points)
    target = (reference_points - reference_points.mean(axis=0)) / compute_centroid_sizes(reference_points, weights)

    def compute_residuals(point_sets: Array) -> Array:
        aligned = align_to_target(point_sets, target, weights, 1.0).apply(point_sets)
        return np.sqrt(((aligned - target) ** 2).sum(axis=2) @ weights)

    residual = compute_residuals(points[None])[0]
    if residual < _RESIDUAL_THRESHOLD:
        return ""
    pairs = list(combinations(range(len(points)), 2))
    candidates = np.repeat(points[None], len(pairs) + 1, axis=0)
    for swapped, (a, b) in zip(candidates, pairs, strict=False):
        swapped[[a, b]] = points[[b, a]]
    candidates[-1, :, 0] *= -1
    candidate_residuals = compute_residuals(candidates)
    if (best_index := candidate_residuals.argmin()) < len(pairs):
        error = f"{_format_names(landmarks[list(pairs[best_index])])} seem to be swapped"
    else:
        error = "the landmarks form a mirror image, as on the body's other side"
    return error if candidate_residuals[best_index] * _MIN_IMPROVEMENT_FACTOR < residual else ""


def _format_names(names: Array) -> str:
    *others, last = map(repr, sorted(names))
    return f"{', '.join(others)} and {last}"
