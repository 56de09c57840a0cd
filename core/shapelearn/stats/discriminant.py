"""Fisher's discriminant between two groups, cross-validated (Davies 2002, §13.2)."""

from dataclasses import dataclass

import numpy as np

from shapelearn.compute.threads import map_with_progress
from shapelearn.model import ShapeModel
from shapelearn.model.shape_model import count_leading_modes
from shapelearn.shapes.arrays import Array, normalise_vectors
from shapelearn.stats.cross_validation import RETAINED_VARIANCE_FRACTION, fit_fold_model, split_into_folds
from shapelearn.stats.design import Design
from shapelearn.stats.permutation import compute_p_value
from shapelearn.stats.sign_flips import fit_null_model
from shapelearn.stats.tables import FrozenResult, ResultTable, build_coordinate_columns
from shapelearn.stats.tangent_space import project_scores

_MAX_DOMINANT_MODES = 3


@dataclass(frozen=True, eq=False)
class Discrimination(FrozenResult):
    """Leave-one-out classification into two groups. Positive projections are towards the second group."""

    design: Design
    modes: int
    mean: Array
    mode: Array
    """The discriminant mode (points, dim), of unit root-mean-square length."""
    span: tuple[float, float]
    """The minimum and maximum projections on that mode."""
    projections: Array
    """The leave-one-out projection of each of the design's rows."""
    predicted: Array
    """For each row, the group whose mean projection in the training fold is nearer."""
    t: float
    """The thesis's statistic. The projections are not independent, so Student's distribution does not apply."""
    p_value: float
    """The fraction of sign flips of the subjects' residuals that reach `t`, with every discriminant refitted."""

    def shape(self, value: float) -> Array:
        """Return the points (points, dim) at `value` along the discriminant mode (Davies 2002, eq. 13.8)."""
        return np.asarray(self.mean + value * self.mode)

    @property
    def accuracy(self) -> float:
        """The fraction of rows that are classified correctly."""
        return float(np.mean(self.predicted == self.design.groups))

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the two groups' accuracies. Chance gives a half, whatever the groups' sizes."""
        return float(np.mean([np.mean(self.predicted[self.design.groups == group] == group) for group in (0, 1)]))

    @property
    def roc_area(self) -> float:
        """The area under the ROC curve of `projections`."""
        return compute_roc_area(self.projections, self.design.groups)

    @property
    def roc(self) -> Array:
        """The curve's corners (count, 2): the false positive rate, then the true positive rate."""
        above = self.projections >= np.r_[np.inf, np.unique(self.projections)[::-1]][:, None]
        return np.column_stack([above[:, self.design.groups == group].mean(axis=1) for group in (0, 1)])

    def tables(self) -> dict[str, ResultTable]:
        """Return the projections, the ROC curve and the discriminant mode."""
        design, levels = self.design, np.array(self.design.levels, object)
        columns = {"name": design.names, "group": levels[design.groups], "projection": self.projections}
        return {
            "projections": ResultTable.from_columns({**columns, "predicted": levels[self.predicted]}),
            "roc": ResultTable.from_columns(
                {"false_positive_rate": self.roc[:, 0], "true_positive_rate": self.roc[:, 1]}
            ),
            "discriminant_mode": ResultTable.from_columns(
                build_coordinate_columns(self.mean, "mean ") | build_coordinate_columns(self.mode, "mode ")
            ),
        }


def compute_roc_area(projections: Array, groups: Array) -> float:
    """Return the area under the ROC curve of `projections`, with group 1 as positive. Ties count as a half."""
    first, second = np.sort(projections[groups == 0]), projections[groups == 1]
    rank_sums = np.searchsorted(first, second, "left") + np.searchsorted(first, second, "right")
    return float(rank_sums.mean() / (2 * len(first)))


def compute_t_statistics(design: Design, projections: Array, labels: Array) -> Array:
    """Return Student's t for each column of `projections` on `labels`: pooled, paired or adjusted, as in `design`."""
    correlations = (
        normalise_vectors(design.remove_covariates(projections).T)
        * normalise_vectors(design.remove_covariates(labels).T)
    ).sum(axis=1)
    return np.asarray(correlations * np.sqrt(design.degrees_of_freedom / (1 - correlations**2).clip(1e-15)))


def _count_modes(variances: Array) -> int:
    """Count the modes that explain `RETAINED_VARIANCE_FRACTION`, plus any dominant leading modes."""
    # A dominant mode has more variance than all later ones together.
    is_dominant = variances > variances.sum() - variances.cumsum()
    dominant_count = int(np.cumprod(is_dominant[:_MAX_DOMINANT_MODES]).sum())
    return dominant_count + count_leading_modes(variances[dominant_count:], RETAINED_VARIANCE_FRACTION)


def fit_discriminant(design: Design, model: ShapeModel, scores: Array) -> Discrimination:
    """Cross-validate and test the discriminant of the two groups of `design`, on `scores` (shapes, modes)."""
    rows, groups = project_scores(model, design.average_to_rows(scores)), design.groups
    residuals, signs = fit_null_model(design, rows).residuals, design.sign_flips.astype(float)
    nuisance = np.column_stack([np.ones(len(rows)), design.covariates])

    def fit_fold(held_out: Array) -> tuple[Array, Array, Array, Array]:
        """Return the fold's axes, their variances, every row's scores on them, and the observed discriminant."""
        fold = fit_fold_model(rows, held_out, design.covariates)
        modes = min(_count_modes(fold.variances), design.max_mode_count)
        axes, variances = fold.axes[:modes], fold.variances[:modes]
        fold_scores = fold.offsets @ axes.T
        # The total scatter gives the same direction as eq. 13.6's, is diagonal, and is free of the labels.
        return (
            axes,
            variances,
            fold_scores,
            normalise_vectors(np.delete(groups, held_out) @ np.delete(fold_scores, held_out, 0) / variances),
        )

    def project_held_out(held_out: Array) -> tuple[Array, Array]:
        """Return the projections (held, flips) of the rows `held_out`, and their predicted groups."""
        axes, variances, fold_scores, direction = fit_fold(held_out)
        observed, is_training = fold_scores @ direction, ~np.isin(np.arange(len(rows)), held_out)
        midpoint = np.mean([observed[is_training & (groups == group)].mean() for group in (0, 1)])
        # Directions and offsets are linear in the rows, so two matrix products serve for all the flips.
        estimator = np.linalg.pinv(nuisance * is_training[:, None])
        labels = (groups - nuisance @ (estimator @ groups)) * is_training
        residual_matrix = (held_out[:, None] == np.arange(len(rows))) - nuisance[held_out] @ estimator
        flipped = residuals @ axes.T
        fixed = fold_scores - flipped
        directions = signs @ (labels[:, None] * flipped / variances)
        directions += labels @ fixed / variances
        products = directions @ flipped.T
        products *= signs
        projections = residual_matrix @ products.T + residual_matrix @ fixed @ directions.T
        projections /= np.sqrt(np.vecdot(directions, directions)).clip(1e-300)
        return projections, observed[held_out] > midpoint

    folds, projections, predicted = split_into_folds(design.subjects), np.empty(signs.T.shape), np.empty(len(rows), int)
    for held_out, fold_result in zip(
        folds, map_with_progress("Cross-validating", project_held_out, folds), strict=True
    ):
        projections[held_out], predicted[held_out] = fold_result
    statistics = compute_t_statistics(design, projections, design.tested)
    axes, _, full_scores, direction = fit_fold(np.empty(0, int))
    return Discrimination(
        design,
        len(axes),
        model.shape(design.average_to_rows(scores).mean(axis=0)),
        np.tensordot(direction @ axes, model.modes, 1),
        (float((full_scores @ direction).min()), float((full_scores @ direction).max())),
        projections[:, 0].copy(),
        predicted,
        float(statistics[0]),
        compute_p_value(statistics),
    )
