"""The Data step: inspect, include, exclude and group the shapes, and select the reference."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from PySide6.QtCore import QItemSelectionModel, QModelIndex, QSize
from PySide6.QtWidgets import QAbstractItemView, QInputDialog, QListView, QTabWidget

from shapelearn import Result
from shapelearn.frontend import DisplayAlignment, build_overlay_segments, format_truncated_list
from shapelearn_app.pages.common.page import Page
from shapelearn_app.pages.data.mirroring import MirroringControls
from shapelearn_app.pages.data.subject_table import THUMBNAIL_SIZE, SubjectTable
from shapelearn_app.state.steps import Step
from shapelearn_app.state.workspace import ALIGNMENT_REQUEST, RequestId, Workspace
from shapelearn_app.views.colours import get_group_colour
from shapelearn_app.views.images import OBLIQUE_ROTATION, build_shape_layer
from shapelearn_app.views.scene import (
    TILT_ROTATION,
    Panel,
    PointLayer,
    Scene,
    SceneLayer,
    ViewFrame,
    build_segment_layer,
)
from shapelearn_app.widgets.controls import ValueComboBox, create_button, create_check_box, create_label, create_row
from shapelearn_app.widgets.dialogs import ask_file
from shapelearn_app.widgets.tables import create_table_view
from shapelearn_app.widgets.text import format_count
from shapelearn_app.widgets.theme import get_theme

_MAX_OVERLAY_COUNT = 200
_OVERLAY_REQUEST = RequestId("Computing the overlay")


class DataPage(Page):
    step = Step.DATA

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.model = SubjectTable(workspace, self.view.devicePixelRatioF())
        self.table = create_table_view(self.model, 34)
        self.table.setIconSize(QSize(30, 30))
        self.gallery = QListView(
            viewMode=QListView.ViewMode.IconMode, movement=QListView.Movement.Static, uniformItemSizes=True
        )
        self.gallery.setResizeMode(QListView.ResizeMode.Adjust)
        self.gallery.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.gallery.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.gallery.setIconSize(QSize(THUMBNAIL_SIZE, THUMBNAIL_SIZE))
        self.gallery.setGridSize(QSize(THUMBNAIL_SIZE + 70, THUMBNAIL_SIZE + 34))
        self.gallery.setModel(self.model)
        self.gallery.setSelectionModel(self.table.selectionModel())
        self.tabs = QTabWidget()
        for view, title in ((self.table, "Table"), (self.gallery, "Gallery")):
            self.tabs.addTab(view, title)
            view.clicked.connect(self._on_item_clicked)
        self.table.selectionModel().currentRowChanged.connect(self._on_current_row_changed)
        self.model.modelReset.connect(self._resize_columns)
        self.set_secondary_pane(self.tabs, fraction=0.5)
        self._add_controls()

    def _add_controls(self) -> None:
        workspace, study, controls = self.workspace, self.study, self.controls
        self.summary_label = create_label(role="hint")
        self.display_combo_box = ValueComboBox(
            lambda _: self.refresh_display(),
            "The overlay shows the included shapes after alignment, and surfaces as three cross-sections.",
            [("selected", "The selected shape"), ("overlay", "All shapes overlaid")],
        )
        controls.add_rows(self.summary_label)
        controls.add_labelled_row("Show", self.display_combo_box)
        controls.form_layout.setRowVisible(self.display_combo_box, not study.is_unsegmented)
        self.y_down_check_box = create_check_box(
            "y points down, as in an image",
            lambda is_checked: workspace.preference_change_requested.emit("y_down", is_checked),
            "For shapes that are drawn upside down. It changes only the display.",
        )
        controls.add_rows(self.y_down_check_box)
        controls.form_layout.setRowVisible(self.y_down_check_box, study.dim == 2 and not workspace.is_in_pixels)
        controls.add_rows(
            create_row(
                create_button(
                    "Include",
                    lambda: workspace.apply_edit(study.include, self._get_selected_names()),
                    "Include the selected shapes in the model.",
                ),
                create_button(
                    "Exclude",
                    lambda: workspace.apply_edit(study.exclude, self._get_selected_names()),
                    "Exclude the selected shapes from the model.",
                ),
            )
        )
        if study.can_be_cut:
            tooltip = "Model only the region on one side of a plane, such as the top of a bone."
            controls.add_rows(
                create_button("Cut with a plane…", lambda: workspace.step_requested.emit(Step.CUT), tooltip)
            )
        controls.add_section("Reference shape")
        self.reference_label = create_label(role="hint")
        tooltip = "The others are first aligned to the reference, and the model takes its pose."
        self.pick_button = create_button("Pick…", self.refresh_display, tooltip)
        self.pick_button.setCheckable(True)
        self.automatic_button = create_button(
            "Automatic", lambda: workspace.apply_edit(study.set_reference, None), "Use the most typical shape."
        )
        controls.add_rows(self.reference_label, create_row(self.pick_button, self.automatic_button))
        controls.add_section("Groups")
        controls.add_rows(
            create_row(
                create_button("Add column…", self._add_column, "Add an empty column to type in, such as a diagnosis."),
                create_button(
                    "From table…",
                    self._read_columns,
                    "Read columns from a table that has a column of the shapes' names.",
                ),
            )
        )
        self.fill_button = create_button(
            "Fill selected…", self._fill_column, "Set one value for the selected shapes in the current group column."
        )
        self.delete_button = create_button(
            "Delete column",
            lambda: workspace.apply_edit(study.columns.delete, self._get_current_group_column()),
            "Delete the current group column.",
        )
        self._group_buttons = create_row(self.fill_button, self.delete_button)
        self.mirroring_controls = MirroringControls(workspace, self._get_selected_names)
        controls.add_rows(self._group_buttons)
        controls.add_collapsible_section("Left and right").add_rows(self.mirroring_controls)
        self.build_button, self.warnings_label = (
            create_button("Build the model", self._build_model, role="primary"),
            create_label(role="hint"),
        )
        controls.add_rows(create_label(), self.build_button, self.warnings_label)

    def _build_model(self) -> None:
        self.workspace.step_requested.emit(Step.OPTIMISE)
        self.workspace.start_run(next_step=Step.EXPLORE)

    def _resize_columns(self) -> None:
        metrics = self.fontMetrics()
        widths = [column.width for column in self.model.property_columns]
        widths[0] = min(metrics.horizontalAdvance(max(self.model.names, key=len)), 260) + 90
        for index in range(self.model.columnCount()):
            self.table.setColumnWidth(index, widths[index] if index < len(widths) else 100)

    def list_subject_names(self) -> Sequence[str]:
        return [name for name in self.model.names if name in self.study.subjects]

    def _get_selected_names(self) -> list[str]:
        selection = self.table.selectionModel().selection()
        names = (
            self.model.names[row]
            for selection_range in map(selection.at, range(selection.count()))
            for row in range(selection_range.top(), selection_range.bottom() + 1)
        )
        return [name for name in names if name in self.study.subjects]

    def _get_current_group_column(self) -> str | None:
        return self.model.get_group_column(self.table.currentIndex().column()) or next(
            reversed(self.model.group_columns), None
        )

    def _on_current_row_changed(self, index: QModelIndex) -> None:
        if index.isValid() and self.model.names[index.row()] in self.study.subjects:
            self.workspace.select_subject(self.model.names[index.row()])

    def _on_item_clicked(self, index: QModelIndex) -> None:
        if self.pick_button.isChecked():
            self.pick_button.setChecked(False)
            self.workspace.apply_edit(self.study.set_reference, self.model.names[index.row()])

    def _add_column(self) -> None:
        name, is_accepted = QInputDialog.getText(
            self, "Add a column", "Column name:", text="" if self.model.group_columns else "group"
        )
        if is_accepted:
            self.workspace.apply_edit(self.study.columns.add, name)

    def _fill_column(self) -> None:
        names, column_name = self._get_selected_names(), self._get_current_group_column()
        value, is_accepted = QInputDialog.getText(
            self, f"Fill {column_name}", f"The value for {format_count(len(names), 'shape')}:"
        )
        if is_accepted:
            self.workspace.apply_edit(self.study.columns.set, column_name, names, value)

    def _read_columns(self) -> None:
        if path := ask_file(self, self.workspace.preferences, "Read groups"):
            self.workspace.read_columns(path)

    def refresh_display(self) -> None:
        workspace, study = self.workspace, self.study
        config = study.get_run_config()
        alignment = workspace.request_alignment() if config.names else None
        reference, run = study.reference, study.find_latest_run()
        display_alignment = workspace.request_display_alignment() if config.names else None
        display_state = display_alignment, get_theme(), self.view.y_down, study.sides.mirrored, study.cuts.all
        result = workspace.request_run_result(run) if run and not workspace.run_job else None
        self.model.refresh_rows(reference, display_state, result)
        row = self.model.names.index(workspace.selected_subject)
        if self.table.currentIndex().row() != row:
            flags = QItemSelectionModel.SelectionFlag
            self.table.selectionModel().setCurrentIndex(self.model.index(row, 0), flags.ClearAndSelect | flags.Rows)
        self.summary_label.setText(self._format_summary(result))
        if self.pick_button.isChecked():
            self.reference_label.setText("Click a shape in the table or the gallery.")
        elif reference:
            self.reference_label.setText(
                f"★ {reference}, {'selected manually' if config.reference else 'the most typical'}."
            )
        else:
            self.reference_label.setText(workspace.get_pending_message(ALIGNMENT_REQUEST) if config.names else "None.")
        self.mirroring_controls.refresh_options()
        self.y_down_check_box.setChecked(workspace.y_down)
        subject = study.subjects[workspace.selected_subject]
        self.build_button.setText("Explore the modes" if run and run.finished else "Build the model")
        warning_lines = [
            *(f"Check: {warning}." for warning in self.model.list_warnings(subject)),
            *(f"Repaired: {repair}." for repair in subject.repairs),
        ]
        self.warnings_label.setText("\n".join([subject.name, *warning_lines]) if warning_lines else "")
        self.automatic_button.setEnabled(study.state.reference is not None)
        self.controls.form_layout.setRowVisible(self._group_buttons, bool(self.model.group_columns))
        if self.display_combo_box.value == "overlay":
            self._show_overlay(alignment)
        elif not self.is_drawn(workspace.selected_subject, display_state):
            self._show_subject(workspace.selected_subject)

    def _format_summary(self, result: Result | None) -> str:
        study = self.study
        skipped_names = {entry.name for entry in study.skipped}
        faulty_names = sorted(study.state.excluded & study.state.defects.keys())
        included_count = len(set(study.get_run_config().names) - skipped_names)
        sentences = [f"{included_count:,} of {format_count(len(study.names), study.kind)} included."]
        if unusable_count := len(skipped_names) - len(faulty_names):
            sentences.append(f"{unusable_count} cannot be used: see the warnings.")
        if faulty_names:
            sentences.append(f"Excluded as faulty: {format_truncated_list(faulty_names)}. Tick a shape to include it.")
        if result and result.outliers:
            sentences.append(f"Outliers: {format_truncated_list(result.outliers)}.")
        return " ".join(sentences)

    def _show_subject(self, name: str) -> None:
        subject = self.study.subjects[name]
        shape = subject.shape
        layers: list[SceneLayer] = [build_shape_layer(shape)]
        if subject.contours:
            slices = [np.stack([contour, np.roll(contour, -1, axis=0)], axis=1) for contour in subject.contours]
            layers.append(build_segment_layer(np.concatenate(slices), get_group_colour(0), width=1.5))
        elif self.study.dim == 2 and not self.study.is_unsegmented:
            layers.append(PointLayer(shape.points[:1], get_theme().accent, 9))
        rotation = self.workspace.get_subject_rotation(name)
        if self.study.has_images and self.study.dim == 3:
            rotation = OBLIQUE_ROTATION
        elif subject.contours:
            rotation = rotation @ TILT_ROTATION
        title = f"{name}, with its {len(subject.contours)} slices" if subject.contours else name
        self.view.show_scene(Scene([Panel(layers, ViewFrame.from_points(shape.points, rotation), title)]))

    def _show_overlay(self, alignment: DisplayAlignment | None) -> None:
        workspace, name = self.workspace, self.workspace.selected_subject
        if not alignment:
            self.show_message(
                workspace.get_pending_message(ALIGNMENT_REQUEST)
                if self.study.get_run_config().names
                else "No shape is included."
            )
            return
        stride = ceil(len(alignment.rotations) / _MAX_OVERLAY_COUNT)
        rotations = dict(list(alignment.rotations.items())[::stride])
        segments_by_name = workspace.request_result(
            _OVERLAY_REQUEST, alignment, lambda: build_overlay_segments(self.study, rotations)
        )
        if not segments_by_name:
            self.show_message(workspace.get_pending_message(_OVERLAY_REQUEST))
        elif not self.is_drawn(name, alignment, "overlay"):
            all_segments = np.concatenate(list(segments_by_name.values()))
            selected_segments = build_overlay_segments(self.study, {name: workspace.get_subject_rotation(name)})[name]
            layers = [
                build_segment_layer(selected_segments, get_theme().accent, width=3),
                build_segment_layer(all_segments, get_theme().muted, max(0.15, min(0.6, 12 / len(segments_by_name)))),
            ]
            title = f"{name} over {format_count(len(segments_by_name), 'shape')}"
            if stride > 1:
                title += f" of {len(alignment.rotations):,}"
            frame = ViewFrame.from_points(all_segments, TILT_ROTATION if self.study.dim == 3 else None)
            self.view.show_scene(Scene([Panel(layers, frame, title)]))
