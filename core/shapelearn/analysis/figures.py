"""Descriptions of figures as plain arrays. Only the report draws them, so analyses never import matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import batched

from shapelearn.shapes.arrays import Array

_SHAPES_PER_ROW = 5

type TitledShape = tuple[str, Array]


@dataclass(frozen=True, eq=False)
class ShapeGrid:
    """Rows of titled shapes (points, dim) at one scale. They are oriented by `mean`, and share `cells`."""

    caption: str
    rows: Sequence[Sequence[TitledShape]]
    mean: Array
    cells: Array

    @classmethod
    def from_shapes(cls, caption: str, shapes: Sequence[TitledShape], mean: Array, cells: Array) -> ShapeGrid:
        """Return a grid in which `shapes` wrap into as many rows as they need."""
        return cls(caption, list(batched(shapes, _SHAPES_PER_ROW, strict=False)), mean, cells)


class MapScale(Enum):
    """How the values of a `PointMap` are coloured."""

    SIGNED = auto()
    POSITIVE = auto()
    P_VALUE = auto()


@dataclass(frozen=True, eq=False)
class PointMap:
    """One value for each point of a shape."""

    title: str
    values: Array
    scale: MapScale


@dataclass(frozen=True, eq=False)
class MapGrid:
    """The shape `points` (points, dim), coloured by each of `maps`."""

    caption: str
    maps: Sequence[PointMap]
    points: Array
    cells: Array


@dataclass(frozen=True, eq=False)
class ErrorCurve:
    """`values` against the integers `x`, with a band of `errors` on either side."""

    x: Array
    values: Array
    errors: Array


@dataclass(frozen=True, eq=False)
class CurvePanel:
    title: str
    x_label: str
    y_label: str
    curves: Sequence[ErrorCurve]


@dataclass(frozen=True, eq=False)
class CurvePlot:
    """A row of `panels`, each with one curve for each entry of `legend`."""

    caption: str
    panels: Sequence[CurvePanel]
    legend: Sequence[str]


@dataclass(frozen=True, eq=False)
class ScatterPlot:
    caption: str
    x: Array
    y: Array
    x_label: str
    y_label: str


@dataclass(frozen=True, eq=False)
class ClassificationPlot:
    """A strip of `projections` for each of `levels`, which `groups` indexes, and the ROC curve (corners, 2)."""

    caption: str
    projections: Array
    groups: Array
    levels: Sequence[str]
    roc: Array
    roc_area: float


type ReportFigure = ShapeGrid | MapGrid | CurvePlot | ScatterPlot | ClassificationPlot
