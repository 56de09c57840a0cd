"""Run independent tasks on a thread pool."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise

import numpy  # noqa: F401 (its BLAS must be loaded before ThreadpoolController lists the libraries)
from threadpoolctl import ThreadpoolController

from shapelearn.compute.progress import check_cancelled, iterate_with_progress, report_compilation, report_progress

_POLL_INTERVAL_SECONDS = 0.2
_MIN_POINTS_PER_THREAD = 20_000
"""Below this point count, dispatching to a thread costs about as much as the work."""
_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def get_thread_count() -> int:
    """Return the thread limit of the current context, or else the number of available cores."""
    return _thread_limit.get() or os.process_cpu_count() or 1


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Limit the number of worker threads within the context, or within a decorated function.

    Parameters
    ----------
    count : int or None
        The number of threads. None keeps the limit of the enclosing context, which is by default one per core.

    Notes
    -----
    BLAS is limited to one thread. Its own threads would compete with the pool, and their number would change the
    rounding of results.
    """
    token = _thread_limit.set(count or _thread_limit.get())
    try:
        with _get_threadpool_controller().limit(limits=1, user_api="blas"):
            yield
    finally:
        _thread_limit.reset(token)


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def _get_pool(count: int, process_id: int) -> ThreadPoolExecutor:
    # Keyed by process because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(count, "shapelearn")


def map_threads[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Return `function` of each of `items`, in order. Closing the iterator cancels the tasks not yet started.

    `function` must not use the pool itself.
    """
    check_cancelled()
    if get_thread_count() == 1:
        return map(function, items)
    pool = _get_pool(get_thread_count(), os.getpid())
    return _iterate_results(deque(pool.submit(function, item) for item in items))


def _iterate_results[Result](pending: deque[Future[Result]]) -> Iterator[Result]:
    try:
        while pending:
            while not (pending[0].done() or wait([pending[0]], _POLL_INTERVAL_SECONDS).done):
                report_compilation()
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def map_with_progress[Item, Result](
    stage: str,
    function: Callable[[Item], Result],
    items: Collection[Item],
    map_function: Callable[..., Iterator[Result]] = map_threads,
) -> list[Result]:
    """Return the results of `map_function` as a list, and report progress under `stage`."""
    report_progress(stage, 0)
    results = map_function(function, items)
    try:
        return [result for result, _ in zip(results, iterate_with_progress(stage, items), strict=True)]
    finally:
        # A traceback would keep the iterator alive, and the pool would keep computing unused results.
        del results


def map_slices[Result](function: Callable[[slice], Result], count: int, size: int) -> list[Result]:
    """Return `function` of the slices of length `size` that cover `count` items.

    `size` is independent of the thread count, so that rounding is too.
    """
    slices = [slice(start, start + size) for start in range(0, count, size)]
    return list((map_threads if len(slices) > 1 else map)(function, slices))


def run_on_ranges(function: Callable[..., object], size: tuple[int, ...], *arguments: object) -> None:
    """Call ``function(start, stop, *arguments)`` on one range of shapes per thread. `size` is (shapes, points, ...)."""
    check_cancelled()
    shape_count, point_count = size[:2]
    range_count = max(1, min(get_thread_count(), shape_count, shape_count * point_count // _MIN_POINTS_PER_THREAD))
    first_range, *other_ranges = pairwise(shape_count * index // range_count for index in range(range_count + 1))
    pending = [
        _get_pool(get_thread_count(), os.getpid()).submit(function, *bounds, *arguments) for bounds in other_ranges
    ]
    function(*first_range, *arguments)
    for future in pending:
        future.result()
