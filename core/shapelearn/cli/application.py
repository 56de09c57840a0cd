"""The Typer application, with its global options. `shapelearn.cli` registers the commands."""

import logging
from typing import Annotated

import typer

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback(help="Learn statistical shape models, with the correspondences found automatically.")
def configure_logging(
    verbose: Annotated[bool, typer.Option("--verbose", help="Log diagnostics to standard error.")] = False,
) -> None:
    """Show the engine's log if `verbose`."""
    if verbose:
        logging.basicConfig(format="%(relativeCreated)7d ms %(name)s: %(message)s")
        logging.getLogger("shapelearn").setLevel(logging.DEBUG)
