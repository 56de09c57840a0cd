"""A scatter plot of the subjects' scores on two modes, which selects a subject by click and scores by drag."""

from collections.abc import Mapping, Sequence

import numpy as np
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent

from shapelearn.frontend import Array, compute_variance_fractions, get_natural_sort_key
from shapelearn_app.views.colours import GROUP_COLOURS, get_group_colour
from shapelearn_app.views.plot import Plot
from shapelearn_app.widgets.theme import get_theme

_SYMBOLS = ("o", "t1", "s", "d", "t", "p", "h", "star")
_PICK_RADIUS_PIXELS = 8
_DRAG_THRESHOLD_PIXELS = 4


class ScorePlot(Plot):
    subject_clicked = Signal(int)
    dragged = Signal(float, float)

    def __init__(self) -> None:
        super().__init__(
            "Scores", "Each point is a subject. Click one to show it, or drag to show the shape at any scores."
        )
        self._plotted_scores: Array = np.empty((0, 2))
        self._press_position: QPointF | None = None
        self._is_dragging = False
        self.current_marker = self.add_scatter([], [], get_theme().text)

    def show_scores(
        self,
        names: Sequence[str],
        standard_scores: Array,
        variances: Array,
        modes: tuple[int, int],
        groups: Mapping[str, str],
    ) -> None:
        """Plot `standard_scores` (subjects, modes) on two `modes`, coloured by `groups` (level by subject name)."""
        fractions, mode_count = compute_variance_fractions(variances), len(variances)
        self.reset_axes(*(f"Mode {mode + 1} ({fractions[mode]:.0%}), σ" if mode < mode_count else "" for mode in modes))
        # A model with fewer than 2 modes is plotted with zero scores on the missing axes.
        self._plotted_scores = np.pad(standard_scores, ((0, 0), (0, 2)))[:, list(modes)]
        x, y = self._plotted_scores.T
        labels = np.array([groups.get(name, "") for name in names], object)
        levels = sorted(set(labels) - {""}, key=get_natural_sort_key)
        coloured_levels = levels if len(levels) <= len(GROUP_COLOURS) else levels[: len(GROUP_COLOURS) - 1]
        for index, level in enumerate(coloured_levels):
            self.add_scatter(x[labels == level], y[labels == level], get_group_colour(index), level, _SYMBOLS[index])
        other_mask = ~np.isin(labels, coloured_levels)
        if other_mask.any():
            colour, label = (get_theme().faint, "(other)") if levels else (get_theme().accent, "")
            self.add_scatter(x[other_mask], y[other_mask], colour, label)
        self.current_marker = self.add_scatter([0], [0], get_theme().text, symbol="+", size=15)
        self.current_marker.setPen(get_theme().base)
        limits = np.maximum(abs(self._plotted_scores).max(axis=0), 2) * 1.05
        # Extend the x range for the legend, so that it covers no subject.
        self.setRange(xRange=(-limits[0], limits[0] * (1.6 if levels else 1)), yRange=(-limits[1], limits[1]))

    def _map_to_scores(self, event: QMouseEvent) -> tuple[float, float]:
        position = self.getViewBox().mapSceneToView(self.mapToScene(event.position().toPoint()))
        return position.x(), position.y()

    def _exceeds_drag_threshold(self, event: QMouseEvent) -> bool:
        start = self._press_position
        return start is not None and (event.position() - start).manhattanLength() > _DRAG_THRESHOLD_PIXELS

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._is_dragging = False
        self._press_position = (
            event.position() if event.button() == Qt.MouseButton.LeftButton and len(self._plotted_scores) else None
        )

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._is_dragging or self._exceeds_drag_threshold(event):
            self._is_dragging = True
            self.dragged.emit(*self._map_to_scores(event))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._press_position is not None and not self._is_dragging and not self._exceeds_drag_threshold(event):
            pixel_distances = np.linalg.norm(
                (self._plotted_scores - self._map_to_scores(event)) / self.getViewBox().viewPixelSize(), axis=1
            )
            if pixel_distances.min() <= _PICK_RADIUS_PIXELS:
                self.subject_clicked.emit(int(pixel_distances.argmin()))
            else:
                self.dragged.emit(*self._map_to_scores(event))
        self._press_position, self._is_dragging = None, False
