"""Quality, groups, regression, asymmetry and the report, in the window."""

import threading

import numpy as np
import pyqtgraph as pg
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPushButton

import shapelearn as sl
from analyse_driver import (
    get_displayed_colours,
    get_displayed_points,
    get_result_text,
    open_analyse_step,
    open_tab,
    read_csv,
    save_result,
)
from cohorts import SHAPE_FACTORIES
from driver import click_dialog_button, enter_dialog_text, fill_screenshot_dialog, get_pixels, is_near_colour
from shapelearn.compute.progress import check_cancelled
from shapelearn_app.pages.analyse import page as analyse_page
from shapelearn_app.pages.analyse.tabs import groups
from shapelearn_app.pages.analyse.tabs.base import AnalysisTask
from shapelearn_app.views.colours import get_group_colour

outlines_only = pytest.mark.parametrize("kind", ["open"])


@pytest.fixture
def groups_driver(driver, kind, tmp_path):
    """Return a driver on the Groups tab, with a table that lacks the last of 9 shapes and has 1 unmatched row."""
    study = open_analyse_step(driver, kind, 9, tmp_path)
    sorted_names = np.array(study.names)[study.result().scores[:8, 0].argsort()]
    rows = [
        f"{name},{'<b>low' if index < 4 else 'high'},{20 + 3 * index},p{index % 4}"
        for index, name in enumerate(sorted_names)
    ]
    table = tmp_path / "groups.csv"
    table.write_text("\n".join(["name,group,age,person", *rows, "stray,high,1,p9"]))
    open_tab(driver, "Groups")
    assert not driver.find_button("Compare").isEnabled()
    with driver.expect_dialogs(enter_dialog_text(table)):
        driver.click_button("Read a table…")
    driver.select_option(driver.page.task.subject, "All shapes are independent")
    return driver


def get_curves(plot):
    return {item.name(): item.getData()[1] for item in plot.listDataItems() if item.name()}


def get_scatter_x(plot):
    return np.concatenate([item.getData()[0] for item in plot.listDataItems() if isinstance(item, pg.ScatterPlotItem)])


def test_two_groups_are_compared_drawn_and_saved(groups_driver, tmp_path):
    driver, study, task = groups_driver, groups_driver.study, groups_driver.page.task
    assert not driver.page.view.scene.panels
    assert not task.job
    driver.select_option(task.baseline_group, "high")
    driver.click_button("Compare")
    expected = sl.compare(study, "group", levels=("high", "<b>low"), independent=True)
    for text in (f"p = {expected.p_value:.3g}", "<b>low (4) against high (4)", "1 shape omitted, 1 row unmatched"):
        assert text in get_result_text(driver)
    assert study.names[8] in get_result_text(driver)
    assert "stray" not in get_result_text(driver)
    discrimination, effect = expected.discrimination, expected.effect
    assert np.allclose(sorted(get_scatter_x(task.strip_plot)), sorted(discrimination.projections))
    assert not task.strip_plot.geometry().intersects(task.roc_plot.geometry())
    assert np.allclose(np.transpose(task.roc_plot.listDataItems()[-1].getData()), discrimination.roc)
    for title, values in (("Normal displacement", effect.displacements[0]), ("Effect size", effect.effect_sizes[0])):
        driver.select_option(task.view_combo_box, title)
        assert driver.page.view.scene.legend.high == pytest.approx(abs(values).max())
        red, _, blue = get_displayed_colours(driver)[abs(values).argmax()]
        assert (red > blue) == (values[abs(values).argmax()] > 0)
    for title, p_values in (
        ("p-value, fam", effect.points.family_wise),
        ("p-value, fal", effect.points.false_discovery),
    ):
        driver.select_option(task.view_combo_box, title)
        assert np.array_equal(np.ptp(get_displayed_colours(driver), axis=1) > 0, p_values <= 0.05)
    driver.select_option(task.view_combo_box, "Group means")
    assert np.allclose(get_displayed_points(driver, 1), effect.group_means["<b>low"])
    driver.select_option(task.view_combo_box, "Discriminant")
    QTest.keyClick(task.slider, Qt.Key.Key_End)
    assert np.allclose(get_displayed_points(driver), discrimination.shape(discrimination.span[1]))
    assert "Towards <b>low" in driver.page.view.scene.panels[0].title

    directory = save_result(driver, "Save tables…", tmp_path)
    assert np.allclose(
        [float(row["projection"]) for row in read_csv(directory / "projections.csv")], discrimination.projections
    )
    assert "when the table was read: 1." in (directory / "notes.csv").read_text()
    (directory / "roc.csv").write_text("mine")
    with driver.expect_dialogs(enter_dialog_text(directory), click_dialog_button("No")):
        driver.click_button("Save tables…")
    assert (directory / "roc.csv").read_text() == "mine"
    assert "read: 1." in sl.compare(sl.Study.open(study.path), "group", permutations=19, independent=True).notes[-1]


@outlines_only
def test_result_is_invalidated_by_a_change_of_design_column_or_model(groups_driver):
    driver, study, task = groups_driver, groups_driver.study, groups_driver.page.task
    driver.click_button("Compare")
    initial_text = get_result_text(driver)

    def assert_result_hidden(expected_message):
        driver.wait_until_idle()
        assert expected_message in driver.page.view.scene.message
        assert not any(
            widget.isVisible() for widget in (driver.page.result_text_view, task.strip_plot, task.display_form)
        )

    driver.click_button("size")
    assert_result_hidden("options have changed")
    driver.click_button("size")
    driver.workspace.apply_edit(study.columns.set, "age", study.names[0], "99")
    driver.wait_until_idle()
    assert get_result_text(driver) == initial_text
    driver.workspace.apply_edit(study.columns.set, "group", study.names[8], "high")
    assert_result_hidden("data have changed")
    driver.press_keys("Ctrl+Z")
    assert get_result_text(driver) == initial_text
    driver.workspace.apply_edit(study.exclude, study.names[0])
    assert_result_hidden("up to date")
    assert not driver.find_button("Compare").isEnabled()
    driver.click_button("Update the model")
    assert_result_hidden("model or the data have changed")
    assert not open_tab(driver, "Report").result_list.values


@outlines_only
def test_cancelled_and_stale_results_are_discarded(groups_driver, monkeypatch):
    driver, study, started_event, resume_event = (
        groups_driver,
        groups_driver.study,
        threading.Event(),
        threading.Event(),
    )

    def compare_after_resume(*arguments, **options):
        started_event.set()
        while not resume_event.wait(0.01):
            check_cancelled()
        return sl.compare(*arguments, **options)

    monkeypatch.setattr(groups, "compare", compare_after_resume)
    driver.click_button("Compare", wait=False)
    (stop_button,) = (
        button for button in driver.window.statusBar().findChildren(QPushButton) if button.text() == "Stop"
    )
    driver.wait_until(stop_button.isVisible)
    assert not driver.find_button("Compare").isEnabled()
    QTest.mouseClick(stop_button, Qt.MouseButton.LeftButton)
    driver.wait_until_idle()
    assert not get_result_text(driver)
    started_event.clear()
    driver.click_button("Compare", wait=False)
    driver.wait_until(started_event.is_set)
    driver.workspace.apply_edit(study.columns.set, "group", study.names[8], "high")
    resume_event.set()
    driver.wait_until_idle()
    driver.press_keys("Ctrl+Z")
    assert not get_result_text(driver)


@outlines_only
def test_comparison_supports_covariates_pairing_and_a_baseline_and_reports_errors(groups_driver):
    driver, study, task = groups_driver, groups_driver.study, groups_driver.page.task
    driver.select_option(task.subject, "person")
    driver.click_button("size")
    driver.click_button("▸ Advanced")
    driver.select_option(task.baseline_model, "Equal spacing")
    driver.replace_text("99", task.permutations)
    driver.click_button("Compare")
    expected = sl.compare(study, "group", covariates=["size"], subject="person", against="equal", permutations=99)
    assert f"{expected.model_comparison.intervals[0, 0]:+.2f} to" in get_result_text(driver)
    for text in ("Paired", "Adjusted for size", "99 sign flips"):
        assert text in get_result_text(driver)
    assert is_near_colour(get_pixels(task.bootstrap_plot), "#0b66c2").any()
    driver.select_option(task.pairing, "Independent")
    driver.click_button("Compare")
    assert "not independent" in get_result_text(driver)
    driver.select_option(task.subject, "Unspecified")
    driver.select_option(task.column, "age")
    driver.click_button("Compare")
    assert "has only one subject" in get_result_text(driver)
    assert "--" not in get_result_text(driver)
    driver.workspace.apply_edit(study.exclude, study.names[0])
    assert driver.workspace.displayed_run.plan.method == "gradient"


@outlines_only
def test_three_groups_have_a_map_for_each_contrast(groups_driver):
    driver, study, task = groups_driver, groups_driver.study, groups_driver.page.task
    for level, names in zip("abc", np.split(np.array(study.names), 3), strict=True):
        driver.workspace.apply_edit(study.columns.set, "group", names.tolist(), level)
    driver.wait_until_idle()
    driver.click_button("Compare")
    driver.select_option(task.contrast, "c − a")
    displacements = sl.compare(study, "group", permutations=19, independent=True).effect.displacements[1]
    assert driver.page.view.scene.legend.high == pytest.approx(abs(displacements).max())
    assert not task.roc_plot.isVisible()
    assert task.strip_plot.height() == task.figures.height()
    driver.click_button("b (3)")
    driver.click_button("Compare")
    assert "c (3) against a (3)" in get_result_text(driver)
    assert task.roc_plot.isVisible()


@outlines_only
def test_regression_slider_predicts_shapes_and_report_contains_checked_results(groups_driver, tmp_path):
    driver = groups_driver
    driver.click_button("Compare")
    task = open_tab(driver, "Regression")
    assert [task.column.itemText(index) for index in range(task.column.count())] == ["age", "size"]
    driver.click_button("Regress")
    assert "'person' has 4 values for 8 shapes" in get_result_text(driver)
    assert "--" not in get_result_text(driver)
    driver.select_option(task.subject, "All shapes are independent")
    driver.click_button("Regress")
    QTest.keyClick(task.slider, Qt.Key.Key_Home)
    assert driver.page.view.scene.panels[0].title == "age = 20"
    assert np.allclose(
        get_displayed_points(driver),
        sl.regress(driver.study, "age", permutations=19, independent=True).effect.shape(20),
    )
    assert sorted(get_scatter_x(task.plot)) == list(range(20, 42, 3))
    open_tab(driver, "Report")
    driver.click_button("By group: high (4) against <b>low (4)")
    with driver.expect_dialogs(enter_dialog_text(tmp_path / "report.html")):
        driver.click_button("Write the report…")
    html = (tmp_path / "report.html").read_text()
    assert "Shape against age" in html
    assert "stray" not in html
    assert "Shape by group" not in html


class SizeRegressionTask(AnalysisTask):
    title, description, start_label = "Allometry", "Regress shape on size.", "Test allometry"

    def compute_result(self, request):
        return sl.regress(self.study, "size", permutations=19, independent=True)


def test_a_registered_tab_is_displayed_saved_and_reported_by_default(driver, tmp_path, monkeypatch):
    monkeypatch.setattr(analyse_page, "TASK_CLASSES", [*analyse_page.TASK_CLASSES, SizeRegressionTask])
    open_analyse_step(driver, "open", 6, tmp_path)
    task = open_tab(driver, "Allometry")
    driver.click_button("Test allometry")
    result = task.current_result
    assert result.findings[0] in get_result_text(driver)
    directory = save_result(driver, "Save tables…", tmp_path)
    assert {path.stem for path in directory.iterdir()} == set(result.tables())
    assert open_tab(driver, "Report").result_list.values == (result,)
    with driver.expect_dialogs(enter_dialog_text(tmp_path / "report.html")):
        driver.click_button("Write the report…")
    assert result.title in (tmp_path / "report.html").read_text()


def test_quality_plots_the_measures_of_each_model(driver, kind, tmp_path):
    study = open_analyse_step(driver, kind, 6, tmp_path)
    result, task = study.result(), open_tab(driver, "Quality")
    for directory in ("external", "truth"):
        (tmp_path / directory).mkdir()
    for name, points in zip(result.names, result.points, strict=True):
        np.savetxt(tmp_path / "external" / f"{name}.particles", points[::2])
        np.savetxt(tmp_path / "truth" / f"{name}.csv", SHAPE_FACTORIES[kind](6)[name].points[[5, 40]], delimiter=",")
    driver.click_button("Equal spacing")
    with driver.expect_dialogs(enter_dialog_text(tmp_path / "external")):
        driver.click_button("Import particles…")
    driver.click_button("▸ Advanced")
    with driver.expect_dialogs(enter_dialog_text(tmp_path / "truth")):
        QTest.keyClick(task.landmark_source, Qt.Key.Key_Down)
    driver.replace_text("200", task.samples)
    assert len(study.runs) == 1
    driver.click_button("Evaluate")
    expected = sl.evaluate(study, ["equal", tmp_path / "external"], samples=200, landmarks=tmp_path / "truth")
    for choice, prefix in (("Point to point", ""), ("Point to surface", "surface_")):
        driver.select_option(task.distance, choice)
        curves = get_curves(task.plots["specificity"])
        assert list(curves) == [model.title for model in expected.models]
        assert np.allclose(
            list(curves.values()), [model.curves[f"{prefix}specificity"].values for model in expected.models]
        )
    compactness = expected.models[0].curves["compactness"]
    band = next(item for item in task.plots["compactness"].plotItem.items if isinstance(item, pg.FillBetweenItem))
    assert np.allclose(band.curves[1].getData()[1], compactness.values + compactness.errors)
    assert all(is_near_colour(get_pixels(task.landmark_plot), get_group_colour(index)).any() for index in range(3))
    assert f"landmark error {expected.models[1].landmark_error.mean:#.4g}" in get_result_text(driver)
    rows = read_csv(save_result(driver, "Save tables…", tmp_path) / "compactness.csv")
    assert float(rows[0]["error"]) == pytest.approx(compactness.errors[0])


def test_quality_compares_manual_model_and_previous_run_and_saves_a_screenshot(driver, tmp_path):
    study = open_analyse_step(driver, "open", 6, tmp_path)
    study.configure(use_landmarks=False, points=64)
    study.landmarks.add("tip")
    for name, outline in SHAPE_FACTORIES["open"](6).items():
        study.landmarks.place("tip", name, outline.points[40])
    driver.workspace.start_run()
    driver.wait_until_idle()
    for text in ("Manual landmarks", study.runs[0].title, "Evaluate"):
        driver.click_button(text)
    task = driver.page.task
    assert list(get_curves(task.plots["generalisation"])) == [study.runs[index].title for index in (1, 2, 0)]
    assert "manual landmarks was built with 1 of the 1 landmarks" in get_result_text(driver)
    assert task.landmark_plot.isVisible()
    assert abs(task.landmark_plot.height() - task.plots["specificity"].height()) <= 1
    with driver.expect_dialogs(
        fill_screenshot_dialog("Specificity", "PNG", 600, 400), enter_dialog_text(tmp_path / "plot.png")
    ):
        driver.page.save_screenshot()
    assert is_near_colour(get_pixels(QImage(tmp_path / "plot.png")), get_group_colour(2)).any()
    driver.workspace.apply_edit(study.landmarks.delete, "tip")
    driver.wait_until_idle()
    assert not task.landmark_plot.isVisible()
