"""The Report tab: write an HTML report of the study and of the other tabs' valid results."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices

from shapelearn import AnalysisResult
from shapelearn_app.pages.analyse.controls import CheckList
from shapelearn_app.pages.analyse.outcome_cache import TaskRequest
from shapelearn_app.pages.analyse.result_text import ResultText
from shapelearn_app.pages.analyse.tabs.base import Task
from shapelearn_app.state.workspace import Workspace
from shapelearn_app.views.scene import Scene
from shapelearn_app.widgets.controls import create_button
from shapelearn_app.widgets.dialogs import ask_output_path


class ReportTask(Task[Path]):
    title, start_label = "Report", "Write the report…"
    description = (
        "Write a self-contained HTML file with the data, repairs, settings, model, figures, tables, and a methods "
        "paragraph with citations."
    )

    def __init__(self, workspace: Workspace, show_scene: Callable[[Scene], None], tasks: Sequence[Task[Any]]) -> None:
        super().__init__(workspace, show_scene)
        self._tasks = tasks

    def add_controls(self) -> None:
        self._path: Path | None = None
        tooltip = "Include this result in the report."
        self.result_list = CheckList(self.on_controls_changed, tooltip, checked_by_default=True)
        self.input_form.add_rows(self.result_list)
        self.display_form.add_rows(create_button("Open the report", self._open_report, "Open it in a web browser."))

    def refresh_options(self) -> None:
        self.result_list.set_options(
            (result, result.label) for task in self._tasks for result in task.list_report_results()
        )

    def prepare_request(self) -> bool:
        default_name = f"{self.study.path.stem} report.html"
        path = ask_output_path(self, self.workspace.preferences, "Write the report", default_name, "Web pages")
        self._path = path or self._path
        return bool(path)

    def build_request(self) -> TaskRequest:
        return {"path": self._path, "results": self.result_list.values}

    def compute_result(self, request: TaskRequest) -> Path:
        # Imported on use, because it loads matplotlib.
        from shapelearn import write_report

        return write_report(self.study, request["path"], request["results"], overwrite=True)

    def get_display_state(self) -> object:
        return self.result_list.values, self._list_test_results()

    def draw_placeholder(self, message: str) -> ResultText:
        super().draw_placeholder(message if self.job else self.description)
        return self._describe_contents("The report will contain")

    def draw_result(self, path: Path) -> ResultText:
        self.show_scene(Scene(message=f"Wrote {path}"))
        return self._describe_contents("The report contains")

    def _list_test_results(self) -> list[AnalysisResult]:
        return [result for task in self._tasks if task.is_hypothesis_test for result in task.list_report_results()]

    def _describe_contents(self, title: str) -> ResultText:
        lines = ["The data, the settings, the model and the methods."]
        test_results = self._list_test_results()
        for result in self.result_list.values:
            lines.append(f"{result.label}. {result.findings[0]}" if result in test_results else f"{result.label}.")
        if not self.result_list.values:
            lines.append("Results from the other tabs are added while they are up to date.")
        notes = []
        if len(test_results) > 1:
            notes.append("If you ran several tests and report only some, state that in your paper.")
        return ResultText(title, lines, notes)

    def _open_report(self) -> None:
        if path := self.current_result:
            QDesktopServices.openUrl(QUrl.fromLocalFile(path))
