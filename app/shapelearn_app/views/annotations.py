"""Titles, markers and the colour bar, painted over a canvas."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPainterPath, QPen

from shapelearn.frontend import Array
from shapelearn_app.views.camera import LEGEND_HEIGHT, TITLE_HEIGHT
from shapelearn_app.views.colours import ColourScale
from shapelearn_app.views.scene import Marker
from shapelearn_app.widgets.theme import get_theme

Align = Qt.AlignmentFlag
MARKER_RADIUS = 5.5


def paint_message(painter: QPainter, area: QRectF, message: str) -> None:
    painter.setPen(QColor(get_theme().muted))
    painter.drawText(area.adjusted(40, 0, -40, 0), Align.AlignCenter | Qt.TextFlag.TextWordWrap, message)


def paint_title(painter: QPainter, viewport: QRectF, title: str) -> None:
    painter.setPen(QColor(get_theme().text))
    text = painter.fontMetrics().elidedText(title, Qt.TextElideMode.ElideMiddle, int(viewport.width()) - 8)
    painter.drawText(
        QRectF(viewport.left(), viewport.top() - TITLE_HEIGHT, viewport.width(), TITLE_HEIGHT),
        Align.AlignHCenter | Align.AlignBottom,
        text,
    )


def paint_marker(painter: QPainter, marker: Marker, pixel: Array, is_occluded: bool) -> None:
    theme, centre, colour = get_theme(), QPointF(*pixel[:2]), QColor(marker.colour)
    painter.setOpacity(0.35 if is_occluded else 1)
    painter.setPen(QPen(QColor(theme.base), 1.5))
    painter.setBrush(colour)
    painter.drawEllipse(centre, MARKER_RADIUS + 1, MARKER_RADIUS + 1)
    if marker.is_hollow:
        painter.setBrush(QColor(theme.base))
        painter.drawEllipse(centre, 2.5, 2.5)
    if marker.is_selected:
        painter.setPen(QPen(QColor(theme.text), 1.5))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawEllipse(centre, MARKER_RADIUS + 4, MARKER_RADIUS + 4)
    text_path = QPainterPath()
    text_path.addText(centre + QPointF(11, -7), painter.font(), marker.label)
    painter.strokePath(text_path, QPen(QColor(theme.base), 3.5, j=Qt.PenJoinStyle.RoundJoin))
    painter.fillPath(text_path, QColor(theme.text))
    painter.setOpacity(1)


def paint_legend(painter: QPainter, area: QRectF, scale: ColourScale) -> None:
    width = min(280.0, area.width() - 140)
    bar_rect = QRectF(area.center().x() - width / 2, area.bottom() - 20, width, 10)
    gradient, fractions = QLinearGradient(bar_rect.topLeft(), bar_rect.topRight()), np.linspace(0, 1, 33)
    for fraction, colour in zip(
        fractions, scale.map_to_colours(scale.low + fractions * (scale.high - scale.low)).tolist(), strict=True
    ):
        gradient.setColorAt(fraction, QColor(*colour))
    painter.fillRect(bar_rect, gradient)
    painter.setPen(QColor(get_theme().muted))
    painter.drawText(
        QRectF(0, area.bottom() - LEGEND_HEIGHT, area.width(), LEGEND_HEIGHT - 23),
        Align.AlignHCenter | Align.AlignBottom,
        scale.title,
    )
    for value, left, alignment in (
        (scale.low, bar_rect.left() - 86, Align.AlignRight),
        (scale.high, bar_rect.right() + 6, Align.AlignLeft),
    ):
        tick_label = f"{value:{'+' if scale.low < 0 else ''}.3g}".replace("-", "−")
        painter.drawText(QRectF(left, bar_rect.top() - 8, 80, 26), alignment | Align.AlignVCenter, tick_label)
