"""The Optimise step of the sparse method, which draws the landmarks over the examples."""

from shapelearn.frontend import RunProgress, SparseRunProgress
from shapelearn_app.pages.common.example_view import build_landmark_panel
from shapelearn_app.pages.optimise.page import OptimisePage
from shapelearn_app.views.scene import Scene


class SparseOptimisePage(OptimisePage):
    def _build_scene(self, progress: RunProgress) -> Scene:
        if not isinstance(progress, SparseRunProgress):
            run = self.study.find_latest_run()
            result = self.workspace.request_run_result(run) if run else None
            if not result:
                return Scene()
            progress = SparseRunProgress.from_result(result)
        panels = [
            build_landmark_panel(self.study.subjects[name].shape, name, points, present_mask)
            for name, points, present_mask in zip(progress.names, progress.input_points, progress.present, strict=True)
        ]
        return Scene(panels)
