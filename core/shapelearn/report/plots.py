"""Draw curves and scatter plots."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from shapelearn.analysis.figures import ClassificationPlot, CurvePlot, ScatterPlot
from shapelearn.report.style import create_figure, get_colour

_LINE_STYLES = ("-", "--", "-.", ":")
_MAX_MARKER_COUNT = 12


def draw_curve_plot(plot: CurvePlot) -> Figure:
    figure = create_figure(3.1)
    for panel, axes in zip(plot.panels, figure.subplots(1, len(plot.panels), squeeze=False)[0], strict=True):
        for index, curve in enumerate(panel.curves):
            colour, line_style = get_colour(index), _LINE_STYLES[index % len(_LINE_STYLES)]
            marker = "o" if len(curve.x) <= _MAX_MARKER_COUNT else None
            axes.plot(curve.x, curve.values, color=colour, ls=line_style, marker=marker, ms=3.5)
            band = curve.values - curve.errors, curve.values + curve.errors
            axes.fill_between(curve.x, *band, color=colour, alpha=0.18, linewidth=0)
        axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    figure.legend(axes.lines, plot.legend, loc="outside lower center", ncols=3)
    return figure


def _draw_strips(axes: Axes, plot: ClassificationPlot) -> None:
    jitter = np.arange(len(plot.projections)) * 0.618 % 1 - 0.5
    for group in range(len(plot.levels)):
        mask = plot.groups == group
        values = plot.projections[mask]
        axes.scatter(values, group + 0.5 * jitter[mask], s=18, color=get_colour(group), alpha=0.75, linewidths=0)
        axes.vlines(values.mean(), group - 0.36, group + 0.36, color="#222222", linewidth=1.5)
    axes.set_yticks(range(len(plot.levels)), list(plot.levels))


def draw_classification_plot(plot: ClassificationPlot) -> Figure:
    figure = create_figure(3)
    strip_axes, roc_axes = figure.subplots(1, 2, width_ratios=(2.1, 1))
    _draw_strips(strip_axes, plot)
    strip_axes.set(title="Leave-one-out projections", xlabel="Projection on the discriminant")
    roc_axes.plot([0, 1], [0, 1], color="#bbbbbb", linestyle=":")
    roc_axes.plot(*plot.roc.T, color=get_colour(0))
    roc_axes.set(title=f"ROC area {plot.roc_area:.3f}", xlabel="False positive rate", ylabel="True positive rate")
    roc_axes.set_aspect("equal")
    return figure


def draw_scatter_plot(plot: ScatterPlot) -> Figure:
    figure = create_figure(3)
    axes = figure.subplots()
    axes.scatter(plot.x, plot.y, s=18, color=get_colour(0), alpha=0.75, linewidths=0)
    axes.set(xlabel=plot.x_label, ylabel=plot.y_label)
    return figure
