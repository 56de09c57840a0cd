"""Per-subject measures of model fit, which identify the subjects to inspect."""

from dataclasses import dataclass

import numpy as np
import scipy

from shapelearn.model import ShapeModel
from shapelearn.shapes import Shape
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import compute_cell_sizes
from shapelearn.shapes.closest_point import compute_distances_to_mesh

OUTLIER_SCORE_THRESHOLD = 4.0
"""A subject is flagged if its `Checks.suspicion` exceeds this."""
_MAX_LOG_STRETCH = 7.0
"""An edge that collapses to a point counts as shortened by a thousand times, not infinitely."""
_UNDAMPED_VARIANCE_FRACTION = 0.95
_IMPUTED_FRACTION_FLOOR = 0.05
_MIN_LOG_DEVIATION = 0.2
"""In log units. Without it, negligible differences would be flagged in a homogeneous cohort."""


@dataclass(frozen=True, eq=False)
class Checks:
    """Measures of fit, with one value per subject. Distances are in the data's units."""

    shape_to_model: Array
    """The largest distance from the shape to the mesh of its corresponded points."""
    model_to_shape: Array
    """The largest distance from the centre of a cell of that mesh to the shape."""
    distortion: Array
    """The root-mean-square log stretch of the edges from the mean shape, with overall size removed."""
    leave_one_out: Array
    """The root-mean-square distance to the best fit by a model of the others."""
    floors: Array
    """For each of those four measures, the largest negligible difference."""
    imputed: Array | None = None
    """For the sparse method, the fraction of imputed landmarks. The first two measures are then NaN."""

    @property
    def measures(self) -> Array:
        """The measures that apply, as (subjects, measures)."""
        leading_columns = [self.shape_to_model, self.model_to_shape] if self.imputed is None else [self.imputed]
        return np.column_stack([*leading_columns, self.distortion, self.leave_one_out])

    @property
    def robust_scores(self) -> Array:
        """(subjects, measures): robust standard deviations above the median, on a log scale."""
        floors = self.floors if self.imputed is None else np.r_[_IMPUTED_FRACTION_FLOOR, self.floors[2:]]
        return compute_robust_scores(self.measures, floors)

    @property
    def suspicion(self) -> Array:
        """Each subject's outlier score: the norm of its positive `robust_scores`."""
        return np.asarray(np.linalg.norm(self.robust_scores.clip(0), axis=1))


def compute_score_floors(model: ShapeModel) -> Array:
    """Return `Checks.floors`. They scale with the shapes, so rounding errors and sampling noise never score."""
    return np.array([0.03, 0.03, 0, 0.002]) * model.centroid_size + [0, 0, 0.005, 0]


def compute_robust_scores(measures: Array, floors: Array) -> Array:
    """Return the logarithms of `measures` (subjects, measures) in robust standard deviations above their median."""
    logs = np.log(measures + floors)
    offsets = logs - np.median(logs, axis=0)
    return np.asarray(offsets / np.maximum(1.4826 * np.median(abs(offsets), axis=0), _MIN_LOG_DEVIATION))


def compute_shape_to_model_distances(shape: Shape, points: Array, cells: Array) -> Array:
    """Return the distance from each point of `shape` to the mesh of `points` and `cells`."""
    return compute_distances_to_mesh(points, cells, shape.points)


def compute_max_distances(shape: Shape, points: Array, cells: Array) -> tuple[float, float]:
    """Return the largest distances from `shape` to the mesh of `points` and `cells`, and from that mesh to `shape`."""
    model_to_shape = compute_distances_to_mesh(shape.points, shape.cells, points[cells].mean(axis=1))
    return float(compute_shape_to_model_distances(shape, points, cells).max()), float(model_to_shape.max())


def compute_distortions(aligned: Array, model: ShapeModel) -> Array:
    """Return `Checks.distortion` for each shape of `aligned` (subjects, points, dim)."""
    edges = np.column_stack([model.cells.ravel(), np.roll(model.cells, 1, axis=1).ravel()])
    weights = np.repeat(compute_cell_sizes(model.mean, model.cells), model.cells.shape[1])
    if not len(edges):
        neighbours = scipy.spatial.KDTree(model.mean).query(model.mean, 5)[1]
        edges = np.column_stack([neighbours[:, 0].repeat(4), neighbours[:, 1:].ravel()])
        weights = np.linalg.norm(model.mean[edges[:, 0]] - model.mean[edges[:, 1]], axis=1)
    weights /= weights.sum()
    starts, ends = np.ascontiguousarray(edges.T)

    def compute_log_lengths(points: Array) -> Array:
        vectors = points.take(starts, axis=0) - points.take(ends, axis=0)
        return np.asarray(np.log(np.einsum("ek,ek->e", vectors, vectors) + 1e-300) / 2)

    mean_log_lengths = compute_log_lengths(model.mean)
    stretches = ((compute_log_lengths(points) - mean_log_lengths).clip(-_MAX_LOG_STRETCH) for points in aligned)
    return np.array([np.sqrt(weights @ (stretch - weights @ stretch) ** 2) for stretch in stretches])


def compute_leave_one_out_errors(scores: Array, model: ShapeModel) -> Array:
    """Return each subject's residual from its best affine combination of the other subjects.

    A ridge penalty damps the modes past 95% of the variance. All the residuals then follow from one inverse.
    """
    subject_count = len(scores)
    if not len(model.variances):
        return np.zeros(subject_count)
    ridge = (subject_count - 1) * model.variances[model.count_modes_for_variance(_UNDAMPED_VARIANCE_FRACTION) - 1]
    # By the Woodbury identity, the system has a row for each mode, not for each subject.
    residuals = np.linalg.solve(scores.T @ scores / ridge + np.eye(scores.shape[1]), scores.T).T
    leverages = (residuals * scores).sum(axis=1) / ridge + 1 / subject_count
    return np.asarray(np.linalg.norm(residuals, axis=1) / (1 - leverages))
