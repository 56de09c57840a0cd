"""The difference between the two sides of each subject."""

from dataclasses import dataclass

import numpy as np

from shapelearn.model import ShapeModel
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import compute_point_normals
from shapelearn.stats.design import Design
from shapelearn.stats.tables import FrozenResult, ResultTable


@dataclass(frozen=True, eq=False)
class Asymmetry(FrozenResult):
    """The normal displacement between each subject's two sides. It includes the mean effect of the side.

    Attributes
    ----------
    names : tuple of str
        The names of each subject's two shapes.
    by_subject : (subjects,) ndarray
        The root mean square over the shape.
    by_point : (points,) ndarray
        The root mean square over the subjects.
    """

    names: tuple[str, ...]
    by_subject: Array
    by_point: Array

    def tables(self) -> dict[str, ResultTable]:
        """Return the asymmetry of each subject, and at each point."""
        point_indices = np.arange(len(self.by_point))
        return {
            "asymmetry": ResultTable.from_columns({"name": self.names, "asymmetry": self.by_subject}),
            "asymmetry_map": ResultTable.from_columns({"point": point_indices, "asymmetry": self.by_point}),
        }


def find_side_pairs(design: Design) -> Array:
    """Return the row indices (subjects, 2) of each subject's sides in a paired `design`, the baseline first."""
    return np.array([block[np.argsort(design.groups[block])] for block in design.blocks])


def compute_asymmetry(design: Design, model: ShapeModel, scores: Array, mean: Array) -> Asymmetry:
    """Return the asymmetry of the shapes with `scores` (shapes, modes), along the normals of `mean` (points, dim)."""
    pairs = find_side_pairs(design)
    first, second = design.average_to_rows(scores)[pairs.T]
    differences = (second - first) @ (model.modes * compute_point_normals(mean, model.cells)).sum(axis=2)
    names = tuple(" / ".join(design.names[index] for index in pair) for pair in pairs)
    return Asymmetry(names, np.sqrt(differences**2 @ model.weights), np.sqrt((differences**2).mean(axis=0)))
