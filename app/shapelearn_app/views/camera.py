"""The orthographic camera that all panels of a view share."""

from dataclasses import dataclass, field
from math import ceil

import numpy as np
from PySide6.QtCore import QRectF, QSizeF

from shapelearn.frontend import Array
from shapelearn_app.views.scene import Scene, ViewFrame

TITLE_HEIGHT, LEGEND_HEIGHT = 24, 48
_FILL_FRACTION = 0.9


@dataclass(eq=False)
class Camera:
    rotation: Array = field(default_factory=lambda: np.eye(3))
    pan: Array = field(default_factory=lambda: np.zeros(2))
    """The offset right and down, as fractions of the panel's height."""
    zoom: float = 1.0

    def rotate_by_drag(self, right_angle: float, down_angle: float) -> None:
        """Rotate as if the near side were dragged by `right_angle` and `down_angle`, in radians."""
        cos_y, sin_y, cos_x, sin_x = np.cos(right_angle), np.sin(right_angle), np.cos(down_angle), np.sin(down_angle)
        self.rotation = (
            self.rotation
            @ np.array([[cos_y, 0, -sin_y], [0, 1, 0], [sin_y, 0, cos_y]])
            @ np.array([[1, 0, 0], [0, cos_x, sin_x], [0, -sin_x, cos_x]])
        )


@dataclass(frozen=True, eq=False)
class ScreenProjection:
    """The transform from one panel's world coordinates to widget pixels."""

    viewport: QRectF
    focus: Array
    """The world point at the centre of the viewport."""
    axes: Array
    """Columns: right, up and, in 3D, towards the viewer."""
    scale: float

    def to_screen(self, points: Array) -> Array:
        """Return x and y in pixels for `points` (..., dim) and, in 3D, z towards the viewer."""
        screen_points = (points - self.focus) @ (self.axes * [self.scale, -self.scale, self.scale][: len(self.axes)])
        screen_points[..., :2] += self.viewport.center().toTuple()
        return np.asarray(screen_points)


def compute_projections(
    scene: Scene, size: QSizeF, camera: Camera, y_down: bool, magnification: float
) -> list[ScreenProjection]:
    """Lay out the panels of `scene` in a widget of `size`, and return the projection of each."""
    panel_count = len(scene.panels)
    if not panel_count:
        return []
    title_height = TITLE_HEIGHT * magnification if any(panel.title for panel in scene.panels) else 0
    height = size.height() - (LEGEND_HEIGHT * magnification if scene.legend else 0)

    def compute_cell_size(column_count: int) -> QSizeF:
        return QSizeF(size.width() / column_count, max(height / ceil(panel_count / column_count) - title_height, 1))

    column_count = scene.column_count or max(
        range(1, panel_count + 1),
        key=lambda column_count: _compute_fit_scale(scene.panels[0].frame, compute_cell_size(column_count)),
    )
    projections = []
    for index, panel in enumerate(scene.panels):
        (row, column), cell_size = divmod(index, column_count), compute_cell_size(column_count)
        frame, scale = panel.frame, _compute_fit_scale(panel.frame, cell_size) * camera.zoom
        axes = frame.rotation @ camera.rotation if len(frame.centre) == 3 else frame.rotation * [1, -1 if y_down else 1]
        focus = frame.centre - axes[:, :2] @ (camera.pan * [1, -1]) * cell_size.height() / scale
        viewport = QRectF(
            column * cell_size.width(),
            row * (cell_size.height() + title_height) + title_height,
            cell_size.width(),
            cell_size.height(),
        )
        projections.append(ScreenProjection(viewport, focus, axes, scale))
    return projections


def _compute_fit_scale(frame: ViewFrame, cell_size: QSizeF) -> float:
    return float(
        _FILL_FRACTION
        * min(max(cell_size.width(), 1) / frame.half_extents[0], cell_size.height() / frame.half_extents[1])
        / 2
    )
