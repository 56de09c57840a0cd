"""A shape of several parts, such as the bones of a joint."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, overload

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.shapes.arrays import Array, make_read_only
from shapelearn.shapes.curve import Curve
from shapelearn.shapes.image import Image
from shapelearn.shapes.point_set import PointSet
from shapelearn.shapes.surface import Surface


@dataclass(frozen=True, eq=False)
class Assembly:
    """A shape of several named parts in one coordinate system.

    Parameters
    ----------
    parts : mapping of str to Curve or Surface
        Two or more parts, either all curves or all surfaces. Each name must be valid as a directory name.

    Attributes
    ----------
    points : (point_count, dim) ndarray
        The points of the parts, concatenated.
    cells : (cell_count, dim) ndarray of int
        The cells of the parts, as indices into `points`.
    """

    parts: Mapping[str, Curve | Surface]

    def __post_init__(self) -> None:
        if len(self.parts) < 2 or len({type(part) for part in self.parts.values()}) > 1:
            raise InvalidShapeError("a shape of several parts needs two or more, all outlines or all surfaces")
        if invalid_names := [name for name in self.parts if not name.strip(". ") or {"/", "\\"} & set(name)]:
            raise InvalidShapeError(
                f"{invalid_names[0]!r} cannot name a part, since exports use it as a directory name"
            )

    @cached_property
    def points(self) -> Array:
        return make_read_only(np.concatenate([part.points for part in self.parts.values()]))

    @cached_property
    def cells(self) -> Array:
        return make_read_only(concatenate_cells([part.cells for part in self.parts.values()]), np.int32)

    def replace_points(self, points: Array) -> Assembly:
        """Return an assembly with the same cells and the concatenated `points` (point_count, dim)."""
        point_slices = find_part_point_slices(self.cells)
        return Assembly(
            {
                name: part.replace_points(points[point_slice])
                for (name, part), point_slice in zip(self.parts.items(), point_slices, strict=True)
            }
        )

    def replace_geometry(self, points: Array, cells: Array) -> Assembly:
        """Return an assembly with the same part names and kinds, built from the concatenated `points` and `cells`."""
        part_geometries = zip(self.parts.items(), split_cells(cells), strict=True)
        return Assembly(
            {
                name: Surface(points[point_slice], part_cells)
                if isinstance(part, Surface)
                else part.replace_points(points[point_slice])
                for (name, part), (point_slice, part_cells) in part_geometries
            }
        )

    def make_mirror_image(self) -> Assembly:
        """Return the assembly with x negated."""
        return Assembly({name: part.make_mirror_image() for name, part in self.parts.items()})


@overload
def get_parts(shape: Curve | Surface | Assembly) -> Mapping[str, Curve | Surface]: ...
@overload
def get_parts(shape: Image | PointSet) -> Mapping[str, Any]: ...
def get_parts(shape: Curve | Surface | Assembly | Image | PointSet) -> Mapping[str, Any]:
    """Return the parts of `shape` by name. A single-part shape is returned under the empty name."""
    return shape.parts if isinstance(shape, Assembly) else {"": shape}


def assemble_parts(parts: Mapping[str, Curve | Surface]) -> Curve | Surface | Assembly:
    """Return the shape that has these `parts`. This is the inverse of `get_parts`."""
    return parts[""] if "" in parts else Assembly(parts)


def concatenate_cells(cells: list[Array]) -> Array:
    """Return the `cells` of all parts, as indices into their concatenated points."""
    offsets = np.cumsum([0, *(part_cells.max() + 1 for part_cells in cells)], dtype=np.int32)
    return np.concatenate([part_cells + offset for part_cells, offset in zip(cells, offsets, strict=False)])


def find_part_cell_slices(cells: Array) -> list[slice]:
    """Return each part's slice of the concatenated `cells`. A part ends where no later cell uses an earlier point."""
    running_max, remaining_min = (
        np.maximum.accumulate(cells.max(axis=1)),
        np.minimum.accumulate(cells.min(axis=1)[::-1])[::-1],
    )
    ends = [0, *(1 + np.flatnonzero(running_max[:-1] < remaining_min[1:])).tolist(), len(cells)]
    return [slice(*bounds) for bounds in pairwise(ends)]


def find_part_point_slices(cells: Array) -> list[slice]:
    """Return each part's slice of the points. Without `cells`, all points form one part."""
    if not len(cells):
        return [slice(None)]
    return [
        slice(int(cells[cell_slice].min()), int(cells[cell_slice].max()) + 1)
        for cell_slice in find_part_cell_slices(cells)
    ]


def split_cells(cells: Array) -> list[tuple[slice, Array]]:
    """Return each part's slice of the points, with its cells indexed from the start of that slice."""
    return [
        (point_slice, cells[cell_slice] - point_slice.start)
        for point_slice, cell_slice in zip(find_part_point_slices(cells), find_part_cell_slices(cells), strict=True)
    ]
