"""The list of steps on the left of the window."""

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from shapelearn_app.shell.step_status import StepState, StepStatus
from shapelearn_app.state.steps import LISTED_STEPS, Step
from shapelearn_app.widgets.text import format_tooltip
from shapelearn_app.widgets.theme import get_theme


class StepList(QListWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("steps")
        self.statuses: dict[Step, StepStatus] = {}
        self.setItemDelegate(_StepDelegate(self))
        self.setFixedWidth(self.fontMetrics().horizontalAdvance(Step.PARAMETERISATION.title) + 72)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for number, step in enumerate(LISTED_STEPS, 1):
            QListWidgetItem(step.title, self).setToolTip(format_tooltip(f"{step.description} (Ctrl+{number})"))

    def show_statuses(self, statuses: dict[Step, StepStatus]) -> None:
        if statuses != self.statuses:
            self.statuses = statuses
            for row, step in enumerate(LISTED_STEPS):
                self.item(row).setData(Qt.ItemDataRole.AccessibleDescriptionRole, statuses[step].description)


class _StepDelegate(QStyledItemDelegate):
    def __init__(self, step_list: StepList) -> None:
        super().__init__(step_list)
        self._step_list = step_list

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        return QSize(0, 2 * option.fontMetrics.height() + 20)

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        theme, rect = get_theme(), QRectF(option.rect).adjusted(6, 2, -6, -2)
        status = self._step_list.statuses.get(LISTED_STEPS[index.row()], StepStatus(StepState.WAITING, ""))
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(theme.selection))
            painter.drawRoundedRect(rect, 6, 6)
        painter.setPen(QColor(theme.text))
        painter.drawText(rect.adjusted(36, 0, 0, -rect.height() / 2), Qt.AlignmentFlag.AlignBottom, index.data())
        painter.setPen(QColor(theme.warning if status.state is StepState.STALE else theme.muted))
        painter.drawText(rect.adjusted(36, rect.height() / 2, 0, 0), Qt.AlignmentFlag.AlignTop, status.description)
        painter.translate(rect.left() + 18, rect.center().y())
        _paint_badge(painter, status.state)
        painter.restore()


def _paint_badge(painter: QPainter, state: StepState) -> None:
    """Paint the icon of `state`. The icons differ in shape as well as colour, for colour-blind users."""
    theme = get_theme()
    colour = QColor({StepState.WAITING: theme.faint, StepState.STALE: theme.warning}.get(state, theme.accent))
    painter.setPen(QPen(colour, 1.5))
    painter.setBrush(colour if state in (StepState.DONE, StepState.STALE) else Qt.BrushStyle.NoBrush)
    painter.drawEllipse(QPointF(), 8, 8)
    painter.setPen(QPen(QColor(theme.on_accent), 1.8, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap))
    if state is StepState.DONE:
        painter.drawPolyline([QPointF(-3.5, 0), QPointF(-1, 3), QPointF(4, -3)])
    elif state is StepState.STALE:
        painter.drawLine(QPointF(0, -4), QPointF(0, 1))
        painter.drawPoint(QPointF(0, 4))
    elif state is StepState.RUNNING:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour)
        painter.drawPolygon([QPointF(-2.5, -4.5), QPointF(-2.5, 4.5), QPointF(5, 0)])
