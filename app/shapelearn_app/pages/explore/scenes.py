"""Scenes of a model's shapes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shapelearn import Result
from shapelearn.frontend import Array, BarycentricPoints, compute_normal_displacements, compute_point_normals
from shapelearn_app.pages.common.point_subset import select_point_subset
from shapelearn_app.views.colours import HIGHLIGHT, ColourScale
from shapelearn_app.views.scene import (
    ArrowLayer,
    Marker,
    MeshLayer,
    Panel,
    Scene,
    SceneLayer,
    ViewFrame,
    get_drawable_cells,
)
from shapelearn_app.widgets.theme import get_theme

GRID_MODE_COUNT = 3


@dataclass(frozen=True)
class DisplayOptions:
    show_displacement: bool
    show_arrows: bool


class ModeScenes:
    """Builds the scenes of one model. Scenes of its modes share a frame, so the view is stable as they change."""

    def __init__(self, result: Result, rotation: Array, length_unit: str = "") -> None:
        self.result, self.model = result, result.model
        self._rotation, self._length_unit = rotation, length_unit
        self.variances, self.standard_scores = self.model.variances, result.scores / self.model.deviations
        self._normals = compute_point_normals(self.model.mean, self.model.cells)
        self._grid_modes = range(min(len(self.model.modes), GRID_MODE_COUNT))
        extremes = [self.model.along_mode(mode, deviation) for mode in self._grid_modes for deviation in (-2, 2)]
        self._frame = ViewFrame.from_points(np.array([self.model.mean, *extremes]), rotation)

    def _build_colour_scale(self, modes: Sequence[int] | Array, points: Array) -> ColourScale:
        """Return a scale that covers `points`, and is constant while one of `modes` varies within ±2σ."""
        model = self.model
        mode_limits = [
            2 * model.deviations[mode] * abs(compute_normal_displacements(model.modes[mode], self._normals)).max()
            for mode in modes
        ]
        limit = max([*mode_limits, abs(compute_normal_displacements(points - model.mean, self._normals)).max()])
        return ColourScale.from_symmetric_limit(f"Normal displacement ({self._length_unit})", float(limit))

    def _build_layers(self, points: Array, options: DisplayOptions, scale: ColourScale) -> list[SceneLayer]:
        mean, cells = self.model.mean, self.model.cells
        layers: list[SceneLayer] = []
        if options.show_displacement:
            colours = scale.map_to_colours(compute_normal_displacements(points - mean, self._normals))
            layers.append(MeshLayer(points, cells, colours, width=4))
        else:
            layers.append(MeshLayer(points, cells, width=2.5))
        if points.shape[1] == 2:
            layers.append(MeshLayer(mean, cells, get_theme().faint, width=1))
        if options.show_arrows:
            layers.append(self._build_arrow_layer(points))
        return layers

    def _build_arrow_layer(self, points: Array) -> ArrowLayer:
        mean = self.model.mean
        indices = select_point_subset(mean, self.model.cells)
        offsets = (points - mean)[indices]
        if points.shape[1] == 2:
            return ArrowLayer(mean[indices], offsets, get_theme().text)
        # An outward arrow starts on the displayed surface, which would otherwise occlude it.
        outward_mask = compute_normal_displacements(offsets, self._normals[indices]) > 0
        return ArrowLayer(np.where(outward_mask[:, None], points[indices], mean[indices]), offsets, HIGHLIGHT)

    def build_shape_scene(self, deviations: Array, title: str, options: DisplayOptions) -> Scene:
        """Return the shape whose scores are `deviations` (modes,), in standard deviations."""
        active_modes = np.flatnonzero(deviations)
        mode_count = active_modes[-1] + 1 if len(active_modes) else 0
        points = self.model.shape((deviations * self.model.deviations)[:mode_count])
        scale = self._build_colour_scale(active_modes[:1] if len(active_modes) else self._grid_modes[:1], points)
        panel = Panel(self._build_layers(points, options, scale), self._frame, title)
        return Scene([panel], 1, scale if options.show_displacement else None)

    def build_grid_scene(self, options: DisplayOptions, by_rows: bool) -> Scene:
        """Return the leading modes at −2σ, 0 and +2σ: one mode per row if `by_rows`, otherwise all in one row."""
        scale = self._build_colour_scale(self._grid_modes, self.model.mean)
        panels = [
            Panel(self._build_layers(self.model.along_mode(mode, deviation), options, scale), self._frame, title)
            for mode in self._grid_modes
            for deviation, title in ((-2, "−2σ"), (0, f"Mode {mode + 1}"), (2, "+2σ"))
        ]
        return Scene(panels, 3 if by_rows else max(len(panels), 1), scale if options.show_displacement else None)

    def is_elongated(self) -> bool:
        return bool(self._frame.half_extents[1] > 2.8 * self._frame.half_extents[0])

    def build_subjects_scene(self, indices: list[int], marked_point: BarycentricPoints | None) -> Scene:
        """Return the aligned subjects at `indices`, each with a marker at its corresponding `marked_point`."""
        aligned_points = self.result.aligned(indices)
        cells = get_drawable_cells(self.model.mean, self.model.cells)
        frame = ViewFrame.from_points(aligned_points, self._rotation)
        panels = []
        for index, points in zip(indices, aligned_points, strict=True):
            markers = [Marker(marked_point.interpolate_values(points, cells)[0], "#d55e00")] if marked_point else []
            panels.append(Panel([MeshLayer(points, cells)], frame, self.result.names[index], markers))
        return Scene(panels)
