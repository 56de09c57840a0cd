"""The status bar: the progress of the worker's current job, and a button that cancels it."""

from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QWidget

from shapelearn_app.state.worker import Job, Worker
from shapelearn_app.widgets.controls import create_button, create_label


class JobStatusWidget(QWidget):
    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self._worker = worker
        self.status_label = create_label(role="hint")
        self.status_label.setWordWrap(False)
        self._progress_bar = QProgressBar(maximum=1000, textVisible=False)
        self._progress_bar.setMaximumWidth(220)
        self.stop_button = create_button(
            "Stop", worker.cancel_jobs, "Cancel the computation. Its progress so far is kept."
        )
        layout = QHBoxLayout(self)
        layout.setContentsMargins(8, 0, 0, 0)
        layout.addWidget(self.status_label, 1)
        layout.addWidget(self._progress_bar)
        layout.addWidget(self.stop_button)
        self.setMinimumHeight(self.fontMetrics().height() + 8)
        worker.redraw_timer.redraw_due.connect(self._refresh_status)
        worker.changed.connect(self._clear_if_idle)
        self._refresh_status()

    def _clear_if_idle(self) -> None:
        if not self._worker.jobs:
            self._refresh_status()

    def _refresh_status(self) -> None:
        job = self._worker.jobs[0] if self._worker.jobs else None
        self._progress_bar.setVisible(bool(job))
        self.stop_button.setVisible(bool(job))
        if job:
            self._progress_bar.setValue(round(1000 * job.fraction))
        self.status_label.setText(_format_job_status(job) if job else "")


def _format_job_status(job: Job) -> str:
    if job.is_cancelled:
        return "Stopping…"
    return "Paused" if job.is_paused else f"{job.stage or job.title}…"
