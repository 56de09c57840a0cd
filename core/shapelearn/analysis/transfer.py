"""Transfer points, or values at the vertices, from one subject to all."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from shapelearn.analysis.result import AnalysisResult, format_count
from shapelearn.analysis.user_points import (
    convert_subject_points,
    make_unusable_file_error,
    read_points,
    validate_points_on_shape,
)
from shapelearn.compute.progress import iterate_with_progress
from shapelearn.compute.threads import using_threads
from shapelearn.domains.base import Sampling
from shapelearn.errors import InvalidShapeError, ShapelearnError, format_truncated_list
from shapelearn.formats.table_numbers import parse_numbers
from shapelearn.formats.tables import is_numeric, read_table
from shapelearn.loading.cohort import Subject
from shapelearn.registration.transfer import transfer_through_cells
from shapelearn.shapes import Image, Shape
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.closest_point import find_closest_points
from shapelearn.stats.tables import ResultTable, build_coordinate_columns
from shapelearn.study.methods.sparse import require_sparse_correspondence
from shapelearn.study.state.result import Result
from shapelearn.study.state.subject_variants import SubjectVariant
from shapelearn.study.study import Study


@dataclass(frozen=True, eq=False)
class Transfer(AnalysisResult):
    """Points or vertex values of one subject, transferred to every subject.

    Attributes
    ----------
    source : str
        The subject that they were given on.
    points : mapping of str to (count, dim) ndarray
        By subject, in its own coordinates: the transferred points, or the vertices that have `values`.
    columns : tuple of str
        The title of each column of `values`.
    values : mapping of str to (count, columns) ndarray, or None
        By subject, the transferred values.
    """

    source: str
    points: Mapping[str, Array]
    columns: tuple[str, ...] = ()
    values: Mapping[str, Array] | None = None

    @property
    def title(self) -> str:
        return f"Transfer from {self.source}"

    @property
    def findings(self) -> tuple[str, ...]:
        if self.values:
            contents = f"the vertex values ({', '.join(self.columns)})"
        else:
            contents = format_count(len(self.points[self.source]), "point")
        return (f"Transferred {contents} from {self.source} to {format_count(len(self.points), 'shape')}.",)

    def tables(self) -> dict[str, ResultTable]:
        """Return each subject's points and any values, by its name."""
        tables = {}
        for name, points in self.points.items():
            columns = build_coordinate_columns(points)
            if self.values:
                columns |= dict(zip(self.columns, self.values[name].T, strict=True))
            tables[name] = ResultTable.from_columns(columns)
        return tables

    def build_report_tables(self) -> dict[str, ResultTable]:
        """Return `tables`, unless they hold values at every vertex, which would make a report too large."""
        return {} if self.values else self.tables()

    def to_json(self) -> dict[str, object]:
        shapes = {name: table.to_records() for name, table in self.tables().items()}
        return {"source": self.source, "shapes": shapes, "notes": list(self.notes)}

    def build_methods_text(self) -> str:
        contents = "Vertex values" if self.values else "Points"
        return f"{contents} on one shape were transferred to the others through the model's correspondence."


def locate_subject(study: Study, source: str) -> tuple[Result, int]:
    """Return the current result of `study`, and the index of the subject `source` in it."""
    result = study.result()
    if study.editor.validate_names(source).isdisjoint(result.names):
        raise ShapelearnError(f"{source} is not in the model, so nothing can be transferred from it.")
    return result, result.names.index(source)


def _transfer_to_targets(study: Study, result: Result, index: int, points: Array, targets: list[int]) -> Array:
    """Return the points (targets, count, dim) that correspond to `points` (count, dim) on the subject `index`."""
    if not result.has_cells:
        return require_sparse_correspondence(result).transfer_points(index, points, targets)
    if study.get_method(result.run).uses_template:
        subjects = study.get_run_subjects(result.run)
        shapes = {target: subjects[result.names[target]].shape for target in targets}
        return transfer_through_cells(result.points, result.model.cells, index, points, shapes)
    domain, sampling = study.preprocessing.build_problem(result.run.plan).domain, result.correspondence.sampling
    barycentric_points = domain.locate_in_cells(sampling, index, domain.project_points(index, points))
    target_sampling = Sampling(sampling.cells, sampling.domain_coords[targets])
    return domain.compute_points(domain.interpolate_coords(target_sampling, barycentric_points), targets)


@using_threads(None)
def transfer_points(study: Study, source: str, points: ArrayLike | str | Path) -> Transfer:
    """Find the points on every subject that correspond to points on one.

    Parameters
    ----------
    study : Study
        A study whose model is up to date.
    source : str
        The name of the subject that `points` lie on.
    points : (count, dim) array_like, str or Path
        The points in that subject's own coordinates, or a table of them.

    Returns
    -------
    Transfer
    """
    result, source_index = locate_subject(study, source)
    origin = "The list"
    if isinstance(points, str | Path):
        origin, points = str(points), read_points(Path(points))
    source_points = convert_subject_points(origin, np.array(points, float, ndmin=2), study, source)
    cut_numbers = [
        str(number) for number, point in enumerate(source_points, 1) if not study.state.is_point_retained(source, point)
    ]
    if cut_numbers:
        raise ShapelearnError(
            f"{origin} has points that are cut away from {source}: numbers {format_truncated_list(cut_numbers)}."
        )
    transferred = _transfer_to_targets(study, result, source_index, source_points, list(range(len(result.names))))
    points_by_name = {
        name: study.sides.convert_points(name, target_points)
        for name, target_points in zip(result.names, transferred, strict=True)
    }
    return Transfer(source, points_by_name)


@using_threads(None)
def transfer_values(study: Study, source: str, values: ArrayLike | str | Path, labels: bool = False) -> Transfer:
    """Give every subject's vertices the values at the corresponding points of one subject.

    Parameters
    ----------
    study : Study
        A study whose model is up to date.
    source : str
        The name of the subject that has `values`.
    values : (vertices,) or (vertices, columns) array_like, str or Path
        A value for each vertex of that subject, or a table of them. If the table's first columns are x, y and z,
        each vertex takes the nearest row.
    labels : bool
        Take each value from the nearest vertex, and do not interpolate.

    Returns
    -------
    Transfer
    """
    result, source_index = locate_subject(study, source)
    shape = study.subjects[source].shape
    if isinstance(shape, Image):
        raise ShapelearnError("An image has no vertices to give values to. Transfer points, or an image of labels.")
    if isinstance(values, str | Path):
        origin = str(values)
        columns, source_values = _read_values(
            Path(values), study.inputs[source], _get_unmirrored_subject(study, source)
        )
    else:
        origin, source_values = "The list", np.atleast_1d(np.asarray(values, float))
        if source_values.ndim == 1:
            source_values = source_values[:, None]
        columns = _build_value_titles(source_values.shape[1])
    if len(source_values) != len(shape.points):
        raise ShapelearnError(
            f"{origin} has {len(source_values)} values, but {source} has {len(shape.points)} vertices as the study "
            "holds it. Give a table whose first columns are the coordinates, headed x, y and z."
        )
    points_by_name, values_by_name = {}, {}
    for index, name in enumerate(iterate_with_progress("Transferring values", result.names)):
        vertices = study.subjects[name].shape.points
        source_points = _transfer_to_targets(study, result, index, vertices, [source_index])[0]
        points_by_name[name] = study.sides.convert_points(name, vertices)
        values_by_name[name] = _sample_values(shape, source_values, source_points, labels)
    return Transfer(source, points_by_name, columns, values_by_name)


def _sample_values(shape: Shape, values: Array, points: Array, use_nearest: bool) -> Array:
    """Return the vertex `values` of `shape` at `points`, interpolated unless `use_nearest` or it has no cells."""
    if not len(shape.cells):
        return np.asarray(values[KDTree(shape.points).query(points)[1]])
    closest = find_closest_points(shape.points, shape.cells, points)
    if use_nearest:
        return np.asarray(values[shape.cells[closest.cells, closest.weights.argmax(axis=1)]])
    return closest.interpolate_values(values, shape.cells)


def _get_unmirrored_subject(study: Study, name: str) -> Subject:
    return study.preprocessing.get_variant(SubjectVariant(name, planes=study.cuts.all.get(name, ())))


def _build_value_titles(count: int) -> tuple[str, ...]:
    return ("value",) if count == 1 else tuple(f"value_{column + 1}" for column in range(count))


def _read_values(path: Path, uncut_subject: Subject, subject: Subject) -> tuple[tuple[str, ...], Array]:
    """Read column titles and values. Rows are in vertex order, unless the first columns are titled x, y and z."""
    try:
        table = read_table(path)
        rows = dict(table.rows)
        if rows and not any(map(is_numeric, rows[min(rows)])):
            header = tuple(rows.pop(min(rows)))
        else:
            header = _build_value_titles(max(map(len, rows.values()), default=0))
        if {len(row) for row in rows.values()} != {len(header)} or len(set(header)) < len(header):
            raise InvalidShapeError("it needs rows of numbers, all as long as its header, and no title twice")
        numbers = parse_numbers(rows, table.delimiter)
    except OSError as error:
        raise ShapelearnError(f"Cannot use {path}: {error.strerror}.") from None
    except InvalidShapeError as error:
        raise make_unusable_file_error(path, error) from None
    vertices = subject.shape.points
    dim = vertices.shape[1]
    if "".join(header[:dim]).lower() != "xyz"[:dim]:
        return header, numbers
    if len(header) == dim:
        raise ShapelearnError(f"{path} has coordinates but no values. Transfer it as points instead.")
    row_indices = KDTree(validate_points_on_shape(path, numbers[:, :dim], uncut_subject)).query(vertices)[1]
    return header[dim:], numbers[row_indices, dim:]
