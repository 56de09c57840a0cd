"""Progress reporting and cancellation of long computations."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import StrEnum
from threading import Lock

_TYPICAL_KERNEL_COUNT = 45
_count_lock = Lock()
_compiled_count = _reported_count = 0


class Stage(StrEnum):
    """The stages that a front end recognises. The value is the label to show; compare the members, not the labels."""

    MAPPING_SURFACES = "Mapping the surfaces"
    PREPARING_SURFACES = "Preparing surfaces"
    CHOOSING_REFERENCE = "Choosing the reference"
    ALIGNING = "Aligning"
    OPTIMISING = "Optimising"
    COMPILING = "Compiling (first run only)"


class Cancelled(Exception):
    """Raised when `Watcher.wants_stop` returns True. Results that were already stored are kept."""


@dataclass(frozen=True)
class Watcher:
    """Callbacks for progress and cancellation. Both are called on the thread that entered `watched_by`.

    Parameters
    ----------
    report : callable, optional
        Called as ``report(stage, fraction)``, with the label of the current stage and its progress from 0 to 1.
    wants_stop : callable, optional
        Polled without arguments. If it returns True, the computation raises `Cancelled`.
    """

    report: Callable[[str, float], None] = lambda stage, fraction: None
    wants_stop: Callable[[], bool] = lambda: False


_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watched_by(watcher: Watcher | None) -> Iterator[None]:
    """Report progress to `watcher`, and let it cancel computations, within the context.

    Parameters
    ----------
    watcher : Watcher or None
        The callbacks. None disables those of an enclosing context.
    """
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def check_cancelled() -> None:
    """Raise `Cancelled` if the current watcher requests it."""
    watcher = _watcher.get()
    if watcher and watcher.wants_stop():
        raise Cancelled


def record_compilation() -> None:
    """Count one kernel compilation, and report it. Any thread may call this."""
    global _compiled_count
    with _count_lock:
        _compiled_count += 1
    report_compilation()


def report_compilation() -> None:
    """Report the compilations counted since the last report, so that a first run does not appear to hang."""
    global _reported_count
    watcher = _watcher.get()
    if watcher is None:
        return
    with _count_lock:
        previous_count, count = _reported_count, _compiled_count
        _reported_count = count
    if count > previous_count:
        watcher.report(Stage.COMPILING, count / max(_TYPICAL_KERNEL_COUNT, count + 1))


def report_progress(stage: str, fraction: float) -> None:
    """Report that `fraction` of `stage` is complete, and raise `Cancelled` if the watcher requests it."""
    if watcher := _watcher.get():
        watcher.report(stage, fraction)
    check_cancelled()


def iterate_with_progress[Item](stage: str, items: Collection[Item]) -> Iterator[Item]:
    """Yield `items`, reporting progress under `stage` before each."""
    for index, item in enumerate(items):
        report_progress(stage, index / len(items))
        yield item
