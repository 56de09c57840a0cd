"""A dialog that selects the view, format and size of a screenshot."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QSpinBox, QVBoxLayout, QWidget

from shapelearn_app.views.plot import Plot
from shapelearn_app.views.screenshots import MAX_IMAGE_PIXELS, MIN_IMAGE_PIXELS
from shapelearn_app.widgets.controls import FormWidget, ValueComboBox


class ScreenshotDialog(QDialog):
    def __init__(self, parent: QWidget, views: list[QWidget], is_animation: bool = False) -> None:
        super().__init__(parent)
        self.setWindowTitle("Save an animation" if is_animation else "Save an image")
        self.setMinimumWidth(320)
        self._is_animation = is_animation
        self.view = ValueComboBox(
            lambda _: self._update_formats(), options=[(view, view.accessibleName()) for view in views]
        )
        self.format = ValueComboBox(lambda _: None)
        self.width_box, self.height_box = (
            QSpinBox(
                minimum=MIN_IMAGE_PIXELS,
                maximum=MAX_IMAGE_PIXELS // (3 if is_animation else 1),
                value=pixels // (2 if is_animation else 1),
                suffix=" pixels",
            )
            for pixels in (1600, 1200)
        )
        form, buttons = (
            FormWidget(),
            QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel),
        )
        for name, widget in (
            ("View", self.view),
            ("Format", self.format),
            ("Width", self.width_box),
            ("Height", self.height_box),
        ):
            form.add_labelled_row(name, widget)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        layout.addWidget(form)
        layout.addWidget(buttons)
        self._update_formats()

    def _update_formats(self) -> None:
        if self._is_animation:
            formats = ["gif"]
        elif isinstance(self.view.value, Plot):
            formats = ["png", "svg"]
        else:
            formats = ["png"]
        self.format.set_options((name, name.upper()) for name in formats)

    @property
    def image_size(self) -> QSize:
        return QSize(self.width_box.value(), self.height_box.value())
