"""The layout of the pages that are shown before a study is open."""

from PySide6.QtWidgets import QHBoxLayout, QScrollArea, QVBoxLayout, QWidget

from shapelearn_app.widgets.controls import FormWidget


class CentredPage(QScrollArea):
    """One column of text and controls, centred in the window."""

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self.form = FormWidget(16)
        self.form.setFixedWidth(720)
        self.setWidget(container := QWidget())
        row_layout, column_layout = QHBoxLayout(container), QVBoxLayout()
        row_layout.addLayout(column_layout)
        column_layout.addStretch(2)
        column_layout.addWidget(self.form)
        column_layout.addStretch(3)
