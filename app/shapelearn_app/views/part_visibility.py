"""Hiding of parts of the shapes in a scene."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapelearn.frontend import Array, find_part_cell_slices
from shapelearn_app.views.scene import ArrowLayer, MeshLayer, Panel, Scene, SceneLayer


def filter_scene_parts(scene: Scene, visibility: Sequence[bool]) -> Scene:
    """Return `scene` without the parts that are False in `visibility`. Meshes with another part count are kept."""
    return (
        scene
        if all(visibility)
        else replace(scene, panels=[_filter_panel_parts(panel, visibility) for panel in scene.panels])
    )


def _filter_panel_parts(panel: Panel, visibility: Sequence[bool]) -> Panel:
    layers: list[SceneLayer] = []
    hidden_point_mask = np.zeros(0, bool)
    for layer in panel.layers:
        if isinstance(layer, MeshLayer) and len(part_slices := find_part_cell_slices(layer.cells)) == len(visibility):
            hidden_cell_mask = ~np.repeat(
                visibility, [cell_slice.stop - cell_slice.start for cell_slice in part_slices]
            )
            hidden_point_mask = np.isin(np.arange(len(layer.points)), layer.cells[hidden_cell_mask])
            # Hidden cells are collapsed to a point, so that the indices of picked cells stay valid.
            layer = replace(
                layer,
                cells=np.where(hidden_cell_mask[:, None], hidden_point_mask.argmin(), layer.cells).astype(np.int32),
            )
        elif not isinstance(layer, MeshLayer) and hidden_point_mask.any():
            keep_mask = _find_visible_points(layer.points, layers[0], hidden_point_mask)
            layer = replace(layer, points=layer.points[keep_mask])
            layer = replace(layer, vectors=layer.vectors[keep_mask]) if isinstance(layer, ArrowLayer) else layer
        if len(layer.points):
            layers.append(layer)
    return replace(panel, layers=layers)


def _find_visible_points(points: Array, mesh: SceneLayer, hidden_point_mask: Array) -> Array:
    """Return the mask of `points` whose nearest vertex of `mesh` is not in `hidden_point_mask`."""
    from scipy.spatial import KDTree

    return (
        np.asarray(~hidden_point_mask[KDTree(mesh.points).query(points)[1]])
        if len(hidden_point_mask) == len(mesh.points)
        else np.ones(len(points), bool)
    )
