"""The Parameterisation step: each shape and its domain, before and after optimisation."""

from dataclasses import replace
from enum import Enum
from typing import cast

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor

from shapelearn.frontend import (
    Array,
    BarycentricPoints,
    ParameterisationView,
    build_parameterisation_view,
    compute_arc_lengths,
    compute_cell_histogram,
    compute_cell_rms,
)
from shapelearn_app.pages.common.page import Page
from shapelearn_app.pages.parameterisation.colouring import COLOURINGS, build_coloured_layers, get_cell_distortion
from shapelearn_app.state.steps import Step
from shapelearn_app.state.workspace import RequestId, Workspace
from shapelearn_app.views.colours import HIGHLIGHT
from shapelearn_app.views.picking import PickResult
from shapelearn_app.views.plot import Plot
from shapelearn_app.views.scene import Marker, Panel, Scene, ViewFrame
from shapelearn_app.widgets.controls import ValueComboBox, create_label
from shapelearn_app.widgets.theme import get_theme

_MAP_REQUEST = RequestId("Mapping")
_HISTOGRAM_BIN_COUNT = 41
_SURFACE_HINT = (
    "Each surface is mapped one-to-one to a sphere, disc, cylinder or torus. Hover over either to mark the "
    "corresponding point on the other. The domain is the reference's, so the reference's map does not change."
)
_OUTLINE_HINT = (
    "Outlines start with equally spaced points, which the optimiser moves along them. "
    "Hover over the outline or the function to mark the corresponding point on the other."
)


class MapStage(Enum):
    """Whether a map is the initial or the optimised one. The value is its label."""

    INITIAL = "Before"
    OPTIMISED = "After"


class ParameterisationPage(Page):
    step = Step.PARAMETERISATION
    can_hide_parts = False

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._maps: dict[MapStage, ParameterisationView] = {}
        self.histogram = Plot("Distortion", "The distribution of distortion over the shape. Narrower is better.")
        self.function_plot = Plot("Re-parameterisation", "Arc length as a function of the shared parameter.")
        self.function_plot.scene().sigMouseMoved.connect(self._on_function_hovered)
        is_surface = self.study.dim == 3
        if is_surface:
            self.set_secondary_pane(self.histogram, fraction=0.28)
        else:
            self.set_secondary_pane(self.function_plot, self.histogram, fraction=0.38, beside=True)
        self.view.setMouseTracking(True)
        self.view.hovered.connect(self._on_view_hovered)
        self.subject_combo_box = self.add_subject_combo_box()
        self.stage_combo_box = ValueComboBox(
            lambda _: self.refresh_display(), "The optimiser changes each map so that equal coordinates correspond."
        )
        self.colouring = ValueComboBox(
            lambda _: self.refresh_display(),
            "Distortion compares the shape with its domain.",
            COLOURINGS[self.study.dim].items(),
        )
        self.part = ValueComboBox(
            lambda _: self.refresh_display(), "Each part has its own domain.", enumerate(self.study.parts)
        )
        if self.study.parts:
            self.controls.add_labelled_row("Part", self.part)
        self.controls.add_labelled_row("Map", self.stage_combo_box)
        self.controls.add_labelled_row("Colour", self.colouring)
        self.distortion_label = create_label()
        hint_label = create_label(_SURFACE_HINT if is_surface else _OUTLINE_HINT, "hint")
        self.controls.add_rows(self.distortion_label, hint_label)

    def refresh_display(self) -> None:
        workspace, study = self.workspace, self.study
        name, run = self.refresh_subject_combo_box(self.subject_combo_box), study.find_latest_run()
        options = [([MapStage.OPTIMISED], "After optimisation"), (list(MapStage), "Before and after")] if run else []
        self.stage_combo_box.set_options([*options, ([MapStage.INITIAL], "Before optimisation")])
        if not name:
            self._show_placeholder("No shape is included.")
            return
        stages = cast(list[MapStage], self.stage_combo_box.value)
        stage_runs = {stage: run if stage is MapStage.OPTIMISED else None for stage in stages}
        alignment, part_index = workspace.request_alignment(), max(self.part.currentIndex(), 0)

        def build_maps() -> dict[MapStage, ParameterisationView]:
            return {
                stage: build_parameterisation_view(study, name, stage_run, part_index)
                for stage, stage_run in stage_runs.items()
            }

        cache_key = name, part_index, stage_runs, study.get_run_config()
        maps = workspace.request_result(_MAP_REQUEST, cache_key, build_maps)
        if not maps or not alignment:
            self._show_placeholder(workspace.get_pending_message(_MAP_REQUEST))
        elif not self.is_drawn(maps, alignment, self.colouring.value):
            self._maps = maps
            self._draw_maps(name, alignment.rotations[name])

    def _show_placeholder(self, message: str) -> None:
        self._maps = {}
        self.show_message(message)
        self.distortion_label.setText("")
        for plot in (self.histogram, self.function_plot):
            plot.reset_axes("", "")

    def _draw_maps(self, name: str, rotation: Array) -> None:
        panels, colouring = [], str(self.colouring.value)
        for stage, map_view in self._maps.items():
            layers, legend = build_coloured_layers(map_view, map_view.points, colouring)
            frame = ViewFrame.from_points(map_view.points, rotation)
            panels.append(Panel(layers, frame, f"{name}, {stage.value.lower()}"))
            if self.study.dim == 3:
                domain_layers, _ = build_coloured_layers(map_view, map_view.domain_coords, colouring)
                domain_frame = ViewFrame.from_points(map_view.domain_coords)
                panels.append(Panel(domain_layers, domain_frame, f"on the {map_view.domain}"))
        self.view.show_scene(Scene(panels, len(panels), legend))
        self._draw_histogram(colouring)
        if self.study.dim == 2:
            self._draw_function()

    def _draw_histogram(self, colouring: str) -> None:
        """Plot the distortion of the last map as bars, and that of an earlier one as a line over them."""
        last_view = list(self._maps.values())[-1]
        _, scale = get_cell_distortion(last_view, colouring)
        bin_edges = np.linspace(scale.low, scale.high, _HISTOGRAM_BIN_COUNT + 1)
        bin_centres = (bin_edges[1:] + bin_edges[:-1]) / 2
        self.histogram.reset_axes(scale.title, "Area (%)" if self.study.dim == 3 else "Length (%)")
        rms_lines = []
        for stage, map_view in reversed(self._maps.items()):
            distortions, _ = get_cell_distortion(map_view, colouring)
            percentages = 100 * compute_cell_histogram(map_view, distortions, bin_edges)
            if map_view is last_view:
                colours = [QColor(*rgb) for rgb in scale.map_to_colours(bin_centres).tolist()]
                bars = self.histogram.add_bars(bin_centres, percentages, bin_edges[1] - bin_edges[0], colours)
                bars.setOpts(pen=get_theme().faint)
            else:
                self.histogram.add_line(bin_centres, percentages, get_theme().text, stage.value, width=1.5)
            rms_lines.append(f"{stage.value}: {compute_cell_rms(map_view, distortions):.2f}")
        self.distortion_label.setText("\n".join([f"{scale.title}, root mean square", *reversed(rms_lines)]))

    def _draw_function(self) -> None:
        theme = get_theme()
        self.function_plot.reset_axes("Shared parameter", "Normalised arc length")
        for stage, map_view in self._maps.items():
            parameters = np.linspace(0, 1, len(map_view.cells) + 1)
            colour = theme.accent if stage is MapStage.OPTIMISED else theme.muted
            self.function_plot.add_line(parameters, compute_arc_lengths(map_view, parameters), colour)
        self.function_plot.add_line([0, 1], [0, 1], theme.faint, width=1, dashed=True)
        self.function_marker = self.function_plot.add_scatter([], [], HIGHLIGHT, size=12)

    def _on_view_hovered(self, pick: PickResult | None) -> None:
        if pick:
            panels_per_map = 2 if self.study.dim == 3 else 1
            self._show_marker(pick.barycentric_point, pick.panel_index // panels_per_map)
        else:
            self._show_marker(None, 0)

    def _on_function_hovered(self, position: QPointF) -> None:
        if not self._maps:
            return
        cell_count = len(list(self._maps.values())[-1].cells)
        parameter = float(np.clip(self.function_plot.getViewBox().mapSceneToView(position).x(), 0, 1 - 1e-9))
        cell_index, weight = divmod(parameter * cell_count, 1)
        point = BarycentricPoints(np.array([int(cell_index)]), np.array([[1 - weight, weight]]))
        self._show_marker(point, len(self._maps) - 1)

    def _show_marker(self, point: BarycentricPoints | None, map_index: int) -> None:
        """Mark `point` in every panel, or clear the markers if it is None.

        On a surface the panels share the mesh, so it is one point. On an outline it is one value of the parameter.
        """
        if not self._maps:
            return
        scene, map_view = self.view.scene, list(self._maps.values())[map_index]
        panels = []
        for panel in scene.panels:
            positions = point.interpolate_values(panel.layers[0].points, map_view.cells) if point else ()
            panels.append(replace(panel, markers=[Marker(position, HIGHLIGHT) for position in positions]))
        self.view.show_markers(replace(scene, panels=panels))
        if self.study.dim == 2:
            parameters = (point.cells + point.weights[:, 1]) / len(map_view.cells) if point else np.empty(0)
            self.function_marker.setData(x=parameters, y=compute_arc_lengths(map_view, parameters))
