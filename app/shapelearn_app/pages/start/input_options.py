"""Controls for the input options that have a default, so that the engine never asks for them."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QDoubleSpinBox, QFileDialog, QLineEdit

from shapelearn_app.widgets.controls import FormWidget, ValueComboBox, create_button, create_check_box
from shapelearn_app.widgets.text import PARAMETER_LABELS, format_tooltip

if TYPE_CHECKING:
    from shapelearn.frontend import Shape

ReloadCallback = Callable[..., None]
"""Reads the input again, with the options that are passed as keywords changed."""


def add_pattern_field(form: FormWidget, input_options: Mapping[str, Any], reload_input: ReloadCallback) -> QLineEdit:
    pattern_field = QLineEdit(input_options.get("pattern") or "", placeholderText="For example *.ply, or */left.nii.gz")
    pattern_field.setToolTip(
        format_tooltip("Read only the files that match this glob pattern, in subdirectories too. Press Enter.")
    )
    pattern_field.returnPressed.connect(lambda: reload_input(pattern=pattern_field.text().strip() or None))
    form.add_labelled_row(PARAMETER_LABELS["pattern"], pattern_field)
    return pattern_field


def add_unsegmented_check_box(form: FormWidget, is_initially_checked: bool, reload_input: ReloadCallback) -> None:
    tooltip = "Use the sparse method on grey-level images, or on meshes or point sets of any topology."
    form.add_rows(
        create_check_box(
            PARAMETER_LABELS["unsegmented"],
            lambda is_checked: reload_input(unsegmented=is_checked),
            tooltip,
            is_initially_checked,
        )
    )


def add_part_controls(form: FormWidget, input_options: Mapping[str, Any], reload_input: ReloadCallback) -> None:
    parts_field = QLineEdit("; ".join(input_options.get("parts") or ()), placeholderText="For example left=3; right=1")
    parts_field.setToolTip(
        format_tooltip("For a model of several parts: labels, subdirectories, files or structures. Press Enter.")
    )
    parts_field.returnPressed.connect(
        lambda: reload_input(parts=tuple(filter(None, map(str.strip, parts_field.text().split(";")))) or None)
    )
    form.add_labelled_row(PARAMETER_LABELS["parts"], parts_field)
    tooltip = "One model of several parts: the selected labels, else the selected structures, else the directories."
    _add_option_check_box(form, input_options, reload_input, "as_parts", tooltip)


def add_input_options(
    form: FormWidget, shape: Shape, input_options: Mapping[str, Any], reload_input: ReloadCallback
) -> None:
    """Add to `form` the controls of the options that apply to shapes of the same type as `shape`."""
    # Imported here because this module is loaded before the engine.
    from shapelearn import Curve, Image, PointSet, UnrepairedSurface

    is_unsegmented = isinstance(shape, Image | PointSet)

    def ask_scale_table() -> None:
        if path := QFileDialog.getOpenFileName(form, "Read the shapes' names and scales")[0]:
            reload_input(scale_table=path)

    add_pattern_field(form, input_options, reload_input)
    add_unsegmented_check_box(form, is_unsegmented and not isinstance(shape, UnrepairedSurface), reload_input)
    tooltip = "Include shapes that are out of order, self-intersecting, duplicated or in other units."
    _add_option_check_box(form, input_options, reload_input, "keep_faulty", tooltip)
    if is_unsegmented:
        return
    add_part_controls(form, input_options, reload_input)
    pixel_size_box = QDoubleSpinBox(decimals=6, maximum=1000000.0, value=input_options.get("pixel_size") or 0)
    pixel_size_box.setSpecialValueText("From the files")
    pixel_size_box.setKeyboardTracking(False)
    pixel_size_box.setToolTip(
        format_tooltip("The length of a pixel, for outlines and slices that have no scale of their own.")
    )
    pixel_size_box.valueChanged.connect(lambda size: reload_input(pixel_size=size or None))
    form.add_labelled_row(PARAMETER_LABELS["pixel_size"], pixel_size_box)
    form.add_rows(
        create_button(PARAMETER_LABELS["scale_table"], ask_scale_table, "A table with each shape's name and scale.")
    )
    if shape.points.shape[1] == 3:
        domain_combo_box = ValueComboBox(
            lambda name: reload_input(domain=name),
            "A sphere is closed, a disc has one boundary, a cylinder has two, and a torus has genus 1.",
            [
                (None, "Automatic (most common)"),
                *((name, name.capitalize()) for name in ("sphere", "disc", "cylinder", "torus")),
            ],
        )
        domain_combo_box.set_value(input_options.get("domain"))
        form.add_labelled_row(PARAMETER_LABELS["domain"], domain_combo_box)
        tooltip = (
            "Move each slice's centre onto a smooth curve through its neighbours'. This also straightens real kinks."
        )
        _add_option_check_box(form, input_options, reload_input, "align_slices", tooltip)
    else:
        tooltip = "Points with the same index correspond, so the model is built without optimisation."
        _add_option_check_box(form, input_options, reload_input, "corresponded", tooltip)
        closed = isinstance(shape, Curve) and not shape.closed
        form.add_rows(
            create_button(f"These outlines are {'closed' if closed else 'open'}", lambda: reload_input(closed=closed))
        )


def _add_option_check_box(
    form: FormWidget, input_options: Mapping[str, Any], reload_input: ReloadCallback, option: str, tooltip: str
) -> None:
    form.add_rows(
        create_check_box(
            PARAMETER_LABELS[option],
            lambda is_checked: reload_input(**{option: is_checked}),
            tooltip,
            bool(input_options.get(option)),
        )
    )
