"""Imputed points count as missing."""

import numpy as np
import pytest

from analysis_cohorts import ANGLES, make_design, make_outlines, make_radii
from shapelearn.model import learn_model
from shapelearn.shapes.curve import make_segments
from shapelearn.stats.discriminant import fit_discriminant
from shapelearn.stats.effects import estimate_effect
from shapelearn.stats.observed_points import ObservedPoints, exclude_occlusion_borders

GROUP = np.arange(24) % 2


def make_observed_points(points, present, design):
    return ObservedPoints(design, learn_model(points, make_segments(len(ANGLES), True), True), points, present)


@pytest.mark.parametrize("subject", [None, "person"])
def test_biased_imputation_in_one_group_does_not_change_the_effect(subject):
    rng = np.random.default_rng(0)
    points, present = make_outlines(make_radii(24, rng)), rng.random((24, len(ANGLES))) > 0.1
    present[GROUP == 1, :5] = False
    design = make_design(options={"subject": subject}, group=GROUP, person=np.arange(24) // 2)
    displaced = make_observed_points(np.where(present[..., None], points, 1.3 * points), present, design)
    assert estimate_effect(design, displaced.model, displaced.model.project(displaced.points)).test.p_value <= 0.02
    effect, expected = displaced.compute_effect(), make_observed_points(points, present, design).compute_effect()
    assert effect.test.p_value > 0.1
    assert effect.displacements == pytest.approx(expected.displacements, abs=1e-3)
    assert (effect.points.uncorrected[:5] == 1).all()
    assert effect.points.family_wise.min() > 0.05
    assert fit_discriminant(design, *displaced.fit_model()).p_value > 0.05
    assert "too few subjects to test: 5." in displaced.describe_missing_points()


def test_missing_points_do_not_attenuate_a_true_effect():
    bump = 0.2 * np.exp(-0.5 * ((ANGLES - 2) / 0.2) ** 2)
    points, design = (
        make_outlines(make_radii(24, np.random.default_rng(0)) + np.outer(GROUP, bump)),
        make_design(group=GROUP),
    )
    present = np.ones(points.shape[:2], bool)
    expected = make_observed_points(points, present.copy(), design).compute_effect()
    present[:10, bump.argmax()] = False
    effect = make_observed_points(points, present, design).compute_effect()
    assert effect.test.p_value <= 0.02
    assert effect.displacements[0, bump.argmax()] == pytest.approx(expected.displacements[0, bump.argmax()], rel=0.15)


def test_only_the_border_of_an_occlusion_is_excluded():
    model = learn_model(make_outlines(make_radii(3, np.random.default_rng(0))), make_segments(len(ANGLES), True), True)
    present = np.ones((2, len(ANGLES)), bool)
    present[0, 8:14] = False
    reliable = exclude_occlusion_borders(model, present)
    assert not reliable[0, 7:15].any()
    assert reliable[0, 18:].all()
    assert reliable[1].all()
