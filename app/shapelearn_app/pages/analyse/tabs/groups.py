"""The Groups and Asymmetry tabs: test for a shape difference between groups, or between each subject's sides."""

from collections import Counter
from pathlib import Path

from shapelearn import asymmetry, compare
from shapelearn.frontend import Comparison
from shapelearn_app.pages.analyse import plots, scenes
from shapelearn_app.pages.analyse.baselines import PARTICLES_TOOLTIP, list_baseline_options
from shapelearn_app.pages.analyse.controls import CHOOSE_DIRECTORY, CheckList
from shapelearn_app.pages.analyse.outcome_cache import TaskRequest
from shapelearn_app.pages.analyse.tabs.hypothesis_base import MAP_VIEWS, EffectView, HypothesisTestTask
from shapelearn_app.views.colours import ColourScale
from shapelearn_app.views.plot import Plot
from shapelearn_app.views.scene import Scene
from shapelearn_app.widgets.controls import ValueComboBox, create_grid
from shapelearn_app.widgets.text import format_tooltip

_MAX_GROUP_COUNT = 40


class GroupsTask(HypothesisTestTask):
    title, start_label = "Groups", "Compare"
    description = "Test whether groups differ in shape, map the differences, and classify the subjects by shape."
    column_label, column_tooltip = "Column", "The column that contains each shape's group."

    def add_controls(self) -> None:
        super().add_controls()
        self._particle_directories: list[Path] = []
        tooltip = f"Test whether this model separates two groups better than another.\nParticles: {PARTICLES_TOOLTIP}"
        self.baseline_model = ValueComboBox(self._on_baseline_model_selected, tooltip)
        self.advanced_form.add_labelled_row("Compare with", self.baseline_model)
        self.strip_plot = Plot("Subjects by group")
        tooltip = "True against false positive rate as the threshold varies. The diagonal is chance."
        self.roc_plot = Plot("ROC curve", tooltip)
        tooltip = "This model's t minus the other's, over bootstrap resamples. Dashed lines mark the 95% interval."
        self.bootstrap_plot = Plot("Bootstrap", tooltip)
        self.figures = create_grid((self.strip_plot,), (self.roc_plot, self.bootstrap_plot))

    def add_group_controls(self) -> None:
        self.groups = CheckList(self.on_controls_changed, "Include this group in the test.", checked_by_default=True)
        tooltip = "The group with which the others are compared, such as the controls."
        self.baseline_group = ValueComboBox(self.on_controls_changed, tooltip)
        self.input_form.add_labelled_row("Groups", self.groups)
        self.input_form.add_labelled_row("Baseline", self.baseline_group)

    def list_testable_columns(self) -> list[str]:
        """Return all column titles: text before numeric, fewer levels first, and constant columns last."""
        numeric_titles = self.list_numeric_columns()
        level_counts = {title: len(set(self.get_column_values(title).values())) for title in self.study.columns.all}
        return sorted(
            level_counts, key=lambda title: (level_counts[title] < 2, title in numeric_titles, level_counts[title])
        )

    def _count_group_members(self) -> Counter[str]:
        return Counter(self.get_column_values(str(self.column.value)).values() if self.column.value else ())

    def refresh_options(self) -> None:
        super().refresh_options()
        member_counts = self._count_group_members()
        levels = sorted(member_counts) if len(member_counts) <= _MAX_GROUP_COUNT else []
        self.groups.set_options((level, f"{level} ({member_counts[level]})") for level in levels)
        self.baseline_group.set_options((level, level) for level in self.groups.values)
        self.input_form.form_layout.setRowVisible(self.groups, bool(levels))
        baselines = list_baseline_options(self.study, self._particle_directories)
        self.baseline_model.set_options([(None, "None"), *baselines, (CHOOSE_DIRECTORY, "Import particles…")])
        self.baseline_model.setEnabled(len(self.groups.values) == 2)

    def _on_baseline_model_selected(self, value: object) -> None:
        if value is CHOOSE_DIRECTORY:
            directory = self.ask_directory("Choose a folder of particles")
            if directory:
                self._particle_directories.append(directory)
            self.refresh_options()
            self.baseline_model.set_value(directory)
        self.on_controls_changed()

    def get_blocking_reason(self) -> str:
        if reason := super().get_blocking_reason():
            return reason
        group_count = len(self._count_group_members())
        if group_count > _MAX_GROUP_COUNT:
            return f"“{self.column.value}” has {group_count} distinct values. For a numeric variable, use Regression."
        if group_count < 2:
            return f"A comparison needs at least 2 groups; “{self.column.value}” has {group_count}."
        return "Select at least 2 groups." if len(self.groups.values) < 2 else ""

    def build_request(self) -> TaskRequest:
        levels = tuple(sorted(self.groups.values, key=lambda level: level != self.baseline_group.value))
        baseline = self.baseline_model.value if len(levels) == 2 else None
        return super().build_request() | {"levels": levels, "against": baseline}

    def run_test(self, by: str, options: TaskRequest) -> Comparison:
        return compare(self.study, by, **options)

    def list_views(self, comparison: Comparison) -> dict[EffectView, str]:
        views = MAP_VIEWS | {EffectView.GROUP_MEANS: "Group means"}
        if comparison.discrimination:
            views[EffectView.SLIDER] = "Discriminant direction"
        return views

    def draw_figures(self, comparison: Comparison) -> None:
        discrimination, effect, design = comparison.discrimination, comparison.effect, comparison.design
        self.roc_plot.setVisible(bool(discrimination))
        self.bootstrap_plot.setVisible(bool(comparison.model_comparison))
        if discrimination:
            plots.plot_strips(self.strip_plot, "Leave-one-out projection", discrimination.projections, design)
            plots.plot_roc(self.roc_plot, discrimination)
            tooltip = "Each subject's projection onto the discriminant direction fitted to the other subjects."
        else:
            contrast_index = self.contrast.currentIndex()
            x_label = f"Projection on {effect.contrasts[contrast_index]} (not cross-validated)"
            plots.plot_strips(self.strip_plot, x_label, effect.positions[:, contrast_index], design)
            tooltip = "The direction was fitted to these subjects, so some separation is expected by chance."
        self.strip_plot.setToolTip(format_tooltip(f"{tooltip} Bars mark the means."))
        if comparison.model_comparison:
            plots.plot_bootstrap(self.bootstrap_plot, comparison.model_comparison)

    def build_other_scene(self, comparison: Comparison) -> Scene:
        effect, discrimination = comparison.effect, comparison.discrimination
        if discrimination and self.view_combo_box.value is EffectView.SLIDER:
            projection = self.slider.interpolate_value(discrimination.span)
            level = comparison.design.levels[1 if projection > 0 else 0]
            title = f"Towards {level}: {projection:+.3g}".replace(": -", ": −")
            return self.build_slider_scene(effect, discrimination.shape, discrimination.span, title)
        return scenes.build_group_means_scene(effect.group_means, effect.cells, self.rotation)


class AsymmetryTask(GroupsTask):
    title, start_label = "Asymmetry", "Compare the sides"
    description = "Test whether each subject's two sides differ. First mirror one side, under Data or Add."
    column_label, column_tooltip = "Side", "The column that contains each shape's side, left or right."
    requires_cells = True

    def refresh_options(self) -> None:
        super().refresh_options()
        self.advanced_form.form_layout.setRowVisible(self.pairing, False)

    def get_blocking_reason(self) -> str:
        if reason := super().get_blocking_reason():
            return reason
        if len(self.groups.values) != 2:
            return "Select the column of sides, and exactly 2 of its groups."
        return "" if self.subject.value else "Under Subject, select the column that identifies each individual."

    def run_test(self, by: str, options: TaskRequest) -> Comparison:
        return asymmetry(self.study, by, **options)

    def list_views(self, comparison: Comparison) -> dict[EffectView, str]:
        return {EffectView.ASYMMETRY: "Asymmetry"} | super().list_views(comparison)

    def build_other_scene(self, comparison: Comparison) -> Scene:
        if not comparison.asymmetry or self.view_combo_box.value is not EffectView.ASYMMETRY:
            return super().build_other_scene(comparison)
        distances, effect = comparison.asymmetry.by_point, comparison.effect
        scale = ColourScale(f"Distance between a subject's sides ({self.length_unit})", 0, distances.max())
        return scenes.build_map_scene(effect.mean, effect.cells, self.rotation, "Asymmetry", distances, scale)
