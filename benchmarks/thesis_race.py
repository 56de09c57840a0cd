"""The CPU time of the thesis's scheme and of the gradient optimiser, on one thread.

Both start from the same initial alignment and are scored by eq. 6.39 on all their points. The times exclude scoring
and compilation.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from thesis_cohorts import prepare_hippocampi, prepare_ten_hands

import shapelearn as sl
from shapelearn.correspondence.snapshot import Snapshot
from shapelearn.correspondence.thesis.budget import EvaluationBudget
from shapelearn.model.description_length import measure_correspondence
from shapelearn.study.methods.problem import CorrespondenceProblem

COHORTS: dict[str, Callable[..., sl.Study]] = {
    "hands": prepare_ten_hands,
    "hippocampi": lambda **settings: prepare_hippocampi(10, **settings),
}
TIME_LIMIT_SECONDS = 600
OBJECTIVES = ("smooth", "mdl")
"""The gradient optimiser's default, and eq. 6.39 without its quantisation."""


@dataclass
class CpuTimer:
    start_time: float = field(default_factory=time.process_time)

    def get_elapsed_seconds(self) -> float:
        return time.process_time() - self.start_time


@dataclass(frozen=True)
class TimeBudget(EvaluationBudget):
    """A budget whose `total` is in CPU seconds."""

    timer: CpuTimer = field(default_factory=CpuTimer)

    def compute_progress(self, evaluation_count: int) -> float:
        return min(self.timer.get_elapsed_seconds() / self.total, 1.0)


def record_trace(
    problem: CorrespondenceProblem, snapshots: Iterator[Snapshot], timer: CpuTimer, growth_factor: float
) -> list[list[float]]:
    """Return rows of seconds, evaluations and bits, recorded whenever the elapsed time grows by `growth_factor`."""
    rows: list[list[float]] = []

    def record_snapshot(snapshot: Snapshot) -> None:
        seconds, sampling = timer.get_elapsed_seconds(), snapshot.sampling
        if sampling.point_count < problem.config.points:
            sampling = problem.domain.resample_uniformly(sampling, problem.config.points)
        rows.append(
            [
                seconds,
                snapshot.evaluations,
                measure_correspondence(problem.domain.compute_points(sampling.domain_coords), sampling.cells).bits,
            ]
        )
        timer.start_time += timer.get_elapsed_seconds() - seconds

    for snapshot in snapshots:
        if not rows or timer.get_elapsed_seconds() >= growth_factor * rows[-1][0]:
            record_snapshot(snapshot)
    record_snapshot(snapshot)
    return rows


def trace_thesis_scheme(cohort: str) -> list[list[float]]:
    study = COHORTS[cohort](method="thesis")
    problem = study.parameterise_shapes()
    # The first run is not timed: it compiles the kernels and caches the initial alignment.
    list(study.method.run_search(study, problem, EvaluationBudget(2000)))
    budget = TimeBudget(TIME_LIMIT_SECONDS)
    return record_trace(problem, study.method.run_search(study, problem, budget), budget.timer, 1.05)


def trace_gradient_optimiser(cohort: str, objective: str) -> list[list[float]]:
    study = COHORTS[cohort](stiffness=0, normals=0, objective=objective, start="equal")
    problem = study.parameterise_shapes()
    # The first run is not timed: it compiles the kernels and caches the initial alignment.
    list(study.method.generate_snapshots(study, problem))
    return record_trace(problem, study.method.generate_snapshots(study, problem), CpuTimer(), 1.02)


def trace_all_gradient_runs() -> dict[str, dict]:
    return {
        cohort: {objective: trace_gradient_optimiser(cohort, objective) for objective in OBJECTIVES}
        for cohort in COHORTS
    }


def summarise_traces(thesis_trace: list[list[float]], gradient_trace: list[list[float]]) -> dict[str, float | None]:
    """Compare two traces. The target is the thesis scheme's lowest score, which the other must reach and stay below."""
    target, (seconds, _, bits) = min(row[2] for row in thesis_trace), np.array(gradient_trace).T
    stays_below_target = np.maximum.accumulate(bits[::-1])[::-1] <= target
    seconds_to_target = float(seconds[stays_below_target.argmax()]) if stays_below_target.any() else None
    return {
        "start": thesis_trace[0][2],
        "thesis's lowest": target,
        "its evaluations": thesis_trace[-1][1],
        "gradient's last": bits[-1],
        "gradient's seconds": seconds[-1],
        "reached after": seconds_to_target,
        "times sooner": seconds_to_target and TIME_LIMIT_SECONDS / seconds_to_target,
    }
