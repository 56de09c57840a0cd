"""Outlier scores of a new shape, ranked among those of held-out training shapes."""

from dataclasses import dataclass

import numpy as np

from shapelearn.compute.threads import map_with_progress
from shapelearn.model import ShapeModel
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import compute_point_normals
from shapelearn.stats.cross_validation import RETAINED_VARIANCE_FRACTION, fit_fold_model, group_indices_by_subject

_MAX_FOLD_COUNT = 20


@dataclass(frozen=True)
class OutlierScores:
    """Two distances from the model. A percentile is a rank among the training shapes, and not a p-value."""

    mahalanobis: float
    """The Mahalanobis distance from the mean, in the modes that hold 95% of the variance."""
    mahalanobis_percentile: float
    residual: float
    """The residual of those modes: a root-mean-square distance along the normals, in the model's frame."""
    residual_percentile: float


class OutlierScorer:
    """Scores new shapes against `model` and the `scores` (shapes, modes) of its training shapes."""

    def __init__(self, model: ShapeModel, scores: Array) -> None:
        self._model, self._normals = model, compute_point_normals(model.mean, model.cells)
        self._mode_count = model.count_modes_for_variance(RETAINED_VARIANCE_FRACTION)
        normal_modes = np.einsum("mpk,pk->mp", model.modes, self._normals)

        def measure_fold(held_out: Array) -> Array:
            fold = fit_fold_model(scores, held_out)
            axes, offsets = fold.axes[: self._mode_count], fold.offsets[held_out]
            fold_scores = offsets @ axes.T
            return self._compute_measures(
                fold_scores, fold.variances[: self._mode_count], (offsets - fold_scores @ axes) @ normal_modes
            )

        folds = group_indices_by_subject(np.arange(len(scores)) % _MAX_FOLD_COUNT)
        self._training_measures = np.concatenate(map_with_progress("Scoring the training shapes", measure_fold, folds))

    def _compute_measures(self, scores: Array, variances: Array, residuals: Array) -> Array:
        return np.sqrt(np.stack([(scores**2 / variances).sum(axis=-1), residuals**2 @ self._model.weights], axis=-1))

    def score_shape(self, aligned: Array, scores: Array) -> OutlierScores:
        """Return the outlier scores of a shape from its `aligned` points, in the model's frame, and its `scores`."""
        leading = scores[: self._mode_count]
        residuals = ((aligned - self._model.shape(leading)) * self._normals).sum(axis=1)
        measures = self._compute_measures(leading, self._model.variances[: self._mode_count], residuals)
        percentiles = 100 * (self._training_measures < measures).mean(axis=0)
        return OutlierScores(*np.column_stack([measures, percentiles]).ravel().tolist())
