"""The result of a group comparison, a regression or an asymmetry test."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from shapelearn.analysis.figures import (
    ClassificationPlot,
    MapGrid,
    MapScale,
    PointMap,
    ReportFigure,
    ScatterPlot,
    ShapeGrid,
)
from shapelearn.analysis.result import AnalysisResult
from shapelearn.stats.asymmetry import Asymmetry
from shapelearn.stats.bootstrap import ModelComparison
from shapelearn.stats.cross_validation import describe_folds, is_leave_one_out
from shapelearn.stats.design import Design
from shapelearn.stats.discriminant import Discrimination
from shapelearn.stats.effects import ALPHA, Effect
from shapelearn.stats.pairwise import PairwiseTests
from shapelearn.stats.tables import ResultTable

_REFERENCES = {
    "Benjamini and Hochberg 1995": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical "
    "and powerful approach to multiple testing. Journal of the Royal Statistical Society B 57(1), 289–300.",
    "Hemerik et al. 2020": "Hemerik J, Goeman JJ, Finos L (2020). Robust testing in generalized linear models by sign "
    "flipping score contributions. Journal of the Royal Statistical Society B 82(3), 841–864.",
    "Holm 1979": "Holm S (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of "
    "Statistics 6(2), 65–70.",
    "Nichols and Holmes 2002": "Nichols TE, Holmes AP (2002). Nonparametric permutation tests for functional "
    "neuroimaging: a primer with examples. Human Brain Mapping 15(1), 1–25.",
    "Phipson and Smyth 2010": "Phipson B, Smyth GK (2010). Permutation p-values should never be zero: calculating "
    "exact p-values when permutations are randomly drawn. Statistical Applications in Genetics and Molecular Biology "
    "9(1), article 39.",
}
_MODEL_COMPARISON_KEYS = ("this_model", "other_model", "difference", "low_95", "high_95")


@dataclass(frozen=True, eq=False)
class Comparison(AnalysisResult):
    """The tests of how shape depends on groups or on a continuous predictor.

    Attributes
    ----------
    effect : Effect
        The estimated effect, the whole-shape test, and the maps, each of shape (points,).
    discrimination : Discrimination or None
        The leave-one-out classification, if there are two groups.
    model_comparison : ModelComparison or None
        The bootstrap comparison with the model `against`, if one was given.
    asymmetry : Asymmetry or None
        The difference between each subject's sides, in a result of `asymmetry`.
    pairwise : PairwiseTests or None
        The test of each pair of groups, if there are three to eight.
    unmatched_rows : tuple of str
        The rows of `table` that match no shape. They may name other people, so no table or report contains them.
    notes : tuple of str
        The number of unmatched rows, the excluded shapes, and how the columns were encoded.
    """

    effect: Effect
    discrimination: Discrimination | None = None
    model_comparison: ModelComparison | None = None
    asymmetry: Asymmetry | None = None
    pairwise: PairwiseTests | None = None
    unmatched_rows: tuple[str, ...] = ()
    references: ClassVar[Mapping[str, str]] = _REFERENCES

    @property
    def design(self) -> Design:
        """The linear model that was tested."""
        return self.effect.design

    @property
    def p_value(self) -> float:
        """The p-value of the sign-flip test of the whole shape, which is the one to report."""
        return self.effect.test.p_value

    @property
    def title(self) -> str:
        return f"Shape {self._describe_tested_column()}"

    @property
    def label(self) -> str:
        options, clauses = self.design.options, [self._describe_tested_column()]
        if options.all_covariates:
            clauses.append(f"adjusted for {', '.join(options.all_covariates)}")
        if options.subject:
            clauses.append(f"subjects by {options.subject}")
        if self.model_comparison:
            clauses.append(f"compared with {self.model_comparison.titles[1]}")
        if self.asymmetry:
            clauses.append("asymmetry")
        text = ", ".join(clauses)
        return text[0].upper() + text[1:]

    @property
    def findings(self) -> tuple[str, ...]:
        sentences = [_describe_shape_test(self.effect), _describe_significant_region(self.effect)]
        if self.pairwise:
            sentences.append(_describe_pairwise_tests(self.pairwise))
        if self.discrimination:
            sentences.append(_describe_classification(self.discrimination))
        if self.model_comparison:
            sentences.append(_describe_model_comparison(self.model_comparison))
        if self.asymmetry:
            sentences.append(f"Mean asymmetry between a subject's two sides: {self.asymmetry.by_subject.mean():.3g}.")
        return tuple(sentences)

    def build_summary(self) -> dict[str, object]:
        """Return the scalar statistics, by their keys in the JSON and in ``summary.csv``."""
        design, effect, test = self.design, self.effect, self.effect.test
        summary: dict[str, object] = {
            "by": design.options.by,
            "subjects": design.subject_count,
            "paired": design.paired,
            "permutations": design.options.permutations,
            "p_value": test.p_value,
            "pillai": test.pillai,
            "modes": test.modes,
            "share_held": test.share_held,
            "share_explained": test.share_explained,
            "share_significant_fwe": effect.compute_significant_fraction(effect.points.family_wise),
            "share_significant_fdr": effect.compute_significant_fraction(effect.points.false_discovery),
        }
        if discrimination := self.discrimination:
            summary |= {
                "accuracy": discrimination.accuracy,
                "balanced_accuracy": discrimination.balanced_accuracy,
                "roc_area": discrimination.roc_area,
                "t": discrimination.t,
                "discrimination_p_value": discrimination.p_value,
            }
        if self.asymmetry:
            summary["mean_asymmetry"] = float(self.asymmetry.by_subject.mean())
        return summary

    def tables(self) -> dict[str, ResultTable]:
        """Return the summary, the notes, and the tables of the effect and of each further test."""
        tables = {
            "summary": ResultTable(("figure", "value"), tuple(self.build_summary().items())),
            "notes": ResultTable.from_columns({"note": self.notes}),
        }
        for component in (self.effect, self.discrimination, self.model_comparison, self.asymmetry, self.pairwise):
            if component:
                tables |= component.tables()
        return tables

    def to_json(self) -> dict[str, object]:
        data = self.build_summary() | {"groups": self.design.counts, "left_out": dict(self.design.left_out)}
        if self.pairwise:
            data["pairwise"] = self.pairwise.tables()["pairwise"].to_records()
        if self.model_comparison:
            data["against"] = {
                statistic: dict(zip(_MODEL_COMPARISON_KEYS, values, strict=True))
                for statistic, *values in self.model_comparison.tables()["models"].rows
            }
        return data | {"notes": list(self.notes)}

    def build_methods_text(self) -> str:
        test = self.effect.test
        sentences = [
            _describe_design(self.design),
            f"Tests used {self.design.options.permutations:,} random sign flips of whole subjects' residuals under the "
            "null model, each standardised by its variance, which allows unequal variances (after Hemerik et al. "
            "2020). The observed data counted as one flip (Phipson and Smyth 2010). The whole shape was tested by the "
            f"standardised effect summed over the first 1, 2, 4, … of {test.modes} principal modes, which explained "
            f"{test.share_held:.0%} of the variance; the smallest of these p-values was calibrated on the same flips. "
            "Displacement along the mean's normal was tested at each point, corrected by the maximum statistic "
            "(Nichols and Holmes 2002) and by the false discovery rate (Benjamini and Hochberg 1995).",
        ]
        if self.pairwise:
            sentences.append("The whole shape was tested for each pair of groups, corrected for all pairs (Holm 1979).")
        if self.discrimination:
            sentences.append(
                "Fisher's discriminant (Davies 2002, §13.2) was cross-validated with "
                f"{describe_folds(self.design.subject_count)}, refitting the modes and the discriminant, and was "
                "tested by refitting the discriminants under the same sign flips."
            )
        if self.model_comparison:
            replicate_count = len(self.model_comparison.differences)
            sentences.append(f"The two models were compared on {replicate_count:,} paired resamples of the subjects.")
        return " ".join(sentences)

    def build_figures(self) -> list[ReportFigure]:
        effect = self.effect
        figures = [*_build_effect_figures(effect), *_build_map_figures(effect)]
        if self.discrimination:
            figures += _build_discriminant_figures(self.discrimination, effect)
        if self.asymmetry:
            caption = "The root-mean-square normal displacement between a subject's two sides."
            asymmetry_map = PointMap("Asymmetry", self.asymmetry.by_point, MapScale.POSITIVE)
            figures.append(MapGrid(caption, [asymmetry_map], effect.mean, effect.cells))
        return figures

    def _describe_tested_column(self) -> str:
        design = self.design
        if not design.levels:
            return f"against {design.options.by}"
        groups = [f"{level} ({count})" for level, count in design.counts.items()]
        listing = " against ".join(groups[::-1]) if len(groups) == 2 else ", ".join(groups)
        return f"by {design.options.by}: {listing}"


def _format_p_value(p_value: float, permutations: int) -> str:
    """Return `p_value` to three significant digits, so that 0.0504 does not read as 0.05."""
    is_minimum = p_value * (permutations + 1) < 1.5
    return f"p = {p_value:.3g} (the minimum possible)" if is_minimum else f"p = {p_value:.3g}"


def _describe_design(design: Design) -> str:
    if design.levels:
        text = f"The groups {', '.join(design.levels)} were compared"
    else:
        text = f"Shape was regressed on {design.options.by}"
    text += f" in {design.subject_count} subjects"
    if design.paired:
        text += ", within subjects"
    if design.covariates.size:
        text += f", adjusting for {', '.join(design.options.all_covariates)}"
    has_repeats = (design.averaging_matrix > 0).sum() > len(design.names)
    return f"{text}. Repeated shapes of a subject were averaged." if has_repeats else f"{text}."


def _describe_shape_test(effect: Effect) -> str:
    design, test, permutations = effect.design, effect.test, effect.design.options.permutations
    variance = "within-subject variance" if design.paired else "variance"
    if design.covariates.size:
        variance += " after adjustment for the covariates"
    return (
        f"Whole shape: {_format_p_value(test.p_value, permutations)} with {permutations:,} sign flips "
        f"({design.subject_count} subjects, {test.modes} modes). "
        f"The effect explains {test.share_explained:.1%} of the {variance}."
    )


def _describe_significant_region(effect: Effect) -> str:
    family_wise = effect.compute_significant_fraction(effect.points.family_wise)
    false_discovery = effect.compute_significant_fraction(effect.points.false_discovery)
    if not family_wise and not false_discovery:
        return f"No significant region at a family-wise error rate or a false discovery rate of {ALPHA:.0%}."
    return (
        f"Significant region: {family_wise:.0%} of the shape at a family-wise error rate of {ALPHA:.0%}, and "
        f"{false_discovery:.0%} at a false discovery rate of {ALPHA:.0%}."
    )


def _describe_pairwise_tests(tests: PairwiseTests) -> str:
    pairs = zip(tests.pairs, tests.adjusted_p_values, strict=True)
    listing = "; ".join(f"{second} against {first}, p = {p_value:.3g}" for (first, second), p_value in pairs)
    return f"Pairs of groups, with Holm's correction: {listing}."


def _describe_classification(discrimination: Discrimination) -> str:
    design = discrimination.design
    scheme = "Leave-one-out" if is_leave_one_out(design.subject_count) else "Cross-validated"
    return (
        f"{scheme} classification: accuracy {discrimination.accuracy:.1%} (balanced "
        f"{discrimination.balanced_accuracy:.1%}), ROC area {discrimination.roc_area:.3f}, t = {discrimination.t:.2f}; "
        f"by sign flips, {_format_p_value(discrimination.p_value, design.options.permutations)}."
    )


def _describe_model_comparison(comparison: ModelComparison) -> str:
    t_difference, area_difference = comparison.observed[0] - comparison.observed[1]
    (t_low, t_high), (area_low, area_high) = comparison.intervals
    return (
        f"Compared with {comparison.titles[1]}: t differs by {t_difference:+.2f} (95% interval {t_low:+.2f} to "
        f"{t_high:+.2f}) and ROC area by {area_difference:+.3f} ({area_low:+.3f} to {area_high:+.3f})."
    )


def _build_effect_figures(effect: Effect) -> list[ReportFigure]:
    """Return the group means or, for a regression, the predicted shapes and a scatter plot."""
    design = effect.design
    if design.levels:
        caption = "The mean shape of each group, adjusted for any covariates."
        return [ShapeGrid.from_shapes(caption, list(effect.group_means.items()), effect.mean, effect.cells)]
    predictor = design.options.by
    shapes = [(f"{predictor} = {value:.4g}", effect.shape(value)) for value in np.linspace(*effect.span, 3)]
    caption = "Each subject's projection on the fitted change. It is not cross-validated, so some trend is by chance."
    return [
        ShapeGrid("The predicted shape.", [shapes], effect.mean, effect.cells),
        ScatterPlot(caption, design.tested[:, 0], effect.positions[:, 0], predictor, "Projection on the fitted change"),
    ]


def _build_map_figures(effect: Effect) -> list[ReportFigure]:
    """Return the maps of each contrast, and the p-value maps. With one contrast, they share a figure."""
    p_value_maps = [
        PointMap("p, family-wise", effect.points.family_wise, MapScale.P_VALUE),
        PointMap("p, false discovery rate", effect.points.false_discovery, MapScale.P_VALUE),
    ]
    views = " The rows show opposite views." if effect.mean.shape[1] == 3 else ""
    p_value_key = f"Grey is p > {ALPHA}.{views}"
    figures: list[ReportFigure] = []
    for contrast, displacements, sizes in zip(effect.contrasts, effect.displacements, effect.effect_sizes, strict=True):
        maps = [
            PointMap("Normal displacement", displacements, MapScale.SIGNED),
            PointMap("Effect size", sizes, MapScale.SIGNED),
        ]
        caption = f"Normal displacement, {contrast}: red is outward and blue inward."
        if len(effect.contrasts) == 1:
            return [MapGrid(f"{caption} {p_value_key}", maps + p_value_maps, effect.mean, effect.cells)]
        figures.append(MapGrid(caption + views, maps, effect.mean, effect.cells))
    caption = f"Pointwise tests of any difference between the groups. {p_value_key}"
    return [*figures, MapGrid(caption, p_value_maps, effect.mean, effect.cells)]


def _build_discriminant_figures(discrimination: Discrimination, effect: Effect) -> list[ReportFigure]:
    design, (minimum, maximum) = discrimination.design, discrimination.span
    shapes = [
        (f"Towards {design.levels[0]}", discrimination.shape(minimum)),
        ("Mean", discrimination.mean),
        (f"Towards {design.levels[1]}", discrimination.shape(maximum)),
    ]
    projection_plot = ClassificationPlot(
        "Each subject's projection on the discriminant of the other subjects. Bars are group means.",
        discrimination.projections,
        design.groups,
        design.levels,
        discrimination.roc,
        discrimination.roc_area,
    )
    caption = "The discriminant mode, over the range of the subjects' projections."
    return [projection_plot, ShapeGrid(caption, [shapes], effect.mean, effect.cells)]
