"""Against scipy, statsmodels and scikit-learn."""

import numpy as np
import pytest
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from statsmodels.multivariate.manova import MANOVA
from statsmodels.regression.linear_model import OLS, WLS

from analysis_cohorts import ANGLES, fit_outline_model, make_design, make_radii
from shapelearn.shapes.cells import compute_point_normals
from shapelearn.stats.bootstrap import compare_models_by_bootstrap
from shapelearn.stats.discriminant import fit_discriminant
from shapelearn.stats.effects import estimate_effect
from shapelearn.stats.permutation import run_point_tests, run_whole_shape_test
from shapelearn.stats.sign_flips import fit_null_model

GROUP = (np.arange(30) >= 12).astype(int)
BUMP = np.exp(-0.5 * ((ANGLES - 2) / 0.2) ** 2)


def make_bump_cohort(values, height=0.04, seed=0):
    return fit_outline_model(make_radii(len(values), np.random.default_rng(seed)) + height * np.outer(values, BUMP))


def compute_normal_offsets(model, scores):
    return ((model.shape(scores) - model.mean) * compute_point_normals(model.mean, model.cells)).sum(axis=2)


def test_three_groups_with_covariates_agree_with_statsmodels_under_every_flip():
    rng, group = np.random.default_rng(1), np.arange(30) % 3
    age, sex = rng.normal(size=30) + group, rng.choice(["f", "m"], 30)
    model, scores = make_bump_cohort(group == 1, 0.02)
    design = make_design(options={"covariates": ("age", "sex"), "permutations": 39}, group=group, age=age, sex=sex)
    effect, values = estimate_effect(design, model, scores), compute_normal_offsets(model, scores)
    reduced = np.column_stack([np.ones(30), age, sex == "m"])
    full, contrast = np.column_stack([reduced, group == 1, group == 2]), np.eye(5)[3:]
    hat_matrix = reduced @ np.linalg.pinv(reduced)
    assert effect.displacements == pytest.approx(np.linalg.lstsq(full, values)[0][3:])
    fitted = OLS(values[:, 13], full).fit()
    assert effect.effect_sizes[:, 13] == pytest.approx(fitted.params[3:] / np.sqrt(fitted.scale))
    leading = PCA(effect.test.modes).fit_transform(scores - hat_matrix @ scores)
    manova = MANOVA(leading, full).mv_test([("group", contrast)])
    assert effect.test.pillai == pytest.approx(manova["group"]["stat"].loc["Pillai's trace", "Value"])
    expected_f = [OLS(column, full).fit().compare_f_test(OLS(column, reduced).fit())[0] for column in values.T]
    assert effect.points.f == pytest.approx(expected_f)
    deviations = fit_null_model(design, values).deviations
    residual_matrix = WLS(np.eye(30), reduced, deviations**-2).fit().resid
    residuals, projector = residual_matrix @ values, full @ np.linalg.pinv(full) - hat_matrix
    statistics = np.array(
        [
            ((projector * signs @ residuals) ** 2).sum(axis=0)
            / ((projector * signs @ residual_matrix * deviations) ** 2).sum()
            for signs in design.sign_flips
        ]
    ) / (residuals**2).sum(axis=0)
    assert effect.points.uncorrected == pytest.approx((statistics >= statistics[0]).mean(axis=0))
    assert effect.points.family_wise == pytest.approx((statistics.max(axis=1)[:, None] >= statistics[0]).mean(axis=0))
    assert effect.points.false_discovery == pytest.approx(stats.false_discovery_control(effect.points.uncorrected))


def test_paired_p_values_approach_scipys_exact_ones():
    group, values = np.arange(12) % 2, np.random.default_rng(2).normal(size=(12, 5))
    options = {"permutations": 20_000, "subject": "person"}
    result = run_point_tests(make_design(options=options, group=group, person=np.arange(12) // 2), values)
    exact = stats.permutation_test(
        (values[::2], values[1::2]),
        lambda a, b, axis: stats.ttest_rel(a, b, axis=axis).statistic ** 2,
        permutation_type="samples",
        alternative="greater",
    )
    assert result.f == pytest.approx(exact.statistic)
    assert result.uncorrected == pytest.approx(exact.pvalue, abs=0.015)


@pytest.mark.parametrize("deviation", [1, 3])
def test_unpaired_p_values_approach_welchs(deviation):
    group = np.arange(400) >= 100
    values = np.random.default_rng(2).normal(size=(400, 8)) * np.where(group, 1, deviation)[:, None]
    result = run_point_tests(make_design(options={"permutations": 20_000}, group=group), values)
    assert result.f == pytest.approx(stats.ttest_ind(values[group], values[~group]).statistic ** 2)
    expected = stats.ttest_ind(values[group], values[~group], equal_var=False).pvalue
    assert result.uncorrected == pytest.approx(expected, abs=0.015)


def test_paired_effect_size_is_the_mean_difference_over_its_deviation():
    model, scores = make_bump_cohort(side := np.arange(20) % 2)
    effect = estimate_effect(
        make_design(options={"subject": "person"}, side=side, person=np.arange(20) // 2), model, scores
    )
    differences = compute_normal_offsets(model, scores)[1::2] - compute_normal_offsets(model, scores)[::2]
    assert effect.effect_sizes[0] == pytest.approx(differences.mean(axis=0) / differences.std(axis=0, ddof=1))


def test_regression_agrees_with_scipy():
    age = np.random.default_rng(3).uniform(20, 80, 25)
    model, scores = make_bump_cohort(age, 0.002)
    effect = estimate_effect(make_design(True, age=age), model, scores)
    regression = stats.linregress(age, model.shape(scores)[:, 13, 1])
    assert effect.shape(70)[13, 1] == pytest.approx(regression.intercept + 70 * regression.slope)
    assert (effect.span, effect.test.p_value) == ((age.min(), age.max()), 0.01)


def compute_held_out_projections(vectors, labels, flipped):
    """Return leave-one-out projections and classes, with the modes of `vectors` and the class means of `flipped`."""
    projections, predicted = [], []
    for held_out in range(len(labels)):
        training_mask = np.arange(len(labels)) != held_out
        pca = PCA(0.95).fit(vectors[training_mask])
        scores = pca.transform(flipped) - pca.transform(flipped[training_mask]).mean(axis=0)
        if flipped is vectors:
            lda = LinearDiscriminantAnalysis(priors=[0.5, 0.5]).fit(scores[training_mask], labels[training_mask])
            direction = lda.coef_[0]
            predicted.append(lda.predict(scores[[held_out]])[0])
        else:
            direction = labels[training_mask] @ scores[training_mask] / pca.explained_variance_
        projections.append(scores[held_out] @ direction / np.linalg.norm(direction))
    return np.array(projections), np.array(predicted)


def test_discrimination_agrees_with_scikit_learn_under_every_flip():
    model, scores = make_bump_cohort(GROUP, 0.012)
    design = make_design(options={"permutations": 19}, group=GROUP)
    result, residuals = fit_discriminant(design, model, scores), fit_null_model(design, scores).residuals
    t_values = []
    for flipped in [*(design.sign_flips[1:, :, None] * residuals), scores]:
        projections, predicted = compute_held_out_projections(scores, GROUP, flipped)
        t_values.append(stats.ttest_ind(projections[GROUP == 1], projections[GROUP == 0]).statistic)
    assert result.projections == pytest.approx(projections)
    assert (result.predicted == predicted).all()
    assert result.balanced_accuracy == pytest.approx(balanced_accuracy_score(GROUP, predicted))
    assert result.roc_area == pytest.approx(roc_auc_score(GROUP, projections))
    assert np.trapezoid(*result.roc.T[::-1]) == pytest.approx(result.roc_area)
    assert (result.t, result.p_value) == pytest.approx((t_values[-1], np.mean(np.array(t_values) >= t_values[-1])))


def test_synthetic_bump_is_detected_and_localised():
    model, scores = make_bump_cohort(GROUP, 0.08)
    design = make_design(group=GROUP)
    effect, discrimination = estimate_effect(design, model, scores), fit_discriminant(design, model, scores)
    peak = BUMP.argmax()
    assert effect.displacements[0].argmax() == pytest.approx(peak, abs=1)
    assert effect.points.family_wise[peak] == 0.01
    assert (effect.points.family_wise[BUMP < 1e-4] > 0.05).mean() > 0.8
    assert effect.group_means["1"] == pytest.approx(model.shape(scores[GROUP == 1].mean(axis=0)))
    assert np.linalg.norm(discrimination.shape(discrimination.span[1])[peak]) > np.linalg.norm(
        discrimination.shape(discrimination.span[0])[peak]
    )
    with pytest.raises(ValueError, match="read-only"):
        effect.displacements[0, 0] = 0


@pytest.mark.parametrize("repeats", [1, 2])
def test_type_one_error_is_controlled_only_with_the_confounder_as_covariate(repeats):
    rejected, person = [], np.repeat(np.arange(30), repeats)
    for seed in range(200):
        rng = np.random.default_rng(seed)
        age = 1.2 * GROUP + rng.normal(size=30)
        scores = (rng.normal(size=(30, 6)) + np.outer(age, np.eye(6)[0]) * 2)[person]
        scores += 0.3 * rng.normal(size=scores.shape)
        for covariates in (("age",), ()):
            options = {"covariates": covariates, "subject": "person", "seed": seed}
            design = make_design(options=options, group=GROUP[person], age=age[person], person=person)
            rejected.append(run_whole_shape_test(design, design.average_to_rows(scores)).p_value <= 0.05)
    low, high = stats.binom.interval(0.99, 200, 0.05)
    assert low <= sum(rejected[::2]) <= high < sum(rejected[1::2]) / 2


def test_bootstrap_is_paired_and_identifies_the_better_model():
    design = make_design(group=GROUP)
    separated, overlapping = (fit_discriminant(design, *make_bump_cohort(GROUP, height)) for height in (0.1, 0))
    assert not compare_models_by_bootstrap(("a", "b"), separated, separated).differences.any()
    result = compare_models_by_bootstrap(("a", "b"), separated, overlapping)
    assert result.observed == pytest.approx(
        np.array([[separated.t, separated.roc_area], [overlapping.t, overlapping.roc_area]])
    )
    assert (result.intervals > 0).all()
