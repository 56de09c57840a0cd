"""Immutable results, and the tables in which they give their numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from shapelearn.shapes.arrays import Array


@dataclass(frozen=True)
class ResultTable:
    """A table of numbers and text.

    Attributes
    ----------
    header : tuple of str
        The column titles.
    rows : tuple of tuple
        One value per column in each row. None is a missing value.
    """

    header: tuple[str, ...]
    rows: tuple[tuple[object, ...], ...]

    @classmethod
    def from_columns(cls, columns: Mapping[str, object]) -> ResultTable:
        """Return the table of `columns`, which are sequences of equal length, by title."""
        values = [np.asarray(column, object).tolist() for column in columns.values()]
        return cls(tuple(columns), tuple(zip(*values, strict=True)))

    @classmethod
    def from_records(cls, records: Sequence[Mapping[str, object]]) -> ResultTable:
        """Return a table with one row for each of `records`, which share their keys."""
        return cls(tuple(records[0]) if records else (), tuple(tuple(record.values()) for record in records))

    def to_records(self) -> list[dict[str, object]]:
        """Return each row as a dictionary, by column title."""
        return [dict(zip(self.header, row, strict=True)) for row in self.rows]


class FrozenResult:
    """The base of frozen dataclasses whose arrays and dictionaries are read-only too."""

    def __post_init__(self) -> None:
        for name, value in list(vars(self).items()):
            if isinstance(value, np.ndarray):
                value = value.view()
                value.flags.writeable = False
            object.__setattr__(self, name, MappingProxyType(value) if isinstance(value, dict) else value)


def build_coordinate_columns(points: Array, prefix: str = "") -> dict[str, Array]:
    """Return the columns of `points` (count, dim), titled `prefix` and x, y or z."""
    return {prefix + axis: column for axis, column in zip("xyz", points.T, strict=False)}


def build_scores_table(
    names: Sequence[str], scores: Array, columns: Mapping[str, Mapping[str, object]] | None = None
) -> ResultTable:
    """Return each shape's name, its value in each of `columns` (by title, then name), and its `scores` by mode."""
    columns = columns or {}
    header = ("name", *columns, *(f"mode_{mode + 1}" for mode in range(scores.shape[1])))
    rows = (
        (name, *(values.get(name) for values in columns.values()), *shape_scores)
        for name, shape_scores in zip(names, scores.tolist(), strict=True)
    )
    return ResultTable(header, tuple(rows))
