"""Generalisation and specificity by distance to the true shapes, which ignores errors along them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from shapelearn.alignment.procrustes import Poses
from shapelearn.compute.threads import map_with_progress
from shapelearn.model import ShapeModel
from shapelearn.model.oriented_points import sample_systematically
from shapelearn.shapes import Shape
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.closest_point import compute_distances_to_mesh
from shapelearn.stats.quality import HeldOutSubject, QualityCurve

_PROBE_POINT_COUNT, _SAMPLE_COUNT, _CANDIDATE_COUNT, _SHAPES_PER_TASK = 300, 100, 3, 100


def select_mode_counts(max_count: int) -> Array:
    """Return the mode counts up to `max_count` at which to measure surface distances, which are expensive."""
    return np.array([count for count in (1, 2, 3, 5, 10, 20, 50, 100) if count < max_count] + [max_count])


@dataclass(frozen=True, eq=False)
class SurfaceMeasures:
    """Distances run from the model's points to the shape, so a model needs no cells."""

    model: ShapeModel
    poses: Poses
    shapes: Sequence[Shape]
    modes: Array

    @cached_property
    def _probe_model(self) -> ShapeModel:
        indices = sample_systematically(self.model.weights, _PROBE_POINT_COUNT)[0]
        return replace(self.model, mean=self.model.mean[indices], modes=self.model.modes[:, indices])

    def _compute_squared_distances(self, index: int, scores: Array) -> Array:
        """Return the mean squared distance to the shape `index` from each instance of `scores` (count, modes)."""
        shape, points = self.shapes[index], self._probe_model.shape(scores[:, : len(self.model.modes)])
        aligned = self.poses.select_rows([index]).apply(shape.points[None])[0]
        distances = compute_distances_to_mesh(aligned, shape.cells, points.reshape(-1, points.shape[2]))
        return np.asarray((distances.reshape(len(scores), -1) ** 2).mean(axis=1))

    def compute_generalisation(self, held_out: list[HeldOutSubject]) -> QualityCurve:
        """Return the mean squared distance from each reconstruction in `held_out` to its true shape."""

        def measure_subject(subject: HeldOutSubject) -> Array:
            return np.asarray(
                np.mean(
                    list(
                        map(self._compute_squared_distances, subject.indices, subject.reconstructed_scores, strict=True)
                    ),
                    axis=0,
                )
            )

        return QualityCurve.from_trials(
            self.modes, np.array(map_with_progress("Measuring to the shapes", measure_subject, held_out))
        )

    def compute_specificity(self, scores: Array, random_scores: Array) -> QualityCurve:
        """Return the mean squared distance from random shapes to the nearest true shape.

        Only the few training shapes with the nearest `scores` are searched.
        """
        random_scores = random_scores[:_SAMPLE_COUNT, None, : scores.shape[1]]
        trials = (random_scores * (np.arange(random_scores.shape[2]) < self.modes[:, None])).reshape(
            -1, random_scores.shape[2]
        )
        padded = np.pad(trials, ((0, 0), (0, scores.shape[1] - trials.shape[1])))
        candidates = np.argsort(cdist(padded, scores), axis=1)[:, :_CANDIDATE_COUNT]
        tasks = []
        for index in np.unique(candidates):
            trial_indices = np.flatnonzero((candidates == index).any(axis=1))
            tasks += [
                (index, trial_indices[start : start + _SHAPES_PER_TASK])
                for start in range(0, len(trial_indices), _SHAPES_PER_TASK)
            ]
        task_results = map_with_progress(
            "Measuring random shapes", lambda task: self._compute_squared_distances(task[0], trials[task[1]]), tasks
        )
        nearest = np.full(len(trials), np.inf)
        for (_, trial_indices), squares in zip(tasks, task_results, strict=True):
            nearest[trial_indices] = np.minimum(nearest[trial_indices], squares)
        return QualityCurve.from_trials(self.modes, nearest.reshape(-1, len(self.modes)))
