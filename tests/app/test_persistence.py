import os
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest

from cohorts import make_perturbed_ellipsoids, make_study
from driver import Driver, click_dialog_button, enter_dialog_text
from shapelearn import Study, summarise
from shapelearn.compute import progress
from shapelearn.compute.progress import Stage
from shapelearn.formats.meshes import write_mesh
from shapelearn_app.state.preferences import Preferences
from shapelearn_app.state.steps import Step

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="relies on XDG directories and DISPLAY")


def open_unsaved_study(driver):
    driver.click_button("Bumps")
    driver.click_button("Inspect the shapes first")
    driver.click_button("Exclude")


def test_closing_unsaved_study_prompts_to_save(driver, tmp_path):
    open_unsaved_study(driver)
    with driver.expect_dialogs(click_dialog_button("Cancel")):
        assert not driver.window.close()
    with driver.expect_dialogs(click_dialog_button("Save"), enter_dialog_text(tmp_path / "saved")):
        driver.press_keys("Ctrl+W")
    assert Study.open(tmp_path / "saved.shapelearn").state.excluded == {"bump_01"}
    open_unsaved_study(driver)
    assert driver.window.preferences.find_recoverable_studies() == []
    with driver.expect_dialogs(click_dialog_button("Discard")):
        driver.press_keys("Ctrl+W")
    assert list(driver.window.preferences.directory.glob("unsaved/*")) == []


def test_failed_save_keeps_study_open(driver, tmp_path):
    open_unsaved_study(driver)
    (tmp_path / ".saved.shapelearn.partial").mkdir()
    with driver.expect_dialogs(click_dialog_button("Save"), enter_dialog_text(tmp_path / "saved")):
        driver.press_keys("Ctrl+W")
    assert "Cannot write" in driver.get_visible_text()
    assert Study.open(driver.study.path).state.excluded == {"bump_01"}


def block_worker_at_stage(stage, driver):
    """Return a callback factory that blocks the worker at `stage` until cancelled, and a predicate for that."""
    callback_class, reached_stages = progress.Watcher, []

    def make_callback(report, is_stop_requested):
        def report_and_block(current_stage, fraction):
            report(current_stage, fraction)
            if current_stage is stage and not reached_stages:
                reached_stages.append(current_stage)
                while not is_stop_requested():
                    driver.window.worker.msleep(5)

        return callback_class(report_and_block, is_stop_requested)

    return make_callback, lambda: reached_stages


@pytest.mark.parametrize(
    "stage",
    [Stage.MAPPING_SURFACES, Stage.PREPARING_SURFACES, Stage.CHOOSING_REFERENCE, Stage.ALIGNING, Stage.OPTIMISING],
)
def test_run_cancelled_at_any_stage_resumes_after_reopening(driver, stage, tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    for name, shape in make_perturbed_ellipsoids(3).items():
        write_mesh(tmp_path / "in" / f"{name}.ply", shape.vertices, shape.faces)
    driver.drop_paths(tmp_path / "in")
    driver.click_button("No: find the correspondence")
    driver.click_button("Continue")
    make_callback, has_reached = block_worker_at_stage(stage, driver)
    monkeypatch.setattr("shapelearn_app.state.worker.Watcher", make_callback)
    driver.click_button("Build the model", wait=False)
    driver.wait_until(
        lambda: (
            has_reached()
            and driver.window.study_view
            and driver.page.stop_button.isEnabled()
            and driver.page.stop_button.isVisible()
        )
    )
    driver.click_button("Stop")
    assert driver.get_step_status(Step.OPTIMISE) == ("stopped" if stage is Stage.OPTIMISING else "not yet")
    with driver.expect_dialogs(enter_dialog_text(tmp_path / "saved")):
        driver.press_keys("Ctrl+S")
    driver.press_keys("Ctrl+W")
    driver.click_button("saved")
    driver.press_keys("Ctrl+R")
    assert summarise(Study.open(tmp_path / "saved.shapelearn"))["state"] == "finished"


def test_closing_during_run_stores_checkpoint(loaded_driver, monkeypatch):
    make_callback, has_reached = block_worker_at_stage(Stage.OPTIMISING, loaded_driver)
    monkeypatch.setattr("shapelearn_app.state.worker.Watcher", make_callback)
    path = loaded_driver.study.path
    loaded_driver.click_button("Build the model", wait=False)
    loaded_driver.wait_until(has_reached)
    loaded_driver.close_window()
    assert summarise(Study.open(path))["state"] == "unfinished"


@pytest.mark.parametrize("kind", ["open"])
def test_save_as_during_run_resumes_in_new_file(loaded_driver, monkeypatch, tmp_path):
    make_callback, has_reached = block_worker_at_stage(Stage.OPTIMISING, loaded_driver)
    monkeypatch.setattr("shapelearn_app.state.worker.Watcher", make_callback)
    loaded_driver.click_button("Build the model", wait=False)
    loaded_driver.wait_until(has_reached)
    with loaded_driver.expect_dialogs(enter_dialog_text(tmp_path / "copy")):
        loaded_driver.press_keys("Ctrl+Shift+S")
    assert summarise(Study.open(tmp_path / "copy.shapelearn"))["state"] == "finished"


def has_checkpoint(directory):
    for path in directory.glob("unsaved/*/*.shapelearn"):
        with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as connection:
            return connection.execute("SELECT count(*) FROM checkpoints").fetchone()[0]
    return False


@linux_only
def test_demo_is_recovered_after_process_is_killed(driver, tmp_path):
    data_directory = tmp_path / "data" / "shapelearn"
    with subprocess.Popen(
        [sys.executable, "-m", "shapelearn_app", "--demo"],
        env=os.environ | {"XDG_DATA_HOME": str(data_directory.parent)},
    ) as process:
        try:
            driver.wait_until(lambda: process.poll() is not None or has_checkpoint(data_directory))
            assert process.poll() is None
            assert Preferences(data_directory).find_recoverable_studies() == []
        finally:
            process.kill()
    second_driver = Driver(driver.qtbot, Preferences(data_directory))
    assert "Recovered studies" in second_driver.get_visible_text()
    second_driver.click_button("organs")
    assert second_driver.get_step_status(Step.OPTIMISE) == "stopped"
    second_driver.click_button("Continue")
    assert second_driver.get_step_status(Step.OPTIMISE) == "done"
    second_driver.close_window()


EXIT_DURING_SAVE_SCRIPT = """
import os, sys, numpy as np
from shapelearn import Study
from shapelearn.study.storage import database
study = Study.open(sys.argv[1])
if sys.argv[2] == "checkpoint":
    with database.open_transaction(study.path) as connection:
        connection.execute("DELETE FROM results")
        connection.execute("REPLACE INTO checkpoints VALUES (1, ?)", (bytes(20_000_000),))
        os._exit(9)
type(study.path).replace = lambda *_: os._exit(9)
study.save_as(sys.argv[2], overwrite=True)
"""


@pytest.mark.parametrize("target", ["checkpoint", "other"])
def test_process_exit_during_save_corrupts_no_study(driver, tmp_path, target):
    study, other_study = make_study("open", path=tmp_path / "study"), make_study("open", 3, path=tmp_path / "other")
    study.run()
    assert subprocess.call([sys.executable, "-c", EXIT_DURING_SAVE_SCRIPT, "study", target], cwd=tmp_path) == 9
    assert len(list(tmp_path.glob("*-journal")) + list(tmp_path.glob(".*.partial"))) == 1
    driver.drop_paths(study.path)
    assert (driver.workspace.request_displayed_result().points == study.result().points).all()
    assert len(Study.open(other_study.path).names) == 3


@linux_only
def test_headless_demo_builds_model_and_prints_path(tmp_path):
    (tmp_path / "demo.shapelearn").write_text("existing")
    headless_environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    output = subprocess.check_output(
        [sys.executable, "-m", "shapelearn_app", "--demo"], env=headless_environment, cwd=tmp_path, text=True
    )
    assert f"Saved in {tmp_path / 'demo-2.shapelearn'}" in output
    assert (tmp_path / "demo.shapelearn").read_text() == "existing"


def test_open_study_is_locked_against_second_window(driver, qtbot, tmp_path):
    path, second_driver = (
        make_study("open", path=tmp_path / "one.shapelearn").path,
        Driver(qtbot, driver.window.preferences),
    )
    driver.drop_paths(path)
    second_driver.drop_paths(path)
    assert "one.shapelearn is open in another window" in second_driver.get_visible_text()
    assert driver.window.files.close_study()
    second_driver.drop_paths(path)
    assert second_driver.study.path == path
    second_driver.close_window()
    second_driver.window.deleteLater()
