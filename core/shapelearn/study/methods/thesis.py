"""The derivative-free optimisers of Davies 2002."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

from shapelearn.correspondence.landmark_constraints import apply_landmark_constraints
from shapelearn.correspondence.snapshot import Snapshot
from shapelearn.correspondence.thesis import genetic, schemes
from shapelearn.correspondence.thesis.budget import EvaluationBudget
from shapelearn.correspondence.thesis.stochastic import StochasticOptions
from shapelearn.domains.base import Sampling
from shapelearn.objectives.registry import OBJECTIVE_TITLES, get_objective
from shapelearn.study.methods.dense import (
    OptimiserMethod,
    TessellatedMethod,
    describe_start,
    resample_start,
    resolve_start_sampling,
)
from shapelearn.study.methods.problem import CorrespondenceProblem
from shapelearn.study.methods.registry import InputProfile, StudyAccess
from shapelearn.study.state.run import Run
from shapelearn.study.state.run_config import RunConfig
from shapelearn.study.state.settings import Settings

_SEARCH_SETTING_NAMES = frozenset({"seed", "objective", "accuracy", "start", "evaluations"})
# The thesis stops its searches by inspection. These defaults are fixed, so that a run is reproducible.
_EVALUATIONS_PER_SHAPE = 20_000
_GENERATION_COUNT = 243


class SearchMethod(OptimiserMethod, TessellatedMethod):
    """Minimises an exact objective without its gradient, within a budget of evaluations."""

    setting_names = _SEARCH_SETTING_NAMES | {"levels"}
    strategy: schemes.SearchStrategy

    @property
    def objectives(self) -> dict[str, str]:
        return {name: title for name, title in OBJECTIVE_TITLES.items() if get_objective(name).has_exact_form}

    def get_evaluation_limit(self, config: RunConfig) -> int:
        return config.evaluations or genetic.POPULATION_SIZE * _GENERATION_COUNT

    def generate_snapshots(
        self,
        study: StudyAccess,
        problem: CorrespondenceProblem,
        checkpoint: Sampling | None = None,
        previous_evaluation_count: int = 0,
    ) -> Iterator[Snapshot]:
        budget = EvaluationBudget(self.get_evaluation_limit(problem.config), previous_evaluation_count)
        return self.run_search(study, problem, budget, checkpoint)

    def run_search(
        self,
        study: StudyAccess,
        problem: CorrespondenceProblem,
        budget: EvaluationBudget,
        checkpoint: Sampling | None = None,
    ) -> Iterator[Snapshot]:
        """Return the snapshots of a search within `budget`, from `checkpoint` or else from the configured start."""
        config, domain = problem.config, problem.require_thesis_domain(f"The method {self.name!r}")
        start = checkpoint or resample_start(study, problem, resolve_start_sampling(study, problem), config.points)
        start, fixed_mask = apply_landmark_constraints(domain, start, problem.landmark_coords)
        options = StochasticOptions(config.moving_origin, config.one_at_a_time, config.kernel)
        scheme = schemes.Scheme(
            self.strategy, str(config.objective), config.accuracy, config.levels, config.pose, options, config.seed
        )
        reference_index = study.preprocessing.get_initialisation(problem).reference
        return schemes.run_scheme(domain, start, fixed_mask, reference_index, scheme, budget)

    def describe_procedure(self, config: RunConfig, dim: int, runs: Sequence[Run] = ()) -> str:
        objective = get_objective(str(config.objective)).describe_objective(config.accuracy, is_smoothed=False)
        return (
            f"by minimising {objective} over all shapes together, without regard to any grouping, "
            f"using {self.describe_search(config, dim)}, "
            f"with a budget of {self.get_evaluation_limit(config):,} evaluations{describe_start(config, runs)}"
        )

    @abstractmethod
    def describe_search(self, config: RunConfig, dim: int) -> str:
        """Return the methods text that follows "using"."""


class StochasticKernelMethod(SearchMethod):
    """Random Cauchy kernels (§9.5 and §11.3)."""

    setting_names = _SEARCH_SETTING_NAMES | {"moving_origin", "one_at_a_time", "pose", "kernel"}
    strategy = schemes.STOCHASTIC_SEARCH

    def get_config_settings(self, settings: Settings, dim: int) -> frozenset[str]:
        names = super().get_config_settings(settings, dim)
        return names - {"kernel"} if dim == 2 else names

    def get_used_settings(self, settings: Settings, profile: InputProfile) -> frozenset[str]:
        names = super().get_used_settings(settings, profile)
        return names - {"moving_origin"} if profile.is_open_curve else names

    def get_evaluation_limit(self, config: RunConfig) -> int:
        return config.evaluations or _EVALUATIONS_PER_SHAPE * max(len(config.names), 1)

    def describe_search(self, config: RunConfig, dim: int) -> str:
        variations = {
            "the origin fixed": not config.moving_origin,
            "all shapes moved at once": not config.one_at_a_time,
            "the pose fixed": not config.pose,
            "asymmetric kernels": config.kernel == "asymmetric",
            "shearing kernels": config.kernel == "shear",
        }
        selected = " and ".join(description for description, is_selected in variations.items() if is_selected)
        section = "§9.5" if dim == 2 else "§11.3"
        return (
            f"random Cauchy kernels ({section}, but with {selected})"
            if selected
            else f"random Cauchy kernels ({section})"
        )


class MultiResolutionKernelMethod(SearchMethod):
    """A greedy simplex on levels of Cauchy kernels (§8.2)."""

    strategy = schemes.KERNEL_SEARCH
    supported_dims = (2,)

    def describe_search(self, config: RunConfig, dim: int) -> str:
        return f"a greedy simplex on {config.levels} levels of Cauchy kernels (§8.2)"


class SimplexMethod(SearchMethod):
    """A greedy simplex on recursive piecewise-linear maps (§7.2.2)."""

    strategy = schemes.SIMPLEX_SEARCH

    def describe_search(self, config: RunConfig, dim: int) -> str:
        return f"a greedy simplex (§7.2.2) on {_describe_linear_maps(config, dim)}"


class GeneticMethod(SearchMethod):
    """A genetic algorithm on recursive piecewise-linear maps (§7.2.1)."""

    strategy = schemes.GENETIC_SEARCH

    def describe_search(self, config: RunConfig, dim: int) -> str:
        return f"a genetic algorithm (§7.2.1) on {_describe_linear_maps(config, dim)}"


def _describe_linear_maps(config: RunConfig, dim: int) -> str:
    return f"{config.levels} levels of piecewise-linear maps ({'§7.1.2' if dim == 2 else '§11.2.1'})"
