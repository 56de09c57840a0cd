"""The Parameterisation step of the template method: the template, and its distortion on each shape."""

from collections.abc import Sequence

import numpy as np

from shapelearn.frontend import compute_template_distortion
from shapelearn_app.pages.common.model_page import ModelPage
from shapelearn_app.state.steps import Step
from shapelearn_app.state.workspace import Workspace
from shapelearn_app.views.colours import ColourScale
from shapelearn_app.views.scene import MeshLayer, Panel, Scene, ViewFrame
from shapelearn_app.widgets.controls import create_label

_HINT = (
    "The template is the cohort's mean shape, and is deformed onto each surface. The colour is a region's fraction "
    "of the shape over its fraction of the template."
)


class TemplatePage(ModelPage):
    step = Step.PARAMETERISATION

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._names: Sequence[str] = ()
        self.subject_combo_box = self.add_subject_combo_box()
        self.distortion_label = create_label()
        self.controls.add_rows(self.distortion_label, create_label(_HINT, "hint"))

    def list_subject_names(self) -> Sequence[str]:
        return self._names

    def refresh_display(self) -> None:
        result = self.refresh_displayed_result()
        self._names = result.names if result and result.has_cells else ()
        name = self.refresh_subject_combo_box(self.subject_combo_box)
        if not result or not name:
            self.distortion_label.setText("")
        elif not self.is_drawn(result, name):
            model, points = result.model, result.aligned([result.names.index(name)])[0]
            log_ratios, flipped_fraction = compute_template_distortion(model, points)
            self.distortion_label.setText(f"Flipped triangles: {flipped_fraction:.2%} of the area")
            scale = ColourScale.from_symmetric_limit("Area ratio (log₂)", 1)
            frame = ViewFrame.from_points(
                np.vstack([points, model.mean]), self.workspace.compute_model_rotation(result)
            )
            panels = [
                Panel([MeshLayer(points, model.cells, scale.map_to_colours(log_ratios))], frame, name),
                Panel([MeshLayer(model.mean, model.cells)], frame, "Template"),
            ]
            self.view.show_scene(Scene(panels, 2, scale))
