"""Formatting of text and errors for the window."""

import html
import itertools
from collections.abc import Container, Iterable

from shapelearn import Cancelled, Remedy, ShapelearnError
from shapelearn.frontend import Wording

PARAMETER_LABELS = {
    "pattern": "File pattern",
    "unsegmented": "Treat as unsegmented (sparse method)",
    "keep_faulty": "Keep faulty shapes",
    "parts": "Parts",
    "as_parts": "Each label or directory is a part",
    "pixel_size": "Pixel size",
    "scale_table": "Read scales from a table…",
    "domain": "Domain",
    "align_slices": "Align shifted slices",
    "corresponded": "The points already correspond",
    "sides": "Left and right",
    "reference": "Reference shape",
    "table": "From table…",
    "method": "Method",
    "points": "Points",
    "remove_size": "Size",
    "use_landmarks": "Use as constraints",
    "objective": "Objective",
    "start": "Start",
    "against": "Compare with",
    "samples": "Samples",
    "modes": "Modes",
    "count": "Shapes",
    "subject": "Subject",
    "covariates": "Covariates",
    "factors": "Categorical",
    "paired": "Design",
    "permutations": "Permutations",
    "suffix": "Name suffix",
    "mirror": "Mirror",
}
"""The label of the control that sets each parameter of the engine. A parameter with no control is not listed."""


class WindowWording(Wording):
    """Names each parameter by the label of its control."""

    def format_parameter(self, parameter: str, value: object = None) -> str:
        return f"“{PARAMETER_LABELS.get(parameter) or parameter.replace('_', ' ').capitalize()}”"

    def format_remedy(self, remedy: Remedy) -> str:
        sentence = capitalise_first(remedy.description)
        return f"{sentence} (see {self.format_parameter(remedy.parameter)})." if remedy.parameter else f"{sentence}."


def capitalise_first(text: str) -> str:
    """Return `text` with an upper-case first letter. Unlike `str.capitalize`, it keeps the case of the rest."""
    return text[:1].upper() + text[1:]


def format_tooltip(text: str) -> str:
    """Return `text` as escaped rich text, because Qt wraps only rich-text tooltips."""
    return f"<p>{html.escape(text).replace(chr(10), '<br>')}</p>" if text else ""


def escape_mnemonics(text: str) -> str:
    """Return `text` for a button or menu item, in which a single & marks a mnemonic."""
    return text.replace("&", "&&")


def format_count(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def format_remedies(remedies: Iterable[Remedy]) -> list[str]:
    """Return a sentence for each of `remedies`, except those whose parameter has no control in the window."""
    return [
        WindowWording().format_remedy(remedy)
        for remedy in remedies
        if not remedy.parameter or remedy.parameter in PARAMETER_LABELS
    ]


def format_error(error: BaseException) -> str:
    """Return the message of `error`, and a line for each remedy that the window has a control for."""
    if isinstance(error, ShapelearnError):
        return "\n".join([error.format_message(WindowWording()), *format_remedies(error.remedies)])
    if isinstance(error, Cancelled):
        return "Stopped."
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer points or shapes. The study is unchanged."
    return f"Unexpected error ({type(error).__name__}: {error}). The study is unchanged."


def generate_landmark_name(existing_names: Container[str]) -> str:
    return next(name for number in itertools.count(1) if (name := f"L{number}") not in existing_names)
