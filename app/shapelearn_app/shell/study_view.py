"""The view of an open study: the step list, and the page of the selected step."""

from collections.abc import Callable
from typing import cast

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QHBoxLayout, QStackedWidget, QWidget

from shapelearn import MixedChiralityError
from shapelearn_app.pages.analyse.page import AnalysePage
from shapelearn_app.pages.check.page import CheckPage
from shapelearn_app.pages.check.sparse_page import SparseCheckPage
from shapelearn_app.pages.common.page import Page
from shapelearn_app.pages.data.cut_page import CutPage
from shapelearn_app.pages.data.mirroring import resolve_mixed_chirality
from shapelearn_app.pages.data.page import DataPage
from shapelearn_app.pages.explore.appearance_page import AppearanceExplorePage
from shapelearn_app.pages.explore.page import ExplorePage
from shapelearn_app.pages.export import ExportPage
from shapelearn_app.pages.landmarks.page import LandmarksPage
from shapelearn_app.pages.landmarks.sparse_page import SparseLandmarksPage
from shapelearn_app.pages.optimise.page import OptimisePage
from shapelearn_app.pages.optimise.sparse_page import SparseOptimisePage
from shapelearn_app.pages.parameterisation.page import ParameterisationPage
from shapelearn_app.pages.parameterisation.sparse_page import InterestPointsPage
from shapelearn_app.pages.parameterisation.template_page import TemplatePage
from shapelearn_app.shell.step_list import StepList
from shapelearn_app.shell.step_status import compute_step_statuses
from shapelearn_app.state.steps import LISTED_STEPS, Step
from shapelearn_app.state.workspace import Workspace

_PAGE_CLASSES = {
    page.step: page
    for page in (
        DataPage,
        CutPage,
        ParameterisationPage,
        LandmarksPage,
        OptimisePage,
        ExplorePage,
        CheckPage,
        AnalysePage,
        ExportPage,
    )
}

_SPARSE_PAGE_CLASSES = {
    page.step: page for page in (InterestPointsPage, SparseLandmarksPage, SparseOptimisePage, SparseCheckPage)
}


class StudyView(QWidget):
    def __init__(self, workspace: Workspace, first_step: Step) -> None:
        super().__init__()
        self.workspace = workspace
        self.step_list = StepList()
        self.pages: dict[Step, Page] = {}
        self._inactive_pages: list[Page] = []
        """Pages that were created for a different method than the current one."""
        self._stack = QStackedWidget()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.step_list)
        layout.addWidget(self._stack, 1)
        # Coalesces the changes of one event loop iteration into one refresh.
        self._refresh_timer = QTimer(self, singleShot=True, interval=0)
        self._refresh_timer.timeout.connect(self._refresh_page)
        workspace.worker.redraw_timer.redraw_due.connect(self._show_progress)
        workspace.changed.connect(self._refresh_timer.start)
        workspace.worker.changed.connect(self._refresh_timer.start)
        workspace.step_requested.connect(self.go_to_step)
        workspace.mixed_chirality_found.connect(self._on_mixed_chirality, Qt.ConnectionType.QueuedConnection)
        self.step_list.currentRowChanged.connect(self._show_row)
        self.step_list.itemClicked.connect(lambda item: self._show_row(self.step_list.row(item)))
        self.go_to_step(first_step)

    @property
    def page(self) -> Page:
        return cast(Page, self._stack.currentWidget())

    @property
    def is_idle(self) -> bool:
        """Whether no job is queued and no refresh is pending."""
        return not self.workspace.worker.jobs and not self._refresh_timer.isActive()

    def go_to_step(self, step: Step) -> None:
        """Show the page of `step`. The Cut page has no row in the step list, so it selects the Data row."""
        self.step_list.setCurrentRow(LISTED_STEPS.index(Step.DATA if step is Step.CUT else step))
        self._show_step(step)

    def build_model(self) -> None:
        self.go_to_step(Step.OPTIMISE)
        self.workspace.start_run()

    def apply_style(self) -> None:
        for page in self.pages.values():
            page.apply_style()
        self._refresh_page()

    def release_resources(self) -> None:
        self.workspace.worker.changed.disconnect(self._refresh_timer.start)
        self.workspace.blockSignals(True)
        self._refresh_timer.stop()
        self.workspace.worker.redraw_timer.redraw_due.disconnect(self._show_progress)
        for page in {*self.pages.values(), *self._inactive_pages}:
            page.release_resources()

    def _on_mixed_chirality(self, error: MixedChiralityError, restart_run: Callable[[], None]) -> None:
        if self.isVisible() and resolve_mixed_chirality(self, self.workspace, error):
            restart_run()

    def _show_row(self, row: int) -> None:
        self._show_step(LISTED_STEPS[row])

    def _show_step(self, step: Step) -> None:
        page, page_class = self.pages.get(step), self._get_page_class(step)
        if page is None or type(page) is not page_class:
            if page:
                self._inactive_pages.append(page)
            reusable_pages = (candidate for candidate in self._inactive_pages if type(candidate) is page_class)
            page = self.pages[step] = next(reusable_pages, None) or page_class(self.workspace)
            page.apply_style()
            self._stack.addWidget(page)
        elif page is self.page:
            return
        self._stack.setCurrentWidget(page)
        self.workspace.retry_cancelled_requests()

    def _get_page_class(self, step: Step) -> type[Page]:
        study = self.workspace.study
        if step is Step.EXPLORE and study.has_images:
            return AppearanceExplorePage
        if step is Step.PARAMETERISATION and study.method.uses_template:
            return TemplatePage
        # The Check page follows the displayed run, whose method may differ from that of the current settings.
        run = self.workspace.displayed_run if step is Step.CHECK else None
        if step in _SPARSE_PAGE_CLASSES and not study.get_method(run).has_cells:
            return _SPARSE_PAGE_CLASSES[step]
        return _PAGE_CLASSES[step]

    def _refresh_page(self) -> None:
        if type(self.page) is not self._get_page_class(self.page.step):
            self._show_step(self.page.step)
        self.page.refresh_part_visibility()
        self.page.refresh_display()
        self._show_statuses()

    def _show_progress(self) -> None:
        self.page.show_progress()
        self._show_statuses()

    def _show_statuses(self) -> None:
        self.step_list.show_statuses(compute_step_statuses(self.workspace))
