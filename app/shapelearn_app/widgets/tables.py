"""Helpers for table views and models."""

from PySide6.QtCore import QAbstractItemModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QAbstractItemView, QTableView

from shapelearn_app.widgets.text import format_tooltip

ModelIndex = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
ROOT_INDEX = QModelIndex()


def create_table_view(model: QAbstractItemModel, row_height: int = 26, selects_rows: bool = True) -> QTableView:
    view = QTableView(showGrid=not selects_rows, wordWrap=False)
    view.setTabKeyNavigation(False)
    model.setParent(view)
    view.setModel(model)
    view.verticalHeader().setDefaultSectionSize(row_height)
    view.verticalHeader().setVisible(not selects_rows)
    view.horizontalHeader().setHighlightSections(False)
    view.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
    if selects_rows:
        view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        view.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        view.horizontalHeader().setStretchLastSection(True)
        view.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        view.setSortingEnabled(True)
    return view


def get_header_data(title: str, tooltip: str, role: int) -> str | None:
    """Return the `headerData` of a column for `role`."""
    return title if role == Role.DisplayRole else format_tooltip(tooltip) if role == Role.ToolTipRole else None
