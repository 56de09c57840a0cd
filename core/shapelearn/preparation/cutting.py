"""Clipping of a surface by planes, which leaves it open at each cut."""

from collections.abc import Sequence

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.preparation.meshes import build_surface_from_mesh
from shapelearn.preparation.repair_options import RepairOptions
from shapelearn.preparation.result import PreparedShape
from shapelearn.shapes import Surface
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import Mesh
from shapelearn.shapes.planes import Plane

_MARGIN = 0.02
"""An edge is cut no nearer to its ends than this fraction of its length, which avoids slivers."""


def cut_surface(surface: Surface, planes: Sequence[Plane]) -> PreparedShape[Surface]:
    """Return the largest component left by `planes`. A small opening, where a plane grazes the surface, is filled."""
    mesh = clip_mesh(Mesh(surface.vertices, surface.faces), planes)
    if not len(mesh.faces):
        raise InvalidShapeError("the cut leaves nothing of it")
    if np.array_equal(mesh.faces, surface.faces):
        return PreparedShape(surface)
    crossing_count = sum((plane.compute_heights(surface.vertices) < 0).any() for plane in planes)
    return build_surface_from_mesh(mesh, RepairOptions("largest", domain="disc" if crossing_count == 1 else "cylinder"))


def clip_mesh(mesh: Mesh, planes: Sequence[Plane]) -> Mesh:
    """Return the triangles on the positive side of all `planes`. Removed vertices remain, unreferenced."""
    for plane in planes:
        mesh = _clip_at_plane(mesh.vertices, mesh.faces, plane.compute_heights(mesh.vertices))
    return mesh


def _clip_at_plane(vertices: Array, faces: Array, heights: Array) -> Mesh:
    # The cut is made a little inside the plane, so that the margin puts no vertex beyond it.
    crossed_heights = heights[faces[(heights[faces] > 0).sum(axis=1) % 3 > 0]]
    heights = heights - _MARGIN * np.ptp(crossed_heights, axis=1).max(initial=0)
    keep_mask = heights[faces] > 0
    counts = keep_mask.sum(axis=1)
    is_crossed = counts % 3 > 0
    is_tip = counts[is_crossed] == 1
    # The vertices of each crossed face are rotated so that the only one on its side comes first.
    apex_corners = (keep_mask[is_crossed] == is_tip[:, None]).argmax(axis=1)
    a, b, c = np.take_along_axis(faces[is_crossed], (apex_corners[:, None] + np.arange(3)) % 3, axis=1).T
    edges, edge_indices = np.unique(np.sort(np.column_stack([np.r_[a, a], np.r_[b, c]])), axis=0, return_inverse=True)
    (ab, ac), (tails, heads) = len(vertices) + edge_indices.reshape(2, -1), edges.T
    fractions = (heights[tails] / (heights[tails] - heights[heads])).clip(_MARGIN, 1 - _MARGIN)[:, None]
    new_faces = [np.c_[a, ab, ac][is_tip], np.c_[ab, b, c][~is_tip], np.c_[ab, c, ac][~is_tip]]
    return Mesh(
        np.vstack([vertices, vertices[tails] + fractions * (vertices[heads] - vertices[tails])]),
        np.vstack([faces[counts == 3], *new_faces], dtype=np.int32),
    )
