"""Distribute per-shape work over a Dask cluster if one is set, and otherwise over the local thread pool."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from shapelearn.compute.input_log import input_log, log_input
from shapelearn.compute.progress import check_cancelled
from shapelearn.compute.threads import map_threads, map_with_progress, using_threads
from shapelearn.errors import ShapelearnError, format_truncated_list

_CONNECT_TIMEOUT_SECONDS, _NO_WORKER_TIMEOUT_SECONDS = 10, 120
_POLL_INTERVAL_SECONDS = 0.1


class _Cluster:
    """A lazy connection to a Dask scheduler, so that work which needs no cluster does not wait for one."""

    def __init__(self, address: str, exit_stack: ExitStack) -> None:
        self._address, self._exit_stack = address, exit_stack

    @cached_property
    def client(self) -> Any:
        try:
            from distributed import Client
        except ImportError:
            raise ShapelearnError(
                "A cluster needs Dask. In shapelearn's source directory, run: pip install '.[cluster]'"
            ) from None
        try:
            client = Client(self._address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ShapelearnError(f"Cannot reach a Dask scheduler at {self._address}: {error}.") from None
        self._exit_stack.callback(client.close)
        worker_versions = client.run(version, "shapelearn", on_error="return")
        expected = version("shapelearn")
        mismatched = [worker for worker, installed in worker_versions.items() if installed != expected]
        if mismatched:
            raise ShapelearnError(
                f"These workers do not have shapelearn {expected}: {format_truncated_list(mismatched)}."
            )
        return client


_cluster: ContextVar[_Cluster | None] = ContextVar("cluster", default=None)


@contextmanager
def using_cluster(address: str | None) -> Iterator[None]:
    """Prepare and fit shapes on a Dask cluster within the context.

    Parameters
    ----------
    address : str or None
        The address of the scheduler. None keeps the setting of the enclosing context.
    """
    with ExitStack() as exit_stack:
        if address is not None:
            exit_stack.callback(_cluster.reset, _cluster.set(_Cluster(address, exit_stack)))
        yield


def require_shared_paths(paths: Collection[Path]) -> None:
    """Raise if a worker cannot access one of `paths`, which would otherwise be reported as an invalid file."""
    if cluster := _cluster.get():
        existing_paths = [path for path in paths if path.exists()]
        for worker, missing_paths in cluster.client.run(_find_missing_paths, existing_paths).items():
            if missing_paths:
                raise ShapelearnError(
                    f"The worker {worker} cannot see {format_truncated_list(missing_paths)}. It needs the same paths."
                )


def _find_missing_paths(paths: list[Path]) -> list[str]:
    return [str(path) for path in paths if not path.exists()]


def map_shapes[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Return `function` of each of `items`, in order. Closing the iterator cancels the remaining tasks."""
    task = partial(_run_single_threaded, function)
    cluster = _cluster.get()
    return _map_on_cluster(cluster, task, items) if cluster else map_threads(task, items)


def map_shapes_with_progress[Item, Result](
    stage: str, function: Callable[[Item], Result], items: Collection[Item]
) -> list[Result]:
    """Return the results of `map_shapes` as a list, and report progress under `stage`."""
    return map_with_progress(stage, function, items, map_shapes)


def _run_single_threaded[Item, Result](function: Callable[[Item], Result], item: Item) -> Result:
    with using_threads(1):
        return function(item)


def _map_on_cluster[Item, Result](
    cluster: _Cluster, function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Yield the results in order. The scheduler retains each task's input, and resubmits those of a dead worker."""
    client = cluster.client
    from distributed import KilledWorker

    # The function may hold a whole model, so it is sent once.
    function_future = client.submit(partial(partial, function), pure=False)
    futures = [client.submit(partial(_run_task, item), function_future, pure=False) for item in items][::-1]
    try:
        while futures:
            result, opened_paths = _wait_for_result(client, futures.pop())
            for path in opened_paths:
                log_input(path)
            yield result
    except KilledWorker:
        raise ShapelearnError("Several workers died while processing one shape. They may need more memory.") from None
    finally:
        for future in (function_future, *futures):
            future.release()


def _run_task[Item, Result](item: Item, function: Callable[[Item], Result]) -> tuple[Result, set[Path]]:
    """Return the result with the files that the worker opened, since the client is the one that must protect them."""
    start_index = len(input_log)
    return function(item), {record.path for record in input_log[start_index:]}


def _wait_for_result(client: Any, future: Any) -> Any:
    from distributed.client import FutureCancelledError

    idle_seconds = 0.0
    while True:
        check_cancelled()
        try:
            future.exception(_POLL_INTERVAL_SECONDS)
            return future.result()
        except TimeoutError:
            idle_seconds = 0 if client.nthreads() else idle_seconds + _POLL_INTERVAL_SECONDS
            if idle_seconds > _NO_WORKER_TIMEOUT_SECONDS:
                raise ShapelearnError("The cluster has no workers.") from None
        except (FutureCancelledError, OSError) as error:
            raise ShapelearnError(f"The cluster was lost: {error}") from None
