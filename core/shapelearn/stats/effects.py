"""The effect of groups or of a continuous predictor on shape, globally and at each point."""

from dataclasses import dataclass

import numpy as np

from shapelearn.model import ShapeModel
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import compute_point_normals
from shapelearn.stats.design import Design
from shapelearn.stats.permutation import PointTests, ShapeTest, run_point_tests, run_whole_shape_test
from shapelearn.stats.tables import FrozenResult, ResultTable, build_coordinate_columns
from shapelearn.stats.tangent_space import project_displacements, project_scores

ALPHA = 0.05


@dataclass(frozen=True, eq=False)
class Effect(FrozenResult):
    """An estimated effect and its tests, in the model's frame.

    A contrast is one group minus the baseline, or one unit of the predictor.
    """

    design: Design
    test: ShapeTest
    mean: Array
    """The mean of the subjects analysed (points, dim), on which the maps are drawn."""
    cells: Array
    weights: Array
    changes: Array
    """(contrasts, points, dim), with the covariates held fixed."""
    displacements: Array
    """(contrasts, points): the change along the mean's normal. Positive is outward."""
    effect_sizes: Array
    """(contrasts, points): displacement over the residual standard deviation. See docs/analysis.md for each design."""
    points: PointTests
    positions: Array
    """(rows, contrasts): each row's adjusted shape, as a distance along each contrast's change."""

    @property
    def contrasts(self) -> tuple[str, ...]:
        """The title of each contrast."""
        levels = self.design.levels
        return tuple(f"{level} − {levels[0]}" for level in levels[1:]) or (f"per unit of {self.design.options.by}",)

    @property
    def span(self) -> tuple[float, float]:
        """The range of the predictor, or (0, 1) from the baseline to another group."""
        return float(self.design.tested.min()), float(self.design.tested.max())

    def shape(self, value: float, contrast: int = 0) -> Array:
        """Return the points (points, dim) predicted at `value` of `contrast`, with the covariates at their means."""
        offsets = value * np.eye(len(self.changes))[contrast] - self.design.tested.mean(axis=0)
        return np.asarray(self.mean + np.tensordot(offsets, self.changes, 1))

    @property
    def group_means(self) -> dict[str, Array]:
        """Each group's mean shape (points, dim), adjusted for the covariates. Empty for a regression."""
        levels = enumerate(self.design.levels)
        return {level: self.shape(float(index > 0), max(index - 1, 0)) for index, level in levels}

    def compute_significant_fraction(self, p_values: Array) -> float:
        """Return the fraction of the length or area where `p_values` (points,) are at most `ALPHA`."""
        return float(self.weights @ (p_values <= ALPHA))

    def tables(self) -> dict[str, ResultTable]:
        """Return the maps, the predicted shapes, the subjects' positions and the excluded shapes."""
        design, tests = self.design, self.points
        maps = {"point": np.arange(len(self.mean)), **build_coordinate_columns(self.mean)}
        for contrast, displacement, effect_size in zip(
            self.contrasts, self.displacements, self.effect_sizes, strict=True
        ):
            maps |= {f"displacement ({contrast})": displacement, f"effect size ({contrast})": effect_size}
        maps |= {"F": tests.f, "p": tests.uncorrected, "p_fwe": tests.family_wise, "p_fdr": tests.false_discovery}
        shapes = self.group_means or {f"at {value:g}": self.shape(value) for value in self.span}
        values = [design.levels[group] for group in design.groups] if design.levels else design.tested[:, 0]
        position_columns = {
            f"position ({title})": column for title, column in zip(self.contrasts, self.positions.T, strict=True)
        }
        return {
            "maps": ResultTable.from_columns(maps),
            "shapes": ResultTable.from_columns(
                {
                    name: axis
                    for title, column in shapes.items()
                    for name, axis in build_coordinate_columns(column, f"{title} ").items()
                }
            ),
            "subjects": ResultTable.from_columns({"name": design.names, "value": values, **position_columns}),
            "left_out": ResultTable(("name", "reason"), design.left_out),
        }


def estimate_effect(design: Design, model: ShapeModel, scores: Array) -> Effect:
    """Fit and test `design` on the shapes that have these `scores` (shapes, modes) in `model`."""
    rows = design.average_to_rows(scores)
    test, mean = run_whole_shape_test(design, project_scores(model, rows)), model.shape(rows.mean(axis=0))
    normals = compute_point_normals(mean, model.cells)
    normal_offsets = rows @ (model.modes * normals).sum(axis=2)
    displacements, mode_coefficients = design.estimate_coefficients(normal_offsets), design.estimate_coefficients(rows)
    residuals = design.remove_covariates(normal_offsets) - design.remove_covariates(design.tested) @ displacements
    deviations = np.sqrt((residuals**2).sum(axis=0) / design.degrees_of_freedom) + 1e-300
    # A paired difference has twice the variance of one residual.
    effect_scale = (np.sqrt(0.5) if design.paired else 1.0) if design.levels else design.tested.std(ddof=1)
    directions = mode_coefficients / (np.linalg.norm(mode_coefficients, axis=1, keepdims=True) + 1e-300)
    score_residuals = design.remove_covariates(rows) - design.remove_covariates(design.tested) @ mode_coefficients
    positions = (score_residuals + (design.tested - design.tested.mean(axis=0)) @ mode_coefficients) @ directions.T
    changes, effect_sizes = np.tensordot(mode_coefficients, model.modes, 1), effect_scale * displacements / deviations
    tests = run_point_tests(design, project_displacements(model, rows, normal_offsets, normals))
    return Effect(
        design, test, mean, model.cells, model.weights, changes, displacements, effect_sizes, tests, positions
    )
