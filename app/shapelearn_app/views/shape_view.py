"""A view of 2D or 3D scenes: panels with a shared camera, picking and draggable markers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QEvent, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from shapelearn.frontend import Array
from shapelearn_app.views import annotations
from shapelearn_app.views.camera import Camera, ScreenProjection, compute_projections
from shapelearn_app.views.canvas_2d import Canvas2D
from shapelearn_app.views.part_visibility import filter_scene_parts
from shapelearn_app.views.picking import PickResult, is_occluded, pick_point
from shapelearn_app.views.scene import ImageLayer, MeshLayer, Scene, to_drawable_scene
from shapelearn_app.views.screenshots import compute_magnification
from shapelearn_app.widgets.theme import get_theme

_DRAG_THRESHOLD_PIXELS = 4
_RADIANS_PER_PIXEL = 0.009


@dataclass
class _DragState:
    start_pixel: Array
    last_pixel: Array
    marker: tuple[int, int] | None
    """The panel index and marker index of the dragged marker."""
    has_moved: bool = False
    hit: PickResult | None = None


class ShapeView(QWidget):
    clicked = Signal(PickResult)
    hovered = Signal(object)
    """A `Hit`, or None."""
    marker_clicked = Signal(int)
    marker_dropped = Signal(int, PickResult)

    def __init__(self, dim: int) -> None:
        super().__init__(accessibleName="Shapes", minimumSize=QSize(200, 160), focusPolicy=Qt.FocusPolicy.ClickFocus)
        self.scene, self.camera, self.y_down = Scene(), Camera(), False
        self.projections: list[ScreenProjection] = []
        self.part_visibility: Sequence[bool] = ()
        self._dim, self._magnification = dim, 1.0
        self._drag_state: _DragState | None = None
        self.canvas: Any = None
        """Created when the first shape is shown, because initialising VTK is slow."""
        self._overlay = _Overlay(self)
        self._overlay.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)

    def _create_canvas(self) -> None:
        if self._dim == 3:
            from shapelearn_app.views.canvas_3d import Canvas3D

            self.canvas = Canvas3D(self)
        else:
            self.canvas = Canvas2D(self)
        self.canvas.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.canvas.resize(self.size())
        self.canvas.setVisible(True)
        self._overlay.raise_()

    def show_scene(self, scene: Scene) -> None:
        self.scene = to_drawable_scene(filter_scene_parts(scene, self.part_visibility))
        self.redraw_scene()

    def show_markers(self, scene: Scene) -> None:
        """Show a `scene` that differs from the current one only in its markers, without rendering its layers."""
        self.scene = scene
        self._overlay.update()

    def reset_camera(self) -> None:
        self.camera = Camera()
        self.redraw_scene()

    def redraw_scene(self) -> None:
        self.projections = compute_projections(
            self.scene, QSizeF(self.size()), self.camera, self.y_down, self._magnification
        )
        if self.scene.panels and self.canvas is None:
            self._create_canvas()
        if self.canvas is not None:
            self.canvas.draw_panels(self.scene.panels, self.projections, self._magnification)
        self._overlay.update()

    def render_image(self, size: QSize) -> QImage:
        """Render the scene at `size` pixels, with lines and text scaled in proportion."""
        original_size, pixel_ratio = self.size(), self.devicePixelRatioF()
        self._magnification = compute_magnification(size) / pixel_ratio
        if self.canvas is None:
            self._create_canvas()
        self.canvas.set_screenshot_mode(True)
        try:
            self.resize(int(np.ceil(size.width() / pixel_ratio)), int(np.ceil(size.height() / pixel_ratio)))
            self.redraw_scene()
            image = self.grab().toImage().copy(0, 0, size.width(), size.height())
        finally:
            self._magnification = 1.0
            self.canvas.set_screenshot_mode(False)
            self.resize(original_size)
            self.redraw_scene()
        image.setDevicePixelRatio(1)
        return image

    def release_resources(self) -> None:
        """Release VTK's OpenGL context, which must happen before the widget is destroyed."""
        self.scene = Scene()
        if self.canvas is not None:
            self.canvas.close()

    def pick_at(self, pixel: Array) -> PickResult | None:
        """Return the point at `pixel` on the first layer of the panel there, or None."""
        for panel_index, (panel, projection) in enumerate(zip(self.scene.panels, self.projections, strict=True)):
            mesh = panel.layers[0]
            if (
                projection.viewport.contains(*pixel)
                and isinstance(mesh, MeshLayer)
                and (isinstance(mesh, ImageLayer) or mesh.cells.shape[1] in (1, self._dim))
            ):
                picked_point = pick_point(projection.to_screen(mesh.points), mesh.cells, pixel)
                return (
                    PickResult(panel_index, picked_point, picked_point.interpolate_values(mesh.points, mesh.cells)[0])
                    if picked_point
                    else None
                )
        return None

    def project_markers(self, panel_index: int) -> list[tuple[Array, bool]]:
        """Return the screen position of each marker of a panel, and whether the shape occludes it."""
        panel, projection = self.scene.panels[panel_index], self.projections[panel_index]
        mesh = panel.layers[0]
        if not panel.markers or not isinstance(mesh, MeshLayer):
            return []
        is_pixel_occluded = partial(is_occluded, projection.to_screen(mesh.points), mesh.cells)
        return [
            (pixel, is_pixel_occluded(pixel))
            for pixel in projection.to_screen(np.array([marker.point for marker in panel.markers]))
        ]

    def _find_marker_at(self, pixel: Array) -> tuple[int, int] | None:
        """Return the panel index and marker index of the draggable marker at `pixel`, or None."""
        candidates = [
            (float(np.linalg.norm(position[:2] - pixel)), panel_index, marker_index)
            for panel_index, panel in enumerate(self.scene.panels)
            for marker_index, (position, is_hidden) in enumerate(self.project_markers(panel_index))
            if panel.markers[marker_index].is_draggable and not is_hidden
        ]
        return min(candidates)[1:] if candidates and min(candidates)[0] <= annotations.MARKER_RADIUS + 3 else None

    def resizeEvent(self, event: QResizeEvent) -> None:
        for child in self.findChildren(QWidget):
            child.resize(self.size())
        self.redraw_scene()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        pixel = np.array(event.position().toTuple())
        self._drag_state = _DragState(
            pixel, pixel, self._find_marker_at(pixel) if event.button() == Qt.MouseButton.LeftButton else None
        )

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        pixel, drag = np.array(event.position().toTuple()), self._drag_state
        if not drag:
            self.hovered.emit(self.pick_at(pixel))
            return
        drag.has_moved |= bool(np.linalg.norm(pixel - drag.start_pixel) > _DRAG_THRESHOLD_PIXELS)
        if not drag.has_moved or not self.projections:
            return
        displacement, drag.last_pixel = pixel - drag.last_pixel, pixel
        if drag.marker:
            self._drag_marker(drag, *drag.marker)
            return
        if self._dim == 3 and event.buttons() == Qt.MouseButton.LeftButton and not event.modifiers():
            self.camera.rotate_by_drag(*(displacement * _RADIANS_PER_PIXEL))
        else:
            self.camera.pan += displacement / self.projections[0].viewport.height()
        self.redraw_scene()

    def _drag_marker(self, drag: _DragState, panel_index: int, marker_index: int) -> None:
        if (
            (hit := self.pick_at(drag.last_pixel))
            and hit.panel_index == panel_index
            and marker_index < len(self.scene.panels[panel_index].markers)
        ):
            drag.hit, panels = hit, list(self.scene.panels)
            markers = list(panels[panel_index].markers)
            markers[marker_index] = replace(markers[marker_index], point=hit.point, is_hollow=False)
            panels[panel_index] = replace(panels[panel_index], markers=markers)
            self.show_markers(replace(self.scene, panels=panels))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drag, self._drag_state = self._drag_state, None
        if not drag or event.button() != Qt.MouseButton.LeftButton:
            return
        if drag.marker and drag.hit:
            self.marker_dropped.emit(drag.marker[1], drag.hit)
        elif drag.marker:
            self.marker_clicked.emit(drag.marker[1])
        elif not drag.has_moved and (hit := self.pick_at(drag.start_pixel)):
            self.clicked.emit(hit)

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Zoom about the cursor."""
        camera, position = self.camera, event.position()
        viewport = next(
            (projection.viewport for projection in self.projections if projection.viewport.contains(position)), None
        )
        if viewport:
            factor = float(np.clip(camera.zoom * 1.0015 ** event.angleDelta().y(), 0.2, 200)) / camera.zoom
            offset = np.array((position - viewport.center()).toTuple()) / viewport.height()
            camera.zoom, camera.pan = camera.zoom * factor, offset + (camera.pan - offset) * factor
            self.redraw_scene()

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered.emit(None)

    def paint_annotations(self, painter: QPainter) -> None:
        magnification = self._magnification
        if self.canvas is None:
            painter.fillRect(self.rect(), QColor(get_theme().base))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.scale(magnification, magnification)
        area = QRectF(0, 0, self.width() / magnification, self.height() / magnification)
        annotations.paint_message(painter, area, self.scene.message)
        if self.scene.legend:
            annotations.paint_legend(painter, area, self.scene.legend)
        for panel_index, (panel, projection) in enumerate(zip(self.scene.panels, self.projections, strict=True)):
            viewport = QRectF(projection.viewport.topLeft() / magnification, projection.viewport.size() / magnification)
            annotations.paint_title(painter, viewport, panel.title)
            for marker, (pixel, is_hidden) in zip(panel.markers, self.project_markers(panel_index), strict=True):
                if projection.viewport.contains(*pixel[:2]):
                    annotations.paint_marker(painter, marker, pixel / magnification, is_hidden)


class _Overlay(QWidget):
    def __init__(self, view: ShapeView) -> None:
        super().__init__(view)
        self._view = view

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._view.paint_annotations(painter)
