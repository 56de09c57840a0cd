"""The methods that optimise nothing: equal spacing, manual landmarks, spherical harmonics and given points."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapelearn.alignment import chirality
from shapelearn.alignment.side_placement import find_mirrored_group
from shapelearn.compute.progress import report_progress
from shapelearn.correspondence.landmark_validation import find_contradictions
from shapelearn.correspondence.thesis import spharm
from shapelearn.domains.base import Sampling
from shapelearn.domains.multipart.domain import join_samplings
from shapelearn.errors import ShapelearnError
from shapelearn.model.description_length import measure_correspondence
from shapelearn.shapes import Curve, Surface
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.assembly import get_parts
from shapelearn.shapes.coordinate_systems import reflect_points
from shapelearn.study.methods.dense import DenseMethod, DomainMethod, TessellatedMethod
from shapelearn.study.methods.problem import NO_SHAPES_MESSAGE, CorrespondenceProblem, PreprocessingCache
from shapelearn.study.methods.registry import InputProfile, StudyAccess
from shapelearn.study.methods.runner import Runner, RunObserver
from shapelearn.study.state.result import Result
from shapelearn.study.state.run import UNSAVED_RUN_NUMBER, Correspondence, Run
from shapelearn.study.state.run_config import RunConfig
from shapelearn.study.state.subject_variants import build_variant_lookup
from shapelearn.study.storage.store import Store

_SPHARM_START_POINT_COUNT = 18
"""A start by spherical harmonics only rotates each sphere, so few points define it."""


class EqualSpacingMethod(DomainMethod):
    """Spaces the points uniformly after the initial alignment."""

    is_baseline = True
    holds_landmarks = False
    start_description = "equal spacing after alignment"

    def find_sampling(self, study: StudyAccess, problem: CorrespondenceProblem, runner: Runner) -> Sampling:
        uniform_sampling = study.preprocessing.get_initialisation(problem).uniform_sampling
        report_progress("Spreading the points", 0)
        return problem.resample_with_landmarks(uniform_sampling, problem.config.points, self.holds_landmarks)

    def build_start_sampling(self, study: StudyAccess, problem: CorrespondenceProblem) -> Sampling:
        return study.preprocessing.get_initialisation(problem).uniform_sampling

    def describe_procedure(self, config: RunConfig, dim: int, runs: Sequence[Run] = ()) -> str:
        return f"by {self.start_description}"


class ManualMethod(EqualSpacingMethod):
    """Spaces the points uniformly between the user's landmarks."""

    requires_landmarks = True
    holds_landmarks = True
    start_description = "equal spacing between landmarks"

    def build_start_sampling(self, study: StudyAccess, problem: CorrespondenceProblem) -> Sampling:
        config, initialisation = problem.config, study.preprocessing.get_initialisation(problem)
        if not config.start_landmarks:
            raise ShapelearnError("A manual start needs a landmark that is placed on two or more shapes.")
        if not config.landmarks:
            # The landmarks do not constrain the run, so they have been neither validated nor used for alignment.
            landmarks, landmark_names = zip(*config.start_landmarks, strict=True)
            reference = config.names[initialisation.reference]
            config = replace(config, landmarks=landmarks, landmark_names=landmark_names, reference=reference)
            problem, subjects = replace(problem, config=config), study.preprocessing.get_modelled_subjects(config)
            shapes = {name: subjects[name].shape for name in config.names}
            contradictions = find_contradictions(shapes, landmark_names, problem.landmark_points)
            if contradictions:
                raise ShapelearnError(f"The landmarks of the manual start contradict each other: {contradictions[0]}")
            initialisation = study.preprocessing.compute_initialisation(problem)
        problem.check_landmark_capacity()
        return problem.build_manual_sampling(initialisation.uniform_sampling)


class SpharmMethod(TessellatedMethod):
    """Aligns spherical parameterisations by their first-order ellipsoids (Davies 2002, §4.3)."""

    setting_names = frozenset({"seed", "degree"})
    supported_dims = (3,)
    start_description = "spherical harmonics aligned by their first-order ellipsoid (Davies 2002, §4.3)"

    def find_sampling(self, study: StudyAccess, problem: CorrespondenceProblem, runner: Runner) -> Sampling:
        return self._build_sampling(study, problem, problem.config.points)

    def build_start_sampling(self, study: StudyAccess, problem: CorrespondenceProblem) -> Sampling:
        return self._build_sampling(study, problem, _SPHARM_START_POINT_COUNT)

    def _build_sampling(self, study: StudyAccess, problem: CorrespondenceProblem, point_count: int) -> Sampling:
        domain = problem.require_thesis_domain("Correspondence by spherical harmonics")
        initialisation = study.preprocessing.get_initialisation(problem)
        frames = spharm.compute_ellipsoid_frames(domain, initialisation.uniform_sampling, initialisation.reference)
        return spharm.build_tessellated_sampling(frames, point_count)

    def build_correspondence(self, problem: CorrespondenceProblem, run: Run, sampling: Sampling) -> Correspondence:
        points = spharm.compute_expansion_points(problem.domain, sampling, run.plan.degree)
        return Correspondence(run, sampling, points, measure_correspondence(points, sampling.cells).bits)

    def describe_procedure(self, config: RunConfig, dim: int, runs: Sequence[Run] = ()) -> str:
        return f"by {self.start_description}, up to degree {config.degree}"


class GivenMethod(DenseMethod):
    """Keeps the correspondence that the input came with."""

    setting_names = frozenset()
    uses_domain = False
    uses_input_points = True

    def get_unsupported_reason(self, profile: InputProfile) -> str | None:
        if profile.is_unsegmented:
            return super().get_unsupported_reason(profile)
        if not profile.is_corresponded:
            return f"The method {self.name!r} needs shapes that were all read as corresponded, point for point."
        if profile.is_cut:
            return f"The method {self.name!r} needs whole shapes. Remove the cutting planes."
        return None

    def get_point_count(self, study: StudyAccess, requested_count: int | None) -> int:
        return len(study.inputs[study.names[0]].shape.points)

    def execute_run(
        self, study: StudyAccess, store: Store, config: RunConfig, resumed_run: Run | None, observe: RunObserver | None
    ) -> Correspondence:
        preprocessing = study.preprocessing
        points, reference = _stack_input_points(preprocessing, config), config.reference or config.names[0]
        run = Run(UNSAVED_RUN_NUMBER, config, reference, shares_orientation=False, finished=True)
        preprocessing.map_surfaces(config, check_topology=False)
        samplings = [
            _build_vertex_sampling(preprocessing, run, part) for part in get_parts(study.inputs[reference].shape)
        ]
        sampling = join_samplings(samplings) if len(samplings) > 1 else samplings[0]
        correspondence = Correspondence(run, sampling, points, bits=0.0)
        if not config.relative_pose:
            points = Result.from_correspondence(correspondence, remove_size=True).apply_part_layout(points)
        correspondence = replace(correspondence, bits=measure_correspondence(points, sampling.cells).bits)
        run = store.write_result(correspondence)
        study.record_run(run)
        return replace(correspondence, run=run)

    def find_mirrored_shapes(self, study: StudyAccess, config: RunConfig) -> Array:
        points = _stack_input_points(study.preprocessing, config)
        reflections = reflect_points(points)
        is_mirrored = chirality.find_mirrored_shapes(points, reflections, chirality.fit_corresponded, 0)
        if is_mirrored.any():
            return is_mirrored
        return find_mirrored_group(list(points), points, reflections, chirality.fit_corresponded)

    def describe_procedure(self, config: RunConfig, dim: int, runs: Sequence[Run] = ()) -> str:
        return f"by the method {self.name!r}"


def _stack_input_points(preprocessing: PreprocessingCache, config: RunConfig) -> Array:
    """Return the vertices (shapes, points, dim) of the shapes of `config`."""
    if not config.names:
        raise ShapelearnError(NO_SHAPES_MESSAGE)
    subjects = preprocessing.get_modelled_subjects(config)
    return np.array([subjects[name].shape.points for name in config.names])


def _build_vertex_sampling(preprocessing: PreprocessingCache, run: Run, part: str) -> Sampling:
    """Return the domain coordinates of the vertices of `part`. They are NaN on a surface that has no map."""
    variants = list(map(build_variant_lookup(run.plan), run.plan.names))
    shapes = [get_parts(preprocessing.get_variant(variant).shape)[part] for variant in variants]
    reference_shape = shapes[run.plan.names.index(run.reference)]
    cells, point_count = reference_shape.cells, len(reference_shape.points)
    if isinstance(reference_shape, Surface):
        missing_map = np.full((point_count, 3), np.nan)
        coords = [preprocessing.maps.get(variant.get_map_key(part), missing_map)[:point_count] for variant in variants]
    else:
        # Normals point outwards from cells that run anticlockwise.
        cells = cells if reference_shape.signed_area >= 0 else cells[:, ::-1]
        coords = [shape.arc_lengths[:point_count] / shape.length for shape in shapes if isinstance(shape, Curve)]
    return Sampling(cells, np.array(coords))
