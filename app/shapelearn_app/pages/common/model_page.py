"""The base class of the steps that display a model."""

from shapelearn import Result
from shapelearn_app.pages.common.page import Page
from shapelearn_app.state.workspace import MODEL_REQUEST, Workspace
from shapelearn_app.widgets.controls import ValueComboBox


class ModelPage(Page):
    """A page that displays a model, with a notice if the model is unfinished or out of date."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.run_combo_box = ValueComboBox(workspace.select_run, "Earlier runs are kept, for comparison.")
        self.controls.add_rows(self.run_combo_box)

    def refresh_displayed_result(self) -> Result | None:
        """Refresh the banner and the run list, and return the displayed result.

        If there is none yet, show the reason in the view and return None.
        """
        workspace, study = self.workspace, self.study
        run, current_run = workspace.displayed_run, study.find_latest_run()
        self.run_combo_box.set_options(
            [
                (None, "The latest model"),
                *((listed_run.number, listed_run.title) for listed_run in reversed(study.runs)),
            ]
        )
        self.run_combo_box.set_value(workspace.selected_run_number)
        self.controls.form_layout.setRowVisible(self.run_combo_box, len(study.runs) > 1)
        if not run:
            notice, button_text = "There is no model yet.", "Build the model"
        elif run != current_run and workspace.selected_run_number:
            notice, button_text = f"This is not the current model. {run.title}.", ""
        elif run != current_run:
            changes = " and ".join(study.get_run_config().describe_changes(run.plan))
            notice, button_text = f"Out of date: {changes} changed after this model was built.", "Update the model"
        else:
            notice, button_text = (
                "" if run.finished else "The run was stopped early, so this model is unfinished.",
                "Finish it",
            )
        self.banner.set_message(f"{notice} A run is in progress." if notice and workspace.run_job else notice)
        self.banner.button.setText(button_text)
        self.banner.button.setVisible(bool(button_text) and not workspace.run_job)
        result = workspace.request_displayed_result()
        if not result:
            self.show_message(workspace.get_pending_message(MODEL_REQUEST) if run else "")
        return result
