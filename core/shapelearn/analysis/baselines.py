"""Other correspondences of a study's shapes: baseline methods, earlier runs, and other tools' particles."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shapelearn.alignment.parts import PartLayout
from shapelearn.analysis.user_points import convert_subject_points
from shapelearn.compute.progress import check_cancelled, iterate_with_progress
from shapelearn.errors import ShapelearnError
from shapelearn.formats.particles import read_particles
from shapelearn.shapes import Shape
from shapelearn.shapes.arrays import Array, compute_block_slices
from shapelearn.shapes.assembly import find_part_point_slices, get_parts
from shapelearn.stats.evaluation import compute_voronoi_weights
from shapelearn.study.state.catalog import DEFAULT_METHOD, METHOD_TITLES
from shapelearn.study.state.result import Result
from shapelearn.study.state.run import Run
from shapelearn.study.state.subject_variants import build_variant_lookup
from shapelearn.study.study import Study

_PARTICLE_FILE_PATTERNS = ("{}.particles", "{}_local.particles")


@dataclass(frozen=True, eq=False)
class Baseline:
    """A correspondence of a study's shapes, to evaluate or to compare with.

    Attributes
    ----------
    title : str
        Its name in tables and figures.
    names : tuple of str
        The shapes that it has.
    points : (shapes, points, dim) ndarray
        The corresponded points, on the shapes of `Study.subjects`.
    run : Run or None
        The run that it comes from, if any.
    part_slices : sequence of slice
        The points of each part.
    """

    title: str
    names: tuple[str, ...]
    points: Array
    run: Run | None = None
    part_slices: Sequence[slice] = ()

    def select_points(self, names: Sequence[str]) -> Array:
        """Return the points (shapes, points, dim) of the shapes `names`."""
        check_cancelled()
        index_by_name = {name: index for index, name in enumerate(self.names)}
        return self.points[[index_by_name[name] for name in names]]


BaselineSource = str | int | Path | Run | Result | Baseline
"""A method such as "equal" or "manual", a run or its number, or a directory of particles."""


def resolve_baseline(study: Study, source: BaselineSource) -> Baseline:
    """Return the correspondence that `source` names. A method is run, and its run stored, if `study` lacks one."""
    match source:
        case Baseline():
            return source
        case Result():
            _check_same_variants(study, source)
            part_slices = find_part_point_slices(source.model.cells)
            return Baseline(source.run.title, source.names, source.points, source.run, part_slices)
        case Run():
            return resolve_baseline(study, study.result(source))
        case str() if source in METHOD_TITLES:
            # The user's own run is compared in its current state, even if it was stopped.
            is_user_method = source in (DEFAULT_METHOD, study.method.name)
            run = study.find_latest_run(study.get_run_config(source)) if is_user_method else None
            return resolve_baseline(study, run or study.run(source))
        case int() | str() if str(source).isdecimal():
            for run in study.runs:
                if run.number == int(source):
                    return resolve_baseline(study, run)
            run_titles = "; ".join(run.title for run in study.runs)
            raise ShapelearnError(f"There is no run {source}. The study has: {run_titles}.")
    return import_particles(study, str(source))


def _check_same_variants(study: Study, result: Result) -> None:
    """Reject `result` if its shapes were mirrored or cut differently from those of `study`."""
    run = result.run
    if set(run.plan.mirrored) != study.sides.mirrored.intersection(result.names):
        raise ShapelearnError(f"Run {run.number} had other shapes mirrored, so it cannot be compared.")
    get_variant = build_variant_lookup(run.plan)
    if any(get_variant(name).planes != study.cuts.all.get(name, ()) for name in result.names):
        raise ShapelearnError(f"Run {run.number} had other cutting planes, so it cannot be compared.")


def import_particles(study: Study, directory: str | Path) -> Baseline:
    """Read another tool's correspondence of a study's shapes.

    Parameters
    ----------
    study : Study
        The study whose shapes the particles lie on.
    directory : str or Path
        A directory of ``<name>.particles`` or ``<name>_local.particles``, in each shape's own coordinates, with a
        subdirectory for each part if there are several. Shapes with no file are omitted.

    Returns
    -------
    Baseline
        The particles, which `evaluate` and `compare` accept as `against`.
    """
    directory = Path(directory)
    if not directory.is_dir():
        raise ShapelearnError(
            f"{directory} is not a directory of particles, a run's number or one of {', '.join(METHOD_TITLES)}."
        )
    points_by_name: dict[str, Array] = {}
    expected_slices: list[slice] = []
    for name in iterate_with_progress("Reading particles", study.names):
        paths = [_find_particle_file(directory / part, name) for part in study.parts or [""]]
        if not all(paths):
            continue
        parts = [convert_subject_points(path, read_particles(path), study, name) for path in paths if path]
        part_slices = compute_block_slices(map(len, parts))
        points_by_name[name] = np.concatenate(parts)
        expected_slices = expected_slices or part_slices
        if part_slices != expected_slices:
            raise ShapelearnError(
                f"{paths[0]} has {part_slices[-1].stop} points, but {next(iter(points_by_name))} has "
                f"{expected_slices[-1].stop}."
            )
    if not points_by_name:
        example = Path(*study.parts[:1], f"{study.names[0]}.particles")
        raise ShapelearnError(f"{directory} has no particles named after the shapes, like {example}.")
    points = np.array(list(points_by_name.values()))
    return Baseline(directory.resolve().name, tuple(points_by_name), points, part_slices=expected_slices)


def _find_particle_file(directory: Path, name: str) -> Path | None:
    return next(filter(Path.is_file, (directory / pattern.format(name) for pattern in _PARTICLE_FILE_PATTERNS)), None)


def prepare_for_comparison(study: Study, baseline: Baseline, names: Sequence[str]) -> tuple[Array, list[Shape]]:
    """Return the points and shapes of `names`, with the relative pose of parts removed if `study` removes it."""
    points, shapes = baseline.select_points(names), [study.subjects[name].shape for name in names]
    if study.get_run_config().relative_pose:
        return points, shapes
    weights = compute_voronoi_weights(points, shapes)
    layout = PartLayout.from_points(points, weights, baseline.part_slices, study.removes_size)
    part_poses, arranged_shapes = layout.compute_part_poses(points), []
    for index, shape in enumerate(shapes):
        part_points = [
            poses.select_rows([index]).apply(part.points[None])[0]
            for poses, part in zip(part_poses, get_parts(shape).values(), strict=True)
        ]
        arranged_shapes.append(shape.replace_points(np.concatenate(part_points)))
    return layout.arrange_parts(points), arranged_shapes


def find_common_names(baselines: Sequence[Baseline]) -> tuple[tuple[str, ...], dict[str, str]]:
    """Return the first baseline's names that all have, and for each of its other names a baseline that lacks it."""
    names = baselines[0].names
    absent_names = {name: baseline.title for baseline in baselines for name in sorted(set(names) - set(baseline.names))}
    return tuple(name for name in names if name not in absent_names), absent_names
