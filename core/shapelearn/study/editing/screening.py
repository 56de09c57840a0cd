"""Detect defective subjects before they can distort a model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from shapelearn.loading.cohort import Subject
from shapelearn.preparation import defects
from shapelearn.shapes import Curve, Image, Shape, Surface
from shapelearn.shapes.arrays import Array, compute_box_diagonal
from shapelearn.shapes.assembly import get_parts
from shapelearn.stats.outliers import find_dominant_subjects
from shapelearn.study.state.result import Result

_DETECTORS: dict[type, tuple[Callable[[Any], str | None], ...]] = {
    Curve: (defects.detect_jump, defects.detect_curve_crossing),
    Surface: (defects.detect_vertex_spike, defects.detect_surface_crossing),
}
_MAX_DEFECT_PREVALENCE = 1 / 3
"""A feature in a larger fraction of the cohort is treated as anatomy."""
_CONTROL_COUNT = 9
_UNIT_ERROR_RATIO = 100
"""A gap in size of this factor is a unit error in any cohort."""
_MIN_SIZE_RATIO, _MIN_SIZE_SAMPLE_COUNT = 5, 3
"""Where size is modelled, a gap of this factor is one too, if at least this many shapes agree closely in size."""
_MAX_HARMLESS_DUPLICATE_FRACTION = 0.01
"""Fewer copies barely change the variances, so they stay in the model. Tests count each once."""
_DUPLICATE_TOLERANCE = 5e-5
"""Relative to the root-mean-square radius: a copy that was saved in another format differs by rounding."""


class Defect(NamedTuple):
    """The defect of one subject."""

    description: str
    is_severe: bool = True
    """Whether the subject would distort the model, and so is excluded by default."""


def find_defects(subjects: Sequence[Subject], *, sizes_comparable: bool, keeps_size: bool) -> dict[str, Defect]:
    """Return the defect of each faulty subject, by name."""
    if len(subjects) < 2:
        return {}
    descriptions: dict[int, str] = {}
    for part in get_parts(subjects[0].shape):
        shapes = [get_parts(subject.shape)[part] for subject in subjects]
        findings = list(_find_geometric_defects(shapes))
        if sizes_comparable and isinstance(shapes[0], Curve | Surface):
            findings += _find_size_defects(shapes, keeps_size)
        for index, description in findings:
            descriptions.setdefault(index, f"in the part {part}, {description}" if part else description)
    originals = find_duplicates(subjects)
    is_severe = len(originals) > _MAX_HARMLESS_DUPLICATE_FRACTION * len(subjects)
    # A shape that was made in memory is copied on purpose; a file is copied by accident.
    sources = {subject.name: subject.source for subject in subjects}
    duplicates = {
        name: Defect(f"it is a duplicate of {original}", is_severe and bool(sources[name]))
        for name, original in originals.items()
    }
    return duplicates | {subjects[index].name: Defect(descriptions[index]) for index in sorted(descriptions)}


def find_dominant_spikes(result: Result, subjects: Mapping[str, Subject]) -> dict[str, Defect]:
    """Return the defect of each subject whose thin protrusion makes the first mode of `result`, by name."""
    if not len(result.model.modes) or not len(result.model.cells):
        return {}

    def has_spike(name: str) -> bool:
        return any(map(defects.has_thin_protrusion, get_parts(subjects[name].shape).values()))

    leverages = {result.names[index]: value for index, value in find_dominant_subjects(result.scores[:, 0]).items()}
    spiked_names = list(filter(has_spike, leverages))
    if not spiked_names:
        return {}
    control_names = [name for name in result.names if name not in leverages][:_CONTROL_COUNT]
    if sum(map(has_spike, control_names)) > _MAX_DEFECT_PREVALENCE * len(control_names):
        return {}
    return {name: Defect(f"it has a spike, which makes {leverages[name]:.0%} of mode 1") for name in spiked_names}


def _find_geometric_defects(shapes: Sequence[Shape]) -> Iterator[tuple[int, str]]:
    for detect in _DETECTORS.get(type(shapes[0]), ()):
        findings = [(index, description) for index, shape in enumerate(shapes) if (description := detect(shape))]
        if len(findings) <= _MAX_DEFECT_PREVALENCE * len(shapes):
            yield from findings


def _find_size_defects(shapes: Sequence[Shape], keeps_size: bool) -> Iterator[tuple[int, str]]:
    """Split the shapes at wide gaps in size, and report all but the most numerous cluster."""
    log_sizes = np.log([_compute_median_radius(shape) for shape in shapes])
    order = np.argsort(log_sizes)
    differences = np.diff(log_sizes[order])

    def select_largest_cluster(ratio: float) -> Array:
        return max(reversed(np.split(order, np.flatnonzero(differences > np.log(ratio)) + 1)), key=len)

    majority = select_largest_cluster(_MIN_SIZE_RATIO)
    lower, upper = np.percentile(log_sizes[majority], [25, 75])
    if not keeps_size or len(majority) < _MIN_SIZE_SAMPLE_COUNT or upper - lower > np.log(_MIN_SIZE_RATIO) / 3:
        majority = select_largest_cluster(_UNIT_ERROR_RATIO)
    for index in np.setdiff1d(order, majority).tolist():
        offset = log_sizes[index] - np.median(log_sizes[majority])
        ratio = float(f"{np.exp(abs(offset)):.2g}")
        yield (
            index,
            f"it is about {ratio:,g} times {'larger' if offset > 0 else 'smaller'} than the other shapes, "
            "so its file may be in other units",
        )


def _compute_median_radius(shape: Shape) -> float:
    """Return the median distance from the median point, which is robust to a few outlying points."""
    points = shape.points[:: max(len(shape.points) // 500, 1)]
    return float(np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1))) or compute_box_diagonal(
        shape.points
    )


def find_duplicates(subjects: Sequence[Subject]) -> dict[str, str]:
    """Return, by the name of each copy, the name of the first of `subjects` that has the same shape."""
    shapes, originals = [subject.shape for subject in subjects], {}
    # Copies have the same moments, so few pairs need comparing in full.
    samples = [shape.values.reshape(-1, 1) if isinstance(shape, Image) else shape.points for shape in shapes]
    moments = np.array([np.r_[sample.mean(axis=0, dtype=float), sample.std(axis=0)] for sample in samples])
    tolerances = _DUPLICATE_TOLERANCE * np.linalg.norm(moments[:, moments.shape[1] // 2 :], axis=1)
    deviations = moments[:, -1]
    order = np.argsort(deviations)
    starts = np.searchsorted(deviations[order], deviations - tolerances)
    ends = np.searchsorted(deviations[order], deviations + tolerances, side="right")
    for index in np.flatnonzero(ends - starts > 1).tolist():
        candidates = np.sort(order[starts[index] : ends[index]])
        is_close = abs(moments[candidates] - moments[index]).max(axis=1) <= tolerances[index]
        for candidate in candidates[is_close & (candidates < index)].tolist():
            if _are_equal(shapes[index], shapes[candidate], tolerances[index]):
                originals[subjects[index].name] = subjects[candidate].name
                break
    return originals


def _are_equal(first: Shape, second: Shape, tolerance: float) -> bool:
    if isinstance(first, Image) and isinstance(second, Image):
        return np.array_equal(first.values, second.values) and np.array_equal(first.affine, second.affine)
    # Nearest neighbours ignore the start point of an outline and the vertex order of a mesh.
    return bool(scipy.spatial.KDTree(first.points).query(second.points)[0].max() <= tolerance)
