"""Commands that apply a model to shapes."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from shapelearn.cli.commands.build import print_run_summary, run_until_stopped
from shapelearn.cli.commands.statistics import format_result
from shapelearn.cli.options import common
from shapelearn.cli.options.input import add_input_options
from shapelearn.cli.progress import enter_command_context
from shapelearn.errors import ShapelearnError

OutputDirectory = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The directory to write in.")]
Modes = Annotated[int | None, Option(help="Use only the leading modes.")]


@add_input_options
def run_fit(
    path: common.StudyPath,
    inputs: common.Inputs,
    input_options: dict[str, Any],
    output: OutputDirectory,
    modes: Modes = None,
    mirror: Annotated[bool, Option("--mirror", help="Fit their mirror images, if they are of the other side.")] = False,
    threads: common.Threads = None,
    cluster: common.Cluster = None,
    force: common.Force = False,
) -> None:
    """Fit the model to new shapes, without changing it: particles, scores, distances and outlier scores."""
    with enter_command_context(threads, cluster):
        from shapelearn import Study, fit, write_files

        fits = fit(study := Study.open(path), inputs, modes=modes, mirror=mirror, **input_options)
        write_files(fits.build_files(), output, force, study, inputs)
    typer.echo(f"{format_result(fits)}\nWrote the particles and tables in {output}")


@add_input_options
def run_add(
    path: common.StudyPath,
    inputs: common.Inputs,
    input_options: dict[str, Any],
    mirror: Annotated[bool, Option("--mirror", help="Mirror them, to bring in the other side.")] = False,
    suffix: Annotated[str, Option(help="Added to the new shapes' names.")] = "",
    threads: common.Threads = None,
    cluster: common.Cluster = None,
) -> None:
    """Add shapes to a study, and continue optimising from its model."""
    with enter_command_context(threads, cluster):
        from shapelearn import Study, add_shapes
        from shapelearn.study.new_shapes import load_compatible_cohort

        study = Study.open(path)
        cohort = load_compatible_cohort(study, inputs, to_add=True, **input_options)
        for note in cohort.transient_notes:
            typer.echo(note)
        add_shapes(study, cohort, mirror=mirror, suffix=suffix)
        is_finished = run_until_stopped(study)
    print_run_summary(study, is_finished)


def run_transfer(
    path: common.StudyPath,
    points: Annotated[
        Path,
        Argument(metavar="POINTS", help="A table or label image on one shape, or a directory of <name>.csv landmarks."),
    ],
    output: OutputDirectory,
    source: Annotated[str | None, Option("--from", metavar="NAME", help="The shape that they lie on.")] = None,
    values: Annotated[bool, Option("--values", help="The table has values at the vertices.")] = False,
    labels: Annotated[bool, Option("--labels", help="Like --values, but never blended.")] = False,
    threads: common.Threads = None,
    force: common.Force = False,
) -> None:
    """Transfer points, values at the vertices, or an image of labels, from one shape to all, or pool landmarks."""
    with enter_command_context(threads):
        from shapelearn import (
            AnalysisResult,
            Study,
            transfer_labels,
            transfer_landmarks,
            transfer_points,
            transfer_values,
            write_files,
        )
        from shapelearn.formats.registry import detect_format
        from shapelearn.shapes.file_contents import LabelVolume, RasterImage

        study = Study.open(path)
        result: AnalysisResult
        if points.is_dir():
            if source or values or labels:
                raise ShapelearnError(f"{points} is a directory of landmarks, so omit --from, --values and --labels.")
            result = transfer_landmarks(study, points)
        elif not source:
            raise ShapelearnError(f"Name the shape that {points} lies on with --from, or give a directory of tables.")
        elif (file_format := detect_format(points)) and file_format.content_type in (RasterImage, LabelVolume):
            result = transfer_labels(study, source, points)
        elif values or labels:
            result = transfer_values(study, source, points, labels)
        else:
            result = transfer_points(study, source, points)
        paths = write_files(result.build_files(), output, force, study, [points])
    typer.echo("\n".join([*result.notes, *result.findings, f"Wrote {len(paths)} files in {output}"]))


def run_complete(
    path: common.StudyPath,
    part: Annotated[Path, Argument(metavar="PART", help="An open mesh, or a stretch of outline.")],
    output: OutputDirectory,
    pixel_size: Annotated[float | None, Option(help="The length of an outline's pixel. Default: the study's.")] = None,
    threads: common.Threads = None,
    force: common.Force = False,
) -> None:
    """Predict the whole of a partial shape, with its uncertainty."""
    with enter_command_context(threads):
        from shapelearn import Study, complete, write_files

        completion = complete(study := Study.open(path), part, pixel_size=pixel_size)
        write_files(completion.build_files(), output, force, study, [part])
    typer.echo(f"{format_result(completion)}\nWrote it in {output}")


def run_sample(
    path: common.StudyPath,
    output: OutputDirectory,
    count: Annotated[int, Option(help="How many shapes.")] = 10,
    modes: Modes = None,
    seed: common.Seed = 0,
    force: common.Force = False,
) -> None:
    """Draw random shapes from the model."""
    with enter_command_context():
        from shapelearn import Study, draw_random_shapes, write_files

        study = Study.open(path)
        write_files(draw_random_shapes(study, count, modes=modes, seed=seed).build_files(), output, force, study)
    typer.echo(f"Wrote {count} shapes in {output}")
