"""The Cut page: place a plane on one shape, transfer it to the others, and adjust it on each."""

from collections.abc import Callable
from math import radians

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QSlider

from shapelearn.frontend import (
    MAX_PLANE_COUNT,
    Array,
    Plane,
    adjust_plane,
    compute_display_rotation,
    flip_plane,
    mirror_planes_if,
    propose_plane,
)
from shapelearn_app.pages.common.page import Page
from shapelearn_app.pages.data.cut_scenes import build_cut_panel
from shapelearn_app.state.steps import Step
from shapelearn_app.state.workspace import RequestId, Workspace
from shapelearn_app.views.picking import PickResult
from shapelearn_app.views.scene import TILT_ROTATION, Scene
from shapelearn_app.widgets.controls import ValueComboBox, create_button, create_check_box, create_label, create_row
from shapelearn_app.widgets.text import format_count, format_tooltip

_SLIDER_STEPS = 200
_MAX_TILT_RADIANS = radians(45)
_MAX_PANEL_COUNT = 12
_TOPOLOGY_REQUEST = RequestId("Cutting")


class CutPage(Page):
    step = Step.CUT
    can_hide_parts = False

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._cuts, self._subject_name = self.study.cuts, workspace.selected_subject
        self._displayed_names: list[str] = []
        self._pending_planes: tuple[Plane, ...] | None = None
        """The subject's new planes, until the worker has stored them."""
        self.view.setCursor(Qt.CursorShape.CrossCursor)
        self.view.clicked.connect(self._on_view_clicked)
        self.banner.set_action(
            "Transfer planes", lambda: self._submit_edit("Transferring the planes", self._cuts.transfer_missing_planes)
        )
        self.subject_combo_box = self.add_subject_combo_box()
        self.neighbours_check_box = create_check_box(
            "Show up to 12 shapes", lambda _: self.refresh_display(), "Click a shape to select it."
        )
        self.hint_label = create_label(role="hint")
        self.plane_combo_box = ValueComboBox(
            lambda _: self.refresh_display(), "The plane that a click or a slider moves."
        )
        self.add_button = create_button(
            "Add a plane", self._add_plane, "Perpendicular to the shape's long axis. Two planes leave a tube."
        )
        self.controls.add_rows(
            self.neighbours_check_box, self.hint_label, create_row(self.add_button, self.plane_combo_box)
        )
        self.controls.add_section("On this shape")
        self.offset_slider = self._add_slider("Offset", "Translate the plane along its normal.")
        self.angle_sliders = [
            self._add_slider("Roll angle", "Tilt the plane to the left or right, by up to 45°."),
            self._add_slider("Pitch angle", "Tilt the plane towards or away from the viewer, by up to 45°."),
        ]
        self._sliders = [self.offset_slider, *self.angle_sliders]
        self.flip_button = create_button("Keep the other side", self._flip_plane)
        self.topology_label = create_label()
        self.controls.add_rows(self.flip_button, self.topology_label)
        self.controls.add_section("On all shapes")
        self.transfer_button = create_button(
            "Transfer to all shapes",
            lambda: self._submit_edit("Transferring the planes", self._cuts.carry, self._subject_name),
            "Replace the planes of every other shape by this shape's, at the corresponding positions.",
        )
        self.remove_button = create_button(
            "Remove this plane", lambda: workspace.apply_edit(self._cuts.remove_planes, self._plane_index)
        )
        done_button = create_button("Done", lambda: workspace.step_requested.emit(Step.DATA), role="primary")
        self.controls.add_rows(self.transfer_button, self.remove_button, create_label(), done_button)

    def _add_slider(self, name: str, tooltip: str) -> QSlider:
        slider = QSlider(Qt.Orientation.Horizontal)
        slider.setRange(-_SLIDER_STEPS, _SLIDER_STEPS)
        slider.setSingleStep(2)
        slider.setToolTip(format_tooltip(f"{tooltip} The slider returns to its centre when released."))
        slider.valueChanged.connect(lambda _: self._on_slider_changed(slider))
        slider.sliderReleased.connect(self._commit_sliders)
        self.controls.add_labelled_row(name, slider)
        return slider

    @property
    def _planes(self) -> tuple[Plane, ...]:
        if self._pending_planes is not None:
            return self._pending_planes
        return self._cuts.get_modelled_planes(self._subject_name)

    @property
    def _uncut_points(self) -> Array:
        return self._cuts.get_uncut_shape(self._subject_name).points

    @property
    def _plane_index(self) -> int:
        return max(min(self.plane_combo_box.currentIndex(), len(self._planes) - 1), 0)

    def _compute_rotation(self, name: str) -> Array:
        return compute_display_rotation(self._cuts.get_uncut_shape(name).points)

    def _replace_plane(self, plane: Plane) -> tuple[Plane, ...]:
        """Return the subject's planes, with `plane` instead of the selected one."""
        return *self._planes[: self._plane_index], plane, *self._planes[self._plane_index + 1 :]

    def _compute_adjusted_planes(self) -> tuple[Plane, ...]:
        offset = self.offset_slider.value() / _SLIDER_STEPS
        angles = [_MAX_TILT_RADIANS * (slider.value() / _SLIDER_STEPS) for slider in self.angle_sliders]
        plane, rotation = self._planes[self._plane_index], self._compute_rotation(self._subject_name)
        return self._replace_plane(adjust_plane(plane, self._uncut_points, rotation, offset, angles))

    def _on_slider_changed(self, slider: QSlider) -> None:
        if slider.isSliderDown():
            self._draw_planes(self._compute_adjusted_planes())
        else:
            self._commit_sliders()

    def _commit_sliders(self) -> None:
        if any(slider.value() for slider in self._sliders):
            planes = self._compute_adjusted_planes()
            for slider in self._sliders:
                with QSignalBlocker(slider):
                    slider.setValue(0)
            self._store_planes(planes)

    def _add_plane(self, point: Array | None = None) -> None:
        planes, rotation = self._planes, self._compute_rotation(self._subject_name)
        self._store_planes((*planes, propose_plane(self._uncut_points, planes, rotation, point)))
        self.plane_combo_box.setCurrentIndex(len(planes))

    def _flip_plane(self) -> None:
        self._store_planes(self._replace_plane(flip_plane(self._planes[self._plane_index])))

    def _on_view_clicked(self, pick: PickResult) -> None:
        if self._displayed_names[pick.panel_index] != self._subject_name:
            self.workspace.select_subject(self._displayed_names[pick.panel_index])
        elif self._planes:
            normal = self._planes[self._plane_index].normal
            self._store_planes(self._replace_plane(Plane.from_point_and_normal(pick.point, normal)))
        else:
            self._add_plane(pick.point)

    def _store_planes(self, planes: tuple[Plane, ...]) -> None:
        self._pending_planes = planes
        self._submit_edit(
            "Cutting",
            self._cuts.place,
            self._subject_name,
            mirror_planes_if(planes, self._subject_name in self.study.sides.mirrored),
        )
        self.refresh_display()

    def _submit_edit(self, title: str, edit_method: Callable[..., None], *arguments: object) -> None:
        self.workspace.submit_job(
            title, lambda: edit_method(*arguments), lambda _: self.workspace.retry_cancelled_requests()
        )

    def refresh_display(self) -> None:
        name = self.refresh_subject_combo_box(self.subject_combo_box)
        if not name:
            self.show_message("No shape is included.")
            return
        if name != self._subject_name or not self.workspace.worker.jobs:
            self._subject_name, self._pending_planes = name, None
        planes, uncut_names = self._planes, self._cuts.incomplete_names
        self.plane_combo_box.set_options((index, f"Plane {index + 1}") for index in range(len(planes)))
        for control in (
            self.plane_combo_box,
            *self._sliders,
            self.flip_button,
            self.transfer_button,
            self.remove_button,
        ):
            control.setEnabled(bool(planes))
        self.add_button.setEnabled(len(planes) < MAX_PLANE_COUNT)
        click_action = "move the plane there" if planes else "place a plane"
        self.hint_label.setText(f"Click the shape to {click_action}. The translucent region is removed.")
        verb = "is" if len(uncut_names) == 1 else "are"
        notice = f"{format_count(len(uncut_names), 'shape')} {verb} not yet cut by every plane."
        self.banner.set_message(notice if uncut_names else "")
        topology = self.workspace.request_result(
            _TOPOLOGY_REQUEST, (name, self.study.state), lambda: self._cuts.describe_cut_topology(name)
        )
        self.topology_label.setText(f"The cut surface is {topology}." if topology and planes else "")
        if not any(slider.isSliderDown() for slider in self._sliders):
            self._draw_planes(planes)

    def _draw_planes(self, planes: tuple[Plane, ...]) -> None:
        names = list(self.list_subject_names())
        first_index = names.index(self._subject_name) // _MAX_PANEL_COUNT * _MAX_PANEL_COUNT
        self._displayed_names = (
            names[first_index : first_index + _MAX_PANEL_COUNT]
            if self.neighbours_check_box.isChecked()
            else [self._subject_name]
        )
        planes_by_name = {
            name: planes if name == self._subject_name else self._cuts.get_modelled_planes(name)
            for name in self._displayed_names
        }
        if not self.is_drawn(self._subject_name, planes_by_name, self._plane_index, self.study.sides.mirrored):
            panels = [
                build_cut_panel(
                    name,
                    self._cuts.get_uncut_shape(name),
                    subject_planes,
                    self._plane_index if name == self._subject_name else None,
                    self._compute_rotation(name) @ TILT_ROTATION,
                )
                for name, subject_planes in planes_by_name.items()
            ]
            self.view.show_scene(Scene(panels))
