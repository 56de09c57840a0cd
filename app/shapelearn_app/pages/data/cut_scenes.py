"""Scenes of uncut shapes with their cutting planes."""

from collections.abc import Sequence

import numpy as np

from shapelearn.frontend import Array, Plane, Shape, clip_mesh, compute_plane_corners
from shapelearn.frontend import Mesh as FileMesh
from shapelearn_app.views.colours import HIGHLIGHT
from shapelearn_app.views.scene import MeshLayer, Panel, ViewFrame
from shapelearn_app.widgets.theme import get_theme

_UNSELECTED_COLOUR = "#56b4e9"
_SQUARE_FACES = np.array([[0, 1, 2], [0, 2, 3]], np.int32)


def build_cut_panel(
    name: str, shape: Shape, planes: Sequence[Plane], selected_index: int | None, rotation: Array
) -> Panel:
    """Return a panel of the uncut `shape`, in which the region that `planes` remove is translucent but pickable."""
    if not planes:
        return Panel([MeshLayer(shape.points, shape.cells)], ViewFrame.from_points(shape.points, rotation), name)
    layers = [MeshLayer(shape.points, shape.cells, get_theme().faint, 0.2)]
    clipped_mesh = clip_mesh(FileMesh(shape.points, shape.cells), planes)
    if len(clipped_mesh.faces):
        layers.append(MeshLayer(clipped_mesh.vertices, clipped_mesh.faces))
    for index, plane in enumerate(planes):
        colour = HIGHLIGHT if index == selected_index else _UNSELECTED_COLOUR
        layers.append(MeshLayer(compute_plane_corners(plane, shape.points, rotation), _SQUARE_FACES, colour, 0.55))
    return Panel(layers, ViewFrame.from_points(shape.points, rotation), name)
