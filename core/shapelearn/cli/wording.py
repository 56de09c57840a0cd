"""Errors in the command line's terms: parameters become flags, and remedies become options or commands."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import typer

from shapelearn.cli.application import app
from shapelearn.errors import Remedy, ShapelearnError, Wording

_COMMAND_PARAMETERS = {"overwrite": "force", "space": "landmark_space", "how": "sides", "table": "groups"}
"""The engine's parameters that the commands declare under another name."""


class CommandError(ShapelearnError):
    """An error that is already worded for the command line."""


class CommandWording(Wording):
    """Words parameters as the flags that the commands of `app` declare.

    Parameters
    ----------
    command : str
        The command that is running. Its flags take precedence over those of the others.
    study_path : object
        The study that a remedy's command applies to.
    """

    def __init__(self, command: str, study_path: object) -> None:
        self._command, self._study_path = command, study_path

    @cached_property
    def _options(self) -> dict[str, Any]:
        group: Any = typer.main.get_command(app)
        commands = [*group.commands.values(), group.commands[self._command]]
        return {option.name: option for command in commands for option in command.params}

    def _find_option(self, parameter: str) -> Any:
        return self._options.get(parameter) or self._options.get(_COMMAND_PARAMETERS.get(parameter, ""))

    def format_parameter(self, parameter: str, value: object = None) -> str:
        """Return the flag that sets `parameter` to `value`, or the name of an argument that has no flag."""
        if not (option := self._find_option(parameter)):
            return parameter
        return str((option.secondary_opts if value is False and option.secondary_opts else option.opts)[0])

    def format_remedy(self, remedy: Remedy) -> str:
        """Return what to type, followed by what it does."""
        words = ["shapelearn", remedy.command, shlex.quote(str(self._study_path))] if remedy.command else []
        if self._find_option(remedy.parameter):
            words.append(self._format_assignment(remedy.parameter, remedy.value))
        if remedy.command == "edit":
            words.append(f"&& shapelearn resume {words[2]}")
        return f"{' '.join(words)}: {remedy.description}" if words else remedy.description

    def _format_assignment(self, parameter: str, value: object) -> str:
        option, flag = self._find_option(parameter), self.format_parameter(parameter, value)
        if getattr(option, "is_flag", False):
            return flag
        if value is None:
            return f"{flag} {option.metavar or 'VALUE'}"
        values = list(map(str, value)) if isinstance(value, tuple | list) else [str(value)]
        if option.nargs > 1:
            return f"{flag} {shlex.join(values)}"
        if not option.multiple:
            values = [",".join(values)]
        return " ".join(f"{flag} {shlex.quote(text)}" for text in values)


@contextmanager
def word_errors(command: str, get_study_path: Callable[[], object]) -> Iterator[None]:
    """Raise each engine error of the block again as a `CommandError`."""
    try:
        yield
    except CommandError:
        raise
    except ShapelearnError as error:
        text = error.format_text(CommandWording(command, get_study_path()))
        raise CommandError("\n".join([text, *getattr(error, "__notes__", ())])) from error
