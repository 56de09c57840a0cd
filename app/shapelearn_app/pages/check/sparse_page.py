"""The Check step of the sparse method, which shows each example's detected and imputed landmarks."""

from shapelearn import Result
from shapelearn.frontend import Checks
from shapelearn_app.pages.check.page import CheckPage
from shapelearn_app.pages.check.table import COLUMNS
from shapelearn_app.pages.common.example_view import ExampleView
from shapelearn_app.state.workspace import Workspace
from shapelearn_app.views.scene import Scene


class SparseCheckPage(CheckPage):
    columns = (
        *COLUMNS[:2],
        ("Imputed", "The fraction of the landmarks that were not detected, and are predicted by the model."),
        *COLUMNS[4:],
    )

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.example_view = ExampleView(workspace, self.refresh_display, show_candidates=False)
        for widget in (self.colouring, self.landmark_button):
            widget.hide()
        self.controls.add_rows(self.example_view)

    def get_display_state(self) -> object:
        return self.example_view.display_state, bool(self.example_view.request_candidates())

    def _build_scene(self, result: Result, checks: Checks, name: str) -> Scene:
        return self.example_view.build_scene(name, result)
