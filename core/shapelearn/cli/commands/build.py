"""Commands that run the optimiser."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from shapelearn.cli.commands.edit import Region, apply_annotations, set_region
from shapelearn.cli.commands.info import format_summary
from shapelearn.cli.options import common
from shapelearn.cli.options.input import add_input_options
from shapelearn.cli.options.settings import (
    add_setting_options,
    apply_particle_start,
    pop_particles_directory,
)
from shapelearn.cli.progress import INTERRUPTED_EXIT_CODE, enter_command_context
from shapelearn.cli.wording import word_errors
from shapelearn.compute.progress import Cancelled
from shapelearn.errors import ShapelearnError
from shapelearn.samples.catalog import SAMPLES

if TYPE_CHECKING:
    from shapelearn.study.study import Study

Output = Annotated[Path, Option("--output", "-o", metavar="STUDY", help="The study file to write.")]


@add_input_options
@add_setting_options
def run_build(
    inputs: common.Inputs,
    output: Output,
    input_options: dict[str, Any],
    settings: dict[str, Any],
    closed: Annotated[
        bool | None, Option("--closed/--open", help="Whether outlines are closed. Default: inferred.")
    ] = None,
    groups: common.Groups = None,
    sides: common.Sides = None,
    landmarks: common.Landmarks = None,
    landmark_space: common.LandmarkSpace = None,
    cuts: common.Cuts = None,
    region: Region = None,
    threads: common.Threads = None,
    cluster: common.Cluster = None,
    force: common.Force = False,
) -> None:
    """Build a shape model from outlines, contour stacks, meshes, label volumes, images or point sets.

    Ctrl-C keeps the result so far.
    """
    with enter_command_context(threads, cluster):
        from shapelearn.study.build import prepare, save_during_run
        from shapelearn.study.methods.registry import needs_landmarks
        from shapelearn.study.storage.database import check_writable

        if needs_landmarks(settings.get("method"), settings.get("start")) and not landmarks:
            raise ShapelearnError(
                "The manual method needs landmarks. Give --landmarks, or place them in shapelearn-app."
            )
        check_writable(output, force)
        setting_values = dict(settings)
        particles_directory = pop_particles_directory(setting_values)
        # The study takes its name only once every option has been accepted, so an invalid one replaces nothing.
        study = prepare(
            inputs, show_note=typer.echo, **setting_values, **input_options, **common.select_provided(closed=closed)
        )
        apply_annotations(study, groups, landmarks, landmark_space, sides, cuts)
        if region:
            set_region(study, region)
        apply_particle_start(study, particles_directory)
        with word_errors("build", lambda: study.path), save_during_run(study, output, force):
            is_finished = run_until_stopped(study)
    print_run_summary(study, is_finished, output)


def run_resume(path: common.StudyPath, threads: common.Threads = None, cluster: common.Cluster = None) -> None:
    """Finish a stopped run, or rebuild a model that is out of date."""
    with enter_command_context(threads, cluster):
        from shapelearn.study.study import Study

        study = Study.open(path)
        is_finished = run_until_stopped(study)
    print_run_summary(study, is_finished)


def run_demo(
    output: Output = Path("demo.shapelearn"),
    sample: Annotated[str, Option(help=f"{', '.join(SAMPLES)}.")] = "organs",
    force: common.Force = False,
) -> None:
    """Build a model of a generated sample."""
    with enter_command_context():
        from shapelearn.loading.samples import sample_cohort
        from shapelearn.study.build import prepare, save_during_run

        study = prepare(sample_cohort(sample))
        with save_during_run(study, output, force):
            is_finished = run_until_stopped(study)
    print_run_summary(study, is_finished, output)


def run_until_stopped(study: Study) -> bool:
    """Run `study`, and return False if the user interrupted it."""
    try:
        study.run()
    except Cancelled:
        return False
    return True


def print_run_summary(study: Study, is_finished: bool, output: Path | None = None) -> None:
    """Print the summary of `study`, and exit with `INTERRUPTED_EXIT_CODE` unless `is_finished`."""
    from shapelearn.study.build import describe_draft
    from shapelearn.study.summary import summarise

    typer.echo(format_summary(summarise(study), study.path))
    if (run := study.find_latest_run()) and run.plan.start is not None:
        from shapelearn.analysis.displacement import movement

        # Shapes that were added since have no start.
        with suppress(ShapelearnError):
            typer.echo(movement(study))
    typer.echo(f"Saved in {study.path}")
    if output and output.resolve() != study.path:
        typer.echo(describe_draft(study, output), err=True)
    if not is_finished:
        typer.echo(f"Stopped. To continue, run: shapelearn resume {study.path}", err=True)
        raise typer.Exit(INTERRUPTED_EXIT_CODE)
