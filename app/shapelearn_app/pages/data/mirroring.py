"""Controls for mirroring shapes, and the dialog for a cohort that mixes left and right."""

from collections.abc import Callable

from PySide6.QtWidgets import QMessageBox, QWidget

from shapelearn import MixedChiralityError
from shapelearn_app.state.workspace import Workspace
from shapelearn_app.widgets.controls import FormWidget, ValueComboBox, create_button, create_row
from shapelearn_app.widgets.dialogs import StandardButton, create_question_box
from shapelearn_app.widgets.text import format_count


class MirroringControls(FormWidget):
    def __init__(self, workspace: Workspace, get_selected_names: Callable[[], list[str]]) -> None:
        super().__init__()
        self._workspace, self._study = workspace, workspace.study
        tooltip = "Model the selected shapes as their mirror images (⇋), or restore them. Exports undo the mirroring."
        self.column_combo_box = ValueComboBox(self._mirror_by_column, "Mirror only the shapes that have this value.")
        self.add_rows(
            create_row(
                create_button(
                    "Mirror", lambda: workspace.apply_edit(self._study.sides.flip, get_selected_names()), tooltip
                ),
                create_button(
                    "Find mirrored",
                    self._mirror_suggested_shapes,
                    "Mirror the shapes that look like mirror images of the rest.",
                ),
            ),
            self.column_combo_box,
        )

    def refresh_options(self) -> None:
        levels = {column: sorted(set(values.values())) for column, values in self._study.columns.all.items()}
        pairs = [(column, value) for column, values in levels.items() if len(values) == 2 for value in values]
        self.column_combo_box.set_options(
            [(None, "Mirror by a column…"), *((pair, "Where {} is {}".format(*pair)) for pair in pairs)]
        )
        self.column_combo_box.set_value(None)
        self.form_layout.setRowVisible(self.column_combo_box, bool(pairs))

    def _mirror_by_column(self, pair: tuple[str, str] | None) -> None:
        if pair:
            self._workspace.apply_edit(self._study.sides.mirror_by, *pair)

    def _mirror_suggested_shapes(self) -> None:
        def mirror_shapes(names: tuple[str, ...]) -> None:
            self._workspace.apply_edit(self._study.sides.flip, names)
            message = f"Mirrored {format_count(len(names), 'shape')}: {', '.join(names)}."
            self._workspace.message_emitted.emit(
                message if names else "No shape looks like a mirror image of the rest.", False
            )

        self._workspace.submit_job("Comparing left and right", self._study.sides.suggest_mirroring, mirror_shapes)


def resolve_mixed_chirality(parent: QWidget, workspace: Workspace, error: MixedChiralityError) -> bool:
    """Ask whether to mirror the shapes in `error`, and apply the answer. Return False if the user cancels."""
    with create_question_box(parent, "Left and right", error.finding, StandardButton.Cancel) as message_box:
        mirror_button = message_box.addButton("Mirror them", QMessageBox.ButtonRole.AcceptRole)
        keep_button = message_box.addButton("Do not mirror", QMessageBox.ButtonRole.DestructiveRole)
        message_box.exec()
        clicked_button, sides = message_box.clickedButton(), workspace.study.sides
    if clicked_button is mirror_button:
        return workspace.apply_edit(sides.flip, error.names)
    return clicked_button is keep_button and workspace.apply_edit(sides.keep)
