"""The Explore step: the mean shape, its modes, the subjects' scores and their correspondence."""

import time
from collections.abc import Callable
from math import pi, sin
from typing import cast

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QHideEvent, QImage
from PySide6.QtWidgets import QDoubleSpinBox, QProgressDialog, QTabBar

from shapelearn import Result
from shapelearn.frontend import Array, BarycentricPoints, compute_variance_fractions, get_length_unit
from shapelearn_app.pages.common.model_page import ModelPage
from shapelearn_app.pages.explore.mode_sliders import ModeSliders
from shapelearn_app.pages.explore.scenes import DisplayOptions, ModeScenes
from shapelearn_app.pages.explore.score_plot import ScorePlot
from shapelearn_app.state.steps import Step
from shapelearn_app.state.workspace import Workspace
from shapelearn_app.views.picking import PickResult
from shapelearn_app.views.plot import Plot, plot_spectrum
from shapelearn_app.views.screenshots import write_gif
from shapelearn_app.widgets.controls import (
    FormWidget,
    ValueComboBox,
    create_button,
    create_check_box,
    create_label,
    create_row,
)
from shapelearn_app.widgets.pagination import create_pagination_buttons, get_page_indices
from shapelearn_app.widgets.text import format_tooltip

_SHAPE_TAB, _GRID_TAB, _SUBJECTS_TAB = range(3)
_ANIMATION_PERIOD_SECONDS, _FRAMES_PER_PERIOD = 3.0, 40
_MAX_TITLE_MODE_COUNT = 3
_MAX_DEFAULT_GROUP_COUNT = 8
"""The score plot is initially coloured by the first column that has from 2 to this many levels."""


class ExplorePage(ModelPage):
    step = Step.EXPLORE

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.deviations: Array = np.empty(0)
        self._scenes: ModeScenes | None = None
        self._scenes_key: object = None
        self._animated_mode, self._title, self._page_index = 0, "", 0
        self._subject_index: int | None = None
        """The subject that the Shape tab shows, or None if it shows a synthetic shape."""
        self._clicked_point: BarycentricPoints | None = None
        self.tabs = QTabBar(expanding=False, drawBase=False)
        for title in ("Shape", "Modes at ±2σ", "Subjects"):
            self.tabs.addTab(title)
        self.tabs.currentChanged.connect(lambda _: self._on_tab_changed())
        self.centre_layout.insertWidget(1, self.tabs)
        self.scree_plot = Plot("Scree plot", "The variance that each mode explains, and the cumulative variance.")
        self.score_plot = ScorePlot()
        self.score_plot.subject_clicked.connect(self._show_subject)
        self.score_plot.dragged.connect(self._show_scores)
        self.set_secondary_pane(self.scree_plot, self.score_plot, fraction=0.4, beside=True)
        self.secondary_pane.setSizes([1000, 1500])
        self.view.clicked.connect(self._on_shape_clicked)
        self._animation_timer = QTimer(self, interval=30)
        self._animation_timer.timeout.connect(self._advance_animation)
        self._animation_start_time = 0.0
        self._add_controls()
        self._on_tab_changed()

    def _add_controls(self) -> None:
        controls = self.controls
        self.sliders = ModeSliders()
        self.sliders.mode_changed.connect(self._on_slider_moved)
        self.animate_button = create_button(
            "Animate", self._toggle_animation, "Oscillate the last adjusted mode between −2σ and +2σ."
        )
        self.animate_button.setCheckable(True)
        self._shape_controls = FormWidget()
        self._shape_controls.add_rows(
            self.sliders,
            create_row(self.animate_button, create_button("Mean", self._show_mean, "Set every mode to zero.")),
        )
        self._subject_controls = FormWidget()
        self._subject_controls.add_rows(
            create_label("Click a point on one subject to mark the corresponding point on the others.", "hint"),
            create_pagination_buttons(self.advance_subject),
        )
        tooltip = "Colour by the displacement along the mean's normal: outward (red) or inward (blue)."
        self.colour_box = create_check_box(
            "Colour by displacement", lambda _: self._draw_scene(), tooltip, checked=True
        )
        self.arrows_box = create_check_box(
            "Arrows", lambda _: self._draw_scene(), "Show the points' displacement vectors from the mean, to scale."
        )
        controls.add_rows(self._shape_controls, self._subject_controls, self.colour_box, self.arrows_box)
        self._plot_controls = FormWidget()
        self._plot_controls.add_section("Score plot")
        controls.add_rows(self._plot_controls)
        self.x_mode_combo_box, self.y_mode_combo_box, self.group_combo_box = (
            ValueComboBox(lambda _: self.refresh_display()) for _ in range(3)
        )
        self._plot_controls.add_labelled_row("Modes", create_row(self.x_mode_combo_box, self.y_mode_combo_box))
        self._plot_controls.add_labelled_row("Colour", self.group_combo_box)
        advanced_form = self._plot_controls.add_collapsible_section()
        self.range_box = QDoubleSpinBox(
            minimum=1, maximum=10, value=3, singleStep=0.5, decimals=1, prefix="±", suffix="σ"
        )
        self.range_box.setToolTip(format_tooltip("The sliders' limit, in standard deviations."))
        self.range_box.valueChanged.connect(self.sliders.set_range)
        advanced_form.add_labelled_row("Slider range", self.range_box)
        advanced_form.add_rows(
            create_button("Save the animation…", self._save_animation, "Save the last adjusted mode as a GIF.")
        )

    def release_resources(self) -> None:
        self._animation_timer.stop()
        super().release_resources()

    def hideEvent(self, event: QHideEvent) -> None:
        self._stop_animation()

    def refresh_display(self) -> None:
        result, columns = self.refresh_displayed_result(), self.study.columns.all
        self.secondary_pane.setVisible(bool(result) and self.tabs.currentIndex() == _SHAPE_TAB)
        for control in (self._shape_controls, self._subject_controls):
            control.setEnabled(bool(result))
        if not result:
            self._scenes = None
            self._stop_animation()
            return
        key, create_scenes = self.get_scene_factory(result)
        if not self._scenes or key != self._scenes_key:
            self._scenes, self._scenes_key = create_scenes(), key
            self._reset_modes(self._scenes.variances)
        self._refresh_group_options()
        groups = columns.get(str(self.group_combo_box.value), {})
        if not self.is_drawn(key, self._get_plotted_modes(), groups):
            plot_spectrum(self.scree_plot, self._scenes.variances)
            self.score_plot.show_scores(
                result.names, self._scenes.standard_scores, self._scenes.variances, self._get_plotted_modes(), groups
            )
            self._draw_scene()

    def _reset_modes(self, variances: Array) -> None:
        """Reset the controls to the mean of a model whose modes have `variances`."""
        mode_count = len(variances)
        self.deviations = np.zeros(mode_count)
        self._animated_mode, self._page_index = 0, 0
        self._clicked_point, self._subject_index = None, None
        self._title = "Mean shape" if mode_count else "Mean shape. A mode needs at least two shapes that differ."
        self.sliders.set_variance_fractions(compute_variance_fractions(variances))
        for mode, combo_box in enumerate((self.x_mode_combo_box, self.y_mode_combo_box)):
            combo_box.set_options((index, str(index + 1)) for index in range(max(mode_count, 2)))
            combo_box.set_value(mode)

    def _refresh_group_options(self) -> None:
        columns = self.study.columns.all
        had_columns = self.group_combo_box.count() > 1
        self.group_combo_box.set_options([(None, "One colour"), *((title, f"By {title}") for title in columns)])
        if not had_columns:
            group_titles = (
                title for title, values in columns.items() if 1 < len(set(values.values())) <= _MAX_DEFAULT_GROUP_COUNT
            )
            self.group_combo_box.set_value(next(group_titles, None))

    def get_scene_factory(self, result: Result) -> tuple[object, Callable[[], ModeScenes]]:
        """Return the cache key of the scenes of `result`, and a function that creates them."""
        return result, lambda: ModeScenes(
            result, self.workspace.compute_model_rotation(result), get_length_unit(self.study)
        )

    def _get_plotted_modes(self) -> tuple[int, int]:
        return cast(int, self.x_mode_combo_box.value), cast(int, self.y_mode_combo_box.value)

    def _on_tab_changed(self) -> None:
        tab = self.tabs.currentIndex()
        self._stop_animation()
        for control, is_visible in (
            (self._shape_controls, tab == _SHAPE_TAB),
            (self._plot_controls, tab == _SHAPE_TAB),
            (self._subject_controls, tab == _SUBJECTS_TAB),
            (self.colour_box, tab != _SUBJECTS_TAB),
            (self.arrows_box, tab != _SUBJECTS_TAB),
        ):
            self.controls.form_layout.setRowVisible(control, is_visible)
        self.secondary_pane.setVisible(bool(self._scenes) and tab == _SHAPE_TAB)
        self._draw_scene()

    def _draw_scene(self) -> None:
        scenes = self._scenes
        if not scenes:
            return
        options, tab = (
            DisplayOptions(self.colour_box.isChecked(), self.arrows_box.isChecked()),
            self.tabs.currentIndex(),
        )
        if tab == _SUBJECTS_TAB:
            indices = get_page_indices(self._page_index, len(scenes.result.names))
            self.view.show_scene(scenes.build_subjects_scene(list(indices), self._clicked_point))
        elif tab == _GRID_TAB and len(self.deviations):
            self.view.show_scene(scenes.build_grid_scene(options, by_rows=not scenes.is_elongated()))
        else:
            self.view.show_scene(scenes.build_shape_scene(self.deviations, self._title, options))
        self.sliders.show_deviations(self.deviations)
        x, y = np.r_[self.deviations, 0, 0][list(self._get_plotted_modes())]
        self.score_plot.current_marker.setPos(x, y)

    def _show_deviations(self, deviations: Array, subject_index: int | None = None) -> None:
        """Show the shape whose scores are `deviations` (modes,), which are those of `subject_index` if it is set."""
        self.deviations, self._subject_index = deviations, subject_index
        if self._scenes and subject_index is not None:
            self._title = self._scenes.result.names[subject_index]
        else:
            self._title = _format_deviations(deviations)
        self.tabs.setCurrentIndex(_SHAPE_TAB)
        self._draw_scene()

    def _set_mode(self, mode: int, deviation: float) -> None:
        deviations = self.deviations.copy()
        deviations[mode : mode + 1] = deviation
        self._show_deviations(deviations)

    def _on_slider_moved(self, mode: int, deviation: float) -> None:
        self._stop_animation()
        self._animated_mode = mode
        self._set_mode(mode, deviation)

    def _show_mean(self) -> None:
        self._stop_animation()
        self._show_deviations(np.zeros_like(self.deviations))

    def _show_subject(self, index: int) -> None:
        if scenes := self._scenes:
            self._stop_animation()
            self._show_deviations(scenes.standard_scores[index], index)
            self.workspace.select_subject(scenes.result.names[index])

    def _show_scores(self, x: float, y: float) -> None:
        self._stop_animation()
        deviations = np.zeros(len(self.deviations) + 2)
        deviations[list(self._get_plotted_modes())] = x, y
        self._show_deviations(deviations[:-2])

    def _on_shape_clicked(self, pick: PickResult) -> None:
        if self.tabs.currentIndex() == _SUBJECTS_TAB:
            self._clicked_point = pick.barycentric_point
            self._draw_scene()

    def advance_subject(self, step: int) -> None:
        if not self._scenes:
            return
        names = self._scenes.result.names
        if self.tabs.currentIndex() == _SUBJECTS_TAB:
            self._page_index += step
            self._draw_scene()
        elif self._subject_index is None:
            self._show_subject(0)
        else:
            self._show_subject((self._subject_index + step) % len(names))

    def _toggle_animation(self) -> None:
        if self.animate_button.isChecked():
            self._animation_start_time = time.monotonic()
            self._animation_timer.start()
        else:
            self._animation_timer.stop()

    def _stop_animation(self) -> None:
        self._animation_timer.stop()
        self.animate_button.setChecked(False)

    def _advance_animation(self) -> None:
        self._set_animation_phase((time.monotonic() - self._animation_start_time) / _ANIMATION_PERIOD_SECONDS)

    def _set_animation_phase(self, phase: float) -> None:
        """Set the animated mode to its value after `phase` periods."""
        self._set_mode(self._animated_mode, 2 * sin(2 * pi * phase))

    def _save_animation(self) -> None:
        self._stop_animation()
        options = self.ask_screenshot_options([self.view], is_animation=True) if self._scenes else None
        if not options:
            return
        _, path, size = options
        previous_deviations, previous_subject_index = self.deviations, self._subject_index
        frames: list[QImage] = []
        progress = QProgressDialog("Drawing the frames…", "Cancel", 0, _FRAMES_PER_PERIOD, self)
        progress.setWindowModality(Qt.WindowModality.WindowModal)
        while len(frames) < _FRAMES_PER_PERIOD and not progress.wasCanceled():
            self._set_animation_phase(len(frames) / _FRAMES_PER_PERIOD)
            frames.append(self.view.render_image(size))
            progress.setValue(len(frames) - 1)
        progress.hide()
        progress.deleteLater()
        self._show_deviations(previous_deviations, previous_subject_index)
        if len(frames) == _FRAMES_PER_PERIOD:
            self.workspace.submit_job(
                "Saving the animation",
                lambda: write_gif(frames, path, self.study),
                lambda _: self.workspace.message_emitted.emit(f"Saved {path}", False),
            )


def _format_deviations(deviations: Array) -> str:
    """Return a title that lists the first non-zero `deviations`, as in "Mode 1 at +2.0σ, mode 3 at −0.5σ"."""
    active_modes = np.flatnonzero(deviations)
    terms = [f"mode {mode + 1} at {deviations[mode]:+.1f}σ" for mode in active_modes[:_MAX_TITLE_MODE_COUNT]]
    if len(active_modes) > len(terms):
        terms.append("…")
    title = ", ".join(terms).replace("-", "−") or "mean shape"
    return title[0].upper() + title[1:]
