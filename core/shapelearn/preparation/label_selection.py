"""Selection of the voxels of a label volume that form the shape."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from shapelearn.errors import Choice, ChoiceNeeded, InvalidShapeError
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import MAX_LABEL_COUNT

_SLAB_VOXELS = 2**22
_EXACT_TOLERANCE = 0.01
_ROUNDING_TOLERANCE_RANGE = (0.05, 0.45)
_NOT_LABELS_MESSAGE = "it holds an image or a probability map, not integer labels"


def select_voxels(voxels: Array, labels: tuple[int, ...] | None) -> tuple[Array, tuple[str, ...]]:
    """Return the mask of the union of `labels`, or of the only label if `labels` is None, and any warnings."""
    # Slabs keep the working copies of a large volume small.
    axis = int(np.argmax(voxels.strides))
    slabs = np.array_split(voxels, 1 + voxels.size // _SLAB_VOXELS, axis)
    slab_sizes, slab_values = zip(*map(_count_labels, slabs), strict=True)
    sizes = dict(sorted(sum(slab_sizes, Counter[int]()).items()))
    warnings = check_rounding(np.concatenate(slab_values), max(map(abs, sizes), default=0))
    if not sizes:
        raise InvalidShapeError("it holds no label: no voxel is a whole number other than 0")
    if labels is None:
        if len(sizes) > 1:
            raise _make_label_question(sizes)
        labels = tuple(sizes)
    missing_labels = [label for label in labels if label not in sizes]
    if len(missing_labels) == len(labels):
        raise InvalidShapeError(f"it has no label {_format_labels(labels)}, only {_format_labels(sizes)}")
    mask = np.zeros_like(voxels, bool)
    for slab, slab_mask in zip(slabs, np.array_split(mask, len(slabs), axis), strict=True):
        slab_mask[:] = np.isin(np.rint(slab) if slab.dtype.kind == "f" else slab, labels, kind="sort")
    return mask, (
        *warnings,
        f"it has no voxels of label {_format_labels(missing_labels)}",
    ) if missing_labels else warnings


def check_rounding(values: Array, largest_label: int) -> tuple[str, ...]:
    """Accept the distinct non-zero `values` if each stands for one label, as after 8-bit scaling. Return a warning."""
    # A slab of exact labels reports them rounded, so values within the exact tolerance are compared as integers.
    values = np.unique(np.where(np.abs(values - np.rint(values)) > _EXACT_TOLERANCE, values, np.rint(values)))
    errors = np.abs(values - np.rint(values))
    is_inexact = errors > _EXACT_TOLERANCE
    if not is_inexact.any():
        return ()
    # Scaling to 8 bits moves a value by up to 1/255 of the largest.
    tolerance = np.clip(largest_label / 254, *_ROUNDING_TOLERANCE_RANGE)
    if errors.max() > tolerance or len(np.unique(np.rint(values))) < len(values):
        raise InvalidShapeError(_NOT_LABELS_MESSAGE)
    example = values[is_inexact][0]
    return (f"its values are not whole numbers, and were rounded to labels, such as {example:.4g} to {round(example)}",)


def _count_labels(voxels: Array) -> tuple[Counter[int], Array]:
    """Return the voxel count of each label, and the distinct non-zero values."""
    voxels = voxels.ravel("K")
    values = voxels[np.isfinite(voxels) & (voxels != 0)]
    # Scaled storage leaves whole numbers slightly off.
    rounded = np.rint(values) if values.dtype.kind == "f" else values.astype(np.int64)
    starts = np.flatnonzero(np.diff(rounded, prepend=0))
    labels, run_labels = np.unique(rounded[starts], return_inverse=True)
    is_exact = np.abs(values - rounded).max(initial=0) <= _EXACT_TOLERANCE
    distinct = labels if is_exact else np.unique(values)
    if len(distinct) > len(labels) or _is_speckled(values, len(labels)):
        raise InvalidShapeError(_NOT_LABELS_MESSAGE)
    counts = np.bincount(run_labels, np.diff(starts, append=len(rounded)))
    sizes = Counter({int(label): int(count) for label, count in zip(labels, counts, strict=True) if label})
    return sizes, distinct


def _is_speckled(values: Array, distinct_count: int) -> bool:
    """Return whether most consecutive `values` differ, as in a grey-level image. Labels occur in runs."""
    return distinct_count > MAX_LABEL_COUNT and int(np.count_nonzero(np.diff(values))) > 0.7 * len(values)


def _make_label_question(sizes: dict[int, int]) -> ChoiceNeeded:
    choices = [Choice(f"label {label} alone ({size:,} voxels)", (label,)) for label, size in sizes.items()]
    choices.append(Choice("all of them as one shape", tuple(sizes)))
    return ChoiceNeeded(f"it holds labels {_format_labels(sizes)}. Which make up the shape?", "labels", tuple(choices))


def _format_labels(labels: Iterable[int]) -> str:
    return ", ".join(map(str, labels))
