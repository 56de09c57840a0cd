"""Thumbnails of shapes, rendered without OpenGL so that a table of thousands of rows scrolls smoothly."""

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from shapelearn import Image
from shapelearn.frontend import Array, Shape, compute_point_normals, rasterise_triangles
from shapelearn_app.views.canvas_2d import build_segment_path
from shapelearn_app.views.images import resample_thumbnail
from shapelearn_app.views.scene import ViewFrame
from shapelearn_app.widgets.theme import get_theme, to_rgb

_LIGHT_DIRECTION = np.array([0.25, 0.45, 0.86])
_MAX_POINT_COUNT = 1500
_IMAGE_FORMAT = QImage.Format.Format_RGBA8888_Premultiplied


def render_thumbnail(shape: Shape, rotation: Array, size: int, pixel_ratio: float, y_down: bool) -> QImage:
    """Return a square image of `shape`, of `size` logical pixels, with a transparent background."""
    image_size, frame = round(size * pixel_ratio), ViewFrame.from_points(shape.points, rotation)
    centred_points = (shape.points - frame.centre) @ rotation * (0.46 / frame.half_extents[:2].max())
    centred_points[:, 1] *= 1 if y_down and len(rotation) == 2 else -1
    screen_points = (centred_points + 0.5) * image_size
    if isinstance(shape, Image):
        image = _render_image(shape, image_size)
    elif not len(shape.cells):
        image = _render_points(screen_points, image_size, pixel_ratio)
    elif len(rotation) == 2:
        image = _render_segments(screen_points[shape.cells], image_size, pixel_ratio)
    else:
        normals = compute_point_normals(shape.points, shape.cells)
        intensities = 0.35 + 0.6 * abs(normals @ (rotation @ _LIGHT_DIRECTION))
        image = _render_triangles(screen_points, shape.cells, intensities, image_size)
    image.setDevicePixelRatio(pixel_ratio)
    return image


def _render_image(shape: Image, size: int) -> QImage:
    image, rgba = _create_transparent_image(size), resample_thumbnail(shape, size)
    height, width, _ = rgba.shape
    with QPainter(image) as painter:
        painter.drawImage((size - width) // 2, (size - height) // 2, QImage(rgba.data, width, height, _IMAGE_FORMAT))
    return image


def _render_points(screen_points: Array, size: int, pixel_ratio: float) -> QImage:
    image, stride = _create_transparent_image(size), 1 + len(screen_points) // _MAX_POINT_COUNT
    with QPainter(image) as painter:
        painter.setPen(QPen(QColor(get_theme().line), pixel_ratio))
        painter.drawPoints([QPointF(*point) for point in screen_points[::stride, :2].tolist()])
    return image


def _render_segments(segments: Array, size: int, pixel_ratio: float) -> QImage:
    image = _create_transparent_image(size)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.strokePath(build_segment_path(segments), QPen(QColor(get_theme().line), 1.7 * pixel_ratio))
    return image


def _render_triangles(screen_points: Array, faces: Array, intensities: Array, size: int) -> QImage:
    # Supersampling by a factor of 2 antialiases the edges.
    shading = rasterise_triangles(2 * screen_points, faces, intensities, 2 * size)
    rgba = np.dstack([255 * shading[..., None] * to_rgb(get_theme().shape), 255 * (shading > 0)]).astype(np.uint8)
    image = QImage(rgba.data, 2 * size, 2 * size, _IMAGE_FORMAT)
    return image.scaled(size, size, mode=Qt.TransformationMode.SmoothTransformation)


def _create_transparent_image(size: int) -> QImage:
    image = QImage(size, size, _IMAGE_FORMAT)
    image.fill(Qt.GlobalColor.transparent)
    return image
