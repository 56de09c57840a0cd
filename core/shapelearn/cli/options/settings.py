"""The options that say how a model is built, for `build` and `edit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from shapelearn.cli.options.common import add_options
from shapelearn.errors import ShapelearnError
from shapelearn.objectives.registry import OBJECTIVE_TITLES
from shapelearn.study.state.catalog import DEFAULT_METHOD, METHOD_TITLES
from shapelearn.study.state.settings import START_NAMES

if TYPE_CHECKING:
    from shapelearn.study.study import Study

_OPTIONS = {
    "points": Annotated[
        int | None,
        Option(help="Points on each shape. Default: 256 on an outline, 2562 on a surface, or by method."),
    ],
    "remove_size": Annotated[
        bool | None,
        Option(
            "--scale/--no-scale", help="Remove size, or keep it. Default: removed from outlines, kept for surfaces."
        ),
    ],
    "relative_pose": Annotated[
        bool | None, Option(help="Whether a model of several parts keeps their relative pose. Default: it does.")
    ],
    "method": Annotated[
        str | None,
        Option(help=f"{', '.join(METHOD_TITLES)}. Default: {DEFAULT_METHOD}, unless the input needs another."),
    ],
    "seed": Annotated[
        int | None, Option(help="Decides where on a surface the points fall, and the draws of a random search.")
    ],
    "stiffness": Annotated[float | None, Option(help="A factor on the stiffness term; 0 turns it off.")],
    "normals": Annotated[float | None, Option(help="A factor on the normals term; 0 turns it off.")],
    "use_landmarks": Annotated[
        bool | None,
        Option(help="Whether placed landmarks are constraints. Default: they are."),
    ],
    "objective": Annotated[
        str | None,
        Option(help=f"{', '.join(OBJECTIVE_TITLES)}. Default: by method."),
    ],
    "accuracy": Annotated[
        float | None,
        Option(help="The noise that mdl-fixed and the determinant assume, in 200ths of the size. Default: 1."),
    ],
    "start": Annotated[
        str | None,
        Option(
            metavar="FROM", help="Optimise from equal, manual, spharm, or a directory of particles. '' undoes that."
        ),
    ],
    "evaluations": Annotated[int | None, Option(help="The evaluation limit of thesis, kernels, simplex and genetic.")],
    "levels": Annotated[int | None, Option(help="Levels of recursion, for kernels, simplex and genetic. Default: 3.")],
    "moving_origin": Annotated[
        bool | None, Option("--moving-origin/--fixed-origin", help="For thesis. Default: moving.")
    ],
    "one_at_a_time": Annotated[
        bool | None,
        Option("--one-at-a-time/--all-at-once", help="How thesis moves the shapes. Default: one at a time."),
    ],
    "pose": Annotated[bool | None, Option("--pose/--no-pose", help="Whether thesis optimises pose. Default: it does.")],
    "kernel": Annotated[
        str | None, Option(help="For thesis on surfaces: symmetric (the default), asymmetric or shear.")
    ],
    "degree": Annotated[int | None, Option(help="The highest degree of spharm's harmonics. Default: 12.")],
    "refine": Annotated[bool | None, Option(help="End the sparse method by refining against appearance.")],
}

add_setting_options = add_options("settings", _OPTIONS)
"""The parameter `settings` gets fields of `Settings`."""


def pop_particles_directory(settings: dict[str, Any]) -> Path | None:
    """Remove and return a `start` that is a directory of particles."""
    if settings.get("start") == "":
        settings["start"] = None
    if settings.get("start") in (None, *START_NAMES):
        return None
    if not (particles_directory := Path(settings.pop("start"))).is_dir():
        raise ShapelearnError(
            f"--start takes {', '.join(START_NAMES)} or a directory of particles, not {str(particles_directory)!r}."
        )
    return particles_directory


def apply_particle_start(study: Study, particles_directory: Path | None) -> None:
    if particles_directory:
        from shapelearn.analysis.particle_start import start_from_particles

        for warning in start_from_particles(study, particles_directory).warnings:
            typer.echo(warning)
