"""Bootstrap comparison of how well two models separate two groups (Davies 2002, §13.2.3).

The thesis runs a t-test on the replicates, whose p-value shrinks as replicates are added. Here both models are
evaluated on the same resampled subjects, and their difference gets a confidence interval.
"""

from dataclasses import dataclass, replace

import numpy as np

from shapelearn.compute.progress import iterate_with_progress
from shapelearn.shapes.arrays import Array
from shapelearn.stats.cross_validation import group_indices_by_subject
from shapelearn.stats.discriminant import Discrimination, compute_roc_area, compute_t_statistics
from shapelearn.stats.tables import FrozenResult, ResultTable

STATISTICS = ("t", "roc_area")
_REPLICATE_COUNT = 2000


@dataclass(frozen=True, eq=False)
class ModelComparison(FrozenResult):
    """The discrimination statistics of two models, in the order of `STATISTICS`.

    Attributes
    ----------
    titles : tuple of str
        The two models' titles.
    observed : (2, statistics) ndarray
        Each model's statistics.
    differences : (replicates, statistics) ndarray
        The first model's statistics minus the second's, in each bootstrap replicate.
    """

    titles: tuple[str, str]
    observed: Array
    differences: Array

    @property
    def intervals(self) -> Array:
        """The 95% percentile intervals (statistics, 2)."""
        return np.asarray(np.percentile(self.differences, [2.5, 97.5], axis=0).T)

    def tables(self) -> dict[str, ResultTable]:
        """Return the statistics with their intervals, and the replicates."""
        (first, second), (low, high) = self.observed, self.intervals.T
        header = ("statistic", *self.titles, "difference", "low_95", "high_95")
        rows = zip(STATISTICS, *np.array([first, second, first - second, low, high]).tolist(), strict=True)
        replicates = dict(zip(STATISTICS, self.differences.T, strict=True))
        return {"models": ResultTable(header, tuple(rows)), "bootstrap": ResultTable.from_columns(replicates)}


def compare_models_by_bootstrap(
    titles: tuple[str, str], first: Discrimination, second: Discrimination
) -> ModelComparison:
    """Resample subjects, stratified by group unless paired. `first` and `second` must share one design."""
    design, rng = first.design, np.random.default_rng(first.design.options.seed)
    projections, subjects = (
        np.column_stack([first.projections, second.projections]),
        group_indices_by_subject(design.subjects),
    )
    strata = group_indices_by_subject(np.array([0 if design.paired else design.groups[rows[0]] for rows in subjects]))

    def compute_statistics(subject_sample: Array) -> Array:
        row_groups = [subjects[subject] for subject in subject_sample]
        rows = np.concatenate(row_groups)
        resampled = replace(
            design,
            names=tuple(design.names[row] for row in rows),
            subjects=np.repeat(np.arange(len(row_groups)), list(map(len, row_groups))),
            tested=design.tested[rows],
            covariates=design.covariates[rows],
        )
        areas = [compute_roc_area(column, resampled.groups) for column in projections[rows].T]
        return np.column_stack([compute_t_statistics(resampled, projections[rows], resampled.tested), areas])

    replicates = np.array(
        [
            compute_statistics(np.concatenate([rng.choice(stratum, len(stratum)) for stratum in strata]))
            for _ in iterate_with_progress("Resampling subjects", range(_REPLICATE_COUNT))
        ]
    )
    return ModelComparison(titles, compute_statistics(np.arange(len(subjects))), replicates[:, 0] - replicates[:, 1])
