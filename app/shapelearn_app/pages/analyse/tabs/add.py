"""The Add tab: add shapes to the study and resume optimisation. They are previewed, as adding cannot be undone."""

from PySide6.QtCore import QRegularExpression
from PySide6.QtGui import QRegularExpressionValidator
from PySide6.QtWidgets import QLineEdit

from shapelearn import Cancelled, Cohort, add_shapes
from shapelearn.frontend import compute_display_rotation, format_skipped_notes
from shapelearn_app.pages.analyse.outcome_cache import TaskRequest
from shapelearn_app.pages.analyse.result_text import ResultText
from shapelearn_app.pages.analyse.tabs.input_base import ShapeInputTask
from shapelearn_app.state.worker import Job
from shapelearn_app.views.images import build_shape_layer
from shapelearn_app.views.scene import Panel, Scene, ViewFrame
from shapelearn_app.widgets.controls import create_button, create_check_box
from shapelearn_app.widgets.pagination import Paginator
from shapelearn_app.widgets.text import format_count, format_error, format_tooltip


class AddTask(ShapeInputTask[Cohort]):
    title, start_label = "Add", "Choose shapes…"
    description = "Preview new shapes, add them to the study, and resume optimisation from the current model."

    def add_controls(self) -> None:
        super().add_controls()
        self.start_button.setProperty("role", "")
        self._paginator = Paginator(self.on_controls_changed)
        tooltip = "Reflect the new shapes, if they are from the other side of the body."
        self.mirror = create_check_box("Mirror", self.on_controls_changed, tooltip)
        self.suffix = QLineEdit(placeholderText="For example _R")
        self.suffix.setValidator(QRegularExpressionValidator(QRegularExpression(r"[A-Za-z0-9_-]*"), self))
        self.suffix.setToolTip(format_tooltip("Appended to the new shapes' names. Use it if those names are in use."))
        tooltip = "The current model is kept as a previous run."
        self._add_button = create_button("Add and continue", self._add_shapes, tooltip, "primary")
        self.display_form.add_section("New shapes")
        self.display_form.add_rows(self._paginator.buttons, self.mirror)
        self.display_form.add_labelled_row("Name suffix", self.suffix)
        self.display_form.add_rows(self._add_button)

    def refresh_options(self) -> None:
        super().refresh_options()
        self._add_button.setEnabled(not self.job)

    def compute_result(self, request: TaskRequest) -> Cohort:
        return self.load_cohort(request, to_add=True)

    def advance_shape(self, step: int) -> None:
        self._paginator.advance_page(step)

    def get_display_state(self) -> object:
        return self._paginator.page_index

    def draw_result(self, cohort: Cohort) -> ResultText:
        panels = []
        for index in self._paginator.get_visible_indices(len(cohort.subjects)):
            subject = cohort.subjects[index]
            frame = ViewFrame.from_points(subject.shape.points, compute_display_rotation(subject.shape.points))
            panels.append(Panel([build_shape_layer(subject.shape)], frame, subject.name))
        self.show_scene(Scene(panels))
        notes = [*format_skipped_notes(cohort.skipped), *cohort.notes]
        for subject in cohort.subjects:
            notes += [f"Check {subject.name}: {warning}" for warning in (*subject.warnings, *subject.repairs)]
        hint = "Press “Add and continue” to add them. This cannot be undone, but they can be excluded under Data."
        return ResultText(f"{format_count(len(cohort.subjects), self.study.kind)}, not yet added", [hint], notes)

    def _add_shapes(self) -> None:
        workspace, cohort = self.workspace, self.current_result
        if not cohort:
            return
        mirror, suffix, previous_names = self.mirror.isChecked(), self.suffix.text(), self.study.names

        def add_cohort() -> None:
            add_shapes(self.study, cohort, mirror=mirror, suffix=suffix)

        def on_finished(error: BaseException | None) -> None:
            self.job = None
            if self.study.names != previous_names:
                self.cache.clear_outcomes()
                workspace.message_emitted.emit(f"Added {format_count(len(cohort.subjects), 'shape')}.", False)
            if not error:
                workspace.start_run()
            elif not isinstance(error, Cancelled):
                workspace.message_emitted.emit(format_error(error), True)

        self.job = workspace.worker.submit_job(Job("Adding", add_cohort, on_finished, on_finished))
