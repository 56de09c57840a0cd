"""Search by kernels of random centre and width (Davies 2002, chapter 9 and §11.3)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from shapelearn.correspondence.snapshot import Snapshot
from shapelearn.correspondence.thesis import simplex
from shapelearn.correspondence.thesis.budget import EvaluationBudget
from shapelearn.correspondence.thesis.curve_maps import CauchyCurveMap
from shapelearn.correspondence.thesis.maps import Reparameterisation
from shapelearn.correspondence.thesis.sphere_maps import CauchySphereMap, SphereRotation, sample_unit_vector
from shapelearn.correspondence.thesis.training_set import SingleShapeObjective, TrainingSet, update_pose
from shapelearn.domains.curve.domain import CurveDomain
from shapelearn.objectives.exact import Objective
from shapelearn.shapes.arrays import Array

CURVE_WIDTH_SIGMA, SPHERE_WIDTH_SIGMA = 1 / 32, 1 / 2
"""σ_G of §9.1 and of §11.3, in the units that the maps take."""
_MIN_WIDTH_FRACTION = 1e-3
"""The minimum width, as a fraction of σ_G. It keeps a kernel's peak finite."""
_POSE_STEP = 0.005
_MIN_STEP_SCALE = 0.01
_TOLERANCE = 0.5
"""The simplex tolerance is loose, because a new kernel gains more than refining the current one."""


@dataclass(frozen=True)
class StochasticOptions:
    """With the defaults, and with pose optimised, the search is §9.5 on curves and §11.3 on the sphere."""

    moving_origin: bool = True
    one_at_a_time: bool = True
    kernel: str = "symmetric"
    """The form of the kernels on the sphere."""


def run_stochastic_search(
    training_set: TrainingSet,
    objectives: Sequence[Objective],
    budget: EvaluationBudget,
    options: StochasticOptions,
    rng: np.random.Generator,
) -> Iterator[Snapshot]:
    """Yield a snapshot after each simplex search. Each kernel is composed with the shape's current map."""
    for objective, stage_end in budget.schedule_stages(objectives):
        search = _StochasticSearch(training_set, objective, options, rng)
        while budget.compute_progress(training_set.evaluation_count) < stage_end:
            for _ in search.run_sweep():
                yield training_set.take_snapshot(search.value, budget.compute_progress(training_set.evaluation_count))
                if budget.compute_progress(training_set.evaluation_count) >= stage_end:
                    break


class _StochasticSearch:
    def __init__(
        self, training_set: TrainingSet, objective: Objective, options: StochasticOptions, rng: np.random.Generator
    ) -> None:
        self._training_set, self._objective, self._options, self._rng = training_set, objective, options, rng
        self.value = training_set.evaluate_objective(objective)
        self._step_scales: dict[object, float] = {}

    def run_sweep(self) -> Iterator[None]:
        """Optimise one kernel for every shape except the reference, yielding after each search."""
        training_set, options, dim = self._training_set, self._options, self._training_set.domain.dim
        rotates_sphere = options.moving_origin and dim == 3
        if not options.one_at_a_time:
            self._optimise_all_shapes([self._sample_kernel(shape_index) for shape_index in training_set.moving_indices])
            yield
            if not (training_set.optimises_pose or rotates_sphere):
                return
        for shape_index in self._rng.permutation(training_set.moving_indices).tolist():
            shape_objective = training_set.build_shape_objective(shape_index, self._objective)
            if options.one_at_a_time:
                self._optimise_shape(shape_objective, shape_index, self._sample_kernel(shape_index))
            if training_set.optimises_pose:
                pose_change = self._minimise_function(
                    "pose", shape_objective.build_pose_function(), np.full(2 * dim - 2, _POSE_STEP)
                )
                training_set.update_shape(
                    shape_index,
                    training_set.domain_coords[shape_index],
                    update_pose(training_set.get_pose(shape_index), pose_change),
                )
            if rotates_sphere:
                self._optimise_shape(
                    shape_objective, shape_index, SphereRotation(training_set.domain_coords[shape_index])
                )
            yield

    def _sample_kernel(self, shape_index: int) -> Reparameterisation:
        rng, domain, coords = self._rng, self._training_set.domain, self._training_set.domain_coords[shape_index]
        width = max(abs(rng.normal()), _MIN_WIDTH_FRACTION)
        if not isinstance(domain, CurveDomain):
            return CauchySphereMap(coords, sample_unit_vector(rng), width * SPHERE_WIDTH_SIGMA, self._options.kernel)
        origin = rng.random() if self._options.moving_origin and domain.closed else None
        return CauchyCurveMap(coords, domain.closed, rng.random(1), np.full(1, width * CURVE_WIDTH_SIGMA), origin)

    def _minimise_function(self, move_type: object, function: simplex.ScalarFunction, steps: Array) -> Array:
        """Return the parameters that minimise `function`, and update `value`.

        The thesis specifies no initial simplex size, so it adapts to the recent moves of each `move_type`.
        """
        scale = self._step_scales.get(move_type, 1.0)
        steps = steps * scale
        parameters, self.value = simplex.minimise_function(function, steps, self.value, _TOLERANCE)
        is_large_move = (abs(parameters) > steps / 2).any()
        self._step_scales[move_type] = min(scale * 1.05, 1.0) if is_large_move else max(scale / 1.05, _MIN_STEP_SCALE)
        return parameters

    def _optimise_shape(
        self, shape_objective: SingleShapeObjective, shape_index: int, reparameterisation: Reparameterisation
    ) -> None:
        training_set = self._training_set
        parameters = self._minimise_function(
            type(reparameterisation),
            shape_objective.build_map_function(reparameterisation),
            reparameterisation.initial_steps,
        )
        if parameters.any():
            training_set.update_shape(
                shape_index,
                np.asarray(training_set.apply_map(shape_index, reparameterisation, parameters)),
                training_set.get_pose(shape_index),
            )

    def _optimise_all_shapes(self, maps: Sequence[Reparameterisation]) -> None:
        training_set = self._training_set
        parameters = self._minimise_function(
            "all",
            lambda trial: training_set.evaluate_maps(self._objective, maps, trial.reshape(len(maps), -1)),
            np.concatenate([reparameterisation.initial_steps for reparameterisation in maps]),
        )
        for shape_index, coords in enumerate(training_set.apply_maps(maps, parameters.reshape(len(maps), -1))):
            training_set.update_shape(shape_index, coords, training_set.get_pose(shape_index))
