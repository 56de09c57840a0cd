import numpy as np
from PIL import Image

import shapelearn as sl
from driver import get_pixels, is_near_colour
from shapelearn_app.pages.common.example_view import CANDIDATE_COLOUR, DETECTED_COLOUR
from shapelearn_app.state.steps import Step
from synthetic_images import render_lobed_object, write_lobed_images


def test_images_are_modelled_and_their_appearance_modes_displayed(driver, tmp_path):
    directory = tmp_path / "images"
    directory.mkdir()
    for index, bend in enumerate((-1, 0, 1)):
        Image.fromarray(render_lobed_object(bend, seed=index)[0].astype(np.uint8)).save(directory / f"{index}.png")
    driver.drop_paths(directory)
    driver.click_button("Inspect the shapes first")
    driver.go_to_step(Step.PARAMETERISATION)
    assert (
        is_near_colour(get_pixels(driver.page.view), CANDIDATE_COLOUR).any()
        and not is_near_colour(get_pixels(driver.page.view), DETECTED_COLOUR).any()
    )
    driver.click_button("Draw")
    for corner in ((15, 5), (130, 105)):
        driver.click_at(driver.page.view, driver.project_point(corner))
    driver.click_button("Draw")
    assert np.allclose(driver.study.get_run_config().region, [(15, 5), (130, 105)], atol=0.5)

    driver.go_to_step(Step.LANDMARKS)
    driver.click_at(driver.page.view, driver.project_point((70, 55)))
    driver.go_to_step(Step.OPTIMISE)
    driver.click_button("Start")
    assert np.allclose(driver.study.result().points[0, -1], (70, 55), atol=0.5)
    assert is_near_colour(get_pixels(driver.page.view), DETECTED_COLOUR).any()

    driver.go_to_step(Step.EXPLORE)
    mean_image = driver.page.view.scene.panels[0].layers[0].pixels
    driver.page.sliders.sliders[0].setValue(200)
    shape_mode_image = driver.page.view.scene.panels[0].layers[0].pixels
    driver.select_option(driver.page.kind, "Intensity")
    driver.page.sliders.sliders[0].setValue(200)
    intensity_mode_image = driver.page.view.scene.panels[0].layers[0].pixels
    assert (shape_mode_image[..., 3] != mean_image[..., 3]).any()
    assert np.array_equal(intensity_mode_image[..., 3], mean_image[..., 3]) and not np.array_equal(
        intensity_mode_image, mean_image
    )

    for step in (Step.CHECK, Step.EXPORT):
        driver.go_to_step(step)
        assert driver.page.view.scene.panels
    driver.go_to_step(Step.ANALYSE)
    driver.click_button("Evaluate")
    assert driver.page.tasks[0].current_result


def test_data_step_shows_imputed_fractions_and_outlier_warnings(driver, tmp_path):
    write_lobed_images(tmp_path / "pictures")
    study = sl.build(tmp_path / "pictures", tmp_path / "pictures.shapelearn")
    driver.drop_paths(study.path)
    model = driver.go_to_step(Step.DATA).model
    column_titles = [column.title for column in model.property_columns]
    imputed_texts, warnings = (
        {name: model.index(row, column_titles.index(title)).data() for row, name in enumerate(model.names)}
        for title in ("Imputed, %", "Warnings")
    )
    imputed_fractions = study.result().imputed_shares
    assert imputed_fractions["hidden"] > 0.02
    assert np.allclose(
        [float(imputed_texts[name]) / 100 for name in imputed_fractions], list(imputed_fractions.values()), atol=0.001
    )
    assert imputed_texts["unrelated"] == "" and "seems to show something else" in warnings["unrelated"]
