"""Arguments that several commands share."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from shapelearn.compute.shell_expansion import expand_wildcards

StudyPath = Annotated[Path, Argument(metavar="STUDY", help="A study file.")]
Inputs = Annotated[
    list[Path], Argument(metavar="INPUT...", help="Shape files, or directories of them.", callback=expand_wildcards)
]
Seed = Annotated[int, Option(help="The seed of the random number generator.")]
Threads = Annotated[int | None, Option(min=1, max=1024, help="Threads to use. Default: one per core.")]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Prepare and fit the shapes on the Dask cluster with this scheduler.")
]
Force = Annotated[bool, Option("--force", help="Replace existing output.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Cuts = Annotated[
    list[str] | None,
    Option(
        "--cut",
        metavar="NAME:X,Y,Z:X,Y,Z",
        help="A plane on one shape, transferred to the rest: a point and the direction to keep. May be repeated.",
    ),
]
Groups = Annotated[Path | None, Option(metavar="TABLE", help="Read groups from a table.")]
Sides = Annotated[
    str | None,
    Option(
        metavar="HOW", help="auto mirrors the suggested shapes, COLUMN=VALUE those with that value; keep mirrors none."
    ),
]
Landmarks = Annotated[
    list[Path] | None, Option(metavar="PATH", help="A file or directory of landmarks. May be repeated.")
]
LandmarkSpace = Annotated[str | None, Option(help="RAS or LPS, for landmark files that do not say.")]


def select_provided(**options: object) -> dict[str, Any]:
    """Return the `options` whose value is not None."""
    return {name: value for name, value in options.items() if value is not None}


Command = Callable[..., None]


def add_options(
    parameter: str, options: Mapping[str, Any], convert_values: Callable[[dict[str, Any]], dict[str, Any]] = dict
) -> Callable[[Command], Command]:
    """Return a decorator that adds the annotated `options` to a command.

    The command's `parameter` receives `convert_values` of a dict of those that were provided.
    """

    def decorate_command(command: Command) -> Command:
        @wraps(command)
        def run_with_options(**arguments: Any) -> None:
            provided = select_provided(**{name: arguments.pop(name) for name in options})
            command(**arguments, **{parameter: convert_values(provided)})

        declared = [
            candidate for candidate in inspect.signature(command).parameters.values() if candidate.name != parameter
        ]
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag)
            for name, flag in options.items()
        ]
        vars(run_with_options)["__signature__"] = inspect.Signature([*declared, *added])
        run_with_options.__annotations__ = {candidate.name: candidate.annotation for candidate in (*declared, *added)}
        return run_with_options

    return decorate_command
