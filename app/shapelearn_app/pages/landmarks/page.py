"""The Landmarks step: place named points on one shape, and accept or correct them on the rest."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QModelIndex, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QColor, QKeySequence, QShortcut
from PySide6.QtWidgets import QAbstractButton, QAbstractItemView, QListWidget, QListWidgetItem, QSizePolicy

from shapelearn_app.pages.common.page import Page
from shapelearn_app.pages.landmarks.matrix import LandmarkMatrix
from shapelearn_app.state.steps import Step
from shapelearn_app.state.workspace import RequestId, Workspace
from shapelearn_app.views.colours import get_group_colour
from shapelearn_app.views.picking import PickResult
from shapelearn_app.views.scene import Marker, MeshLayer, Panel, Scene, ViewFrame
from shapelearn_app.widgets.controls import create_button, create_check_box, create_label, create_row
from shapelearn_app.widgets.dialogs import ask_files
from shapelearn_app.widgets.tables import create_table_view
from shapelearn_app.widgets.text import format_tooltip, generate_landmark_name

_CONTRADICTIONS_REQUEST = RequestId("Checking landmarks")
_MAX_CONTRADICTION_COUNT = 3


class LandmarksPage(Page):
    step = Step.LANDMARKS

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._landmarks = self.study.landmarks
        self._selected_landmark: str | None = None
        """The landmark that a click places. If it is None, a click creates a landmark."""
        self._displayed_subject: str | None = None
        self._new_landmarks: set[str] = set()
        """Landmarks first placed on this shape. They are proposed on the others when the subject changes."""
        self._conflicting_subject = workspace.selected_subject
        self.matrix = LandmarkMatrix()
        self.table = create_table_view(self.matrix, selects_rows=False)
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.table.clicked.connect(self._on_matrix_clicked)
        self.table.verticalHeader().sectionClicked.connect(
            lambda row: workspace.select_subject(self.matrix.subjects[row])
        )
        self.set_secondary_pane(self.table, fraction=0.26)
        self.view.setCursor(Qt.CursorShape.CrossCursor)
        self.view.clicked.connect(self._on_shape_clicked)
        self.view.marker_clicked.connect(lambda index: self._select_landmark(self._get_marker_name(index)))
        self.view.marker_dropped.connect(lambda index, pick: self._place_landmark(self._get_marker_name(index), pick))
        self.banner.set_action("Show", lambda: workspace.select_subject(self._conflicting_subject))
        self._add_controls()
        shortcuts: dict[str, Callable[[], object]] = {
            "Left": lambda: self.advance_subject(-1),
            "Right": lambda: self.advance_subject(1),
            "Return": self._accept_proposals,
            "Enter": self._accept_proposals,
            "Delete": self._remove_point,
            "Backspace": self._remove_point,
        }
        for key, callback in shortcuts.items():
            QShortcut(QKeySequence(key), self.view, callback).setContext(Qt.ShortcutContext.WidgetShortcut)
        # A click on these must not take the keyboard focus from the view, which has the shortcuts.
        for control in (self.table, *self.controls.findChildren(QAbstractButton)):
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def _add_controls(self) -> None:
        workspace, controls, landmarks = self.workspace, self.controls, self._landmarks
        self.subject_combo_box = self.add_subject_combo_box()
        self.hint_label = create_label(role="hint")
        self.hint_label.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        self.hint_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.landmark_list = QListWidget()
        self.landmark_list.setFixedHeight(120)
        self.landmark_list.setIconSize(QSize(11, 11))
        self.landmark_list.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.landmark_list.setToolTip(format_tooltip("Double-click a landmark to rename it."))
        self.landmark_list.itemClicked.connect(
            lambda item: self._select_landmark(self.matrix.landmarks[self.landmark_list.row(item)])
        )
        self.landmark_list.itemChanged.connect(self._on_item_renamed)
        self.rename_button = create_button(
            "Rename", lambda: self.landmark_list.editItem(self.landmark_list.currentItem())
        )
        self.delete_button = create_button(
            "Delete",
            lambda: workspace.apply_edit(landmarks.delete, self._selected_landmark),
            "Delete the selected landmark from every shape.",
        )
        controls.add_rows(
            self.hint_label,
            self.landmark_list,
            create_row(create_button("New", self._add_landmark), self.rename_button, self.delete_button),
        )
        controls.add_section("On this shape")
        self.accept_button = create_button(
            "Accept",
            self._accept_proposals,
            "Accept this shape's proposals (rings), and go to the next shape (Enter).",
        )
        self.remove_button = create_button(
            "Not present", self._remove_point, "Mark the selected landmark as missing on this shape (Delete)."
        )
        controls.add_rows(create_row(self.accept_button, self.remove_button))
        controls.add_section("On all shapes")
        self.propose_button = create_button(
            "Propose",
            self._propose_landmarks,
            "Transfer each landmark to the shapes where it is not placed. A proposal is not used until accepted.",
        )
        self.accept_all_button = create_button(
            "Accept all",
            lambda: workspace.apply_edit(landmarks.accept, self.study.get_run_config().names),
            "Accept every proposal on every shape. Inspect them first.",
        )
        self.use_check_box = create_check_box(
            "Use as constraints",
            lambda is_checked: workspace.apply_edit(self.study.configure, use_landmarks=is_checked),
            "Placed landmarks guide the first alignment, and are held in correspondence during optimisation.",
        )
        self.manual_button = create_button(
            "Build the manual model",
            self._build_manual_model,
            "A baseline model from the placed landmarks, with equally spaced points between them.",
        )
        controls.add_rows(
            create_row(self.propose_button, self.accept_all_button), self.use_check_box, self.manual_button
        )
        controls.add_rows(
            create_button(
                "Read from files…",
                self._read_landmarks,
                "Slicer markups, TPS, Morphologika, Scalismo or tables, named after the shapes.",
            )
        )

    def _select_landmark(self, landmark: str | None) -> None:
        self._selected_landmark = landmark
        self.refresh_display()

    def _add_landmark(self) -> None:
        name = generate_landmark_name(self._landmarks.all)
        if self.workspace.apply_edit(self._landmarks.add, name):
            self._select_landmark(name)

    def _on_item_renamed(self, item: QListWidgetItem) -> None:
        old_name, new_name = self.matrix.landmarks[self.landmark_list.row(item)], item.text().strip()
        if self.workspace.apply_edit(self._landmarks.rename, old_name, new_name):
            self._selected_landmark = new_name
            self._new_landmarks = {new_name if name == old_name else name for name in self._new_landmarks}

    def _get_marker_name(self, index: int) -> str:
        return self.view.scene.panels[0].markers[index].label

    def _find_next_missing(self) -> str | None:
        """Return the first landmark that the selected subject lacks, or None."""
        return next(
            (name for name, points in self._landmarks.all.items() if self.workspace.selected_subject not in points),
            None,
        )

    def _on_shape_clicked(self, pick: PickResult) -> None:
        self._place_landmark(self._selected_landmark or generate_landmark_name(self._landmarks.all), pick)
        self._selected_landmark = self._find_next_missing()

    def _place_landmark(self, landmark: str, pick: PickResult) -> None:
        if not self._landmarks.all.get(landmark):
            self._new_landmarks.add(landmark)
        self._selected_landmark = landmark
        self.workspace.apply_edit(self._landmarks.place, landmark, self.workspace.selected_subject, pick.point)

    def _on_matrix_clicked(self, index: QModelIndex) -> None:
        self.workspace.select_subject(self.matrix.subjects[index.row()])
        self.view.setFocus()
        self.refresh_display()
        self._select_landmark(self.matrix.landmarks[index.column()])

    def _accept_proposals(self) -> None:
        if self.workspace.apply_edit(self._landmarks.accept, self.workspace.selected_subject):
            self.advance_subject(1)

    def _remove_point(self) -> None:
        if self._selected_landmark:
            self.workspace.apply_edit(
                self._landmarks.remove_point, self._selected_landmark, self.workspace.selected_subject
            )

    def _propose_landmarks(self, landmark_names: set[str] | None = None) -> None:
        """Propose `landmark_names`, or all landmarks if None, on the shapes where they are not placed."""

        def on_success(proposals: dict) -> None:
            if landmark_names:
                proposals = {name: points for name, points in proposals.items() if name in landmark_names}
            self.workspace.apply_edit(self._landmarks.add_proposals, proposals)
            self._selected_landmark = self._find_next_missing()

        self._new_landmarks = set()
        self.workspace.submit_job("Proposing landmarks", lambda: dict(self._landmarks.compute_proposals()), on_success)

    def _read_landmarks(self) -> None:
        workspace = self.workspace

        def on_success(report: object) -> None:
            workspace.message_emitted.emit(str(report), False)
            workspace.retry_cancelled_requests()

        if paths := ask_files(self, workspace.preferences, "Read landmarks"):
            workspace.submit_job("Reading landmarks", lambda: self._landmarks.read(paths), on_success)

    def _build_manual_model(self) -> None:
        self.workspace.step_requested.emit(Step.OPTIMISE)
        self.workspace.start_run("manual")

    def refresh_display(self) -> None:
        study, landmarks = self.study, self._landmarks.all
        subject = self.refresh_subject_combo_box(self.subject_combo_box)
        if subject != self._displayed_subject:
            self._displayed_subject, self._selected_landmark = subject, self._find_next_missing()
            self.view.setFocus()
            if new_landmarks := self._new_landmarks & landmarks.keys():
                self._propose_landmarks(new_landmarks)
        if self._selected_landmark not in landmarks:
            self._selected_landmark = None
        self.matrix.set_landmarks(study.get_run_config().names, landmarks)
        self._refresh_landmark_list()
        self._refresh_controls(subject)
        if not subject:
            self.show_message("No shape is included.")
            return
        self._show_contradictions()
        geometry_state = self.workspace.request_display_alignment(), study.sides.mirrored, study.cuts.all
        if not self.is_drawn(subject, landmarks, self._selected_landmark, geometry_state):
            self._draw_subject(subject)

    def _draw_subject(self, subject: str) -> None:
        """Draw `subject` with its landmarks, and select its cell in the matrix."""
        landmarks, selected_landmark = self._landmarks.all, self._selected_landmark
        markers = [
            Marker(
                np.array(points[subject].point),
                get_group_colour(index),
                landmark,
                not points[subject].is_placed,
                is_selected=landmark == selected_landmark,
                is_draggable=True,
            )
            for index, (landmark, points) in enumerate(landmarks.items())
            if subject in points
        ]
        shape = self.study.subjects[subject].shape
        frame = ViewFrame.from_points(shape.points, self.workspace.get_subject_rotation(subject))
        self.view.show_scene(Scene([Panel([MeshLayer(shape.points, shape.cells)], frame, subject, markers)]))
        column = list(landmarks).index(selected_landmark) if selected_landmark else 0
        self.table.setCurrentIndex(self.matrix.index(self.matrix.subjects.index(subject), column))

    def _refresh_landmark_list(self) -> None:
        names = list(self._landmarks.all)
        with QSignalBlocker(self.landmark_list):
            if [self.landmark_list.item(row).text() for row in range(self.landmark_list.count())] != names:
                self.landmark_list.clear()
                for index, name in enumerate(names):
                    item = QListWidgetItem(name, self.landmark_list)
                    item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
                    item.setData(Qt.ItemDataRole.DecorationRole, QColor(get_group_colour(index)))
            self.landmark_list.setCurrentRow(names.index(self._selected_landmark) if self._selected_landmark else -1)

    def _refresh_controls(self, subject: str | None) -> None:
        landmarks, selected_landmark = self._landmarks.all, self._selected_landmark
        subject_points = {name: points[subject] for name, points in landmarks.items() if subject and subject in points}
        has_proposals = any(not point.is_placed for point in subject_points.values())
        if selected_landmark:
            hint = (
                f"Click the shape to {'move' if selected_landmark in subject_points else 'place'} {selected_landmark}."
            )
        elif has_proposals:
            hint = "Rings are proposals. Drag any that are wrong, then accept them."
        else:
            hint = "Click the shape to add a landmark. It is proposed on the others when you go to the next shape."
        self.hint_label.setText(hint)
        for button in (self.rename_button, self.delete_button):
            button.setEnabled(bool(selected_landmark))
        self.remove_button.setEnabled(selected_landmark in subject_points)
        self.accept_button.setEnabled(has_proposals)
        self.propose_button.setEnabled(any(landmarks.values()))
        self.accept_all_button.setEnabled(
            any(not point.is_placed for points in landmarks.values() for point in points.values())
        )
        self.use_check_box.setChecked(self.study.state.settings.use_landmarks)
        self.manual_button.setEnabled(bool(landmarks) and not self.workspace.run_job)

    def _show_contradictions(self) -> None:
        contradictions = self.workspace.request_result(
            _CONTRADICTIONS_REQUEST, self.study.state, self._landmarks.find_contradictions
        )
        if contradictions is None:
            return
        lines = [str(contradiction) for contradiction in contradictions[:_MAX_CONTRADICTION_COUNT]]
        if len(contradictions) > len(lines):
            lines.append(f"And {len(contradictions) - len(lines)} more.")
        self.banner.set_message("\n".join(lines), is_problem=True)
        if contradictions:
            self._conflicting_subject = contradictions[0].subject
