"""Analyse a sparse model by its observed points alone. An imputed position says nothing about its subject."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from shapelearn.alignment.procrustes import compute_centroid_sizes, find_nearest_rotations
from shapelearn.errors import ShapelearnError
from shapelearn.model import ShapeModel
from shapelearn.model.shape_model import compute_principal_components
from shapelearn.shapes.arrays import Array
from shapelearn.stats.design import Design
from shapelearn.stats.effects import Effect, estimate_effect

_ALIGNMENT_ITERATIONS = 10
_MIN_ROWS_PER_GROUP, _MIN_ROWS = 2, 4
_NEIGHBOURHOOD_WIDTH = 0.25
"""The standard deviation of the Gaussian that weights a point's neighbours, as a fraction of the centroid size."""
_MAX_EXCESS_IMPUTED_FRACTION = 0.05


def exclude_occlusion_borders(model: ShapeModel, present: Array) -> Array:
    """Return `present` (shapes, points) without the points whose neighbours are imputed more than the shape's others.

    A landmark at the border of an occlusion is often matched to that border, and is displaced with its neighbours.
    """
    width = _NEIGHBOURHOOD_WIDTH * compute_centroid_sizes(model.mean, model.weights)
    kernel = np.exp(-cdist(model.mean, model.mean, "sqeuclidean") / (2 * width**2))
    excess = ~present @ (kernel / kernel.sum(axis=0)) - (~present).mean(axis=1, keepdims=True)
    return np.asarray(present & (excess <= _MAX_EXCESS_IMPUTED_FRACTION))


@dataclass(frozen=True, eq=False)
class ObservedPoints:
    design: Design
    model: ShapeModel
    points: Array
    """(shapes, points, dim), in any pose."""
    present: Array
    """(shapes, points): False where a point is imputed."""

    @cached_property
    def row_mask(self) -> Array:
        """(rows, points): whether the point is observed in any shape of the design's row."""
        return np.asarray(self.design.averaging_matrix @ self.present > 0)

    @cached_property
    def is_testable(self) -> Array:
        """For each point, whether enough rows observe it: in every group, and if paired, twice in one subject."""
        design, usable = self.design, self.row_mask.copy()
        for block in design.blocks:
            usable[block] &= usable[block].sum(axis=0) > 1
        counts = [usable[design.groups == group].sum(axis=0) for group in range(len(design.levels))]
        in_every_group = np.min(counts, axis=0) >= _MIN_ROWS_PER_GROUP if counts else True
        return np.asarray(in_every_group & (usable.sum(axis=0) >= _MIN_ROWS))

    @cached_property
    def _alignment(self) -> tuple[Array, Array]:
        """The mean, and each shape's offsets from it (0 where imputed), by Procrustes analysis of observed points."""
        weights = (self.present * self.model.weights)[..., None]
        weights = weights / weights.sum(axis=1, keepdims=True)
        centred, mean = self.points - (weights * self.points).sum(axis=1, keepdims=True), self.model.mean
        for _ in range(_ALIGNMENT_ITERATIONS):
            targets = mean - (weights * mean).sum(axis=1, keepdims=True)
            aligned = centred @ find_nearest_rotations(centred.mT @ (weights * targets))
            if self.model.size is not None:
                # This scale puts each shape in the tangent space at the mean.
                scales = (weights * targets**2).sum(axis=(1, 2)) / (weights * targets * aligned).sum(axis=(1, 2))
                aligned *= scales[:, None, None]
            offsets = np.where(self.present[..., None], aligned - targets, 0)
            step = offsets.sum(axis=0) / self.present.sum(axis=0).clip(1)[:, None]
            mean = mean + step
        return mean, np.where(self.present[..., None], offsets - step, 0)

    def fit_model(self, with_effect: bool = False) -> tuple[ShapeModel, Array]:
        """Return a model and scores (shapes, modes) in which each missing point has a residual of zero.

        It lies where the rows that observe it predict. For a test, that prediction must leave out the tested column.
        For least-squares estimates of the effect, pass `with_effect`.
        """
        design, (mean, offsets) = self.design, self._alignment
        if not self.is_testable.any():
            raise ShapelearnError(f"No landmark is found in enough subjects to test {design.options.by!r}.")
        rows = (
            design.average_to_rows(offsets)
            / np.where(self.row_mask, design.averaging_matrix @ self.present, 1)[..., None]
        )
        rows[:, ~self.is_testable] = 0
        intercepts = np.zeros((len(rows), len(design.blocks)))
        for index, block in enumerate(design.blocks):
            intercepts[block, index] = 1
        predictors = np.hstack([intercepts, design.covariates, *([design.tested] if with_effect else [])])
        for point in np.flatnonzero(self.is_testable & ~self.row_mask.all(axis=0)):
            mask = self.row_mask[:, point]
            rows[~mask, point] = predictors[~mask] @ np.linalg.lstsq(predictors[mask], rows[mask, point])[0]
        root_weights = np.sqrt(self.model.weights)[:, None]
        vectors = ((rows - rows.mean(axis=0)) * root_weights).reshape(len(rows), -1)
        sums_of_squares, axes = compute_principal_components(vectors, 1e-7 * abs(mean).max())
        modes = axes.reshape(len(axes), *mean.shape) / root_weights
        model = replace(
            self.model,
            mean=mean + rows.mean(axis=0),
            modes=modes,
            variances=sums_of_squares / (len(rows) - 1),
            size=None,
        )
        return model, (design.averaging_matrix > 0).T @ (vectors @ axes.T)

    def compute_effect(self) -> Effect:
        """Return the effect, with p-values and estimates that use only the observed points."""
        design = self.design
        tested, estimated = (estimate_effect(design, *self.fit_model(with_effect)) for with_effect in (False, True))
        # The residuals of zero add no degrees of freedom to a point's standard deviation.
        degrees_of_freedom = (design.degrees_of_freedom - (~self.row_mask).sum(axis=0)).clip(1)
        effect_sizes = np.where(
            self.is_testable, estimated.effect_sizes * np.sqrt(degrees_of_freedom / design.degrees_of_freedom), 0
        )
        return replace(estimated, test=tested.test, points=tested.points, effect_sizes=effect_sizes)

    def describe_missing_points(self) -> str:
        """Return a note on the points that are treated as missing."""
        fraction = 1 - self.present[self.design.averaging_matrix.any(axis=0)].mean()
        note = f"{fraction:.1%} of the points are imputed or border on imputed regions, and are treated as missing."
        if untested_count := int((~self.is_testable).sum()):
            note += (
                f" Landmarks found in too few subjects to test: {untested_count}. They have p = 1 and no displacement."
            )
        return note
