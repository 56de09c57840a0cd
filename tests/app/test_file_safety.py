"""The window overwrites no input file, and exports only the checked columns."""

import pytest
from PIL import Image, ImageDraw

import shapelearn as sl
from cohorts import make_study
from driver import click_dialog_button, enter_dialog_text, fill_screenshot_dialog
from shapelearn_app.state.steps import Step


def test_screenshot_does_not_overwrite_input_mask(driver, tmp_path):
    (directory := tmp_path / "masks").mkdir()
    for index in range(3):
        image = Image.new("L", (80, 80))
        ImageDraw.Draw(image).ellipse((10, 20, 50 + 8 * index, 55), fill=255)
        image.save(directory / f"{index}.png")
    expected = (directory / "1.png").read_bytes()
    driver.drop_paths(sl.build(directory, tmp_path / "study.shapelearn", points=32, method="equal").path)
    with driver.expect_dialogs(
        fill_screenshot_dialog("Shapes", "PNG", 400, 300),
        enter_dialog_text(directory / "1.png"),
        click_dialog_button("Yes"),
    ):
        driver.press_keys("Ctrl+P")
    assert (directory / "1.png").read_bytes() == expected
    assert "one of the input files" in driver.get_visible_text()


@pytest.mark.parametrize("is_checked", [True, False])
def test_export_contains_only_checked_columns(driver, tmp_path, is_checked):
    study = make_study("open", 4, tmp_path / "study.shapelearn", points=32, method="equal")
    for title in ("group", "patient"):
        study.columns.add(title)
    study.run()
    driver.drop_paths(study.path)
    driver.go_to_step(Step.EXPORT)
    driver.select_option(driver.page.kind, "Scores")
    if not is_checked:
        driver.click_button("patient")
    with driver.expect_dialogs(enter_dialog_text(tmp_path / "scores.csv")):
        driver.click_button("Export…")
    expected = "name,group,patient,mode_1" if is_checked else "name,group,mode_1"
    assert (tmp_path / "scores.csv").read_text("utf-8-sig").startswith(expected)
