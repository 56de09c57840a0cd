import numpy as np
import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDoubleSpinBox, QPushButton

from cohorts import make_perturbed_ellipsoids, make_random_rotation, make_study, write_outlines
from driver import LEFT_BUTTON, enter_dialog_text, get_foreground_mask
from shapelearn import Study, export, samples
from shapelearn_app.state.steps import LISTED_STEPS, Step


def click_custom_dialog_button(text):
    return lambda message_box: QTest.mouseClick(
        next(button for button in message_box.findChildren(QPushButton) if button.text() == text), LEFT_BUTTON
    )


@pytest.mark.parametrize(
    ("button_text", "expected_mirrored"), [("Mirror them", {"potato_1", "potato_4"}), ("Do not mirror", set())]
)
def test_mixed_chirality_prompts_before_run(driver, tmp_path, button_text, expected_mirrored):
    rng, shapes = np.random.default_rng(0), make_perturbed_ellipsoids(8)
    for name, shape in shapes.items():
        z_sign = -1 if name in ("potato_1", "potato_4") else 1
        shapes[name] = shape.replace_points(shape.points * [1, 1, z_sign] @ make_random_rotation(3, rng))
    driver.drop_paths(make_study("surface", shapes=shapes, path=tmp_path / "study").path)
    with driver.expect_dialogs(click_custom_dialog_button(button_text)):
        driver.click_button("Build the model")
        driver.wait_until(lambda: driver.page.step is Step.EXPLORE)
    assert set(Study.open(tmp_path / "study").result().run.plan.mirrored) == expected_mirrored


def test_shapes_are_mirrored_by_selection_or_column(loaded_driver):
    study, page = loaded_driver.study, loaded_driver.page
    original_points = page.view.scene.panels[0].layers[0].points
    loaded_driver.click_button("▸ Left and right")
    loaded_driver.click_button("Mirror")
    np.testing.assert_array_equal(page.view.scene.panels[0].layers[0].points[:, 0], -original_points[:, 0])
    assert "⇋" in page.model.index(0, 0).data()
    study.columns.add("side")
    study.columns.set("side", study.names, "R")
    loaded_driver.workspace.apply_edit(study.columns.set, "side", study.names[4:], "L")
    loaded_driver.wait_until_idle()
    QTest.keyClicks(page.mirroring_controls.column_combo_box, "W")
    assert Study.open(study.path).sides.mirrored == set(study.names[4:])


def test_particle_files_open_in_explore_step(driver, kind, tmp_path):
    study = make_study(kind)
    study.run()
    export(study, "particles", tmp_path / "particles")
    driver.drop_paths(tmp_path / "particles")
    driver.click_button("Show the model")
    assert driver.page.step is Step.EXPLORE
    np.testing.assert_allclose(
        driver.workspace.request_displayed_result().model.variances[:2], study.result().model.variances[:2], rtol=0.03
    )
    for step in LISTED_STEPS:
        page = driver.go_to_step(step)
        if step is Step.ANALYSE:
            # This page draws no shapes until an analysis has run.
            assert driver.get_step_status(step) == "ready" and not page.banner.isVisible()
        else:
            assert page.view.scene.panels
            assert get_foreground_mask(page.view).any()


def test_pixel_size_scales_outlines(driver, tmp_path):
    hands = samples.hands(3)
    driver.drop_paths(write_outlines(tmp_path / "hands", hands))
    driver.click_button("▸ Advanced")
    driver.replace_text("0.5", driver.window.findChild(QDoubleSpinBox))
    driver.click_button("Inspect the shapes first")
    assert driver.study.subjects["hand_01"].shape.length == pytest.approx(hands["hand_01"].length / 2)


def test_landmarks_round_trip_through_spreadsheet(loaded_driver, tmp_path):
    study = loaded_driver.study
    for name in study.names[:3]:
        study.landmarks.place("tip", name, study.subjects[name].shape.points[40])
    expected_points = [landmark_point.point for landmark_point in study.landmarks.all["tip"].values()]
    loaded_driver.select_option(loaded_driver.go_to_step(Step.EXPORT).kind, "Landmarks as a table")
    with loaded_driver.expect_dialogs(enter_dialog_text(tmp_path / "marks.xlsx")):
        loaded_driver.click_button("Export…")
    study.landmarks.delete("tip")
    loaded_driver.go_to_step(Step.LANDMARKS)
    with loaded_driver.expect_dialogs(enter_dialog_text(tmp_path / "marks.xlsx")):
        loaded_driver.click_button("Read from files…")
    np.testing.assert_allclose(
        [landmark_point.point for landmark_point in study.landmarks.all["tip"].values()], expected_points, atol=1e-6
    )
    assert len(loaded_driver.page.view.scene.panels[0].markers) == 1
