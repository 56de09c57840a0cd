"""Groupwise gradient descent, from coarse to fine."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from shapelearn.correspondence.gradient.cost import Cost, CostWeights, Pose
from shapelearn.correspondence.gradient.lbfgs import iterate_lbfgs
from shapelearn.correspondence.landmark_constraints import resample_with_landmarks
from shapelearn.correspondence.snapshot import Snapshot
from shapelearn.domains.base import Domain, Sampling
from shapelearn.shapes.arrays import Array

STEPS_PER_ROUND = {2: 20, 3: 15}
"""By dimension: 2 for outlines and 3 for surfaces."""
MIN_ROUNDS, MAX_ROUNDS = 2, 8
_TRIAL_ROUNDS = 2
_ROUND_COUNT_FACTOR = 9.8
"""round_count = factor * coarsest_point_count / point_count, clipped to [MIN_ROUNDS, MAX_ROUNDS]."""
_SMALL_PROBLEM_POINT_COUNT = 25_000
"""Outlines with shape_count * point_count up to this are fast enough always to be given MAX_ROUNDS."""
CONVERGENCE_TOLERANCE = 0.002
"""A level ends when the cost falls by less than this fraction over half a round."""
_LARGE_PROBLEM_POINT_COUNT = 100_000
"""If shape_count * point_count exceeds this, convergence is tested after every iteration, not every round."""
POINTS_PER_LANDMARK = 2
_INITIAL_STEP_LENGTH = 0.002
"""The root-mean-square displacement of the first step, in extents."""


def select_levels(domain: Domain, point_count: int, landmark_count: int) -> list[int]:
    """Return the point counts from coarse to fine, omitting coarse levels with too few points per landmark."""
    levels = domain.compute_level_point_counts(point_count)
    return [level for level in levels[:-1] if level >= POINTS_PER_LANDMARK * landmark_count] + levels[-1:]


def optimise_correspondence(
    domain: Domain,
    initial_samplings: Sequence[Sampling],
    point_count: int,
    cost_weights: CostWeights,
    landmarks: Array,
    checkpoint: Sampling | None = None,
) -> Iterator[Snapshot]:
    """Yield a snapshot after every iteration. The last has `point_count` points.

    Each of `initial_samplings` is optimised at the coarsest level, and the one with the lowest cost is continued.
    `checkpoint` is the sampling of a previous snapshot from which to resume. `landmarks` holds domain coordinates
    (shapes, landmarks, ...), NaN where missing, that are kept in correspondence.
    """
    levels = select_levels(domain, point_count, landmarks.shape[1])
    progress_bounds = np.cumsum([0, *np.sqrt(levels)]) / np.sqrt(levels).sum()
    level_optimiser, pose = _LevelOptimiser(domain, cost_weights, landmarks, levels[0]), None
    if checkpoint:
        initial_samplings = [checkpoint, *(initial_samplings[1:] if checkpoint.point_count == levels[0] else ())]
    for index, level in enumerate(levels):
        if level < initial_samplings[0].point_count:
            continue
        round_count = level_optimiser.count_rounds(level)
        is_last = level == point_count
        progress_start, progress_end = progress_bounds[index : index + 2]
        # In a large cohort, a few rounds are enough to rank the initial samplings.
        trial_round_count = (
            min(round_count, _TRIAL_ROUNDS)
            if len(initial_samplings) > 1 and not level_optimiser.is_small_problem(level)
            else round_count
        )
        trial_progress_end = progress_start + (progress_end - progress_start) * trial_round_count / round_count
        trial_range, final_range = (progress_start, trial_progress_end), (trial_progress_end, progress_end)
        best_snapshot: Snapshot | None = None
        best_pose = pose
        for sampling in initial_samplings:
            snapshot, trial_pose = yield from level_optimiser.optimise_level(
                sampling, pose, level, trial_round_count, is_last, trial_range, best_snapshot
            )
            if best_snapshot is None or snapshot.cost < best_snapshot.cost:
                best_snapshot, best_pose = snapshot, trial_pose
        assert best_snapshot
        if trial_round_count < round_count:
            best_snapshot, best_pose = yield from level_optimiser.optimise_level(
                best_snapshot.sampling, best_pose, level, round_count - trial_round_count, is_last, final_range
            )
        initial_samplings, pose = [best_snapshot.sampling], best_pose


@dataclass
class _LevelOptimiser:
    domain: Domain
    cost_weights: CostWeights
    landmarks: Array
    coarsest_point_count: int
    evaluation_count: int = 0

    def is_small_problem(self, point_count: int) -> bool:
        return self.domain.dim == 2 and len(self.landmarks) * point_count <= _SMALL_PROBLEM_POINT_COUNT

    def count_rounds(self, point_count: int) -> int:
        if self.is_small_problem(point_count):
            return MAX_ROUNDS
        return min(max(int(_ROUND_COUNT_FACTOR * self.coarsest_point_count / point_count), MIN_ROUNDS), MAX_ROUNDS)

    def optimise_level(
        self,
        sampling: Sampling,
        pose: Pose | None,
        point_count: int,
        round_count: int,
        is_last: bool,
        progress_range: tuple[float, float],
        incumbent: Snapshot | None = None,
    ) -> Generator[Snapshot, None, tuple[Snapshot, Pose]]:
        """Optimise one level, recomputing the weights each round. Yield `incumbent` instead while its cost is lower."""
        step_count, steps_per_round = 0, STEPS_PER_ROUND[self.domain.dim]
        is_large_problem = len(sampling.domain_coords) * point_count > _LARGE_PROBLEM_POINT_COUNT
        max_steps = steps_per_round
        if is_large_problem and is_last and point_count > self.coarsest_point_count:
            # The points barely move, so new weights are not worth their cost or the loss of the L-BFGS history.
            round_count, max_steps = 1, round_count * steps_per_round
        for round_index in range(round_count):
            # Resampling degrades the correspondence slightly, so the last level resamples only once.
            if round_index == 0 or not is_last:
                sampling, fixed_mask = resample_with_landmarks(self.domain, sampling, point_count, self.landmarks)
            cost_function = Cost(self.domain, sampling, fixed_mask, self.cost_weights, pose)
            previous_count, costs = self.evaluation_count, []
            iterations = iterate_lbfgs(
                cost_function, cost_function.initial_parameters, _INITIAL_STEP_LENGTH * np.sqrt(len(fixed_mask))
            )
            for parameters, cost in islice(iterations, max_steps + 1):
                self.evaluation_count, step_count = previous_count + cost_function.evaluation_count, step_count + 1
                costs.append(cost)
                progress = float(np.interp(1 - 0.5 ** (step_count / steps_per_round), (0, 1), progress_range))
                snapshot = Snapshot(
                    partial(cost_function.warp.build_sampling, parameters), cost, self.evaluation_count, progress
                )
                yield (
                    replace(incumbent, evaluations=self.evaluation_count)
                    if incumbent and incumbent.cost <= cost
                    else snapshot
                )
                if (
                    is_large_problem
                    and len(costs) > steps_per_round // 2
                    and _has_converged(costs, steps_per_round // 2)
                ):
                    break
            sampling, pose = snapshot.sampling, cost_function.compute_pose(parameters)
            # Free the work arrays: two rounds' arrays may not fit in memory for a large cohort.
            del cost_function, iterations
            if _has_converged(costs, steps_per_round // 2):
                break
        assert pose
        return snapshot, pose


def _has_converged(costs: list[float], step_count: int) -> bool:
    return costs[-1 - step_count :][0] - costs[-1] <= CONVERGENCE_TOLERANCE * costs[-1]
