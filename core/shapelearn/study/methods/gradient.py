"""The default method: multilevel gradient descent on the description length."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from shapelearn.alignment.procrustes import align_shapes
from shapelearn.correspondence.gradient.cost import DEFAULT_COST_WEIGHTS, CostWeights
from shapelearn.correspondence.gradient.optimiser import optimise_correspondence
from shapelearn.correspondence.snapshot import Snapshot
from shapelearn.domains.base import Sampling
from shapelearn.model.description_length import compute_pixel_size_and_range
from shapelearn.objectives.registry import DEFAULT_OBJECTIVE, OBJECTIVE_TITLES, get_objective
from shapelearn.shapes.arrays import make_uniform_weights
from shapelearn.study.methods.dense import OptimiserMethod, describe_start, resample_start, resolve_start_sampling
from shapelearn.study.methods.problem import CorrespondenceProblem
from shapelearn.study.methods.registry import StudyAccess
from shapelearn.study.state.run import Run
from shapelearn.study.state.run_config import RunConfig


class GradientMethod(OptimiserMethod):
    """Minimises a differentiable objective, with stiffness and normal terms, from coarse to fine."""

    setting_names = frozenset({"seed", "objective", "accuracy", "start", "stiffness", "normals"})
    is_multilevel = True
    supports_warm_start = True

    @property
    def objectives(self) -> dict[str, str]:
        return {name: title for name, title in OBJECTIVE_TITLES.items() if get_objective(name).has_gradient}

    def generate_snapshots(
        self,
        study: StudyAccess,
        problem: CorrespondenceProblem,
        checkpoint: Sampling | None = None,
        previous_evaluation_count: int = 0,
    ) -> Iterator[Snapshot]:
        config, initialisation = problem.config, study.preprocessing.get_initialisation(problem)
        if config.start is None:
            starts = [initialisation.uniform_sampling, *initialisation.alternative_samplings]
        else:
            start = checkpoint or resolve_start_sampling(study, problem)
            if start.point_count > config.points:
                # Each tessellation has fewer than four times the points of the previous one.
                point_count = config.points if problem.domain.dim == 2 else config.points // 4 + 2
                start = resample_start(study, problem, start, point_count)
            starts = [start]
        stage_weights = _build_stage_weights(problem, initialisation.uniform_sampling)
        completed_count = 0
        for stage_index, weights in enumerate(stage_weights):
            for snapshot in optimise_correspondence(
                problem.domain, starts, config.points, weights, problem.landmark_coords, checkpoint
            ):
                progress = (stage_index + snapshot.progress) / len(stage_weights)
                yield replace(snapshot, evaluations=completed_count + snapshot.evaluations, progress=progress)
            starts, checkpoint = [snapshot.sampling], None
            completed_count += snapshot.evaluations

    def describe_procedure(self, config: RunConfig, dim: int, runs: Sequence[Run] = ()) -> str:
        objective = get_objective(config.objective or DEFAULT_OBJECTIVE)
        text = (
            f"by minimising {objective.describe_objective(config.accuracy, is_smoothed=True)} "
            "over all shapes together, without regard to any grouping"
        )
        term_weights = {"a stiffness term": config.stiffness, "normals beside positions": config.normals}
        terms = [term for term, weight in term_weights.items() if weight]
        if terms:
            text += f", with {' and '.join(terms)}"
        return text + describe_start(config, runs)


def _build_stage_weights(problem: CorrespondenceProblem, uniform_sampling: Sampling) -> list[CostWeights]:
    """Return the cost weights of each stage of the configured objective."""
    config, domain = problem.config, problem.domain

    @cache
    def measure_scale() -> tuple[float, float]:
        points = domain.compute_points(uniform_sampling.domain_coords) / domain.extents[:, None, None]
        point_weights = make_uniform_weights(points)
        return compute_pixel_size_and_range(align_shapes(points, point_weights, True).apply(points), point_weights)

    defaults, objective = DEFAULT_COST_WEIGHTS[domain.dim], get_objective(config.objective or DEFAULT_OBJECTIVE)
    return [
        replace(
            defaults,
            stiffness=defaults.stiffness * config.stiffness,
            normal_length=defaults.normal_length * config.normals,
            objective=stage.function or defaults.objective,
            noise=defaults.noise if stage.noise is None else stage.noise,
        )
        for stage in objective.build_gradient_stages(len(config.names), config.accuracy, measure_scale)
    ]
