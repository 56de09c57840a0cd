"""A linear model of shape, and the sign flips under which it is tested."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapelearn.shapes.arrays import Array
from shapelearn.stats.cross_validation import group_indices_by_subject
from shapelearn.stats.hypothesis_options import HypothesisOptions
from shapelearn.stats.tables import FrozenResult


@dataclass(frozen=True, eq=False)
class Design(FrozenResult):
    """A linear model of shape. A row is the mean shape of one subject, or if `paired` of one subject at one value."""

    options: HypothesisOptions
    names: tuple[str, ...]
    averaging_matrix: Array
    """(rows, shapes): each shape's weight in each row."""
    subjects: Array
    paired: bool
    levels: tuple[str, ...]
    """The groups, the baseline first. Empty for a regression."""
    tested: Array
    """(rows, columns): the predictor, or an indicator of each group but the first."""
    covariates: Array
    left_out: tuple[tuple[str, str], ...] = ()
    """The name of each excluded shape, and the reason."""
    notes: tuple[str, ...] = ()

    @property
    def groups(self) -> Array:
        """Each row's index in `levels`."""
        return np.asarray(self.tested @ np.arange(1, len(self.levels))).round().astype(int)

    @property
    def counts(self) -> dict[str, int]:
        """The number of subjects in each group."""
        return dict(zip(self.levels, np.bincount(self.groups).tolist(), strict=True)) if self.levels else {}

    @property
    def subject_count(self) -> int:
        return len(np.unique(self.subjects))

    @cached_property
    def blocks(self) -> list[Array]:
        """The sets of rows that share an intercept."""
        return group_indices_by_subject(self.subjects) if self.paired else [np.arange(len(self.names))]

    @property
    def degrees_of_freedom(self) -> int:
        """The residual degrees of freedom."""
        return len(self.names) - len(self.blocks) - self.covariates.shape[1] - self.tested.shape[1]

    @property
    def max_mode_count(self) -> int:
        """The limit on the modes tested. The within-group scatter becomes singular near the degrees of freedom."""
        return max(2 * self.degrees_of_freedom // 3, 1)

    def average_to_rows(self, values: Array) -> Array:
        """Average `values` (shapes, ...) to (rows, ...)."""
        return np.tensordot(self.averaging_matrix, values, 1)

    def centre_within_blocks(self, values: Array) -> Array:
        """Return `values` (rows, ...) minus the mean of each of `blocks`."""
        centred = np.array(values, float)
        for block in self.blocks:
            centred[block] -= centred[block].mean(axis=0)
        return centred

    @cached_property
    def covariate_basis(self) -> Array:
        return np.asarray(np.linalg.qr(self.centre_within_blocks(self.covariates))[0])

    @cached_property
    def tested_basis(self) -> Array:
        return np.asarray(np.linalg.qr(self.remove_covariates(self.tested))[0])

    def remove_covariates(self, values: Array) -> Array:
        """Return the residuals of `values` (rows, k) after regression on the intercepts and covariates."""
        centred = self.centre_within_blocks(values)
        return np.asarray(centred - self.covariate_basis @ (self.covariate_basis.T @ centred))

    def estimate_coefficients(self, values: Array) -> Array:
        """Return the least-squares change in `values` (rows, k) per unit of each tested column."""
        return np.asarray(np.linalg.pinv(self.remove_covariates(self.tested)) @ values)

    @cached_property
    def sign_flips(self) -> Array:
        """Signs (1 + permutations, rows), equal within a subject. The first row is the observed data: all +1."""
        rng, subject_indices = np.random.default_rng(self.options.seed), np.unique_inverse(self.subjects)[1]
        signs = 2 * rng.integers(2, size=(self.options.permutations + 1, self.subject_count), dtype=np.int8) - 1
        signs[0] = 1
        return np.take(signs, subject_indices, axis=1)
