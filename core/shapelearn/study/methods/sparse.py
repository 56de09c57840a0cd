"""The sparse method, and what only it has: examples, a region of interest and an appearance model."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from shapelearn.compute.cache import LastValueCache
from shapelearn.compute.progress import Stage, report_progress, watched_by
from shapelearn.compute.threads import using_threads
from shapelearn.domains.base import Sampling
from shapelearn.errors import InvalidParameterError, Remedy, ShapelearnError
from shapelearn.loading.options import InputOptions
from shapelearn.model.description_length import measure_correspondence
from shapelearn.shapes import Image, PointSet, Shape
from shapelearn.shapes.arrays import Array
from shapelearn.sparse.parameters import DEFAULT_LANDMARK_COUNTS, MAX_LANDMARK_COUNT
from shapelearn.study.methods.problem import build_landmark_array
from shapelearn.study.methods.registry import InputProfile, Method, StudyAccess
from shapelearn.study.methods.runner import RunObserver, RunProgress, build_run_progress
from shapelearn.study.state.result import Result
from shapelearn.study.state.run import UNSAVED_RUN_NUMBER, Correspondence, HistoryEntry, Run, SparseCorrespondence
from shapelearn.study.state.run_config import RunConfig
from shapelearn.study.state.settings import Settings
from shapelearn.study.state.study_state import LandmarkPoint, LandmarkPoints, StudyState
from shapelearn.study.storage.store import Store

# These import scikit-image, which would slow the start of a study of outlines or surfaces.
if TYPE_CHECKING:
    from shapelearn.sparse.appearance import AppearanceModel
    from shapelearn.sparse.examples import Examples
    from shapelearn.sparse.learning import Learner, LearnerState

OUTLIER_REASON = "too few of the landmarks were found in it, so it seems to show something else"
_MIN_EXAMPLE_COUNT = 2
_MIN_PRESENT_FRACTION = 0.6
"""An example with a smaller fraction of its landmarks found gets a warning."""
_MIN_LANDMARK_FRACTION = 0.8
"""A model with a smaller fraction of the requested landmarks gets a warning."""
_POINTS_PER_OUTLINE = 1500


def to_example(shape: Shape) -> Image | PointSet:
    """Return `shape` as an input of the search. An outline or surface becomes a point set."""
    if isinstance(shape, Image | PointSet):
        return shape
    if shape.points.shape[1] == 3:
        return PointSet(shape.points, shape.cells)
    from shapelearn.model.oriented_points import sample_uniform_points

    samples = sample_uniform_points(shape.points, shape.cells, _POINTS_PER_OUTLINE)
    return PointSet(samples.interpolate_values(shape.points, shape.cells))


def require_sparse_correspondence(result: Result) -> SparseCorrespondence:
    """Return the correspondence of `result`, or raise `ShapelearnError` if another method built it."""
    if not isinstance(result.correspondence, SparseCorrespondence):
        raise ShapelearnError("This takes a model that was built by the sparse method.")
    return result.correspondence


@dataclass(frozen=True, eq=False)
class SparseRunProgress(RunProgress):
    """The state of a sparse run in progress.

    Attributes
    ----------
    input_points : ndarray of shape (len(names), points, dim)
        The landmarks of the previewed examples, each in its own coordinates.
    present : ndarray of bool of shape (len(names), points)
        False where a landmark is imputed.
    """

    input_points: Array
    present: Array

    @classmethod
    def from_result(cls, result: Result) -> SparseRunProgress:
        """Return `result` as a run in progress would have reported it."""
        progress = build_run_progress(result)
        indices = list(map(result.names.index, progress.names))
        present = require_sparse_correspondence(result).present[indices]
        return cls(**vars(progress), input_points=result.points[indices], present=present)


class SparseMethod(Method):
    """Selects corresponding landmarks among interest points (after Langs et al. 2007)."""

    setting_names = frozenset({"seed", "refine"})
    has_cells = False
    uses_domain = False
    supports_region = True

    def get_unsupported_reason(self, profile: InputProfile) -> str | None:
        if profile.is_multipart:
            return "The sparse method does not keep parts apart. Give the pieces as one shape."
        return None

    def adapt_input_options(self, options: InputOptions) -> InputOptions:
        if options.unsegmented is None and not options.has_shape_options:
            return replace(options, unsegmented=True)
        if not (options.odd_topology or options.parts or options.as_parts):
            return replace(options, odd_topology="sparse")
        return options

    def get_used_settings(self, settings: Settings, profile: InputProfile) -> frozenset[str]:
        return self.setting_names if isinstance(profile.shape, Image) else self.setting_names - {"refine"}

    def get_point_count(self, study: StudyAccess, requested_count: int | None) -> int:
        return requested_count or DEFAULT_LANDMARK_COUNTS[study.dim]

    def build_run_config(self, study: StudyAccess, state: StudyState, names: tuple[str, ...]) -> RunConfig:
        config = super().build_run_config(study, state, names)
        # A landmark counts even if it is placed on only one example.
        landmarks = state.landmarks if state.settings.use_landmarks else ()
        placements = {landmark: tuple(state.get_placed_points(landmark, names).items()) for landmark in landmarks}
        placements = {landmark: points for landmark, points in placements.items() if points}
        return replace(
            config,
            landmarks=tuple(placements.values()),
            landmark_names=tuple(placements),
            region=config.region if config.reference else (),
            refine=config.refine and study.has_images,
            stiffness=0.0,
            normals=0.0,
        )

    def find_failures(self, study: StudyAccess) -> dict[str, str]:
        run = study.find_latest_run()
        return dict.fromkeys(run.left_out, OUTLIER_REASON) if run else {}

    def build_learner(self, study: StudyAccess, config: RunConfig) -> Learner:
        """Return the search for `config`."""
        from shapelearn.sparse.learning import Learner

        if len(config.names) < _MIN_EXAMPLE_COUNT:
            raise ShapelearnError(f"The sparse method needs two or more examples, and there are {len(config.names)}.")
        if config.points > MAX_LANDMARK_COUNT:
            expected = f"at most {MAX_LANDMARK_COUNT} with the sparse method"
            raise InvalidParameterError("points", config.points, expected=expected)
        examples, region = _get_examples(study, config), np.array(config.region)
        landmarks = build_landmark_array(config, study.dim)
        return Learner(examples, config.points, config.reference_index, region, landmarks, config.refine, config.seed)

    def find_mirrored_shapes(self, study: StudyAccess, config: RunConfig) -> Array:
        from shapelearn.sparse.chirality import find_mirrored_examples

        learner = self.build_learner(study, config)
        start = next(learner.iterate_states())
        _get_learner_cache(study).set_value(config, learner)
        return find_mirrored_examples(learner.examples, start.reference, learner.region, start.placement.total_cost)

    def execute_run(
        self, study: StudyAccess, store: Store, config: RunConfig, resumed_run: Run | None, observe: RunObserver | None
    ) -> Correspondence:
        from shapelearn.sparse.learning import LearnerState

        learner_cache = _get_learner_cache(study)
        learner = learner_cache.get_value(config) or self.build_learner(study, config)
        learner_cache.clear()
        run = resumed_run
        previous = (store.read_result(run) if run else None) or _load_equivalent_search(study, store, config)
        start = LearnerState.from_arrays(list(previous.state)) if isinstance(previous, SparseCorrespondence) else None
        resume_time = time.monotonic()
        for state in learner.iterate_states(start):
            run = run or Run(UNSAVED_RUN_NUMBER, config, config.names[state.reference], shares_orientation=False)
            progress = None
            # A completed step is stored even if cancellation has just been requested.
            with watched_by(None):
                if state is not start or not run.history:
                    seconds = time.monotonic() - resume_time + (run.history[-1].seconds if run.history else 0)
                    point_count, bits = state.placement.points.shape[1], learner.evaluate_criterion(state).bits
                    entry = HistoryEntry(seconds, state.completed_step_count, point_count, bits)
                    run = replace(run, history=(*run.history, entry), finished=learner.get_progress(state) == 1)
                correspondence = _build_correspondence(learner, state, run)
                run = store.write_result(correspondence)
                study.record_run(run)
                correspondence = replace(correspondence, run=run)
                if observe:
                    result = Result.from_correspondence(correspondence, study.removes_size)
                    progress = SparseRunProgress.from_result(result)
            if observe and progress:
                observe(progress)
            if not run.finished:
                report_progress(Stage.OPTIMISING, learner.get_progress(state))
            resume_time = time.monotonic()
        return correspondence

    def propose_landmarks(self, study: StudyAccess) -> LandmarkPoints:
        run = study.find_latest_run() or self.find_last_run(study.runs, study.get_run_config())
        if not run:
            raise ShapelearnError("The sparse method can propose landmarks only once a model has been built.")
        correspondence, proposals = require_sparse_correspondence(study.result(run)), {}
        for landmark, entries in study.state.landmarks.items():
            predictions = [
                correspondence.transfer_points(index, np.array([entries[name].point]))[:, 0]
                for index, name in enumerate(correspondence.names)
                if name in entries and entries[name].is_placed
            ]
            if predictions:
                proposals[landmark] = {
                    name: LandmarkPoint(tuple(point), is_placed=False)
                    for name, point in zip(correspondence.names, np.mean(predictions, axis=0).tolist(), strict=True)
                }
        return proposals

    def describe_procedure(self, config: RunConfig, dim: int, runs: Sequence[Run] = ()) -> str:
        text = (
            "among interest points, by a genetic and then a leave-one-out search for the shortest description of shape "
            "and local texture, with missing points imputed (after Langs et al. 2007)"
        )
        if config.refine:
            text += ", and then refined against an appearance model (Davies 2002, §14.2)"
        return text


class StateEditor(Protocol):
    """The members of `Editor` that `SparseTools` uses."""

    def apply_change(self, title: str, **fields: Any) -> None: ...
    def validate_names(self, names: str | Iterable[str]) -> frozenset[str]: ...


class SparseTools:
    """The operations of the sparse method on one study, available as `Study.sparse`."""

    def __init__(self, study: StudyAccess, editor: StateEditor) -> None:
        self._study, self._editor = study, editor
        self._appearance_cache: LastValueCache[AppearanceModel] = LastValueCache()

    def set_region(self, corners: ArrayLike | None, on: str | None = None) -> None:
        """Restrict the landmarks to a region of interest.

        Parameters
        ----------
        corners : array_like of shape (corners, dim), or None
            Two opposite corners of a box or, in 2D, the corners of a polygon. None removes the region.
        on : str, optional
            The example that the region lies on, which becomes the reference. The default is the current reference.
        """
        study = self._study
        if corners is None:
            self._editor.apply_change("Remove the region of interest", region=())
            return
        region, name = np.asarray(corners, float), on or study.reference
        if name is None or self._editor.validate_names(name).isdisjoint(study.get_run_config().names):
            raise ShapelearnError(
                "A region of interest is drawn on an included example.",
                Remedy("name that example", "reference", command="edit"),
            )
        if region.shape[1:] != (study.dim,) or len(region) < 2 or (study.dim == 3 and len(region) > 2):
            polygon = ", or the corners of a polygon" if study.dim == 2 else ""
            raise ShapelearnError(f"A region is two opposite corners of {study.dim} coordinates each{polygon}.")
        points = study.subjects[name].shape.points
        overlap_min = np.maximum(region.min(axis=0), points.min(axis=0))
        overlap_max = np.minimum(region.max(axis=0), points.max(axis=0))
        if not (overlap_max > overlap_min).all():
            raise ShapelearnError(f"The region of interest is empty, or lies outside {name}.")
        corner_points = tuple(map(tuple, region.tolist()))
        self._editor.apply_change("Draw the region of interest", region=corner_points, reference=name)

    def get_examples(self, config: RunConfig | None = None) -> Examples:
        """Return the interest points and descriptors of the subjects of `config`, or of the included subjects."""
        return _get_examples(self._study, config or self._study.get_run_config("sparse"))

    def find_typical_example(self) -> str:
        """Return the name of the example that is the reference unless the user selects one."""
        config = self._study.get_run_config("sparse")
        return config.names[self.get_examples(config).typicality_order[0]]

    @using_threads(None)
    def appearance(self, result: Result | None = None) -> AppearanceModel:
        """Return the model of shape and intensity.

        Parameters
        ----------
        result : Result, optional
            A model of images or volumes. The default is the study's current model.

        Returns
        -------
        AppearanceModel
        """
        from shapelearn.sparse.appearance import learn_appearance

        result = result or self._study.result()

        def learn_model() -> AppearanceModel:
            subjects = self._study.preprocessing.get_modelled_subjects(result.run.plan)
            shapes = [subjects[name].shape for name in result.names]
            images = [shape for shape in shapes if isinstance(shape, Image)]
            if not images:
                raise ShapelearnError("An appearance model needs images or volumes.")
            return learn_appearance(images, result.points, result.model)

        return self._appearance_cache.get_or_compute(result, learn_model)


@using_threads(None)
def _get_examples(study: StudyAccess, config: RunConfig) -> Examples:
    from shapelearn.sparse.examples import Examples

    subjects = study.preprocessing.get_modelled_subjects(config)
    cache: LastValueCache[Examples] = study.preprocessing.method_caches["sparse_examples"]
    return cache.get_or_compute(
        config.shapes_key, lambda: Examples.from_shapes([to_example(subjects[name].shape) for name in config.names])
    )


def _get_learner_cache(study: StudyAccess) -> LastValueCache[Learner]:
    """Return the cache of the learner that the chirality test started, whose initial poses the next run reuses."""
    return study.preprocessing.method_caches["sparse_learner"]


def _load_equivalent_search(study: StudyAccess, store: Store, config: RunConfig) -> Correspondence | None:
    """Return a finished search that differs from `config` only in the user's landmarks, which are added afterwards."""
    for run in reversed(study.runs):
        if run.finished and run.plan != config and replace(run.plan, landmarks=config.landmarks) == config:
            return store.read_result(run)
    return None


def _build_correspondence(learner: Learner, state: LearnerState, run: Run) -> SparseCorrespondence:
    """Return the landmarks at `state`, with outlier examples left out."""
    from shapelearn.sparse.group_model import find_outlier_examples

    indices, placement = learner.extract_result(state)
    names, points = run.plan.names, placement.points
    if run.finished and find_outlier_examples(state.placement)[state.reference]:
        raise ShapelearnError(f"{names[state.reference]} cannot be the reference: {OUTLIER_REASON}. Choose another.")
    run = replace(run, left_out=tuple(name for index, name in enumerate(names) if index not in indices))
    warnings = [f"{name} was left out: {OUTLIER_REASON}." for name in run.left_out]
    if run.finished:
        incomplete_examples = ", ".join(
            f"{names[index]} ({1 - present_fraction:.0%})"
            for index, present_fraction in zip(indices, placement.present.mean(axis=1), strict=True)
            if present_fraction < _MIN_PRESENT_FRACTION
        )
        if incomplete_examples:
            warnings.append(
                f"Many landmarks were not found, and are imputed, in {incomplete_examples}. Check them there."
            )
        landmark_count = points.shape[1] - len(run.plan.landmarks)
        if landmark_count < _MIN_LANDMARK_FRACTION * run.plan.points:
            warnings.append(f"The examples share enough interest points for only {landmark_count} landmarks.")
    sampling = Sampling(np.empty((0, points.shape[2]), np.int32), points)
    bits = measure_correspondence(points, None).bits
    return SparseCorrespondence(
        run, sampling, points, bits, tuple(warnings), present=placement.present, state=tuple(state.to_arrays())
    )
