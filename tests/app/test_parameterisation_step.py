import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF

from driver import get_pixels, is_near_colour
from shapelearn_app.state.steps import Step


def get_marker_points(driver):
    return [panel.markers[0].point for panel in driver.page.view.scene.panels]


def test_each_colouring_and_stage_renders_a_distinct_image(built_driver):
    page = built_driver.go_to_step(Step.PARAMETERISATION)
    if built_driver.workspace.selected_subject == built_driver.study.reference:
        built_driver.press_keys("PgDown")
    images = []
    for index in range(page.colouring.count()):
        built_driver.select_option(page.colouring, page.colouring.itemText(index))
        images.append(get_pixels(page.view).tobytes())
        assert page.histogram.plotItem.items[0].opts["height"].sum() == pytest.approx(100)
    built_driver.select_option(page.stage_combo_box, "Before optimisation")
    assert len({*images, get_pixels(page.view).tobytes()}) == page.colouring.count() + 1
    built_driver.select_option(page.stage_combo_box, "Before and after")
    assert len(page.view.scene.panels) == 2 * (built_driver.study.dim - 1)


@pytest.mark.parametrize("kind", ["surface"])
def test_hovering_over_the_shape_marks_the_sphere_and_their_cameras_are_linked(loaded_driver):
    view = loaded_driver.go_to_step(Step.PARAMETERISATION).view
    pixel = loaded_driver.project_point(loaded_driver.find_visible_point(0.5))
    loaded_driver.hover_at(view, pixel)
    shape_point, sphere_point = get_marker_points(loaded_driver)
    assert (loaded_driver.project_point(shape_point) - pixel).manhattanLength() <= 1
    vertex_index = np.linalg.norm(view.scene.panels[0].layers[0].points - shape_point, axis=1).argmin()
    assert np.linalg.norm(view.scene.panels[1].layers[0].points[vertex_index] - sphere_point) < 0.15
    marker_pixel = loaded_driver.project_point(sphere_point, 1)
    assert is_near_colour(get_pixels(view)[marker_pixel.y(), marker_pixel.x()], "#e69f00")
    initial_directions = [
        np.array(renderer.GetActiveCamera().GetDirectionOfProjection()) for renderer in view.canvas.panel_renderers
    ]
    loaded_driver.drag_mouse(view, QPoint(100, 200), QPoint(200, 200))
    cosines = [
        renderer.GetActiveCamera().GetDirectionOfProjection() @ direction
        for renderer, direction in zip(view.canvas.panel_renderers, initial_directions, strict=True)
    ]
    assert cosines[0] == pytest.approx(cosines[1])
    assert cosines[0] < 0.9


@pytest.mark.parametrize("kind", ["open"])
def test_the_function_and_the_outline_mark_each_other(built_driver):
    page = built_driver.go_to_step(Step.PARAMETERISATION)
    points = page.view.scene.panels[0].layers[0].points
    built_driver.hover_at(page.view, built_driver.project_point(points[32]))
    assert page.function_marker.getData()[0] == pytest.approx([32 / 127], abs=0.01)
    plot = page.function_plot
    built_driver.hover_at(plot.viewport(), plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(0.75, 0.5))))
    assert abs(np.linalg.norm(points - get_marker_points(built_driver)[0], axis=1).argmin() - 0.75 * 127) < 2
