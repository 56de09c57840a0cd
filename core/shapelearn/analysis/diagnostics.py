"""Rank a study's subjects by outlier score."""

from dataclasses import dataclass, field

import numpy as np

from shapelearn.analysis.result import AnalysisResult
from shapelearn.compute.threads import map_with_progress, using_threads
from shapelearn.errors import format_truncated_list
from shapelearn.stats.diagnostics import (
    OUTLIER_SCORE_THRESHOLD,
    Checks,
    compute_distortions,
    compute_leave_one_out_errors,
    compute_max_distances,
    compute_score_floors,
)
from shapelearn.stats.tables import ResultTable
from shapelearn.study.state.result import Result
from shapelearn.study.study import Study


@dataclass(frozen=True, eq=False)
class CheckResult(Checks, AnalysisResult):
    """Measures of how well a model fits each of its subjects. Distances are in the data's units.

    Attributes
    ----------
    names : tuple of str
        The subjects, in the order of the arrays.
    suspicion : (subjects,) ndarray
        The outlier score, which combines all the measures.
    shape_to_model, model_to_shape : (subjects,) ndarray
        The largest distance in each direction between a shape and the mesh of its corresponded points.
    distortion : (subjects,) ndarray
        The root-mean-square log stretch of the edges from the mean shape, with overall size removed.
    leave_one_out : (subjects,) ndarray
        The root-mean-square distance to the best fit by a model of the other subjects.
    imputed : (subjects,) ndarray or None
        For a sparse model, the fraction of imputed landmarks. The two largest distances are then NaN.
    """

    names: tuple[str, ...] = field(kw_only=True)

    @property
    def title(self) -> str:
        return "Outlier scores"

    @property
    def findings(self) -> tuple[str, ...]:
        scores = self.suspicion
        flagged = [self.names[index] for index in np.argsort(-scores) if scores[index] > OUTLIER_SCORE_THRESHOLD]
        if not flagged:
            return (f"No subject has an outlier score above {OUTLIER_SCORE_THRESHOLD:g}.",)
        return (f"Subjects with an outlier score above {OUTLIER_SCORE_THRESHOLD:g}: {format_truncated_list(flagged)}.",)

    def tables(self) -> dict[str, ResultTable]:
        """Return each subject's outlier score and measures."""
        columns: dict[str, object] = {"name": self.names, "outlier_score": self.suspicion}
        if self.imputed is None:
            columns |= {"shape_to_model": self.shape_to_model, "model_to_shape": self.model_to_shape}
        else:
            columns["imputed"] = self.imputed
        columns |= {"distortion": self.distortion, "leave_one_out": self.leave_one_out}
        return {"checks": ResultTable.from_columns(columns)}

    def build_summary_tables(self) -> dict[str, ResultTable]:
        return {"Subjects": self.tables()["checks"]}

    def to_json(self) -> dict[str, object]:
        return {"subjects": self.tables()["checks"].to_records(), "notes": list(self.notes)}

    def build_methods_text(self) -> str:
        first_measures = "largest distances to and from the model" if self.imputed is None else "imputed fraction"
        return (
            f"Each subject's {first_measures}, distortion and leave-one-out error were expressed on a log scale in "
            "robust standard deviations above the median. The outlier score is the norm of the positive values."
        )


@using_threads(None)
def check(study: Study, result: Result | None = None) -> CheckResult:
    """Measure how well a model fits each of its subjects, to identify those to inspect.

    Parameters
    ----------
    study : Study
        The study of the model.
    result : Result, optional
        The model to check. By default, the study's current model.

    Returns
    -------
    CheckResult
        The measures, in the order of ``result.names``.
    """
    result = result or study.result()
    model, names = result.model, result.names
    distortions = compute_distortions(result.aligned(), model)
    errors, floors = compute_leave_one_out_errors(result.scores, model), compute_score_floors(model)
    if imputed_fractions := list(result.imputed_shares.values()):
        unknown = np.full(len(names), np.nan)
        return CheckResult(unknown, unknown, distortions, errors, floors, np.array(imputed_fractions), names=names)
    shapes = [study.get_run_subjects(result.run)[name].shape for name in names]

    def measure_subject(index: int) -> tuple[float, float]:
        return compute_max_distances(shapes[index], result.points[index], model.cells)

    shape_to_model, model_to_shape = np.array(map_with_progress("Checking", measure_subject, range(len(shapes)))).T
    return CheckResult(shape_to_model, model_to_shape, distortions, errors, floors, names=names)
