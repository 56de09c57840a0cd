"""Shapes that the model generates: the completion of a partial shape, and random instances."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shapelearn.alignment.procrustes import compute_centroid_sizes
from shapelearn.analysis.figures import MapGrid, MapScale, PointMap, ReportFigure, ShapeGrid
from shapelearn.analysis.fitting import POOR_FIT_FRACTION
from shapelearn.analysis.output import FileWriters, build_shape_files, build_table_files
from shapelearn.analysis.result import AnalysisResult, format_count
from shapelearn.analysis.validation import require_variation, validate_mode_count
from shapelearn.compute.threads import using_threads
from shapelearn.errors import InvalidParameterError, InvalidShapeError, ShapelearnError
from shapelearn.formats.registry import read_file
from shapelearn.loading.options import InputOptions, describe_option_overrides
from shapelearn.model.completion import complete_partial_shape
from shapelearn.model.matching import ModelMatcher
from shapelearn.shapes import Curve, Shape
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import compute_cell_sizes, compute_point_normals, compute_point_weights
from shapelearn.shapes.file_contents import Mesh, PointTable
from shapelearn.stats.hypothesis_options import validate_seed
from shapelearn.stats.tables import ResultTable, build_coordinate_columns
from shapelearn.study.state.result import Result
from shapelearn.study.study import Study

MAX_RANDOM_SHAPE_COUNT = 10_000
_MAX_REPORTED_SHAPE_COUNT = 10


@dataclass(frozen=True, eq=False)
class Completion(AnalysisResult):
    """A complete shape predicted from a partial one, in the partial shape's coordinates times any pixel size.

    Attributes
    ----------
    points : (points, dim) ndarray
        The corresponded points of the complete shape.
    cells : (cells, dim) ndarray
        The segments or triangles that join them.
    observed_mask : (points,) ndarray of bool
        True where a point lies on the partial shape, and False where it is only predicted.
    errors : (training shapes, points, dim) ndarray
        The error when each training shape is predicted from the same part by a model of the others.
    misfit : float
        The root-mean-square distance from the partial shape to the complete one.
    """

    points: Array
    cells: Array
    observed_mask: Array
    errors: Array
    misfit: float

    @property
    def uncertainty(self) -> Array:
        """(points,): the standard deviation of the true shape along the normal."""
        normal_errors = (self.errors * compute_point_normals(self.points, self.cells)).sum(axis=2)
        return np.asarray(np.sqrt((normal_errors**2).mean(axis=0)))

    @property
    def title(self) -> str:
        return "Shape completion"

    @property
    def findings(self) -> tuple[str, ...]:
        return (
            f"The part covers {self.observed_mask.mean():.0%} of the points and lies {self.misfit:.3g} from the "
            f"prediction, whose standard deviation is at most {self.uncertainty.max():.3g}.",
        )

    def tables(self) -> dict[str, ResultTable]:
        """Return the points with their `observed_mask` and `uncertainty`."""
        columns = {"seen": self.observed_mask.astype(int), "uncertainty": self.uncertainty}
        return {"uncertainty": ResultTable.from_columns(build_coordinate_columns(self.points) | columns)}

    def to_json(self) -> dict[str, object]:
        return {
            "observed_fraction": float(self.observed_mask.mean()),
            "misfit": float(self.misfit),
            "max_uncertainty": float(self.uncertainty.max()),
            "notes": list(self.notes),
        }

    def build_methods_text(self) -> str:
        return (
            "A partial shape was completed by fitting the model to it. The uncertainty at each point is the "
            "root-mean-square error along the normal when the same part of each training shape is completed by a "
            "model of the others."
        )

    def build_figures(self) -> list[ReportFigure]:
        caption = "The completed shape, coloured by the standard deviation of the prediction along the normal."
        uncertainty_map = PointMap("Uncertainty", self.uncertainty, MapScale.POSITIVE)
        return [MapGrid(caption, [uncertainty_map], self.points, self.cells)]

    def build_files(self) -> FileWriters:
        """Return writers of the completed shape and of `tables`."""
        return build_shape_files("completed", self.points, self.cells) | build_table_files(self.tables())


@using_threads(None)
def complete(
    study: Study, part: str | Path | Mesh | Shape, *, result: Result | None = None, pixel_size: float | None = None
) -> Completion:
    """Predict a complete shape, and its uncertainty, from a partial one.

    Parameters
    ----------
    study : Study
        The study of the model.
    part : str, Path or Shape
        A mesh that is open where it was cut, or one section of an outline, in any pose. An outline's file is in
        pixels; anything else is in the study's units.
    result : Result, optional
        The model to use. By default, the study's current model.
    pixel_size : float, optional
        The factor that scales an outline. For a file, the default is the study's pixel size.

    Returns
    -------
    Completion
    """
    result = result or study.result()
    if not result.has_cells:
        raise ShapelearnError("A sparse model imputes what is missing as it is fitted. Use fit instead.")
    options = InputOptions(pixel_size=pixel_size)
    options.validate_values()
    if pixel_size and study.dim == 3:
        reason = "applies only to outlines. Give the mesh in the study's units"
        raise InvalidParameterError("pixel_size", pixel_size, reason=reason)
    if study.dim == 2 and isinstance(part, str | Path):
        pixel_size = pixel_size or study.input_options.get("pixel_size")
    if not result.run.plan.relative_pose:
        raise ShapelearnError("Completion needs a model that keeps the parts' relative pose, to locate the parts.")
    require_variation(result)
    origin = part if isinstance(part, str | Path) else "the part"
    try:
        contents = read_file(Path(part)) if isinstance(part, str | Path) else part
        points, cells = _extract_partial_shape(contents, study.dim)
    except InvalidShapeError as error:
        raise ShapelearnError(f"Cannot complete {origin}: {error.message}.", *error.remedies) from None
    points = points * (pixel_size or 1)
    completed = complete_partial_shape(ModelMatcher(result.model), result.aligned(), points, cells)
    # A part that is far too small lies near any outline or surface, so its own size limits the distance too.
    part_size = compute_centroid_sizes(points, compute_point_weights(points, cells))
    completed_size = compute_centroid_sizes(completed.points, result.model.weights)
    if completed.rms_distance > POOR_FIT_FRACTION * min(completed_size, 2 * part_size):
        raise ShapelearnError(
            f"Cannot complete {origin}: it lies {completed.rms_distance:.3g} from the best prediction, which is too "
            "far. Check its units, its side, and that it is part of such a shape."
        )
    return Completion(
        completed.points,
        result.model.cells,
        completed.observed_mask,
        completed.errors,
        completed.rms_distance,
        notes=describe_option_overrides(study.input_options, options.get_defining_options()),
    )


def _extract_partial_shape(contents: object, dim: int) -> tuple[Array, Array]:
    """Return the points and cells of `contents` unrepaired, because filling the hole would invent the missing part."""
    if isinstance(contents, PointTable) and dim == 2:
        contents = Curve(contents.points, closed=False)
    if isinstance(contents, Mesh) and dim == 3:
        points, cells = np.asarray(contents.vertices, float), np.asarray(contents.faces, np.int32)
    elif isinstance(contents, Shape) and contents.points.shape[1] == dim:
        points, cells = contents.points, contents.cells
    else:
        raise InvalidShapeError(f"this model needs {'a mesh, left open where it was cut' if dim == 3 else 'x and y'}")
    if not len(cells) or cells.min() < 0 or cells.max() >= len(points):
        raise InvalidShapeError("it has no triangles, or some have vertex indices that are out of range")
    if not (np.isfinite(points).all() and compute_cell_sizes(points, cells).sum() > 0):
        raise InvalidShapeError("it has no area, or some coordinates are not finite numbers")
    return points, cells


@dataclass(frozen=True, eq=False)
class RandomShapes(AnalysisResult):
    """Random instances of a model, in its frame.

    Attributes
    ----------
    points : (count, points, dim) ndarray
        The points of each instance.
    cells : (cells, dim) ndarray
        The segments or triangles that join them.
    mean : (points, dim) ndarray
        The model's mean shape.
    mode_count : int
        The number of leading modes that were sampled.
    seed : int
        The seed of the random scores.
    """

    points: Array
    cells: Array
    mean: Array
    mode_count: int
    seed: int

    @property
    def names(self) -> list[str]:
        """The stem of each instance's files."""
        width = len(str(len(self.points)))
        return [f"random_{number:0{width}d}" for number in range(1, len(self.points) + 1)]

    @property
    def title(self) -> str:
        return format_count(len(self.points), "random shape")

    @property
    def findings(self) -> tuple[str, ...]:
        return (f"Each mode's score was drawn from its Gaussian, with the seed {self.seed}. None is a real subject.",)

    def tables(self) -> dict[str, ResultTable]:
        """Return the coordinates of each instance."""
        return {
            name: ResultTable.from_columns(build_coordinate_columns(points))
            for name, points in zip(self.names, self.points, strict=True)
        }

    def build_report_tables(self) -> dict[str, ResultTable]:
        """Return no tables, because the coordinates would make a report too large."""
        return {}

    def to_json(self) -> dict[str, object]:
        return {"count": len(self.points), "modes": self.mode_count, "seed": self.seed, "notes": list(self.notes)}

    def build_methods_text(self) -> str:
        modes = format_count(self.mode_count, "leading mode")
        return f"Random shapes were drawn from the Gaussian of the model's {modes}."

    def build_figures(self) -> list[ReportFigure]:
        shapes = [
            (f"Random {index + 1}", points) for index, points in enumerate(self.points[:_MAX_REPORTED_SHAPE_COUNT])
        ]
        return [ShapeGrid.from_shapes("Random instances of the model, at one scale.", shapes, self.mean, self.cells)]

    def build_files(self) -> FileWriters:
        """Return writers of each instance as particles, and as a mesh or an outline."""
        files: FileWriters = {}
        for name, points in zip(self.names, self.points, strict=True):
            files |= build_shape_files(name, points, self.cells)
        return files


def random_shapes(study: Study, count: int, *, modes: int | None = None, seed: int = 0) -> Array:
    """Draw random shapes from the Gaussian of the current model.

    Parameters
    ----------
    study : Study
        A study whose model is up to date.
    count : int
        The number of shapes.
    modes : int, optional
        The number of leading modes to sample. By default, all.
    seed : int
        The seed of the random scores.

    Returns
    -------
    (count, points, dim) ndarray
        The shapes, in the model's frame.
    """
    if not 1 <= count <= MAX_RANDOM_SHAPE_COUNT:
        raise InvalidParameterError("count", count, expected=f"an integer from 1 to {MAX_RANDOM_SHAPE_COUNT}")
    validate_mode_count(modes)
    validate_seed(seed)
    result = study.result()
    require_variation(result)
    return result.model.truncate(modes or len(result.model.modes)).sample_shapes(count, np.random.default_rng(seed))


def draw_random_shapes(study: Study, count: int, *, modes: int | None = None, seed: int = 0) -> RandomShapes:
    """Draw random shapes, as a result that can be written to files or added to a report.

    Parameters
    ----------
    study, count, modes, seed
        As in `random_shapes`.

    Returns
    -------
    RandomShapes
    """
    points, model = random_shapes(study, count, modes=modes, seed=seed), study.result().model
    return RandomShapes(points, model.cells, model.mean, len(model.modes[:modes]), seed)
