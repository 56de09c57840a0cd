import numpy as np
import pytest

from shapelearn.objectives import differentiable
from shapelearn.objectives.description_length import compute_mean_description_length, compute_weighted_bits
from shapelearn.objectives.incremental import FixedShapeModes, compute_gram_modes, compute_mode_offset
from shapelearn.objectives.registry import get_objective


def make_shape_vectors(shape_count, column_count, duplicate_count=0):
    rng = np.random.default_rng(shape_count)
    rows = 30 + rng.normal(size=(shape_count, column_count)) * np.geomspace(20, 0.002, column_count)
    rows[shape_count - duplicate_count :] = rows[0]
    return rows


def compute_reference_objective(name, rows):
    left, singular, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    variances = np.r_[singular**2 / len(rows), np.zeros(len(rows))][: len(rows) - 1]
    return {
        "trace": variances.sum(),
        "determinant": np.log(variances + 0.3**2).sum(),
        "mdl-fixed": compute_weighted_bits(
            np.ascontiguousarray((left * singular).T), 900.0, np.array([0.3]), np.ones(1)
        ),
        "mdl": compute_mean_description_length(left * singular, 900),
    }[name]


@pytest.mark.parametrize("name", ["trace", "determinant", "mdl-fixed", "mdl"])
@pytest.mark.parametrize("size", [(2, 40), (10, 40), (70, 90), (30, 8), (9, 40, 3), (4, 40, 3)])
def test_incremental_objective_matches_full_evaluation(name, size):
    rows, (objective,) = make_shape_vectors(*size), get_objective(name).build_exact_stages(0.3, 900)
    fixed_modes = FixedShapeModes.from_gram(rows[:-1] @ rows[:-1].T)
    offset = compute_mode_offset(*fixed_modes, rows[:-1] @ rows[-1], rows[-1] @ rows[-1])
    expected = pytest.approx(compute_reference_objective(name, rows), rel=1e-6, abs=1e-6)
    assert objective(compute_gram_modes(rows @ rows.T)[1]) == expected
    assert objective.evaluate_with_shape(fixed_modes, offset) == expected


@pytest.mark.parametrize("shape", [(6, 40), (40, 6)])
@pytest.mark.parametrize(
    "objective", [differentiable.compute_smooth_trace, differentiable.UnquantisedLength.from_shape_count(6, 0.5, 900)]
)
def test_gradients_match_finite_differences(objective, shape):
    rng = np.random.default_rng(0)
    rows, direction, gradient = rng.normal(size=shape), rng.normal(size=shape), np.empty(shape)
    forward_value, backward_value, _ = (objective(rows + step * direction, 0.3, gradient) for step in (1e-6, -1e-6, 0))
    assert np.vdot(gradient, direction) == pytest.approx((forward_value - backward_value) / 2e-6, rel=1e-5)


@pytest.mark.parametrize("shape_count", [10, 40])
def test_unquantised_length_approximates_eq_6_39(shape_count):
    rows = make_shape_vectors(shape_count, 12) - make_shape_vectors(shape_count, 12).mean(axis=0)
    value = differentiable.UnquantisedLength.from_shape_count(shape_count, 1.0, 900)(rows, 0, np.empty_like(rows))
    assert value * shape_count / 2 / np.log(2) == pytest.approx(compute_reference_objective("mdl", rows), rel=0.02)
