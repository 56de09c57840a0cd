"""Capture the manual's screenshots from the generated samples, or every step of a given study.

xvfb-run -s '-screen 0 1600x1000x24' python scripts/screenshots.py [--study STUDY --theme dark -o DIRECTORY]
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QPushButton

import shapelearn
from shapelearn_app.main import create_application
from shapelearn_app.shell.main_window import MainWindow
from shapelearn_app.state.preferences import Preferences
from shapelearn_app.state.steps import LISTED_STEPS, Step

STEPS_BY_SAMPLE = {
    "organs": (Step.DATA, Step.PARAMETERISATION, Step.OPTIMISE, Step.EXPLORE),
    "hands": (Step.LANDMARKS, Step.CHECK, Step.ANALYSE),
}


def wait_until_idle(window: MainWindow) -> None:
    idle_poll_count = 0
    while idle_poll_count < 3:
        loop = QEventLoop()
        QTimer.singleShot(30, loop.quit)
        loop.exec()
        idle_poll_count = idle_poll_count + 1 if window.study_view and window.study_view.is_idle else 0


def prepare_step(window: MainWindow, step: Step) -> None:
    """Go to `step`, and set up representative content on its page."""
    view = window.study_view
    view.go_to_step(step)
    wait_until_idle(window)
    study = view.workspace.study
    if step is Step.EXPLORE:
        view.page.sliders.sliders[0].setValue(200)
    elif step is Step.ANALYSE:
        next(
            button for button in view.page.task.findChildren(QPushButton) if button.property("role") == "primary"
        ).click()
    elif step is Step.LANDMARKS and not study.landmarks.all:
        points = study.subjects[study.names[0]].shape.points
        for number, fraction in enumerate((0.15, 0.33, 0.49, 0.65, 0.81), 1):
            study.landmarks.place(f"L{number}", study.names[0], points[int(fraction * len(points))])
        study.landmarks.propose()
        view.workspace.select_subject(study.names[1])
    wait_until_idle(window)


def capture_steps(window: MainWindow, study_path: Path, steps: tuple[Step, ...], output_directory: Path) -> None:
    window.files.open_paths([study_path])
    wait_until_idle(window)
    for step in steps:
        prepare_step(window, step)
        path = output_directory / f"{step.name.lower()}.png"
        window.grab().save(str(path))
        Image.open(path).save(path, optimize=True)
        print(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", type=Path)
    parser.add_argument("--theme", default="light")
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).resolve().parents[1] / "docs" / "images")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    create_application()
    with tempfile.TemporaryDirectory() as temporary_directory:
        preferences = Preferences(Path(temporary_directory))
        preferences.set_value("theme", arguments.theme)
        window = MainWindow(preferences)
        window.show()
        if arguments.study:
            capture_steps(
                window, Path(shutil.copy(arguments.study, temporary_directory)), LISTED_STEPS, arguments.output
            )
        else:
            for name, steps in STEPS_BY_SAMPLE.items():
                study = shapelearn.build(
                    shapelearn.sample_cohort(name), Path(temporary_directory, f"{name}.shapelearn")
                )
                capture_steps(window, study.path, steps, arguments.output)
        window.close()


if __name__ == "__main__":
    main()
