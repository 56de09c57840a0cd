"""The `shapelearn` command. Commands import the engine when they run, so that help is instant."""

import gc
import io
import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

from shapelearn.cli.application import app
from shapelearn.cli.commands import apply, build, edit, export, info, statistics
from shapelearn.cli.wording import word_errors
from shapelearn.compute.shell_expansion import expand_home_directories
from shapelearn.errors import ShapelearnError

COMMANDS: dict[str, Callable[..., None]] = {
    "build": build.run_build,
    "resume": build.run_resume,
    "info": info.run_info,
    "export": export.run_export,
    "edit": edit.run_edit,
    "demo": build.run_demo,
    "evaluate": statistics.run_evaluate,
    "compare": statistics.run_compare,
    "regress": statistics.run_regress,
    "report": statistics.run_report,
    "fit": apply.run_fit,
    "add": apply.run_add,
    "transfer": apply.run_transfer,
    "complete": apply.run_complete,
    "sample": apply.run_sample,
}


def _register_command(name: str, command: Callable[..., None]) -> None:
    @wraps(command)
    def run_command(**arguments: Any) -> None:
        with word_errors(name, lambda: arguments.get("path") or arguments.get("output")):
            command(**arguments)

    app.command(name)(run_command)


for _name, _command in COMMANDS.items():
    _register_command(_name, _command)


def _configure_streams() -> None:
    """Write UTF-8 to redirected streams, which on Windows default to a code page that cannot encode every name."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")


def main() -> None:
    """Run the command in `sys.argv`, and exit with its code."""
    # BLAS is limited to one thread anyway, and the threads that it starts when it loads would busy-wait.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing and compiling create many long-lived objects, which the garbage collector would scan repeatedly.
    gc.set_threshold(600_000)
    _configure_streams()
    try:
        # Typer's own expansion on Windows would turn --pattern "*.csv" into the files of the working directory.
        app(args=expand_home_directories(sys.argv[1:]), prog_name="shapelearn", windows_expand_args=False)
    except ShapelearnError as error:
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()
