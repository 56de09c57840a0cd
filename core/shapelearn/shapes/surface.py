"""A triangulated surface in 3D."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.shapes.arrays import Array, make_read_only
from shapelearn.shapes.coordinate_systems import reflect_points
from shapelearn.shapes.topology import Topology, cap_boundaries, find_boundary_edges, label_boundary_loops
from shapelearn.shapes.triangles import (
    compute_area_vectors,
    compute_signed_volume,
    count_fans_and_components,
    find_opposite_corners,
)

_MAX_SHALLOW_VOLUME_RATIO = 0.02
"""An open surface with volume / area**1.5 below this has no evident outside."""


@dataclass(frozen=True, eq=False)
class Surface:
    """A connected, manifold triangle surface, closed or open.

    Parameters
    ----------
    vertices : (vertex_count, 3) array_like
        The coordinates. Every vertex must belong to a triangle.
    faces : (face_count, 3) array_like of int
        The triangles, with a consistent winding. If they are clockwise seen from outside, they are reversed.

    Raises
    ------
    ShapelearnError
        If the mesh has any other defect. `load_cohort` repairs imperfect meshes as it reads them.
    """

    vertices: Array
    faces: Array

    def __post_init__(self) -> None:
        vertices, faces = make_read_only(self.vertices), make_read_only(self.faces, np.int32)
        if vertices.shape[1:] != (3,) or faces.shape[1:] != (3,) or len(faces) < 4:
            raise InvalidShapeError("a surface needs vertices of x, y and z, and at least 4 triangles")
        if not np.isfinite(vertices).all():
            raise InvalidShapeError("some coordinates are not finite numbers")
        if faces.min() < 0 or faces.max() >= len(vertices):
            raise InvalidShapeError("some triangles refer to vertices that do not exist")
        object.__setattr__(self, "vertices", vertices)
        object.__setattr__(self, "faces", faces)
        if "opposite" not in vars(self):
            self._check_topology()
        if not self.area > 0 or not (self.is_open or self.volume > 1e-9 * self.area**1.5):
            raise InvalidShapeError("the surface is flat: it encloses no volume")
        if self._signed_volume < 0 and not self.is_shallow:
            object.__setattr__(self, "faces", make_read_only(faces[:, ::-1], np.int32))
            del self.__dict__["opposite"], self.__dict__["boundary_edges"]

    def _check_topology(self) -> None:
        tails, heads = self.boundary_edges
        if not np.array_equal(np.unique(tails), np.sort(heads)):
            raise InvalidShapeError(
                "the surface is not manifold: its triangles do not share edges with a consistent winding"
            )
        vertices, faces = cap_boundaries(self.vertices, self.faces, tails, heads)
        opposite = find_opposite_corners(faces, len(vertices)) if len(tails) else self.opposite
        fan_count, component_count = count_fans_and_components(opposite.copy()) if opposite.min() >= 0 else (0, 0)
        if fan_count != len(vertices) or not np.bincount(faces.ravel(), minlength=fan_count).all():
            raise InvalidShapeError("the surface is pinched at a vertex, or has vertices that no triangle uses")
        if component_count > 1:
            raise InvalidShapeError(f"the surface is in {component_count} separate pieces")

    @property
    def points(self) -> Array:
        """The vertices, under the name that all shapes share."""
        return self.vertices

    @property
    def cells(self) -> Array:
        """The faces, under the name that all shapes share."""
        return self.faces

    def replace_points(self, points: Array) -> Surface:
        """Return a surface with the same faces and the vertices `points` (vertex_count, 3)."""
        if np.shape(points) != self.vertices.shape:
            return Surface(points, self.faces)
        # The faces are already validated, so their connectivity is reused.
        surface = object.__new__(Surface)
        vars(surface).update(
            vertices=points, faces=self.faces, opposite=self.opposite, boundary_edges=self.boundary_edges
        )
        surface.__post_init__()
        return surface

    def make_mirror_image(self) -> Surface:
        """Return the surface with x negated and its winding reversed."""
        return Surface(reflect_points(self.vertices), self.faces[:, ::-1])

    @cached_property
    def opposite(self) -> Array:
        """The opposite corner (3 * face_count,) of each corner. See `triangles.find_opposite_corners`."""
        return make_read_only(find_opposite_corners(self.faces, len(self.vertices)), np.int32)

    @cached_property
    def boundary_edges(self) -> tuple[Array, Array]:
        """The tail and head vertex indices of the boundary edges."""
        return find_boundary_edges(self.faces, self.opposite)

    @property
    def is_open(self) -> bool:
        """Whether the surface has a boundary."""
        return bool(len(self.boundary_edges[0]))

    @property
    def is_shallow(self) -> bool:
        """Whether the surface is open and too flat to have an evident outside. Its input winding is then kept."""
        return self.is_open and self.volume < _MAX_SHALLOW_VOLUME_RATIO * self.area**1.5

    @cached_property
    def topology(self) -> Topology:
        """The number of handles and of boundary loops."""
        loop_count = int(label_boundary_loops(*self.boundary_edges).max(initial=-1)) + 1
        return Topology(
            (2 - len(self.vertices) - loop_count + (len(self.faces) + len(self.boundary_edges[0])) // 2) // 2,
            loop_count,
        )

    @property
    def genus(self) -> int:
        """The number of handles."""
        return self.topology.handle_count

    @cached_property
    def area(self) -> float:
        """The total area of the triangles."""
        return float(np.linalg.norm(compute_area_vectors(self.vertices, self.faces), axis=1).sum())

    @property
    def volume(self) -> float:
        """The enclosed volume, with any boundary loops capped."""
        return abs(self._signed_volume)

    @cached_property
    def _signed_volume(self) -> float:
        return compute_signed_volume(*cap_boundaries(self.vertices, self.faces, *self.boundary_edges))
