"""Controls for the study's settings. The method registry determines which controls and options are shown."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QSpinBox, QWidget

from shapelearn import Settings, start_from_particles
from shapelearn.frontend import (
    ACCURACY_RANGE,
    INTEGER_RANGES,
    KERNEL_TITLES,
    MAX_POINT_COUNT,
    MAX_WEIGHT,
    MIN_POINT_COUNTS,
    TESSELLATION_POINT_COUNTS,
    Correspondence,
    get_method_setting_names,
)
from shapelearn_app.state.workspace import Workspace
from shapelearn_app.widgets.controls import FormWidget, ValueComboBox, create_button, create_check_box
from shapelearn_app.widgets.dialogs import ask_directory
from shapelearn_app.widgets.text import format_tooltip

_TOOLTIPS = {
    "points": "The number of corresponding points on each shape.",
    "method": "The description length is the number of bits that the model needs to encode the shapes. The kernel, "
    "simplex and genetic methods are the slower optimisers of Davies 2002; the others are baselines.",
    "objective": "The function to minimise. MDL is the description length, averaged over the accuracy Δ or at one Δ, "
    "optionally after the faster determinant. The trace is for comparison only: it can favour poor models.",
    "accuracy": "The noise level Δ that the objective assumes, in units of 1/200 of the shapes' size.",
    "start": "The initial correspondence of the optimiser.",
    "stiffness": "The weight of the penalty on distorting the points' spacing. 1 suits most data; 0 disables it.",
    "normals": "The weight of the normals relative to the positions. 1 suits most data; 0 disables it.",
    "kernel": "The type of the kernels that re-parameterise the sphere.",
    "evaluations": "The maximum number of objective evaluations. 0 restores the default.",
    "levels": "The number of recursive subdivisions of the parameterisation.",
    "degree": "The maximum degree of the spherical harmonics. A lower degree smooths the surfaces more.",
    "seed": "The random seed, for the initial points on a surface and for stochastic optimisers.",
    "moving_origin": "Also optimise the origin of a closed outline, or the rotation of the sphere.",
    "one_at_a_time": "Optimise the shapes in turn. Otherwise one simplex search covers all the shapes.",
    "pose": "Also optimise each shape's rotation and scale, keeping the mean's size within 5%.",
    "refine": "Finally refine the warps against the appearance model.",
}
"""In display order. A setting that is not listed still gets a control, after these."""
_LABELS = {
    "moving_origin": "Move the origin",
    "one_at_a_time": "One shape at a time",
    "pose": "Optimise pose",
    "refine": "Refine against appearance",
}
"""The labels that are not the setting's name, capitalised."""
_DEFAULT_SETTINGS = Settings()


class SettingsForm(FormWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._study = workspace, workspace.study
        self.spin_boxes: dict[str, QSpinBox | QDoubleSpinBox] = {}
        self.combo_boxes: dict[str, ValueComboBox] = {}
        self.check_boxes: dict[str, QCheckBox] = {}
        self._option_providers: dict[str, Callable[[], Iterable[tuple[object, str]]]] = {
            "objective": lambda: self._study.method.objectives.items(),
            "start": self._list_start_options,
            "kernel": KERNEL_TITLES.items,
        }
        self._add_common_controls()
        self._advanced_form = self.add_collapsible_section()
        self.method_combo_box = ValueComboBox(partial(self._apply_setting, "method"), _TOOLTIPS["method"])
        self._advanced_form.add_rows(self.method_combo_box)
        self._import_button = create_button(
            "Start from particles…",
            self._import_particles,
            "A folder with a file NAME.particles for each shape, in that shape's own coordinates.",
        )
        self._method_controls: dict[str, QWidget] = {}
        setting_names = get_method_setting_names()
        for name in dict.fromkeys([*_TOOLTIPS, *sorted(setting_names)]):
            if name in setting_names:
                self._method_controls[name] = self._add_method_control(name)
            if name == "start":
                self._advanced_form.add_rows(self._import_button)

    def _add_common_controls(self) -> None:
        """Add the controls of the settings that every method accepts."""
        min_point_count = MIN_POINT_COUNTS[self._study.dim]
        self._add_spin_box(self, "points", QSpinBox(minimum=min_point_count, maximum=MAX_POINT_COUNT, singleStep=64))
        self._add_combo_box(self, "points", [(count, f"{count:,}") for count in TESSELLATION_POINT_COUNTS])
        self.size_combo_box = ValueComboBox(
            partial(self._apply_setting, "remove_size"),
            "Whether the model includes variation in size. Changing this needs no new run.",
            [(False, "Kept"), (True, "Removed")],
        )
        self.add_labelled_row("Size", self.size_combo_box)
        self.pose_combo_box = ValueComboBox(
            partial(self._apply_setting, "relative_pose"),
            "Whether the model includes the parts' relative pose. Remove it for a joint scanned at arbitrary angles.",
            [(True, "Kept"), (False, "Removed")],
        )
        if self._study.parts:
            self.add_labelled_row("Relative pose", self.pose_combo_box)

    def _add_method_control(self, name: str) -> QWidget:
        """Add and return the control of the method setting `name`, of the widget class that its type needs."""
        form = self._advanced_form
        if name in self._option_providers:
            return self._add_combo_box(form, name)
        if isinstance(getattr(_DEFAULT_SETTINGS, name), bool):
            check_box = create_check_box(_get_label(name), partial(self._apply_setting, name), _TOOLTIPS.get(name, ""))
            form.add_rows(check_box)
            self.check_boxes[name] = check_box
            return check_box
        return self._add_spin_box(form, name, _create_spin_box(name))

    def _add_spin_box(self, form: FormWidget, name: str, spin_box: QSpinBox | QDoubleSpinBox) -> QWidget:
        spin_box.setKeyboardTracking(False)
        spin_box.setToolTip(format_tooltip(_TOOLTIPS.get(name, "")))
        spin_box.valueChanged.connect(partial(self._on_number_changed, name))
        form.add_labelled_row(_get_label(name), spin_box)
        self.spin_boxes[name] = spin_box
        return spin_box

    def _add_combo_box(self, form: FormWidget, name: str, options: Iterable[tuple[object, str]] = ()) -> QWidget:
        combo_box = ValueComboBox(partial(self._apply_setting, name), _TOOLTIPS.get(name, ""), options)
        form.add_labelled_row(_get_label(name), combo_box)
        self.combo_boxes[name] = combo_box
        return combo_box

    def _on_number_changed(self, name: str, value: float) -> None:
        """Apply `value`. For a setting whose default is None, 0 restores that default."""
        restores_default = value == 0 and getattr(_DEFAULT_SETTINGS, name) is None
        self._apply_setting(name, None if restores_default else value)

    def _apply_setting(self, name: str, value: object) -> None:
        self._workspace.apply_edit(self._study.configure, **{name: value})

    def _import_particles(self) -> None:
        workspace = self._workspace

        def on_success(correspondence: Correspondence) -> None:
            sentences = [f"The particles are stored as run {correspondence.run.number}.", *correspondence.warnings]
            workspace.message_emitted.emit(" ".join(sentences), False)

        if directory := ask_directory(self, workspace.preferences, "Particles"):
            workspace.submit_job("Reading particles", partial(start_from_particles, self._study, directory), on_success)

    def _list_start_options(self) -> list[tuple[object, str]]:
        study = self._study
        runs = [run for run in study.runs if run.number == study.state.settings.start or study.can_start_from(run)]
        return [(None, "First alignment"), *study.starts.items(), *((run.number, run.title) for run in runs)]

    def refresh_controls(self) -> None:
        self.method_combo_box.set_options(self._study.methods.items())
        for name, list_options in self._option_providers.items():
            self.combo_boxes[name].set_options(list_options())
        self._refresh_values()
        self._refresh_visibility()
        self.setEnabled(not self._workspace.run_job)

    def _refresh_values(self) -> None:
        """Show each setting's effective value, with the defaults resolved."""
        study, method, config = self._study, self._study.method, self._study.get_run_config()
        values: dict[str, Any] = vars(study.state.settings) | {
            "points": config.points,
            "objective": method.resolve_objective(study.state.settings),
            "evaluations": method.get_evaluation_limit(config),
        }
        for name, spin_box in self.spin_boxes.items():
            if spin_box.value() != values[name]:
                with QSignalBlocker(spin_box):
                    spin_box.setValue(values[name])
        for name, combo_box in self.combo_boxes.items():
            combo_box.set_value(values[name])
        for name, check_box in self.check_boxes.items():
            check_box.setChecked(values[name])
        self.size_combo_box.set_value(study.removes_size)
        self.pose_combo_box.set_value(config.relative_pose)
        self.method_combo_box.set_value(method.name)

    def _refresh_visibility(self) -> None:
        method, used_settings = self._study.method, self._study.used_settings
        for name, control in self._method_controls.items():
            self._advanced_form.form_layout.setRowVisible(control, name in used_settings)
        self._advanced_form.form_layout.setRowVisible(self._import_button, "start" in used_settings)
        is_tessellated = method.is_tessellated(self._study.dim)
        self.form_layout.setRowVisible(self.combo_boxes["points"], is_tessellated)
        self.form_layout.setRowVisible(self.spin_boxes["points"], not is_tessellated)
        self.spin_boxes["points"].setEnabled(not method.uses_input_points)


def _get_label(name: str) -> str:
    return _LABELS.get(name, name.replace("_", " ").capitalize())


def _create_spin_box(name: str) -> QSpinBox | QDoubleSpinBox:
    """Return a spin box over the valid range of the numeric setting `name`."""
    if name == "evaluations":
        return QSpinBox(minimum=0, maximum=INTEGER_RANGES[name][1], singleStep=10_000)
    if name in INTEGER_RANGES:
        minimum, maximum = INTEGER_RANGES[name]
        return QSpinBox(minimum=minimum, maximum=maximum)
    if name == "accuracy":
        min_accuracy, max_accuracy = ACCURACY_RANGE
        return QDoubleSpinBox(decimals=3, minimum=min_accuracy, maximum=max_accuracy, singleStep=0.1)
    return QDoubleSpinBox(maximum=MAX_WEIGHT, singleStep=0.25)
