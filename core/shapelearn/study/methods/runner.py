"""Follow a run: record its history, checkpoint it, and report its progress."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from shapelearn.compute.progress import Stage, report_progress, watched_by
from shapelearn.compute.threads import using_threads
from shapelearn.correspondence.snapshot import Snapshot
from shapelearn.domains.base import Sampling
from shapelearn.model.description_length import measure_correspondence
from shapelearn.shapes.arrays import Array
from shapelearn.study.methods.problem import CorrespondenceProblem
from shapelearn.study.state.result import Result
from shapelearn.study.state.run import Correspondence, HistoryEntry, Run
from shapelearn.study.storage.store import Store

_HISTORY_TIME_FRACTION, _CHECKPOINT_TIME_FRACTION = 0.04, 0.03
"""The maximum fraction of a run's time that each task may take."""
_MIN_HISTORY_INTERVAL_SECONDS, _MIN_CHECKPOINT_INTERVAL_SECONDS = 0.02, 2.0
_MIN_HISTORY_SPACING_FRACTION = 0.005
"""Entries closer than this fraction of the elapsed time are merged, which bounds the length of the history."""
_PREVIEW_SHAPE_COUNT = 4


@dataclass(frozen=True, eq=False)
class RunProgress:
    """The state of a run in progress, for display.

    Attributes
    ----------
    history : tuple of HistoryEntry
    variances : ndarray of shape (modes,)
    names : tuple of str
        A few subjects to preview, the reference first.
    points : ndarray of shape (len(names), points, dim)
        Their points, in a common pose and size.
    cells : ndarray of int of shape (cells, dim)
    """

    history: tuple[HistoryEntry, ...]
    variances: Array
    names: tuple[str, ...]
    points: Array
    cells: Array


RunObserver = Callable[[RunProgress], None]


@using_threads(None)
def build_run_progress(result: Result) -> RunProgress:
    """Return `result` as a run in progress would have reported it."""
    correspondence = result.correspondence
    model_points = result.apply_part_layout(correspondence.points)
    quality = measure_correspondence(model_points, correspondence.cells, correspondence.reference_index)
    indices = _select_preview_indices(len(correspondence.names), correspondence.reference_index)
    points = quality.poses.select_rows(indices).apply(model_points[indices])
    names = tuple(correspondence.names[index] for index in indices)
    return RunProgress(correspondence.run.history, quality.variances, names, points, correspondence.cells)


def _select_preview_indices(shape_count: int, reference_index: int) -> list[int]:
    """Return a few evenly spaced shape indices, starting at `reference_index`."""
    preview_count = min(_PREVIEW_SHAPE_COUNT, shape_count)
    return [(reference_index + step * shape_count // preview_count) % shape_count for step in range(preview_count)]


class _RateLimiter:
    """Limits a recurring task to `time_fraction` of the elapsed time."""

    def __init__(self, time_fraction: float, min_interval_seconds: float) -> None:
        self._time_fraction, self._min_interval_seconds = time_fraction, min_interval_seconds
        self._due_time = 0.0
        self._last_duration = 0.0

    def run_if_due(self, task: Callable[[], None]) -> None:
        start_time = time.monotonic()
        if start_time < self._due_time:
            return
        task()
        duration = time.monotonic() - start_time
        # The shorter of two durations, so that one slow call, such as the first, does not suppress later ones.
        interval = min(self._last_duration, duration) / self._time_fraction
        self._due_time = start_time + max(interval, self._min_interval_seconds)
        self._last_duration = duration


class Runner:
    """Records one run on a domain. `run` always describes what the store holds.

    If `is_tessellated`, cells differ in area, which an estimate would ignore, so the history measures every point.
    """

    def __init__(
        self, problem: CorrespondenceProblem, store: Store, run: Run, observe: RunObserver | None, is_tessellated: bool
    ) -> None:
        self.run, self._problem, self._store, self._observe = run, problem, store, observe
        self.previous_evaluation_count = run.history[-1].evaluations if run.history else 0
        self._elapsed_seconds = run.history[-1].seconds if run.history else 0.0
        self._history = list(run.history)
        self._snapshot: Snapshot | None = None
        self._stored_snapshot: Snapshot | None = None
        self._is_tessellated = is_tessellated

    def consume_snapshots(self, snapshots: Iterator[Snapshot]) -> Sampling:
        """Record `snapshots` until they end, and return the last sampling."""
        history_limiter = _RateLimiter(_HISTORY_TIME_FRACTION, _MIN_HISTORY_INTERVAL_SECONDS)
        checkpoint_limiter = _RateLimiter(_CHECKPOINT_TIME_FRACTION, _MIN_CHECKPOINT_INTERVAL_SECONDS)
        resume_time = time.monotonic()
        for snapshot in snapshots:
            self._snapshot = snapshot
            history_limiter.run_if_due(self._record_history)
            checkpoint_limiter.run_if_due(self.write_checkpoint)
            # A paused run blocks in report_progress, and that time does not count.
            self._elapsed_seconds += time.monotonic() - resume_time
            report_progress(Stage.OPTIMISING, snapshot.progress)
            resume_time = time.monotonic()
        return snapshot.sampling

    def finish_run(self, correspondence: Correspondence) -> Correspondence:
        """Store `correspondence` with the history, and return it with the stored run."""
        bits = correspondence.bits
        if not self._is_tessellated:
            bits = self._problem.estimate_quality(correspondence.sampling).bits
        history = (*self._history, self._build_history_entry(self._problem.config.points, bits))
        self.run = self._store.write_result(replace(correspondence, run=replace(correspondence.run, history=history)))
        self._stored_snapshot = self._snapshot
        return replace(correspondence, run=self.run)

    def write_checkpoint(self) -> None:
        """Store the latest snapshot, if there is one that is not yet stored."""
        if self._snapshot is None or self._snapshot is self._stored_snapshot:
            return
        with watched_by(None):
            run = replace(self.run, finished=False, history=tuple(self._history))
            self.run = self._store.write_checkpoint(run, self._snapshot.sampling)
        self._stored_snapshot = self._snapshot

    def _build_history_entry(self, point_count: int, bits: float) -> HistoryEntry:
        evaluation_count = self.previous_evaluation_count + (self._snapshot.evaluations if self._snapshot else 0)
        return HistoryEntry(self._elapsed_seconds, evaluation_count, point_count, bits)

    def _record_history(self) -> None:
        assert self._snapshot
        sampling, domain, names = self._snapshot.sampling, self._problem.domain, self.run.plan.names
        reference_index = names.index(self.run.reference)
        if self._is_tessellated:
            points = domain.compute_points(sampling.domain_coords)
            quality = measure_correspondence(points, sampling.cells, reference_index)
        else:
            quality = self._problem.estimate_quality(sampling, reference_index)
        merge_after_seconds = (1 - _MIN_HISTORY_SPACING_FRACTION) * self._elapsed_seconds
        if len(self._history) > 2 and self._history[-2].seconds > merge_after_seconds:
            self._history.pop()
        self._history.append(self._build_history_entry(sampling.point_count, quality.bits))
        if self._observe:
            indices = _select_preview_indices(len(names), reference_index)
            if self.run.plan.relative_pose:
                points = domain.compute_points(sampling.domain_coords[indices], indices)
            else:
                points = domain.compute_model_points(sampling.domain_coords)[indices]
            points = quality.poses.select_rows(indices).apply(points)
            preview_names = tuple(names[index] for index in indices)
            self._observe(RunProgress(tuple(self._history), quality.variances, preview_names, points, sampling.cells))
