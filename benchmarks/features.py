"""Time every feature in Python, on the command line and in the window, on held-out data sets.

xvfb-run -s '-screen 0 1600x1000x24' python benchmarks/features.py [SET...]

It prints a table of seconds for each set. Python's times exclude imports. The window's run from click to repaint.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import building
import numpy as np
from PySide6.QtWidgets import QFileDialog
from window import DATA_DIRECTORY, click_button, measure_seconds, wait_until_idle

import shapelearn as sl
from shapelearn.exporters.catalog import EXPORTS
from shapelearn.formats.meshes import write_mesh
from shapelearn_app.main import create_application
from shapelearn_app.pages.analyse.tabs.transfer import TransferInput
from shapelearn_app.shell.main_window import MainWindow
from shapelearn_app.state.preferences import Preferences
from shapelearn_app.state.steps import Step

NEW_SHAPE_COUNT = 5
SEARCH_SETTINGS = {"evaluations": 20_000}
DATA_SETS = {
    "bottles": ("bottles/outlines", {}, {"equal": {}, "thesis": SEARCH_SETTINGS}),
    "cells": ("cells/outlines", {}, {"equal": {}}),
    "molars": ("molars/meshes", {}, {"equal": {}, "sparse": {}}),
    "hearts": ("heart-ventricles/labels", {"label": 3}, {"equal": {}, "spharm": {}, "thesis": SEARCH_SETTINGS}),
}
"""By name: the data directory, its input options, and the settings of each other method to time."""
EXPORT_KINDS = ("particles", "modes", "excel", "npz", "statismo", "shapeworks", "tps", "slicer")


@dataclass(frozen=True)
class Feature:
    run_in_python: Callable[[sl.Study], object]
    command: str | None
    prepare_window: Callable[[MainWindow], Callable[[], object]]
    """Opens the feature's page, and returns the action to time."""


def make_step_action(step: Step) -> Callable[[MainWindow], Callable[[], object]]:
    return lambda window: lambda: window.study_view.go_to_step(step)


def click_buttons(window: MainWindow, *button_texts: str) -> None:
    for text in button_texts:
        click_button(window, text)
        wait_until_idle(window)


def make_task_action(
    title: str, *button_texts: str, dialog_path: str = "", **control_values: object
) -> Callable[[MainWindow], Callable[[], object]]:
    """Return a function that opens the Analyse tab `title`, sets `control_values`, and returns the action to time.

    The action clicks `button_texts`, and enters `dialog_path` in any file dialog.
    """

    def prepare_window(window: MainWindow) -> Callable[[], object]:
        window.study_view.go_to_step(Step.ANALYSE)
        page = window.study_view.page
        page.tabs.setCurrentIndex([task.title for task in page.tasks].index(title))
        wait_until_idle(window)
        for name, value in control_values.items():
            getattr(page.task, name).set_value(value)
        page.task.on_controls_changed()
        return lambda: run_with_dialog_path(dialog_path, lambda: click_buttons(window, *button_texts))

    return prepare_window


def run_with_dialog_path(dialog_path: str, action: Callable[[], object]) -> None:
    path = str(Path(dialog_path).absolute())
    with patch.multiple(
        QFileDialog,
        getExistingDirectory=lambda *_: path,
        getOpenFileName=lambda *_: (path, ""),
        getSaveFileName=lambda *_: (path, ""),
    ):
        action()


def make_export_feature(kind: str) -> Feature:
    name = kind + "".join(EXPORTS[kind].suffixes[:1])

    def prepare_window(window: MainWindow) -> Callable[[], object]:
        window.study_view.go_to_step(Step.EXPORT)
        wait_until_idle(window)
        window.study_view.page.kind.set_value(kind)
        return lambda: run_with_dialog_path(f"window-{name}", lambda: click_buttons(window, "Export…"))

    return Feature(
        lambda study: sl.export(study, kind, f"python-{name}"),
        f"export study --format {kind} -o {name}",
        prepare_window,
    )


def list_features(source: str, partial_shape_path: str) -> dict[str, Feature]:
    return {
        "Open a study": Feature(
            lambda study: sl.Study.open(study.path).result().model,
            "info study",
            lambda window: lambda: window.files.open_paths([Path("window.shapelearn")]),
        ),
        "Show the data": Feature(lambda study: study.subjects, None, make_step_action(Step.DATA)),
        "Show the maps": Feature(
            lambda study: study.parameterise_shapes(), None, make_step_action(Step.PARAMETERISATION)
        ),
        "Check": Feature(sl.check, None, make_step_action(Step.CHECK)),
        "Quality": Feature(sl.evaluate, "evaluate study", make_task_action("Quality", "Evaluate")),
        "Groups": Feature(
            lambda study: sl.compare(study, "group"), "compare study --by group", make_task_action("Groups", "Compare")
        ),
        "Regression": Feature(
            lambda study: sl.regress(study, "size"),
            "regress study --on size",
            make_task_action("Regression", "Regress"),
        ),
        f"Fit {NEW_SHAPE_COUNT}": Feature(
            lambda study: sl.fit(study, "new"),
            "fit study new -o fitted",
            make_task_action("Fit", "Choose a folder…", dialog_path="new"),
        ),
        "Transfer": Feature(
            lambda study: sl.transfer_points(study, source, Path("landmarks.csv")),
            f"transfer study landmarks.csv --from {source} -o transferred",
            make_task_action("Transfer", "Choose the table…", dialog_path="landmarks.csv", kind=TransferInput.POINTS),
        ),
        "Complete": Feature(
            lambda study: sl.complete(study, partial_shape_path),
            f"complete study {partial_shape_path} -o completed",
            make_task_action("Complete", "Choose a partial shape…", dialog_path=partial_shape_path),
        ),
        "Random shapes": Feature(
            lambda study: sl.random_shapes(study, 10),
            "sample study --count 10 -o drawn",
            make_task_action("Random", "Draw shapes"),
        ),
        "Report": Feature(
            lambda study: sl.write_report(study, "python.html", evaluation=sl.evaluate(study)),
            "report study -o command.html",
            make_task_action("Report", "Write the report…", dialog_path="window.html"),
        ),
        **{f"Export `{kind}`": make_export_feature(kind) for kind in EXPORT_KINDS},
        f"Add {NEW_SHAPE_COUNT}": Feature(
            lambda study: (sl.add_shapes(study, "new"), study.run()),
            "add study new",
            make_task_action("Add", "Choose a folder…", "Add and continue", dialog_path="new"),
        ),
    }


def write_inputs(study: sl.Study) -> str:
    """Write 10 landmarks on the first shape, and 80% of that shape. Return the partial shape's file name."""
    shape = study.subjects[study.names[0]].shape
    np.savetxt("landmarks.csv", shape.points[:: len(shape.points) // 10], delimiter=",")
    if study.dim == 2:
        np.savetxt("part.csv", shape.points[: len(shape.points) * 4 // 5], delimiter=",")
        return "part.csv"
    face_max_x = shape.points[shape.faces, 0].max(axis=1)
    write_mesh(Path("part.ply"), shape.points, shape.faces[face_max_x < np.quantile(face_max_x, 0.8)])
    return "part.ply"


def time_command(command_line: str) -> float:
    return building.time_command([*building.COMMAND, *command_line.split()])[0]


def time_window_action(window: MainWindow, action: Callable[[], object]) -> float:
    seconds = measure_seconds(lambda: (action(), wait_until_idle(window), window.repaint()))
    if window.message_banner.isVisible() and window.message_banner.property("role") == "problem":
        print("Window error:", window.message_banner.message_label.text())
    window.message_banner.hide()
    return seconds


def time_build(window: MainWindow, path: str, options: dict[str, Any]) -> tuple[float, float, float]:
    """Return the build's seconds in Python, on the command line and in the window, each including loading."""
    flags = " ".join(f"--{name} {value}" for name, value in options.items())
    keywords = {name: value for name, value in options.items() if name != "label"}
    if "label" in options:
        keywords["labels"] = (options["label"],)

    def build_in_window() -> None:
        study = sl.prepare("old", f"window-{path}", **keywords)
        study.sides.resolve_mirroring("keep")
        window.files.open_paths([study.path])
        wait_until_idle(window)
        click_buttons(window, "Build the model")

    python_seconds = measure_seconds(lambda: sl.build("old", path, sides="keep", **keywords))
    command_seconds = time_command(f"build old -o command-{path} --sides keep {flags}")
    return python_seconds, command_seconds, time_window_action(window, build_in_window)


def measure_data_set(
    window: MainWindow, data_directory: str, options: dict[str, Any], methods: dict[str, dict[str, Any]]
) -> None:
    paths = sorted((DATA_DIRECTORY / data_directory).iterdir())
    for name, subset_paths in (("old", paths[:-NEW_SHAPE_COUNT]), ("new", paths[-NEW_SHAPE_COUNT:])):
        Path(name).mkdir()
        for path in subset_paths:
            shutil.copy(path, name)
    print_row("Build", *time_build(window, "python.shapelearn", options))
    for method, settings in methods.items():
        print_row(
            f"Build by `{method}`",
            *time_build(window, f"{method}.shapelearn", options | settings | {"method": method}),
        )
    study = sl.Study.open("python.shapelearn")
    study.columns.add("group")
    for value, names in (("a", study.names[::2]), ("b", study.names[1::2])):
        study.columns.set("group", names, value)
    for name in ("study", "window.shapelearn"):
        shutil.copy(study.path, name)
    for title, feature in list_features(study.names[0], write_inputs(study)).items():
        python_seconds = measure_seconds(lambda feature=feature: feature.run_in_python(study))
        command_seconds = time_command(feature.command) if feature.command else None
        action = feature.prepare_window(window)
        wait_until_idle(window)
        print_row(title, python_seconds, command_seconds, time_window_action(window, action))
    window.files.close_study()


def print_row(title: str, *seconds: float | None) -> None:
    print(f"| {title} |", *(f"{duration:.2f} |" if duration is not None else "|" for duration in seconds), flush=True)


def main() -> None:
    if not DATA_DIRECTORY.is_dir():
        sys.exit(f"Skipped: the data is not in {DATA_DIRECTORY}.")
    create_application()
    with tempfile.TemporaryDirectory() as preferences_directory:
        window = MainWindow(Preferences(Path(preferences_directory)))
        window.show()
        for name in sys.argv[1:] or DATA_SETS:
            print(f"| {name} | Python | Command | Window |")
            with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
                measure_data_set(window, *DATA_SETS[name])
        window.close()


if __name__ == "__main__":
    main()
