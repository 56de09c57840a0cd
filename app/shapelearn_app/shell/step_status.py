"""The status of each step, for the step list."""

from dataclasses import dataclass
from enum import Enum, auto

from shapelearn.frontend import Stage
from shapelearn_app.state.steps import LISTED_STEPS, Step
from shapelearn_app.state.workspace import Workspace
from shapelearn_app.widgets.text import format_count

_PARAMETERISATION_STAGES = (Stage.MAPPING_SURFACES, Stage.PREPARING_SURFACES, Stage.CHOOSING_REFERENCE, Stage.ALIGNING)


class StepState(Enum):
    WAITING = auto()
    RUNNING = auto()
    DONE = auto()
    STALE = auto()


@dataclass(frozen=True)
class StepStatus:
    state: StepState
    description: str


_NOT_STARTED = StepStatus(StepState.WAITING, "not yet")
_RUNNING = StepStatus(StepState.RUNNING, "running")
_DONE = StepStatus(StepState.DONE, "done")
_OUT_OF_DATE = StepStatus(StepState.STALE, "out of date")


def compute_step_statuses(workspace: Workspace) -> dict[Step, StepStatus]:
    """Return the status of each of `LISTED_STEPS`."""
    study, jobs = workspace.study, workspace.worker.jobs
    config, run = study.get_run_config(), study.find_latest_run()

    if jobs and any(jobs[0].stage is stage for stage in _PARAMETERISATION_STAGES):
        parameterisation_status = _RUNNING
    elif run or study.preprocessing.get_cached_initialisation(config):
        parameterisation_status = _DONE
    else:
        parameterisation_status = _OUT_OF_DATE if study.runs else _NOT_STARTED

    if run and run.finished:
        model_status, run_status = StepStatus(StepState.DONE, "ready"), _DONE
    elif run:
        model_status = StepStatus(StepState.STALE, "unfinished model")
        run_status = StepStatus(StepState.STALE, "stopped")
    elif study.runs:
        model_status = run_status = _OUT_OF_DATE
    else:
        model_status, run_status = StepStatus(StepState.WAITING, "needs a model"), _NOT_STARTED
    if workspace.run_job:
        run_status = StepStatus(StepState.RUNNING, "paused") if workspace.run_job.is_paused else _RUNNING

    if landmark_count := len(study.landmarks.all):
        landmark_status = StepStatus(StepState.DONE, format_count(landmark_count, "landmark"))
    else:
        landmark_status = StepStatus(StepState.WAITING, "optional")

    return dict.fromkeys(LISTED_STEPS, model_status) | {
        Step.DATA: StepStatus(StepState.DONE, format_count(len(config.names), "shape")),
        Step.PARAMETERISATION: parameterisation_status,
        Step.LANDMARKS: landmark_status,
        Step.OPTIMISE: run_status,
    }
