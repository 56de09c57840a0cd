"""The base class of tabs that load new shapes: it selects the files and resolves ambiguous input options."""

from functools import partial
from pathlib import Path
from typing import Any

from shapelearn import ChoiceNeeded, Cohort
from shapelearn.frontend import load_compatible_cohort
from shapelearn_app.pages.analyse.outcome_cache import TaskRequest
from shapelearn_app.pages.analyse.result_text import ResultText
from shapelearn_app.pages.analyse.tabs.base import Task
from shapelearn_app.pages.common.choice_form import ChoiceForm
from shapelearn_app.widgets.controls import create_button
from shapelearn_app.widgets.dialogs import ask_files


class ShapeInputTask[Value](Task[Value]):
    def add_controls(self) -> None:
        self._paths: tuple[Path, ...] = ()
        self._input_options: dict[str, Any] = {}
        self._choice_form: ChoiceForm | None = None
        self._displayed_error: BaseException | None = None
        tooltip = "Load every shape in a folder."
        self._directory_button = create_button("Choose a folder…", self._load_directory, tooltip)
        self.form_layout.insertRow(2, self._directory_button)

    def prepare_request(self) -> bool:
        paths = ask_files(self, self.workspace.preferences, "Choose shapes")
        if paths:
            self._set_paths(*paths)
        return bool(paths)

    def build_request(self) -> TaskRequest:
        return {"paths": self._paths, "input_options": dict(self._input_options)}

    def load_cohort(self, request: TaskRequest, to_add: bool = False) -> Cohort:
        return load_compatible_cohort(self.study, request["paths"], to_add=to_add, **request["input_options"])

    def refresh_options(self) -> None:
        self._directory_button.setEnabled(not self.job)
        outcome = self.outcome
        error = outcome.error if outcome else None
        if error is self._displayed_error:
            return
        if self._choice_form:
            self.form_layout.removeRow(self._choice_form)
        self._displayed_error, self._choice_form = error, None
        if isinstance(error, ChoiceNeeded):
            self._choice_form = ChoiceForm(error, partial(self._set_input_option, error.option))
            self._choice_form.add_rows(self._choice_form.button)
            # A long choice must not widen the form; its tooltip has the full text.
            self._choice_form.setMinimumWidth(1)
            self.form_layout.insertRow(3, self._choice_form)

    def describe_error(self, error: BaseException) -> ResultText:
        if isinstance(error, ChoiceNeeded):
            return ResultText("The input is ambiguous", [error.question, "Select an option on the right."])
        return super().describe_error(error)

    def _set_paths(self, *paths: Path) -> None:
        """Select `paths`, and discard the input options of the previous selection."""
        self._paths, self._input_options = paths, {}

    def _load_directory(self) -> None:
        if directory := self.ask_directory("Choose a folder of shapes"):
            self._set_paths(directory)
            self.start_job()

    def _set_input_option(self, option: str, value: object) -> None:
        self._input_options[option] = value
        self.start_job()
