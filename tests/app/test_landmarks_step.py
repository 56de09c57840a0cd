import os
import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtCore import QPoint

from driver import get_foreground_mask, get_pixels, is_near_colour
from shapelearn import Study
from shapelearn.shapes.closest_point import compute_distances_to_mesh
from shapelearn_app.state.steps import Step
from shapelearn_app.views.colours import get_group_colour


def read_stored_landmarks(driver):
    return Study.open(driver.study.path).landmarks.all


def place_landmarks(driver, *fractions):
    for fraction in fractions:
        driver.click_at(driver.page.view, driver.project_point(driver.find_visible_point(fraction)))


def test_a_landmark_lies_under_the_pointer(loaded_driver):
    view, name = loaded_driver.go_to_step(Step.LANDMARKS).view, loaded_driver.workspace.selected_subject
    pixel_ratio = view.devicePixelRatioF()
    assert pixel_ratio == float(os.environ.get("QT_SCALE_FACTOR", 1))
    loaded_driver.drag_mouse(view, QPoint(30, 60), QPoint(70, 85))
    assert not read_stored_landmarks(loaded_driver)
    # Select the position from the rendered pixels only, independently of the projection.
    foreground_pixels = np.argwhere(get_foreground_mask(view)[round(40 * pixel_ratio) :])
    row, column = foreground_pixels[len(foreground_pixels) // 2 + 25] + [round(40 * pixel_ratio), 0]
    pointer = QPoint(int(column / pixel_ratio), int(row / pixel_ratio))
    loaded_driver.click_at(view, pointer)
    point, shape = (
        np.array(read_stored_landmarks(loaded_driver)["L1"][name].point),
        loaded_driver.study.subjects[name].shape,
    )
    assert compute_distances_to_mesh(shape.points, shape.cells, point[None]) < 1e-9
    marker_centre = (
        np.argwhere(is_near_colour(get_pixels(view), get_group_colour(0), 2)).mean(axis=0)[::-1] / pixel_ratio
    )
    assert np.linalg.norm(marker_centre - pointer.toTuple()) < 2.5
    if loaded_driver.study.dim == 3:
        renderer = view.canvas.panel_renderers[0]
        renderer.SetWorldPoint(*point, 1)
        renderer.WorldToDisplay()
        x, y, _ = np.array(renderer.GetDisplayPoint()) / pixel_ratio
        assert np.hypot(x - pointer.x(), view.height() - y - pointer.y()) < 1.5


def test_a_landmark_lies_under_the_pointer_at_twice_the_scale():
    test_id = f"{__file__}::{test_a_landmark_lies_under_the_pointer.__name__}"
    process = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--no-xvfb", "-o", "faulthandler_timeout=120", test_id],
        env=os.environ | {"QT_SCALE_FACTOR": "2"},
        stdout=subprocess.PIPE,
        text=True,
        timeout=240,
    )
    assert (process.returncode, "2 passed" in process.stdout) == (0, True), process.stdout


def test_landmarks_are_dragged_renamed_deleted_and_restored_by_undo(loaded_driver):
    page, name = loaded_driver.go_to_step(Step.LANDMARKS), loaded_driver.workspace.selected_subject
    place_landmarks(loaded_driver, 0.1, 0.5)
    target = loaded_driver.project_point(loaded_driver.find_visible_point(0.8))
    loaded_driver.drag_mouse(
        page.view, loaded_driver.project_point(read_stored_landmarks(loaded_driver)["L2"][name].point), target
    )
    assert (
        loaded_driver.project_point(read_stored_landmarks(loaded_driver)["L2"][name].point) - target
    ).manhattanLength() <= 2
    loaded_driver.click_button("Rename")
    loaded_driver.replace_text("tip & <i>top")
    assert list(read_stored_landmarks(loaded_driver)) == ["L1", "tip & <i>top"]
    loaded_driver.click_button("Delete")
    assert list(read_stored_landmarks(loaded_driver)) == ["L1"]
    loaded_driver.press_keys("Ctrl+Z")
    assert [marker.label for marker in page.view.scene.panels[0].markers] == ["L1", "tip & <i>top"]


def test_proposed_landmarks_are_accepted_constrain_the_run_and_build_a_manual_model(built_driver):
    page, names = built_driver.go_to_step(Step.LANDMARKS), built_driver.study.names
    place_landmarks(built_driver, 0.15, 0.5, 0.85)
    built_driver.press_keys("Right")
    assert [page.matrix.index(row, 0).data() for row in range(6)] == ["●", *"○" * 5]
    assert built_driver.get_step_status(Step.OPTIMISE) == "done"
    built_driver.press_keys("Return")
    built_driver.click_cell(page.table, 2, 1)
    built_driver.press_keys("Delete")
    built_driver.click_button("Accept")
    assert [page.matrix.index(row, 1).data() for row in range(4)] == ["●", "●", "–", "○"]
    assert (built_driver.workspace.selected_subject, built_driver.get_step_status(Step.OPTIMISE)) == (
        names[3],
        "out of date",
    )
    built_driver.click_button("Build the manual model")
    built_driver.click_button("Start")
    assert [run.plan.method for run in built_driver.study.runs] == ["gradient", "manual", "gradient"]
    assert "Manual landmarks" in [line.name() for line in built_driver.page.objective_plot.listDataItems()]
    expected_points = np.array([read_stored_landmarks(built_driver)["L1"][name].point for name in names[:3]])
    assert (
        np.linalg.norm(built_driver.study.result().points[:3] - expected_points[:, None], axis=2).max(axis=0).min()
        < 1e-3
    )


@pytest.mark.parametrize("kind", ["open"])
def test_inconsistent_landmark_order_is_reported(built_driver):
    page = built_driver.go_to_step(Step.LANDMARKS)
    place_landmarks(built_driver, 0.2, 0.4, 0.6)
    built_driver.press_keys("PgDown")
    built_driver.click_button("Accept all")
    start = built_driver.project_point(read_stored_landmarks(built_driver)["L1"]["hand_02"].point)
    built_driver.drag_mouse(page.view, start, built_driver.project_point(built_driver.find_visible_point(0.5)))
    assert "hand_02: 'L1' and 'L2' come in another order" in built_driver.get_visible_text()
    built_driver.press_keys("Ctrl+Z")
    assert "another order" not in built_driver.get_visible_text()
