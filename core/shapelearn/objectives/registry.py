"""The objectives that a user can select. Names and titles are available without importing NumPy."""

from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shapelearn.objectives.definitions import ObjectiveDefinition

_OBJECTIVES = {
    "smooth": ("Smoothed MDL", "definitions:SmoothDefinition"),
    "staged": ("Determinant, MDL", "definitions:StagedDefinition"),
    "mdl": ("MDL", "definitions:MdlDefinition"),
    "mdl-fixed": ("MDL at one Δ", "definitions:FixedAccuracyMdlDefinition"),
    "determinant": ("Determinant", "definitions:DeterminantDefinition"),
    "trace": ("Trace", "definitions:TraceDefinition"),
}
"""By name, the title and the `module:class` in this package. A method defaults to the first that it can minimise."""

OBJECTIVE_TITLES = {name: title for name, (title, _) in _OBJECTIVES.items()}
DEFAULT_OBJECTIVE = "smooth"


@cache
def get_objective(name: str) -> ObjectiveDefinition:
    """Return the objective called `name`, importing its module on first use."""
    _, location = _OBJECTIVES[name]
    definition: ObjectiveDefinition = resolve_name(f"shapelearn.objectives.{location}")()
    return definition
