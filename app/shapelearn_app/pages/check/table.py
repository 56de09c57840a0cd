"""A table model of each subject's outlier score and diagnostic measures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtGui import QColor

from shapelearn.frontend import OUTLIER_SCORE_THRESHOLD, Array, Checks
from shapelearn_app.widgets.tables import ROOT_INDEX, ModelIndex, Role, get_header_data
from shapelearn_app.widgets.theme import get_theme

COLUMNS = (
    ("Shape", ""),
    (
        "Outlier score",
        "The other measures combined, in robust standard deviations above the median. "
        f"A score over {OUTLIER_SCORE_THRESHOLD:g} is flagged.",
    ),
    ("Shape to model", "The largest distance from the shape to the mesh of its corresponding points, in data units."),
    ("Model to shape", "The largest distance from the mesh of the corresponding points to the shape, in data units."),
    ("Distortion", "The root-mean-square log stretch of the edges from the mean shape, with size removed."),
    ("Leave-one-out", "The root-mean-square error of the shape's reconstruction by a model of the others."),
)


class CheckTable(QAbstractTableModel):
    def __init__(self, columns: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self._columns = columns
        self.names: list[str] = []
        self.excluded: frozenset[str] = frozenset()
        self._values: Array = np.empty((0, 5))
        self._flags: Array = np.empty((0, 5), bool)

    def set_checks(self, names: Sequence[str], checks: Checks | None) -> None:
        self.beginResetModel()
        self.names = list(names) if checks else []
        if checks:
            self._values = np.column_stack([checks.suspicion, checks.measures])
            self._flags = np.column_stack([checks.suspicion, checks.robust_scores]) > OUTLIER_SCORE_THRESHOLD
        self.endResetModel()

    @property
    def flagged_count(self) -> int:
        return int(self._flags[:, 0].sum())

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if self.names and column >= 0:
            indices = np.argsort(self._values[:, column - 1] if column else self.names)
            if order == Qt.SortOrder.DescendingOrder:
                indices = indices[::-1]
            self.beginResetModel()
            self.names = [self.names[index] for index in indices]
            self._values, self._flags = self._values[indices], self._flags[indices]
            self.endResetModel()

    def rowCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return len(self.names)

    def columnCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return len(self._columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        return None if orientation == Qt.Orientation.Vertical else get_header_data(*self._columns[section], role)

    def data(self, index: ModelIndex, role: int = Role.DisplayRole) -> Any:
        row, column, name = index.row(), index.column(), self.names[index.row()]
        is_flagged = bool(self._flags[row, max(column - 1, 0)])
        if role == Role.DisplayRole and column == 0:
            return f"{name} (excluded)" if name in self.excluded else name
        if role == Role.DisplayRole:
            text = format(self._values[row, column - 1], ".1f" if column == 1 else "#.3g")
            return f"{text}  ⚠" if is_flagged else text
        return QColor(get_theme().error) if role == Role.ForegroundRole and is_flagged else None
