"""A form for the engine's question about an ambiguous input."""

from collections.abc import Callable
from typing import cast

from PySide6.QtWidgets import QAbstractButton, QCheckBox, QDoubleSpinBox, QRadioButton

from shapelearn import ChoiceNeeded
from shapelearn_app.widgets.controls import FormWidget, create_button, create_label
from shapelearn_app.widgets.text import capitalise_first, escape_mnemonics, format_tooltip


class ChoiceForm(FormWidget):
    """The choices of `error`. None is preselected, so `button` is disabled until the user selects one."""

    def __init__(self, error: ChoiceNeeded, on_submit: Callable[[object], None]) -> None:
        super().__init__()
        self.button = create_button("Continue", lambda: on_submit(self._get_value()), role="primary")
        self.button.setEnabled(False)
        self.add_rows(create_label(error.question))
        self._is_union = error.option == "labels"
        self._options: dict[QAbstractButton, object] = {}
        for choice in error.choices:
            text = capitalise_first(choice.description)
            button_class = QCheckBox if self._is_union else QRadioButton
            choice_button = button_class(escape_mnemonics(text))
            choice_button.setToolTip(format_tooltip(text))
            choice_button.toggled.connect(self._update_button)
            self._options[choice_button] = choice.value
            self.add_rows(choice_button)
        self._number_box = QDoubleSpinBox(self, decimals=4, maximum=1000000.0)
        self._number_box.setSpecialValueText(" ")
        self._number_box.setVisible(not error.choices)
        self._number_box.valueChanged.connect(self._update_button)
        if not error.choices:
            self.add_labelled_row(error.option.replace("_", " ").capitalize(), self._number_box)

    def _update_button(self) -> None:
        self.button.setEnabled(self._get_value() is not None)

    def _get_value(self) -> object:
        if not self._options:
            return self._number_box.value() or None
        selected_values = [value for choice_button, value in self._options.items() if choice_button.isChecked()]
        if self._is_union and selected_values:
            return tuple(
                dict.fromkeys(label for labels in cast(list[tuple[object, ...]], selected_values) for label in labels)
            )
        return selected_values[0] if selected_values else None
