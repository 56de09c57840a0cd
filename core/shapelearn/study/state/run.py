"""The record of a run, and the correspondence that it found."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from shapelearn.domains.base import Sampling
from shapelearn.shapes.arrays import Array
from shapelearn.study.state.catalog import METHOD_ENTRIES
from shapelearn.study.state.run_config import RunConfig

UNSAVED_RUN_NUMBER = 0
"""The number of a run until the store assigns one."""


class HistoryEntry(NamedTuple):
    """The state of a run at one time: elapsed seconds, objective evaluations, point count and description length."""

    seconds: float
    evaluations: int
    points: int
    bits: float


@dataclass(frozen=True)
class Run:
    """One execution of a correspondence method.

    Attributes
    ----------
    number : int
        Identifies the run in its study.
    plan : RunConfig
        The inputs of the run.
    reference : str
        The name of the reference subject, whether selected or automatic.
    shares_orientation : bool
        Whether the initial alignment preferred the orientation in which the shapes were stored.
    finished : bool
        False if the run was stopped and can be resumed.
    history : tuple of HistoryEntry
        The description length over time.
    left_out : tuple of str
        The subjects that the sparse method rejected as outliers.
    """

    number: int
    plan: RunConfig
    reference: str
    shares_orientation: bool
    finished: bool = False
    history: tuple[HistoryEntry, ...] = ()
    left_out: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        """The run's number, method and any non-default objective, for display."""
        entry = METHOD_ENTRIES[self.plan.method]
        description = entry.title.lower()
        if self.plan.objective:
            description = f"{entry.short_title or description} ({self.plan.objective})"
        return f"Run {self.number}: {description}" + ("" if self.finished else ", unfinished")

    @property
    def notes(self) -> list[str]:
        """What the user should know about how the run was initialised."""
        if not self.shares_orientation:
            return []
        return ["Most shapes were stored in one orientation, so the first alignment used it where shape was ambiguous."]


@dataclass(frozen=True, eq=False)
class Correspondence:
    """Corresponding points on every shape.

    Attributes
    ----------
    run : Run
        The run that found them.
    sampling : Sampling
        The points' cells, and their coordinates on the domain.
    points : ndarray of shape (shapes, points, dim)
        The points, in each shape's own coordinates.
    bits : float
        The description length.
    warnings : tuple of str
        Problems that the user should inspect.
    present : ndarray of bool of shape (shapes, points), or None
        False where a point was not found and is imputed. None if the method never imputes.
    """

    has_cells: ClassVar[bool] = True
    """Whether segments or triangles connect the points."""

    run: Run
    sampling: Sampling
    points: Array
    bits: float
    warnings: tuple[str, ...] = ()
    present: Array | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """The subjects, in the order of `points`."""
        return self.run.plan.names

    @property
    def cells(self) -> Array:
        """The point indices of each segment or triangle, of shape (cells, dim)."""
        return self.sampling.cells

    @property
    def reference_index(self) -> int:
        """The index of the reference subject in `names`."""
        return self.names.index(self.run.reference)


@dataclass(frozen=True, eq=False, kw_only=True)
class SparseCorrespondence(Correspondence):
    """Landmarks without connectivity. Any that the user placed come last.

    Attributes
    ----------
    state : tuple of ndarray
        The state of the search, from `LearnerState.to_arrays`.
    """

    has_cells: ClassVar[bool] = False

    present: Array
    state: tuple[Array, ...]

    @property
    def names(self) -> tuple[str, ...]:
        """The subjects that were not rejected as outliers, in the order of `points`."""
        return tuple(name for name in self.run.plan.names if name not in self.run.left_out)

    @property
    def all_points(self) -> Array:
        """Every landmark of the search, of shape (shapes, landmarks, dim). There may be more than were requested."""
        return np.asarray(self.state[0][np.isin(self.run.plan.names, self.names)])

    def transfer_points(self, source: int, points: Array, targets: list[int] | slice = slice(None)) -> Array:
        """Map points from one shape to others, by piecewise-affine interpolation.

        Parameters
        ----------
        source : int
            The index of the shape that the points lie on.
        points : ndarray of shape (points, dim)
        targets : list of int or slice
            The indices of the shapes to map them to.

        Returns
        -------
        ndarray of shape (targets, points, dim)
        """
        from shapelearn.sparse.piecewise_affine import PiecewiseAffineWarp

        landmarks = self.all_points
        return PiecewiseAffineWarp(landmarks[source]).transfer_points(points, landmarks[targets])
