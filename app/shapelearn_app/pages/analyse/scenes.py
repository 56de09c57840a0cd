"""Scenes of pointwise maps and of group means."""

from collections.abc import Mapping

import numpy as np

from shapelearn.frontend import ALPHA, Array
from shapelearn_app.views.colours import GREY, ColourScale, get_group_colour
from shapelearn_app.views.scene import MeshLayer, Panel, Scene, SceneLayer, ViewFrame
from shapelearn_app.widgets.theme import get_theme

MAP_LINE_WIDTH = 5
_OPPOSITE_VIEW_ROTATION = np.diag([-1.0, 1.0, -1.0])


def build_two_view_scene(layers: list[SceneLayer], frame: ViewFrame, title: str, legend: ColourScale | None) -> Scene:
    """Return a scene of `layers`. In 3D it adds the opposite view, so that both sides of a map are visible."""
    panels = [Panel(layers, frame, title)]
    if len(frame.rotation) == 3:
        opposite_frame = ViewFrame(frame.centre, frame.rotation @ _OPPOSITE_VIEW_ROTATION, frame.half_extents)
        panels.append(Panel(layers, opposite_frame, "Opposite view"))
    return Scene(panels, legend=legend)


def build_map_scene(
    points: Array, cells: Array, rotation: Array, title: str, values: Array, scale: ColourScale
) -> Scene:
    mesh = MeshLayer(points, cells, scale.map_to_colours(values), width=MAP_LINE_WIDTH)
    return build_two_view_scene([mesh], ViewFrame.from_points(points, rotation), title, scale)


def build_p_value_scene(points: Array, cells: Array, rotation: Array, p_values: Array, correction: str) -> Scene:
    scale = ColourScale(f"p-value, {correction} (grey: p > {ALPHA})", ALPHA, 0)
    colours = np.where(p_values[:, None] <= ALPHA, scale.map_to_colours(p_values), GREY).astype(np.uint8)
    mesh = MeshLayer(points, cells, colours, width=MAP_LINE_WIDTH)
    return build_two_view_scene([mesh], ViewFrame.from_points(points, rotation), "Pointwise significance", scale)


def build_reference_outline(points: Array, cells: Array) -> list[SceneLayer]:
    """Return a thin reference layer for an outline, and none for a surface, which would occlude the shape."""
    return [MeshLayer(points, cells, get_theme().faint, width=1)] if points.shape[1] == 2 else []


def build_group_means_scene(means: Mapping[str, Array], cells: Array, rotation: Array) -> Scene:
    frame = ViewFrame.from_points(np.array(list(means.values())), rotation)
    meshes = [MeshLayer(points, cells, get_group_colour(index)) for index, points in enumerate(means.values())]
    panels = [Panel([mesh], frame, title) for title, mesh in zip(means, meshes, strict=True)]
    return Scene([*panels, Panel(meshes, frame, "Overlaid")])
