"""The Quality tab: generalisation, specificity, compactness and landmark error, of one or several models."""

from pathlib import Path
from typing import cast

from PySide6.QtCore import Qt

from shapelearn import evaluate
from shapelearn.frontend import MAX_SAMPLE_COUNT, MEASURE_TITLES, Evaluation, format_cell
from shapelearn_app.pages.analyse import plots
from shapelearn_app.pages.analyse.baselines import PARTICLES_TOOLTIP, list_baseline_options
from shapelearn_app.pages.analyse.controls import (
    CHOOSE_DIRECTORY,
    CheckList,
    create_mode_count_box,
    create_seed_box,
    create_spin_box,
)
from shapelearn_app.pages.analyse.outcome_cache import TaskRequest
from shapelearn_app.pages.analyse.result_text import ResultText
from shapelearn_app.pages.analyse.tabs.base import AnalysisTask
from shapelearn_app.views.plot import Plot
from shapelearn_app.views.scene import Scene
from shapelearn_app.widgets.controls import ValueComboBox, create_button, create_check_box, create_grid, create_label
from shapelearn_app.widgets.text import format_count

_MEASURE_DEFINITIONS = {
    "generalisation": "The distance from a shape to its reconstruction by a model of the others, in the data's units.",
    "specificity": "The distance from a random shape of the model to the nearest training shape, in the data's units.",
    "compactness": "The cumulative variance of the leading modes.",
}
_SURFACE_MEASURES = {"generalisation": "surface_generalisation", "specificity": "surface_specificity"}


class QualityTask(AnalysisTask[Evaluation]):
    title, start_label = "Quality", "Evaluate"
    description = "Evaluate the model's generalisation, specificity and compactness, alone or against other models."

    def add_controls(self) -> None:
        self._particle_directories: list[Path] = []
        self._landmark_directory: Path | None = None
        on_change = self.on_controls_changed
        tooltip = "Evaluate this model too. A baseline is built on first use, and stored as a run."
        self.baselines = CheckList(on_change, tooltip)
        self.input_form.add_rows(
            create_label("Compare with", "section"),
            self.baselines,
            create_button("Import particles…", self._add_particle_directory, PARTICLES_TOOLTIP),
        )
        self.subject = ValueComboBox(on_change, "Cross-validation holds out all the shapes of one subject together.")
        self.input_form.add_labelled_row("Subject", self.subject)
        self._add_advanced_controls()
        self.distance = ValueComboBox(on_change, "The point-to-surface distance ignores tangential errors.")
        self.display_form.add_section("Distance")
        self.display_form.add_rows(self.distance)
        self._create_figures()

    def _add_advanced_controls(self) -> None:
        on_change = self.on_controls_changed
        tooltip = "Ground-truth landmarks, for the landmark error. A folder needs a file NAME.csv for each shape."
        self.landmark_source = ValueComboBox(self._on_landmark_source_selected, tooltip)
        self.modes, self.seed = create_mode_count_box(on_change), create_seed_box(on_change)
        tooltip = "The number of random shapes drawn for specificity."
        self.samples = create_spin_box(on_change, 2, MAX_SAMPLE_COUNT, 10_000, tooltip)
        tooltip = "Also compute point-to-surface distances to the input shapes. This is slower."
        self.surface = create_check_box("Surface distances", on_change, tooltip, True)
        tooltip = "Draw scores uniformly over the range of the training shapes, instead of from the Gaussian."
        self.uniform = create_check_box("Uniform random shapes", on_change, tooltip)
        advanced_form = self.input_form.add_collapsible_section()
        advanced_form.add_labelled_row("Landmarks", self.landmark_source)
        advanced_form.add_labelled_row("Modes", self.modes)
        advanced_form.add_labelled_row("Samples", self.samples)
        advanced_form.add_labelled_row("Seed", self.seed)
        advanced_form.add_rows(self.surface, self.uniform)

    def _create_figures(self) -> None:
        self.plots = {
            measure: Plot(MEASURE_TITLES[measure], f"{definition} Lower is better. The band is ±1 standard error.")
            for measure, definition in _MEASURE_DEFINITIONS.items()
        }
        tooltip = "The distance from a transferred landmark to its ground-truth position."
        self.landmark_plot = Plot("Landmark error", tooltip)
        self._no_landmarks_label = create_label(
            "Landmark error needs ground-truth landmarks that the optimiser did not use. Place them under Landmarks "
            "and clear “Use as constraints”, or choose a folder of them under Advanced.",
            "hint",
        )
        self._no_landmarks_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._no_landmarks_label.setMargin(30)
        self.figures = create_grid(
            (self.plots["generalisation"], self.plots["specificity"]),
            (self.plots["compactness"], self.landmark_plot, self._no_landmarks_label),
        )

    def refresh_options(self) -> None:
        self.baselines.set_options(list_baseline_options(self.study, self._particle_directories))
        self.subject.set_options([(None, "One per shape"), *((title, title) for title in self.study.columns.all)])
        sources: list[tuple[object, str]] = [(None, "Placed landmarks")]
        if self._landmark_directory:
            sources.append((self._landmark_directory, self._landmark_directory.name))
        self.landmark_source.set_options([*sources, (CHOOSE_DIRECTORY, "From a folder…")])
        self.landmark_source.set_value(self._landmark_directory)
        distances = [(False, "Point to point")]
        if self.surface.isChecked():
            distances.append((True, "Point to surface"))
        self.distance.set_options(distances)

    def _add_particle_directory(self) -> None:
        if directory := self.ask_directory("Choose a folder of particles"):
            self._particle_directories.append(directory)
            self.refresh_options()
            self.baselines.check_value(directory)
            self.on_controls_changed()

    def _on_landmark_source_selected(self, value: object) -> None:
        if value is CHOOSE_DIRECTORY:
            self._landmark_directory = self.ask_directory("Choose a folder of landmarks") or self._landmark_directory
        elif value is None:
            self._landmark_directory = None
        self.on_controls_changed()

    def build_request(self) -> TaskRequest:
        return {
            "against": self.baselines.values,
            "modes": self.modes.value() or None,
            "samples": self.samples.value(),
            "uniform": self.uniform.isChecked(),
            "surface": self.surface.isChecked(),
            "landmarks": self._landmark_directory,
            "subject": self.subject.value,
            "seed": self.seed.value(),
        }

    def get_dependencies(self, request: TaskRequest) -> object:
        return self.study.landmarks.all, self.study.columns.all.get(request["subject"])

    def compute_result(self, request: TaskRequest) -> Evaluation:
        return evaluate(self.study, **request)

    def get_display_state(self) -> object:
        return self.distance.value

    def draw_result(self, evaluation: Evaluation) -> ResultText:
        self.show_scene(Scene())
        measures = []
        for point_measure, plot in self.plots.items():
            measure = _SURFACE_MEASURES.get(point_measure, point_measure) if self.distance.value else point_measure
            plots.plot_curves(plot, evaluation, measure)
            measures.append(measure)
        plots.plot_landmark_errors(self.landmark_plot, evaluation)
        has_landmarks = any(model.landmark_error for model in evaluation.models)
        self.landmark_plot.setVisible(has_landmarks)
        self._no_landmarks_label.setVisible(not has_landmarks)
        if has_landmarks:
            measures.append("landmark_error")
        return _describe_measures(evaluation, measures)


def _describe_measures(evaluation: Evaluation, measures: list[str]) -> ResultText:
    """Return one line for each model, with the values of the plotted `measures`, which are summary columns."""
    summary = evaluation.summary()
    records = [dict(zip(summary.header, row, strict=True)) for row in summary.rows]
    lines = []
    for record in records:
        values = (f"{measure.replace('_', ' ')} {format_cell(record[measure])}" for measure in measures)
        lines.append(f"{record['model']}: {', '.join(values)}.")
    lines.append("These values compare models of the same shapes. They are not comparable across data sets.")
    mode_count = cast(int, records[0]["modes"])
    title = f"{format_count(len(evaluation.names), 'shape')}, {format_count(mode_count, 'mode')}. Lower is better."
    return ResultText(title, lines, evaluation.notes)
