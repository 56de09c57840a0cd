"""The sparse method's training loop, as a generator of states (Langs 2007, fig. 2)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from shapelearn.compute.progress import check_cancelled
from shapelearn.compute.threads import map_threads, map_with_progress
from shapelearn.shapes.arrays import Array
from shapelearn.sparse.criterion import Criterion, compute_criterion
from shapelearn.sparse.examples import Examples
from shapelearn.sparse.genetic import GeneticOperator, select_candidate_pool
from shapelearn.sparse.group_model import GroupModel, find_outlier_examples, gather_features
from shapelearn.sparse.initialisation import SearchTemplate, compute_pixel_radius, compute_zoom
from shapelearn.sparse.landmark_resampling import append_user_landmarks, resample_landmarks
from shapelearn.sparse.matching import LENIENT_MISSING_COST, STRICT_MISSING_COST, CandidateSearch, fit_placement
from shapelearn.sparse.parameters import (
    DEFAULT_LANDMARK_COUNTS,
    FINAL_DEFORMATION_SCALE,
    INITIAL_DEFORMATION_SCALE,
    INITIAL_ELASTICITY,
    SEARCH_PARAMETERS,
    ComponentSwitches,
)
from shapelearn.sparse.placement import Placement
from shapelearn.sparse.pose_estimation import propose_poses
from shapelearn.sparse.refinement import refine_landmarks
from shapelearn.sparse.texture import LENIENT_TAIL, STRICT_TAIL

_MAX_CHILD_COUNT = 12
"""The children per generation of the example with the highest cost. Examples of lower cost have fewer."""
_TAIL_PROGRESS_RANGE = (0.4, 0.9)
_REFINEMENT_STEP_COUNT = 4


@dataclass(frozen=True, eq=False)
class LearnerState:
    """A checkpoint. Resuming from it gives exactly the result of an uninterrupted run."""

    completed_step_count: int
    reference: int
    placement: Placement
    runner_up_points: Array
    """The second-best landmarks of each example in the genetic search."""
    zooms: Array
    alpha: float
    """The weight of elasticity in the last step."""

    def to_arrays(self) -> list[Array]:
        """Return the arrays that a study stores, of which the first is the landmarks' points."""
        return [
            *self.placement.to_arrays(),
            np.array([self.completed_step_count, self.reference, self.alpha]),
            self.runner_up_points,
            self.zooms,
        ]

    @classmethod
    def from_arrays(cls, arrays: list[Array]) -> LearnerState:
        *placement_arrays, (completed_step_count, reference, alpha), runner_up_points, zooms = arrays
        return cls(
            int(completed_step_count),
            int(reference),
            Placement(*placement_arrays),
            runner_up_points,
            zooms,
            float(alpha),
        )


@dataclass(eq=False)
class Learner:
    examples: Examples
    landmark_count: int | None = None
    reference: int | None = None
    """The index of the reference example. None selects the most typical one."""
    region: Array = field(default_factory=lambda: np.empty((0, 0)))
    """The corners of a region of interest on the reference, as `compute_region_mask` takes them."""
    user_landmarks: Array | None = None
    """(examples, count, dim), with NaN where not placed. They become the model's last landmarks."""
    refine: bool = False
    seed: int = 0
    components: ComponentSwitches = field(default_factory=ComponentSwitches)

    def __post_init__(self) -> None:
        self._parameters = SEARCH_PARAMETERS[self.examples.dim]
        self._target_count = self.landmark_count or DEFAULT_LANDMARK_COUNTS[self.examples.dim]
        self._initial_alpha = INITIAL_ELASTICITY if self.components.elasticity else 0.0
        self._initial_shape_cache: dict[tuple[int, float], list[Array]] = {}
        self._steps = self._plan_steps()

    def _plan_steps(self) -> list[Callable[[LearnerState], LearnerState]]:
        parameters, components = self._parameters, self.components
        steps: list[Callable[[LearnerState], LearnerState]] = [self._run_elastic_match]
        for generation in range(parameters.generation_count if components.genetic else 0):
            if generation == 2 and components.redrawing:
                steps.append(partial(self._run_resampling, parameters.coarse_landmark_count))
            steps.append(partial(self._run_generation, generation / (parameters.generation_count - 1)))
        landmark_counts = [max(self._target_count, 2 * parameters.coarse_landmark_count)]
        while landmark_counts[0] > 4 * parameters.coarse_landmark_count:
            landmark_counts.insert(0, landmark_counts[0] * 2 // 5)
        for landmark_count in landmark_counts:
            steps.append(partial(self._run_resampling, landmark_count))
            if components.fine:
                round_count = parameters.round_count + (2 if landmark_count == landmark_counts[-1] else 0)
                steps += [partial(self._run_fine_round, index < 2) for index in range(round_count)]
        if self.refine and not self.examples.are_point_sets:
            steps += [self._run_refinement] * _REFINEMENT_STEP_COUNT
        return steps

    def iterate_states(self, state: LearnerState | None = None) -> Iterator[LearnerState]:
        """Yield the initial state, or `state`, and then the state after each step. Each is a valid correspondence."""
        if state:
            self.examples = self.examples.apply_zooms(state.zooms)
        else:
            state = self._initialise_state()
        yield state
        for step in self._steps[state.completed_step_count :]:
            state = replace(step(state), completed_step_count=state.completed_step_count + 1)
            yield state

    def get_progress(self, state: LearnerState) -> float:
        return state.completed_step_count / len(self._steps)

    def build_group_model(self, state: LearnerState, is_fine: bool = False, fraction: float = 1.0) -> GroupModel:
        rank = self._parameters.fine_rank if is_fine else self._parameters.coarse_rank
        return GroupModel.from_placement(self.examples, state.placement, state.reference, rank, fraction)

    def evaluate_criterion(self, state: LearnerState) -> Criterion:
        group, keep_mask = self.build_group_model(state), ~find_outlier_examples(state.placement)
        features = gather_features(self.examples, state.placement)[keep_mask]
        return compute_criterion(
            group.layout, group.shapes[keep_mask], features, state.placement.present[keep_mask], state.alpha
        )

    def _make_rng(self, step_index: int, example_index: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, step_index, example_index])

    def _build_template(self, reference: int) -> SearchTemplate:
        candidates = self.examples.candidates[reference]
        return SearchTemplate.from_reference(
            candidates, self.region, self._parameters.coarse_landmark_count, self._initial_alpha
        )

    def _get_initial_shapes(self, template: SearchTemplate, index: int) -> list[Array]:
        if (key := (index, self.examples.zooms[index])) not in self._initial_shape_cache:
            self._initial_shape_cache[key] = template.propose_initial_shapes(
                self.examples.candidates[index], self._make_rng(0, index), self.components.ransac
            )
        return self._initial_shape_cache[key]

    def _initialise_state(self) -> LearnerState:
        reference = int(self.examples.typicality_order[0]) if self.reference is None else self.reference
        template = self._build_template(reference)

        def assign_candidates(index: int) -> Placement:
            return template.assign_nearest_candidates(
                self.examples.candidates[index], self._get_initial_shapes(template, index)[0]
            )

        placement = Placement.from_columns(
            map_with_progress("Matching to the reference", assign_candidates, range(len(self.examples)))
        )
        return LearnerState(0, reference, placement, placement.points, self.examples.zooms, self._initial_alpha)

    def _run_elastic_match(self, state: LearnerState) -> LearnerState:
        template = self._build_template(state.reference)

        def match_example(index: int) -> Placement:
            return template.find_best_placement(
                self.examples.candidates[index], self._get_initial_shapes(template, index)
            )

        columns = self._map_examples(match_example)
        if not self.examples.are_point_sets:
            pairs = zip(columns, self.examples.candidates, strict=True)
            pixel_radii = np.array([compute_pixel_radius(column.points, candidates) for column, candidates in pairs])
            self.examples = self.examples.apply_zooms(compute_zoom(pixel_radii, pixel_radii[state.reference]))
            columns = self._map_examples(
                lambda index: columns[index] if self.examples.zooms[index] == 1 else match_example(index)
            )
        placement = Placement.from_columns(columns)
        return replace(state, placement=placement, runner_up_points=placement.points, zooms=self.examples.zooms)

    def _run_generation(self, progress: float, state: LearnerState) -> LearnerState:
        """Run one genetic generation. As `progress` goes from 0 to 1, the learnt model replaces elasticity."""
        placement, group = state.placement, self.build_group_model(state, fraction=0.7 + 0.2 * progress)
        group = group.impute_missing_landmarks(placement.present) if self.components.imputation else group
        alpha = self._initial_alpha * (1 - progress)
        deformation_scale = np.interp(progress, [-0.15, 0.35], [INITIAL_DEFORMATION_SCALE, FINAL_DEFORMATION_SCALE])
        missing_cost = float(np.interp(progress, [0, 0.7], [LENIENT_MISSING_COST, STRICT_MISSING_COST]))
        texture = replace(
            group.texture, tail=float(np.interp(progress, _TAIL_PROGRESS_RANGE, [LENIENT_TAIL, STRICT_TAIL]))
        )
        dissimilarities, uses_coverage = self.examples.dissimilarities, not len(self.region)

        def evolve_example(index: int) -> tuple[Placement, Placement]:
            candidates, rng = self.examples.candidates[index], self._make_rng(state.completed_step_count + 1, index)
            cost_quantile = (placement.total_cost < placement.total_cost[index]).mean()
            other_indices = group.get_other_indices(index)
            search = CandidateSearch.from_pool(
                candidates, texture, select_candidate_pool(candidates, placement.points[index]), uses_coverage
            )
            parents = [placement.points[index]]
            if not np.array_equal(state.runner_up_points[index], parents[0]):
                parents.append(state.runner_up_points[index])
            if cost_quantile > 0.7 and self.components.ransac and rng.random() < 0.4:
                # The learnt texture model can find a pose that the reference's descriptors did not.
                parents += propose_poses(group.layout, search, group.poses.select_rows([index]), 2, rng)
            donors = group.shapes[other_indices[np.argsort(dissimilarities[index, other_indices])]]
            operator = GeneticOperator(
                search, group.build_prior(index, float(deformation_scale), alpha), donors, missing_cost, rng
            )
            return operator.evolve_population(parents, int(1 + _MAX_CHILD_COUNT * cost_quantile**2 + rng.random()))

        best, runners_up = zip(*self._map_examples(evolve_example), strict=True)
        return replace(
            state,
            placement=Placement.from_columns(best),
            runner_up_points=np.array([runner_up.points for runner_up in runners_up]),
            alpha=alpha,
        )

    def _run_resampling(self, landmark_count: int, state: LearnerState) -> LearnerState:
        placement = resample_landmarks(
            self.examples, state.placement, self.build_group_model(state), landmark_count, state.reference, self.region
        )
        return replace(state, placement=placement, runner_up_points=placement.points)

    def _run_fine_round(self, uses_imputation: bool, state: LearnerState) -> LearnerState:
        """Fit the model of the other examples to each example, using only the candidates near its landmarks."""
        group, parameters = self.build_group_model(state, is_fine=True), self._parameters
        if uses_imputation and self.components.imputation:
            group = group.impute_missing_landmarks(state.placement.present)
        initial_shapes, radii = group.poses.undo(group.shapes), np.geomspace(*parameters.fine_radii, 4)
        missing_cost = STRICT_MISSING_COST if self.components.imputation else 3 * STRICT_MISSING_COST

        def fit_example(index: int) -> Placement:
            search = CandidateSearch.from_neighbours(
                self.examples.candidates[index], group.texture, initial_shapes[index], parameters.neighbour_count
            )
            placement = fit_placement(
                search, group.build_prior(index, FINAL_DEFORMATION_SCALE), initial_shapes[index], radii, missing_cost
            )
            snapped_points = np.where(
                placement.present[:, None], search.candidates.points[placement.candidate_indices], placement.points
            )
            return placement if self.components.sliding else replace(placement, points=snapped_points)

        return replace(
            state,
            placement=Placement.from_columns(self._map_examples(fit_example)),
            runner_up_points=np.empty(0),
            alpha=0.0,
        )

    def _run_refinement(self, state: LearnerState) -> LearnerState:
        points = refine_landmarks(self.examples, state.placement.points, self.build_group_model(state, is_fine=True))
        return replace(state, placement=replace(state.placement, points=points))

    def extract_result(self, state: LearnerState) -> tuple[Array, Placement]:
        """Return the indices of the examples that are not outliers, and the requested landmarks on those examples."""
        placement = state.placement
        if self.user_landmarks is not None and self.user_landmarks.size:
            placement = append_user_landmarks(
                self.examples, placement, self.build_group_model(state), self.user_landmarks
            )
        # The search can use more landmarks than were requested. Any prefix of them is uniformly distributed.
        landmark_indices = np.arange(placement.points.shape[1])
        keep_mask = (landmark_indices < self._target_count) | (landmark_indices >= state.placement.points.shape[1])
        example_indices = np.union1d(np.flatnonzero(~find_outlier_examples(state.placement)), [state.reference])
        return example_indices, placement.select_landmarks(landmark_indices[keep_mask]).select_examples(example_indices)

    def _map_examples[Value](self, function: Callable[[int], Value]) -> list[Value]:
        results = []
        for result in map_threads(function, range(len(self.examples))):
            results.append(result)
            check_cancelled()
        return results
