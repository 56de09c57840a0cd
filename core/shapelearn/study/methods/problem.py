"""The work that precedes optimisation: cutting, mirroring, parameterisation and the initial alignment."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from shapelearn.compute.cache import LastValueCache
from shapelearn.compute.cluster import map_shapes
from shapelearn.compute.progress import Stage, report_progress
from shapelearn.compute.threads import map_with_progress
from shapelearn.correspondence.gradient.optimiser import POINTS_PER_LANDMARK, select_levels
from shapelearn.correspondence.gradient.precompile import start_precompilation
from shapelearn.correspondence.initialisation.multipart import initialise_multipart_correspondence
from shapelearn.correspondence.initialisation.single_part import InitialCorrespondence, initialise_correspondence
from shapelearn.correspondence.landmark_constraints import resample_with_landmarks
from shapelearn.domains.base import Domain, Sampling
from shapelearn.domains.curve.domain import CurveDomain
from shapelearn.domains.multipart.domain import JointDomain
from shapelearn.domains.surface.coordinates import sample_unit_square
from shapelearn.domains.surface.parameterisation import build_surface_domain, map_surface
from shapelearn.domains.surface.sphere import SphereDomain
from shapelearn.errors import InvalidShapeError, ShapelearnError
from shapelearn.loading.cohort import Subject
from shapelearn.loading.topology import require_common_topology
from shapelearn.model.description_length import CorrespondenceQuality, measure_correspondence
from shapelearn.model.rigid_registration import register_shapes
from shapelearn.shapes import Assembly, Curve, Shape, Surface
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.assembly import get_parts
from shapelearn.shapes.closest_point import BarycentricPoints
from shapelearn.shapes.curve import make_segments
from shapelearn.shapes.file_contents import Mesh
from shapelearn.study.state.run_config import RunConfig
from shapelearn.study.state.study_state import StudyState
from shapelearn.study.state.subject_variants import MapKey, SubjectVariant, SubjectVariants, build_variant_lookup
from shapelearn.study.storage.store import Store

_logger = logging.getLogger(__name__)

NO_SHAPES_MESSAGE = "No shape is left to model: every one is excluded or unusable."
MAX_ESTIMATE_POINT_COUNT = 640
_MIN_ESTIMATE_POINT_COUNT = 64
_MAX_TOTAL_POINT_COUNT = 32_000
"""A large cohort is estimated at fewer points per shape, or plotting would take longer than optimising."""
_WRITE_INTERVAL_SECONDS = 5
_MAX_CACHED_VARIANT_COUNT = 4


@dataclass(frozen=True, eq=False)
class CorrespondenceProblem:
    """The shapes of a run configuration, parameterised on their domain."""

    config: RunConfig
    domain: Domain
    scans: tuple[Mesh | None, ...] = ()
    """For each shape that is a decimated copy of a dense scan, that scan."""

    @cached_property
    def landmark_points(self) -> Array:
        """The landmarks (shapes, landmarks, dim), NaN where missing."""
        return build_landmark_array(self.config, self.domain.dim)

    @cached_property
    def landmark_coords(self) -> Array:
        """The landmarks' domain coordinates (shapes, landmarks, ...), NaN where missing."""
        points = self.landmark_points
        domain_coords = np.full(points.shape[:2] + self.domain.coord_shape, np.nan)
        for shape_index, is_present in enumerate(np.isfinite(points[..., 0])):
            if is_present.any():
                present_points = points[shape_index, is_present]
                domain_coords[shape_index, is_present] = self.domain.project_points(shape_index, present_points)
        return domain_coords

    @property
    def has_landmark_capacity(self) -> bool:
        """Whether there are enough points to hold the landmarks."""
        return POINTS_PER_LANDMARK * len(self.config.landmarks) <= self.config.points - 2

    def check_landmark_capacity(self) -> None:
        """Raise `ShapelearnError` unless `has_landmark_capacity`."""
        if not self.has_landmark_capacity:
            raise ShapelearnError(
                f"{self.config.points} points are too few to hold {len(self.config.landmarks)} landmarks."
            )

    def require_thesis_domain(self, operation: str) -> CurveDomain | SphereDomain:
        """Return the domain if Davies 2002 defines its methods on it. `operation` starts the error message."""
        domain = self.domain
        if type(domain) is CurveDomain or type(domain) is SphereDomain:
            return domain
        raise ShapelearnError(
            f"{operation} is defined only where each subject is one outline, or one closed surface with no handle. "
            "The default method supports these shapes, from its default start."
        )

    def build_manual_sampling(self, uniform_sampling: Sampling) -> Sampling:
        """Return `uniform_sampling` warped through the landmarks, at the coarsest level that holds them in 3D."""
        point_count = self.config.points
        if self.domain.dim == 3:
            point_count = select_levels(self.domain, point_count, len(self.config.landmarks))[0]
        return self.resample_with_landmarks(uniform_sampling, point_count)

    def resample_with_landmarks(self, sampling: Sampling, point_count: int, use_landmarks: bool = True) -> Sampling:
        """Return `sampling` with `point_count` points, passing through the landmarks if `use_landmarks`."""
        landmark_coords = self.landmark_coords if use_landmarks else self.landmark_coords[:, :0]
        return resample_with_landmarks(self.domain, sampling, point_count, landmark_coords)[0]

    def estimate_quality(self, sampling: Sampling, reference_index: int = 0) -> CorrespondenceQuality:
        """Measure `sampling` at a fixed number of points, so that coarse and fine samplings are comparable."""
        affordable_count = max(_MAX_TOTAL_POINT_COUNT // len(sampling.domain_coords), _MIN_ESTIMATE_POINT_COUNT)
        point_count = min(self.config.points, MAX_ESTIMATE_POINT_COUNT, affordable_count)
        cell_indices, fractions = np.divmod((np.arange(point_count) + 0.5) * len(sampling.cells) / point_count, 1)
        breakpoints = fractions[:, None] if self.domain.dim == 2 else sample_unit_square(point_count)
        weights = np.diff(np.sort(breakpoints), prepend=0, append=1)[:, ::-1]
        domain_coords = self.domain.interpolate_coords(sampling, BarycentricPoints(cell_indices.astype(int), weights))
        # Points on a curve are in order, so they can be joined and weighted by length.
        segments = None
        if isinstance(self.domain, CurveDomain):
            segments = make_segments(point_count, len(sampling.cells) == sampling.point_count)
        return measure_correspondence(self.domain.compute_model_points(domain_coords), segments, reference_index)


def build_landmark_array(config: RunConfig, dim: int) -> Array:
    """Return the landmarks of `config` as an array (shapes, landmarks, dim), NaN where missing."""
    points = np.full((len(config.names), len(config.landmarks), dim), np.nan)
    shape_indices = {name: index for index, name in enumerate(config.names)}
    for landmark_index, placements in enumerate(config.landmarks):
        points[[shape_indices[name] for name, _ in placements], landmark_index] = [point for _, point in placements]
    return points


class PreprocessingCache:
    """Computes each preprocessing result on demand, and keeps it while its inputs are unchanged."""

    def __init__(self, store: Store, subjects: tuple[Subject, ...] | None = None) -> None:
        self.map_failures = store.read_map_failures()
        self.method_caches: defaultdict[str, LastValueCache[Any]] = defaultdict(LastValueCache)
        """A method's own intermediate results for these subjects, under names that the method chooses."""
        self._store = store
        self._subjects = subjects
        self._variants: dict[str, dict[SubjectVariant, Subject]] = {}
        self._domain_cache = LastValueCache[Domain]()
        self._initialisation_cache = LastValueCache[InitialCorrespondence]()

    @cached_property
    def subjects(self) -> dict[str, Subject]:
        """The subjects as they were loaded: neither cut nor mirrored."""
        return {subject.name: subject for subject in self._subjects or self._store.read_subjects()}

    @cached_property
    def maps(self) -> dict[MapKey, Array]:
        """The domain coordinates of the vertices of each parameterised surface."""
        return self._store.read_maps()

    def get_modelled_subjects(self, choices: RunConfig | StudyState) -> Mapping[str, Subject]:
        """Return the subjects, cut and mirrored according to `choices`."""
        return SubjectVariants(self.subjects, build_variant_lookup(choices), self.get_variant)

    def get_variant(self, variant: SubjectVariant) -> Subject:
        """Return one subject, cut and mirrored according to `variant`."""
        subject, cached = self.subjects[variant.name], self._variants.get(variant.name, {})
        if not (variant.mirrored or variant.planes) or variant in cached:
            return cached.get(variant, subject)
        if variant.planes:
            subject = subject.cut_by_planes(variant.planes)
        if variant.mirrored:
            subject = subject.make_mirror_image()
        self._variants[variant.name] = dict([*cached.items(), (variant, subject)][-_MAX_CACHED_VARIANT_COUNT:])
        return subject

    def get_uncut_shapes(self, config: RunConfig) -> list[Shape]:
        """Return the shapes of `config`, mirrored but not cut."""
        return [self.get_variant(SubjectVariant(name, name in config.mirrored)).shape for name in config.names]

    def find_map_failures(self, choices: RunConfig | StudyState) -> dict[str, str]:
        """Return, by subject, why the parameterisation of its variant under `choices` failed."""
        get_variant, failures = build_variant_lookup(choices), {}
        for (name, part_key), reason in self.map_failures.items():
            part = part_key.partition("/")[0]
            if get_variant(name).get_map_key(part) == (name, part_key):
                failures[name] = f"{part}: {reason}" if part else reason
        return failures

    def map_surfaces(self, config: RunConfig, *, check_topology: bool) -> None:
        """Parameterise the surfaces of `config` that have not been tried. Finished maps survive cancellation.

        A mirror image gets its own map, so that it gives exactly the model that a mirrored file would.
        """
        variants = list(map(build_variant_lookup(config), config.names))
        if config.cuts:
            subjects = map_with_progress("Cutting", self.get_variant, variants)
        else:
            subjects = list(map(self.get_variant, variants))
        if check_topology:
            require_common_topology(subjects, {variant.name: len(variant.planes) for variant in variants})
        surfaces = {
            variant.get_map_key(part): shape
            for variant, subject in zip(variants, subjects, strict=True)
            for part, shape in get_parts(subject.shape).items()
            if isinstance(shape, Surface)
        }
        pending = {
            key: shape for key, shape in surfaces.items() if key not in self.maps and key not in self.map_failures
        }
        if pending:
            _logger.info("Parameterising %d surfaces", len(pending))
            start_precompilation()
        unsaved: dict[MapKey, Array | str] = {}
        results, write_time = map_shapes(_try_map_surface, pending.values()), time.monotonic()
        try:
            for done_count, key in enumerate(pending, 1):
                unsaved[key] = next(results)
                report_progress(Stage.MAPPING_SURFACES, done_count / len(pending))
                if time.monotonic() - write_time > _WRITE_INTERVAL_SECONDS:
                    self._store_maps(unsaved)
                    unsaved, write_time = {}, time.monotonic()
        finally:
            del results
            self._store_maps(unsaved)

    def _store_maps(self, results: dict[MapKey, Array | str]) -> None:
        if results:
            self._store.write_maps(results)
            self.maps.update({key: result for key, result in results.items() if not isinstance(result, str)})
            self.map_failures = self._store.read_map_failures()

    def build_problem(self, config: RunConfig) -> CorrespondenceProblem:
        """Return the shapes of `config` on their domain. `map_surfaces` must have been called."""
        if not config.names:
            raise ShapelearnError(NO_SHAPES_MESSAGE)
        for name, reason in self.find_map_failures(config).items():
            if name in config.names:
                raise ShapelearnError(f"This cannot be done with {name}: {reason}.")
        variants = list(map(build_variant_lookup(config), config.names))
        subjects = list(map(self.get_variant, variants))

        def build_domain() -> Domain:
            shapes = [subject.shape for subject in subjects]
            domains = [self._build_part_domain(part, variants, subjects) for part in get_parts(shapes[0])]
            if len(domains) == 1:
                return domains[0]
            return JointDomain(cast(list[Assembly], shapes), domains, config.relative_pose)

        domain = self._domain_cache.get_or_compute((config.shapes_key, config.relative_pose), build_domain)
        return CorrespondenceProblem(config, domain, tuple(subject.scan for subject in subjects))

    def _build_part_domain(self, part: str, variants: list[SubjectVariant], subjects: list[Subject]) -> Domain:
        shapes = [get_parts(subject.shape)[part] for subject in subjects]
        if isinstance(shapes[0], Curve):
            return CurveDomain(cast(list[Curve], shapes))
        maps = [self.maps[variant.get_map_key(part)] for variant in variants]
        return build_surface_domain(cast(list[Surface], shapes), maps, [subject.space == "LPS" for subject in subjects])

    def get_cached_initialisation(self, config: RunConfig) -> InitialCorrespondence | None:
        """Return the initial correspondence of `config` if it has been computed."""
        return self._initialisation_cache.get_value(config.alignment_key)

    def get_initialisation(self, problem: CorrespondenceProblem) -> InitialCorrespondence:
        """Return the initial correspondence of `problem`, computing and caching it if necessary."""
        key = problem.config.alignment_key
        return self._initialisation_cache.get_or_compute(key, lambda: self.compute_initialisation(problem))

    def compute_initialisation(self, problem: CorrespondenceProblem) -> InitialCorrespondence:
        """Return the initial correspondence of `problem`, bypassing the cache."""
        config, reference_index = problem.config, problem.config.reference_index
        # The orientation of a cut shape, such as a shaft, may be ambiguous where that of the uncut shape is not.
        rotations = register_shapes(self.get_uncut_shapes(config), reference_index or 0) if config.cuts else None
        initialise: Callable[..., InitialCorrespondence] = (
            initialise_multipart_correspondence
            if isinstance(problem.domain, JointDomain)
            else initialise_correspondence
        )
        return initialise(
            problem.domain, problem.landmark_coords, reference_index, config.points, config.seed, rotations
        )


def _try_map_surface(surface: Surface) -> Array | str:
    """Return the domain coordinates of the vertices of `surface`, or the reason that it has none."""
    try:
        return map_surface(surface)
    except InvalidShapeError as error:
        return error.message
