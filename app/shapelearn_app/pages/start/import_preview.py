"""The import preview: the shapes that were read, or a question if the input is ambiguous."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QLabel, QPlainTextEdit, QWidget

from shapelearn import ChoiceNeeded
from shapelearn_app.pages.common.choice_form import ChoiceForm
from shapelearn_app.pages.start.centred_page import CentredPage
from shapelearn_app.pages.start.input_options import (
    add_input_options,
    add_part_controls,
    add_pattern_field,
    add_unsegmented_check_box,
)
from shapelearn_app.preload import load_engine, load_views
from shapelearn_app.state.worker import Job, Worker
from shapelearn_app.widgets.controls import FormWidget, create_button, create_label, create_row
from shapelearn_app.widgets.text import format_count, format_error, format_remedies, format_tooltip

if TYPE_CHECKING:
    from shapelearn import Cohort
    from shapelearn.frontend import Defect

_MAX_THUMBNAIL_COUNT = 7


@dataclass(frozen=True)
class CohortSource:
    """The input `paths`, or the name of a generated `sample`."""

    title: str
    paths: list[Path] = field(default_factory=list)
    sample: str | None = None

    def load_and_screen(self, input_options: dict[str, Any]) -> tuple[Cohort, dict[str, Defect]]:
        load_engine()
        from shapelearn import InputOptions, load_cohort, sample_cohort
        from shapelearn.frontend import find_defects

        cohort: Cohort = (
            sample_cohort(self.sample) if self.sample else load_cohort(self.paths, InputOptions(**input_options))
        )
        dim = cohort.subjects[0].shape.points.shape[1]
        load_views(dim)
        return cohort, find_defects(cohort.subjects, sizes_comparable=cohort.sizes_comparable, keeps_size=dim == 3)


class PreviewPage(CentredPage):
    def __init__(
        self,
        source: CohortSource,
        worker: Worker,
        on_accept: Callable[[Cohort, bool], None],
        on_cancel: Callable[[], object],
        build_immediately: bool,
    ) -> None:
        super().__init__()
        self._source, self._worker, self._on_accept, self._on_cancel = source, worker, on_accept, on_cancel
        self._build_immediately = build_immediately
        self._input_options: dict[str, Any] = {}
        self.form.add_rows(create_label(source.title, "title"))
        self._body = FormWidget()
        self.form.add_rows(self._body)
        self._load_cohort()

    def _load_cohort(self, **input_options: Any) -> None:
        self._input_options |= input_options
        self._reset_body("Reading…")
        self._add_button_row()
        options_snapshot = dict(self._input_options)
        self._worker.submit_job(
            Job("Reading", lambda: self._source.load_and_screen(options_snapshot), self._show_cohort, self._show_error)
        )

    def _reset_body(self, heading: str) -> None:
        self.form.form_layout.takeRow(self._body)
        self._body.hide()
        self._body.deleteLater()
        self._body = FormWidget()
        self.form.add_rows(self._body)
        self._body.add_rows(create_label(heading, "heading"))

    def _add_button_row(self, *buttons: QWidget) -> None:
        reset_buttons = (
            [create_button("Reset options", self._reset_input_options)] if self._input_options and buttons else []
        )
        self._body.add_rows(
            create_label(), create_row(create_button("Cancel", self._on_cancel), *reset_buttons, *buttons)
        )
        if buttons:
            buttons[-1].setFocus()

    def _reset_input_options(self) -> None:
        self._input_options = {}
        self._load_cohort()

    def _show_error(self, error: BaseException) -> None:
        if isinstance(error, ChoiceNeeded):
            self._reset_body("The input is ambiguous")
            choice_form = ChoiceForm(error, lambda value: self._load_cohort(**{error.option: value}))
            self._body.add_rows(choice_form)
            if error.option in ("labels", "structures", "slice_files"):
                add_part_controls(
                    self._body.add_collapsible_section("A model of several parts"),
                    self._input_options,
                    self._load_cohort,
                )
            add_unsegmented_check_box(self._body, bool(self._input_options.get("unsegmented")), self._load_cohort)
            self._add_button_row(choice_form.button)
            return
        self._reset_body("Nothing was loaded")
        self._body.add_rows(_create_details_box(format_error(error)))
        pattern_field = add_pattern_field(self._body, self._input_options, self._load_cohort)
        add_part_controls(self._body, self._input_options, self._load_cohort)
        add_unsegmented_check_box(self._body, bool(self._input_options.get("unsegmented")), self._load_cohort)
        self._add_button_row(create_button("Try again", pattern_field.returnPressed.emit, role="primary"))

    def _show_cohort(self, screened_cohort: tuple[Cohort, dict[str, Defect]]) -> None:
        from shapelearn.frontend import get_shape_kind

        cohort, defects = screened_cohort
        heading = format_count(len(cohort.subjects), get_shape_kind(cohort.subjects[0].shape))
        if cohort.skipped:
            heading += f", and {len(cohort.skipped)} that cannot be used"
        self._reset_body(heading)
        self._body.add_rows(self._create_thumbnail_row(cohort), *(create_label(note, "hint") for note in cohort.notes))
        lines = [f"Skipped {entry.source}: {entry.reason}" for entry in cohort.skipped]
        remedies = (remedy for entry in cohort.skipped for remedy in entry.remedies)
        lines += dict.fromkeys(format_remedies(remedies))
        for name, defect in defects.items():
            is_excluded = defect.is_severe and not self._input_options.get("keep_faulty")
            lines.append(f"{'Excluded' if is_excluded else 'Check'} {name}: {defect.description}")
        lines += [f"Check {subject.name}: {warning}" for subject in cohort.subjects for warning in subject.warnings]
        lines += [f"Repaired {subject.name}: {repair}" for subject in cohort.subjects for repair in subject.repairs]
        if lines:
            self._body.add_rows(_create_details_box("\n".join(lines)))
        if self._source.paths:
            add_input_options(
                self._body.add_collapsible_section(), cohort.subjects[0].shape, self._input_options, self._load_cohort
            )
        self._add_button_row(
            create_button("Inspect the shapes first", lambda: self._accept_cohort(cohort, should_build=False)),
            create_button(
                "Show the model" if cohort.corresponded else "Build the model",
                lambda: self._accept_cohort(cohort, should_build=True),
                role="primary",
            ),
        )
        if self._build_immediately:
            self._accept_cohort(cohort, should_build=True)

    def _accept_cohort(self, cohort: Cohort, should_build: bool) -> None:
        self.setEnabled(False)
        self._on_accept(cohort, should_build)

    def _create_thumbnail_row(self, cohort: Cohort) -> QWidget:
        from shapelearn.frontend import compute_display_rotation
        from shapelearn_app.views.images import is_in_pixels
        from shapelearn_app.views.thumbnails import render_thumbnail

        thumbnails = []
        for subject in cohort.subjects[:_MAX_THUMBNAIL_COUNT]:
            rotation = compute_display_rotation(subject.shape.points)
            image = render_thumbnail(subject.shape, rotation, 90, self.devicePixelRatioF(), is_in_pixels(subject))
            thumbnails.append(QLabel(pixmap=QPixmap(image), alignment=Qt.AlignmentFlag.AlignCenter))
            thumbnails[-1].setToolTip(format_tooltip(subject.name))
        return create_row(*thumbnails)


def _create_details_box(text: str) -> QPlainTextEdit:
    details_box = QPlainTextEdit(readOnly=True)
    details_box.setMaximumHeight(130)
    details_box.setPlainText(text)
    return details_box
