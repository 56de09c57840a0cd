"""Every step of the window on meshes that only the template method takes."""

import shapelearn as sl
from shapelearn_app.state.steps import LISTED_STEPS, Step
from synthetic_assemblies import make_assembly_meshes


def test_every_step_shows_a_template_model(driver, tmp_path):
    cohort = sl.Cohort.of({name: sl.UnrepairedSurface(*mesh) for name, mesh in make_assembly_meshes(4).items()})
    driver.drop_paths(sl.prepare(cohort, tmp_path / "pieces.shapelearn", points=300).path)
    driver.go_to_step(Step.PARAMETERISATION)
    assert "There is no model yet" in driver.get_visible_text()
    driver.go_to_step(Step.DATA)
    driver.click_button("Build the model")
    for step in LISTED_STEPS:
        driver.go_to_step(step)
        assert "went wrong" not in driver.get_visible_text()
        if step not in (Step.ANALYSE, Step.EXPORT):
            assert driver.page.view.scene.panels, step
    driver.go_to_step(Step.PARAMETERISATION)
    assert [panel.title for panel in driver.page.view.scene.panels][1] == "Template"
    assert "Flipped triangles: 0." in driver.get_visible_text()
