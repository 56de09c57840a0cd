"""The registries of methods and objectives, and the validation of settings."""

import subprocess
import sys
from dataclasses import fields

import pytest

from cohorts import make_study
from shapelearn import Cohort, Settings, ShapelearnError, prepare, samples
from shapelearn.errors import InvalidParameterError
from shapelearn.objectives.registry import OBJECTIVE_TITLES, get_objective
from shapelearn.study.methods.registry import get_method, get_method_setting_names
from shapelearn.study.state.catalog import METHOD_TITLES
from shapelearn.study.state.settings import START_NAMES, SettingsKeywords


def test_names_and_titles_import_without_numpy():
    code = (
        "import sys, shapelearn.study.state.settings, shapelearn.objectives.registry; sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_every_registered_method_and_objective_loads():
    assert {name: get_method(name).title for name in METHOD_TITLES} == METHOD_TITLES
    assert all(get_method(name).start_description for name in START_NAMES)
    assert all(get_objective(name).describe_objective(1.0, is_smoothed=False) for name in OBJECTIVE_TITLES)


def test_setting_keywords_match_settings_fields():
    field_names = {field.name for field in fields(Settings)}
    assert SettingsKeywords.__optional_keys__ == field_names >= get_method_setting_names()


@pytest.mark.parametrize(
    ("kind", "unsupported"), [("open", {"given", "spharm", "template"}), ("surface", {"given", "kernels"})]
)
def test_configure_accepts_exactly_the_offered_methods(kind, unsupported):
    study = make_study(kind, 3)
    assert study.methods.keys() == METHOD_TITLES.keys() - unsupported
    for name in study.methods:
        study.configure(method=name)
    for name in unsupported:
        with pytest.raises(ShapelearnError, match=name):
            study.configure(method=name)


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        ("gradient", "degree", 5),
        ("gradient", "accuracy", 2.0),
        ("gradient", "relative_pose", False),
        ("equal", "stiffness", 5.0),
        ("thesis", "kernel", "shear"),
        ("thesis", "moving_origin", False),
        ("sparse", "refine", True),
    ],
)
def test_ignored_setting_is_rejected_by_configure_and_prepare(method, name, value):
    study = make_study("open", 3, method=method)
    with pytest.raises(InvalidParameterError, match="has no effect on open outlines") as raised:
        study.configure(**{name: value})
    assert (raised.value.parameter, raised.value.value) == (name, value)
    assert getattr(study.state.settings, name) == getattr(Settings, name)
    with pytest.raises(InvalidParameterError, match=f"^{name} has no effect"):
        prepare(Cohort.of(samples.hands(3)), method=method, **{name: value})


def test_method_change_resets_only_an_unsupported_objective():
    study = make_study("open", 3, objective="trace")
    study.configure(method="thesis")
    assert study.state.settings.objective == "trace"
    study.configure(objective="mdl-fixed")
    study.configure(method="gradient")
    assert study.state.settings.objective is None


def test_manual_start_and_baseline_are_offered_only_with_landmarks():
    study = make_study("open", 3)
    assert list(study.starts) == list(study.baseline_methods) == ["equal"]
    study.landmarks.add("tip")
    assert list(study.starts) == list(study.baseline_methods) == ["equal", "manual"]
