"""Opening, saving and closing of studies. An unsaved study is stored in a temporary file, so it can be recovered."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QEventLoop, QLockFile, QObject, Signal
from PySide6.QtWidgets import QMainWindow

from shapelearn import Cancelled
from shapelearn_app.pages.start.import_preview import CohortSource, PreviewPage
from shapelearn_app.preload import load_engine, load_views
from shapelearn_app.state.preferences import STUDY_SUFFIX, Preferences
from shapelearn_app.state.steps import Step
from shapelearn_app.state.worker import Job, Worker
from shapelearn_app.widgets import dialogs
from shapelearn_app.widgets.dialogs import StandardButton
from shapelearn_app.widgets.text import format_error

if TYPE_CHECKING:
    from shapelearn import Cohort, Study
    from shapelearn_app.state.workspace import Workspace

_IN_USE_MESSAGE = "{} is open in another window. Close it there first."


class StudyFileController(QObject):
    """Owns the open study's file and lock. Its signals tell the main window what to display."""

    message_emitted = Signal(str, bool)
    preview_opened = Signal(object)
    """The `PreviewPage` to display."""
    study_opened = Signal(object, object)
    """The new `Workspace`, and the `Step` to display first."""
    study_closed = Signal()

    def __init__(self, window: QMainWindow, worker: Worker, preferences: Preferences) -> None:
        super().__init__(window)
        self._window, self._worker, self._preferences = window, worker, preferences
        self._workspace: Workspace | None = None
        self._preview_page: PreviewPage | None = None
        self._unsaved_path: Path | None = None
        self._lock: QLockFile | None = None

    def prompt_open_directory(self) -> None:
        if directory := dialogs.ask_directory(self._window, self._preferences, "Open a folder of shapes"):
            self.open_paths([directory])

    def prompt_open_files(self) -> None:
        name_filter = f"Studies and shapes (*);;Studies (*{STUDY_SUFFIX})"
        if paths := dialogs.ask_files(self._window, self._preferences, "Open a study or shape files", name_filter):
            self.open_paths(paths)

    def open_paths(self, paths: list[Path]) -> None:
        """Open `paths` if it is one study file, and otherwise preview the shapes in them."""
        if not self.close_study():
            return
        first_path = paths[0].absolute()
        if not self._preferences.is_unsaved(first_path):
            self._preferences.set_value("folder", str(first_path.parent))

        def read_study() -> Study | None:
            load_engine()
            from shapelearn import Study
            from shapelearn.frontend import is_study

            if len(paths) == 1 and (is_study(first_path) or first_path.suffix == STUDY_SUFFIX):
                return _preload_study(Study.open(first_path))
            return None

        def on_success(study: Study | None) -> None:
            if study:
                self._show_study(study, should_build=False)
            else:
                title = first_path.name if first_path.is_dir() else first_path.parent.name
                self._show_preview(CohortSource(title, paths))

        self._submit_job("Opening", read_study, on_success)

    def open_sample(self, name: str, build_immediately: bool = False) -> None:
        if self.close_study():
            self._show_preview(CohortSource(name, sample=name), build_immediately)

    def _show_preview(self, source: CohortSource, build_immediately: bool = False) -> None:
        def on_accept(cohort: Cohort, should_build: bool) -> None:
            def create_study() -> Study:
                from shapelearn import Study

                path = self._preferences.create_unsaved_path(source.title or "untitled")
                return _preload_study(Study.create(cohort, path))

            self._submit_job("Creating the study", create_study, lambda study: self._show_study(study, should_build))

        self._preview_page = PreviewPage(source, self._worker, on_accept, self.close_study, build_immediately)
        self.preview_opened.emit(self._preview_page)

    def _submit_job(self, title: str, function: Callable[[], object], on_success: Callable[..., None]) -> None:
        def on_failure(error: BaseException) -> None:
            if not isinstance(error, Cancelled):
                self.message_emitted.emit(format_error(error), True)
            if self._preview_page:
                self._preview_page.setEnabled(True)

        self._worker.submit_job(Job(title, function, on_success, on_failure))

    def _show_study(self, study: Study, should_build: bool) -> None:
        from shapelearn_app.state.workspace import Workspace

        lock = self._preferences.acquire_lock(study.path)
        if not lock:
            self.message_emitted.emit(_IN_USE_MESSAGE.format(study.path.name), True)
            return
        self._retain_lock(study.path, lock)
        self._workspace, self._preview_page = Workspace(study, self._worker, self._preferences), None
        run = study.find_latest_run()
        if run and run.finished:
            first_step = Step.EXPLORE
        elif run or should_build:
            first_step = Step.OPTIMISE
        else:
            first_step = Step.DATA
        self.study_opened.emit(self._workspace, first_step)
        # The run starts last, because creating the page while the worker is busy would block the GUI thread.
        if should_build:
            self._workspace.start_run(next_step=Step.EXPLORE)

    def save_study(self) -> None:
        if self._unsaved_path:
            self.save_study_as()
        else:
            self._window.statusBar().showMessage("Every change is saved automatically.", 4000)

    def save_study_as(self) -> None:
        """Ask for a path and copy the study there. A run is cancelled for the copy, and then resumed."""
        workspace = self._workspace
        if workspace and (path := self._ask_study_path(workspace.study)):
            was_running = bool(workspace.run_job and not workspace.run_job.is_paused)
            if self._move_study(workspace.study, path) and was_running:
                workspace.start_run()
            workspace.retry_cancelled_requests()

    def _ask_study_path(self, study: Study) -> Path | None:
        return dialogs.ask_output_path(
            self._window, self._preferences, "Save the study", f"{study.path.stem}{STUDY_SUFFIX}", "Studies"
        )

    def _move_study(self, study: Study, path: Path) -> bool:
        """Save `study` to `path` in the worker, and return whether that succeeded. User input is blocked meanwhile."""
        self._worker.cancel_and_wait()
        if path.resolve() == study.path:
            return True
        lock = self._preferences.acquire_lock(path)
        if not lock:
            self.message_emitted.emit(_IN_USE_MESSAGE.format(path.name), True)
            return False
        event_loop, errors = QEventLoop(), list[BaseException]()

        def on_failure(error: BaseException) -> None:
            errors.append(error)
            event_loop.quit()

        self._worker.submit_job(
            Job("Saving", lambda: study.save_as(path, overwrite=True), lambda _: event_loop.quit(), on_failure)
        )
        event_loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        if errors:
            lock.unlock()
            self.message_emitted.emit(format_error(errors[0]), True)
            return False
        self._release_lock(discard=not self._preferences.is_unsaved(study.path))
        self._retain_lock(study.path, lock)
        return True

    def close_study(self) -> bool:
        """Close the study or the preview. Return False if the user cancels, or if saving fails."""
        if self._workspace and self._unsaved_path and not self._save_or_discard(self._workspace.study):
            return False
        prompted_path = self._unsaved_path
        self._worker.cancel_and_wait()
        if self._workspace:
            self._workspace.study.record_inputs()
        # The user was not asked about a study that finished opening during the wait, so it stays recoverable.
        self._release_lock(discard=self._unsaved_path is prompted_path)
        self._workspace = self._preview_page = None
        self.study_closed.emit()
        return True

    def _save_or_discard(self, study: Study) -> bool:
        """Ask whether to save the unsaved `study`, and return True if it was saved or may be discarded."""
        text = f"“{study.path.stem}” has not been saved. Save it?"
        buttons = StandardButton.Save | StandardButton.Discard | StandardButton.Cancel
        with dialogs.create_question_box(self._window, "Close the study", text, buttons) as message_box:
            clicked_button = message_box.exec()
        if clicked_button != StandardButton.Save:
            return clicked_button == StandardButton.Discard
        path = self._ask_study_path(study)
        return path is not None and self._move_study(study, path)

    def _retain_lock(self, path: Path, lock: QLockFile) -> None:
        self._lock = lock
        if self._preferences.is_unsaved(path):
            self._unsaved_path = path
        else:
            self._preferences.add_recent_study(path)

    def _release_lock(self, discard: bool) -> None:
        """Unlock the study and, if `discard` is True and it is unsaved, delete its file."""
        if self._lock:
            self._lock.unlock()
        if self._unsaved_path and discard:
            shutil.rmtree(self._unsaved_path.parent, ignore_errors=True)
        self._lock = self._unsaved_path = None


def _preload_study(study: Study) -> Study:
    """Load the views and the subjects of `study` in the worker, so that the GUI thread does not block on them."""
    load_views(study.dim)
    _ = study.subjects
    return study
