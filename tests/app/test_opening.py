import nibabel
import numpy as np
import pytest
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QPlainTextEdit, QRadioButton

from cohorts import write_outlines
from driver import enter_dialog_text, get_foreground_mask
from shapelearn import samples
from shapelearn_app.state.steps import Step
from synthetic_shapes import make_circle, make_voxel_ball


def test_opening_directory_and_building_shows_modes(driver, tmp_path):
    directory = write_outlines(tmp_path / "my hands", samples.hands(5))
    (directory / "<b>bad.csv").write_text("")
    with driver.expect_dialogs(enter_dialog_text(directory)):
        driver.click_button("Open a folder of shapes…")
    assert "5 open outlines, and 1 that cannot be used" in driver.get_visible_text()
    assert "--" not in driver.get_visible_text()
    assert "<b>bad.csv: the file is empty" in driver.window.findChild(QPlainTextEdit).toPlainText()
    driver.click_button("Build the model")
    assert (driver.page.step, driver.get_step_status(Step.OPTIMISE)) == (Step.EXPLORE, "done")
    assert len(driver.page.sliders.sliders) == 4
    assert get_foreground_mask(driver.page.view).mean() > 0.01


def test_preview_prompts_for_labels(driver, tmp_path):
    (tmp_path / "scans").mkdir()
    for radius in (8, 9):
        voxels = make_voxel_ball(radius).astype(np.uint8) * (1 + np.arange(31) // 11).astype(np.uint8)
        nibabel.save(nibabel.Nifti1Image(voxels, np.eye(4)), tmp_path / "scans" / f"r{radius}.nii")
    driver.drop_paths(tmp_path / "scans")
    assert not driver.find_button("Continue").isEnabled()
    for label in (1, 2):
        driver.click_button(
            next(
                button.text()
                for button in driver.window.findChildren(QCheckBox)
                if button.text().startswith(f"Label {label}")
            )
        )
    driver.click_button("Continue")
    driver.click_button("Inspect the shapes first")
    assert driver.study.subjects["r9"].shape.volume == pytest.approx(np.isin(voxels, (1, 2)).sum(), rel=0.02)


def test_preview_prompts_for_slice_spacing(driver, tmp_path):
    for subject in "ab":
        (tmp_path / "in" / subject).mkdir(parents=True)
        for index in range(6):
            np.savetxt(tmp_path / "in" / subject / f"slice{index}.txt", make_circle(radius=10 - abs(index - 2.5)))
    driver.drop_paths(tmp_path / "in")
    driver.click_button("Each directory is one subject, and its files are slices")
    driver.click_button("Continue")
    driver.replace_text("4", driver.window.findChild(QDoubleSpinBox))
    driver.click_button("Continue")
    driver.click_button("Inspect the shapes first")
    assert [contour[0, 2] for contour in driver.study.subjects["a"].contours] == [0, 4, 8, 12, 16, 20]


def test_preview_prompts_for_closure_when_ambiguous(driver, tmp_path):
    (tmp_path / "in").mkdir()
    for index, arc_fraction in enumerate((1, 1, 0.5, 0.5)):
        np.savetxt(tmp_path / "in" / f"{index}.txt", make_circle(arc_fraction=arc_fraction))
    driver.drop_paths(tmp_path / "in")
    closed_button = next(
        button
        for button in driver.window.findChildren(QRadioButton)
        if button.isCheckable() and "closed" in button.text().lower()
    )
    driver.click_button(closed_button.text())
    driver.click_button("Continue")
    assert "4 closed outlines" in driver.get_visible_text()


def test_empty_directory_and_corrupt_study_show_errors(driver, tmp_path):
    (tmp_path / "empty").mkdir()
    driver.drop_paths(tmp_path / "empty")
    assert "No shapes were found" in driver.window.findChild(QPlainTextEdit).toPlainText()
    (tmp_path / "broken.shapelearn").write_text("?")
    driver.drop_paths(tmp_path / "broken.shapelearn")
    assert "broken.shapelearn is not a shapelearn study" in driver.get_visible_text()


def test_contour_stack_is_displayed_over_its_surface(driver):
    driver.click_button("Organs")
    driver.click_button("Inspect the shapes first")
    surface, slices = driver.page.view.scene.panels[0].layers
    assert (surface.cells.shape[1], len(np.unique(slices.points[:, 2]))) == (3, 27)


@pytest.mark.parametrize("kind", ["open"])
def test_closed_study_is_listed_as_recent(built_driver):
    built_driver.press_keys("Ctrl+W")
    assert built_driver.window.study_view is None
    built_driver.click_button("six")
    assert built_driver.page.step is Step.EXPLORE
