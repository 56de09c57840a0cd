"""The Analyse step: a tab for each analysis of the current model."""

from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSplitter, QStackedWidget, QTabBar

from shapelearn_app.pages.analyse.result_text import ResultTextView
from shapelearn_app.pages.analyse.tabs.base import Task
from shapelearn_app.pages.analyse.tabs.registry import TASK_CLASSES
from shapelearn_app.pages.analyse.tabs.report import ReportTask
from shapelearn_app.pages.common.model_page import ModelPage
from shapelearn_app.state.steps import Step
from shapelearn_app.state.workspace import MODEL_REQUEST, Workspace
from shapelearn_app.views.scene import Scene
from shapelearn_app.widgets.text import format_tooltip


class AnalysePage(ModelPage):
    step = Step.ANALYSE

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        tasks = [task_class(workspace, self._show_scene) for task_class in TASK_CLASSES]
        self.tasks: list[Task[Any]] = [*tasks, ReportTask(workspace, self._show_scene, tasks)]
        self.tabs = QTabBar(expanding=False, drawBase=False)
        self.tabs.setStyleSheet("QTabBar::tab { padding: 6px 10px; }")
        self._figure_stack = QStackedWidget()
        self.result_text_view = ResultTextView()
        for task in self.tasks:
            index = self.tabs.addTab(task.title)
            self.tabs.setTabToolTip(index, format_tooltip(task.description))
            self.tabs.setTabVisible(index, self.study.method.has_cells or not task.requires_cells)
            self.controls.add_rows(task)
            if task.figures:
                self._figure_stack.addWidget(task.figures)
        self.tabs.currentChanged.connect(lambda _: self._on_tab_changed())
        self.set_secondary_pane(self._figure_stack, fraction=0.46, beside=True)
        splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=1)
        splitter.addWidget(self._splitter)
        splitter.addWidget(self.result_text_view)
        splitter.setSizes([7300, 2700])
        self.centre_layout.addWidget(self.tabs)
        self.centre_layout.addWidget(splitter, 1)
        self.view.clicked.connect(lambda pick: self.task.on_shape_clicked(pick))

    @property
    def task(self) -> Task[Any]:
        """The task of the current tab."""
        return self.tasks[self.tabs.currentIndex()]

    def advance_subject(self, step: int) -> None:
        if self.task.isEnabled():
            self.task.advance_shape(step)

    def refresh_display(self) -> None:
        workspace, task, result = self.workspace, self.task, self.refresh_displayed_result()
        self.controls.form_layout.setRowVisible(self.run_combo_box, bool(workspace.selected_run_number))
        is_current = bool(result and result.run == self.study.find_latest_run() and not workspace.run_job)
        for other_task in self.tasks:
            self.controls.form_layout.setRowVisible(other_task, other_task is task)
        task.setEnabled(is_current)
        if not result or not is_current:
            self._show_placeholder()
            return
        task.refresh_controls(result)
        if not self.is_drawn(task, result, task.outcome, task.get_display_state(), task.get_placeholder_message()):
            self.result_text_view.set_result_text(task.draw_outcome())
            if task.figures:
                self._figure_stack.setCurrentWidget(task.figures)
            self.secondary_pane.setVisible(bool(task.figures) and task.current_result is not None)

    def _show_placeholder(self) -> None:
        workspace = self.workspace
        if workspace.run_job or (workspace.displayed_run and workspace.displayed_run == self.study.find_latest_run()):
            message = workspace.get_pending_message(MODEL_REQUEST)
        elif workspace.selected_run_number:
            message = "Only the current model is analysed. Select “The latest model” on the right."
        else:
            message = "Analyses need a model that is up to date."
        self.show_message(message)
        self.task.form_layout.setRowVisible(self.task.display_form, False)
        self.result_text_view.set_result_text(None)
        self.view.show()
        self.secondary_pane.hide()

    def _show_scene(self, scene: Scene) -> None:
        """Show `scene`. If it is empty, hide the view so that the plots fill the page."""
        self.view.setVisible(bool(scene.panels or scene.message))
        self.view.show_scene(scene)

    def _on_tab_changed(self) -> None:
        self.view.reset_camera()
        self.refresh_display()
