"""The item model of the subjects, which the table and the gallery share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtGui import QColor, QIcon, QPixmap

from shapelearn import Curve, Image, Result, Study
from shapelearn.frontend import Subject, get_natural_sort_key, get_parts
from shapelearn_app.state.workspace import Workspace
from shapelearn_app.views.thumbnails import render_thumbnail
from shapelearn_app.widgets.tables import ROOT_INDEX, ModelIndex, Role, get_header_data
from shapelearn_app.widgets.text import format_tooltip
from shapelearn_app.widgets.theme import get_theme

Flag = Qt.ItemFlag
THUMBNAIL_SIZE = 84


@dataclass(frozen=True, eq=False)
class PropertyColumn:
    """A read-only column, whose cell for a subject is `get_value(subject)`."""

    title: str
    tooltip: str
    get_value: Callable[[Subject], Any]
    width: int = 80


def format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _format_topology(subject: Subject) -> str:
    descriptions = [
        ("closed" if part.closed else "open")
        if isinstance(part, Curve)
        else part.topology.domain or f"genus {part.genus}"
        for part in get_parts(subject.shape).values()
    ]
    return ", ".join(descriptions if len(set(descriptions)) > 1 else descriptions[:1])


def _compute_size(subject: Subject) -> float:
    return sum(part.length if isinstance(part, Curve) else part.volume for part in get_parts(subject.shape).values())


def _format_sample_count(subject: Subject) -> str:
    shape = subject.shape
    return "×".join(map(str, shape.full_grid)) if isinstance(shape, Image) else f"{len(shape.points):,}"


def _create_geometry_columns(study: Study) -> list[PropertyColumn]:
    if study.is_unsegmented:
        return [PropertyColumn("Size", "The number of pixels or points in the input.", _format_sample_count)]
    return [
        PropertyColumn("Length" if study.dim == 2 else "Volume", "In the units of the input.", _compute_size),
        PropertyColumn("Points", "The number of points in the input.", lambda subject: len(subject.shape.points), 66),
        PropertyColumn(
            "Topology",
            "A sphere is closed, a disc has one boundary, a cylinder has two, and a torus has genus 1.",
            _format_topology,
        ),
        PropertyColumn(
            "Repairs",
            "The repairs that were applied, and how far they moved the shape.",
            lambda subject: "; ".join(map(str, subject.repairs)),
            130,
        ),
    ]


class SubjectTable(QAbstractTableModel):
    """One row for each subject and each skipped input. The property columns are followed by the group columns."""

    def __init__(self, workspace: Workspace, pixel_ratio: float) -> None:
        super().__init__()
        self._workspace, self._study, self._pixel_ratio = workspace, workspace.study, pixel_ratio
        self._name_column = PropertyColumn(
            "Shape",
            "Tick a shape to include it. ★ marks the reference, and ⇋ a mirrored shape.",
            lambda subject: subject.name,
        )
        self._geometry_columns = _create_geometry_columns(self._study)
        self._imputed_column = PropertyColumn(
            "Imputed, %",
            "The percentage of the model's landmarks that were not detected in this example, and were imputed.",
            self._get_imputed_percentage,
            100,
        )
        self._warnings_column = PropertyColumn(
            "Warnings", "Defects, outliers and warnings about the input.", self._format_warnings, 130
        )
        self.property_columns = self._list_property_columns()
        self._imputed_fractions: Mapping[str, float] = {}
        self.names: list[str] = []
        self.group_columns: list[str] = []
        self.reference: str | None = None
        self._skip_reasons: dict[str, str] = {}
        self._outliers: Mapping[str, str] = {}
        self._icons: dict[str, QIcon] = {}
        self._display_state: object = None

    def _list_property_columns(self) -> list[PropertyColumn]:
        imputed_columns = [] if self._study.method.has_cells else [self._imputed_column]
        return [self._name_column, *self._geometry_columns, *imputed_columns, self._warnings_column]

    def _get_imputed_percentage(self, subject: Subject) -> float | str:
        fraction = self._imputed_fractions.get(subject.name)
        return "" if fraction is None else round(100 * fraction, 1)

    def list_warnings(self, subject: Subject) -> list[str]:
        """Return the subject's defect, its outlier description and the warnings of its input."""
        findings = self._study.state.defects.get(subject.name), self._outliers.get(subject.name)
        return [*filter(None, findings), *subject.warnings]

    def _format_warnings(self, subject: Subject) -> str:
        return "; ".join(self.list_warnings(subject))

    def refresh_rows(self, reference: str | None, display_state: object, result: Result | None) -> None:
        """Update the rows from the study. The thumbnails are rendered again if `display_state` has changed."""
        defects = self._study.state.defects
        self._skip_reasons = {
            entry.name: entry.reason for entry in self._study.skipped if entry.reason != defects.get(entry.name)
        }
        names, group_columns = (
            list(dict.fromkeys([*self._study.names, *self._skip_reasons])),
            list(self._study.columns.all),
        )
        if display_state != self._display_state:
            self._icons, self._display_state = {}, display_state
        self.reference = reference
        self._imputed_fractions, self._outliers = (result.imputed_shares, result.outliers) if result else ({}, {})
        property_columns = self._list_property_columns()
        if (
            len(names) != len(self.names)
            or group_columns != self.group_columns
            or property_columns != self.property_columns
        ):
            self.beginResetModel()
            self.property_columns = property_columns
            self.group_columns = group_columns
            # The user's sort order is kept unless subjects were added.
            if len(names) != len(self.names):
                self.names = names
            self.endResetModel()
        self.dataChanged.emit(self.index(0, 0), self.index(self.rowCount() - 1, self.columnCount() - 1))

    def get_group_column(self, column_index: int) -> str | None:
        return (
            self.group_columns[column_index - len(self.property_columns)]
            if column_index >= len(self.property_columns)
            else None
        )

    def rowCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return len(self.names)

    def columnCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return len(self.property_columns) + len(self.group_columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Vertical or section >= self.columnCount():
            return None
        if title := self.get_group_column(section):
            return get_header_data(title, "Double-click a cell to edit it.", role)
        property_column = self.property_columns[section]
        return get_header_data(property_column.title, property_column.tooltip, role)

    def flags(self, index: ModelIndex) -> Flag:
        flags = Flag.ItemIsEnabled | Flag.ItemIsSelectable
        if self.names[index.row()] in self._skip_reasons:
            return flags
        if index.column() == 0:
            return flags | Flag.ItemIsUserCheckable
        return flags | Flag.ItemIsEditable if self.get_group_column(index.column()) else flags

    def _get_cell_value(self, name: str, column_index: int) -> Any:
        if group_column := self.get_group_column(column_index):
            return self._study.columns.all.get(group_column, {}).get(name, "")
        property_column = self.property_columns[column_index]
        if name not in self._skip_reasons:
            return property_column.get_value(self._study.subjects[name])
        if property_column is self._warnings_column:
            return f"Not used: {self._skip_reasons[name]}"
        return name if property_column is self._name_column else ""

    def data(self, index: ModelIndex, role: int = Role.DisplayRole) -> Any:
        name, column_index = self.names[index.row()], index.column()
        is_usable = name not in self._skip_reasons
        if role in (Role.DisplayRole, Role.EditRole, Role.ToolTipRole):
            value = self._get_cell_value(name, column_index)
            text = value if isinstance(value, str) else format_number(value)
            if role == Role.ToolTipRole:
                return format_tooltip(text)
            return self._format_name(name) if column_index == 0 else text
        if role == Role.ForegroundRole:
            if not is_usable or name in self._study.state.excluded:
                return QColor(get_theme().muted if is_usable else get_theme().error)
        elif role == Role.CheckStateRole and column_index == 0 and is_usable:
            return Qt.CheckState.Unchecked if name in self._study.state.excluded else Qt.CheckState.Checked
        elif role == Role.DecorationRole and column_index == 0 and is_usable:
            return self._get_icon(name)
        return None

    def _format_name(self, name: str) -> str:
        text = f"⇋ {name}" if name in self._study.sides.mirrored else name
        return f"★ {text}" if name == self.reference else text

    def _get_icon(self, name: str) -> QIcon:
        if name not in self._icons:
            shape, y_down = self._study.subjects[name].shape, self._workspace.y_down
            pixmap = QPixmap(
                render_thumbnail(
                    shape, self._workspace.get_subject_rotation(name), THUMBNAIL_SIZE, self._pixel_ratio, y_down
                )
            )
            self._icons[name] = QIcon(pixmap)
            self._icons[name].addPixmap(pixmap, QIcon.Mode.Selected)
        return self._icons[name]

    def setData(self, index: ModelIndex, value: Any, role: int = Role.EditRole) -> bool:
        name, study = self.names[index.row()], self._study
        if role == Role.CheckStateRole:
            return self._workspace.apply_edit(
                study.include if Qt.CheckState(value) == Qt.CheckState.Checked else study.exclude, name
            )
        return self._workspace.apply_edit(study.columns.set, self.get_group_column(index.column()), name, str(value))

    def sort(self, column_index: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        def get_sort_key(name: str) -> tuple[int, Any]:
            value = self._get_cell_value(name, column_index)
            try:
                return 0, float(value)
            except ValueError:
                # Numbers sort before text, and empty cells last.
                return 1 if value else 2, get_natural_sort_key(value)

        if column_index >= 0:
            self.layoutAboutToBeChanged.emit()
            indices, previous_names = self.persistentIndexList(), self.names
            self.names = sorted(previous_names, key=get_sort_key, reverse=order == Qt.SortOrder.DescendingOrder)
            row_by_name = {name: row for row, name in enumerate(self.names)}
            self.changePersistentIndexList(
                indices,
                [
                    self.index(row_by_name[previous_names[model_index.row()]], model_index.column())
                    for model_index in indices
                ],
            )
            self.layoutChanged.emit()
