"""Unordered points: a point cloud, or the vertices of a mesh of any topology."""

from dataclasses import dataclass, field

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.shapes.arrays import Array, make_read_only
from shapelearn.shapes.coordinate_systems import reflect_points

MIN_POINT_SET_SIZE = 30


@dataclass(frozen=True, eq=False)
class PointSet:
    """An unordered set of points, for the sparse method.

    Parameters
    ----------
    points : (point_count, 2) or (point_count, 3) array_like
        The coordinates. Without `cells`, at least 30 must be distinct.
    cells : (cell_count, 3) array_like of int, optional
        Triangles, as indices into `points`. They need not form a manifold.
    """

    points: Array
    cells: Array = field(default_factory=lambda: np.empty((0, 3), np.int32))

    def __post_init__(self) -> None:
        points, cells = make_read_only(self.points), make_read_only(self.cells, np.int32)
        if points.ndim != 2 or points.shape[1] not in (2, 3):
            raise InvalidShapeError("a point set needs rows of x and y, or of x, y and z")
        if not np.isfinite(points).all():
            raise InvalidShapeError("some coordinates are not finite numbers")
        if len(cells) and (cells.min() < 0 or cells.max() >= len(points)):
            raise InvalidShapeError("some triangles refer to vertices that do not exist")
        if not len(cells):
            count = len(np.unique(points[:100_000], axis=0))
            if count < MIN_POINT_SET_SIZE:
                raise InvalidShapeError(f"it has {count} distinct points, and a point set needs {MIN_POINT_SET_SIZE}")
        variances = np.linalg.eigvalsh(np.cov(points.T))
        if not variances[-2] > 1e-12 * variances[-1]:
            raise InvalidShapeError("its points lie on one straight line")
        object.__setattr__(self, "points", points)
        object.__setattr__(self, "cells", cells)

    @property
    def dim(self) -> int:
        """The number of coordinates per point."""
        return int(self.points.shape[1])

    def make_mirror_image(self) -> PointSet:
        """Return the point set with x negated and the winding of its triangles reversed."""
        return type(self)(reflect_points(self.points), self.cells[:, ::-1])

    def replace_points(self, points: Array) -> PointSet:
        """Return a point set with the same cells and these `points` (point_count, dim)."""
        return type(self)(points, self.cells)


@dataclass(frozen=True, eq=False)
class UnrepairedSurface(PointSet):
    """A triangle mesh of any topology, for the template method. It may be in pieces, and need not be a manifold."""
