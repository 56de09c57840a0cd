"""Progress on standard error, and Ctrl-C as a request to stop."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event

import typer

from shapelearn.compute.progress import Cancelled, Watcher, watched_by

INTERRUPTED_EXIT_CODE = 130


@contextmanager
def enter_command_context(threads: int | None = None, cluster: str | None = None) -> Iterator[None]:
    """Show progress, and let Ctrl-C cancel the work at its next checkpoint. A second Ctrl-C does not wait."""
    stop_event = Event()

    def on_interrupt(*_: object) -> None:
        stop_event.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    previous_handler = signal.signal(signal.SIGINT, on_interrupt)
    try:
        from shapelearn.compute.cluster import using_cluster
        from shapelearn.compute.threads import using_threads

        with (
            _show_progress() as report_stage,
            watched_by(Watcher(report_stage, stop_event.is_set)),
            using_threads(threads),
            using_cluster(cluster),
        ):
            yield
        from shapelearn.study.storage.store import record_pending_inputs

        record_pending_inputs()
    except Cancelled:
        raise typer.Exit(INTERRUPTED_EXIT_CODE) from None
    finally:
        signal.signal(signal.SIGINT, previous_handler)


@contextmanager
def _show_progress() -> Iterator[Callable[[str, float], None]]:
    """Yield a callback that draws a bar on a terminal, or else writes one line for each stage."""
    if not sys.stderr.isatty():
        logged_stages = set()

        def log_stage(stage: str, fraction: float) -> None:
            if stage not in logged_stages:
                logged_stages.add(stage)
                typer.echo(f"{stage}...", err=True)

        yield log_stage
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = "{task.description:<24}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("Starting", total=1.0001)
        yield lambda stage, fraction: progress.update(task, description=stage, completed=fraction)
