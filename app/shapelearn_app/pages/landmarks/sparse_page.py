"""The sparse method's Landmarks step: a click on one example adds a landmark, which is transferred to the rest."""

import numpy as np
from PySide6.QtWidgets import QInputDialog

from shapelearn import Result
from shapelearn_app.pages.common.example_view import ExampleView
from shapelearn_app.pages.common.page import Page
from shapelearn_app.state.steps import Step
from shapelearn_app.state.workspace import Workspace
from shapelearn_app.views.colours import get_group_colour
from shapelearn_app.views.picking import PickResult
from shapelearn_app.views.scene import Marker
from shapelearn_app.widgets.controls import ValueComboBox, create_button, create_label, create_row
from shapelearn_app.widgets.text import generate_landmark_name


class SparseLandmarksPage(Page):
    step = Step.LANDMARKS

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        workspace.selected_subject = self.study.reference or workspace.selected_subject
        self.controls.add_rows(
            create_label(
                "Click to add a landmark to the model. It is transferred to the other examples, and drawn hollow "
                "there. Drag it on any example to correct it.",
                "hint",
            )
        )
        self.subject_combo_box = self.add_subject_combo_box()
        self.example_view = ExampleView(workspace, self.refresh_display, show_candidates=False)
        self.landmark_combo_box = ValueComboBox(lambda _: self.refresh_display(), "The landmark to rename or delete.")
        self._button_row = create_row(
            create_button("Rename…", self._rename_landmark),
            create_button(
                "Delete", lambda: workspace.apply_edit(self.study.landmarks.delete, self.landmark_combo_box.value)
            ),
        )
        self.controls.add_rows(self.example_view)
        self.controls.add_section("Manual landmarks")
        self.controls.add_rows(self.landmark_combo_box, self._button_row)
        self.view.clicked.connect(self._add_landmark)
        self.view.marker_dropped.connect(
            lambda index, pick: self._place_landmark(self._get_marker_name(index, pick.panel_index), pick)
        )

    def _get_marker_name(self, index: int, panel_index: int) -> str:
        return self.view.scene.panels[panel_index].markers[index].label

    def _add_landmark(self, pick: PickResult) -> None:
        self._place_landmark(generate_landmark_name(self.study.landmarks.all), pick)

    def _place_landmark(self, landmark: str, pick: PickResult) -> None:
        self.workspace.apply_edit(self.study.landmarks.place, landmark, self.workspace.selected_subject, pick.point)
        self.landmark_combo_box.set_options((name, name) for name in self.study.landmarks.all)
        self.landmark_combo_box.set_value(landmark)

    def _rename_landmark(self) -> None:
        name, is_accepted = QInputDialog.getText(
            self, "Rename the landmark", "Name:", text=str(self.landmark_combo_box.value)
        )
        if is_accepted:
            self.workspace.apply_edit(self.study.landmarks.rename, self.landmark_combo_box.value, name)

    def refresh_display(self) -> None:
        study, run = self.study, self.study.find_latest_run()
        self.landmark_combo_box.set_options((landmark, landmark) for landmark in study.landmarks.all)
        self._button_row.setEnabled(bool(study.landmarks.all))
        is_out_of_date = study.runs and not run and not self.workspace.run_job
        self.banner.set_message("The model is out of date." if is_out_of_date else "")
        name = self.refresh_subject_combo_box(self.subject_combo_box)
        if not name:
            self.show_message("No example is included.")
            return
        run = run or study.method.find_last_run(study.runs, study.get_run_config())
        result = self.workspace.request_run_result(run) if run else None
        view_state = self.example_view.display_state, bool(self.example_view.request_candidates())
        if not self.is_drawn(name, result, study.state, view_state, self.landmark_combo_box.value):
            self.view.show_scene(self.example_view.build_scene(name, result, self._build_markers(name, result)))

    def _build_markers(self, name: str, result: Result | None) -> list[Marker]:
        """Return a marker for each landmark on the example `name`: as placed, or else as transferred by `result`."""
        transferred_points = self.study.landmarks.compute_proposals() if result else {}
        markers = []
        for index, (landmark, subject_points) in enumerate(self.study.landmarks.all.items()):
            point = subject_points.get(name)
            if not (point and point.is_placed):
                point = transferred_points.get(landmark, {}).get(name)
            if point:
                markers.append(
                    Marker(
                        np.array(point.point),
                        get_group_colour(index),
                        landmark,
                        not point.is_placed,
                        is_selected=landmark == self.landmark_combo_box.value,
                        is_draggable=True,
                    )
                )
        return markers
