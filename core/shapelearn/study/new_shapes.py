"""Bring new shapes to a study: load them with its options, add them, and initialise them from its model."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from shapelearn.compute.cluster import map_shapes_with_progress
from shapelearn.compute.progress import iterate_with_progress
from shapelearn.compute.threads import using_threads
from shapelearn.domains.base import Domain, Sampling
from shapelearn.domains.multipart.domain import JointDomain, join_samplings
from shapelearn.domains.surface.base import SurfaceDomain
from shapelearn.domains.surface.coordinates import compute_offsets
from shapelearn.errors import (
    Choice,
    ChoiceNeeded,
    InvalidParameterError,
    Remedy,
    ShapelearnError,
    format_truncated_list,
)
from shapelearn.loading.cohort import Cohort, get_part_kinds, get_shape_kind, have_common_unit
from shapelearn.loading.corresponded import SharedConnectivity
from shapelearn.loading.load import load_cohort
from shapelearn.loading.options import InputKeywords, InputOptions, describe_option_overrides
from shapelearn.model.fitting import FittedPoints, fit_model_points
from shapelearn.model.matching import ModelMatcher
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.assembly import get_parts
from shapelearn.shapes.farthest_point import sample_farthest_points
from shapelearn.study.build import Inputs
from shapelearn.study.editing.mirroring import MixedChiralityError
from shapelearn.study.state.result import Result
from shapelearn.study.study import Study

_logger = logging.getLogger(__name__)

_GUIDE_POINT_COUNT = 80
_MAX_CANDIDATE_COUNT = 200


def load_compatible_cohort(
    study: Study, inputs: Inputs, *, to_add: bool = False, **options: Unpack[InputKeywords]
) -> Cohort:
    """Load `inputs`, and check that they have the study's kind and parts.

    `options` override the study's `input_options`. `to_add` applies the further checks for shapes that join the study.
    """
    cohort = (
        inputs if isinstance(inputs, Cohort) else _load_with_study_options(study, to_paths(inputs), to_add, options)
    )
    subject, study_shape = cohort.subjects[0], study.inputs[study.names[0]].shape
    kind = get_shape_kind(subject.shape)
    if kind != get_shape_kind(study_shape):
        raise ShapelearnError(f"The study models {study.kind}s, but {subject.source or subject.name} is of {kind}s.")
    parts, expected_parts = get_part_kinds(subject.shape), get_part_kinds(study_shape)
    if parts != expected_parts:
        raise ShapelearnError(f"The study has the parts {dict(expected_parts)}, but {subject.name} has {dict(parts)}.")
    notes = dict.fromkeys(cohort.notes + describe_option_overrides(study.input_options, cohort.options))
    return replace(cohort, notes=tuple(notes))


def _load_with_study_options(study: Study, paths: list[Path], to_add: bool, overrides: Mapping[str, Any]) -> Cohort:
    values = dict(study.input_options)
    # Only shapes that join a given correspondence must have its points.
    if not (to_add and study.method.uses_input_points):
        values["corresponded"] = None
    options, study_shape = InputOptions(**{**values, **overrides}), study.inputs[study.names[0]].shape
    connectivity = (
        SharedConnectivity(study_shape, study.point_order) if study.corresponded and not study.parts else None
    )
    options = replace(options, unsegmented=(study.is_unsegmented and not options.keeps_topology) or None)
    if study.cuts.all and not options.odd_topology:
        options = replace(options, odd_topology="keep")
    cohort = load_cohort(paths, options.apply_batch_defaults(), connectivity, get_parts(study_shape))
    study.record_inputs(cohort.fingerprints)
    keeps_size = to_add and study.sizes_comparable and options.unscaled != "keep"
    if keeps_size and not have_common_unit((*study.inputs.values(), *cohort.subjects)):
        raise ChoiceNeeded(
            "The study's shapes and the new ones differ in units or scale, so their sizes cannot be compared. "
            "Give the new shapes a pixel size or a scale table, or remove size from the model.",
            "unscaled",
            (Choice("add them, and model shape without size", "keep"),),
        )
    return cohort


def to_paths(inputs: str | Path | Sequence[str | Path]) -> list[Path]:
    """Return one path or several as a list of `Path`."""
    return [Path(inputs)] if isinstance(inputs, str | Path) else list(map(Path, inputs))


@using_threads(None)
def add_shapes(
    study: Study, inputs: Inputs, *, mirror: bool = False, suffix: str = "", **options: Unpack[InputKeywords]
) -> None:
    """Add shapes to a study, each initialised by fitting the current model. `Study.run` then optimises them all.

    Parameters
    ----------
    study : Study
    inputs : str, Path, sequence of those, or Cohort
        Files, directories, or shapes that are already loaded.
    mirror : bool
        Whether to mirror the new shapes.
    suffix : str
        Text to append to their names.
    **options
        Fields of `InputOptions`, which override those that the study was loaded with.
    """
    if not all(character.isalnum() or character in "_-" for character in suffix):
        raise InvalidParameterError("suffix", suffix, expected="made of letters, digits, _ and -")
    cohort = _append_name_suffix(load_compatible_cohort(study, inputs, to_add=True, **options), suffix)
    new_names = [subject.name for subject in cohort.subjects]
    existing_names = {name.casefold() for name in study.names}
    if duplicate_names := [name for name in new_names if name.casefold() in existing_names]:
        raise ShapelearnError(
            f"The study already has {format_truncated_list(duplicate_names)}.",
            Remedy("give the new names a suffix", "suffix"),
        )
    run = study.find_latest_run()
    previous_result = study.result(run) if run and study.get_method(run).supports_warm_start else None
    with study.transaction():
        study.add_cohort(cohort)
        # An earlier run lacks the new shapes, so it can no longer be the start.
        if isinstance(study.state.settings.start, int):
            study.configure(start=None)
        if mirror:
            study.sides.flip(new_names)
        study.screen_subjects(new_names, bool(options.get("keep_faulty")))
        study.cuts.transfer_missing_planes()
        if previous_result and len(previous_result.model.modes):
            try:
                study.sides.require_same_chirality(study.get_run_config())
            except MixedChiralityError as error:
                # A checkpoint would count as a model of the mixed shapes. Without one, `Study.run` raises this again.
                _logger.info("The new shapes were not initialised: %s", error.message)
            else:
                _initialise_from_result(study, previous_result, previous_result.run.shares_orientation and not mirror)


def _append_name_suffix(cohort: Cohort, suffix: str) -> Cohort:
    return replace(
        cohort,
        subjects=tuple(replace(subject, name=subject.name + suffix) for subject in cohort.subjects),
        skipped=tuple(replace(entry, name=entry.name + suffix) for entry in cohort.skipped),
        columns={
            column: {name + suffix: value for name, value in values.items()}
            for column, values in cohort.columns.items()
        },
    )


def _initialise_from_result(study: Study, previous_result: Result, prefer_stored: bool) -> None:
    """Store a checkpoint with the sampling of `previous_result`, extended to the new shapes by fitting its model."""
    problem, matcher = study.parameterise_shapes(), ModelMatcher(previous_result.model)
    names, sampling = problem.config.names, previous_result.correspondence.sampling
    domain_coords = dict(zip(previous_result.names, sampling.domain_coords, strict=True))
    new_shapes = {name: study.subjects[name].shape for name in names if name not in domain_coords}
    fit = partial(fit_model_points, matcher, prefer_stored=prefer_stored, has_relative_pose=not previous_result.layout)
    fits = dict(zip(new_shapes, map_shapes_with_progress("Fitting", fit, new_shapes.values()), strict=True))
    for name in iterate_with_progress("Starting from the fits", new_shapes):
        domain_coords[name] = _compute_domain_coords(problem.domain, names.index(name), fits[name], sampling)
    if len(names) > len(previous_result.names):
        extended_sampling = Sampling(sampling.cells, np.array([domain_coords[name] for name in names]))
        study.record_initial_checkpoint(extended_sampling, previous_result.run.reference)


def _compute_domain_coords(domain: Domain, shape_index: int, fitted: FittedPoints, sampling: Sampling) -> Array:
    """Return domain coordinates for the `fitted` points of one new shape, given the `sampling` of the others.

    Projecting the points onto a surface's domain may fold, so the closest existing shape's coordinates are warped.
    """
    if isinstance(domain, JointDomain):
        part_samplings = []
        for part in domain.split_sampling(sampling):
            fractions = None if fitted.fractions is None else fitted.fractions[part.point_slice]
            part_fit = FittedPoints(fitted.points[part.point_slice], fractions)
            part_coords = _compute_domain_coords(part.domain, shape_index, part_fit, part.sampling)
            part_samplings.append(Sampling(part.sampling.cells, part_coords[None]))
        return np.asarray(join_samplings(part_samplings).domain_coords[0])
    if fitted.fractions is not None:
        return fitted.fractions
    assert isinstance(domain, SurfaceDomain)
    guide_indices = sample_farthest_points(fitted.points, min(_GUIDE_POINT_COUNT, sampling.point_count // 4))
    targets = domain.project_points(shape_index, fitted.points[guide_indices])
    candidates = [
        domain.apply_best_symmetry(coords, coords[guide_indices], targets[None])[0]
        for coords in sampling.domain_coords[:_MAX_CANDIDATE_COUNT]
    ]

    def compute_squared_error(coords: Array) -> float:
        return float((compute_offsets(domain.periods, coords[guide_indices], targets) ** 2).sum())

    closest = min(candidates, key=compute_squared_error)
    return domain.warp_to_targets(Sampling(sampling.cells, closest[None]), 0, guide_indices, targets)
