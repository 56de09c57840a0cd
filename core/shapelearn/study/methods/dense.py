"""Base classes of the methods whose points cover outlines or surfaces."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import log

import numpy as np

from shapelearn.alignment import chirality, icp
from shapelearn.alignment.medoid import find_typical_surface
from shapelearn.alignment.side_placement import find_mirrored_group
from shapelearn.compute.progress import report_progress
from shapelearn.correspondence.initialisation.from_points import resample_on_grid
from shapelearn.correspondence.point_transfer import transfer_point
from shapelearn.correspondence.snapshot import Snapshot
from shapelearn.correspondence.thesis.tessellation import build_octasphere
from shapelearn.domains.base import Sampling
from shapelearn.domains.curve.domain import CurveDomain
from shapelearn.domains.surface.base import SurfaceDomain
from shapelearn.errors import Remedy, ShapelearnError
from shapelearn.loading.decimation import project_onto_scan
from shapelearn.model.description_length import measure_correspondence
from shapelearn.model.rigid_registration import find_mirrored_outlines, sample_surface_features
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.coordinate_systems import convert_ras_lps, reflect_points
from shapelearn.study.methods.problem import MAX_ESTIMATE_POINT_COUNT, CorrespondenceProblem
from shapelearn.study.methods.registry import InputProfile, Method, StudyAccess, get_method
from shapelearn.study.methods.runner import Runner, RunObserver
from shapelearn.study.state.catalog import DEFAULT_METHOD
from shapelearn.study.state.run import UNSAVED_RUN_NUMBER, Correspondence, Run
from shapelearn.study.state.run_config import RunConfig
from shapelearn.study.state.settings import DEFAULT_TESSELLATION_POINT_COUNT, TESSELLATION_POINT_COUNTS
from shapelearn.study.state.study_state import LandmarkPoint, LandmarkPoints, StudyState
from shapelearn.study.storage.store import Store

_CHIRALITY_POINT_COUNT = 128
"""The number of points at which an outline is compared with its mirror image."""
_LANDMARK_TOLERANCE = 1e-3
"""The distance, relative to the shape's extent, within which a landmark counts as held."""


class DenseMethod(Method):
    """A method whose points are connected by cells, and can be placed on a domain."""

    def estimate_baselines(self, study: StudyAccess) -> dict[str, float]:
        problem = study.parameterise_shapes()
        uniform_sampling = study.preprocessing.get_initialisation(problem).uniform_sampling
        bits = {"equal": problem.estimate_quality(uniform_sampling).bits}
        if problem.config.landmarks and problem.has_landmark_capacity:
            bits["manual"] = problem.estimate_quality(problem.build_manual_sampling(uniform_sampling)).bits
        return bits

    def propose_landmarks(self, study: StudyAccess) -> LandmarkPoints:
        problem = study.parameterise_shapes()
        run = study.find_latest_run() or get_method(DEFAULT_METHOD).find_last_run(study.runs, problem.config)
        if run:
            sampling = study.result(run).correspondence.sampling
        else:
            initialisation = study.preprocessing.get_initialisation(problem)
            samplings = [initialisation.uniform_sampling, *initialisation.alternative_samplings]
            sampling = problem.resample_with_landmarks(samplings[-1], MAX_ESTIMATE_POINT_COUNT)
        state, names, proposals = study.state, problem.config.names, {}
        shape_indices = {name: index for index, name in enumerate(names)}
        for landmark in state.landmarks:
            sources = {shape_indices[name]: point for name, point in state.get_placed_points(landmark, names).items()}
            if sources:
                points = transfer_point(problem.domain, sampling, sources).tolist()
                proposals[landmark] = {
                    name: LandmarkPoint(tuple(point), is_placed=False)
                    for name, point in zip(names, points, strict=True)
                }
        return proposals


class DomainMethod(DenseMethod):
    """A method that finds a sampling of the shapes' common domain."""

    holds_landmarks = True
    """Whether the points pass through the landmarks. If not, the landmarks only guide the alignment."""

    def execute_run(
        self, study: StudyAccess, store: Store, config: RunConfig, resumed_run: Run | None, observe: RunObserver | None
    ) -> Correspondence:
        problem = study.preprocessing.build_problem(config)
        initialisation = study.preprocessing.get_initialisation(problem)
        problem.check_landmark_capacity()
        reference = config.names[initialisation.reference]
        run = resumed_run or Run(UNSAVED_RUN_NUMBER, config, reference, initialisation.has_common_orientation)
        runner = Runner(problem, store, run, observe, self.is_tessellated(study.dim))
        try:
            sampling = self.find_sampling(study, problem, runner)
            return runner.finish_run(self._finalise_sampling(problem, replace(runner.run, finished=True), sampling))
        except BaseException:
            runner.write_checkpoint()
            raise
        finally:
            if runner.run.number != UNSAVED_RUN_NUMBER:
                study.record_run(runner.run)

    @abstractmethod
    def find_sampling(self, study: StudyAccess, problem: CorrespondenceProblem, runner: Runner) -> Sampling:
        """Return the final sampling, with `problem.config.points` points."""

    def finalise_checkpoint(self, study: StudyAccess, run: Run) -> Correspondence:
        problem = study.preprocessing.build_problem(run.plan)
        sampling = problem.resample_with_landmarks(study.read_checkpoint(run), run.plan.points, self.holds_landmarks)
        return self._finalise_sampling(problem, run, sampling)

    def _finalise_sampling(self, problem: CorrespondenceProblem, run: Run, sampling: Sampling) -> Correspondence:
        is_folded = problem.domain.find_folded_shapes(sampling)
        if is_folded.any():
            name = run.plan.names[is_folded.argmax()]
            raise ShapelearnError(f"The correspondence folded on {name}. Try again without that shape.")
        return self.build_correspondence(problem, run, sampling)

    def build_correspondence(self, problem: CorrespondenceProblem, run: Run, sampling: Sampling) -> Correspondence:
        """Return the points and description length of `sampling`, which is complete and has no fold."""
        domain = problem.domain
        points = domain.compute_points(sampling.domain_coords)
        warnings = tuple(_check_landmarks(problem, run.plan, points)) if self.holds_landmarks else ()
        for index, scan in enumerate(problem.scans):
            if scan:
                report_progress("Returning to the scans", index / len(points))
                points[index] = project_onto_scan(points[index], scan)
        model_points = points if run.plan.relative_pose else domain.compute_model_points(sampling.domain_coords)
        bits = measure_correspondence(model_points, sampling.cells).bits
        return Correspondence(run, sampling, points, bits, warnings)

    def find_mirrored_shapes(self, study: StudyAccess, config: RunConfig) -> Array:
        preprocessing = study.preprocessing
        problem = preprocessing.build_problem(config)
        domain, reference_index = problem.domain, preprocessing.get_initialisation(problem).reference
        if domain.dim == 3:
            features = (
                domain.compute_uniform_features() if isinstance(domain, SurfaceDomain) and not config.cuts else None
            )
            return find_mirrored_surfaces(study, config, features, reference_index)
        shapes = preprocessing.get_uncut_shapes(config)
        if not isinstance(domain, CurveDomain):
            return find_mirrored_outlines(shapes, reference_index)
        uniform_coords = domain.get_uniform_coords(_CHIRALITY_POINT_COUNT)
        samples = domain.compute_points(np.tile(uniform_coords, (len(config.names), 1)))
        is_mirrored = chirality.find_mirrored_curves(samples, domain.closed, reference_index)
        if is_mirrored.any():
            return is_mirrored
        fit = partial(chirality.fit_curves, closed=domain.closed)
        return find_mirrored_group([shape.points for shape in shapes], samples, reflect_points(samples), fit)


class TessellatedMethod(DomainMethod):
    """A method of Davies 2002, which takes one curve or one sphere, and samples a sphere on a subdivided octahedron."""

    supported_dims: tuple[int, ...] = (2, 3)

    def get_unsupported_reason(self, profile: InputProfile) -> str | None:
        if profile.dim not in self.supported_dims:
            return (
                f"{self.title} ({self.name!r}) are defined only for {'surfaces' if profile.dim == 2 else 'outlines'}."
            )
        if profile.is_unsegmented or profile.is_curve_or_sphere:
            return super().get_unsupported_reason(profile)
        outlines = "one outline, or " if 2 in self.supported_dims else ""
        return f"The method {self.name!r} is defined only for {outlines}one closed surface with no handle."

    def is_tessellated(self, dim: int) -> bool:
        return dim == 3

    def get_point_count(self, study: StudyAccess, requested_count: int | None) -> int:
        if not self.is_tessellated(study.dim):
            return super().get_point_count(study, requested_count)
        target_count = requested_count or DEFAULT_TESSELLATION_POINT_COUNT
        return min(TESSELLATION_POINT_COUNTS, key=lambda count: abs(log(count / target_count)))

    def build_run_config(self, study: StudyAccess, state: StudyState, names: tuple[str, ...]) -> RunConfig:
        return replace(super().build_run_config(study, state, names), stiffness=0.0, normals=0.0)


class OptimiserMethod(DomainMethod):
    """A method that minimises an objective iteratively, and can be stopped and resumed."""

    is_optimiser = True

    @abstractmethod
    def generate_snapshots(
        self,
        study: StudyAccess,
        problem: CorrespondenceProblem,
        checkpoint: Sampling | None = None,
        previous_evaluation_count: int = 0,
    ) -> Iterator[Snapshot]:
        """Yield the optimiser's states. To resume a run, pass its `checkpoint` and `previous_evaluation_count`."""

    def find_sampling(self, study: StudyAccess, problem: CorrespondenceProblem, runner: Runner) -> Sampling:
        checkpoint = None if runner.run.number == UNSAVED_RUN_NUMBER else study.read_checkpoint(runner.run)
        snapshots = self.generate_snapshots(study, problem, checkpoint, runner.previous_evaluation_count)
        return runner.consume_snapshots(snapshots)


def find_mirrored_surfaces(
    study: StudyAccess, config: RunConfig, features: Array | None = None, reference_index: int | None = None
) -> Array:
    """Return a mask of the surfaces of the minority chirality. `features` (shapes, points, 6) default to a sample."""
    shapes = study.preprocessing.get_uncut_shapes(config)
    if features is None:
        features = sample_surface_features(shapes)
        is_lps = [study.inputs[name].space == "LPS" for name in config.names]
        features[is_lps] *= np.tile(convert_ras_lps(np.ones(3)), 2)
    clouds = icp.normalise_clouds(features, features)
    is_mirrored = chirality.find_mirrored_clouds(
        clouds, find_typical_surface(clouds) if reference_index is None else reference_index
    )
    if is_mirrored.any():
        return is_mirrored
    input_points = [shape.points for shape in shapes]
    return find_mirrored_group(input_points, clouds, chirality.reflect_clouds(clouds), chirality.fit_clouds)


def resolve_start_sampling(study: StudyAccess, problem: CorrespondenceProblem) -> Sampling:
    """Return the sampling that `problem.config.start` selects, with only as many points as define it."""
    match problem.config.start:
        case str(name):
            return get_method(name).build_start_sampling(study, problem)
        case int(number):
            return _load_run_sampling(study, problem, number)
    return study.preprocessing.get_initialisation(problem).uniform_sampling


def resample_start(study: StudyAccess, problem: CorrespondenceProblem, start: Sampling, point_count: int) -> Sampling:
    """Return `start` with `point_count` points. On surfaces the count is rounded up to that of a tessellation."""
    domain = problem.require_thesis_domain("A start with more points than the model")
    if domain.dim == 2:
        start = domain.resample_uniformly(start, point_count)
    else:
        reference_index = study.preprocessing.get_initialisation(problem).reference
        start = resample_on_grid(domain, start, reference_index, *build_octasphere(point_count))
    is_folded = domain.find_folded_shapes(start)
    if is_folded.any():
        name = problem.config.names[is_folded.argmax()]
        raise ShapelearnError(f"The start folds on {name} at this number of points. Use more, or another start.")
    return start


def describe_start(config: RunConfig, runs: Sequence[Run]) -> str:
    """Return the clause of the methods text that states the start, or "" for the initial alignment."""
    if config.start is None:
        return ""
    if isinstance(config.start, str):
        return f", starting from {get_method(config.start).start_description}"
    is_imported = any(run.number == config.start and get_method(run.plan.method).uses_input_points for run in runs)
    return f", starting from {'imported points' if is_imported else 'an earlier correspondence'}"


def can_start_from(config: RunConfig, previous: RunConfig) -> bool:
    """Return whether a run of `previous` is dense, and has every shape of `config` with the same mirroring and cuts."""
    names = set(config.names)
    return (
        get_method(previous.method).has_cells
        and not get_method(previous.method).uses_template
        and names <= set(previous.names)
        and set(config.mirrored) == names & set(previous.mirrored)
        and dict(config.cuts) == {name: planes for name, planes in previous.cuts if name in names}
    )


def _load_run_sampling(study: StudyAccess, problem: CorrespondenceProblem, number: int) -> Sampling:
    config, run = problem.config, next((run for run in study.runs if run.number == number and run.finished), None)
    reset_start = Remedy("start from the first alignment", "start", "", command="edit")
    if not run:
        raise ShapelearnError(f"There is no finished run {number} to start from. Choose another start.", reset_start)
    if not can_start_from(config, run.plan):
        raise ShapelearnError(
            f"The start, run {number}, is not a correspondence of the present shapes. Choose another start.",
            reset_start,
        )
    sampling, shape_indices = study.read_checkpoint(run), {name: index for index, name in enumerate(run.plan.names)}
    domain_coords = sampling.domain_coords[[shape_indices[name] for name in config.names]]
    # The cells of an imported curve may run against the order of its points, so they are rebuilt.
    if isinstance(problem.domain, CurveDomain):
        return problem.domain.build_sampling(domain_coords)
    return Sampling(sampling.cells, domain_coords)


def _check_landmarks(problem: CorrespondenceProblem, config: RunConfig, points: Array) -> Iterator[str]:
    """Yield a warning for each landmark that no one of `points` (shapes, points, dim) holds on every shape."""
    for landmark, targets in zip(config.landmark_names, problem.landmark_points.transpose(1, 0, 2), strict=True):
        indices = np.flatnonzero(np.isfinite(targets[:, 0]))
        distances = np.linalg.norm(points[indices] - targets[indices, None], axis=2)
        errors = distances / problem.domain.extents[indices, None]
        failed_indices = indices[errors[:, np.median(errors, axis=0).argmin()] > _LANDMARK_TOLERANCE]
        if len(failed_indices):
            names = ", ".join(config.names[index] for index in failed_indices)
            yield f"The landmark {landmark!r} could not be held without a fold on {names}. Check it there."
