"""Measure the responsiveness of the window. It needs a display:

xvfb-run -s '-screen 0 1600x1000x24' python benchmarks/window.py [MEASURE...]
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QAbstractButton, QApplication

from shapelearn_app.main import create_application
from shapelearn_app.shell.main_window import MainWindow
from shapelearn_app.state.preferences import Preferences
from shapelearn_app.state.steps import Step

DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"
EXIT_ON_PAINT_SCRIPT = """
import os, sys
from shapelearn_app.main import main
from shapelearn_app.shell.status_bar import JobStatusWidget
JobStatusWidget.paintEvent = lambda *_: os._exit(0)
main()
"""


def wait_until(predicate: Callable[[], object]) -> None:
    loop, timer = QEventLoop(), QTimer(interval=5)
    timer.timeout.connect(lambda: predicate() and loop.quit())
    timer.start()
    loop.exec()
    timer.stop()


def wait_seconds(seconds: float) -> None:
    end_time = time.perf_counter() + seconds
    wait_until(lambda: time.perf_counter() > end_time)


def wait_until_idle(window: MainWindow) -> None:
    for _ in range(3):
        wait_until(lambda: window.study_view.is_idle if window.study_view else not window.worker.jobs)


def click_button(window: MainWindow, text: str) -> None:
    next(
        button
        for button in window.findChildren(QAbstractButton)
        if button.isVisible() and button.text().startswith(text)
    ).click()


def measure_seconds(function: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def open_study(window: MainWindow, study: object) -> None:
    window.files.open_paths([study.path])
    wait_until_idle(window)


def measure_startup(window: MainWindow, temporary_directory: Path) -> str:
    startup_seconds = [
        measure_seconds(lambda: subprocess.check_call([sys.executable, "-c", EXIT_ON_PAINT_SCRIPT], timeout=30))
        for _ in range(5)
    ]
    return f"the window is painted {median(startup_seconds):.2f} s after the command (median of 5)"


def count_vtk_as_drawing(window: MainWindow) -> None:
    """Count VTK's rendering on a resize as drawing time, once the worker has imported the canvas class."""
    canvas_class = getattr(sys.modules.get("shapelearn_app.views.canvas_3d"), "Canvas3D", None)
    if canvas_class and "paintGL" not in vars(canvas_class):
        for name in ("paintGL", "initializeGL"):
            setattr(canvas_class, name, window.worker.redraw_timer.measure_drawing()(getattr(canvas_class, name)))


class Tick(NamedTuple):
    seconds: float
    drawing_seconds: float
    stage: str


class LatencyRecorder:
    """Records the ticks of a timer. The intervals between them show how long the event loop was blocked."""

    def __init__(self) -> None:
        self.ticks: list[Tick] = []

    def record_tick(self, window: MainWindow) -> None:
        count_vtk_as_drawing(window)
        jobs = window.worker.jobs
        stage = (jobs[0].stage or jobs[0].title) if jobs else "idle"
        self.ticks.append(Tick(time.perf_counter(), window.worker.redraw_timer.drawing_seconds, stage))

    def format_longest(self) -> str:
        """Return the five longest intervals without their drawing time, and the longest with it."""
        intervals = [
            (end.seconds - start.seconds - (end.drawing_seconds - start.drawing_seconds), end.stage)
            for start, end in pairwise(self.ticks)
        ]
        descriptions = [f"{1000 * seconds:.0f} ms ({stage})" for seconds, stage in sorted(intervals, reverse=True)[:5]]
        max_interval = max(end.seconds - start.seconds for start, end in pairwise(self.ticks))
        return f"{', '.join(descriptions)}; with it, {1000 * max_interval:.0f} ms"


def measure_latency(window: MainWindow, temporary_directory: Path) -> str:
    """Measure event loop latency during a run. It must be first, because it includes the engine's imports."""
    recorder, timer = LatencyRecorder(), QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: recorder.record_tick(window))
    timer.start()
    window.files.open_paths([DATA_DIRECTORY / "hippocampus" / "labels"])
    wait_until_idle(window)
    click_button(window, "All of them")
    click_button(window, "Continue")
    wait_until_idle(window)
    click_button(window, "Build the model")
    wait_until(lambda: window.study_view and window.study_view.page.step is Step.EXPLORE)
    wait_until_idle(window)
    timer.stop()
    view = window.study_view
    view.workspace.study.save_as(temporary_directory / "hippocampi")
    step_seconds = []
    for value in range(-200, 200, 8):
        step_seconds.append(measure_seconds(lambda value=value: view.page.sliders.sliders[0].setValue(value)))
        wait_seconds(0.01)
    window.files._release_lock(discard=True)
    return (
        f"the longest, outside rendering, while 200 hippocampi load and optimise: {recorder.format_longest()}; "
        f"a slider step takes {1000 * median(step_seconds):.1f} ms (worst {1000 * max(step_seconds):.1f}) "
        "before the render"
    )


def measure_cancellation(window: MainWindow, temporary_directory: Path) -> str:
    from shapelearn import prepare

    study, delays = (
        prepare(DATA_DIRECTORY / "hippocampus" / "labels", temporary_directory / "stopped", labels=(1, 2)),
        [],
    )
    window.files.open_paths([study.path])
    wait_until(lambda: window.study_view)
    workspace = window.study_view.workspace
    # Each attempt runs for longer, so that every stage is cancelled at least once.
    for attempt in range(100):
        window.study_view.build_model()
        wait_seconds(0.3 + 0.25 * attempt)
        if not workspace.run_job:
            break
        stage = window.worker.jobs[0].stage
        delays.append(
            (measure_seconds(lambda: (window.worker.cancel_jobs(), wait_until(lambda: not workspace.run_job))), stage)
        )
    (max_delay, slowest_stage), stages = max(delays), sorted({str(stage) for _, stage in delays})
    return f"{len(delays)} stops in {stages}: the slowest took {max_delay:.2f} s, in {slowest_stage}"


def measure_display_overhead(window: MainWindow, temporary_directory: Path) -> str:
    from shapelearn import prepare

    lines = []
    for name, options in (("hands/outlines", {}), ("femurs/meshes", {}), ("hippocampus/labels", {"labels": (1, 2)})):
        open_study(
            window, prepare(DATA_DIRECTORY / name, temporary_directory / name.split("/")[0], overwrite=True, **options)
        )
        view, headless_seconds, displayed_seconds = window.study_view, [], []
        view.build_model()
        wait_until_idle(window)
        for _ in range(3):
            headless_seconds.append(measure_seconds(lambda view=view: view.workspace.study.run(restart=True)))
            view.workspace.retry_cancelled_requests()
            wait_until_idle(window)
            view.workspace.start_run(restart=True)
            displayed_seconds.append(measure_seconds(lambda view=view: wait_until(lambda: not view.workspace.run_job)))
            wait_until_idle(window)
        overhead = median(displayed_seconds) / median(headless_seconds) - 1
        lines.append(f"{name} {median(headless_seconds):.2f} s headless, {overhead:+.0%} with the live display")
    return "; ".join(lines)


def measure_large_table(window: MainWindow, temporary_directory: Path) -> str:
    from shapelearn import Cohort, load_cohort, prepare

    lines = []
    for name in ("hands/outlines", "hippocampus/meshes"):
        shapes = [subject.shape for subject in load_cohort([DATA_DIRECTORY / name]).subjects]
        cohort = Cohort.of({f"shape_{shape_index}": shapes[shape_index % len(shapes)] for shape_index in range(2000)})
        window.files.open_paths([prepare(cohort, temporary_directory / "large", overwrite=True).path])
        wait_until(lambda: window.study_view and window.worker.jobs)
        wait_seconds(1)
        page, scroll_seconds, edit_seconds = window.study_view.page, [], []
        for row in range(0, 300, 3):
            page.table.verticalScrollBar().setValue(row)
            scroll_seconds.append(measure_seconds(page.table.viewport().grab))
        for row in range(20):
            index, unchecked = page.model.index(row, 0), Qt.CheckState.Unchecked.value
            edit_seconds.append(
                measure_seconds(
                    lambda index_to_edit=index, page=page, check_state=unchecked: (
                        page.model.setData(index_to_edit, check_state, Qt.ItemDataRole.CheckStateRole),
                        QApplication.processEvents(),
                    )
                )
            )
        sort_seconds = measure_seconds(lambda page=page: page.table.sortByColumn(1, Qt.SortOrder.AscendingOrder))
        lines.append(
            f"2,000 of {name}: a scroll step {1000 * median(scroll_seconds):.0f} ms "
            f"(worst {1000 * max(scroll_seconds):.0f}), "
            f"an edit saved and shown {1000 * median(edit_seconds):.0f} ms (worst {1000 * max(edit_seconds):.0f}), "
            f"a sort {1000 * sort_seconds:.0f} ms"
        )
        window.files.close_study()
    return "; ".join(lines)


def main() -> None:
    if not DATA_DIRECTORY.is_dir():
        sys.exit(f"Skipped: the data is not in {DATA_DIRECTORY}.")
    measures = {
        "stalls": measure_latency,
        "opening": measure_startup,
        "stopping": measure_cancellation,
        "live_display": measure_display_overhead,
        "large_table": measure_large_table,
    }
    create_application()
    with tempfile.TemporaryDirectory() as temporary_directory:
        window = MainWindow(Preferences(Path(temporary_directory)))
        window.show()
        for name in sys.argv[1:] or measures:
            print(f"{name}: {measures[name](window, Path(temporary_directory))}", flush=True)
            window.files.close_study()
        window.close()


if __name__ == "__main__":
    main()
