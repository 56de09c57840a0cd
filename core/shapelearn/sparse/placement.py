"""The assignment of landmarks to candidates, in one example or in all."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from shapelearn.shapes.arrays import Array


@dataclass(frozen=True, eq=False)
class Placement:
    """One column of the paper's matrices G and R, or all of them along a leading axis of examples."""

    points: Array
    """(landmarks, dim), in the example's input coordinates."""
    candidate_indices: Array
    """G: the candidate of each landmark. A missing landmark has its lowest-cost candidate."""
    sides: Array
    """1 where the landmark's normal is opposite to that candidate's, and otherwise 0."""
    costs: Array
    """The cost of that candidate's position, normal and texture, in nats."""
    present: Array
    """R: False where the landmark is missing, and its position is imputed."""
    total_cost: Array
    """The example's cost per landmark, under a model of the other examples."""

    @classmethod
    def from_columns(cls, columns: Sequence[Placement]) -> Placement:
        return cls(*map(np.array, zip(*(column.to_arrays() for column in columns), strict=True)))

    def to_arrays(self) -> list[Array]:
        return [getattr(self, field.name) for field in fields(self)]

    def select_examples(self, indices: int | Array) -> Placement:
        return Placement(*(array[indices] for array in self.to_arrays()))

    def select_landmarks(self, indices: Array) -> Placement:
        """Return the landmarks at `indices`. The placement must have a leading axis of examples."""
        return Placement(*(array[:, indices] if array.ndim > 1 else array for array in self.to_arrays()))
