"""The ways to colour a shape by its parameterisation."""

import numpy as np

from shapelearn.frontend import Array, ParameterisationView, average_at_vertices
from shapelearn_app.views.colours import CYCLIC, SEQUENTIAL, ColourScale
from shapelearn_app.views.scene import MeshLayer, PointLayer, SceneLayer
from shapelearn_app.widgets.theme import get_theme

COLOURINGS = {
    2: {"coordinate": "Parameter", "grid": "Points", "checkerboard": "Stripes", "area": "Length distortion"},
    3: {
        "checkerboard": "Checkerboard",
        "grid": "Grid",
        "latitude": "Latitude",
        "longitude": "Longitude",
        "area": "Area distortion",
        "angle": "Angle distortion",
    },
}
"""The title of each colouring, by the shapes' dimension."""
_STRIPE_COUNT = 32
_STRIPE_COLOURS = np.array([[0, 114, 178], [230, 159, 0]], np.uint8)


def get_cell_distortion(view: ParameterisationView, colouring: str) -> tuple[Array, ColourScale]:
    """Return each cell's distortion and its scale: of angle if `colouring` is "angle", otherwise of size."""
    if colouring == "angle" and view.shear is not None:
        return view.shear, ColourScale("Angle distortion (°)", 0, 60)
    title = "Length ratio (log₂)" if view.shear is None else "Area ratio (log₂)"
    return view.stretch, ColourScale.from_symmetric_limit(title, 1)


def build_coloured_layers(
    view: ParameterisationView, points: Array, colouring: str
) -> tuple[list[SceneLayer], ColourScale | None]:
    """Return the layers and the legend of `view` drawn at `points`, which lie on the shape or on its domain."""
    cells, is_outline = view.cells, view.shear is None
    if colouring in ("grid", "checkerboard") and view.checker_coords is not None:
        return [MeshLayer(points, cells, pattern=(colouring, view.checker_coords))], None
    if colouring == "checkerboard":
        stripe_indices = (view.domain_coords * _STRIPE_COUNT).astype(int)
        return [MeshLayer(points, cells, _STRIPE_COLOURS[stripe_indices % 2], width=5)], None
    if colouring == "grid":
        return [MeshLayer(points, cells, get_theme().faint, width=1.5), PointLayer(points, get_theme().text, 5)], None
    values, scale = _get_vertex_values(view, colouring)
    layers: list[SceneLayer] = [MeshLayer(points, cells, scale.map_to_colours(values), width=6)]
    if is_outline:
        layers.append(PointLayer(points, get_theme().text, 2.5))
    return layers, scale


def _get_vertex_values(view: ParameterisationView, colouring: str) -> tuple[Array, ColourScale]:
    if colouring == "coordinate":
        is_closed = len(view.cells) == len(view.points)
        return view.domain_coords, ColourScale("Shared parameter", 0, 1, CYCLIC if is_closed else SEQUENTIAL)
    if colouring == "latitude" and view.spherical_coords is not None:
        colour_map = CYCLIC if view.domain == "torus" else SEQUENTIAL
        return view.spherical_coords[:, 1], ColourScale("Latitude (°)", -90, 90, colour_map)
    if colouring == "longitude" and view.spherical_coords is not None:
        return view.spherical_coords[:, 0], ColourScale("Longitude (°)", -180, 180, CYCLIC)
    cell_values, scale = get_cell_distortion(view, colouring)
    return average_at_vertices(view, cell_values), scale
