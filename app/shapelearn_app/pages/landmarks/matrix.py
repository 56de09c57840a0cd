"""A table model of each landmark's state on each shape: placed, proposed or missing."""

from typing import Any

from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtGui import QColor

from shapelearn.frontend import LandmarkPoints
from shapelearn_app.views.colours import get_group_colour
from shapelearn_app.widgets.tables import ROOT_INDEX, ModelIndex, Role
from shapelearn_app.widgets.text import format_tooltip
from shapelearn_app.widgets.theme import get_theme

_STATE_SYMBOLS = {"placed": "●", "proposed": "○", "missing": "–"}


class LandmarkMatrix(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.subjects: tuple[str, ...] = ()
        self.landmarks: list[str] = []
        self._landmark_points: LandmarkPoints = {}

    def set_landmarks(self, subjects: tuple[str, ...], landmark_points: LandmarkPoints) -> None:
        if (subjects, list(landmark_points)) != (self.subjects, self.landmarks):
            self.beginResetModel()
            self.subjects, self.landmarks, self._landmark_points = subjects, list(landmark_points), landmark_points
            self.endResetModel()
        elif landmark_points is not self._landmark_points and landmark_points:
            self._landmark_points = landmark_points
            self.dataChanged.emit(self.index(0, 0), self.index(self.rowCount() - 1, self.columnCount() - 1))

    def rowCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return len(self.subjects)

    def columnCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return len(self.landmarks)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        titles = self.subjects if orientation == Qt.Orientation.Vertical else self.landmarks
        return titles[section] if role == Role.DisplayRole and section < len(titles) else None

    def data(self, index: ModelIndex, role: int = Role.DisplayRole) -> Any:
        landmark_point = self._landmark_points[self.landmarks[index.column()]].get(self.subjects[index.row()])
        state = "missing"
        if landmark_point:
            state = "placed" if landmark_point.is_placed else "proposed"
        if role == Role.ForegroundRole:
            return QColor(get_group_colour(index.column()) if landmark_point else get_theme().faint)
        return {
            Role.DisplayRole: _STATE_SYMBOLS[state],
            Role.ToolTipRole: format_tooltip(state),
            Role.AccessibleTextRole: state,
            Role.TextAlignmentRole: Qt.AlignmentFlag.AlignCenter,
        }.get(Role(role))
