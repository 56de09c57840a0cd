import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt

from driver import enter_dialog_text, get_foreground_mask, get_pixels
from shapelearn import Study
from shapelearn_app.state.steps import Step


def read_stored_state(driver):
    return Study.open(driver.study.path).state


def test_header_click_sorts_rows_and_selection_updates_view(loaded_driver):
    page, header = loaded_driver.page, loaded_driver.page.table.horizontalHeader()
    loaded_driver.click_at(header.viewport(), QPoint(header.sectionViewportPosition(1) + 30, 8))
    sizes = [float(page.model.index(row, 1).data().replace(",", "")) for row in range(6)]
    assert sizes == sorted(sizes)
    assert page.model.names != list(loaded_driver.study.names)
    previous_pixels = get_pixels(page.view)
    row = next(row for row, name in enumerate(page.model.names) if name != loaded_driver.workspace.selected_subject)
    loaded_driver.click_cell(page.table, row, 2)
    assert page.view.scene.panels[0].title == page.model.names[row]
    assert (get_pixels(page.view) != previous_pixels).any()
    icon = page.model.index(0, 0).data(Qt.ItemDataRole.DecorationRole).pixmap(84, 84).toImage()
    assert 0.02 < np.mean([icon.pixelColor(x, y).alpha() > 0 for x in range(84) for y in range(84)]) < 0.7


def test_unchecking_excludes_subject_and_undo_restores_model(built_driver):
    table = built_driver.go_to_step(Step.DATA).table
    cell_rect = table.visualRect(table.model().index(2, 0))
    built_driver.click_at(table.viewport(), QPoint(cell_rect.left() + 10, cell_rect.center().y()))
    assert read_stored_state(built_driver).excluded == {built_driver.study.names[2]}
    assert (built_driver.get_step_status(Step.DATA), built_driver.get_step_status(Step.EXPLORE)) == (
        "5 shapes",
        "out of date",
    )
    built_driver.go_to_step(Step.EXPLORE)
    assert "Out of date: the included shapes changed" in built_driver.get_visible_text()
    assert not built_driver.go_to_step(Step.EXPORT).export_button.isEnabled()
    built_driver.press_keys("Ctrl+Z")
    assert (read_stored_state(built_driver).excluded, built_driver.get_step_status(Step.EXPLORE)) == (set(), "ready")
    assert "Out of date" not in built_driver.get_visible_text()
    built_driver.press_keys("Ctrl+Shift+Z")
    assert len(read_stored_state(built_driver).excluded) == 1


def test_picked_reference_overrides_automatic_reference(loaded_driver):
    page, automatic_reference = loaded_driver.page, loaded_driver.study.reference
    assert f"★ {automatic_reference}, the most typical" in loaded_driver.get_visible_text()
    row = next(row for row, name in enumerate(page.model.names) if name != automatic_reference)
    loaded_driver.select_tab(page.tabs.tabBar(), 1)
    loaded_driver.click_button("Pick…")
    loaded_driver.click_cell(page.gallery, row)
    assert read_stored_state(loaded_driver).reference == page.model.names[row]
    loaded_driver.click_button("Build the model")
    assert loaded_driver.study.result().run.reference == page.model.names[row]
    loaded_driver.go_to_step(Step.DATA)
    loaded_driver.click_button("Automatic")
    assert loaded_driver.study.reference == automatic_reference


def test_overlay_draws_every_shape(loaded_driver):
    loaded_driver.select_option(loaded_driver.page.display_combo_box, "All shapes")
    selected_layer, overlay_layer = loaded_driver.page.view.scene.panels[0].layers
    assert 5 < len(overlay_layer.cells) / len(selected_layer.cells) < 7
    assert get_foreground_mask(loaded_driver.page.view).mean() > 0.005


@pytest.mark.parametrize("kind", ["open"])
def test_group_columns_are_edited_or_imported(loaded_driver, tmp_path):
    with loaded_driver.expect_dialogs(enter_dialog_text("side")):
        loaded_driver.click_button("Add column…")
    loaded_driver.click_cell(loaded_driver.page.table, 1, 6)
    loaded_driver.press_keys("F2")
    loaded_driver.replace_text("<left>")
    (tmp_path / "groups.csv").write_text("name,age\nhand_01,40\nunknown,9\n")
    with loaded_driver.expect_dialogs(enter_dialog_text(tmp_path / "groups.csv")):
        loaded_driver.click_button("From table…")
    assert read_stored_state(loaded_driver).columns == {"side": {"hand_02": "<left>"}, "age": {"hand_01": "40"}}
    assert "Rows with no shape (1): unknown" in loaded_driver.get_visible_text()


@pytest.mark.parametrize("kind", ["open"])
def test_every_step_handles_empty_selection(built_driver):
    built_driver.click_cell(built_driver.go_to_step(Step.DATA).table, 0, 1)
    built_driver.press_keys("Ctrl+A")
    built_driver.click_button("Exclude")
    assert built_driver.get_step_status(Step.DATA) == "0 shapes"
    for number in range(1, 9):
        built_driver.press_keys(f"Ctrl+{number}")
    built_driver.press_keys("Ctrl+R")
    assert "No shape is left to model" in built_driver.get_visible_text()


def is_y_down(driver):
    x, y = driver.page.view.scene.panels[0].frame.centre
    return driver.project_point((x, y + 1000)).y() > driver.project_point((x, y)).y()


@pytest.mark.parametrize("kind", ["open"])
def test_y_down_check_box_flips_view_and_syncs_with_menu(loaded_driver):
    assert not is_y_down(loaded_driver)
    loaded_driver.click_button("y points down, as in an image")
    assert is_y_down(loaded_driver) and loaded_driver.window.menus.y_down_action.isChecked()
    loaded_driver.window.menus.y_down_action.trigger()
    assert not is_y_down(loaded_driver) and not loaded_driver.page.y_down_check_box.isChecked()


def test_mask_outlines_are_displayed_with_y_down(driver, tmp_path):
    (directory := tmp_path / "masks").mkdir()
    for elongation in range(3):
        rows, columns = np.indices((60, 80))
        Image.fromarray(np.hypot(rows - 30, (columns - 40) / (1 + elongation / 4)) < 20).save(
            directory / f"{elongation}.png"
        )
    driver.drop_paths(directory)
    driver.click_button("Inspect the shapes first")
    assert driver.study.kind == "closed outline"
    assert is_y_down(driver) and not driver.page.y_down_check_box.isVisible()
