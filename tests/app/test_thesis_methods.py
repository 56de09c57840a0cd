import numpy as np
import pytest

from driver import enter_dialog_text
from shapelearn import export
from shapelearn.study.methods.registry import get_method_setting_names
from shapelearn_app.state.steps import Step


def list_option_titles(combo_box):
    return [combo_box.itemText(index) for index in range(combo_box.count())]


def get_visible_settings(settings):
    controls = [*settings.spin_boxes.items(), *settings.combo_boxes.items(), *settings.check_boxes.items()]
    return {name for name, control in controls if control.isVisible()}


@pytest.mark.parametrize("kind", ["open"])
def test_thesis_method_starts_from_particles_and_shows_displacement(built_driver, tmp_path):
    export(built_driver.study, "particles", tmp_path / "particles")
    page = built_driver.go_to_step(Step.OPTIMISE)
    settings = page.settings
    built_driver.click_button("▸ Advanced")
    assert get_visible_settings(settings) == {"points", "objective", "start", "stiffness", "normals", "seed"}
    assert settings.method_combo_box.findText("Spherical harmonics") == -1
    built_driver.select_option(settings.method_combo_box, "Stochastic kernels")
    assert get_visible_settings(settings) == {
        "points",
        "objective",
        "accuracy",
        "start",
        "evaluations",
        "seed",
        "one_at_a_time",
        "pose",
    }
    built_driver.select_option(settings.combo_boxes["objective"], "Trace")
    built_driver.replace_text("800", settings.spin_boxes["evaluations"])
    built_driver.click_button("Optimise pose")
    with built_driver.expect_dialogs(enter_dialog_text(tmp_path / "particles")):
        built_driver.click_button("Start from particles…")
    built_driver.click_button("Start")
    config = built_driver.study.result().run.plan
    assert (config.method, config.objective, config.evaluations, config.pose, config.start) == (
        "thesis",
        "trace",
        800,
        False,
        2,
    )

    built_driver.click_button("Show point displacement")
    assert "The points moved" in built_driver.get_visible_text() and page.view.scene.legend.high > 0
    reference_displacement, other_displacement = (
        np.ptp(panel.layers[1].points.reshape(-1, 2, 2), axis=1).max() for panel in page.view.scene.panels[:2]
    )
    assert reference_displacement < 1e-6 < other_displacement

    built_driver.select_option(settings.combo_boxes["objective"], "MDL at one")
    built_driver.select_option(settings.method_combo_box, "Minimum description length")
    assert built_driver.study.get_run_config().objective is None


def test_settings_form_matches_the_method_registry(loaded_driver):
    study = loaded_driver.study
    loaded_driver.go_to_step(Step.OPTIMISE)
    for name, title in study.methods.items():
        assert loaded_driver.workspace.apply_edit(study.configure, method=name)
        loaded_driver.wait_until_idle()
        # The sparse method has its own page, whose Advanced section starts collapsed.
        settings = loaded_driver.page.settings
        if not settings.method_combo_box.isVisible():
            loaded_driver.click_button("▸ Advanced")
        assert settings.method_combo_box.currentText() == title
        assert list_option_titles(settings.method_combo_box) == list(study.methods.values())
        assert get_visible_settings(settings) == {"points", *(study.used_settings & get_method_setting_names())}
        assert list_option_titles(settings.combo_boxes["objective"]) == list(study.method.objectives.values())
