"""The Explore step for images: the shape, intensity and combined modes of an appearance model."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from shapelearn import Result
from shapelearn.frontend import Array
from shapelearn_app.pages.common.example_view import DETECTED_COLOUR
from shapelearn_app.pages.common.slice_sliders import SliceSliders
from shapelearn_app.pages.explore.page import ExplorePage
from shapelearn_app.pages.explore.scenes import GRID_MODE_COUNT, DisplayOptions, ModeScenes
from shapelearn_app.state.workspace import RequestId, Workspace
from shapelearn_app.views.colours import HIGHLIGHT
from shapelearn_app.views.images import IntensityField
from shapelearn_app.views.scene import ArrowLayer, Panel, PointLayer, Scene, SceneLayer, ViewFrame
from shapelearn_app.widgets.controls import ValueComboBox

if TYPE_CHECKING:
    from shapelearn.frontend import AppearanceModel

_APPEARANCE_REQUEST = RequestId("Learning the appearance")
_MODE_KINDS = [("shape", "Shape"), ("intensity", "Intensity"), ("combined", "Combined"), (None, "Landmarks only")]
_MAX_ARROW_COUNT = 100


class AppearanceScenes(ModeScenes):
    """Builds scenes of an appearance model's modes, as warped images. `show_displacement` shows the landmarks."""

    def __init__(self, result: Result, appearance: AppearanceModel, kind: str, slice_sliders: SliceSliders) -> None:
        super().__init__(result, np.eye(result.points.shape[2]))
        self._appearance, self._kind, self._slice_sliders = appearance, kind, slice_sliders
        self.variances, self.standard_scores = appearance.modes[kind].variances, appearance.modes[kind].scores

    def _build_panels(self, deviations: Array, title: str, options: DisplayOptions) -> list[Panel]:
        model = self._appearance
        field = IntensityField(*model.render_geometry, partial(model.render, self._kind, deviations))
        points = model.compute_instance(self._kind, deviations)[0]
        layers: list[SceneLayer] = [PointLayer(points, DETECTED_COLOUR, 4)] if options.show_displacement else []
        offsets = points - model.mean_shape
        if options.show_arrows and offsets.any():
            layers.append(ArrowLayer(model.mean_shape[:_MAX_ARROW_COUNT], offsets[:_MAX_ARROW_COUNT], HIGHLIGHT))
        if points.shape[1] == 3:
            return field.build_panels(title, layers, slice_fractions=self._slice_sliders.fractions)
        image_layer = field.build_image_layer()
        return [Panel([image_layer, *layers], ViewFrame.from_points(image_layer.points), title)]

    def build_shape_scene(self, deviations: Array, title: str, options: DisplayOptions) -> Scene:
        panels = self._build_panels(deviations, title, options)
        return Scene(panels, min(len(panels), 2))

    def build_grid_scene(self, options: DisplayOptions, by_rows: bool) -> Scene:
        mean_panel = self._build_panels(np.empty(0), "", options)[0]
        panels = []
        for mode in range(min(len(self.variances), GRID_MODE_COUNT)):
            direction = np.eye(mode + 1)[mode]
            lower_panel = self._build_panels(-2 * direction, "", options)[0]
            upper_panel = self._build_panels(2 * direction, "", options)[0]
            for panel, title in ((lower_panel, "−2σ"), (mean_panel, f"Mode {mode + 1}"), (upper_panel, "+2σ")):
                panels.append(Panel(panel.layers, panel.frame, title))
        return Scene(panels, 3)


class AppearanceExplorePage(ExplorePage):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.kind = ValueComboBox(
            lambda _: self.refresh_display(),
            "Shape modes warp the mean image. Intensity modes keep the shape fixed. Combined modes change both.",
            _MODE_KINDS,
        )
        self.kind.set_value("shape")
        self.slice_sliders = SliceSliders(self._draw_scene)
        self.controls.form_layout.insertRow(2, "Modes of", self.kind)
        if self.study.dim == 3:
            self._shape_controls.add_rows(self.slice_sliders)
        self.colour_box.setChecked(False)

    def get_scene_factory(self, result: Result) -> tuple[object, Callable[[], ModeScenes]]:
        kind = self.kind.value
        build_appearance = partial(self.study.sparse.appearance, result)
        appearance = self.workspace.request_result(_APPEARANCE_REQUEST, result, build_appearance) if kind else None
        self.colour_box.setText("Landmarks" if appearance else "Colour by displacement")
        if not appearance:
            return super().get_scene_factory(result)
        return (result, kind), partial(AppearanceScenes, result, appearance, str(kind), self.slice_sliders)
