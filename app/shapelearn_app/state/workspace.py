"""An open study, its selection state, and the cached results that the pages display."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from shapelearn import Cancelled, MixedChiralityError, Result, ShapelearnError, Study
from shapelearn.frontend import (
    Array,
    DisplayAlignment,
    Run,
    RunProgress,
    compute_display_alignment,
    compute_display_rotation,
    format_truncated_list,
)
from shapelearn_app.state.preferences import Preferences
from shapelearn_app.state.steps import Step
from shapelearn_app.state.worker import Job, Worker
from shapelearn_app.views.images import is_in_pixels
from shapelearn_app.widgets.text import format_error

_LOCK_TIMEOUT_SECONDS = 2


@dataclass(frozen=True, eq=False)
class RequestId:
    """Identifies, by object identity, one entry of the workspace's cache. `title` is shown while it is computed."""

    title: str


MODEL_REQUEST = RequestId("Preparing the model")
ALIGNMENT_REQUEST = RequestId("Aligning")
_BASELINES_REQUEST = RequestId("Measuring the equal-spacing baseline")


@dataclass(eq=False)
class _CachedRequest:
    key: object
    job: Job | None = None
    value: Any = None
    error: BaseException | None = None


def _find_outliers(result: Result) -> Result:
    """Fill the cache of `result.outliers` in the worker, so that reading it never blocks the GUI thread."""
    _ = result.outliers
    return result


class Workspace(QObject):
    """The state that the pages share. It emits `changed` whenever they must refresh."""

    changed = Signal()
    message_emitted = Signal(str, bool)
    """A message for the user, and whether it is an error or warning."""
    step_requested = Signal(Step)
    preference_change_requested = Signal(str, object)
    mixed_chirality_found = Signal(object, object)
    """A `MixedChiralityError`, and a function that restarts the run after the error is resolved."""

    def __init__(self, study: Study, worker: Worker, preferences: Preferences) -> None:
        super().__init__()
        self.study, self.worker, self.preferences = study, worker, preferences
        self.selected_subject = study.names[0]
        self.is_in_pixels = all(map(is_in_pixels, study.inputs.values()))
        self.part_visibility = (True,) * len(study.parts)
        self.selected_run_number: int | None = None
        """The number of the run to display, or None for the latest."""
        self.run_job: Job | None = None
        self.run_progress: RunProgress | None = None
        self._requests: dict[RequestId, _CachedRequest] = {}
        self._alignment: DisplayAlignment | None = None
        self._mirrored_at_alignment = study.sides.mirrored

    @property
    def y_down(self) -> bool:
        return self.is_in_pixels or bool(self.preferences.get_value("y_down", False))

    def apply_edit(self, edit_method: Callable[..., object], *arguments: Any, **options: Any) -> bool:
        """Call `edit_method` under the study's lock. If it fails, emit its message and return False."""
        # Adding shapes holds the lock for its whole transaction, and waiting for it would block the GUI thread.
        if not self.study.editor.lock.acquire(timeout=_LOCK_TIMEOUT_SECONDS):
            self.message_emitted.emit("Another edit of the study is in progress. Try again when it finishes.", True)
            return False
        try:
            edit_method(*arguments, **options)
        except ShapelearnError as error:
            self.message_emitted.emit(format_error(error), True)
            return False
        finally:
            self.study.editor.lock.release()
            self.retry_cancelled_requests()
        return True

    def read_columns(self, path: Path) -> None:
        self.apply_edit(lambda: self.message_emitted.emit(str(self.study.columns.read(path)), False))

    def select_subject(self, subject_name: str) -> None:
        if subject_name != self.selected_subject:
            self.selected_subject = subject_name
            self.changed.emit()

    def set_part_visible(self, part_index: int, is_visible: bool) -> None:
        """Show or hide the part at `part_index`. The last visible part cannot be hidden."""
        visibility = (*self.part_visibility[:part_index], is_visible, *self.part_visibility[part_index + 1 :])
        self.part_visibility = visibility if any(visibility) else self.part_visibility
        self.changed.emit()

    def select_run(self, run_number: int | None) -> None:
        self.selected_run_number = run_number
        self.changed.emit()

    def submit_job[Value](self, title: str, function: Callable[[], Value], on_success: Callable[[Value], None]) -> Job:
        """Run `function` in the worker, and pass its result to `on_success`. Errors are shown to the user."""
        return self.worker.submit_job(Job(title, function, on_success, self._report_error))

    def _report_error(self, error: BaseException) -> None:
        if not isinstance(error, Cancelled):
            self.message_emitted.emit(format_error(error), True)

    def request_result[Value](self, request_id: RequestId, key: object, function: Callable[[], Value]) -> Value | None:
        """Return the cached result of `function` for `key`.

        If there is none, submit `function` to the worker and return None; the pages refresh when it finishes.
        A pending job for `request_id` with a different key is cancelled.
        """
        previous = self._requests.get(request_id)
        if previous and previous.key == key:
            return previous.value
        if previous and previous.job:
            previous.job.is_cancelled = True
        request = self._requests[request_id] = _CachedRequest(key)

        def on_success(value: Value) -> None:
            request.value = value

        def on_failure(error: BaseException) -> None:
            request.error = error

        request.job = self.worker.submit_job(Job(request_id.title, function, on_success, on_failure))
        return None

    def get_pending_message(self, request_id: RequestId) -> str:
        """Return the error of the request `request_id`, or a progress message while it is pending."""
        request = self._requests.get(request_id)
        if request and request.error:
            return format_error(request.error)
        return "This will be shown when the run ends." if self.run_job else f"{request_id.title}…"

    def retry_cancelled_requests(self) -> None:
        """Drop the cancelled requests from the cache, so that they are resubmitted, and emit `changed`."""
        self._requests = {
            request_id: request
            for request_id, request in self._requests.items()
            if not isinstance(request.error, Cancelled)
        }
        self.changed.emit()

    def start_run(self, method: str | None = None, restart: bool = False, next_step: Step | None = None) -> None:
        """Run the optimiser in the worker, and request `next_step` if it finishes."""
        if self.run_job:
            return

        def on_progress(progress: RunProgress) -> None:
            self.run_progress = progress

        def clear_run() -> None:
            self.run_job = self.run_progress = None

        def on_success(result: Result) -> None:
            clear_run()
            self._report_run_warnings(result)
            if next_step:
                self.step_requested.emit(next_step)

        def on_failure(error: BaseException) -> None:
            clear_run()
            if isinstance(error, MixedChiralityError):
                self.mixed_chirality_found.emit(error, lambda: self.start_run(method, restart, next_step))
            else:
                self._report_error(error)

        self.selected_run_number = None
        self.retry_cancelled_requests()
        self.request_baselines()
        self.run_job = self.worker.submit_job(
            Job(
                "Building the model",
                lambda: _find_outliers(self.study.run(method, restart, on_progress)),
                on_success,
                on_failure,
            )
        )

    def _report_run_warnings(self, result: Result) -> None:
        state = self.study.state
        lines = [
            *result.correspondence.warnings,
            *(f"Excluded {name}: {defect}." for name, defect in state.defects.items() if name in state.excluded),
            *(f"Check {name}: {description}." for name, description in result.outliers.items()),
        ]
        if lines:
            self.message_emitted.emit(format_truncated_list(lines, "\n"), True)

    def set_paused(self, is_paused: bool) -> None:
        if self.run_job:
            self.run_job.is_paused = is_paused
            self.changed.emit()

    def request_baselines(self) -> dict[str, float] | None:
        return self.request_result(
            _BASELINES_REQUEST,
            (self.study.get_run_config().alignment_key, self.study.method.has_cells),
            self.study.estimate_baselines,
        )

    @property
    def displayed_run(self) -> Run | None:
        """The selected run, else the run of the current settings, else the most recent run."""
        selected_runs = (run for run in self.study.runs if run.number == self.selected_run_number)
        return next(selected_runs, None) or self.study.find_latest_run() or self.study.last_run

    def request_displayed_result(self) -> Result | None:
        return self.request_run_result(run) if (run := self.displayed_run) else None

    def request_run_result(self, run: Run) -> Result | None:
        key = run, self.study.removes_size
        return self.request_result(MODEL_REQUEST, key, lambda: _find_outliers(self.study.result(run)))

    def request_alignment(self) -> DisplayAlignment | None:
        """Return the alignment of the included shapes, or None while it is being computed."""
        key = self.study.get_run_config().alignment_key, self.study.find_latest_run()
        alignment = self.request_result(ALIGNMENT_REQUEST, key, lambda: compute_display_alignment(self.study))
        if alignment:
            self._alignment, self._mirrored_at_alignment = alignment, self.study.sides.mirrored
        return alignment

    def get_subject_rotation(self, name: str) -> Array:
        """Return the display rotation (dim, dim) of the subject `name`, from the most recent alignment."""
        if self._alignment and name in self._alignment.rotations:
            return self._alignment.rotations[name]
        return compute_display_rotation(self.study.subjects[name].shape.points)

    def compute_model_rotation(self, result: Result) -> Array:
        """Return the display rotation (dim, dim) that orients the model of `result` like the subjects."""
        return compute_display_rotation(self.study.get_run_subjects(result.run)[result.run.reference].shape.points)

    def request_display_alignment(self) -> DisplayAlignment | None:
        """Return the previous alignment unless the mirroring changed, so that edits do not rotate the views."""
        if self._alignment and self._mirrored_at_alignment == self.study.sides.mirrored:
            return self._alignment
        return self.request_alignment()
