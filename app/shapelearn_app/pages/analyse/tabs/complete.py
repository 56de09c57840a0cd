"""The Complete tab: predict the missing region of a partial shape."""

from pathlib import Path

import numpy as np

from shapelearn import complete
from shapelearn.frontend import Completion, compute_display_rotation
from shapelearn_app.pages.analyse.outcome_cache import TaskRequest
from shapelearn_app.pages.analyse.result_text import ResultText
from shapelearn_app.pages.analyse.scenes import MAP_LINE_WIDTH
from shapelearn_app.pages.analyse.tabs.base import AnalysisTask
from shapelearn_app.views.colours import GREY, ColourScale
from shapelearn_app.views.scene import MeshLayer, Panel, Scene, ViewFrame

_PREDICTED_COLOUR = (230, 159, 0)
_POSE_CAVEAT = "A small or featureless part may be registered wrongly, which the uncertainty does not include."
_UNCERTAINTY_DEFINITION = "The uncertainty is the leave-one-out error of completing this part of the training shapes."


class CompleteTask(AnalysisTask[Completion]):
    title, start_label, save_label = "Complete", "Choose a partial shape…", "Save shape and tables…"
    description = (
        "Predict the missing region of a broken or partly scanned shape, with its uncertainty. The input is a mesh "
        "that is open where it was cut, or one section of an outline, in any pose and in the study's units."
    )
    requires_cells = True
    is_reportable = False

    def add_controls(self) -> None:
        self._path: Path | None = None

    def prepare_request(self) -> bool:
        path = self.ask_file("Choose a partial shape")
        self._path = path or self._path
        return bool(path)

    def build_request(self) -> TaskRequest:
        return {"part": self._path}

    def compute_result(self, request: TaskRequest) -> Completion:
        return complete(self.study, **request)

    def draw_result(self, completion: Completion) -> ResultText:
        points, uncertainty = completion.points, completion.uncertainty
        frame = ViewFrame.from_points(points, compute_display_rotation(points))
        scale = ColourScale(f"Uncertainty, 1 standard deviation ({self.length_unit})", 0, uncertainty.max())
        region_colours = np.where(completion.observed_mask[:, None], GREY, _PREDICTED_COLOUR).astype(np.uint8)
        panels = [
            Panel([MeshLayer(points, completion.cells, colours, width=MAP_LINE_WIDTH)], frame, title)
            for title, colours in (
                ("Observed (grey) and predicted (orange)", region_colours),
                ("Uncertainty", scale.map_to_colours(uncertainty)),
            )
        ]
        self.show_scene(Scene(panels, 2, scale))
        title = f"Completion of {self._path.name}" if self._path else completion.title
        return ResultText(title, [*completion.findings, _UNCERTAINTY_DEFINITION], [*completion.notes, _POSE_CAVEAT])
