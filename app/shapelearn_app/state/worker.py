"""The worker thread, which runs the engine's long computations."""

import gc
import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from queue import SimpleQueue
from threading import Event
from typing import Any

from PySide6.QtCore import QCoreApplication, QEvent, QObject, QThread, QTimer, Signal

from shapelearn import Cancelled, ShapelearnError, Watcher, watched_by
from shapelearn.frontend import Stage, check_cancelled
from shapelearn_app.state.redraw_timer import RedrawTimer

_logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Job:
    """A call of `function` in the worker, followed by `on_success` or `on_failure` in the GUI thread."""

    title: str
    function: Callable[[], Any]
    on_success: Callable[[Any], None]
    on_failure: Callable[[BaseException], None]
    is_cancelled: bool = False
    is_paused: bool = False
    stage: str = ""
    """The label of the current stage. It is a `Stage` if the window acts on it."""
    fraction: float = 0.0
    finished_event: Event = field(default_factory=Event)


class Worker(QThread):
    """Executes jobs one at a time, in the order of submission."""

    changed = Signal()
    _job_finished = Signal(object, object, object)

    def __init__(self, parent: QObject, cluster_address: str | None = None) -> None:
        super().__init__(parent)
        self._cluster_address = cluster_address
        self.jobs: list[Job] = []
        self._queue: SimpleQueue[Job | None] = SimpleQueue()
        self._job_finished.connect(self._on_job_finished)
        self.redraw_timer = RedrawTimer(self)
        self.changed.connect(lambda: self.redraw_timer.set_running(bool(self.jobs)))
        # LAPACK overflows the default stack size.
        self.setStackSize(16 << 20)
        # Automatic garbage collection may run in any thread, and a widget destroyed in the worker crashes Qt.
        gc.disable()
        self._gc_timer = QTimer(self, interval=250)
        self._gc_timer.timeout.connect(_collect_garbage)
        self._gc_timer.start()
        self.start()

    def submit_job(self, job: Job) -> Job:
        """Queue `job`. After `stop_thread` it is dropped, because `cancel_and_wait` would block on it."""
        if self.isRunning():
            self.jobs.append(job)
            self._queue.put(job)
            self.changed.emit()
        return job

    def cancel_jobs(self) -> None:
        for job in self.jobs:
            job.is_cancelled = True

    def cancel_and_wait(self) -> None:
        """Cancel every job, wait until they finish, and call their callbacks."""
        while self.jobs:
            self.cancel_jobs()
            self.jobs[-1].finished_event.wait()
            QCoreApplication.sendPostedEvents(self, QEvent.Type.MetaCall)

    def stop_thread(self) -> None:
        self.cancel_and_wait()
        self._queue.put(None)
        self.wait()
        self._gc_timer.stop()
        gc.enable()

    def run(self) -> None:
        with ExitStack() as context:
            if self._cluster_address:
                from shapelearn import using_cluster

                context.enter_context(using_cluster(self._cluster_address))
            while job := self._queue.get():
                self._job_finished.emit(job, *self._execute_job(job))
                job.finished_event.set()

    def _execute_job(self, job: Job) -> tuple[Any, BaseException | None]:
        """Return (result, None) if `job` succeeds, and (None, error) if it raises."""

        def report_progress(stage: str, fraction: float) -> None:
            job.stage, job.fraction = stage, fraction
            # Compilation is reported under numba's lock, which the GUI thread needs to compile its kernels.
            while job.is_paused and not job.is_cancelled and stage is not Stage.COMPILING:
                self.msleep(20)

        try:
            with watched_by(Watcher(report_progress, lambda: job.is_cancelled)):
                check_cancelled()
                return job.function(), None
        except BaseException as error:
            # Even a library's `sys.exit` must not end the thread, or later jobs would never finish.
            if not isinstance(error, ShapelearnError | Cancelled):
                _logger.exception("Job %r raised an unexpected error", job.title)
            return None, error.with_traceback(None)

    def _on_job_finished(self, job: Job, result: Any, error: BaseException | None) -> None:
        self.jobs.remove(job)
        if error:
            job.on_failure(error)
        else:
            job.on_success(result)
        self.changed.emit()


def _collect_garbage() -> None:
    """Collect the oldest generation whose allocation count exceeds its threshold."""
    counts, thresholds = gc.get_count(), gc.get_threshold()
    if due_generations := [generation for generation in range(3) if counts[generation] > thresholds[generation]]:
        gc.collect(due_generations[-1])
