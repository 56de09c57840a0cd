"""A test stops when repeat scans would count as independent subjects."""

import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import shapelearn as sl
from analysis_cohorts import make_outlines, make_radii
from shapelearn.cli import app
from shapelearn.stats.repeat_scans import compute_distances, find_shape_clusters, is_subject_title


def make_study(shape_radii, name_format="s{index:02d}", path=None, **columns):
    names = [name_format.format(index=index, pair=index // 2) for index in range(len(shape_radii))]
    shapes = {
        name: sl.Curve(points, closed=True) for name, points in zip(names, make_outlines(shape_radii), strict=True)
    }
    study = sl.prepare(replace(sl.Cohort.of(shapes), corresponded=True), path)
    study.sides.keep()
    for title, values in {"group": np.arange(len(names)) >= len(names) // 2, **columns}.items():
        study.columns.add(title)
        for name, value in zip(names, values, strict=True):
            study.columns.set(title, name, str(value))
    return study


def make_repeats(repeat_count):
    rng = np.random.default_rng(0)
    noise = make_radii(24, rng)
    return np.repeat(make_radii(24 // repeat_count, rng), repeat_count, axis=0) + 0.15 * (noise - noise.mean(axis=0))


@pytest.mark.parametrize("title", ["subject", "Patient ID", "participant_id", "ID", "mouse", "SubjectNo"])
def test_subject_titles_are_recognised(title):
    assert is_subject_title(title)


@pytest.mark.parametrize("title", ["site_id", "patient_age", "side", "group", "number"])
def test_other_titles_are_not_subject_titles(title):
    assert not is_subject_title(title)


def test_subject_column_with_repeats_requires_subject_or_independent(tmp_path):
    study = make_study(make_radii(24, np.random.default_rng(0)), path=tmp_path / "study", patient=np.arange(24) // 2)
    for run_test in (lambda: sl.compare(study, "group"), lambda: sl.regress(study, "size")):
        with pytest.raises(sl.ChoiceNeeded, match="subject='patient'"):
            run_test()
    assert sl.compare(study, "group", subject="patient", permutations=19).design.subject_count == 12
    arguments = ["compare", str(study.path), "--by", "group", "--independent", "--json", "--permutations", "19"]
    assert json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)["subjects"] == 24


def test_a_column_of_two_values_is_no_subject_column():
    study = make_study(make_radii(24, np.random.default_rng(0)), patient=["yes", "no"] * 12)
    assert sl.compare(study, "group", permutations=19).design.subject_count == 24


def test_names_with_a_common_subject_raise_choice_needed():
    study = make_study(make_radii(24, np.random.default_rng(0)), "sub-{pair:02d}_scan-{index:02d}")
    with pytest.raises(sl.ChoiceNeeded, match="sub-00_scan-00 and sub-00_scan-01"):
        sl.compare(study, "group")


@pytest.mark.parametrize("repeat_count", [2, 4])
def test_near_duplicates_raise_choice_needed(repeat_count):
    with pytest.raises(sl.ChoiceNeeded, match="far more alike than different subjects"):
        sl.compare(make_study(make_repeats(repeat_count)), "group")


def test_a_column_of_any_title_that_matches_the_near_duplicates_is_suggested():
    with pytest.raises(sl.ChoiceNeeded, match="subject='Tier'"):
        sl.compare(make_study(make_repeats(2), Tier=np.arange(24) // 2), "group")


def test_an_exact_copy_counts_once():
    shape_radii = make_radii(24, np.random.default_rng(0))
    shape_radii[5] = shape_radii[2]
    study = make_study(shape_radii)
    study.include(study.names)
    assert dict(sl.compare(study, "group", permutations=19).design.left_out) == {"s05": "as a copy of another shape"}


@pytest.mark.parametrize("mode_count", [1, 2, 20])
def test_independent_shapes_form_no_clusters(mode_count):
    rng = np.random.default_rng(0)
    for _ in range(50):
        scores = rng.normal(size=(40, mode_count)) * rng.choice([1, 2], (40, 1)) / np.arange(1, mode_count + 1)
        assert not find_shape_clusters(compute_distances(scores))
