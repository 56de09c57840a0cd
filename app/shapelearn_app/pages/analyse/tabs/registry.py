"""The tabs of the Analyse step, in display order. The page appends the Report tab."""

from typing import Any

from shapelearn_app.pages.analyse.tabs import add, complete, fit, groups, quality, random, regression, transfer
from shapelearn_app.pages.analyse.tabs.base import Task

TASK_CLASSES: list[type[Task[Any]]] = [
    quality.QualityTask,
    groups.GroupsTask,
    regression.RegressionTask,
    groups.AsymmetryTask,
    fit.FitTask,
    add.AddTask,
    transfer.TransferTask,
    complete.CompleteTask,
    random.RandomTask,
]
