"""A slider for each mode, in standard deviations."""

from functools import partial

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QGridLayout, QLabel, QSlider, QStyle, QWidget

from shapelearn.frontend import Array
from shapelearn_app.widgets.controls import create_button
from shapelearn_app.widgets.text import format_tooltip
from shapelearn_app.widgets.theme import get_theme

_STEPS_PER_DEVIATION = 100
_HANDLE_WIDTH = 14
"""In pixels. It must match the style sheet."""
_INITIAL_SLIDER_COUNT, _SLIDER_COUNT_INCREMENT = 5, 20


class ModeSlider(QSlider):
    """A slider with ticks at the mean and at ±2σ. A double click resets it to the mean."""

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setSingleStep(_STEPS_PER_DEVIATION // 10)
        self.setPageStep(_STEPS_PER_DEVIATION)
        self.setMinimumHeight(24)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setPen(QColor(get_theme().muted))
            for value in (-2 * _STEPS_PER_DEVIATION, 0, 2 * _STEPS_PER_DEVIATION):
                if abs(value) <= self.maximum():
                    x = _HANDLE_WIDTH // 2 + QStyle.sliderPositionFromValue(
                        self.minimum(), self.maximum(), value, self.width() - _HANDLE_WIDTH
                    )
                    painter.drawLine(x, 3, x, self.height() - 4)
        super().paintEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.setValue(0)


class ModeSliders(QWidget):
    mode_changed = Signal(int, float)
    """The index of a mode, and its score in standard deviations."""

    def __init__(self) -> None:
        super().__init__()
        self.sliders: list[ModeSlider] = []
        self._labels: list[tuple[QLabel, QLabel]] = []
        self._variance_fractions: Array = np.empty(0)
        self._deviations: Array = np.empty(0)
        self._range, self._requested_count = 3.0, _INITIAL_SLIDER_COUNT
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setVerticalSpacing(1)
        self._grid.setColumnStretch(1, 1)
        self._grid.setColumnMinimumWidth(2, self.fontMetrics().horizontalAdvance("+0.0σ"))
        self.more_button = create_button("More modes", self._show_more_sliders)
        self.more_button.setParent(self)

    def set_variance_fractions(self, fractions: Array) -> None:
        """Reset the sliders for a model whose modes explain `fractions` (modes,) of the variance."""
        self._variance_fractions, self._deviations = fractions, np.zeros(len(fractions))
        visible_count = min(self._requested_count, len(fractions))
        for mode in range(len(self.sliders), visible_count):
            slider, name_label = ModeSlider(), QLabel()
            value_label = QLabel(alignment=Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            slider.setAccessibleName(f"Mode {mode + 1}")
            slider.setToolTip(
                format_tooltip("Ticks mark the mean and ±2 standard deviations (σ). Double-click to reset.")
            )
            slider.valueChanged.connect(partial(self._on_slider_moved, mode))
            for column, widget in enumerate((name_label, slider, value_label)):
                self._grid.addWidget(widget, mode, column)
            self.sliders.append(slider)
            self._labels.append((name_label, value_label))
        for mode, (name_label, value_label) in enumerate(self._labels):
            for widget in (name_label, self.sliders[mode], value_label):
                widget.setVisible(mode < visible_count)
            if mode < visible_count:
                name_label.setText(f"{mode + 1} · {fractions[mode]:.{0 if fractions[mode] >= 0.0995 else 1}%}")
                name_label.setToolTip(
                    format_tooltip(f"Mode {mode + 1} explains {fractions[mode]:.2%} of the variance.")
                )
        self._grid.addWidget(self.more_button, len(self.sliders), 0, 1, 3)
        self.more_button.setVisible(visible_count < len(fractions))
        self.set_range(self._range)

    def set_range(self, max_deviation: float) -> None:
        self._range = max_deviation
        for slider in self.sliders:
            with QSignalBlocker(slider):
                slider.setRange(
                    -round(max_deviation * _STEPS_PER_DEVIATION), round(max_deviation * _STEPS_PER_DEVIATION)
                )
        self.show_deviations(self._deviations)

    def show_deviations(self, deviations: Array) -> None:
        self._deviations = deviations
        for slider, (_, value_label), deviation in zip(self.sliders, self._labels, deviations, strict=False):
            with QSignalBlocker(slider):
                slider.setValue(round(deviation * _STEPS_PER_DEVIATION))
            value_label.setText(f"{deviation:+.1f}σ".replace("-", "−") if abs(deviation) >= 0.05 else "0")

    def _on_slider_moved(self, mode: int, value: int) -> None:
        self.mode_changed.emit(mode, value / _STEPS_PER_DEVIATION)

    def _show_more_sliders(self) -> None:
        deviations, self._requested_count = self._deviations, self._requested_count + _SLIDER_COUNT_INCREMENT
        self.set_variance_fractions(self._variance_fractions)
        self.show_deviations(deviations)
