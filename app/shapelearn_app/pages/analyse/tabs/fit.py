"""The Fit tab: fit the model to new shapes, without modifying it."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QStandardItem, QStandardItemModel
from PySide6.QtWidgets import QAbstractItemView, QHeaderView

from shapelearn import fit
from shapelearn.frontend import Array, Fit, Fits, compute_display_rotation
from shapelearn_app.pages.analyse import scenes
from shapelearn_app.pages.analyse.controls import create_mode_count_box
from shapelearn_app.pages.analyse.outcome_cache import TaskRequest
from shapelearn_app.pages.analyse.result_text import ResultText
from shapelearn_app.pages.analyse.tabs.base import AnalysisTask
from shapelearn_app.pages.analyse.tabs.input_base import ShapeInputTask
from shapelearn_app.pages.common.example_view import build_landmark_panel
from shapelearn_app.views.colours import ColourScale
from shapelearn_app.views.plot import Plot
from shapelearn_app.views.scene import Scene
from shapelearn_app.widgets.controls import create_grid
from shapelearn_app.widgets.tables import create_table_view
from shapelearn_app.widgets.text import format_count, format_tooltip

_COLUMNS = (
    ("Shape", ""),
    ("Distance", "The root-mean-square distance from the fitted model to the shape, in the data's units."),
    ("Mahalanobis\npercentile", "The percentage of training shapes that are nearer the mean. It is not a p-value."),
    ("Residual\npercentile", "The percentage of training shapes that the leading modes reconstruct better."),
)
_PLOTTED_MODE_COUNT = 10
_FIT_INDEX_ROLE = Qt.ItemDataRole.UserRole


class FitTask(ShapeInputTask[Fits], AnalysisTask[Fits]):
    title, start_label, save_label = "Fit", "Fit shapes…", "Save points and tables…"
    description = "Fit the model to new shapes in any pose, to get their mode and outlier scores. It is not modified."

    def add_controls(self) -> None:
        super().add_controls()
        self.modes = create_mode_count_box(self.on_controls_changed)
        self.add_collapsible_section().add_labelled_row("Modes", self.modes)
        self._tabulated_fits: Fits | None = None
        self._table_model = QStandardItemModel(0, len(_COLUMNS))
        for column, (title, tooltip) in enumerate(_COLUMNS):
            header_item = QStandardItem(title)
            header_item.setToolTip(format_tooltip(tooltip))
            self._table_model.setHorizontalHeaderItem(column, header_item)
        self.table = create_table_view(self._table_model)
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.table.horizontalHeader().setStretchLastSection(False)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.selectionModel().currentRowChanged.connect(self.on_controls_changed)
        self.score_plot = Plot("Scores", "The selected shape's score on each leading mode, in standard deviations.")
        self.figures = create_grid((self.table,), (self.score_plot,))

    def build_request(self) -> TaskRequest:
        return super().build_request() | {"modes": self.modes.value() or None}

    def compute_result(self, request: TaskRequest) -> Fits:
        return fit(self.study, self.load_cohort(request), modes=request["modes"])

    def refresh_options(self) -> None:
        super().refresh_options()
        fits = self.current_result
        if fits and fits is not self._tabulated_fits:
            self._tabulated_fits = fits
            self._table_model.setRowCount(0)
            for index, shape_fit in enumerate(fits.fits):
                self._table_model.appendRow(_create_row_items(index, shape_fit))
            self.table.selectRow(0)

    def advance_shape(self, step: int) -> None:
        if row_count := self._table_model.rowCount():
            self.table.selectRow((self.table.currentIndex().row() + step) % row_count)

    def get_display_state(self) -> object:
        return self._get_selected_index()

    def _get_selected_index(self) -> int:
        """Return the index of the selected fit, which differs from its row once the table is sorted."""
        return int(self.table.currentIndex().siblingAtColumn(0).data(_FIT_INDEX_ROLE) or 0)

    def draw_result(self, fits: Fits) -> ResultText:
        index = self._get_selected_index()
        shape_fit = fits.fits[index]
        self.show_scene(self._build_scene(fits, shape_fit))
        self._plot_scores(fits.standard_scores[index, :_PLOTTED_MODE_COUNT])
        outlier_scores = shape_fit.unusualness
        lines = [
            f"Model-to-shape distance: {shape_fit.distance:.3g}. Shape-to-model distance: {shape_fit.uncovered:.3g}.",
            f"The Mahalanobis distance, {outlier_scores.mahalanobis:.3g}, exceeds that of "
            f"{outlier_scores.mahalanobis_percentile:.0f}% of the training shapes. The residual from the leading modes "
            f"exceeds that of {outlier_scores.residual_percentile:.0f}%. These are percentiles, not p-values.",
        ]
        return ResultText(f"{shape_fit.name} ({format_count(len(fits.fits), 'shape')} fitted)", lines, fits.notes)

    def _build_scene(self, fits: Fits, shape_fit: Fit) -> Scene:
        name, points = shape_fit.name, shape_fit.points
        if shape_fit.example and shape_fit.present is not None:
            return Scene([build_landmark_panel(shape_fit.example, name, points, shape_fit.present)])
        max_distance = max(other_fit.distances.max() for other_fit in fits.fits)
        scale = ColourScale(f"Model-to-shape distance ({self.length_unit})", 0, max_distance)
        rotation = compute_display_rotation(points)
        return scenes.build_map_scene(points, fits.cells, rotation, name, shape_fit.distances, scale)

    def _plot_scores(self, scores: Array) -> None:
        self.score_plot.reset_axes("Mode", "Score (σ)")
        self.score_plot.add_bars(np.arange(1, len(scores) + 1), scores)
        self.score_plot.set_integer_x_ticks(len(scores))
        limit = max(3, float(abs(scores).max()))
        self.score_plot.setYRange(-limit, limit)


def _create_row_items(index: int, shape_fit: Fit) -> list[QStandardItem]:
    """Return one item for each of `_COLUMNS`. Numbers are stored as numbers, so that they sort numerically."""
    values = (
        f"⚠ {shape_fit.name}" if shape_fit.warnings else shape_fit.name,
        float(f"{shape_fit.distance:.3g}"),
        round(shape_fit.unusualness.mahalanobis_percentile),
        round(shape_fit.unusualness.residual_percentile),
    )
    items = [QStandardItem() for _ in _COLUMNS]
    for item, value in zip(items, values, strict=True):
        item.setData(value, Qt.ItemDataRole.DisplayRole)
    items[0].setData(index, _FIT_INDEX_ROLE)
    items[0].setToolTip(format_tooltip(shape_fit.name))
    return items
