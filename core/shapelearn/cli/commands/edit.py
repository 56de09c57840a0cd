"""The command that edits a study."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from shapelearn.cli.options import common
from shapelearn.cli.options.settings import (
    add_setting_options,
    apply_particle_start,
    pop_particles_directory,
)
from shapelearn.cli.progress import enter_command_context
from shapelearn.errors import ShapelearnError

if TYPE_CHECKING:
    from shapelearn.study.study import Study

Region = Annotated[
    str | None,
    Option(
        metavar="NAME:X,Y:X,Y...", help="For the sparse method: the corners of a region on one example; '' for none."
    ),
]


@add_setting_options
def run_edit(
    path: common.StudyPath,
    settings: dict[str, Any],
    exclude: Annotated[list[str] | None, Option(metavar="NAME", help="Exclude a shape. May be repeated.")] = None,
    include: Annotated[list[str] | None, Option(metavar="NAME", help="Include a shape again. May be repeated.")] = None,
    reference: Annotated[str | None, Option(metavar="NAME", help="The reference shape; '' for automatic.")] = None,
    groups: common.Groups = None,
    mirror: Annotated[list[str] | None, Option(metavar="NAME", help="Mirror a shape. May be repeated.")] = None,
    unmirror: Annotated[list[str] | None, Option(metavar="NAME", help="Restore a shape. May be repeated.")] = None,
    sides: common.Sides = None,
    landmarks: common.Landmarks = None,
    landmark_space: common.LandmarkSpace = None,
    cuts: common.Cuts = None,
    uncut: Annotated[bool, Option("--uncut", help="Remove every cutting plane.")] = False,
    region: Region = None,
    deleted_names: Annotated[
        list[str] | None,
        Option(
            "--delete", metavar="NAME", help="Erase a shape and the runs that hold it, permanently. May be repeated."
        ),
    ] = None,
    deleted_columns: Annotated[
        list[str] | None,
        Option("--delete-column", metavar="TITLE", help="Erase a column, permanently. May be repeated."),
    ] = None,
) -> None:
    """Change a study's shapes, reference, groups, sides, landmarks or settings. `resume` then rebuilds the model."""
    from shapelearn.study.study import Study

    study = Study.open(path)
    setting_values = dict(settings)
    particles_directory = pop_particles_directory(setting_values)
    with enter_command_context(), study.transaction():
        if uncut:
            study.cuts.remove_planes()
        study.configure(**setting_values)
        study.exclude(exclude or ())
        study.include(include or ())
        if reference is not None:
            study.set_reference(reference or None)
        if region is not None:
            set_region(study, region)
        study.sides.set_mirrored(study.sides.mirrored.union(mirror or ()) - study.editor.validate_names(unmirror or ()))
        apply_annotations(study, groups, landmarks, landmark_space, sides, cuts)
        for title in dict.fromkeys(deleted_columns or ()):
            study.columns.delete(title)
        if deleted_names:
            study.delete(deleted_names)
        apply_particle_start(study, particles_directory)
    typer.echo(
        "The model is current." if study.find_latest_run() else f"To rebuild the model, run: shapelearn resume {path}"
    )


def set_region(study: Study, text: str) -> None:
    """Set the region of interest from the value of --region."""
    import numpy as np

    name, *corners = text.split(":")
    try:
        region = np.array([list(map(float, corner.split(","))) for corner in corners]) if text else None
    except ValueError:
        raise ShapelearnError(
            f"--region takes an example and corners, as in 0001:20,30:400,300, not {text!r}."
        ) from None
    if text and not study.method.supports_region:
        raise ShapelearnError("--region has an effect only with --method sparse.")
    study.sparse.set_region(region if region is None else study.sides.convert_points(name, region), name)


def apply_annotations(
    study: Study,
    groups: Path | None,
    landmarks: list[Path] | None,
    space: str | None,
    sides: str | None,
    cuts: list[str] | None,
) -> None:
    """Apply the options that annotate subjects. `groups` is read first, since `sides` may name one of its columns."""
    if groups:
        typer.echo(study.columns.read(groups))
    if sides:
        study.sides.resolve_mirroring(sides)
        typer.echo(f"Mirrored: {', '.join(sorted(study.sides.mirrored)) or 'none'}.")
    if landmarks:
        typer.echo(study.landmarks.read(landmarks, space and space.upper()))
    if cuts:
        _apply_cuts(study, cuts)


def _apply_cuts(study: Study, cuts: list[str]) -> None:
    """Replace the planes of the shapes named in `cuts`, and transfer planes to the shapes that then have too few."""
    planes: dict[str, list[tuple[list[float], list[float]]]] = {}
    for text in cuts:
        try:
            name, *vectors = text.rsplit(":", 2)
            point, normal = (list(map(float, vector.split(","))) for vector in vectors)
        except ValueError:
            raise ShapelearnError(
                f"--cut takes a shape, a point and a direction, as in femur_01:0,0,40:0,0,1, not {text!r}."
            ) from None
        planes.setdefault(name, []).append((point, normal))
    for name, subject_planes in planes.items():
        study.cuts.place(name, subject_planes)
    study.cuts.transfer_missing_planes()
