"""The interface of a correspondence method, the lookup of methods by name, and the validation of settings.

To add a method, subclass `Method` in a module of this package and add a line to `state.catalog.METHOD_ENTRIES`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pkgutil import resolve_name
from typing import Any, Protocol

from shapelearn.domains.base import Sampling
from shapelearn.errors import InvalidParameterError, ShapelearnError
from shapelearn.loading.cohort import Subject, get_shape_kind
from shapelearn.loading.options import InputOptions
from shapelearn.objectives.registry import DEFAULT_OBJECTIVE, OBJECTIVE_TITLES, get_objective
from shapelearn.shapes import Assembly, Curve, Image, PointSet, Shape, Surface, UnrepairedSurface
from shapelearn.shapes.arrays import Array
from shapelearn.study.methods.problem import CorrespondenceProblem, PreprocessingCache
from shapelearn.study.methods.runner import RunObserver
from shapelearn.study.state.catalog import (
    COMPLEX_SURFACE_METHOD,
    CORRESPONDED_INPUT_METHOD,
    DEFAULT_METHOD,
    METHOD_ENTRIES,
    UNSEGMENTED_INPUT_METHOD,
)
from shapelearn.study.state.result import Result
from shapelearn.study.state.run import Correspondence, Run
from shapelearn.study.state.run_config import RunConfig, find_shared_landmarks
from shapelearn.study.state.settings import DEFAULT_POINT_COUNTS, MIN_POINT_COUNTS, START_NAMES, Settings
from shapelearn.study.state.study_state import LandmarkPoints, StudyState
from shapelearn.study.storage.store import Store

_GENERAL_SETTING_NAMES = frozenset({"points", "remove_size", "method", "seed", "use_landmarks"})
"""Every method accepts these."""


class StudyAccess(Protocol):
    """The members of `Study` that its methods and editors use."""

    names: tuple[str, ...]
    parts: tuple[str, ...]
    dim: int
    has_images: bool
    is_unsegmented: bool
    runs: tuple[Run, ...]
    preprocessing: PreprocessingCache

    @property
    def state(self) -> StudyState: ...
    @property
    def method(self) -> Method: ...
    @property
    def subjects(self) -> Mapping[str, Subject]: ...
    @property
    def inputs(self) -> Mapping[str, Subject]: ...
    @property
    def reference(self) -> str | None: ...
    @property
    def removes_size(self) -> bool: ...
    @property
    def can_be_cut(self) -> bool: ...
    def get_run_config(self, method: str | None = None) -> RunConfig: ...
    def find_latest_run(self, config: RunConfig | None = None) -> Run | None: ...
    def parameterise_shapes(self, method: str | None = None) -> CorrespondenceProblem: ...
    def result(self, run: Run | None = None) -> Result: ...
    def read_checkpoint(self, run: Run) -> Sampling: ...
    def record_run(self, run: Run) -> None: ...


@dataclass(frozen=True, eq=False)
class InputProfile:
    """The properties of a cohort that decide which methods and settings apply to it."""

    shape: Shape
    """Any one of the shapes, as it was loaded."""
    is_corresponded: bool
    sizes_comparable: bool
    is_cut: bool = False

    @property
    def dim(self) -> int:
        return int(self.shape.points.shape[1])

    @property
    def kind(self) -> str:
        """The kind of shape, for display."""
        return get_shape_kind(self.shape)

    @property
    def is_unsegmented(self) -> bool:
        return isinstance(self.shape, Image | PointSet)

    @property
    def is_multipart(self) -> bool:
        return isinstance(self.shape, Assembly)

    @property
    def is_open_curve(self) -> bool:
        return isinstance(self.shape, Curve) and not self.shape.closed

    @property
    def is_curve_or_sphere(self) -> bool:
        """Whether each subject is one outline, or one uncut surface of spherical topology."""
        if isinstance(self.shape, Surface):
            return not self.is_cut and self.shape.topology.domain == "sphere"
        return isinstance(self.shape, Curve)


class Method(ABC):
    """A way to find corresponding points. Callers test its capabilities, never its name.

    Attributes
    ----------
    name, title : str
        Its value in `Settings.method`, and its display text.
    setting_names : frozenset of str
        The fields of `Settings` that it reads, other than `points`, `remove_size`, `use_landmarks` and `relative_pose`.
    has_cells : bool
        Whether segments or triangles connect its points.
    uses_domain : bool
        Whether it needs every shape to be parameterised on a domain.
    uses_template : bool
        Whether it deforms a template in space, so that its points have triangles but no domain coordinates.
    uses_input_points : bool
        Whether its points are the input's vertices, so that there is nothing to search for.
    is_optimiser : bool
        Whether it moves the points iteratively from a start.
    is_multilevel : bool
        Whether the point count grows during a run.
    is_baseline : bool
        Whether it is offered as a comparison for the other methods.
    requires_landmarks : bool
        Whether it needs a landmark that is placed on two or more shapes.
    supports_region : bool
        Whether it can be restricted to a region of interest.
    supports_warm_start : bool
        Whether, after shapes are added, it can continue from its previous result.
    """

    setting_names = frozenset({"seed"})
    has_cells = True
    uses_domain = True
    uses_template = False
    uses_input_points = False
    is_optimiser = False
    is_multilevel = False
    is_baseline = False
    requires_landmarks = False
    supports_region = False
    supports_warm_start = False
    start_description = ""
    """The methods text that follows "starting from". Required of the methods in `START_NAMES`."""

    def __init__(self, name: str, title: str) -> None:
        self.name, self.title = name, title

    @property
    def objectives(self) -> dict[str, str]:
        """The titles, by name, of the objectives that it can minimise. The first is its default."""
        return {}

    def resolve_objective(self, settings: Settings) -> str | None:
        """Return the name of the objective that it minimises under `settings`, or None if it has none."""
        default_name = next(iter(self.objectives), None)
        return default_name and (settings.objective or default_name)

    def get_unsupported_reason(self, profile: InputProfile) -> str | None:
        """Return why it does not support the cohort described by `profile`, or None if it does."""
        if isinstance(profile.shape, UnrepairedSurface):
            return f"The method {self.name!r} needs surfaces that share a domain. The template method takes these."
        if profile.is_unsegmented:
            return f"The method {self.name!r} needs outlines or surfaces. Only the sparse method takes {profile.kind}s."
        return None

    def adapt_input_options(self, options: InputOptions) -> InputOptions:
        """Return `options`, with the defaults that this method implies for loading."""
        return options

    def get_config_settings(self, settings: Settings, dim: int) -> frozenset[str]:
        """Return those of `setting_names` that a run under `settings` in dimension `dim` depends on."""
        objective = self.resolve_objective(settings)
        if objective and not get_objective(objective).uses_accuracy:
            return self.setting_names - {"accuracy"}
        return self.setting_names

    def get_used_settings(self, settings: Settings, profile: InputProfile) -> frozenset[str]:
        """Return the names of the `settings` that have an effect on the cohort described by `profile`."""
        names = self.get_config_settings(settings, profile.dim)
        return names | {"relative_pose"} if profile.is_multipart else names

    def is_tessellated(self, dim: int) -> bool:
        """Return whether, in dimension `dim`, the point count must be one of `TESSELLATION_POINT_COUNTS`."""
        return False

    def get_evaluation_limit(self, config: RunConfig) -> int:
        """Return the maximum number of objective evaluations under `config`, or 0 if there is no limit."""
        return 0

    def get_point_count(self, study: StudyAccess, requested_count: int | None) -> int:
        """Return the number of points on each shape, given `Settings.points`."""
        return requested_count or DEFAULT_POINT_COUNTS[study.dim] * max(len(study.parts), 1)

    def build_run_config(self, study: StudyAccess, state: StudyState, names: tuple[str, ...]) -> RunConfig:
        """Return the configuration of a run on the subjects `names`, under `state`."""
        settings = state.settings
        is_constrained = (settings.use_landmarks and not self.uses_input_points) or self.requires_landmarks
        landmarks = find_shared_landmarks(state, names) if is_constrained else ()
        # Stored runs of every method hold seed, stiffness, normals and refine, so these stay part of the key.
        config = RunConfig(
            names=names,
            reference=state.reference if state.reference in names else None,
            landmarks=tuple(placements for placements, _ in landmarks),
            landmark_names=tuple(landmark for _, landmark in landmarks),
            points=self.get_point_count(study, settings.points),
            method=self.name,
            seed=settings.seed,
            stiffness=settings.stiffness,
            normals=settings.normals,
            mirrored=tuple(name for name in names if name in state.mirrored),
            cuts=tuple((name, state.cuts[name]) for name in names if name in state.cuts),
            relative_pose=settings.relative_pose if study.parts else True,
            refine=settings.refine,
            region=state.region,
        )
        values = {name: getattr(settings, name) for name in self.get_config_settings(settings, study.dim)}
        objective = self.resolve_objective(settings)
        values["objective"] = None if objective == DEFAULT_OBJECTIVE else objective
        if needs_landmarks(values.get("start")):
            values["start_landmarks"] = find_shared_landmarks(state, names)
        return replace(config, **values)

    def find_last_run(self, runs: Sequence[Run], config: RunConfig) -> Run | None:
        """Return this method's latest run of the shapes of `config`, whatever its other settings."""
        matches = (run for run in reversed(runs) if run.plan.method == self.name)
        return next((run for run in matches if run.plan.shapes_key == config.shapes_key), None)

    def find_failures(self, study: StudyAccess) -> dict[str, str]:
        """Return, by subject, why this method cannot include it."""
        return study.preprocessing.find_map_failures(study.state) if self.uses_domain else {}

    def estimate_baselines(self, study: StudyAccess) -> dict[str, float]:
        """Return, by method name, description lengths that are comparable with a run's history."""
        return {}

    def build_start_sampling(self, study: StudyAccess, problem: CorrespondenceProblem) -> Sampling:
        """Return its correspondence as an optimiser's start. Required of the methods in `START_NAMES`."""
        raise NotImplementedError

    def finalise_checkpoint(self, study: StudyAccess, run: Run) -> Correspondence:
        """Return the correspondence at the checkpoint of `run`. Required of methods that write checkpoints."""
        raise NotImplementedError

    @abstractmethod
    def execute_run(
        self, study: StudyAccess, store: Store, config: RunConfig, resumed_run: Run | None, observe: RunObserver | None
    ) -> Correspondence:
        """Find the correspondence of `config`, continuing `resumed_run` if it is given.

        However this ends, the last step is in `store` and has been passed to `study.record_run`.
        """

    @abstractmethod
    def describe_procedure(self, config: RunConfig, dim: int, runs: Sequence[Run] = ()) -> str:
        """Return the methods text that follows "corresponding points were found". `runs` may hold the start."""

    @abstractmethod
    def find_mirrored_shapes(self, study: StudyAccess, config: RunConfig) -> Array:
        """Return a mask (shapes,) of the minority of shapes that look like mirror images of the rest."""

    @abstractmethod
    def propose_landmarks(self, study: StudyAccess) -> LandmarkPoints:
        """Return each placed landmark's predicted position on every included subject."""


@cache
def get_method(name: str) -> Method:
    """Return the method called `name`, importing its module on first use."""
    if name not in METHOD_ENTRIES:
        raise InvalidParameterError("method", name, expected=f"one of {', '.join(METHOD_ENTRIES)}")
    entry = METHOD_ENTRIES[name]
    method: Method = resolve_name(f"shapelearn.study.methods.{entry.location}")(name, entry.title)
    return method


def list_supported_methods(profile: InputProfile, names: Iterable[str] = METHOD_ENTRIES) -> list[Method]:
    """Return those of the methods `names` that support the cohort described by `profile`."""
    return [method for method in map(get_method, names) if not method.get_unsupported_reason(profile)]


def get_method_setting_names() -> frozenset[str]:
    """Return the fields of `Settings` that only some methods read."""
    return frozenset(name for method in map(get_method, METHOD_ENTRIES) for name in method.setting_names)


def needs_landmarks(*names: object) -> bool:
    """Return whether any of `names` is the name of a method that requires landmarks."""
    return any(
        isinstance(name, str) and name in METHOD_ENTRIES and get_method(name).requires_landmarks for name in names
    )


def apply_default_method(settings: Settings, profile: InputProfile) -> Settings:
    """Return `settings`, with the default method replaced if the input calls for another."""
    if settings.method != DEFAULT_METHOD:
        return settings
    if profile.is_corresponded:
        return replace(settings, method=CORRESPONDED_INPUT_METHOD)
    # Rotating a torus cannot align a flat or branched bone, so its initial correspondence is unreliable.
    is_torus = isinstance(profile.shape, Surface) and profile.shape.topology.handle_count > 0
    names = get_method(DEFAULT_METHOD).setting_names
    has_default_settings = all(getattr(settings, name) == getattr(Settings(), name) for name in names)
    if (is_torus and has_default_settings) or isinstance(profile.shape, UnrepairedSurface):
        return replace(settings, method=COMPLEX_SURFACE_METHOD)
    return replace(settings, method=UNSEGMENTED_INPUT_METHOD) if profile.is_unsegmented else settings


def validate_settings(settings: Settings, profile: InputProfile | None = None) -> None:
    """Raise `ShapelearnError` if `settings` are invalid for the cohort of `profile`, or for any cohort if None."""
    settings.validate_ranges(profile.dim if profile else None)
    method = get_method(settings.method)
    objectives = method.objectives or OBJECTIVE_TITLES
    if settings.objective not in (None, *objectives):
        expected = f"one of {', '.join(objectives)} with the method {method.name!r}"
        raise InvalidParameterError("objective", settings.objective, expected=expected)
    if profile is None:
        return
    reason = method.get_unsupported_reason(profile)
    if not reason and "start" in method.setting_names and settings.start in START_NAMES:
        reason = get_method(settings.start).get_unsupported_reason(profile)
    if reason:
        raise ShapelearnError(reason)
    if settings.remove_size is False and not profile.sizes_comparable:
        raise ShapelearnError("Size cannot be kept: the shapes are in different units, or only some have a scale.")
    if settings.points and isinstance(profile.shape, Assembly):
        part_count = len(profile.shape.parts)
        min_count = 2 * part_count * MIN_POINT_COUNTS[profile.dim]
        if settings.points < min_count:
            raise InvalidParameterError(
                "points", settings.points, expected=f"at least {min_count} for {part_count} parts"
            )


def update_settings(settings: Settings, changes: Mapping[str, Any], profile: InputProfile) -> Settings:
    """Return `settings` with `changes` applied and validated.

    An objective that a newly selected method cannot minimise is reset. A change that would have no effect is refused,
    since the user would assume that it had been used. None, which restores a default, is always accepted.
    """
    if "method" in changes and settings.objective not in get_method(changes["method"]).objectives:
        settings = replace(settings, objective=None)
    settings = replace(settings, **changes)
    validate_settings(settings, profile)
    method = get_method(settings.method)
    for name in sorted(changes.keys() - _GENERAL_SETTING_NAMES - method.get_used_settings(settings, profile)):
        if changes[name] is not None:
            reason = f"has no effect on {profile.kind}s with the method {method.name!r}"
            if name == "accuracy" and method.objectives:
                reason += f" and the objective {method.resolve_objective(settings)!r}"
            raise InvalidParameterError(name, changes[name], reason=reason)
    return settings
