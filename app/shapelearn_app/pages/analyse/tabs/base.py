"""Base classes of the tabs: a form that builds a request, computes it in the worker and draws the result."""

from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from PySide6.QtWidgets import QWidget

from shapelearn import AnalysisResult, Cancelled, Result, write_files
from shapelearn.frontend import Array, get_length_unit
from shapelearn_app.pages.analyse.outcome_cache import OutcomeCache, TaskOutcome, TaskRequest
from shapelearn_app.pages.analyse.result_text import ResultText
from shapelearn_app.pages.common.overwrite_prompt import write_with_overwrite_prompt
from shapelearn_app.state.worker import Job
from shapelearn_app.state.workspace import Workspace
from shapelearn_app.views.picking import PickResult
from shapelearn_app.views.scene import Scene
from shapelearn_app.widgets import dialogs
from shapelearn_app.widgets.controls import FormWidget, create_button
from shapelearn_app.widgets.text import format_error


class Task[Value](FormWidget):
    """One tab. A result is shown only while its request matches the controls and its cache key matches the study."""

    title: ClassVar[str]
    description: ClassVar[str]
    start_label: ClassVar[str]
    requires_cells: ClassVar[bool] = False
    """Whether the tab is hidden for a method whose points have no connectivity."""
    is_hypothesis_test: ClassVar[bool] = False
    """Whether the Report tab quotes its results' main finding, and counts them to warn of selective reporting."""
    model_result: Result
    rotation: Array
    length_unit: str
    """The current model, its display rotation and its unit. `refresh_controls` sets them."""

    def __init__(self, workspace: Workspace, show_scene: Callable[[Scene], None]) -> None:
        super().__init__()
        self.workspace, self.study, self.show_scene = workspace, workspace.study, show_scene
        self.figures: QWidget | None = None
        self.job: Job | None = None
        self.cache = OutcomeCache[Value](self._get_cache_key)
        self.input_form, self.display_form = FormWidget(), FormWidget()
        self.start_button = create_button(self.start_label, self._on_start_clicked, self.description, role="primary")
        self.add_rows(self.input_form, self.start_button, self.display_form)
        self.add_controls()

    def add_controls(self) -> None:
        """Populate `input_form` and `display_form`, and create `figures` if the tab has any."""

    def refresh_options(self) -> None:
        """Update the controls' options from the study."""

    def get_blocking_reason(self) -> str:
        """Return why the request cannot be submitted yet, or an empty string."""
        return ""

    def prepare_request(self) -> bool:
        """Collect any input that the controls lack, such as a path. Return False if the user cancels."""
        return True

    def build_request(self) -> TaskRequest:
        """Return the controls' values as plain data."""
        return {}

    def get_dependencies(self, request: TaskRequest) -> object:
        """Return the study's data, other than the model, that `request` reads. The worker thread also calls this."""
        return None

    def compute_result(self, request: TaskRequest) -> Value:
        """Return the result of `request`. This runs in the worker thread, so it must not access a widget."""
        raise NotImplementedError

    def get_display_state(self) -> object:
        """Return the values of the controls that affect the drawing but not the result."""
        return None

    def draw_result(self, result: Value, /) -> ResultText:
        """Draw the scene and the figures of `result`, and return its text."""
        raise NotImplementedError

    def draw_placeholder(self, message: str) -> ResultText | None:
        """Show `message` while there is no result, and return any text to show with it."""
        self.show_scene(Scene(message=message))
        return None

    def describe_error(self, error: BaseException) -> ResultText:
        return ResultText("Error", [format_error(error)], is_error=True)

    def list_report_results(self) -> list[AnalysisResult]:
        """Return the results that the Report tab lists."""
        return []

    def advance_shape(self, step: int) -> None:
        """Move by `step` shapes or pages, if the result has several."""

    def on_shape_clicked(self, pick: PickResult) -> None:
        """Handle a click on a shape in the view."""

    def on_controls_changed(self, *_: object) -> None:
        self.workspace.changed.emit()

    @property
    def outcome(self) -> TaskOutcome[Value] | None:
        """The valid outcome of the controls' request."""
        return self.cache.find_outcome(self.build_request())

    @property
    def current_result(self) -> Value | None:
        outcome = self.outcome
        return outcome.value if outcome else None

    def refresh_controls(self, model_result: Result) -> None:
        if model_result is not getattr(self, "model_result", None):
            self.model_result = model_result
            self.rotation = self.workspace.compute_model_rotation(model_result)
            self.length_unit = get_length_unit(self.study)
        self.refresh_options()
        self.start_button.setEnabled(not self.job and not self.get_blocking_reason())
        self.form_layout.setRowVisible(self.display_form, self.current_result is not None)

    def get_placeholder_message(self) -> str:
        if self.job:
            return "Computing… To cancel, press Stop in the status bar."
        if reason := self.get_blocking_reason():
            return f"{self.description}\n\n{reason}"
        if self.outcome or not self.cache.has_values:
            return self.description
        cause = "options" if self.cache.is_latest_valid else "model or the data"
        return f"The {cause} have changed, so the last result is hidden.\nPress “{self.start_button.text()}” to update."

    def draw_outcome(self) -> ResultText | None:
        """Draw the current result or the placeholder, and return the text to show under it."""
        outcome = self.outcome
        if outcome and outcome.value is not None:
            return self.draw_result(outcome.value)
        placeholder_text = self.draw_placeholder(self.get_placeholder_message())
        if outcome and outcome.error:
            return self.describe_error(outcome.error)
        return placeholder_text

    def start_job(self) -> None:
        """Compute the controls' request in the worker, unless a job is already running."""
        if self.job:
            return
        request = self.build_request()
        cache_key = self._get_cache_key(request)

        def compute_value() -> Value:
            # The study may be edited while the job is queued.
            if self._get_cache_key(request) != cache_key:
                raise Cancelled
            return self.compute_result(request)

        def on_finished(value: Value | None, error: BaseException | None = None) -> None:
            self.job = None
            if not isinstance(error, Cancelled):
                self.cache.add_outcome(TaskOutcome(request, cache_key, value, error))

        # The request's input files may have changed since it was last computed.
        self.cache.remove_outcomes(request)
        job = Job(self.title, compute_value, on_finished, lambda error: on_finished(None, error))
        self.job = self.workspace.worker.submit_job(job)

    def ask_directory(self, title: str) -> Path | None:
        return dialogs.ask_directory(self, self.workspace.preferences, title)

    def ask_file(self, title: str) -> Path | None:
        return dialogs.ask_file(self, self.workspace.preferences, title)

    def _get_cache_key(self, request: TaskRequest) -> object:
        return self.study.find_latest_run(), self.study.removes_size, self.study.names, self.get_dependencies(request)

    def _on_start_clicked(self) -> None:
        if self.prepare_request():
            self.start_job()


class AnalysisTask[Value: AnalysisResult](Task[Value]):
    """A tab whose result provides its own text, files and report section.

    A subclass needs `title`, `description`, `start_label` and `compute_result`; the other methods have defaults.
    """

    save_label: ClassVar[str] = "Save tables…"
    is_reportable: ClassVar[bool] = True
    """Whether the Report tab lists its latest valid result."""

    def __init__(self, workspace: Workspace, show_scene: Callable[[Scene], None]) -> None:
        super().__init__(workspace, show_scene)
        tooltip = "Write the result to a folder, as files that spreadsheets and other programs can read."
        self.display_form.add_rows(create_button(self.save_label, self._save_result, tooltip))

    def draw_result(self, result: Value, /) -> ResultText:
        self.show_scene(Scene())
        return ResultText.from_result(result)

    def list_report_results(self) -> list[AnalysisResult]:
        return list(self.cache.list_valid_values()[-1:]) if self.is_reportable else []

    def _save_result(self) -> None:
        result = self.current_result
        if result is None:
            return
        if directory := self.ask_directory("Save to a folder"):
            write_with_overwrite_prompt(
                self,
                self.workspace,
                directory,
                lambda overwrite: write_files(result.build_files(), directory, overwrite, self.study),
            )
