"""Measure the quality of a study's model, and of baseline models of the same shapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shapelearn.analysis.baselines import BaselineSource, find_common_names, prepare_for_comparison, resolve_baseline
from shapelearn.analysis.figures import CurvePanel, CurvePlot, ErrorCurve, ReportFigure
from shapelearn.analysis.ground_truth import compute_landmark_errors
from shapelearn.analysis.result import AnalysisResult, format_count
from shapelearn.analysis.validation import validate_mode_count
from shapelearn.compute.threads import using_threads
from shapelearn.errors import InvalidParameterError, ShapelearnError
from shapelearn.stats.cross_validation import describe_folds
from shapelearn.stats.design_builder import get_known_values
from shapelearn.stats.evaluation import ModelQuality, compute_quality_curves
from shapelearn.stats.hypothesis_options import validate_seed
from shapelearn.stats.tables import ResultTable
from shapelearn.study.study import Study

MAX_SAMPLE_COUNT = 200_000
MEASURE_TITLES = {
    "generalisation": "Generalisation",
    "specificity": "Specificity",
    "compactness": "Compactness",
    "surface_generalisation": "Surface generalisation",
    "surface_specificity": "Surface specificity",
}
_MEASURES_BY_CAPTION = {
    "Measured between corresponding points. Bands are one standard error either side.": (
        "generalisation",
        "specificity",
        "compactness",
    ),
    "Measured from the model's points to the true shapes, which ignores tangential errors.": (
        "surface_generalisation",
        "surface_specificity",
    ),
}
_CURVE_HEADER = ("model", "modes", "value", "error", "square", "square_error")


@dataclass(frozen=True, eq=False)
class Evaluation(AnalysisResult):
    """The quality measures of one or more models of the same shapes. Lower is better in all.

    Attributes
    ----------
    names : tuple of str
        The shapes that all the models have.
    models : tuple of ModelQuality
        The current model, then the baselines. Each has `curves`, by measure, and a `landmark_error`.
    samples : int
        The number of random shapes for specificity.
    uniform : bool
        Whether their scores were uniform over the training range, and not Gaussian.
    subject : str or None
        The column that identified the individual of each shape.
    subject_count : int
        The number of individuals.
    """

    names: tuple[str, ...]
    models: tuple[ModelQuality, ...]
    samples: int
    uniform: bool
    subject: str | None
    subject_count: int

    @property
    def title(self) -> str:
        return "Model quality"

    @property
    def label(self) -> str:
        return f"Quality of {format_count(len(self.models), 'model')}"

    @property
    def findings(self) -> tuple[str, ...]:
        return (
            "Lower is better. The measures compare models of the same shapes, and cannot be compared across data sets. "
            "Only landmark error measures anatomical correspondence.",
        )

    def summary(self, modes: int = 10) -> ResultTable:
        """Return one row of measures for each model.

        Parameters
        ----------
        modes : int
            The row is for the largest number of modes, up to this, at which every measure was computed.

        Returns
        -------
        ResultTable
        """
        common_counts = list(self.models[0].curves.values())[-1].modes
        mode_count = int(common_counts[common_counts <= max(modes, 1)].max())
        return ResultTable.from_records(
            [
                {"model": model.title, "points": model.point_count, "modes": mode_count}
                | {key: float(curve.values[curve.modes == mode_count][0]) for key, curve in model.curves.items()}
                | {"landmark_error": model.mean_landmark_error}
                for model in self.models
            ]
        )

    def tables(self) -> dict[str, ResultTable]:
        """Return the summary, each measure's curves, and the error of each landmark on each shape."""
        tables = {"quality": self.summary()}
        for key in self.models[0].curves:
            rows: list[tuple[object, ...]] = []
            for model in self.models:
                curve = model.curves[key]
                columns = curve.modes, curve.values, curve.errors, curve.squares, curve.square_errors
                rows += [(model.title, *row) for row in zip(*(column.tolist() for column in columns), strict=True)]
            tables[key] = ResultTable(_CURVE_HEADER, tuple(rows))
        landmark_rows = tuple(
            (model.title, name, landmark, distance)
            for model in self.models
            if model.landmark_error
            for name, distances in zip(self.names, model.landmark_error.distances.tolist(), strict=True)
            for landmark, distance in zip(model.landmark_error.landmarks, distances, strict=True)
            if np.isfinite(distance)
        )
        if landmark_rows:
            tables["landmark_error"] = ResultTable(("model", "name", "landmark", "error"), landmark_rows)
        return tables

    def build_summary_tables(self) -> dict[str, ResultTable]:
        return {"Summary": self.summary()}

    def to_json(self) -> dict[str, object]:
        models = [
            {"title": model.title, "points": model.point_count, "landmark_error": model.mean_landmark_error}
            | {
                key: {"modes": curve.modes.tolist(), "values": curve.values.tolist(), "errors": curve.errors.tolist()}
                for key, curve in model.curves.items()
            }
            for model in self.models
        ]
        return {"shapes": len(self.names), "models": models, "notes": list(self.notes)}

    def build_methods_text(self) -> str:
        distribution = "uniformly over the training range" if self.uniform else "from the model's Gaussian"
        folds = describe_folds(self.subject_count, "subject" if self.subject else "shape")
        return (
            f"Generalisation ({folds}, with the correspondence and alignment of the whole cohort), specificity "
            f"({self.samples:,} shapes drawn {distribution}) and compactness were measured with their standard errors "
            "(Davies 2002, §5.3), the first two as root-mean-square distances."
        )

    def build_figures(self) -> list[ReportFigure]:
        legend = [model.title for model in self.models]
        return [
            CurvePlot(caption, [self._build_panel(measure) for measure in measures], legend)
            for caption, measures in _MEASURES_BY_CAPTION.items()
            if measures[0] in self.models[0].curves
        ]

    def _build_panel(self, measure: str) -> CurvePanel:
        curves = [model.curves[measure] for model in self.models]
        y_label = "RMS distance" if curves[0].is_distance else "Variance"
        error_curves = [ErrorCurve(curve.modes, curve.values, curve.errors) for curve in curves]
        return CurvePanel(MEASURE_TITLES[measure], "Modes", y_label, error_curves)


@using_threads(None)
def evaluate(
    study: Study,
    against: Sequence[BaselineSource] = (),
    *,
    modes: int | None = None,
    samples: int = 10_000,
    uniform: bool = False,
    surface: bool = True,
    landmarks: str | Path | None = None,
    subject: str | None = None,
    table: str | Path | None = None,
    seed: int = 0,
) -> Evaluation:
    """Measure the generalisation, specificity, compactness and landmark error of the current model and of baselines.

    Parameters
    ----------
    study : Study
        A study whose model is up to date.
    against : sequence of str, int, Path, Run or Result
        The baselines: a method such as "equal", a run or its number, or a directory of particles. All the models are
        evaluated on the shapes that they have in common.
    modes : int, optional
        The largest number of modes in the curves. By default, all.
    samples : int
        The number of random shapes for specificity.
    uniform : bool
        Draw random scores uniformly over the training range, and not from the model's Gaussian.
    surface : bool
        Also measure generalisation and specificity by the distance to the true shapes.
    landmarks : str or Path, optional
        A directory of true landmarks, as ``<name>.csv``. By default, the landmarks placed in the study.
    subject : str, optional
        The column that identifies the individual of each shape. An individual's shapes are held out together.
    table : str or Path, optional
        A CSV or Excel table that supplies the column `subject`.
    seed : int
        The seed of the random shapes.

    Returns
    -------
    Evaluation
    """
    if not 2 <= samples <= MAX_SAMPLE_COUNT:
        raise InvalidParameterError("samples", samples, expected=f"an integer from 2 to {MAX_SAMPLE_COUNT}")
    validate_mode_count(modes)
    validate_seed(seed)
    sources = [study.result(), *([against] if isinstance(against, str) else against)]
    requested = [resolve_baseline(study, source) for source in sources]
    baselines = list({baseline.run or baseline: baseline for baseline in requested}.values())
    names, absent_names = find_common_names(baselines)
    notes = []
    if len(baselines) < len(requested):
        notes.append("A run that was named twice, or is the current model, is scored once.")
    if unmodelled_names := [name for name in study.names if name not in baselines[0].names]:
        notes.append(f"Left out, excluded or unusable ({len(unmodelled_names)}): {', '.join(unmodelled_names)}.")
    if absent_names:
        listing = ", ".join(absent_names)
        notes.append(f"Every model is scored without the {len(absent_names)} shapes that one lacks: {listing}.")
    subjects = np.arange(len(names))
    if subject:
        subject_by_name = get_known_values(study.columns.merge_table(table)[0] if table else study.columns.all, subject)
        if unassigned := [name for name in names if name not in subject_by_name]:
            notes.append(
                f"Shapes with no {subject}, each taken as its own ({len(unassigned)}): {', '.join(unassigned)}."
            )
        # The prefixes keep a shape's name distinct from an equal value of the column.
        keys = [f"={subject_by_name[name]}" if name in subject_by_name else f"?{name}" for name in names]
        subjects = np.unique(keys, return_inverse=True)[1]
    subject_count = len(set(subjects))
    if subject_count < 3:
        raise ShapelearnError(f"Evaluating a model needs three or more subjects, and there are {subject_count}.")
    max_count = min(len(names) - np.bincount(subjects).max() - 1, *(baseline.points[0].size for baseline in baselines))
    mode_count = int(min(max_count, modes or max_count))
    errors, landmark_notes = compute_landmark_errors(study, baselines, names, landmarks)
    models = []
    for baseline, error in zip(baselines, errors, strict=True):
        points, shapes = prepare_for_comparison(study, baseline, names)
        curves = compute_quality_curves(
            points, shapes, subjects, study.removes_size, mode_count, samples, seed, uniform, surface
        )
        models.append(ModelQuality(baseline.title, points.shape[1], curves, error))
    return Evaluation(names, tuple(models), samples, uniform, subject, subject_count, notes=(*notes, *landmark_notes))
