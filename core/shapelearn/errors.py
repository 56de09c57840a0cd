"""Errors in the user's input or request. Each front end words their parameters and remedies in its own terms."""

from collections.abc import Iterable
from dataclasses import dataclass

_MAX_LISTED_COUNT = 10


@dataclass(frozen=True)
class Remedy:
    """One way to resolve an error.

    Attributes
    ----------
    description : str
        What it does, as a lower-case clause that names no flag, such as "seal their surplus holes".
    parameter : str
        The name in the Python API of the parameter to set, if any.
    value : object
        The value to set, or None if only the user knows it.
    command : str
        The operation on the study to run, if it is not the one that failed: "edit" or "resume".
    """

    description: str
    parameter: str = ""
    value: object = None
    command: str = ""


class Wording:
    """How a front end names parameters and states remedies. This base class words them for Python."""

    def format_parameter(self, parameter: str, value: object = None) -> str:
        """Return the name by which the user sets `parameter`. `value` selects between a pair of switches."""
        return parameter

    def format_remedy(self, remedy: Remedy) -> str:
        """Return one line that states `remedy`."""
        if not remedy.parameter or remedy.command:
            return remedy.description
        return f"{remedy.parameter}={'...' if remedy.value is None else repr(remedy.value)}: {remedy.description}"


class ShapelearnError(Exception):
    """A problem with the user's input or request.

    Parameters
    ----------
    message : str
        What is wrong. It names no flag or command.
    *remedies : Remedy
        The ways to resolve it.
    """

    def __init__(self, message: str, *remedies: Remedy) -> None:
        super().__init__(message)
        self.message = message
        self.remedies = remedies

    def format_message(self, wording: Wording) -> str:
        """Return the statement of the problem, without the remedies."""
        return self.message

    def format_text(self, wording: Wording) -> str:
        """Return the message, followed by one line for each remedy."""
        lines = (f"  {wording.format_remedy(remedy)}" for remedy in self.remedies)
        return "\n".join([self.format_message(wording), *lines])

    def __str__(self) -> str:
        return self.format_text(Wording())

    def __reduce__(self) -> tuple[object, ...]:
        # Cluster workers raise these errors, and the subclasses' constructors do not take `args`.
        return Exception.__new__, (type(self), *self.args), vars(self)


class InvalidParameterError(ShapelearnError):
    """A parameter has a value that cannot be used.

    Parameters
    ----------
    parameter : str
        Its name in the Python API.
    value : object
        The value that was passed.
    *remedies : Remedy
        Other ways to resolve the error than changing the value.
    expected : str
        The valid values, as in "an integer from 2 to 200". The message is "NAME must be EXPECTED; got VALUE."
    reason : str
        Instead of `expected`, the rest of a sentence that starts with the name, as in "has no effect on outlines".
    """

    def __init__(self, parameter: str, value: object, *remedies: Remedy, expected: str = "", reason: str = "") -> None:
        self.parameter, self.value, self.expected = parameter, value, expected
        self.reason = reason or f"must be {expected}; got {value!r}"
        super().__init__(self.format_message(Wording()), *remedies)

    def format_message(self, wording: Wording) -> str:
        """Return the statement of the problem, with the parameter named by `wording`."""
        return f"{wording.format_parameter(self.parameter, self.value)} {self.reason}."


class InvalidShapeError(ShapelearnError):
    """One shape cannot be used. `message` is the cause; the caller that knows the file adds its name."""


@dataclass(frozen=True)
class Choice:
    """One answer to a `ChoiceNeeded`: `value` for its option, or for `parameter` if that is another."""

    description: str
    value: object
    parameter: str = ""


class ChoiceNeeded(ShapelearnError):
    """The input is ambiguous, and setting one option resolves it.

    Parameters
    ----------
    question : str
        What is ambiguous.
    option : str
        The name of the field of `InputOptions`, or of the parameter, that answers it.
    choices : tuple of Choice
        The possible answers. It is empty if the answer is a number that only the user knows.
    """

    def __init__(self, question: str, option: str, choices: tuple[Choice, ...] = ()) -> None:
        remedies = [Remedy(choice.description, choice.parameter or option, choice.value) for choice in choices]
        super().__init__(question, *(remedies or [Remedy("give the value", option)]))
        self.question = question
        self.option = option
        self.choices = choices


def format_truncated_list(items: Iterable[str], separator: str = ", ") -> str:
    """Return the first few `items` joined by `separator`, and the count of the rest."""
    items = list(items)
    remainder = [f"and {len(items) - _MAX_LISTED_COUNT} more"] if len(items) > _MAX_LISTED_COUNT else []
    return separator.join(items[:_MAX_LISTED_COUNT] + remainder)
