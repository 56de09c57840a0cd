"""Values that a display derives from models, comparisons and parameterisations."""

import numpy as np

from shapelearn.analysis.parameterisation_view import ParameterisationView
from shapelearn.model import ShapeModel
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import compute_flipped_fraction, compute_point_weights
from shapelearn.shapes.triangles import sum_at_vertices
from shapelearn.stats.design import Design
from shapelearn.study.state.result import Result
from shapelearn.study.study import Study

_UNNAMED_UNITS = ("", "scaled")


def get_length_unit(study: Study) -> str:
    """Return the unit of the subjects' coordinates, or "data units" unless all have the same known unit."""
    units = {subject.units for subject in study.inputs.values()}
    return units.pop() if len(units) == 1 and units.isdisjoint(_UNNAMED_UNITS) else "data units"


def transform_to_model_frame(result: Result, index: int, points: Array) -> Array:
    """Return `points` (count, dim) of the subject at `index`, transformed by its Procrustes pose."""
    return np.asarray(result.poses.select_rows([index]).apply(points[None])[0])


def compute_normal_displacements(offsets: Array, normals: Array) -> Array:
    """Return the component of `offsets` (..., points, dim) along `normals` (points, dim); outward is positive."""
    return np.asarray(np.einsum("...pk,pk->...p", offsets, normals))


def compute_distances_to_mean(model: ShapeModel, points: Array) -> Array:
    """Return the distance from each of the aligned `points` (points, dim) to the mean's corresponding point."""
    return np.asarray(np.linalg.norm(points - model.mean, axis=1))


def compute_template_distortion(model: ShapeModel, points: Array) -> tuple[Array, float]:
    """Return the base 2 logarithm of the area ratio at each of the aligned `points`, and the flipped area fraction."""
    ratios = compute_point_weights(points, model.cells) / compute_point_weights(model.mean, model.cells)
    return np.log2(ratios), compute_flipped_fraction(points, model.mean, model.cells)


def compute_total_deviation(model: ShapeModel) -> float:
    """Return the square root of the model's total variance."""
    return float(np.sqrt(model.variances.sum()))


def compute_variance_fractions(variances: Array) -> Array:
    """Return each mode's fraction of the total of `variances` (modes,)."""
    return np.asarray(variances / variances.sum())


def count_tested_shapes(design: Design) -> int:
    """Return the number of shapes that contribute to a row of `design`."""
    return int(design.averaging_matrix.any(axis=0).sum())


def average_at_vertices(view: ParameterisationView, cell_values: Array) -> Array:
    """Return the mean of `cell_values` (cells,) around each vertex of `view`, weighted by cell size."""
    weighted_sums = sum_at_vertices(cell_values * view.cell_fractions, view.cells, len(view.points))
    weights = sum_at_vertices(view.cell_fractions, view.cells, len(view.points))
    return np.asarray(weighted_sums / (weights + 1e-300))


def compute_cell_histogram(view: ParameterisationView, cell_values: Array, bin_edges: Array) -> Array:
    """Return the fraction of the shape's length or area in each bin. The end bins include values out of range."""
    return np.histogram(cell_values.clip(bin_edges[0], bin_edges[-1]), bin_edges, weights=view.cell_fractions)[0]


def compute_cell_rms(view: ParameterisationView, cell_values: Array) -> float:
    """Return the root mean square of `cell_values` (cells,), weighted by cell size."""
    return float(np.sqrt(view.cell_fractions @ cell_values**2))


def compute_arc_lengths(view: ParameterisationView, parameters: Array) -> Array:
    """Return the normalised arc length along an outline at each of the shared `parameters`, which are in [0, 1]."""
    knot_lengths = np.r_[0, np.cumsum(view.cell_fractions)]
    return np.asarray(np.interp(parameters, np.linspace(0, 1, len(knot_lengths)), knot_lengths))
