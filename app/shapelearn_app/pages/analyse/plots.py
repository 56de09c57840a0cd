"""The plots of the analyses."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtGui import QColor

from shapelearn.frontend import MEASURE_TITLES, Array, Design, Discrimination, Evaluation, ModelComparison
from shapelearn_app.views.colours import get_group_colour
from shapelearn_app.views.plot import Plot
from shapelearn_app.widgets.text import format_tooltip
from shapelearn_app.widgets.theme import get_theme

_SYMBOLS = ("o", "s", "t", "d", "t1", "p", "h", "star")
_MARKER_COUNT_LIMIT = 13
_MAX_TICK_LENGTH = 14


def _set_tick_labels(plot: Plot, side: str, names: list[str]) -> None:
    labels = [name if len(name) <= _MAX_TICK_LENGTH else f"{name[: _MAX_TICK_LENGTH - 1]}…" for name in names]
    plot.getAxis(side).setTicks([list(enumerate(labels))])


def plot_curves(plot: Plot, evaluation: Evaluation, measure: str) -> None:
    """Plot `measure` against the mode count for each model, with a band of ±1 standard error."""
    curves = [model.curves[measure] for model in evaluation.models]
    plot.reset_axes("Modes", MEASURE_TITLES[measure] + ("" if curves[0].is_distance else " (variance)"))
    for index, (model, curve) in enumerate(zip(evaluation.models, curves, strict=True)):
        colour, band_colour = get_group_colour(index), QColor(get_group_colour(index))
        band_colour.setAlpha(55)
        band_edges = (pg.PlotDataItem(curve.modes, curve.values + sign * curve.errors) for sign in (-1, 1))
        plot.addItem(pg.FillBetweenItem(*band_edges, brush=band_colour))
        plot.add_line(curve.modes, curve.values, colour, model.title, dashed=bool(index % 2))
        if len(curve.modes) < _MARKER_COUNT_LIMIT:
            plot.add_scatter(curve.modes, curve.values, colour, symbol=_SYMBOLS[index % len(_SYMBOLS)], size=7)
    plot.set_integer_x_ticks(int(curves[0].modes.max()))
    # Reserve space for the legend above the curves.
    max_value = max((curve.values + curve.errors).max() for curve in curves)
    plot.setYRange(0, max_value * (1.1 + 0.17 * len(curves)), padding=0)


def plot_landmark_errors(plot: Plot, evaluation: Evaluation) -> None:
    plot.reset_axes("", "Landmark error")
    errors = [model.landmark_error.mean if model.landmark_error else 0 for model in evaluation.models]
    positions = np.arange(len(errors))
    plot.add_bars(positions, np.array(errors), 0.5, [QColor(get_group_colour(index)) for index in range(len(errors))])
    names = [model.title.split(":")[0] if model.landmark_error else "not scored" for model in evaluation.models]
    _set_tick_labels(plot, "bottom", names)
    plot.setXRange(-0.7, len(errors) - 0.3)


def plot_strips(plot: Plot, x_label: str, values: Array, design: Design) -> None:
    """Plot `values` (subjects,) as a jittered strip for each group, with a bar at the group's mean."""
    plot.reset_axes(x_label, "")
    jitter = np.arange(len(values)) * 0.618 % 1 - 0.5
    for group in range(len(design.levels)):
        member_mask = design.groups == group
        scatter = plot.add_scatter(values[member_mask], group + 0.5 * jitter[member_mask], get_group_colour(group))
        set_hover_labels(scatter, np.array(design.names)[member_mask].tolist())
        plot.add_line([values[member_mask].mean()] * 2, [group - 0.36, group + 0.36], get_theme().text)
    _set_tick_labels(plot, "left", list(design.levels))


def set_hover_labels(scatter: pg.ScatterPlotItem, names: list[str]) -> None:
    scatter.setPointData([format_tooltip(name) for name in names])
    scatter.opts.update(hoverable=True, tip=lambda x, y, data: data)


def plot_roc(plot: Plot, discrimination: Discrimination) -> None:
    plot.reset_axes("False positive rate", "True positive rate")
    plot.add_line([0, 1], [0, 1], get_theme().faint, width=1, dashed=True)
    plot.add_line(discrimination.roc[:, 0], discrimination.roc[:, 1], get_theme().accent)


def plot_bootstrap(plot: Plot, model_comparison: ModelComparison) -> None:
    plot.reset_axes("Difference in t", "Resamples")
    counts, edges = np.histogram(model_comparison.differences[:, 0], 24)
    plot.add_bars((edges[:-1] + edges[1:]) / 2, counts, edges[1] - edges[0])
    height = float(counts.max())
    plot.add_line([0, 0], [0, height], get_theme().text, width=1)
    for limit in model_comparison.intervals[0]:
        plot.add_line([limit, limit], [0, height], get_theme().muted, width=1, dashed=True)
