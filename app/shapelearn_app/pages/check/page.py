"""The Check step: the subjects sorted by outlier score."""

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractItemView, QHeaderView

from shapelearn import Result, check
from shapelearn.frontend import (
    Checks,
    compute_distances_to_mean,
    compute_shape_to_model_distances,
    compute_total_deviation,
    format_truncated_list,
    get_length_unit,
    transform_to_model_frame,
)
from shapelearn_app.pages.check.table import COLUMNS, CheckTable
from shapelearn_app.pages.common.model_page import ModelPage
from shapelearn_app.state.steps import Step
from shapelearn_app.state.workspace import RequestId, Workspace
from shapelearn_app.views.colours import ColourScale
from shapelearn_app.views.scene import MeshLayer, Panel, Scene, ViewFrame
from shapelearn_app.widgets.controls import ValueComboBox, create_button, create_label, create_row
from shapelearn_app.widgets.tables import create_table_view
from shapelearn_app.widgets.text import format_count

_CHECK_REQUEST = RequestId("Checking")


class DistanceMap(Enum):
    """The distance by which the selected shape is coloured."""

    TO_MEAN = auto()
    TO_MODEL = auto()


class CheckPage(ModelPage):
    step = Step.CHECK
    columns: Sequence[tuple[str, str]] = COLUMNS

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._checks: Checks | None = None
        self.model = CheckTable(self.columns)
        self.table = create_table_view(self.model)
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        header = self.table.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Interactive)
        header.resizeSection(0, 200)
        self.table.selectionModel().currentRowChanged.connect(
            lambda index: workspace.select_subject(self.model.names[index.row()]) if index.isValid() else None
        )
        self.model.modelReset.connect(workspace.changed)
        self.set_secondary_pane(self.table, fraction=0.4)
        self.summary_label = create_label()
        self.colouring = ValueComboBox(
            lambda _: self.refresh_display(),
            "Colour by the distance to the mean shape, or to the mesh of the shape's corresponding points.",
            [(DistanceMap.TO_MEAN, "Distance from the mean"), (DistanceMap.TO_MODEL, "Shape-to-model distance")],
        )
        self.exclude_button = create_button(
            "Exclude", self._toggle_exclusion, "Exclude this shape from the next model."
        )
        self.landmark_button = create_button(
            "Place landmarks",
            lambda: workspace.step_requested.emit(Step.LANDMARKS),
            "Two or three landmarks on this shape and on a well-aligned one correct its orientation.",
        )
        self.controls.add_rows(
            self.summary_label, self.colouring, create_row(self.exclude_button, self.landmark_button)
        )
        self.controls.add_rows(
            create_label(
                "A flagged shape may be misaligned, mirrored or badly segmented. It may also be a true "
                "outlier: exclude it only for a reason that you could state in a paper.",
                "hint",
            )
        )

    def list_subject_names(self) -> Sequence[str]:
        return self.model.names

    def get_display_state(self) -> object:
        return self.colouring.value

    def _toggle_exclusion(self) -> None:
        name, study = self.workspace.selected_subject, self.study
        self.workspace.apply_edit(study.include if name in study.state.excluded else study.exclude, name)

    def refresh_display(self) -> None:
        workspace, result = self.workspace, self.refresh_displayed_result()
        checks = workspace.request_result(_CHECK_REQUEST, result, lambda: check(self.study, result)) if result else None
        if checks is not self._checks:
            self._checks = checks
            self.model.set_checks(result.names if result else (), checks)
            self.table.sortByColumn(1, Qt.SortOrder.DescendingOrder)
            workspace.selected_subject = next(iter(self.model.names), workspace.selected_subject)
        self.exclude_button.setEnabled(bool(checks))
        name = self.get_selected_subject()
        if not result or not checks or not name:
            self.summary_label.setText("")
            if result:
                self.show_message(workspace.get_pending_message(_CHECK_REQUEST))
            return
        self.model.excluded = self.study.state.excluded
        self.table.viewport().update()
        self.table.selectRow(self.model.names.index(name))
        flagged_count = self.model.flagged_count
        sentences = [f"{format_count(flagged_count, 'shape')} flagged (⚠)."] if flagged_count else []
        if result.outliers:
            sentences.append(f"Outliers: {format_truncated_list(result.outliers)}.")
        self.summary_label.setText(" ".join(sentences) or "No shape is flagged. The table is sorted by outlier score.")
        self.exclude_button.setText("Include" if name in self.model.excluded else "Exclude")
        if not self.is_drawn(checks, name, self.get_display_state()):
            self.view.show_scene(self._build_scene(result, checks, name))

    def _build_scene(self, result: Result, checks: Checks, name: str) -> Scene:
        index, model, unit = result.names.index(name), result.model, get_length_unit(self.study)
        if self.colouring.value is DistanceMap.TO_MODEL:
            shape = self.study.get_run_subjects(result.run)[name].shape
            points, cells = transform_to_model_frame(result, index, shape.points), shape.cells
            distances = compute_shape_to_model_distances(shape, result.points[index], model.cells)
            scale = ColourScale(f"Shape-to-model distance ({unit})", 0, checks.shape_to_model.max())
        else:
            points, cells = result.aligned([index])[0], model.cells
            distances = compute_distances_to_mean(model, points)
            max_distance = max(distances.max(), 3 * compute_total_deviation(model))
            scale = ColourScale(f"Distance from the mean ({unit})", 0, max_distance)
        frame = ViewFrame.from_points(np.vstack([points, model.mean]), self.workspace.compute_model_rotation(result))
        panels = [
            Panel([MeshLayer(points, cells, scale.map_to_colours(distances), width=4)], frame, name),
            Panel([MeshLayer(model.mean, model.cells)], frame, "Mean shape"),
        ]
        return Scene(panels, 2, scale)
