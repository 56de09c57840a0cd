"""The command that exports a study."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from shapelearn.cli.options import common
from shapelearn.cli.progress import enter_command_context
from shapelearn.errors import ShapelearnError
from shapelearn.exporters.catalog import EXPORTS


def run_export(
    path: common.StudyPath,
    kind: Annotated[str, Option("--format", help=f"{', '.join(EXPORTS)}.")],
    output: Annotated[Path, Option("--output", "-o", help="A directory, or a file for a table or a model.")],
    mesh_format: Annotated[str, Option(help="ply, vtp, vtk, stl or obj.")] = "ply",
    columns: Annotated[
        list[str] | None,
        Option("--column", metavar="TITLE", help="Write only this one of your columns. May be repeated. Default: all."),
    ] = None,
    no_columns: Annotated[bool, Option("--no-columns", help="Write none of your columns.")] = False,
    force: common.Force = False,
) -> None:
    """Write corresponded points or shapes, the model, its scores or the landmarks, for another program."""
    if columns and no_columns:
        raise ShapelearnError("--column and --no-columns cannot be used together.")
    titles = [] if no_columns else columns or None
    with enter_command_context():
        from shapelearn.exporters import registry
        from shapelearn.study.study import Study

        study = Study.open(path)
        paths = registry.export(study, kind, output, overwrite=force, mesh_format=mesh_format, columns=titles)
    typer.echo(f"Wrote {paths[0]}" if len(paths) == 1 else f"Wrote {len(paths)} files in {output}")
    if written_columns := registry.select_columns(study, kind, titles):
        typer.echo(f"It holds your columns {', '.join(written_columns)}. Select them with --column or --no-columns.")
