"""The Export step: write the model for other programs."""

from pathlib import Path

from shapelearn import export
from shapelearn.frontend import EXPORTS, MESH_SUFFIXES, get_available_exports
from shapelearn_app.pages.analyse.controls import CheckList
from shapelearn_app.pages.common.model_page import ModelPage
from shapelearn_app.pages.common.overwrite_prompt import write_with_overwrite_prompt
from shapelearn_app.state.steps import Step
from shapelearn_app.state.workspace import Workspace
from shapelearn_app.views.scene import MeshLayer, Panel, PointLayer, Scene, ViewFrame
from shapelearn_app.widgets.controls import ValueComboBox, create_button, create_label
from shapelearn_app.widgets.dialogs import ask_directory, ask_output_path
from shapelearn_app.widgets.text import format_count
from shapelearn_app.widgets.theme import get_theme


class ExportPage(ModelPage):
    step = Step.EXPORT

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.kind = ValueComboBox(lambda _: self.refresh_display())
        self.kind.setMaxVisibleItems(len(EXPORTS))
        self.controls.add_rows(self.kind)
        self.description = create_label(role="hint")
        self.mesh_format = ValueComboBox(
            lambda _: None, options=[(suffix[1:], suffix[1:].upper()) for suffix in MESH_SUFFIXES]
        )
        self.export_button = create_button("Export…", self._ask_destination, role="primary")
        self.controls.add_rows(self.description)
        self.controls.add_labelled_row("Mesh format", self.mesh_format)
        self.columns_label = create_label("Columns to include")
        self.columns = CheckList(lambda: None, "Write this column in the export.", checked_by_default=True)
        self.controls.add_rows(self.columns_label, self.columns)
        self.controls.add_rows(
            self.export_button,
            create_label("To save an image of a view or plot, use File ▸ Save Image on its step.", "hint"),
        )

    @property
    def _kind(self) -> str:
        return str(self.kind.value)

    def refresh_display(self) -> None:
        result, study = self.refresh_displayed_result(), self.study
        redundant_kind = "outlines" if study.dim == 3 else "meshes"
        self.kind.set_options(
            (kind, EXPORTS[kind].title)
            for kind in get_available_exports(study, self.workspace.displayed_run)
            if kind != redundant_kind
        )
        self.description.setText(f"{EXPORTS[self._kind].description}.")
        self.controls.form_layout.setRowVisible(self.mesh_format, study.dim == 3 and self._kind in ("meshes", "modes"))
        self.columns.set_options((title, title) for title in study.columns.all)
        for widget in (self.columns_label, self.columns):
            self.controls.form_layout.setRowVisible(widget, EXPORTS[self._kind].has_columns and bool(study.columns.all))
        # A model that is out of date is exported only if the user selected its run.
        can_export_model = bool(
            result and (self.workspace.selected_run_number or result.run == study.find_latest_run())
        )
        self.export_button.setEnabled(can_export_model or not EXPORTS[self._kind].needs_model)
        if result and not self.is_drawn(result):
            model = result.model
            frame = ViewFrame.from_points(model.mean, self.workspace.compute_model_rotation(result))
            title = f"The mean of {format_count(len(result.names), 'shape')}, with {len(model.mean):,} points"
            layers = (
                MeshLayer(model.mean, model.cells, width=1),
                PointLayer(model.mean, get_theme().accent, 6 - study.dim),
            )
            self.view.show_scene(Scene([Panel(layers, frame, title)]))

    def _ask_destination(self) -> None:
        kind, preferences = self._kind, self.workspace.preferences
        if suffixes := EXPORTS[kind].suffixes:
            default_name = f"{self.study.path.stem} {kind}{suffixes[0]}"
            path = ask_output_path(
                self, preferences, "Export", default_name, EXPORTS[kind].title, suffixes[1:], suffixes[0]
            )
            if path:
                self._write_export(kind, path, overwrite=True)
        elif directory := ask_directory(self, preferences, f"Export {kind} to a folder"):
            self._write_export(kind, directory, overwrite=False)

    def _write_export(self, kind: str, path: Path, overwrite: bool) -> None:
        workspace, mesh_format, run = self.workspace, str(self.mesh_format.value), self.workspace.displayed_run
        columns = self.columns.values if EXPORTS[kind].has_columns else ()

        def write_files(overwrite: bool) -> list[Path]:
            return export(
                self.study, kind, path, overwrite=overwrite, mesh_format=mesh_format, run=run, columns=columns
            )

        write_with_overwrite_prompt(self, workspace, path, write_files, overwrite)
