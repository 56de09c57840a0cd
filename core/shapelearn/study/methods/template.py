"""The template method, which takes surfaces of any topology."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapelearn.compute.progress import Stage, report_progress, watched_by
from shapelearn.domains.base import Sampling
from shapelearn.errors import InvalidShapeError, Remedy, ShapelearnError, format_truncated_list
from shapelearn.loading.decimation import project_onto_scan
from shapelearn.loading.options import InputOptions
from shapelearn.model.description_length import measure_correspondence
from shapelearn.registration.groupwise import ROUND_COUNT, Registration, iterate_rounds
from shapelearn.registration.transfer import transfer_through_cells
from shapelearn.shapes import Surface, UnrepairedSurface
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import compute_flipped_fraction
from shapelearn.study.methods.dense import find_mirrored_surfaces
from shapelearn.study.methods.problem import NO_SHAPES_MESSAGE, build_landmark_array
from shapelearn.study.methods.registry import InputProfile, Method, StudyAccess
from shapelearn.study.methods.runner import RunObserver, build_run_progress
from shapelearn.study.state.result import Result
from shapelearn.study.state.run import UNSAVED_RUN_NUMBER, Correspondence, HistoryEntry, Run
from shapelearn.study.state.run_config import RunConfig
from shapelearn.study.state.study_state import LandmarkPoint, LandmarkPoints
from shapelearn.study.storage.store import Store

_MAX_FLIPPED_FRACTION = 0.005
"""A shape with a larger fraction of its area flipped is reported."""


class TemplateMethod(Method):
    """Deforms a template onto every surface, and replaces it by the cohort's mean after each round."""

    uses_domain = False
    uses_template = True

    def get_unsupported_reason(self, profile: InputProfile) -> str | None:
        if isinstance(profile.shape, Surface | UnrepairedSurface):
            return None
        return f"The method {self.name!r} needs one surface for each subject, not {profile.kind}s."

    def adapt_input_options(self, options: InputOptions) -> InputOptions:
        has_topology_option = options.odd_topology or options.domain or options.seal_holes or options.corresponded
        return options if has_topology_option else replace(options, odd_topology="template")

    def find_mirrored_shapes(self, study: StudyAccess, config: RunConfig) -> Array:
        return find_mirrored_surfaces(study, config)

    def execute_run(
        self, study: StudyAccess, store: Store, config: RunConfig, resumed_run: Run | None, observe: RunObserver | None
    ) -> Correspondence:
        if not config.names:
            raise ShapelearnError(NO_SHAPES_MESSAGE)
        subjects = study.preprocessing.get_modelled_subjects(config)
        shapes, run, start = [subjects[name].shape for name in config.names], resumed_run, None
        if run and (previous := store.read_result(run)):
            cells, points = previous.cells, previous.sampling.domain_coords
            start = Registration(points, cells, previous.reference_index, run.shares_orientation, len(run.history))
        rounds = iterate_rounds(shapes, config.points, config.reference_index, build_landmark_array(config, 3), start)
        resume_time = time.monotonic()
        try:
            for registration in rounds:
                reference = config.names[registration.reference]
                run = run or Run(UNSAVED_RUN_NUMBER, config, reference, registration.has_common_orientation)
                # A completed round is stored even if cancellation has just been requested.
                with watched_by(None):
                    correspondence = _build_correspondence(study, run, registration, time.monotonic() - resume_time)
                    run = store.write_result(correspondence)
                    study.record_run(run)
                    correspondence = replace(correspondence, run=run)
                    if observe:
                        observe(build_run_progress(Result.from_correspondence(correspondence, study.removes_size)))
                if not run.finished:
                    report_progress(Stage.OPTIMISING, registration.round_count / ROUND_COUNT)
                resume_time = time.monotonic()
        except InvalidShapeError as error:
            remedy = Remedy("make the template from another shape", "reference", command="edit")
            raise ShapelearnError(f"The reference shape cannot be used: {error.message}.", remedy) from error
        return correspondence

    def propose_landmarks(self, study: StudyAccess) -> LandmarkPoints:
        run = study.find_latest_run() or self.find_last_run(study.runs, study.get_run_config())
        if not run:
            raise ShapelearnError("The template method can propose landmarks only once a model has been built.")
        result, subjects, proposals = study.result(run), study.subjects, {}
        targets = {index: subjects[name].shape for index, name in enumerate(result.names)}
        for landmark in study.state.landmarks:
            predictions = [
                transfer_through_cells(
                    result.points, result.model.cells, result.names.index(name), np.array([point]), targets
                )
                for name, point in study.state.get_placed_points(landmark, result.names).items()
            ]
            if predictions:
                points = np.median(predictions, axis=0)[:, 0].tolist()
                proposals[landmark] = {
                    name: LandmarkPoint(tuple(point), is_placed=False)
                    for name, point in zip(result.names, points, strict=True)
                }
        return proposals

    def describe_procedure(self, config: RunConfig, dim: int, runs: Sequence[Run] = ()) -> str:
        return (
            "by non-rigid registration of a template to each surface, with a multi-scale Gaussian-process prior on the "
            f"displacement, in {ROUND_COUNT} rounds; the template was the reference shape and then the cohort's mean"
        )


def _build_correspondence(study: StudyAccess, run: Run, registration: Registration, seconds: float) -> Correspondence:
    """Return the correspondence after one more round of `run`, which took `seconds`."""
    points, cells, names = registration.points.copy(), registration.cells, run.plan.names
    subjects = study.preprocessing.get_modelled_subjects(run.plan)
    for index, name in enumerate(names):
        if scan := subjects[name].scan:
            points[index] = project_onto_scan(points[index], scan)
    quality = measure_correspondence(points, cells)
    aligned, bits = quality.poses.apply(points), quality.bits
    mean = aligned.mean(axis=0)
    seconds += run.history[-1].seconds if run.history else 0
    entry = HistoryEntry(seconds, registration.round_count, points.shape[1], bits)
    run = replace(run, history=(*run.history, entry), finished=registration.round_count == ROUND_COUNT)
    fractions, warnings = (
        np.array([compute_flipped_fraction(shape_points, mean, cells) for shape_points in aligned]),
        [],
    )
    if fractions.max() > _MAX_FLIPPED_FRACTION:
        indices = [index for index in np.argsort(-fractions) if fractions[index] > _MAX_FLIPPED_FRACTION]
        worst = format_truncated_list(f"{names[index]} ({fractions[index]:.1%})" for index in indices)
        warnings.append(f"Triangles are flipped on {fractions.mean():.1%} of the area on average, and most on {worst}.")
    # There is no domain, so the sampling holds the points from which the next round starts.
    return Correspondence(run, Sampling(cells, registration.points), points, bits, tuple(warnings))
