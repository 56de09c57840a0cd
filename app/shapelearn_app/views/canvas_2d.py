"""Rendering of 2D scenes with QPainter."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath, QPaintEvent, QPen, QTransform
from PySide6.QtWidgets import QWidget

from shapelearn.frontend import Array
from shapelearn_app.views.camera import ScreenProjection
from shapelearn_app.views.scene import ArrowLayer, ImageLayer, MeshLayer, Panel, PointLayer, SceneLayer
from shapelearn_app.widgets.theme import get_theme


class Canvas2D(QWidget):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._panels: list[tuple[Panel, ScreenProjection]] = []
        self._magnification = 1.0

    def draw_panels(
        self, panels: Sequence[Panel], projections: Sequence[ScreenProjection], magnification: float
    ) -> None:
        self._panels, self._magnification = list(zip(panels, projections, strict=True)), magnification
        self.update()

    def set_screenshot_mode(self, is_screenshot: bool) -> None:
        """Do nothing, because 2D scenes are always antialiased."""

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(get_theme().base))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for panel, projection in self._panels:
                painter.setClipRect(projection.viewport)
                for layer in _sort_back_to_front(panel.layers):
                    self._paint_layer(painter, layer, projection)

    def _paint_layer(self, painter: QPainter, layer: SceneLayer, projection: ScreenProjection) -> None:
        screen_points = projection.to_screen(layer.points)
        if isinstance(layer, ImageLayer):
            row_count, column_count = layer.pixels.shape[:2]
            painter.save()
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.setTransform(
                QTransform(
                    *(screen_points[1] - screen_points[0]) / column_count,
                    *(screen_points[3] - screen_points[0]) / row_count,
                    *screen_points[0],
                ),
                True,
            )
            painter.drawImage(0, 0, QImage(layer.pixels.data, column_count, row_count, QImage.Format.Format_RGBA8888))
            painter.restore()
        elif isinstance(layer, MeshLayer) and layer.cells.shape[1] == 1:
            colours = (
                layer.colour.tolist()
                if isinstance(layer.colour, np.ndarray)
                else [[layer.colour or get_theme().line]] * len(screen_points)
            )
            for point, point_colour in zip(screen_points.tolist(), colours, strict=True):
                painter.setPen(self._create_pen(QColor(*point_colour), layer.width + 1))
                painter.drawPoint(QPointF(*point))
        elif isinstance(layer, PointLayer):
            painter.setPen(self._create_pen(QColor(layer.colour), layer.size))
            painter.drawPoints([QPointF(*point) for point in screen_points.tolist()])
        elif isinstance(layer, ArrowLayer):
            heads = projection.to_screen(layer.points + layer.vectors)
            barb_offsets = (screen_points - heads) @ [1, 1j]
            barb_offsets *= np.minimum(0.4, 7 * self._magnification / (abs(barb_offsets) + 1e-9))
            barbs = [heads + (barb_offsets * np.exp(angle)).view(float).reshape(-1, 2) for angle in (0.45j, -0.45j)]
            lines = np.concatenate([np.stack([end, heads], axis=1) for end in (screen_points, *barbs)])
            painter.strokePath(build_segment_path(lines), self._create_pen(QColor(layer.colour), 1.2))
        elif isinstance(layer.colour, np.ndarray):
            if len(layer.colour):
                painter.strokePath(
                    build_segment_path(screen_points[layer.cells]),
                    self._create_pen(QColor(get_theme().muted), layer.width + 1.5),
                )
            for endpoints, colour in zip(
                screen_points[layer.cells].reshape(-1, 4).tolist(),
                layer.colour[layer.cells[:, 0]].tolist(),
                strict=True,
            ):
                painter.setPen(self._create_pen(QColor(*colour), layer.width))
                painter.drawLine(QLineF(*endpoints))
        else:
            colour = QColor(layer.colour or get_theme().line)
            colour.setAlphaF(layer.opacity)
            painter.setPen(self._create_pen(colour, layer.width))
            painter.drawPath(build_segment_path(screen_points[layer.cells]))

    def _create_pen(self, colour: QColor, width: float) -> QPen:
        return QPen(
            colour,
            width * self._magnification,
            Qt.PenStyle.SolidLine,
            Qt.PenCapStyle.RoundCap,
            Qt.PenJoinStyle.RoundJoin,
        )


def _sort_back_to_front(layers: Sequence[SceneLayer]) -> list[SceneLayer]:
    """Return images, then meshes, then points and arrows. The first of `layers` is the last of its group."""

    def get_sort_key(layer: SceneLayer) -> tuple[bool, bool, bool]:
        return not isinstance(layer, ImageLayer), isinstance(layer, PointLayer | ArrowLayer), layer is layers[0]

    return sorted(layers, key=get_sort_key)


def build_segment_path(segments: Array) -> QPainterPath:
    """Return a path of `segments` (count, 2, 2), joining each segment that starts where the previous ends."""
    is_break = np.r_[(segments[1:, 0] != segments[:-1, 1]).any(axis=1), True][: len(segments)]
    keep_mask = np.column_stack([np.ones_like(is_break), is_break]).ravel()
    x, y = segments.reshape(-1, 2)[keep_mask].T
    path: QPainterPath = pg.arrayToQPath(x, y, np.tile([True, False], len(segments))[keep_mask])
    return path
