"""Writing of files in the worker, with a confirmation before any is overwritten."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QWidget

from shapelearn.frontend import OutputExistsError
from shapelearn_app.state.workspace import Workspace
from shapelearn_app.widgets.dialogs import ask_confirmation
from shapelearn_app.widgets.text import format_count


def write_with_overwrite_prompt(
    parent: QWidget,
    workspace: Workspace,
    path: Path,
    write_files: Callable[[bool], list[Path]],
    overwrite: bool = False,
) -> None:
    """Call `write_files(overwrite)` in the worker. If files exist, ask the user and call it again with True."""

    def try_writing() -> list[Path] | OutputExistsError:
        try:
            return write_files(overwrite)
        except OutputExistsError as error:
            return error

    def on_finished(outcome: list[Path] | OutputExistsError) -> None:
        if isinstance(outcome, list):
            workspace.message_emitted.emit(f"Wrote {format_count(len(outcome), 'file')}: {path}", False)
        elif ask_confirmation(
            parent,
            "Export",
            f"Replace {format_count(len(outcome.paths), 'file')} in {path}, such as {outcome.paths[0].name}?",
        ):
            write_with_overwrite_prompt(parent, workspace, path, write_files, overwrite=True)

    workspace.submit_job("Exporting", try_writing, on_finished)
