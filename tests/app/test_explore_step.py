import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF

from cohorts import SHAPE_FACTORIES, make_study, replace_points
from driver import get_foreground_mask, get_pixels, is_near_colour
from shapelearn import Study
from shapelearn_app.state.steps import Step
from shapelearn_app.views.colours import get_group_colour


def map_to_pixel(plot, x, y):
    return plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(x, y)))


def get_displayed_points(driver, panel_index=0):
    return driver.page.view.scene.panels[panel_index].layers[0].points


def test_a_slider_moves_the_shape_and_colours_it_by_displacement(built_driver):
    page, model = built_driver.page, built_driver.study.result().model
    slider = page.sliders.sliders[1]
    slider.setFocus()
    built_driver.press_keys("Up," * 3 + "Up")
    np.testing.assert_allclose(get_displayed_points(built_driver), model.along_mode(1, 0.4), atol=1e-9)
    built_driver.click_button("▸ Advanced")
    built_driver.replace_text("2", page.range_box)
    built_driver.drag_mouse(slider, QPoint(round(slider.width() * 0.59), slider.height() // 2), QPoint(-50, 5))
    np.testing.assert_allclose(get_displayed_points(built_driver), model.along_mode(1, -2), atol=1e-9)
    red, _, blue = np.moveaxis(get_pixels(page.view)[:-50], 2, 0)
    assert min((red > blue + 60).sum(), (blue > red + 60).sum()) > 20
    assert (
        0.3
        < page.view.scene.legend.high / np.linalg.norm(get_displayed_points(built_driver) - model.mean, axis=1).max()
        < 1.001
    )
    previous_pixels = get_pixels(page.view)
    built_driver.click_button("Arrows")
    assert (get_pixels(page.view) != previous_pixels).any(axis=2).sum() > 100
    built_driver.click_button("Mean")
    np.testing.assert_array_equal(get_displayed_points(built_driver), model.mean)


def test_animation_runs_until_stopped(built_driver):
    built_driver.click_button("Animate", wait=False)
    built_driver.wait_until(lambda: abs(built_driver.page.deviations[0]) > 1)
    built_driver.click_button("Animate")
    final_deviation = built_driver.page.deviations[0]
    built_driver.qtbot.wait(80)
    assert built_driver.page.deviations[0] == final_deviation


def test_the_grid_shows_three_modes_at_two_deviations(built_driver):
    page, model = built_driver.page, built_driver.study.result().model
    built_driver.select_tab(page.tabs, 1)
    expected = [model.along_mode(mode, step) for mode in range(3) for step in (-2, 0, 2)]
    np.testing.assert_allclose([get_displayed_points(built_driver, panel) for panel in range(9)], expected)
    foreground_mask = get_foreground_mask(page.view)
    for viewport in (projection.viewport.toRect() for projection in page.view.projections):
        assert foreground_mask[viewport.top() : viewport.bottom(), viewport.left() : viewport.right()].sum() > 100


def test_the_score_plot_shows_groups_a_clicked_subject_and_dragged_scores(built_driver):
    study, page, result = built_driver.study, built_driver.page, built_driver.study.result()
    study.columns.add("group")
    built_driver.workspace.apply_edit(study.columns.set, "group", study.names[:2], "<b>ill")
    built_driver.workspace.apply_edit(study.columns.set, "group", study.names[2:], "well")
    built_driver.wait_until_idle()
    built_driver.select_option(page.group_combo_box, "By group")
    assert page.scree_plot.plotItem.items[0].opts["height"] == pytest.approx(100 * result.model.shares)
    pixel = map_to_pixel(page.score_plot, *(result.scores[3] / result.model.deviations)[:2])
    assert is_near_colour(
        get_pixels(page.score_plot)[pixel.y() - 2 : pixel.y() + 3, pixel.x()], get_group_colour(1)
    ).any()
    built_driver.click_at(page.score_plot.viewport(), pixel)
    assert page.view.scene.panels[0].title == study.names[3]
    np.testing.assert_allclose(get_displayed_points(built_driver), result.poses.apply(result.points)[3], atol=1e-4)
    built_driver.drag_mouse(page.score_plot.viewport(), pixel, map_to_pixel(page.score_plot, -1.5, 1.8))
    np.testing.assert_allclose(page.deviations, [-1.5, 1.8, 0, 0, 0], atol=0.05)
    np.testing.assert_allclose(
        get_displayed_points(built_driver), result.model.shape(page.deviations * result.model.deviations)
    )


def test_a_clicked_point_is_marked_on_all_subjects(built_driver):
    built_driver.select_tab(built_driver.page.tabs, 2)
    built_driver.click_at(
        built_driver.page.view, built_driver.project_point(built_driver.find_visible_point(0.4, 1), 1)
    )
    panels = built_driver.page.view.scene.panels
    nearest_indices = [
        np.linalg.norm(panel.layers[0].points - panel.markers[0].point, axis=1).argsort()[:3] for panel in panels
    ]
    assert len(panels) == 6
    assert all(nearest_indices[1][0] in indices for indices in nearest_indices)


def test_every_mode_can_have_a_slider(driver, tmp_path):
    study = make_study("open", 12, path=tmp_path / "study")
    study.run()
    driver.drop_paths(study.path)
    driver.click_button("More modes")
    assert len(driver.page.sliders.sliders) == len(study.result().model.modes) > 5


def test_one_shape_has_a_mean_and_no_modes(driver, kind, tmp_path):
    driver.drop_paths(make_study(kind, 1, path=tmp_path / "study").path)
    driver.click_button("Build the model")
    assert "two shapes that differ" in driver.page.view.scene.panels[0].title
    for tab in (1, 2):
        driver.select_tab(driver.page.tabs, tab)
    for number in range(1, 9):
        driver.press_keys(f"Ctrl+{number}")
        assert get_foreground_mask(driver.page.view).any()


def test_check_ranks_an_outlier_first_and_excludes_it(driver, kind, tmp_path):
    shapes = SHAPE_FACTORIES[kind](10)
    name, shape = list(shapes.items())[4]
    extent = np.ptp(shape.points, axis=0).max()
    bump_weights = np.exp(-((np.linalg.norm(shape.points - shape.points[100], axis=1) / (0.1 * extent)) ** 2))
    shapes[name] = replace_points(
        shape, shape.points + 0.6 * bump_weights[:, None] * (shape.points[100] - shape.points.mean(axis=0))
    )
    study = make_study(kind, shapes=shapes, path=tmp_path / "study")
    study.run()
    driver.drop_paths(study.path)
    page = driver.go_to_step(Step.CHECK)
    assert (page.model.names[0], page.view.scene.panels[0].title) == (name, name)
    assert "⚠" in page.model.index(0, 1).data()
    driver.click_button("Exclude")
    assert Study.open(study.path).state.excluded == {name}
    driver.click_button("Update the model")
    assert name not in page.model.names
    driver.click_cell(page.table, 2)
    driver.click_button("Place landmarks")
    assert (driver.page.step, driver.page.view.scene.panels[0].title) == (Step.LANDMARKS, page.model.names[2])
