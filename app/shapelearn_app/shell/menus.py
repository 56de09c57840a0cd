"""The menu bar and its shortcuts."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QMessageBox

from shapelearn.frontend import SAMPLES
from shapelearn_app.shell.study_files import StudyFileController
from shapelearn_app.state.preferences import Preferences
from shapelearn_app.state.steps import LISTED_STEPS, Step
from shapelearn_app.widgets.text import escape_mnemonics

if TYPE_CHECKING:
    from shapelearn_app.shell.study_view import StudyView

Key = QKeySequence.StandardKey
_CONTROLS_HELP = """Drag to rotate a surface, or to pan an outline.
Drag with the right button, or with Shift, to pan.
Scroll to zoom. Ctrl+0 resets the view.

Page Up and Page Down go to the previous and next shape.
On the Landmarks step, Enter accepts the shape's proposals,
and Delete removes the selected landmark from the shape."""


class MainMenus:
    """The menus of `window`. `get_study_view` returns the view of the open study, or None."""

    def __init__(
        self,
        window: QMainWindow,
        files: StudyFileController,
        preferences: Preferences,
        *,
        get_study_view: Callable[[], StudyView | None],
        set_preference: Callable[[str, object], None],
    ) -> None:
        self._window, self._files, self._preferences = window, files, preferences
        self._get_study_view, self._set_preference = get_study_view, set_preference
        self._study_actions: list[QAction] = []
        menu_bar = window.menuBar()
        self._populate_file_menu(menu_bar.addMenu("&File"))
        edit_menu = menu_bar.addMenu("&Edit")
        self.undo_action = self._add_study_action(
            edit_menu, "", lambda view: view.workspace.apply_edit(view.workspace.study.editor.undo), Key.Undo
        )
        self.redo_action = self._add_study_action(
            edit_menu, "", lambda view: view.workspace.apply_edit(view.workspace.study.editor.redo), Key.Redo
        )
        self._populate_view_menu(menu_bar.addMenu("&View"))
        model_menu = menu_bar.addMenu("&Model")
        self._add_study_action(model_menu, "&Build", lambda view: view.build_model(), "Ctrl+R")
        self._add_study_action(model_menu, "&Stop", lambda view: view.workspace.worker.cancel_jobs(), "Ctrl+.")
        about_text = f"shapelearn {version('shapelearn')}\n\nShape models by minimum description length (Davies 2002)."
        help_menu = menu_bar.addMenu("&Help")
        self._add_action(
            help_menu,
            "&Mouse and Keys",
            lambda: QMessageBox.about(window, "Mouse and keys", _CONTROLS_HELP),
            Key.HelpContents,
        )
        self._add_action(help_menu, "&About", lambda: QMessageBox.about(window, "About shapelearn", about_text))

    def _populate_file_menu(self, menu: QMenu) -> None:
        files = self._files
        self._add_action(menu, "Open &Folder of Shapes…", files.prompt_open_directory, "Ctrl+Shift+O")
        self._add_action(menu, "&Open Study or Files…", files.prompt_open_files, Key.Open)
        self._recent_menu = menu.addMenu("Open &Recent")
        menu.aboutToShow.connect(self._populate_recent_menu)
        samples_menu = menu.addMenu("Open Sa&mple")
        for name in SAMPLES:
            self._add_action(samples_menu, name.capitalize(), partial(files.open_sample, name))
        menu.addSeparator()
        self._add_study_action(menu, "&Save", lambda view: files.save_study(), Key.Save)
        self._add_study_action(menu, "Save &As…", lambda view: files.save_study_as(), "Ctrl+Shift+S")
        self._add_study_action(menu, "&Export…", lambda view: view.go_to_step(Step.EXPORT), "Ctrl+E")
        self._add_study_action(menu, "Save &Image…", lambda view: view.page.save_screenshot(), "Ctrl+P")
        menu.addSeparator()
        self._add_study_action(menu, "&Close Study", lambda view: files.close_study(), "Ctrl+W")
        self._add_action(menu, "&Quit", self._window.close, "Ctrl+Q")

    def _populate_view_menu(self, menu: QMenu) -> None:
        for number, step in enumerate(LISTED_STEPS, 1):
            self._add_study_action(
                menu, step.title, partial(lambda step, view: view.go_to_step(step), step), f"Ctrl+{number}"
            )
        menu.addSeparator()
        self._add_study_action(menu, "&Previous Shape", lambda view: view.page.advance_subject(-1), "PgUp")
        self._add_study_action(menu, "&Next Shape", lambda view: view.page.advance_subject(1), "PgDown")
        self._add_study_action(menu, "&Reset View", lambda view: view.page.reset_view(), "Ctrl+0")
        self.y_down_action: QAction = self._add_action(
            menu, "Outlines Have &y Down", lambda: self._set_preference("y_down", self.y_down_action.isChecked())
        )
        self.y_down_action.setCheckable(True)
        theme_menu, theme_group = menu.addMenu("&Theme"), QActionGroup(self._window)
        for name, title in (("", "&System"), ("light", "&Light"), ("dark", "Dar&k")):
            action = theme_group.addAction(
                self._add_action(theme_menu, title, partial(self._set_preference, "theme", name))
            )
            action.setCheckable(True)
            action.setChecked(self._preferences.get_value("theme", "") == name)

    def _add_action(
        self, menu: QMenu, text: str, on_trigger: Callable[[], object], shortcut: str | Key = ""
    ) -> QAction:
        action = menu.addAction(text)
        action.setShortcuts(
            QKeySequence.keyBindings(shortcut) if isinstance(shortcut, Key) else [QKeySequence(shortcut)]
        )
        action.triggered.connect(lambda: on_trigger())
        return action

    def _add_study_action(
        self, menu: QMenu, text: str, on_trigger: Callable[[StudyView], object], shortcut: str | Key
    ) -> QAction:
        """Add an action that is enabled only while a study is open, and calls `on_trigger` with its view."""

        def call_with_view() -> None:
            if view := self._get_study_view():
                on_trigger(view)

        action = self._add_action(menu, text, call_with_view, shortcut)
        self._study_actions.append(action)
        return action

    def _populate_recent_menu(self) -> None:
        self._recent_menu.clear()
        for path in self._preferences.list_recent_studies():
            self._add_action(self._recent_menu, escape_mnemonics(str(path)), partial(self._files.open_paths, [path]))
        self._recent_menu.setEnabled(not self._recent_menu.isEmpty())

    def refresh_actions(self) -> None:
        view = self._get_study_view()
        for action in self._study_actions:
            action.setEnabled(bool(view))
        self.y_down_action.setChecked(view.workspace.y_down if view else self._preferences.get_value("y_down", False))
        self.y_down_action.setEnabled(not (view and view.workspace.is_in_pixels))
        editor = view and view.workspace.study.editor
        for action, verb, title in (
            (self.undo_action, "&Undo", editor and editor.undo_title),
            (self.redo_action, "&Redo", editor and editor.redo_title),
        ):
            action.setText(f"{verb}: {escape_mnemonics(title)}" if title else verb)
            action.setEnabled(bool(title))
