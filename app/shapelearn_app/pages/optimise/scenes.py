"""Scenes of a run's points on the previewed shapes."""

import numpy as np

from shapelearn import Result
from shapelearn.frontend import Array, Movement, RunProgress
from shapelearn_app.pages.common.point_subset import select_point_subset
from shapelearn_app.views.colours import ColourScale
from shapelearn_app.views.scene import MeshLayer, Panel, PointLayer, Scene, ViewFrame, build_segment_layer
from shapelearn_app.widgets.theme import get_theme


def build_progress_scene(progress: RunProgress, rotation: Array) -> Scene:
    """Return a panel for each previewed shape, in which corresponding points have the same colour."""
    dim, reference_points = progress.points.shape[2], progress.points[0]
    if dim == 3:
        heights = reference_points @ rotation[:, 1]
        # Skip the darkest colours, against which the markers would be invisible.
        colours = ColourScale("", heights.min() - 0.25 * np.ptp(heights), heights.max()).map_to_colours(heights)
    else:
        colours = ColourScale("", 0, len(reference_points) - 1).map_to_colours(np.arange(len(reference_points)))
    frame = ViewFrame.from_points(progress.points, rotation)
    marker_indices = select_point_subset(reference_points, progress.cells)
    panels = []
    for name, points in zip(progress.names, progress.points, strict=True):
        mesh = MeshLayer(points, progress.cells, colours, width=3.5)
        markers = PointLayer(points[marker_indices], _get_marker_colour(dim), 1 + 1.5 * dim)
        panels.append(Panel([mesh, markers], frame, name))
    return Scene(panels)


def build_displacement_scene(result: Result, progress: RunProgress, displacement: Movement, rotation: Array) -> Scene:
    """Return the previewed shapes, with a segment from each marker's start to its end (Davies 2002, fig. 12.10)."""
    indices = [displacement.names.index(name) for name in progress.names]
    poses = result.poses.select_rows(indices)
    initial_points, final_points = poses.apply(displacement.before[indices]), poses.apply(displacement.after[indices])
    distances = displacement.distances[indices]
    marker_indices = select_point_subset(final_points[0], progress.cells)
    marker_colour = _get_marker_colour(final_points.shape[2])
    scale = ColourScale("Displacement from the start", 0, distances.max())
    frame = ViewFrame.from_points(final_points, rotation)
    panels = []
    for index, name in enumerate(progress.names):
        starts, ends = initial_points[index, marker_indices], final_points[index, marker_indices]
        mesh = MeshLayer(final_points[index], progress.cells, scale.map_to_colours(distances[index]), width=3.5)
        segments = build_segment_layer(np.stack([starts, ends], axis=1), marker_colour, width=1.5)
        title = f"{name} (reference)" if index == 0 else name
        panels.append(Panel([mesh, segments, PointLayer(ends, marker_colour, 4)], frame, title))
    return Scene(panels, legend=scale)


def _get_marker_colour(dim: int) -> str:
    """Return a colour that contrasts with a coloured surface in 3D, and with the background in 2D."""
    return "#15181c" if dim == 3 else get_theme().text
