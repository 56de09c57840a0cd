"""The Optimise step: start a run, and monitor its description length and points."""

from collections.abc import Sequence
from itertools import pairwise
from math import inf

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QSizePolicy

from shapelearn import Result, movement
from shapelearn.frontend import (
    HistoryEntry,
    Movement,
    Run,
    RunProgress,
    build_run_progress,
    compute_display_rotation,
    get_method,
)
from shapelearn_app.pages.common.page import Page
from shapelearn_app.pages.optimise.scenes import build_displacement_scene, build_progress_scene
from shapelearn_app.pages.optimise.settings_form import SettingsForm
from shapelearn_app.state.steps import Step
from shapelearn_app.state.workspace import RequestId, Workspace
from shapelearn_app.views.colours import get_group_colour
from shapelearn_app.views.plot import Plot, plot_spectrum
from shapelearn_app.views.scene import Scene
from shapelearn_app.widgets.controls import ValueComboBox, create_button, create_check_box, create_label, create_row
from shapelearn_app.widgets.text import format_tooltip
from shapelearn_app.widgets.theme import get_theme

_FINAL_PROGRESS_REQUEST = RequestId("Measuring the model")
_DISPLACEMENT_REQUEST = RequestId("Computing the displacement")
_OBJECTIVE_TOOLTIP = "The number of bits that the model needs to encode the shapes. Lower is simpler."
_MULTILEVEL_TOOLTIP = "It can rise during a run, because the cost also has terms for the points' spacing and normals."
_LABEL_WIDTH_FRACTION = 0.06
"""The width of a level's label, as a fraction of the plot's."""


class OptimisePage(Page):
    step = Step.OPTIMISE

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.objective_plot = Plot("Description length")
        tooltip = "The variance that each mode explains, with size removed, and the cumulative variance."
        self.spectrum_plot = Plot("Spectrum", tooltip)
        self.set_secondary_pane(self.objective_plot, self.spectrum_plot, fraction=0.44)
        self.secondary_pane.setSizes([1700, 1000])
        self._add_run_controls()
        self.settings = SettingsForm(workspace)
        self.controls.add_section("Settings")
        self.controls.add_rows(self.settings)
        self._add_plot_controls()

    def _add_run_controls(self) -> None:
        workspace = self.workspace
        tooltip = "Optimise the correspondences (Ctrl+R)."
        self.start_button = create_button("Start", self._on_start_clicked, tooltip, "primary")
        self.pause_button = create_button("Pause", lambda: workspace.set_paused(True))
        tooltip = "The unfinished model is kept, and the run can be continued."
        self.stop_button = create_button("Stop", workspace.worker.cancel_jobs, tooltip)
        self.status_label = create_label()
        self.explore_button = create_button("Explore the modes", lambda: workspace.step_requested.emit(Step.EXPLORE))
        self.displacement_check_box = create_check_box(
            "Show point displacement",
            lambda _: self.refresh_display(),
            "Each point's displacement from the optimiser's start, with the reference's points held fixed.",
        )
        self.controls.add_rows(
            create_row(self.start_button, self.pause_button, self.stop_button),
            self.status_label,
            self.explore_button,
            self.displacement_check_box,
        )

    def _add_plot_controls(self) -> None:
        self.axis_combo_box = ValueComboBox(
            lambda _: self.refresh_display(), options=[("seconds", "Time"), ("evaluations", "Evaluations")]
        )
        self.run_list = QListWidget()
        self.run_list.setFixedHeight(96)
        self.run_list.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.run_list.setToolTip(format_tooltip("Select previous runs to plot them with this one."))
        self.run_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.run_list.setWordWrap(True)
        self.run_list.itemChanged.connect(lambda _: self.refresh_display())
        self.controls.add_section("Plot")
        self.controls.add_labelled_row("X axis", self.axis_combo_box)
        self.controls.add_rows(self.run_list)

    def _on_start_clicked(self) -> None:
        run = self.study.find_latest_run()
        if self.workspace.run_job:
            self.workspace.set_paused(False)
        else:
            self.workspace.start_run(restart=bool(run and run.finished))

    def show_progress(self) -> None:
        self._draw_progress()

    def refresh_display(self) -> None:
        study, layout = self.study, self.controls.form_layout
        job, run = self.workspace.run_job, study.find_latest_run()
        is_paused = bool(job and job.is_paused)
        if is_paused or (run and not run.finished):
            self.start_button.setText("Continue")
        else:
            self.start_button.setText("Run again" if run else "Start")
        self.start_button.setEnabled(is_paused or not job)
        self.pause_button.setEnabled(bool(job) and not is_paused)
        self.stop_button.setEnabled(bool(job))
        displayed_run = None if job else run
        layout.setRowVisible(self.explore_button, bool(displayed_run))
        layout.setRowVisible(self.displacement_check_box, bool(displayed_run) and study.get_method(run).is_optimiser)
        tooltip = f"{_OBJECTIVE_TOOLTIP}\n{_MULTILEVEL_TOOLTIP}" if study.method.is_multilevel else _OBJECTIVE_TOOLTIP
        self.objective_plot.setToolTip(format_tooltip(tooltip))
        self.settings.refresh_controls()
        self._refresh_run_list()
        layout.setRowVisible(self.run_list, any(other_run != displayed_run for other_run in study.runs))
        self._draw_progress()

    def _refresh_run_list(self) -> None:
        titles = [run.title for run in self.study.runs]
        if titles == [self.run_list.item(row).text() for row in range(self.run_list.count())]:
            return
        checked_indices = self._get_checked_run_indices()
        with QSignalBlocker(self.run_list):
            self.run_list.clear()
            for index, title in enumerate(titles):
                state = Qt.CheckState.Checked if index in checked_indices else Qt.CheckState.Unchecked
                QListWidgetItem(title, self.run_list).setCheckState(state)

    def _get_checked_run_indices(self) -> list[int]:
        return [
            row for row in range(self.run_list.count()) if self.run_list.item(row).checkState() == Qt.CheckState.Checked
        ]

    def _draw_progress(self) -> None:
        workspace, study = self.workspace, self.study
        job, run, progress = workspace.run_job, study.find_latest_run(), workspace.run_progress
        result = workspace.request_run_result(run) if run and not job else None
        final_progress, displacement = None, None
        if result:
            final_progress = workspace.request_result(
                _FINAL_PROGRESS_REQUEST, result, lambda: build_run_progress(result)
            )
            displacement = self._request_displacement(result)
        baselines = workspace.request_baselines() if study.get_run_config().names else None
        self.status_label.setText(self._format_status(run, result, displacement))
        plot_options = self.axis_combo_box.value, self._get_checked_run_indices()
        if self.is_drawn(progress, result, final_progress, displacement, run, bool(job), baselines, plot_options):
            return
        stored_history = run.history if run and not job else ()
        self._plot_objective(progress.history if progress else stored_history, baselines or {})
        progress = progress or final_progress
        plot_spectrum(self.spectrum_plot, progress.variances if progress else np.empty(0), "Mode (size removed)")
        if result and progress and displacement:
            scene = build_displacement_scene(result, progress, displacement, workspace.compute_model_rotation(result))
        elif progress:
            scene = self._build_scene(progress)
        else:
            scene = Scene(message="" if job or run else "Press Start to optimise the correspondences.")
        self.view.show_scene(scene)

    def _request_displacement(self, result: Result) -> Movement | None:
        """Return the points' displacement from their start, or None if it is not enabled or is still pending."""
        if not (self.displacement_check_box.isChecked() and self.study.get_method(result.run).is_optimiser):
            return None
        return self.workspace.request_result(_DISPLACEMENT_REQUEST, result, lambda: movement(self.study, result.run))

    def _format_status(self, run: Run | None, result: Result | None, displacement: Movement | None) -> str:
        study, job, progress = self.study, self.workspace.run_job, self.workspace.run_progress
        if job and job.is_paused:
            return "Paused."
        if job:
            return f"Running with {progress.history[-1].points:,} points." if progress else "Preparing the shapes…"
        if run:
            sentences = ["Finished." if run.finished else "Stopped early."]
            if result:
                sentences.append(f"Description length: {result.correspondence.bits:,.0f} bits.")
            sentences += run.notes
            if displacement:
                sentences.append(str(displacement))
            return " ".join(sentences)
        if study.last_run:
            return f"Out of date: {' and '.join(study.get_run_config().describe_changes(study.last_run.plan))} changed."
        return "The default settings suit most data."

    def _plot_objective(self, history: Sequence[HistoryEntry], baselines: dict[str, float]) -> None:
        """Plot the description length of `history`, of the checked runs and of `baselines` (bits, by method)."""
        x_field, plot = str(self.axis_combo_box.value), self.objective_plot
        plot.reset_axes("Time (s)" if x_field == "seconds" else "Evaluations", "Description length (bits)")
        checked_runs = [self.study.runs[index] for index in self._get_checked_run_indices()]
        histories = [history, *(run.history for run in checked_runs)]
        max_x = max((getattr(entries[-1], x_field) for entries in histories if entries), default=0) or 1

        def plot_history(entries: Sequence[HistoryEntry], colour: str, name: str) -> None:
            if len(entries) == 1:
                plot.add_line([0, max_x], [entries[0].bits, entries[0].bits], colour, name)
            elif entries:
                x = [getattr(entry, x_field) for entry in entries]
                plot.add_line(x, [entry.bits for entry in entries], colour, name)

        for index, (method_name, bits) in enumerate(baselines.items()):
            title = get_method(method_name).title
            plot.add_line([0, max_x], [bits, bits], get_group_colour(1 + index), title, 1.5, dashed=True)
        for index, run in enumerate(checked_runs):
            plot_history(run.history, get_group_colour(3 + index), f"Run {run.number}")
        plot_history(history, get_theme().accent, "This run")
        if self.study.method.is_multilevel:
            _mark_resolution_levels(plot, history, x_field)
        plot.reserve_legend_space()

    def _build_scene(self, progress: RunProgress) -> Scene:
        reference_points = self.study.subjects[progress.names[0]].shape.points
        return build_progress_scene(progress, compute_display_rotation(reference_points))


def _mark_resolution_levels(plot: Plot, history: Sequence[HistoryEntry], x_field: str) -> None:
    """Mark each change in the point count, except where its label would overlap the next."""
    first_entries = [entry for previous, entry in pairwise(history) if entry.points != previous.points]
    positions = [getattr(entry, x_field) for entry in first_entries]
    for entry, (position, next_position) in zip(first_entries, pairwise([*positions, inf]), strict=True):
        if next_position - position > _LABEL_WIDTH_FRACTION * getattr(history[-1], x_field):
            plot.add_vertical_line(position, f"{entry.points:,} points")
