"""Small widgets that the pages share. User-supplied text is always displayed as plain text."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from shapelearn_app.widgets.text import escape_mnemonics, format_tooltip

_MAX_BANNER_LENGTH = 1200


def create_label(text: str = "", role: str = "") -> QLabel:
    """Return a word-wrapped plain-text label. `role` selects its rule in the style sheet."""
    label = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
    label.setText(text)
    label.setProperty("role", role)
    label.setMinimumWidth(1)
    return label


def create_button(text: str, on_click: Callable[[], object], tooltip_text: str = "", role: str = "") -> QPushButton:
    button = QPushButton(escape_mnemonics(text))
    button.setToolTip(format_tooltip(tooltip_text))
    button.setProperty("role", role)
    button.clicked.connect(lambda: on_click())
    return button


def create_check_box(
    text: str, on_toggle: Callable[[bool], object], tooltip_text: str = "", checked: bool = False
) -> QCheckBox:
    check_box = QCheckBox(text)
    check_box.setToolTip(format_tooltip(tooltip_text))
    check_box.setChecked(checked)
    check_box.clicked.connect(lambda: on_toggle(check_box.isChecked()))
    return check_box


def create_row(*widgets: QWidget) -> QWidget:
    """Return a widget that lays out `widgets` horizontally."""
    row = QWidget()
    layout = QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return row


def create_wrapped_rows(widgets: Iterable[QWidget], column_count: int = 6) -> QWidget:
    """Return a widget that lays out `widgets` in rows of `column_count`."""
    container = QWidget()
    layout = QGridLayout(container)
    layout.setContentsMargins(12, 4, 12, 4)
    layout.setHorizontalSpacing(16)
    layout.setColumnStretch(column_count, 1)
    for index, widget in enumerate(widgets):
        layout.addWidget(widget, *divmod(index, column_count))
    return container


class ValueComboBox(QComboBox):
    """A combo box of (value, title) options, which calls `on_select` with the value that the user selects."""

    def __init__(
        self, on_select: Callable[..., object], tooltip_text: str = "", options: Iterable[tuple[object, str]] = ()
    ) -> None:
        super().__init__()
        self.setToolTip(format_tooltip(tooltip_text))
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self._options: list[tuple[object, str]] = []
        self.set_options(options)
        self.activated.connect(lambda index: on_select(self._options[index][0]))

    @property
    def value(self) -> object:
        return self._options[self.currentIndex()][0] if self._options else None

    def set_options(self, options: Iterable[tuple[object, str]]) -> None:
        """Replace the (value, title) options, keeping the selected value if it is among them."""
        if (options := list(options)) != self._options:
            selected_value, self._options = self.value, options
            with QSignalBlocker(self):
                self.clear()
                self.addItems([title for _, title in options])
            self.set_value(selected_value)

    def set_value(self, value: object) -> None:
        """Select `value`, or the first option if it is absent, without calling `on_select`."""
        self.setCurrentIndex(next((index for index, option in enumerate(self._options) if option[0] == value), 0))


class FormWidget(QWidget):
    """A column of controls with optional labels."""

    def __init__(self, margin: int = 0) -> None:
        super().__init__()
        self.form_layout = QFormLayout(self)
        self.form_layout.setContentsMargins(margin, margin, margin, margin)
        self.form_layout.setVerticalSpacing(7)
        self.form_layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def add_rows(self, *widgets: QWidget) -> None:
        for widget in widgets:
            self.form_layout.addRow(widget)

    def add_labelled_row(self, text: str, widget: QWidget) -> None:
        label = QLabel(text)
        label.setToolTip(widget.toolTip())
        self.form_layout.addRow(label, widget)

    def add_section(self, title: str) -> None:
        self.add_rows(create_label(title, "section"))

    def add_collapsible_section(self, title: str = "Advanced") -> FormWidget:
        """Add and return a nested form that is hidden until its `title` is clicked."""
        section, toggle = FormWidget(), QToolButton()
        toggle.setCheckable(True)
        toggle.setProperty("role", "fold")

        def set_expanded(is_expanded: bool) -> None:
            toggle.setText(f"{'▾' if is_expanded else '▸'} {title}")
            self.form_layout.setRowVisible(section, is_expanded)

        toggle.toggled.connect(set_expanded)
        self.add_rows(toggle, section)
        set_expanded(False)
        return section


class Banner(QFrame):
    """A message bar with one button."""

    def __init__(self, button_text: str, on_click: Callable[[], object]) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.setVisible(False)
        self._callback = on_click
        self.message_label, self.button = create_label(), create_button(button_text, lambda: self._callback())
        self.message_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(12, 6, 8, 6)
        layout.addWidget(self.message_label, 1)
        layout.addWidget(self.button, 0, Qt.AlignmentFlag.AlignTop)

    def set_action(self, button_text: str, on_click: Callable[[], object]) -> None:
        """Replace the text and the callback of the button."""
        self.button.setText(button_text)
        self._callback = on_click

    def set_message(self, text: str, is_problem: bool = False) -> None:
        """Show `text`, or hide the banner if `text` is empty."""
        role = "problem" if is_problem else ""
        if self.property("role") != role:
            self.setProperty("role", role)
            self.style().polish(self)
        self.message_label.setText(text if len(text) < _MAX_BANNER_LENGTH else f"{text[:_MAX_BANNER_LENGTH]}…")
        self.setVisible(bool(text))


def create_grid(*rows: tuple[QWidget, ...]) -> QWidget:
    """Return a widget with `rows` of equal height. A row whose widgets are all hidden takes no space."""
    container = QWidget()
    column_layout = QVBoxLayout(container)
    column_layout.setContentsMargins(0, 0, 0, 0)
    column_layout.setSpacing(1)
    for widgets in rows:
        column_layout.addLayout(row_layout := QHBoxLayout())
        for widget in widgets:
            widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
            row_layout.addWidget(widget, 1)
    return container
