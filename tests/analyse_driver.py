"""Helpers that operate the Analyse step and read what it displays."""

import csv

from cohorts import make_study
from driver import enter_dialog_text
from shapelearn_app.state.steps import Step


def open_analyse_step(driver, kind, shape_count, directory):
    study = make_study(kind, shape_count, path=directory / "study.shapelearn")
    study.run()
    driver.drop_paths(study.path)
    driver.go_to_step(Step.ANALYSE)
    return driver.study


def open_tab(driver, title):
    page = driver.page
    driver.select_tab(page.tabs, [task.title for task in page.tasks].index(title))
    return page.task


def get_result_text(driver):
    view = driver.page.result_text_view
    return "\n".join(pane.toPlainText() for pane in (view.findings, view.notes) if pane.isVisible())


def get_displayed_points(driver, panel_index=0):
    return driver.page.view.scene.panels[panel_index].layers[0].points


def get_displayed_colours(driver, panel_index=0):
    return driver.page.view.scene.panels[panel_index].layers[0].colour.astype(int)


def save_result(driver, button_text, parent_directory):
    directory = parent_directory / f"saved {driver.page.task.title}"
    directory.mkdir()
    with driver.expect_dialogs(enter_dialog_text(directory)):
        driver.click_button(button_text)
    return directory


def read_csv(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
