"""The sparse method's Parameterisation step: each example's interest points, and the region of interest."""

from shapelearn.frontend import Array
from shapelearn_app.pages.common.example_view import REGION_COLOUR, ExampleView
from shapelearn_app.pages.common.page import Page
from shapelearn_app.state.steps import Step
from shapelearn_app.state.workspace import Workspace
from shapelearn_app.views.picking import PickResult
from shapelearn_app.views.scene import Marker
from shapelearn_app.widgets.controls import create_button, create_label, create_row

_HINTS = {
    2: "Click two opposite corners of a box, or the corners of a polygon. Then press Draw again.",
    3: "Click two opposite corners of a box. In a volume, move the slices between the clicks.",
}


class InterestPointsPage(Page):
    step = Step.PARAMETERISATION

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._corners: list[Array] = []
        self.controls.add_rows(
            create_label("The sparse method has no parameterisation. It places landmarks on interest points.", "hint")
        )
        self.subject_combo_box = self.add_subject_combo_box()
        self.example_view = ExampleView(workspace, self.refresh_display, show_candidates=True)
        self.controls.add_rows(self.example_view)
        self.controls.add_section("Region of interest")
        self.region_label = create_label(role="hint")
        self.draw_button = create_button(
            "Draw", self._toggle_drawing, "Restrict the model to a region. This example becomes the reference."
        )
        self.draw_button.setCheckable(True)
        self.remove_button = create_button("Remove", lambda: workspace.apply_edit(self.study.sparse.set_region, None))
        self.controls.add_rows(self.region_label, create_row(self.draw_button, self.remove_button))
        self.view.clicked.connect(self._on_view_clicked)

    def _on_view_clicked(self, pick: PickResult) -> None:
        if self.draw_button.isChecked():
            self._corners.append(pick.point)
            if self.study.dim == 3 and len(self._corners) == 2:
                self.draw_button.click()
            self.refresh_display()

    def _toggle_drawing(self) -> None:
        corners, self._corners = self._corners, []
        if corners:
            self.workspace.apply_edit(self.study.sparse.set_region, corners, self.workspace.selected_subject)
        self.refresh_display()

    def refresh_display(self) -> None:
        state, run = self.study.state, self.study.find_latest_run()
        if self.draw_button.isChecked():
            self.region_label.setText(_HINTS[self.study.dim])
        elif state.region:
            self.region_label.setText(f"Drawn on {state.reference}.")
        else:
            self.region_label.setText("None: the whole of each example is modelled.")
        self.remove_button.setEnabled(bool(state.region))
        name = self.refresh_subject_combo_box(self.subject_combo_box)
        if not name:
            self.show_message("No example is included.")
            return
        result = self.workspace.request_run_result(run) if run else None
        view_state = self.example_view.display_state, bool(self.example_view.request_candidates())
        if not self.is_drawn(name, result, state, view_state, len(self._corners)):
            markers = [Marker(corner, REGION_COLOUR) for corner in self._corners]
            self.view.show_scene(self.example_view.build_scene(name, result, markers))
