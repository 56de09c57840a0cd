"""Sign-flip tests of a design, for the whole shape and at each point. They allow unequal variances."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shapelearn.compute.threads import map_with_progress
from shapelearn.errors import ShapelearnError
from shapelearn.model.shape_model import compute_principal_components
from shapelearn.shapes.arrays import Array
from shapelearn.stats.design import Design
from shapelearn.stats.sign_flips import NullModel, fit_null_model
from shapelearn.stats.tables import FrozenResult

_VALUES_PER_TASK = 500_000
_TIE_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class ShapeTest(FrozenResult):
    """One test of the whole shape."""

    p_value: float
    pillai: float
    """Pillai's trace on `modes` modes. It describes the effect; `p_value` does not depend on it."""
    modes: int
    """The largest number of leading modes that was tested."""
    share_held: float
    """The fraction of the variance in those modes."""
    share_explained: float
    """The fraction of the variance that the tested column explains, after adjustment for the covariates."""


@dataclass(frozen=True, eq=False)
class PointTests(FrozenResult):
    """A test at every point."""

    f: Array
    """The least-squares F statistic. The p-values come from sign flips, not from the F distribution."""
    uncorrected: Array
    family_wise: Array
    """Corrected by the largest statistic over the shape (Nichols and Holmes 2002)."""
    false_discovery: Array
    """Adjusted as by Benjamini and Hochberg (1995)."""


def is_at_least(statistics: Array, observed: Array) -> Array:
    """Return whether each of `statistics` is at least `observed`. Values that differ only by rounding are ties."""
    return np.asarray(statistics >= observed - _TIE_TOLERANCE * abs(observed))


def compute_p_value(statistics: Array) -> float:
    """Return the fraction of `statistics` that reach the first, which is the observed one.

    That one counts as a permutation, so p is never 0 (Phipson and Smyth 2010).
    """
    return float(is_at_least(statistics, statistics[0]).mean())


def _map_flips(stage: str, null_model: NullModel, columns: Array, reduce: Callable[[Array], Array]) -> list[Array]:
    """Call `reduce` on batches (flips, columns) of the standardised sum of squares of the effect in `columns`."""
    design = null_model.design
    tested_count = design.tested.shape[1]
    step = max(_VALUES_PER_TASK // (tested_count * max(columns.shape)), 1)

    def run_batch(start: int) -> Array:
        # Flipping the few columns of the basis is the same as flipping the many of the data.
        contrasts = null_model.compute_contrasts(slice(start, start + step))
        squares = contrasts.reshape(-1, len(columns)) @ columns
        squares *= squares
        return reduce(squares if tested_count == 1 else squares.reshape(len(contrasts), tested_count, -1).sum(axis=1))

    return map_with_progress(stage, run_batch, range(0, len(design.sign_flips), step))


def _whiten_residuals(residuals: Array, negligible: float, max_mode_count: int) -> tuple[Array, Array]:
    """Return the scores on the leading principal axes, as unit columns, and the sums of squares on all the axes."""
    sums_of_squares, axes = (
        compute_principal_components(residuals, negligible) if residuals.size else (np.empty(0), residuals)
    )
    if not len(sums_of_squares):
        raise ShapelearnError("The shapes analysed are all identical, so there is no difference to test.")
    return residuals @ axes[:max_mode_count].T / np.sqrt(sums_of_squares[:max_mode_count]), sums_of_squares


def run_whole_shape_test(design: Design, scores: Array) -> ShapeTest:
    """Test the rows' `scores` on the first 1, 2, 4, ... modes, and calibrate the smallest p-value on the same flips.

    Every mode counts equally, so one that dominates the variance, as size may, hides no other. Sign flips leave the
    modes of the null model's residuals unchanged.
    """
    negligible, residuals = 1e-7 * abs(scores).max(initial=0), design.remove_covariates(scores)
    least_squares_modes, sums_of_squares = _whiten_residuals(residuals, negligible, design.max_mode_count)
    null_model = fit_null_model(design, scores)
    whitened = _whiten_residuals(null_model.residuals, negligible, design.max_mode_count)[0]
    mode_count = whitened.shape[1]
    last_modes = np.unique(np.minimum(2 ** np.arange(mode_count.bit_length() + 1), mode_count)) - 1
    statistics = np.concatenate(
        _map_flips("Testing the whole shape", null_model, whitened, lambda batch: batch.cumsum(axis=1)[:, last_modes])
    )
    return ShapeTest(
        _combine_by_minimum_p(statistics),
        float(((design.tested_basis.T @ least_squares_modes) ** 2).sum()),
        mode_count,
        float(sums_of_squares[:mode_count].sum() / sums_of_squares.sum()),
        float(((design.tested_basis.T @ residuals) ** 2).sum() / sums_of_squares.sum()),
    )


def _combine_by_minimum_p(statistics: Array) -> float:
    """Return the p-value of the smallest p-value among the columns of `statistics` (flips, tests)."""
    counts = np.array(
        [len(test) - np.searchsorted(np.sort(test), test * (1 - _TIE_TOLERANCE)) for test in statistics.T]
    )
    # Each test has a flip of every rank, so minima tie. The mean log count, scaled to below 1, breaks those ties.
    return compute_p_value(-counts.min(axis=0) - np.log(counts).mean(axis=0) / np.log(len(statistics) + 1))


def run_point_tests(design: Design, values: Array) -> PointTests:
    """Test each column of `values` (rows, points)."""
    null_model, residuals = fit_null_model(design, values), design.remove_covariates(values)
    norms = np.linalg.norm(residuals, axis=0)
    has_variation = norms > 1e-9 * norms.max()
    # Flips leave this scale unchanged. Welch's scale would give too many false positives in skewed data.
    columns = null_model.residuals / np.where(has_variation, np.linalg.norm(null_model.residuals, axis=0), np.inf)
    observed = ((null_model.compute_contrasts(slice(1))[0] @ columns) ** 2).sum(axis=0)
    thresholds = observed * (1 - _TIE_TOLERANCE) - _TIE_TOLERANCE**2

    def count_exceedances(batch: Array) -> Array:
        maxima = np.sort(batch.max(axis=1))
        return np.array([(batch >= thresholds).sum(axis=0), len(maxima) - np.searchsorted(maxima, thresholds)])

    counts = np.sum(_map_flips("Testing each point", null_model, columns, count_exceedances), axis=0)
    uncorrected, family_wise = counts / len(design.sign_flips)
    explained = ((design.tested_basis.T @ residuals / np.where(has_variation, norms, np.inf)) ** 2).sum(axis=0)
    f = explained / (1 - explained).clip(1e-15) * design.degrees_of_freedom / design.tested.shape[1]
    return PointTests(f, uncorrected, family_wise, _adjust_false_discovery_rate(uncorrected))


def _adjust_false_discovery_rate(p_values: Array) -> Array:
    """Return `p_values` adjusted by the method of Benjamini and Hochberg (1995)."""
    # scipy.stats.false_discovery_control is equivalent, but importing scipy.stats slows `compare` by over 5%.
    order, adjusted = np.argsort(p_values)[::-1], np.empty(len(p_values))
    adjusted[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return adjusted
