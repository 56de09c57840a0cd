from math import e, log2, pi, sqrt

import numpy as np
import pytest

from shapelearn.objectives.description_length import compute_mean_description_length
from shapelearn.objectives.exact import DescriptionLengthObjective
from shapelearn.objectives.smooth import compute_smooth_description_length


def compute_reference_bits(y, data_range, accuracy):
    """Return the case and the bits by eqs 6.13 and 6.27 to 6.30 as printed, with nats converted to bits."""
    n, sigma_min, sigma_max = len(y), 2 * accuracy, data_range / 2
    if max(y) - min(y) <= accuracy:
        return 3, 0.0
    quantised = [accuracy * round(value / accuracy) for value in y]
    sigma = sqrt(sum(value**2 for value in quantised) / n)
    delta = min(1, max(sigma, sigma_min) * sqrt(12 / n))
    common_bits = log2((sigma_max - sigma_min) / delta) + 1 + abs(log2(delta)) - n * log2(accuracy)
    if sigma > sigma_min:
        return 1, common_bits + n / 2 * log2(2 * pi * sigma**2) + (n / 2 + n * delta**2 / (12 * sigma**2)) * log2(e)
    squares = sum(value**2 for value in quantised)
    return 2, common_bits + n / 2 * log2(2 * pi * sigma_min**2) + squares / (2 * sigma_min**2) * log2(e)


def make_scores(count):
    scores = np.random.default_rng(count).normal(size=(count, 9)) * np.geomspace(40, 0.002, 9)
    return scores - scores.mean(axis=0)


@pytest.mark.parametrize("count", [10, 60])
@pytest.mark.parametrize("accuracy", [0.05, 0.5, 2])
def test_eq_6_32_matches_the_thesis_in_all_three_cases(count, accuracy):
    scores = make_scores(count)
    cases, bits = zip(*(compute_reference_bits(y.tolist(), 900, accuracy) for y in scores.T), strict=True)
    assert set(cases) == {1, 2, 3}
    objective = DescriptionLengthObjective(900, accuracy)
    assert objective(np.ascontiguousarray(scores.T)) == pytest.approx(sum(bits), rel=1e-10)


def test_eq_6_39_matches_midpoint_quadrature():
    scores = make_scores(12)
    midpoints = 0.01 + (np.arange(2000) + 0.5) * 1.99 / 2000
    expected = np.mean(
        [sum(compute_reference_bits(y.tolist(), 900, delta)[1] for y in scores.T) for delta in midpoints]
    )
    assert compute_mean_description_length(scores, 900) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("shape", [(5, 40), (40, 5)])
def test_smooth_gradient_matches_finite_differences(shape):
    rng = np.random.default_rng(0)
    rows, direction, gradient = rng.normal(size=shape), rng.normal(size=shape), np.empty(shape)
    forward, backward = (
        compute_smooth_description_length(rows + step * direction, 0.3, gradient) for step in (1e-6, -1e-6)
    )
    eigenvalues = np.linalg.svd(rows, compute_uv=False) ** 2 / len(rows)
    assert compute_smooth_description_length(rows, 0.3, gradient) == pytest.approx(np.log1p(eigenvalues / 0.09).sum())
    assert np.vdot(gradient, direction) == pytest.approx((forward - backward) / 2e-6, rel=1e-6)
