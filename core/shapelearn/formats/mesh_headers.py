"""The axes and the length unit that writers state in a mesh file's comments. No mesh format has a field for either."""

import re
from dataclasses import replace

from shapelearn.shapes.file_contents import MeshWithMetadata
from shapelearn.shapes.units import get_millimetres_per_unit

_UNIT = rb"((?:\xc2\xb5|\xce\xbc)?[a-z]+)(?![\w/^])"
# Materialise Mimics and 3-matic: "1 unit = 1000.000000 mm".
_UNIT_FACTOR = re.compile(rb"\b1 unit *= *(\d*\.?\d+(?:e[-+]?\d{1,2})?) *" + _UNIT, re.I)
_UNIT_NAMES = [
    re.compile(pattern, re.I)
    for pattern in (
        # Maya: "This file uses centimeters as units".
        rb"\buses " + _UNIT + rb" as units",
        # SketchUp: "File units = inches". Also "UNITS=MM" and "length_unit: m".
        rb"(?<![a-z])units?[ \t]*[=:][ \t]*[\"']?(?!in +\w)" + _UNIT,
        rb"\b(?:units?|coordinates)(?: are| is)?(?: measured)? in " + _UNIT,
        rb"(?<![a-z])units?(?: are| is)?[ \t]+(?!in +\w)" + _UNIT,
    )
]


def find_stated_unit(comments: bytes) -> float | None:
    """Return the length in millimetres of the unit that `comments` state, or None if they state none."""
    statements = [(float(factor), name) for factor, name in _UNIT_FACTOR.findall(comments)]
    statements += [(1.0, name) for pattern in _UNIT_NAMES for name in pattern.findall(comments)]
    for factor, name in statements:
        if factor and (millimetres := get_millimetres_per_unit(name.decode())):
            return factor * millimetres
    return None


def find_stated_space(comments: bytes) -> str:
    """Return "RAS" or "LPS" from 3D Slicer's comment, or "" if there is none."""
    match = re.search(rb"SPACE=(RAS|LPS)", comments)
    return match[1].decode() if match else ""


def apply_comments(mesh: MeshWithMetadata, comments: bytes) -> MeshWithMetadata:
    """Return `mesh` with the axes and the unit that `comments` state. Its vertices are unchanged."""
    unit = find_stated_unit(comments)
    warnings = () if unit in (None, 1) else (f"its header states a unit of {unit:g} mm, so it was converted to mm",)
    return replace(mesh, space=find_stated_space(comments), warnings=warnings, millimetres_per_unit=unit)
