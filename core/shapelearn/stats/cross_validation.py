"""Cross-validation folds. Their models are computed from the full model's scores, which span all the shapes."""

from dataclasses import dataclass

import numpy as np

from shapelearn.model.shape_model import compute_principal_components
from shapelearn.shapes.arrays import Array

RETAINED_VARIANCE_FRACTION = 0.95
"""The fraction of the variance in the modes that are analysed (Davies 2002, §13.1)."""

_MAX_LEAVE_ONE_OUT_COUNT, _FOLD_COUNT = 240, 101
"""The fold count is prime, so that it does not align with a periodic order of the subjects."""


@dataclass(frozen=True, eq=False)
class FoldModel:
    offsets: Array
    """(rows, modes): every row minus the mean of the training rows."""
    axes: Array
    variances: Array


def fit_fold_model(scores: Array, held_out: Array, covariates: Array | None = None) -> FoldModel:
    """Return the principal axes of `scores` without the rows `held_out`, after regressing out `covariates`."""
    training = np.setdiff1d(np.arange(len(scores)), held_out)
    offsets = scores - scores[training].mean(axis=0)
    if covariates is not None and covariates.size:
        covariates = covariates - covariates[training].mean(axis=0)
        offsets = offsets - covariates @ np.linalg.lstsq(covariates[training], offsets[training])[0]
    sums_of_squares, axes = compute_principal_components(offsets[training], 1e-9 * abs(scores).max())
    return FoldModel(offsets, axes, sums_of_squares / max(len(training) - 1, 1))


def group_indices_by_subject(subjects: Array) -> list[Array]:
    """Return the indices of each distinct value of `subjects`."""
    return [np.flatnonzero(subjects == subject) for subject in np.unique(subjects)]


def split_into_folds(subjects: Array) -> list[Array]:
    """Return the held-out rows of each fold: one subject's, or several in a cohort where that would take hours."""
    subject_indices = np.unique(subjects, return_inverse=True)[1]
    return group_indices_by_subject(
        subject_indices if subject_indices.max() < _MAX_LEAVE_ONE_OUT_COUNT else subject_indices % _FOLD_COUNT
    )


def is_leave_one_out(subject_count: int) -> bool:
    """Return whether `split_into_folds` gives each of `subject_count` subjects its own fold."""
    return subject_count <= _MAX_LEAVE_ONE_OUT_COUNT


def describe_folds(subject_count: int, noun: str = "subject") -> str:
    """Return a description of `split_into_folds` for a methods paragraph."""
    return (
        f"each {noun} left out in turn" if is_leave_one_out(subject_count) else f"{_FOLD_COUNT} folds left out in turn"
    )
