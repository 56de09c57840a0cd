"""Start the optimiser from another tool's particles."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from shapelearn.analysis.baselines import import_particles
from shapelearn.compute.threads import using_threads
from shapelearn.correspondence.initialisation.from_points import build_sampling_from_points
from shapelearn.errors import ShapelearnError, format_truncated_list
from shapelearn.model.description_length import measure_correspondence
from shapelearn.study.state.catalog import CORRESPONDED_INPUT_METHOD
from shapelearn.study.state.run import UNSAVED_RUN_NUMBER, Correspondence, Run
from shapelearn.study.state.settings import MIN_POINT_COUNTS
from shapelearn.study.study import Study

_MAX_MEAN_DISPLACEMENT = 0.02
"""Relative to the shape's extent. Particles that must move further to remove their folds are not a correspondence."""
_MIN_REPORTED_DISPLACEMENT = 1e-3


@using_threads(None)
def start_from_particles(study: Study, directory: str | Path) -> Correspondence:
    """Store another tool's particles as a run, and select that run as the optimiser's start.

    Parameters
    ----------
    study : Study
        A study of single outlines or of surfaces with spherical topology, whose method is an optimiser.
    directory : str or Path
        The directory that holds NAME.particles for each included subject.

    Returns
    -------
    Correspondence
        The particles, projected onto the shapes. Its `warnings` state how many were moved.
    """
    problem, particles = study.parameterise_shapes("equal"), import_particles(study, directory)
    domain, names = problem.require_thesis_domain("A start from particles"), problem.config.names
    if missing_names := [name for name in names if name not in particles.names]:
        raise ShapelearnError(
            f"{directory} has no particles for {format_truncated_list(missing_names)}. Exclude those shapes."
        )
    input_points, min_count = particles.select_points(names), MIN_POINT_COUNTS[domain.dim]
    if input_points.shape[1] < min_count:
        raise ShapelearnError(f"A start needs {min_count} particles per shape; got {input_points.shape[1]}.")
    reference_index = study.preprocessing.get_initialisation(problem).reference
    sampling, point_indices = build_sampling_from_points(domain, input_points, reference_index)
    points = domain.compute_points(sampling.domain_coords)
    displacements = np.linalg.norm(points - input_points[:, point_indices], axis=2)
    is_displaced = displacements.mean(axis=1) > _MAX_MEAN_DISPLACEMENT * domain.extents
    is_invalid = domain.find_folded_shapes(sampling) | is_displaced
    if is_invalid.any():
        raise ShapelearnError(
            f"The particles of {names[is_invalid.argmax()]} do not lie in the order of those of "
            f"{names[reference_index]}, so they cannot be a start."
        )
    moved_count = int((displacements > _MIN_REPORTED_DISPLACEMENT * domain.extents[:, None]).sum())
    warning = (
        f"{moved_count:,} particles were moved, by up to {displacements.max():.3g}, to lie on the shapes with no fold."
    )
    config = replace(
        problem.config, method=CORRESPONDED_INPUT_METHOD, points=sampling.point_count, start=particles.title
    )
    run = Run(UNSAVED_RUN_NUMBER, config, names[reference_index], shares_orientation=False, finished=True)
    bits = measure_correspondence(points, sampling.cells).bits
    correspondence = Correspondence(run, sampling, points, bits, (warning,) if moved_count else ())
    return replace(correspondence, run=study.import_start(correspondence))
