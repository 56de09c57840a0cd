"""The null distribution of a design's effect, from flipping the signs of whole subjects' residuals.

Permuting labels assumes that all subjects have one distribution. Flipping signs leaves each subject its own variance.
"""

from dataclasses import dataclass

import numpy as np

from shapelearn.shapes.arrays import Array
from shapelearn.stats.design import Design

_VARIANCE_FLOOR = 0.02
"""As a fraction of the mean variance. It bounds the weight of a row whose residual is near zero by chance."""


@dataclass(frozen=True, eq=False)
class NullModel:
    """The weighted least-squares fit of the intercepts and covariates, without the tested column."""

    design: Design
    residuals: Array
    """(rows, columns)."""
    deviations: Array
    """Each row's relative standard deviation."""
    nuisance: Array
    """(rows, terms): the fitted terms, less any subject intercepts."""
    estimator: Array
    """(terms, rows): maps values to the coefficients of `nuisance`."""

    def compute_contrasts(self, flips: slice) -> Array:
        """Return the tested basis under each of `flips`, as (flips, tested columns, rows), scaled to unit variance.

        Fitting the covariates takes variance from a flipped effect, but none from the observed one. Without the
        scaling, p-values would be too low.
        """
        contrasts = self.design.sign_flips[flips, None, :] * self.design.tested_basis.T
        flat = contrasts.reshape(-1, len(self.residuals))
        loadings = (flat - (flat @ self.nuisance) @ self.estimator) * self.deviations
        variances = (loadings**2).reshape(len(contrasts), -1).sum(axis=1)
        return np.asarray(contrasts / np.sqrt(variances.clip(1e-12))[:, None, None])


def fit_null_model(design: Design, values: Array) -> NullModel:
    """Fit `values` (rows, columns). Weighting keeps the noise of a variable group out of the other rows' residuals."""
    deviations, nuisance = np.ones(len(values)), design.covariate_basis
    if design.paired:
        values = design.centre_within_blocks(values)
    else:
        deviations, nuisance = _estimate_deviations(design, values), np.column_stack([np.ones(len(values)), nuisance])
    estimator = np.linalg.pinv(nuisance / deviations[:, None]) / deviations
    return NullModel(design, values - nuisance @ (estimator @ values), deviations, nuisance, estimator)


def _estimate_deviations(design: Design, values: Array) -> Array:
    """Regress the log of each row's residual variance on the design, and on the number of shapes that it averages."""
    row_count = len(values)
    basis = np.column_stack([np.full(row_count, row_count**-0.5), design.covariate_basis, design.tested_basis])
    degrees_of_freedom = 1 - (basis**2).sum(axis=1)
    # A row that is alone in its category is fitted exactly, and says nothing of its variance.
    usable = degrees_of_freedom > 1e-6
    variances = ((values - basis @ (basis.T @ values))[usable] ** 2).sum(axis=1) / degrees_of_freedom[usable]
    if not variances.any():
        return np.ones(row_count)
    logs = np.log(variances / variances.mean() + _VARIANCE_FLOOR)
    predictors = np.column_stack([basis, np.log(np.count_nonzero(design.averaging_matrix, axis=1))])
    fitted = predictors @ np.linalg.lstsq(predictors[usable], logs)[0]
    return np.asarray(np.exp(fitted.clip(logs.min(), logs.max()) / 2))
