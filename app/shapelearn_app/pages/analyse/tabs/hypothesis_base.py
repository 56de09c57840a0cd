"""The base class of the Groups, Regression and Asymmetry tabs: the design's controls and the pointwise maps."""

from collections.abc import Callable
from enum import Enum, auto
from typing import ClassVar

import numpy as np

from shapelearn import AnalysisResult, ChoiceNeeded, Result
from shapelearn.frontend import (
    MAX_PERMUTATIONS,
    MIN_PERMUTATIONS,
    SIZE_COLUMN,
    Array,
    Comparison,
    Effect,
    HypothesisOptions,
    count_tested_shapes,
    find_column_title,
    get_known_values,
    get_method,
    is_mostly_numeric,
)
from shapelearn_app.pages.analyse import scenes
from shapelearn_app.pages.analyse.controls import CheckList, SpanSlider, create_seed_box, create_spin_box
from shapelearn_app.pages.analyse.outcome_cache import TaskRequest
from shapelearn_app.pages.analyse.result_text import ResultText
from shapelearn_app.pages.analyse.tabs.base import AnalysisTask
from shapelearn_app.state.steps import Step
from shapelearn_app.views.colours import ColourScale
from shapelearn_app.views.scene import MeshLayer, Panel, Scene, ViewFrame
from shapelearn_app.widgets.controls import ValueComboBox, create_button, create_label, create_row
from shapelearn_app.widgets.text import format_count


class EffectView(Enum):
    """What the scene shows of a comparison."""

    DISPLACEMENT = auto()
    EFFECT_SIZE = auto()
    FAMILY_WISE_P = auto()
    FALSE_DISCOVERY_P = auto()
    GROUP_MEANS = auto()
    ASYMMETRY = auto()
    SLIDER = auto()


MAP_VIEWS = {
    EffectView.DISPLACEMENT: "Normal displacement",
    EffectView.EFFECT_SIZE: "Effect size",
    EffectView.FAMILY_WISE_P: "p-value, family-wise",
    EffectView.FALSE_DISCOVERY_P: "p-value, false discovery rate",
}
_CONTRAST_VIEWS = (EffectView.DISPLACEMENT, EffectView.EFFECT_SIZE)
_VIEW_TOOLTIP = """Normal displacement: the difference along the mean's normal, outward (red) or inward (blue).
Effect size: the normal displacement divided by the standard deviation between subjects.
Family-wise p: controls the probability of a false positive anywhere on the shape. It is the stricter correction.
False discovery rate: controls the expected fraction of the significant region that is a false positive."""
_INDEPENDENT = False
"""The value of the Subject option that declares all shapes independent. None means unspecified."""
_INDEPENDENT_TITLE = "All shapes are independent"
_PAIRINGS = [(None, "Automatic"), (True, "Paired"), (False, "Independent")]


class HypothesisTestTask(AnalysisTask[Comparison]):
    is_hypothesis_test = True
    column_label: ClassVar[str]
    column_tooltip: ClassVar[str]

    def add_group_controls(self) -> None:
        """Add the controls that follow the column's combo box."""

    def list_testable_columns(self) -> list[str]:
        raise NotImplementedError

    def list_views(self, comparison: Comparison) -> dict[EffectView, str]:
        """Return the title of each view of `comparison`, the default first."""
        raise NotImplementedError

    def run_test(self, by: str, options: TaskRequest) -> Comparison:
        """Test the column `by`. `options` are the keywords of the engine's function."""
        raise NotImplementedError

    def draw_figures(self, comparison: Comparison) -> None:
        raise NotImplementedError

    def build_other_scene(self, comparison: Comparison) -> Scene:
        """Return the scene of the selected view, which is not in `MAP_VIEWS`."""
        raise NotImplementedError

    def add_controls(self) -> None:
        form, on_change = self.input_form, self.on_controls_changed
        import_button = create_button(
            "Read a table…", self._read_table, "Read a CSV or Excel table that has a column of the shapes' names."
        )
        edit_button = create_button(
            "Edit columns", lambda: self.workspace.step_requested.emit(Step.DATA), "Add a column in the Data step."
        )
        form.add_rows(create_row(import_button, edit_button))
        self.column = ValueComboBox(on_change, self.column_tooltip)
        form.add_labelled_row(self.column_label, self.column)
        self.add_group_controls()
        self.subject = ValueComboBox(
            on_change,
            "The column that identifies the shapes of one individual, such as both sides or repeat scans. "
            "If it is unspecified and the shapes or the table show repeats, the test stops and asks for it.",
        )
        form.add_labelled_row("Subject", self.subject)
        self.covariates = CheckList(on_change, "The effect of this covariate is regressed out before the test.")
        form.add_labelled_row("Covariates", self.covariates)
        self._add_advanced_controls()
        self.view_combo_box = ValueComboBox(on_change, _VIEW_TOOLTIP)
        self.contrast = ValueComboBox(on_change, "Each contrast compares one group with the baseline group.")
        self.slider = SpanSlider(self._on_slider_moved)
        self.display_form.add_rows(create_label("Show", "section"), self.view_combo_box, self.contrast, self.slider)

    def _add_advanced_controls(self) -> None:
        on_change = self.on_controls_changed
        self.factors = CheckList(on_change, "Treat this numeric covariate as categorical, as for sites 1, 2 and 3.")
        tooltip = "Paired compares within each subject. Automatic selects it if the column varies within subjects."
        self.pairing = ValueComboBox(on_change, tooltip, _PAIRINGS)
        tooltip = "The number of random sign flips. The minimum p-value is about its reciprocal."
        self.permutations = create_spin_box(
            on_change, MIN_PERMUTATIONS, MAX_PERMUTATIONS, HypothesisOptions.permutations, tooltip
        )
        self.seed = create_seed_box(on_change)
        self.advanced_form = self.input_form.add_collapsible_section()
        self.advanced_form.add_labelled_row("Categorical", self.factors)
        self.advanced_form.add_labelled_row("Design", self.pairing)
        self.advanced_form.add_labelled_row("Permutations", self.permutations)
        self.advanced_form.add_labelled_row("Seed", self.seed)

    def get_column_values(self, title: str) -> dict[str, str]:
        """Return the non-missing values of the column `title`, by name, for the shapes in the model."""
        names = set(self.model_result.names)
        return {name: value for name, value in get_known_values(self.study.columns.all, title).items() if name in names}

    def list_numeric_columns(self) -> list[str]:
        return [title for title in self.study.columns.all if is_mostly_numeric(self.get_column_values(title))]

    def append_size_column(self, titles: list[str]) -> list[str]:
        """Return `titles` followed by the built-in size column, unless a column of the study has that title."""
        return titles if find_column_title(self.study.columns.all, SIZE_COLUMN) else [*titles, SIZE_COLUMN]

    def refresh_options(self) -> None:
        self.column.set_options((title, title) for title in self.list_testable_columns())
        other_titles = [title for title in self.study.columns.all if title != self.column.value]
        self.subject.set_options(
            [(None, "Unspecified"), (_INDEPENDENT, _INDEPENDENT_TITLE), *((title, title) for title in other_titles)]
        )
        used_titles = self.column.value, self.subject.value
        self.covariates.set_options(
            (title, title) for title in self.append_size_column(other_titles) if title not in used_titles
        )
        numeric_covariates = [title for title in self.list_numeric_columns() if title in self.covariates.values]
        self.factors.set_options((title, title) for title in numeric_covariates)
        self.advanced_form.form_layout.setRowVisible(self.factors, bool(numeric_covariates))
        self.pairing.setEnabled(bool(self.subject.value))

    def refresh_controls(self, model_result: Result) -> None:
        super().refresh_controls(model_result)
        if comparison := self.current_result:
            self.view_combo_box.set_options(self.list_views(comparison).items())
            self.contrast.set_options(enumerate(comparison.effect.contrasts))
            view, layout = self.view_combo_box.value, self.display_form.form_layout
            layout.setRowVisible(self.contrast, self.contrast.count() > 1 and view in _CONTRAST_VIEWS)
            layout.setRowVisible(self.slider, view is EffectView.SLIDER)

    def _read_table(self) -> None:
        if path := self.ask_file("Read groups"):
            self.workspace.read_columns(path)

    def get_blocking_reason(self) -> str:
        return "" if self.column.value else "The study has no column to test. Read a table, or edit the columns."

    def build_request(self) -> TaskRequest:
        return {
            "by": self.column.value,
            "covariates": self.covariates.values,
            "factors": self.factors.values,
            "subject": self.subject.value or None,
            "independent": self.subject.value is _INDEPENDENT,
            "paired": self.pairing.value if self.subject.value else None,
            "permutations": self.permutations.value(),
            "seed": self.seed.value(),
        }

    def _count_unmatched_rows(self, request: TaskRequest) -> int:
        return self.study.columns.count_unmatched_rows(_get_request_columns(request))

    def get_dependencies(self, request: TaskRequest) -> object:
        columns = [self.study.columns.all.get(title) for title in _get_request_columns(request)]
        baseline = request.get("against")
        uses_landmarks = isinstance(baseline, str) and get_method(baseline).requires_landmarks
        return columns, self._count_unmatched_rows(request), self.study.landmarks.all if uses_landmarks else None

    def compute_result(self, request: TaskRequest) -> Comparison:
        return self.run_test(request["by"], {name: value for name, value in request.items() if name != "by"})

    def list_report_results(self) -> list[AnalysisResult]:
        """Return every valid result, since each tests a different hypothesis."""
        return list(self.cache.list_valid_values())

    def describe_error(self, error: BaseException) -> ResultText:
        if not isinstance(error, ChoiceNeeded):
            return super().describe_error(error)
        remedy = f"Under Subject, select that column, or “{_INDEPENDENT_TITLE}”."
        return ResultText("Possible repeated measures", [error.question, remedy], is_error=True)

    def get_display_state(self) -> object:
        return self.view_combo_box.value, self.contrast.value

    def draw_result(self, comparison: Comparison) -> ResultText:
        self.draw_figures(comparison)
        self.show_scene(self._build_scene(comparison))
        # The notes may need scrolling, so their title counts the missing data.
        omissions = []
        if omitted_count := len(self.study.names) - count_tested_shapes(comparison.design):
            omissions.append(f"{format_count(omitted_count, 'shape')} omitted")
        if unmatched_count := self._count_unmatched_rows(self.build_request()):
            omissions.append(f"{format_count(unmatched_count, 'row')} unmatched")
        return ResultText(comparison.title, comparison.findings, comparison.notes, ", ".join(omissions) or "Notes")

    def _on_slider_moved(self) -> None:
        if comparison := self.current_result:
            self.show_scene(self._build_scene(comparison))

    def _build_scene(self, comparison: Comparison) -> Scene:
        effect, design = comparison.effect, comparison.design
        contrast_index = max(self.contrast.currentIndex(), 0)
        geometry = effect.mean, effect.cells, self.rotation
        contrast = effect.contrasts[contrast_index]
        title = contrast if design.levels else contrast[:1].upper() + contrast[1:]
        match self.view_combo_box.value:
            case EffectView.DISPLACEMENT:
                values, legend_title = effect.displacements[contrast_index], f"Normal displacement ({self.length_unit})"
            case EffectView.EFFECT_SIZE:
                values, legend_title = effect.effect_sizes[contrast_index], "Effect size (standard deviations)"
                if not design.levels:
                    title = f"Per standard deviation of {design.options.by}"
            case EffectView.FAMILY_WISE_P:
                return scenes.build_p_value_scene(*geometry, effect.points.family_wise, "family-wise")
            case EffectView.FALSE_DISCOVERY_P:
                return scenes.build_p_value_scene(*geometry, effect.points.false_discovery, "false discovery rate")
            case _:
                return self.build_other_scene(comparison)
        scale = ColourScale.from_symmetric_limit(legend_title, abs(values).max())
        return scenes.build_map_scene(*geometry, title, values, scale)

    def build_slider_scene(
        self, effect: Effect, predict_shape: Callable[[float], Array], span: tuple[float, float], title: str
    ) -> Scene:
        """Return the shape at the slider's value in `span`, in a frame that is fixed over the span."""
        frame = ViewFrame.from_points(np.array([predict_shape(limit) for limit in span]), self.rotation)
        mesh = MeshLayer(predict_shape(self.slider.interpolate_value(span)), effect.cells)
        return Scene([Panel([mesh, *scenes.build_reference_outline(effect.mean, effect.cells)], frame, title)])


def _get_request_columns(request: TaskRequest) -> tuple[str, ...]:
    return request["by"], request["subject"], *request["covariates"]
