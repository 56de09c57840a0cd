"""Length units that a table states for its coordinate columns, such as `X (um)`."""

import re
from collections.abc import Sequence

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.units import get_millimetres_per_unit

# A bare m or in may abbreviate a name, as in x_m and x_f, so those need brackets. R turns brackets into dots.
_UNIT_SUFFIX = re.compile(r"\s*(?:[(\[]\s*(?:in )?(\w+)\s*[)\]]|\.\.(\w+)\.|(?: in |[ _./,]+)(?!in$)([^\W_]{2,}))$")
_PIXEL_UNITS = ("px", "pix", "pixel", "pixels", "voxel", "voxels", "slice", "slices")


def split_unit(title: str) -> tuple[str, str]:
    """Return `title` without its unit, and the unit, which is "" if it states neither a length nor pixels."""
    if match := _UNIT_SUFFIX.search(title):
        unit = match[1] or match[2] or match[3]
        if is_unit(unit):
            return title[: match.start()], unit
    return title, ""


def is_unit(text: str) -> bool:
    return text.casefold() in _PIXEL_UNITS or get_millimetres_per_unit(text) is not None


def convert_to_common_unit(values: Array, units: Sequence[str]) -> tuple[Array, float | None]:
    """Return `values` (rows, columns) in the first stated unit, and that unit's length in millimetres.

    `units` has one entry for each column. A column that states none is taken to be in that first unit.
    """
    factors = [get_millimetres_per_unit(unit) for unit in units]
    common_factor = next(filter(None, factors), None)
    if common_factor is None:
        return values, None
    for unit, factor, column in zip(units, factors, values.T, strict=True):
        if unit and factor is None and len(np.unique(column)) > 1:
            raise InvalidShapeError(
                f"its coordinates mix lengths with {unit!r} ({', '.join(filter(None, dict.fromkeys(units)))}); "
                "give every coordinate column in a unit of length"
            )
    return values * [(factor or common_factor) / common_factor for factor in factors], common_factor
