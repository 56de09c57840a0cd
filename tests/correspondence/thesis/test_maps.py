"""Every re-parameterisation is the identity at zero, and one-to-one for all feasible parameters."""

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.transform import Rotation

from shapelearn.correspondence.thesis.curve_maps import CauchyCurveMap, RecursiveCurveMap
from shapelearn.correspondence.thesis.sphere_maps import (
    CauchySphereMap,
    RecursiveSphereMap,
    SphereRotation,
    sample_unit_vector,
)
from shapelearn.correspondence.thesis.tessellation import build_octasphere
from shapelearn.domains.curve.warp import compute_steps
from shapelearn.domains.surface.icosphere import compute_spherical_areas
from shapelearn.shapes.arrays import normalise_vectors


def make_curve_map(kind, coords, closed, rng):
    if kind == "recursive":
        return RecursiveCurveMap(coords, closed, rng.integers(1, 6))
    kernel_count = 1 if kind == "one kernel" else 7
    return CauchyCurveMap(
        coords, closed, rng.random(kernel_count), 10 ** rng.uniform(-2.5, 0, kernel_count), rng.random()
    )


def make_sphere_map(kind, coords, rng):
    if kind == "recursive":
        return RecursiveSphereMap(coords, Rotation.random(random_state=rng).as_matrix(), rng.integers(1, 4))
    if kind == "rotation":
        return SphereRotation(coords)
    return CauchySphereMap(coords, sample_unit_vector(rng), 10 ** rng.uniform(-1.3, 0.3), kind)


def sample_feasible_parameters(reparameterisation, rng):
    """Return two parameter vectors along a random direction: one near the feasibility limit, and one within it."""
    direction = rng.normal(size=len(reparameterisation.initial_steps)) * reparameterisation.initial_steps
    feasible_scale = 0.0
    infeasible_scale = 200.0
    for _ in range(22):
        trial_scale = (feasible_scale + infeasible_scale) / 2
        feasible_scale, infeasible_scale = (
            (feasible_scale, trial_scale)
            if reparameterisation(trial_scale * direction) is None
            else (trial_scale, infeasible_scale)
        )
    return 0.999 * feasible_scale * direction, rng.random() * feasible_scale * direction


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("kind", ["recursive", "one kernel", "seven kernels"])
def test_curve_maps_are_monotonic(kind, closed):
    rng = np.random.default_rng(0)
    for trial in range(60):
        direction, offset = -1 if trial % 2 else 1, rng.normal()
        coords = np.linspace(0, 1, 4000, endpoint=not closed)[::direction] + (offset if closed else 0)
        reparameterisation = make_curve_map(kind, coords, closed, rng)
        np.testing.assert_allclose(reparameterisation(0 * reparameterisation.initial_steps), coords, atol=1e-14, rtol=0)
        for parameters in sample_feasible_parameters(reparameterisation, rng):
            moved = reparameterisation(parameters)
            assert compute_steps(moved, closed).min() > 0
            assert closed or moved[[0, -1]] == pytest.approx(coords[[0, -1]], abs=1e-12)


@pytest.mark.parametrize("kind", ["recursive", "symmetric", "asymmetric", "shear", "rotation"])
def test_sphere_maps_have_positive_jacobian(kind):
    """Check bijectivity: a map with a positive Jacobian is a covering, and a covering of the sphere is one-to-one."""
    rng = np.random.default_rng(0)
    for _ in range(30):
        centres = normalise_vectors(rng.normal(size=(1500, 3)))
        tangents = normalise_vectors(np.cross(centres, rng.normal(size=3)))
        coords = normalise_vectors(
            np.concatenate([centres, centres + 1e-7 * tangents, centres + 1e-7 * np.cross(centres, tangents)])
        )
        reparameterisation = make_sphere_map(kind, coords, rng)
        np.testing.assert_allclose(reparameterisation(0 * reparameterisation.initial_steps), coords, atol=1e-12, rtol=0)
        for parameters in sample_feasible_parameters(reparameterisation, rng):
            a, b, c = reparameterisation(parameters).reshape(3, -1, 3)
            np.testing.assert_allclose(np.linalg.norm(a, axis=1), 1)
            assert max(abs(b - a).max(), abs(c - a).max()) < 1e-3
            assert (np.cross(b - a, c - a) * a).sum(axis=1).min() > 0


@pytest.mark.parametrize("closed", [False, True])
def test_cauchy_maps_integrate_the_densities_of_eqs_8_4_and_8_13(closed):
    u = np.linspace(0, 1, 20001)
    amplitudes, widths, centres = np.array([[3.5, 4, -0.05], [0.1, 0.4, 0.02], [0.25, 0.5, 0.75]])
    offsets, omega = u[:, None] - centres, np.exp(-widths)
    wrapped = (1 - omega**2) / (1 + omega**2 - 2 * omega * np.cos(2 * np.pi * offsets))
    amplitudes = amplitudes * [1, 1, 0.1 if closed else 1]
    integral = cumulative_trapezoid(
        1 + (wrapped if closed else widths / np.pi / (widths**2 + offsets**2)) @ amplitudes, u, initial=0
    )
    moved = CauchyCurveMap(u[:-1], closed, centres, widths)(amplitudes)
    np.testing.assert_allclose(moved, integral[:-1] / integral[-1], atol=1e-6)


def test_recursive_map_nodes_match_fig_7_2():
    taus = np.array([0.65, 0.65, 0.7, 0.8, 0.4, 0.2, 0.5])
    nodes = RecursiveCurveMap(np.linspace(0, 1, 9), False, 3)(taus - 0.5)
    assert nodes == pytest.approx([0, 0.338, 0.4225, 0.5135, 0.65, 0.699, 0.895, 0.9475, 1])


def test_sphere_kernel_matches_eqs_11_11_and_11_15():
    rng, omega, amplitude = np.random.default_rng(1), np.exp(-0.3), 0.7
    coords, centre = normalise_vectors(rng.normal(size=(200, 3))), sample_unit_vector(rng)
    theta = np.arccos(cosines := coords @ centre)
    inner = ((1 + omega**2) * cosines - 2 * omega) / (1 + omega**2 - 2 * omega * cosines)
    g = (theta + amplitude * np.arccos(inner)) / (1 + amplitude)
    alpha = np.sin(g) / np.sin(theta)
    expected = (np.cos(g) - alpha * cosines)[:, None] * centre + alpha[:, None] * coords
    for form, other_parameters in (("symmetric", []), ("asymmetric", [0, 0]), ("shear", [0])):
        np.testing.assert_allclose(
            CauchySphereMap(coords, centre, 0.3, form)(np.r_[amplitude, other_parameters]), expected, atol=1e-9
        )


def test_shear_preserves_latitude_and_asymmetric_kernel_preserves_longitude():
    coords, pole = normalise_vectors(np.random.default_rng(2).normal(size=(200, 3))), np.array([0.0, 0, 1])
    sheared = CauchySphereMap(coords, pole, 0.5, "shear")(np.array([0, 1.0]))
    asymmetric = CauchySphereMap(coords, pole, 0.5, "asymmetric")(np.array([0, 0.1, 0.1]))
    np.testing.assert_allclose(sheared[:, 2], coords[:, 2], atol=1e-12)
    np.testing.assert_allclose(normalise_vectors(asymmetric[:, :2]), normalise_vectors(coords[:, :2]), atol=1e-12)
    assert np.ptp((normalise_vectors(sheared[:, :2]) * normalise_vectors(coords[:, :2])).sum(axis=1)) > 0.2
    assert (asymmetric - coords)[:, 2].min() < -0.05 < 0.05 < (asymmetric - coords)[:, 2].max()


def test_tessellation_matches_fig_b_2():
    coords, faces = build_octasphere(258)
    areas = compute_spherical_areas(coords, faces)
    assert (len(coords), len(faces)) == (258, 512)
    assert areas.min() > 0 and areas.sum() == pytest.approx(4 * np.pi)


def test_sampled_unit_vectors_are_uniform():
    rng = np.random.default_rng(0)
    coords = np.array([sample_unit_vector(rng) for _ in range(6000)])
    # Archimedes: each component of a uniformly distributed unit vector is uniform.
    np.testing.assert_allclose(np.quantile(coords, [0.1, 0.5, 0.9], axis=0).T, [[-0.8, 0, 0.8]] * 3, atol=0.04)
