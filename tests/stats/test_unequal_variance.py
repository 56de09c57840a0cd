"""The tests keep their level under unequal variance, and their power beside a dominant mode."""

import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from analysis_cohorts import ANGLES, fit_outline_model, make_design, make_outlines, make_radii
from shapelearn.model import learn_model
from shapelearn.shapes.curve import make_segments
from shapelearn.stats.discriminant import fit_discriminant
from shapelearn.stats.effects import estimate_effect
from shapelearn.stats.pairwise import compare_pairs
from shapelearn.stats.permutation import run_point_tests, run_whole_shape_test

IS_SMALL_GROUP = np.arange(40) < 8
BUMP = np.exp(-0.5 * ((ANGLES - 2) / 0.2) ** 2)


@pytest.mark.parametrize("is_numeric", [False, True])
def test_a_true_null_is_rarely_rejected_when_the_variance_depends_on_the_tested_column(is_numeric):
    rng, p_values = np.random.default_rng(0), []
    for seed in range(150):
        tested = rng.exponential(size=40) if is_numeric else IS_SMALL_GROUP.astype(int)
        age = tested + rng.normal(size=40)
        values = (rng.normal(size=(40, 30)) * (1 + tested[:, None]) + age[:, None]) / np.arange(1, 31)
        design = make_design(is_numeric, {"covariates": "age", "seed": seed}, tested=tested, age=age)
        p_values.append(
            [run_whole_shape_test(design, values).p_value, run_point_tests(design, values).family_wise.min()]
        )
    assert ((np.array(p_values) <= 0.05).mean(axis=0) < 0.1).all()


def test_removing_size_does_not_turn_a_difference_in_variance_into_one_in_mean():
    rng, group, p_values = np.random.default_rng(0), np.arange(60) < 30, []
    for _ in range(10):
        waves = rng.normal(size=(60, 2)) @ np.cos(np.outer([3, 5], ANGLES)) * np.where(group, 0.1, 0.02)[:, None]
        points = make_outlines(1 + 0.3 * np.cos(2 * ANGLES) + waves)
        model = learn_model(points, make_segments(len(ANGLES), True), remove_size=True)
        p_values.append(estimate_effect(make_design(group=group), model, model.project(points)).test.p_value)
    assert np.median(p_values) > 0.1


def test_bump_is_detected_when_size_dominates_the_variance():
    rng, group = np.random.default_rng(0), np.arange(26) % 2
    model, scores = fit_outline_model(
        (make_radii(26, rng) + 0.1 * np.outer(group, BUMP)) * rng.uniform(0.7, 1.3, (26, 1))
    )
    assert model.shares[0] > 0.95
    assert estimate_effect(make_design(group=group), model, scores).test.p_value <= 0.02
    assert fit_discriminant(make_design(group=group), model, scores).accuracy > 0.85


def test_large_effect_is_detected_in_small_groups():
    group = np.arange(10) % 2
    model, scores = fit_outline_model(make_radii(10, np.random.default_rng(0)) + 0.5 * np.outer(group, BUMP))
    assert estimate_effect(make_design(options={"permutations": 999}, group=group), model, scores).test.p_value < 0.03


def test_pairs_of_groups_are_tested_with_holms_correction():
    group = np.arange(36) % 3
    model, scores = fit_outline_model(make_radii(36, np.random.default_rng(0)) + 0.15 * np.outer(group == 2, BUMP))
    tests = compare_pairs(make_design(options={"permutations": 499}, group=group), model, scores)
    assert tests.adjusted_p_values == pytest.approx(multipletests(tests.p_values, method="holm")[1])
    significant = [pair for pair, p_value in zip(tests.pairs, tests.adjusted_p_values, strict=True) if p_value < 0.05]
    assert significant == [("0", "2"), ("1", "2")]
