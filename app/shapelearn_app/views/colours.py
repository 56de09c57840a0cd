"""Colour maps and group colours that are distinguishable with the common colour vision deficiencies."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyqtgraph as pg

from shapelearn.frontend import Array

SEQUENTIAL, DIVERGING, CYCLIC = "viridis", "CET-D1A", "CET-CBC1"
HIGHLIGHT, GREY = "#e69f00", (185, 185, 185)
GROUP_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b5a800", "#8c8c8c")
"""Okabe and Ito's palette, with its yellow darkened and its black lightened to show on both themes."""


@dataclass(frozen=True)
class ColourScale:
    """A colour map over the range from `low` to `high`, with the title of its colour bar."""

    title: str
    low: float
    high: float
    colour_map: str = SEQUENTIAL

    @classmethod
    def from_symmetric_limit(cls, title: str, limit: float) -> ColourScale:
        return cls(title, -limit, limit, DIVERGING)

    def map_to_colours(self, values: Array) -> Array:
        """Return the uint8 RGB colours (count, 3) of `values` (count,)."""
        fractions = (values - self.low) / (self.high - self.low) if self.high != self.low else np.full(len(values), 0.5)
        return np.asarray(_get_lookup_table(self.colour_map)[(fractions * 255).clip(0, 255).round().astype(int)])


def get_group_colour(index: int) -> str:
    return GROUP_COLOURS[index % len(GROUP_COLOURS)]


@cache
def _get_lookup_table(name: str) -> Array:
    return np.asarray(pg.colormap.get(name).getLookupTable(nPts=256, alpha=False))
