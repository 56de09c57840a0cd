"""Quality curves of any tool's corresponded points, under one weighting rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from shapelearn.compute.progress import check_cancelled
from shapelearn.compute.threads import map_with_progress
from shapelearn.errors import ShapelearnError
from shapelearn.model.oriented_points import sample_uniform_points
from shapelearn.model.shape_model import learn_weighted_model
from shapelearn.shapes import Shape
from shapelearn.shapes.arrays import Array, make_uniform_weights
from shapelearn.stats import quality
from shapelearn.stats.landmark_error import LandmarkDistances
from shapelearn.stats.quality import QualityCurve
from shapelearn.stats.surface_quality import SurfaceMeasures, select_mode_counts
from shapelearn.stats.tables import FrozenResult

_MAX_WEIGHTING_SHAPE_COUNT, _SAMPLES_PER_POINT, _MIN_SAMPLE_COUNT = 24, 4, 4000


@dataclass(frozen=True, eq=False)
class ModelQuality(FrozenResult):
    """The quality curves and the landmark error of one model."""

    title: str
    point_count: int
    curves: Mapping[str, QualityCurve]
    """By measure, such as "generalisation". Lower is better in all."""
    landmark_error: LandmarkDistances | None = None

    @property
    def mean_landmark_error(self) -> float | None:
        return self.landmark_error.mean if self.landmark_error else None


def compute_voronoi_weights(points: Array, shapes: Sequence[Shape]) -> Array:
    """Return the fraction of the length or area of `shapes` that is nearest each of `points` (shapes, points, dim).

    These weights make the measures independent of the density of the points.
    """
    if not all(len(shape.cells) for shape in shapes):
        return make_uniform_weights(points)
    point_count = points.shape[1]

    def count_nearest_samples(index: int) -> Array:
        shape = shapes[index]
        samples = sample_uniform_points(
            shape.points, shape.cells, max(_SAMPLES_PER_POINT * point_count, _MIN_SAMPLE_COUNT)
        )
        return np.bincount(
            KDTree(points[index]).query(samples.interpolate_values(shape.points, shape.cells))[1], minlength=point_count
        )

    indices = np.linspace(0, len(shapes) - 1, min(len(shapes), _MAX_WEIGHTING_SHAPE_COUNT)).round().astype(int)
    counts = np.sum(map_with_progress("Weighting the points", count_nearest_samples, indices), axis=0) + 0.01
    return np.asarray(counts / counts.sum())


def compute_quality_curves(
    points: Array,
    shapes: Sequence[Shape],
    subjects: Array,
    remove_size: bool,
    mode_count: int,
    sample_count: int,
    seed: int,
    uniform: bool,
    to_surface: bool,
) -> dict[str, QualityCurve]:
    """Return the curves of corresponded `points` (shapes, points, dim). Shapes of one subject are held out together."""
    model = learn_weighted_model(
        points, compute_voronoi_weights(points, shapes), np.empty((0, points.shape[2]), int), remove_size
    )
    if not len(model.modes):
        raise ShapelearnError("The shapes are all identical, so the model has no modes to evaluate.")
    check_cancelled()
    scores, selected_counts = model.project(points), select_mode_counts(mode_count)
    held_out = quality.reconstruct_held_out(scores, subjects, mode_count, selected_counts)
    random_scores = quality.draw_scores(scores, mode_count, sample_count, seed, uniform)
    curves = {
        "generalisation": quality.compute_generalisation(held_out),
        "specificity": quality.compute_specificity(scores, random_scores),
        "compactness": quality.compute_compactness(model.variances, mode_count, len(held_out)),
    }
    if to_surface and all(len(shape.cells) for shape in shapes):
        measures = SurfaceMeasures(model, model.compute_poses(points), shapes, selected_counts)
        curves["surface_generalisation"] = measures.compute_generalisation(held_out)
        curves["surface_specificity"] = measures.compute_specificity(scores, random_scores)
    return curves
