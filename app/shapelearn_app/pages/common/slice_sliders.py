"""Sliders that position the three orthogonal slices of a volume."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSlider

from shapelearn_app.widgets.controls import FormWidget

_SLICE_STEPS = 100


class SliceSliders(FormWidget):
    def __init__(self, on_change: Callable[[], object]) -> None:
        super().__init__()
        self.sliders = [QSlider(Qt.Orientation.Horizontal) for _ in "ijk"]
        for axis, slider in zip("ijk", self.sliders, strict=True):
            slider.setMaximum(_SLICE_STEPS)
            slider.setValue(_SLICE_STEPS // 2)
            slider.valueChanged.connect(lambda _: on_change())
            self.add_labelled_row(f"Slice {axis}", slider)

    @property
    def fractions(self) -> list[float]:
        return [slider.value() / _SLICE_STEPS for slider in self.sliders]
