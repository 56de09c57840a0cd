"""Cutting planes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shapelearn.errors import ShapelearnError
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.coordinate_systems import reflect_points


class Plane(NamedTuple):
    """The plane through `point` with the unit `normal`. A cut keeps the side that `normal` points to."""

    point: tuple[float, ...]
    normal: tuple[float, ...]

    @classmethod
    def from_point_and_normal(cls, point: ArrayLike, normal: ArrayLike) -> Plane:
        """Return the plane through `point` (3,), with `normal` (3,) validated and normalised."""
        point, normal = np.asarray(point, float), np.asarray(normal, float)
        if point.shape != (3,) or normal.shape != (3,) or not (np.isfinite([point, normal]).all() and normal.any()):
            raise ShapelearnError("A plane needs a point and a direction, each of three finite numbers, not all 0.")
        return cls(tuple(point.tolist()), tuple((normal / np.linalg.norm(normal)).tolist()))

    def compute_heights(self, points: Array) -> Array:
        """Return the signed distance of each of `points` (count, 3), which is positive on the retained side."""
        return np.asarray((points - self.point) @ self.normal)

    def make_mirror_image(self) -> Plane:
        return Plane(*(tuple(reflect_points(vector).tolist()) for vector in self))


def mirror_planes_if(planes: tuple[Plane, ...], is_mirrored: bool) -> tuple[Plane, ...]:
    """Return the mirror images of `planes` if `is_mirrored`, and otherwise `planes`."""
    return tuple(plane.make_mirror_image() for plane in planes) if is_mirrored else planes
