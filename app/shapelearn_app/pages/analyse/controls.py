"""Controls that several tabs use."""

from collections.abc import Callable, Iterable
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QFrame, QScrollArea, QSizePolicy, QSlider, QSpinBox, QVBoxLayout, QWidget

from shapelearn_app.widgets.controls import create_check_box
from shapelearn_app.widgets.text import escape_mnemonics, format_tooltip

_MAX_VISIBLE_ROW_COUNT = 5
_SLIDER_STEPS = 200
CHOOSE_DIRECTORY = object()
"""The value of a combo box option that opens a directory dialog."""


class CheckList(QScrollArea):
    """A scrollable list of check boxes, one for each value. It calls `on_change` when the user toggles one."""

    def __init__(self, on_change: Callable[[], object], tooltip: str, checked_by_default: bool = False) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setToolTip(format_tooltip(tooltip))
        self._on_change, self._tooltip, self._checked_by_default = on_change, tooltip, checked_by_default
        self._options: list[tuple[object, str]] = []
        self._check_boxes: list[QCheckBox] = []
        self.setFixedHeight(0)

    @property
    def values(self) -> tuple[Any, ...]:
        return tuple(value for (value, _), box in zip(self._options, self._check_boxes, strict=True) if box.isChecked())

    def check_value(self, value: object) -> None:
        self._check_boxes[[option_value for option_value, _ in self._options].index(value)].setChecked(True)

    def set_options(self, options: Iterable[tuple[object, str]]) -> None:
        """Replace the (value, title) `options`. Values that were already listed keep their check state."""
        if (options := list(options)) == self._options:
            return
        previous_values, checked_values = [value for value, _ in self._options], self.values
        container = QWidget()
        layout, row_height = QVBoxLayout(container), self.fontMetrics().height() + 6
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        self._options, self._check_boxes = options, []
        for value, title in options:
            is_checked = value in checked_values if value in previous_values else self._checked_by_default
            tooltip = f"{title}\n{self._tooltip}"
            box = create_check_box(escape_mnemonics(title), lambda _: self._on_change(), tooltip, is_checked)
            self._check_boxes.append(box)
            box.setFixedHeight(row_height)
            layout.addWidget(box)
        self.setWidget(container)
        # A partly visible row indicates that the list scrolls.
        self.setFixedHeight(round(row_height * min(len(options), _MAX_VISIBLE_ROW_COUNT + 0.5)))


class SpanSlider(QSlider):
    """A slider over a range of real numbers."""

    def __init__(self, on_change: Callable[[], object]) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setRange(0, _SLIDER_STEPS)
        self.setSingleStep(2)
        self.setMinimumHeight(24)
        self.setAccessibleName("Displayed shape")
        self.setValue(_SLIDER_STEPS // 2)
        self.valueChanged.connect(lambda _: on_change())

    def interpolate_value(self, span: tuple[float, float]) -> float:
        return span[0] + (span[1] - span[0]) * self.value() / _SLIDER_STEPS


def create_spin_box(on_change: Callable[[], object], minimum: int, maximum: int, value: int, tooltip: str) -> QSpinBox:
    box = QSpinBox(minimum=minimum, maximum=maximum, value=value)
    box.setToolTip(format_tooltip(tooltip))
    box.valueChanged.connect(lambda _: on_change())
    return box


def create_mode_count_box(on_change: Callable[[], object]) -> QSpinBox:
    """Return a spin box for the number of modes, in which 0 selects all."""
    box = create_spin_box(on_change, 0, 9999, 0, "The number of leading modes to use.")
    box.setSpecialValueText("All")
    return box


def create_seed_box(on_change: Callable[[], object]) -> QSpinBox:
    return create_spin_box(on_change, 0, 999_999, 0, "The random seed. The same seed gives the same result.")
