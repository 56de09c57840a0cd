"""The displacement of the points from the optimiser's start."""

from dataclasses import dataclass

import numpy as np

from shapelearn.analysis.result import AnalysisResult
from shapelearn.compute.threads import using_threads
from shapelearn.errors import ShapelearnError
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import compute_point_weights
from shapelearn.stats.tables import ResultTable
from shapelearn.study.state.run import Run
from shapelearn.study.study import Study


@dataclass(frozen=True, eq=False)
class Movement(AnalysisResult):
    """How far optimisation moved each point (Davies 2002, fig. 12.10), in each shape's own coordinates.

    Reparameterising all shapes alike changes no correspondence, so the reference's points count as fixed.

    Attributes
    ----------
    names : tuple of str
        The shapes, in the order of the arrays.
    before, after : (shapes, points, dim) ndarray
        The points at the start and at the end of the run.
    mean : float
        The distance, averaged over the length or area of every shape but the reference.
    """

    names: tuple[str, ...]
    before: Array
    after: Array
    mean: float

    @property
    def distances(self) -> Array:
        """(shapes, points): the distance that each point moved."""
        return np.asarray(np.linalg.norm(self.after - self.before, axis=2))

    @property
    def title(self) -> str:
        return "Point displacement"

    @property
    def findings(self) -> tuple[str, ...]:
        return (str(self),)

    def __str__(self) -> str:
        return f"The points moved {self.mean:.3g} from their start on average, and {self.distances.max():.3g} at most."

    def tables(self) -> dict[str, ResultTable]:
        """Return each shape's median and maximum distance."""
        distances = self.distances
        columns = {"name": self.names, "median": np.median(distances, axis=1), "maximum": distances.max(axis=1)}
        return {"displacement": ResultTable.from_columns(columns)}

    def to_json(self) -> dict[str, object]:
        return {"mean": self.mean, "maximum": float(self.distances.max()), "notes": list(self.notes)}

    def build_methods_text(self) -> str:
        return (
            "The displacement of each point from the optimiser's start was measured with the reference's points fixed "
            "(Davies 2002, fig. 12.10)."
        )


@using_threads(None)
def movement(study: Study, run: Run | None = None) -> Movement:
    """Measure how far the optimiser moved the points from their start.

    Parameters
    ----------
    study : Study
        The study of the run.
    run : Run, optional
        A run of an optimiser. By default, that of the current model.

    Returns
    -------
    Movement
    """
    correspondence = study.result(run).correspondence
    if not study.get_method(correspondence.run).is_optimiser:
        raise ShapelearnError("Only an optimiser has a start that its points move from.")
    problem, reference = study.preprocessing.build_problem(correspondence.run.plan), correspondence.reference_index
    domain, start, final_coords = (
        problem.domain,
        study.build_start_sampling(problem),
        correspondence.sampling.domain_coords,
    )
    barycentric_points = domain.locate_in_cells(start, reference, final_coords[reference])
    before = domain.compute_points(domain.interpolate_coords(start, barycentric_points))
    after = domain.compute_points(final_coords)
    total = sum(
        distances @ compute_point_weights(points, correspondence.cells)
        for distances, points in zip(np.linalg.norm(after - before, axis=2), after, strict=True)
    )
    return Movement(correspondence.names, before, after, float(total) / max(len(after) - 1, 1))
