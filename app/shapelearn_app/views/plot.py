"""A plot widget in the theme's colours that can be rendered to an image."""

import html
from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPaintDevice, QPainter

from shapelearn.frontend import Array
from shapelearn_app.views.screenshots import compute_magnification
from shapelearn_app.widgets.text import format_tooltip
from shapelearn_app.widgets.theme import get_theme


class Plot(pg.PlotWidget):
    def __init__(self, name: str, tooltip_text: str = "") -> None:
        super().__init__(enableMenu=False)
        self.setAccessibleName(name)
        self.setToolTip(format_tooltip(tooltip_text))
        self.setMinimumSize(180, 140)
        self.setAcceptDrops(False)
        self.setAntialiasing(True)
        self.setMouseEnabled(False, False)
        self.plotItem.hideButtons()
        self.plotItem.setContentsMargins(4, 10, 14, 4)
        self._legend = self.plotItem.addLegend(offset=(-4, 2), verSpacing=-6)
        self._legend.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        for side in ("left", "bottom"):
            self.getAxis(side).enableAutoSIPrefix(False)
            self.getAxis(side).setStyle(maxTickLevel=1, maxTextLevel=0, tickLength=4)

    def reset_axes(self, x_label: str, y_label: str) -> None:
        """Clear the plot, apply the theme, and label the axes."""
        theme = get_theme()
        self.plotItem.clear()
        self.setBackground(theme.base)
        self._legend.setLabelTextColor(theme.text)
        for side, text in (("bottom", x_label), ("left", y_label)):
            axis = self.getAxis(side)
            axis.setPen(theme.faint)
            axis.setTextPen(theme.muted)
            axis.setLabel(html.escape(text), color=theme.muted)
        self.plotItem.enableAutoRange()

    def add_line(
        self,
        x: Sequence[float] | Array,
        y: Sequence[float] | Array,
        colour: str,
        name: str = "",
        width: float = 2,
        dashed: bool = False,
    ) -> pg.PlotDataItem:
        pen = pg.mkPen(colour, width=width, style=Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine)
        return self.plotItem.plot(np.asarray(x), np.asarray(y), pen=pen, name=html.escape(name) or None, antialias=True)

    def add_scatter(
        self,
        x: Sequence[float] | Array,
        y: Sequence[float] | Array,
        colour: str,
        name: str = "",
        symbol: str = "o",
        size: float = 8,
    ) -> pg.ScatterPlotItem:
        scatter = pg.ScatterPlotItem(
            x=x,
            y=y,
            brush=colour,
            pen=pg.mkPen(get_theme().base, width=0.6),
            symbol=symbol,
            size=size,
            name=html.escape(name) or None,
        )
        self.plotItem.addItem(scatter)
        return scatter

    def add_bars(
        self, x: Array, heights: Array, width: float = 0.75, colours: Sequence[QColor] | None = None
    ) -> pg.BarGraphItem:
        bars = pg.BarGraphItem(
            x=x, height=heights, width=width, brush=get_theme().accent, brushes=colours, pen=pg.mkPen(None)
        )
        self.plotItem.addItem(bars)
        return bars

    def add_vertical_line(self, x: float, text: str) -> None:
        """Add a dotted vertical line at `x`, labelled with `text`."""
        pen = pg.mkPen(get_theme().faint, style=Qt.PenStyle.DotLine)
        label_options = {"position": 0.72, "color": get_theme().muted, "rotateAxis": (1, 0), "anchors": [(1, 0)] * 2}
        self.plotItem.addItem(pg.InfiniteLine(x, pen=pen, label=text, labelOpts=label_options), ignoreBounds=True)

    def reserve_legend_space(self) -> None:
        """Lay out the legend in rows at the top, and extend the y range so that it covers no data."""
        self._legend.setColumnCount(min(max(len(self._legend.items), 1), 4))
        if (bounds := self.getViewBox().childrenBounds()[1]) and bounds[1] > bounds[0]:
            row_count = 1 + (len(self._legend.items) - 1) // 4
            self.setYRange(bounds[0], bounds[1] + 0.16 * row_count * (bounds[1] - bounds[0]))

    def set_integer_x_ticks(self, maximum: int) -> None:
        """Label the x axis with integers from 1 to `maximum`."""
        self.getAxis("bottom").setTicks([[(tick, str(tick)) for tick in range(1, maximum + 1, 1 + maximum // 12)]])

    def render_image(self, size: QSize) -> QImage:
        image = QImage(size, QImage.Format.Format_RGB32)
        self.render_to_device(image, size)
        return image

    def render_to_device(self, device: QPaintDevice, size: QSize) -> None:
        original_size, magnification = self.size(), compute_magnification(size) * 1.25
        exportable_items = [item for item in self.scene().items() if hasattr(item, "setExportMode")]
        try:
            self.resize(round(size.width() / magnification), round(size.height() / magnification))
            self.plotItem.layout.activate()
            with QPainter(device) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.fillRect(0, 0, size.width(), size.height(), QColor(get_theme().base))
                for item in exportable_items:
                    item.setExportMode(True, {"antialias": True, "painter": painter, "resolutionScale": magnification})
                self.render(
                    painter,
                    QRectF(0, 0, size.width(), size.height()),
                    self.viewport().rect(),
                    Qt.AspectRatioMode.IgnoreAspectRatio,
                )
        finally:
            for item in exportable_items:
                item.setExportMode(False)
            self.resize(original_size)


def plot_spectrum(plot: Plot, variances: Array, x_label: str = "Mode", max_mode_count: int = 12) -> None:
    """Plot the percentage of the variance that each leading mode explains, and the cumulative percentage."""
    plot.reset_axes(x_label, "Variance (%)")
    percentages = 100 * variances[:max_mode_count] / max(variances.sum(), 1e-300)
    mode_numbers = np.arange(1, len(percentages) + 1)
    plot.set_integer_x_ticks(len(percentages))
    plot.setYRange(0, 100)
    if len(percentages):
        plot.add_bars(mode_numbers, percentages)
        plot.add_line(mode_numbers, np.cumsum(percentages), get_theme().muted, width=1)
        plot.add_scatter(mode_numbers, np.cumsum(percentages), get_theme().muted, size=5)
