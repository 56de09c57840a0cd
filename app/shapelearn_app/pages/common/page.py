"""The base class of the steps: a shape view, a secondary pane, and a column of controls on the right."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtWidgets import QHBoxLayout, QScrollArea, QSplitter, QVBoxLayout, QWidget

from shapelearn_app.pages.common.screenshot_dialog import ScreenshotDialog
from shapelearn_app.state.steps import Step
from shapelearn_app.state.workspace import Workspace
from shapelearn_app.views.plot import Plot
from shapelearn_app.views.scene import Scene
from shapelearn_app.views.screenshots import write_screenshot
from shapelearn_app.views.shape_view import ShapeView
from shapelearn_app.widgets.controls import (
    Banner,
    FormWidget,
    ValueComboBox,
    create_button,
    create_check_box,
    create_label,
    create_row,
    create_wrapped_rows,
)
from shapelearn_app.widgets.dialogs import ask_output_path
from shapelearn_app.widgets.text import escape_mnemonics


class Page(QWidget):
    step: ClassVar[Step]
    can_hide_parts: ClassVar[bool] = True

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace, self.study = workspace, workspace.study
        self.banner = Banner("Update the model", lambda: workspace.start_run())
        self.view = ShapeView(self.study.dim)
        self.controls = FormWidget(12)
        self.controls.add_rows(create_label(self.step.title, "heading"))
        self._drawn_state: object = None
        self._splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=1)
        self._splitter.addWidget(self.view)
        self.centre_layout = QVBoxLayout()
        self.centre_layout.addWidget(self.banner)
        self.part_boxes = [
            create_check_box(
                escape_mnemonics(part), partial(workspace.set_part_visible, index), "Show or hide this part."
            )
            for index, part in enumerate(self.study.parts if self.can_hide_parts else ())
        ]
        if self.part_boxes:
            self.centre_layout.addWidget(create_wrapped_rows(self.part_boxes))
        self.centre_layout.addWidget(self._splitter, 1)
        scroll_area = QScrollArea(widgetResizable=True)
        scroll_area.setObjectName("controls")
        scroll_area.setFixedWidth(self.fontMetrics().averageCharWidth() * 34 + 60)
        scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll_area.setWidget(self.controls)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addLayout(self.centre_layout, 1)
        layout.addWidget(scroll_area)

    def set_secondary_pane(self, *widgets: QWidget, fraction: float = 0.34, beside: bool = False) -> None:
        """Put `widgets` below the view, or `beside` it, in `fraction` of the space. The user's split is stored."""
        self.secondary_pane = QSplitter(childrenCollapsible=False, handleWidth=1)
        if beside:
            self._splitter.setOrientation(Qt.Orientation.Horizontal)
            self.secondary_pane.setOrientation(Qt.Orientation.Vertical)
        for widget in widgets:
            self.secondary_pane.addWidget(widget)
        self.secondary_pane.setSizes([1000] * len(widgets))
        self._splitter.addWidget(self.secondary_pane)
        self._splitter.setSizes([round(10_000 * (1 - fraction)), round(10_000 * fraction)])
        key, preferences = f"layout/{self.step.name.capitalize()}{self.study.dim}", self.workspace.preferences
        self._splitter.restoreState(preferences.get_value(key, QByteArray()))
        self._splitter.splitterMoved.connect(lambda: preferences.set_value(key, self._splitter.saveState()))

    def refresh_display(self) -> None:
        """Update the page from the current state of the workspace."""
        raise NotImplementedError

    def refresh_part_visibility(self) -> None:
        """Apply the workspace's part visibility. It is called before `refresh_display`."""
        visibility = self.workspace.part_visibility if self.can_hide_parts else ()
        for check_box, is_visible in zip(self.part_boxes, visibility, strict=True):
            check_box.setChecked(is_visible)
        if visibility != self.view.part_visibility:
            self.view.part_visibility, self._drawn_state = visibility, None

    def show_progress(self) -> None:
        """Update the display of a running job. It is called periodically while the worker is busy."""

    def is_drawn(self, *state: object) -> bool:
        """Record `state`, and return whether it equals that of the previous call, so that drawing can be skipped."""
        is_unchanged, self._drawn_state = state == self._drawn_state, state
        return is_unchanged

    def show_message(self, message: str) -> None:
        """Show `message` instead of the shapes."""
        if not self.is_drawn(message):
            self.view.show_scene(Scene(message=message))

    def apply_style(self) -> None:
        self._drawn_state = None
        self.view.y_down = self.workspace.y_down
        for view in self._list_views():
            view.setContextMenuPolicy(
                Qt.ContextMenuPolicy.ActionsContextMenu
                if isinstance(view, Plot)
                else Qt.ContextMenuPolicy.PreventContextMenu
            )
            if isinstance(view, Plot) and not view.actions():
                view.addAction("Save image…").triggered.connect(lambda _=False, plot=view: self.save_screenshot(plot))

    def release_resources(self) -> None:
        self.view.release_resources()

    def reset_view(self) -> None:
        self.view.reset_camera()

    def list_subject_names(self) -> Sequence[str]:
        return self.study.get_run_config().names

    def advance_subject(self, offset: int) -> None:
        if names := list(self.list_subject_names()):
            current_name = self.workspace.selected_subject
            self.workspace.select_subject(
                names[(names.index(current_name) + offset) % len(names)] if current_name in names else names[0]
            )

    def get_selected_subject(self) -> str | None:
        """Return the selected subject if this page lists it, and otherwise the first that it lists."""
        names = self.list_subject_names()
        return self.workspace.selected_subject if self.workspace.selected_subject in names else next(iter(names), None)

    def add_subject_combo_box(self) -> ValueComboBox:
        combo_box = ValueComboBox(
            self.workspace.select_subject, "The shape to show. Page Up and Page Down step through them."
        )
        previous_button = create_button("‹", lambda: self.advance_subject(-1), "The previous shape (Page Up)")
        next_button = create_button("›", lambda: self.advance_subject(1), "The next shape (Page Down)")
        self.controls.add_rows(create_row(previous_button, combo_box, next_button))
        return combo_box

    def refresh_subject_combo_box(self, combo_box: ValueComboBox) -> str | None:
        combo_box.set_options((name, name) for name in self.list_subject_names())
        combo_box.set_value(name := self.get_selected_subject())
        self.workspace.selected_subject = name or self.workspace.selected_subject
        return name

    def _list_views(self) -> list[QWidget]:
        return [self.view, *self.findChildren(Plot)]

    def ask_screenshot_options(
        self, views: list[QWidget], is_animation: bool = False
    ) -> tuple[QWidget, Path, QSize] | None:
        dialog = ScreenshotDialog(self, views, is_animation)
        is_accepted = dialog.exec()
        view, suffix, size = dialog.view.value, str(dialog.format.value), dialog.image_size
        dialog.deleteLater()
        assert isinstance(view, QWidget)
        default_name = f"{self.study.path.stem} {view.accessibleName().lower()}.{suffix}"
        path = is_accepted and ask_output_path(
            self, self.workspace.preferences, dialog.windowTitle(), default_name, suffix.upper()
        )
        return (view, path, size) if path else None

    def save_screenshot(self, view: QWidget | None = None) -> None:
        if options := self.ask_screenshot_options(
            [view] if view else [candidate for candidate in self._list_views() if candidate.isVisible()]
        ):
            self.workspace.apply_edit(write_screenshot, *options, self.workspace.study)
