import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import shapelearn as sl
from cohorts import make_articulated_shapes, make_study, write_outlines
from driver import get_foreground_mask
from shapelearn import Cohort, samples
from shapelearn_app.state.steps import Step


def test_cutting_plane_is_placed_transferred_adjusted_and_applied(driver, tmp_path):
    driver.drop_paths(make_study("surface", 4, tmp_path / "four.shapelearn", points=200).path)
    driver.go_to_step(Step.DATA)
    driver.click_button("Cut with a plane…")
    point, cuts = driver.find_visible_point(0.5), driver.study.cuts
    driver.click_at(driver.page.view, driver.project_point(point))
    assert abs(cuts.all["potato_0"][0].compute_heights(point)) < 0.5
    assert "3 shapes are not yet cut by every plane" in driver.get_visible_text()
    assert "The cut surface is open at 1 boundary" in driver.get_visible_text()
    driver.click_button("Transfer planes")
    driver.click_button("›")
    previous_planes = dict(cuts.all)
    QTest.keyClick(driver.page.offset_slider, Qt.Key.Key_Right)
    driver.wait_until_idle()
    assert [name for name in previous_planes if cuts.all[name] != previous_planes[name]] == ["potato_1"]
    assert previous_planes["potato_1"][0].compute_heights(np.array(cuts.all["potato_1"][0].point)) > 0.1
    driver.click_button("Done")
    driver.click_button("Build the model")
    assert sl.summarise(driver.study)["domains"] == ["disc"]
    assert driver.go_to_step(Step.PARAMETERISATION).view.scene.panels[1].title == "on the disc"


@pytest.mark.parametrize("dim", [2, 3])
def test_parts_are_displayed_in_every_step_and_can_be_hidden(driver, tmp_path, dim):
    driver.drop_paths(
        sl.build(Cohort.of(make_articulated_shapes(dim, 4)), tmp_path / "parts.shapelearn", points=200).path
    )
    for step in (Step.DATA, Step.PARAMETERISATION, Step.LANDMARKS, Step.OPTIMISE, Step.CHECK, Step.EXPLORE):
        foreground_count = get_foreground_mask(driver.go_to_step(step).view).sum()
        assert foreground_count > 500
    driver.click_button("large")
    assert 100 < get_foreground_mask(driver.page.view).sum() < 0.8 * foreground_count
    driver.click_button("small")
    assert driver.find_button("small").isChecked()


def test_directories_are_loaded_as_parts(driver, tmp_path):
    for part in ("large", "small"):
        write_outlines(
            tmp_path / "in" / part,
            {name: assembly.parts[part] for name, assembly in make_articulated_shapes(2, 3).items()},
        )
    driver.drop_paths(tmp_path / "in")
    driver.click_button("▸ A model of several parts")
    driver.click_button("Each label or directory is a part")
    assert "3 2-part outlines" in driver.get_visible_text()


def test_genus_one_surface_is_displayed_on_torus(driver, tmp_path):
    cohort = Cohort.of(samples.rings(3, resolution=24))
    driver.drop_paths(sl.prepare(cohort, tmp_path / "rings.shapelearn", points=200, method="gradient").path)
    page = driver.go_to_step(Step.PARAMETERISATION)
    for colouring in ("Latitude", "Angle distortion"):
        driver.select_option(page.colouring, colouring)
        assert page.view.scene.panels[1].title == "on the torus"
        assert get_foreground_mask(page.view).mean() > 0.1
