"""Generalisation, specificity and compactness (Davies 2002, §5.3.1)."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from shapelearn.compute.jit import compile_kernel
from shapelearn.compute.threads import map_with_progress
from shapelearn.shapes.arrays import Array
from shapelearn.stats.cross_validation import fit_fold_model, group_indices_by_subject, split_into_folds
from shapelearn.stats.tables import FrozenResult

_SAMPLES_PER_TASK = 500


@dataclass(frozen=True, eq=False)
class QualityCurve(FrozenResult):
    """A measure as a function of the number of modes. `errors` are the standard errors of `values`."""

    modes: Array
    squares: Array
    """The thesis's measure: a squared distance, averaged over the length or area."""
    square_errors: Array
    is_distance: bool = True
    """Whether `values` are roots, in the data's units. Compactness stays a variance."""

    @classmethod
    def from_trials(cls, modes: Array, squares: Array) -> QualityCurve:
        """Return the mean of `squares` (trials, modes), with the standard error of eqs 5.2 and 5.4."""
        return cls(modes, squares.mean(axis=0), squares.std(axis=0) / np.sqrt(len(squares) - 1))

    @property
    def values(self) -> Array:
        return np.sqrt(self.squares) if self.is_distance else self.squares

    @property
    def errors(self) -> Array:
        """One standard error. That of a square root is propagated to first order."""
        return self.square_errors / (2 * self.values + 1e-300) if self.is_distance else self.square_errors


@dataclass(frozen=True, eq=False)
class HeldOutSubject:
    """One subject's shapes, as reconstructed by a model of the other subjects."""

    indices: Array
    squares: Array
    """The squared error with 1, 2, ... modes, averaged over the subject's shapes."""
    reconstructed_scores: Array
    """The reconstructions' scores (shapes, selected mode counts, modes) in the full model."""


def reconstruct_held_out(
    scores: Array, subjects: Array, mode_count: int, selected_counts: Array
) -> list[HeldOutSubject]:
    """Reconstruct each subject from the others (eq. 5.1). As in the thesis, the cohort is aligned only once."""

    def reconstruct_fold(held_out: Array) -> list[HeldOutSubject]:
        fold = fit_fold_model(scores, held_out)
        axes = np.pad(fold.axes[:mode_count], ((0, max(mode_count - len(fold.axes), 0)), (0, 0)))
        offsets = fold.offsets[held_out]
        fold_scores = offsets @ axes.T
        squares = ((offsets**2).sum(axis=1, keepdims=True) - np.cumsum(fold_scores**2, axis=1)).clip(0)
        mode_mask = np.arange(mode_count) < selected_counts[:, None]
        reconstructions = (scores[held_out] - offsets)[:, None] + fold_scores[:, None] * mode_mask @ axes
        return [
            HeldOutSubject(held_out[indices], squares[indices].mean(axis=0), reconstructions[indices])
            for indices in group_indices_by_subject(subjects[held_out])
        ]

    batches = map_with_progress("Leaving each out", reconstruct_fold, split_into_folds(subjects))
    return sorted(chain.from_iterable(batches), key=lambda subject: subjects[subject.indices[0]])


def compute_generalisation(held_out: list[HeldOutSubject]) -> QualityCurve:
    """Return the mean reconstruction error of `held_out` for each number of modes (eq. 5.1)."""
    squares = np.array([subject.squares for subject in held_out])
    return QualityCurve.from_trials(np.arange(1, squares.shape[1] + 1), squares)


def draw_scores(scores: Array, mode_count: int, count: int, seed: int, uniform: bool = False) -> Array:
    """Draw scores (count, modes): Gaussian, or `uniform` over the training range. Modes past the last are 0."""
    rng = np.random.default_rng(seed)
    scores = np.pad(scores[:, :mode_count], ((0, 0), (0, max(mode_count - scores.shape[1], 0))))
    if uniform:
        return rng.uniform(scores.min(axis=0), scores.max(axis=0), (count, mode_count))
    return np.asarray(rng.standard_normal((count, mode_count)) * scores.std(axis=0, ddof=1))


def compute_specificity(scores: Array, random_scores: Array) -> QualityCurve:
    """Return eq. 5.3 for the shapes given by the first 1, 2, ... columns of `random_scores` (samples, modes)."""
    scores_by_mode = np.zeros((random_scores.shape[1], len(scores)))
    scores_by_mode[: scores.shape[1]] = scores.T[: len(scores_by_mode)]
    norms, batches = (scores**2).sum(axis=1), np.array_split(random_scores, 1 + len(random_scores) // _SAMPLES_PER_TASK)
    squares = map_with_progress(
        "Drawing shapes", lambda batch: _compute_nearest_squared_distances(batch, scores_by_mode, norms), batches
    )
    return QualityCurve.from_trials(np.arange(1, len(scores_by_mode) + 1), np.concatenate(squares).clip(0))


@compile_kernel
def _compute_nearest_squared_distances(random_scores: Array, scores_by_mode: Array, norms: Array) -> Array:
    """Return the squared distance (samples, modes) to the nearest training shape. Each mode updates one term."""
    nearest = np.empty(random_scores.shape)
    for sample in range(len(random_scores)):
        squares = norms.copy()
        for mode in range(len(scores_by_mode)):
            score, minimum = random_scores[sample, mode], 1e300
            for shape in range(len(squares)):
                squares[shape] += score * (score - 2 * scores_by_mode[mode, shape])
                minimum = min(minimum, squares[shape])
            nearest[sample, mode] = minimum
    return nearest


def compute_compactness(variances: Array, mode_count: int, subject_count: int) -> QualityCurve:
    """Return the cumulative `variances` and their standard errors (eqs 5.5 to 5.7)."""
    totals = np.cumsum(np.r_[variances, np.zeros(mode_count)][:mode_count])
    return QualityCurve(np.arange(1, mode_count + 1), totals, np.sqrt(2 / subject_count) * totals, is_distance=False)
