"""An outline in the plane."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.shapes.arrays import Array, make_read_only
from shapelearn.shapes.closest_point import find_closest_points
from shapelearn.shapes.coordinate_systems import reflect_points


@dataclass(frozen=True, eq=False)
class Curve:
    """An open or closed polyline in the plane.

    Parameters
    ----------
    points : (point_count, 2) array_like
        The vertices in order, at least 3 distinct. Consecutive duplicates and a repeated closing point are removed.
    closed : bool
        Whether the last point is connected to the first.
    """

    points: Array
    closed: bool

    def __post_init__(self) -> None:
        points = np.asarray(self.points, np.float64)
        if points.ndim != 2 or points.shape[1] != 2:
            raise InvalidShapeError(f"an outline needs rows of x and y, not an array of shape {points.shape}")
        if not np.isfinite(points).all():
            raise InvalidShapeError("some coordinates are not finite numbers")
        points = points[np.diff(points, axis=0, prepend=np.nan).any(axis=1)]
        if self.closed and len(points) > 1 and (points[0] == points[-1]).all():
            points = points[:-1]
        if len(points) < 3:
            raise InvalidShapeError(f"an outline needs at least 3 distinct points, and this has {len(points)}")
        object.__setattr__(self, "points", make_read_only(points))

    @cached_property
    def path(self) -> Array:
        """The points in drawing order. For a closed curve, the first point is repeated at the end."""
        return make_read_only(np.vstack([self.points, self.points[:1]])) if self.closed else self.points

    @property
    def cells(self) -> Array:
        """The segments (cell_count, 2), as indices into `points`."""
        return make_segments(len(self.points), self.closed)

    @cached_property
    def arc_lengths(self) -> Array:
        """The cumulative arc length at each point of `path`."""
        return make_read_only(np.r_[0, np.cumsum(np.linalg.norm(np.diff(self.path, axis=0), axis=1))])

    @property
    def length(self) -> float:
        """The total arc length."""
        return float(self.arc_lengths[-1])

    @property
    def signed_area(self) -> float:
        """The enclosed area, positive if the curve runs anticlockwise. An open curve is closed by its chord."""
        x, y = (self.points - self.points.mean(axis=0)).T
        return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2

    def interpolate_points(self, fractions: Array) -> Array:
        """Return the points (..., 2) at these `fractions` of the arc length. They wrap around on a closed curve."""
        distances = (fractions - np.floor(fractions) if self.closed else fractions) * self.length
        # With complex values, one binary search serves both coordinates.
        path = np.ascontiguousarray(self.path).view(complex)[:, 0]
        return np.asarray(np.interp(distances, self.arc_lengths, path))[..., None].view(float)

    def find_closest_fractions(self, points: Array) -> Array:
        """Return the arc-length fraction of the closest point on the curve to each of `points` (count, 2)."""
        closest = find_closest_points(self.points, self.cells, points)
        starts, ends = self.arc_lengths[closest.cells], self.arc_lengths[closest.cells + 1]
        return np.asarray((starts + closest.weights[:, 1] * (ends - starts)) / self.length)

    def replace_points(self, points: Array) -> Curve:
        """Return a curve through `points` (count, 2) that is closed if this one is."""
        return Curve(points, self.closed)

    def make_mirror_image(self) -> Curve:
        """Return the curve with x negated."""
        return Curve(reflect_points(self.points), self.closed)


def make_segments(point_count: int, closed: bool) -> Array:
    """Return the cells (count, 2) that connect consecutive points."""
    tails = np.arange(point_count if closed else point_count - 1, dtype=np.int32)
    return np.column_stack([tails, (tails + 1) % point_count])
