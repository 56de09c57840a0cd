"""The Random tab: draw random shapes from the model."""

from shapelearn import draw_random_shapes
from shapelearn.frontend import MAX_RANDOM_SHAPE_COUNT, RandomShapes
from shapelearn_app.pages.analyse.controls import create_mode_count_box, create_seed_box, create_spin_box
from shapelearn_app.pages.analyse.outcome_cache import TaskRequest
from shapelearn_app.pages.analyse.result_text import ResultText
from shapelearn_app.pages.analyse.tabs.base import AnalysisTask
from shapelearn_app.views.scene import MeshLayer, Panel, Scene, ViewFrame
from shapelearn_app.widgets.pagination import Paginator


class RandomTask(AnalysisTask[RandomShapes]):
    title, start_label, save_label = "Random", "Draw shapes", "Save shapes…"
    description = "Draw random shapes from the model's distribution. Those of a good model resemble real shapes."
    is_reportable = False

    def add_controls(self) -> None:
        on_change = self.on_controls_changed
        self.count = create_spin_box(on_change, 1, MAX_RANDOM_SHAPE_COUNT, 8, "The number of shapes to draw.")
        self.modes, self.seed = create_mode_count_box(on_change), create_seed_box(on_change)
        self._paginator = Paginator(on_change)
        self.input_form.add_labelled_row("Shapes", self.count)
        advanced_form = self.input_form.add_collapsible_section()
        advanced_form.add_labelled_row("Modes", self.modes)
        advanced_form.add_labelled_row("Seed", self.seed)
        self.display_form.add_rows(self._paginator.buttons)

    def prepare_request(self) -> bool:
        """Increment the seed if the request already has a result, so that each click draws new shapes."""
        if self.current_result is not None:
            self.seed.stepUp()
        self.cache.clear_outcomes()
        return True

    def build_request(self) -> TaskRequest:
        return {"count": self.count.value(), "modes": self.modes.value() or None, "seed": self.seed.value()}

    def compute_result(self, request: TaskRequest) -> RandomShapes:
        return draw_random_shapes(self.study, **request)

    def advance_shape(self, step: int) -> None:
        self._paginator.advance_page(step)

    def get_display_state(self) -> object:
        return self._paginator.page_index

    def draw_result(self, shapes: RandomShapes) -> ResultText:
        indices = list(self._paginator.get_visible_indices(len(shapes.points)))
        frame = ViewFrame.from_points(shapes.points[indices], self.rotation)
        panels = [
            Panel([MeshLayer(shapes.points[index], shapes.cells)], frame, f"Random {index + 1}") for index in indices
        ]
        self.show_scene(Scene(panels))
        return ResultText.from_result(shapes)
