"""The main window: the start page, the import preview, or an open study."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QEvent, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtWidgets import QMainWindow, QVBoxLayout, QWidget

from shapelearn_app.desktop import get_resource_path
from shapelearn_app.pages.start.page import StartPage
from shapelearn_app.preload import load_engine
from shapelearn_app.shell.menus import MainMenus
from shapelearn_app.shell.status_bar import JobStatusWidget
from shapelearn_app.shell.study_files import StudyFileController
from shapelearn_app.state.preferences import Preferences
from shapelearn_app.state.steps import Step
from shapelearn_app.state.worker import Job, Worker
from shapelearn_app.widgets.controls import Banner
from shapelearn_app.widgets.theme import apply_theme

if TYPE_CHECKING:
    from shapelearn_app.shell.study_view import StudyView
    from shapelearn_app.state.workspace import Workspace


class MainWindow(QMainWindow):
    def __init__(self, preferences: Preferences | None = None, cluster_address: str | None = None) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self.preferences = preferences or Preferences()
        apply_theme(self.preferences.get_value("theme", ""))
        self.setWindowIcon(QIcon(str(get_resource_path("icon.svg"))))
        self.worker = Worker(self, cluster_address)
        self.files = StudyFileController(self, self.worker, self.preferences)
        self.study_view: StudyView | None = None
        self.content = QWidget()
        self.message_banner: Banner = Banner("Dismiss", lambda: self.message_banner.hide())
        self.job_status = JobStatusWidget(self.worker)
        self.statusBar().addWidget(self.job_status, 1)
        self.setCentralWidget(central_widget := QWidget())
        self._layout = QVBoxLayout(central_widget)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(0)
        self._layout.addWidget(self.message_banner)
        self._layout.addWidget(self.content, 1)
        # Qt recreates the native window when the first OpenGL widget is added, so add one before it is shown.
        QOpenGLWidget(self).hide()
        self.menus = MainMenus(
            self,
            self.files,
            self.preferences,
            get_study_view=lambda: self.study_view,
            set_preference=self.set_preference,
        )
        self.files.message_emitted.connect(self.message_banner.set_message)
        self.files.preview_opened.connect(self.show_content)
        self.files.study_opened.connect(self._show_study)
        self.files.study_closed.connect(self.show_start_page)
        self.resize(1280, 720)
        self.restoreGeometry(self.preferences.get_value("geometry", QByteArray()))
        self.show_start_page()
        QTimer.singleShot(50, self, self._load_engine)

    def _load_engine(self) -> None:
        self.worker.submit_job(Job("Starting", load_engine, lambda _: None, lambda _: None))

    def show_start_page(self) -> None:
        self.message_banner.hide()
        start_page = StartPage(
            self.preferences,
            prompt_open_directory=self.files.prompt_open_directory,
            prompt_open_files=self.files.prompt_open_files,
            open_paths=self.files.open_paths,
            open_sample=self.files.open_sample,
        )
        self.show_content(start_page)

    def _show_study(self, workspace: Workspace, first_step: Step) -> None:
        # Imported here because it loads the engine, which would delay the first paint of the window.
        from shapelearn_app.shell.study_view import StudyView

        workspace.message_emitted.connect(self.message_banner.set_message)
        workspace.preference_change_requested.connect(self.set_preference)
        workspace.changed.connect(self.refresh_title_and_menus)
        study_view = StudyView(workspace, first_step)
        self.show_content(study_view, study_view)

    def show_content(self, content: QWidget, study_view: StudyView | None = None) -> None:
        if self.study_view:
            self.study_view.release_resources()
        self._layout.replaceWidget(self.content, content)
        self.content.hide()
        self.content.deleteLater()
        self.content, self.study_view = content, study_view
        self.refresh_title_and_menus()

    def refresh_title_and_menus(self) -> None:
        title = "shapelearn"
        if self.study_view:
            path = self.study_view.workspace.study.path
            study_name = f"{path.stem} (unsaved)" if self.preferences.is_unsaved(path) else path.stem
            title = f"{study_name} – {title}"
        self.setWindowTitle(title.replace("[*]", "[*][*]"))
        self.menus.refresh_actions()

    def set_preference(self, key: str, value: object) -> None:
        """Store the display preference `key`, and apply it."""
        self.preferences.set_value(key, value)
        apply_theme(self.preferences.get_value("theme", ""))
        if self.study_view:
            self.study_view.apply_style()
        self.menus.refresh_actions()

    def event(self, event: QEvent) -> bool:
        if event.type() != QEvent.Type.UpdateRequest:
            return super().event(event)
        with self.worker.redraw_timer.measure_drawing():
            return super().event(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        event.acceptProposedAction()
        # Deferred, because opening may show a modal dialog and the drag source blocks until this returns.
        QTimer.singleShot(0, self, lambda: self.files.open_paths(paths))

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.files.close_study():
            event.ignore()
            return
        self.preferences.set_value("geometry", self.saveGeometry())
        self.worker.stop_thread()
