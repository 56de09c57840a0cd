"""The Regression tab: test whether shape depends on a numeric variable."""

import pyqtgraph as pg

from shapelearn import regress
from shapelearn.frontend import Comparison
from shapelearn_app.pages.analyse import plots
from shapelearn_app.pages.analyse.outcome_cache import TaskRequest
from shapelearn_app.pages.analyse.tabs.hypothesis_base import MAP_VIEWS, EffectView, HypothesisTestTask
from shapelearn_app.views.colours import get_group_colour
from shapelearn_app.views.plot import Plot
from shapelearn_app.views.scene import Scene
from shapelearn_app.widgets.theme import get_theme


class RegressionTask(HypothesisTestTask):
    title, start_label = "Regression", "Regress"
    description = "Regress shape on a numeric variable, such as age or size, and show the predicted shapes."
    column_label = "Predictor"
    column_tooltip = "A numeric column. Size needs no column: it is computed from the shapes."

    def add_controls(self) -> None:
        super().add_controls()
        tooltip = (
            "Each subject's projection onto the regression direction. "
            "That was fitted to these subjects, so some trend is expected by chance."
        )
        self.figures = self.plot = Plot("Regression", tooltip)
        self._slider_line = pg.InfiniteLine()

    def list_testable_columns(self) -> list[str]:
        return self.append_size_column(self.list_numeric_columns())

    def run_test(self, by: str, options: TaskRequest) -> Comparison:
        return regress(self.study, by, **options)

    def list_views(self, comparison: Comparison) -> dict[EffectView, str]:
        return {EffectView.SLIDER: "Predicted shape"} | MAP_VIEWS

    def draw_figures(self, comparison: Comparison) -> None:
        design = comparison.design
        self.plot.reset_axes(design.options.by, "Regression score")
        scatter = self.plot.add_scatter(design.tested[:, 0], comparison.effect.positions[:, 0], get_group_colour(0))
        plots.set_hover_labels(scatter, list(design.names))
        if self.view_combo_box.value is EffectView.SLIDER:
            self._slider_line.setPen(get_theme().muted)
            self.plot.addItem(self._slider_line, ignoreBounds=True)

    def build_other_scene(self, comparison: Comparison) -> Scene:
        effect = comparison.effect
        predictor_value = self.slider.interpolate_value(effect.span)
        self._slider_line.setValue(predictor_value)
        title = f"{comparison.design.options.by} = {predictor_value:.4g}"
        return self.build_slider_scene(effect, effect.shape, effect.span, title)
