import time

import numpy as np
import pytest
from pyqtgraph import InfiniteLine
from PySide6.QtCore import QPoint

from driver import enter_dialog_text, get_foreground_mask
from shapelearn import Study
from shapelearn.study.methods import runner
from shapelearn_app.state.steps import Step


@pytest.fixture
def slow_run(monkeypatch):
    """Delay each iteration of a run by 0.1 s, so that a test can click while it is in progress."""
    report_progress = runner.report_progress

    def report_after_delay(*arguments):
        time.sleep(0.1)
        report_progress(*arguments)

    monkeypatch.setattr(runner, "report_progress", report_after_delay)


def start_run_and_wait(driver):
    driver.go_to_step(Step.OPTIMISE)
    driver.click_button("Start", wait=False)
    driver.wait_until(lambda: driver.workspace.run_progress and driver.page.view.scene.panels)


def get_curves(driver):
    return {line.name(): line.getData() for line in driver.page.objective_plot.listDataItems()}


def test_a_stopped_run_can_be_explored_and_exported(loaded_driver, slow_run, tmp_path):
    start_run_and_wait(loaded_driver)
    initial_points = loaded_driver.page.view.scene.panels[1].layers[0].points
    loaded_driver.wait_until(
        lambda: not np.array_equal(loaded_driver.page.view.scene.panels[1].layers[0].points, initial_points)
    )
    assert loaded_driver.get_step_status(Step.OPTIMISE) == "running"
    assert get_curves(loaded_driver)["This run"][1][-1] < get_curves(loaded_driver)["Equal spacing"][1][0]
    assert loaded_driver.page.spectrum_plot.plotItem.items[0].opts["height"].sum() == pytest.approx(100)
    loaded_driver.click_button("Stop")
    assert loaded_driver.get_step_status(Step.OPTIMISE) == "stopped"

    page = loaded_driver.go_to_step(Step.EXPLORE)
    assert "this model is unfinished" in loaded_driver.get_visible_text()
    previous_mask = get_foreground_mask(page.view)
    page.sliders.sliders[0].setFocus()
    loaded_driver.press_keys("End")
    assert (get_foreground_mask(page.view) != previous_mask).mean() > 0.005

    loaded_driver.go_to_step(Step.EXPORT)
    (tmp_path / "out").mkdir()
    with loaded_driver.expect_dialogs(enter_dialog_text(tmp_path / "out")):
        loaded_driver.click_button("Export…")
    exported_points = [np.loadtxt(tmp_path / "out" / f"{name}.particles") for name in loaded_driver.study.names]
    np.testing.assert_allclose(exported_points, Study.open(loaded_driver.study.path).result().points, atol=1e-8)


@pytest.mark.parametrize("kind", ["open"])
def test_pausing_does_not_change_the_result(loaded_driver, slow_run, monkeypatch):
    start_run_and_wait(loaded_driver)
    loaded_driver.click_button("Pause", wait=False)
    loaded_driver.qtbot.wait(400)
    paused_progress = loaded_driver.workspace.run_progress
    loaded_driver.qtbot.wait(300)
    assert (loaded_driver.workspace.run_progress, loaded_driver.get_step_status(Step.OPTIMISE)) == (
        paused_progress,
        "paused",
    )
    monkeypatch.undo()
    loaded_driver.click_button("Continue")
    loaded_driver.click_button("Run again")
    paused_result, uninterrupted_result = map(loaded_driver.study.result, loaded_driver.study.runs)
    np.testing.assert_array_equal(paused_result.points, uninterrupted_result.points)


@pytest.mark.parametrize("kind", ["open"])
def test_a_stopped_run_is_continued(loaded_driver, slow_run, monkeypatch):
    start_run_and_wait(loaded_driver)
    loaded_driver.click_button("Stop")
    monkeypatch.undo()
    loaded_driver.click_button("Continue")
    assert [run.finished for run in loaded_driver.study.runs] == [True]


@pytest.mark.parametrize("kind", ["open"])
def test_changed_settings_create_a_run_and_keep_the_previous_one(built_driver):
    page = built_driver.go_to_step(Step.OPTIMISE)
    built_driver.replace_text("90", page.settings.spin_boxes["points"])
    assert built_driver.get_step_status(Step.OPTIMISE) == "out of date"
    built_driver.click_button("Start")
    built_driver.click_at(
        page.run_list.viewport(), QPoint(10, page.run_list.visualItemRect(page.run_list.item(0)).center().y())
    )
    built_driver.select_option(page.axis_combo_box, "Evaluations")
    history = built_driver.study.runs[0].history
    np.testing.assert_array_equal(
        get_curves(built_driver)["Run 1"], [[entry.evaluations for entry in history], [entry.bits for entry in history]]
    )
    page = built_driver.go_to_step(Step.EXPLORE)
    assert len(page.view.scene.panels[0].layers[0].points) == 90
    built_driver.select_option(page.run_combo_box, "Run 1")
    assert len(page.view.scene.panels[0].layers[0].points) == 128
    assert "not the current model" in built_driver.get_visible_text()


def test_worker_exception_is_reported_and_leaves_the_study_intact(loaded_driver, monkeypatch):
    monkeypatch.setattr(runner.Runner, "finish_run", lambda *_: 1 / 0)
    loaded_driver.press_keys("Ctrl+R")
    assert "ZeroDivisionError" in loaded_driver.window.message_banner.message_label.text()
    assert len(Study.open(loaded_driver.study.path).subjects) == 6
    monkeypatch.undo()
    loaded_driver.click_button("Continue")
    assert loaded_driver.get_step_status(Step.OPTIMISE) == "done"


@pytest.mark.parametrize("kind", ["open"])
def test_objective_plot_marks_resolution_levels_and_explains_increases(built_driver):
    page = built_driver.go_to_step(Step.OPTIMISE)
    built_driver.select_option(page.axis_combo_box, "Evaluations")
    first_fine_entry = next(entry for entry in built_driver.study.runs[0].history if entry.points == 128)
    level_lines = [
        (item.value(), item.label.format)
        for item in page.objective_plot.plotItem.items
        if isinstance(item, InfiniteLine)
    ]
    assert level_lines == [(first_fine_entry.evaluations, "128 points")]
    assert "can rise" in page.objective_plot.toolTip()
    built_driver.workspace.apply_edit(built_driver.study.configure, method="equal")
    built_driver.press_keys("Ctrl+R")
    assert built_driver.get_step_status(Step.OPTIMISE) == "done"
    assert "can rise" not in page.objective_plot.toolTip()
