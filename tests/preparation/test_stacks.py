import numpy as np
import pytest

from shapelearn.errors import InvalidShapeError
from shapelearn.preparation.distances import compute_max_distance
from shapelearn.preparation.repair_options import RepairOptions
from shapelearn.preparation.slices import split_into_contours
from shapelearn.preparation.stacks import build_surface_from_contours
from synthetic_shapes import compute_min_angle, make_circle, make_ring

VASE = [make_ring(z, radius=radius) for z, radius in [(0, 6), (4, 10), (10, 12), (13, 9), (23, 7)]]


def test_surface_interpolates_contours_and_extends_half_a_slice():
    surface = build_surface_from_contours(VASE).shape
    # Smoothing rounds the ridge at the widest slice, by under a quarter of the grid's cell of 0.8.
    assert compute_max_distance(VASE[2], surface) < 0.2
    assert compute_max_distance(np.vstack(VASE[:2] + VASE[3:]), surface) < 0.1
    assert (surface.vertices[:, 2].min(), surface.vertices[:, 2].max()) == pytest.approx((-2, 28), abs=0.1)
    assert compute_min_angle(surface) > 5


def test_surface_is_invariant_to_order_start_point_direction_and_units():
    rng = np.random.default_rng(0)
    shuffled = [1e-3 * np.roll(VASE[k], 7 * k, axis=0)[:: (-1) ** k] for k in rng.permutation(len(VASE))]
    assert (
        compute_max_distance(
            1e3 * build_surface_from_contours(shuffled).shape.vertices, build_surface_from_contours(VASE).shape
        )
        < 0.03
    )


def test_oblique_slices_with_rounded_coordinates_are_detected():
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    slices = split_into_contours(np.round(np.vstack(VASE) @ rotation, 2))
    assert [len(contour) for contour in slices] == [40] * 5
    volume = build_surface_from_contours(slices).shape.volume
    assert volume == pytest.approx(build_surface_from_contours(VASE).shape.volume, rel=0.005)


def test_crescents_that_do_not_overlap_make_one_surface():
    crescent = np.vstack([make_circle(30, 10, arc_fraction=0.7), make_circle(30, 7, arc_fraction=0.7)[::-1]])
    contours = [np.insert(crescent + np.array([4 * k, 0]), 2, 6 * k, axis=1) for k in range(4)]
    prepared = build_surface_from_contours(contours)
    assert prepared.repairs == ()
    # The crescents' square corners are rounded to the grid.
    assert compute_max_distance(np.vstack(contours), prepared.shape) < 0.8
    assert compute_max_distance(np.vstack([contour[3:27] for contour in contours]), prepared.shape) < 0.2


def test_truncated_contour_gives_a_warning():
    assert build_surface_from_contours(VASE).warnings == ()
    (warning,) = build_surface_from_contours([*VASE[:-1], VASE[-1][:25]]).warnings
    assert "contour at 23 is open" in warning


def test_slices_finer_than_the_grid_preserve_volume():
    surface = build_surface_from_contours([make_ring(z) for z in np.linspace(0, 20, 201)]).shape
    assert surface.volume == pytest.approx(np.pi * 100 * 20.1, rel=0.03)


@pytest.mark.parametrize(
    ("contours", "expected_message"),
    [
        ([make_ring(0)], "at least 2 slices"),
        ([np.vstack([make_ring(0), make_ring(0) + np.array([30, 0, 0])]), make_ring(5)], "two separate loops"),
        ([np.random.default_rng(0).permutation(make_ring(0)), make_ring(5)], "in order"),
        ([np.random.default_rng(0).normal(size=(500, 3))], "parallel slices"),
    ],
)
def test_invalid_stack_raises(contours, expected_message):
    with pytest.raises(InvalidShapeError, match=expected_message):
        build_surface_from_contours(contours)


def test_branching_stack_is_one_surface_through_every_contour():
    trunk = [make_ring(z) * [2, 1, 1] for z in (0, 4, 8)]
    branches = [make_ring(z, radius=7) + np.array([side, 0, 0]) for z in (12, 16, 21) for side in (-11, 11)]
    prepared = build_surface_from_contours(branches + trunk)
    assert prepared.shape.genus == 0
    assert compute_max_distance(np.vstack(branches + trunk), prepared.shape) < 0.5
    assert len(split_into_contours(np.vstack(branches + trunk))) == 9


@pytest.mark.parametrize("is_keyhole", [False, True])
def test_nested_contour_is_a_hole(is_keyhole):
    outer, inner = [make_ring(z) for z in range(0, 24, 4)], [make_ring(z, radius=6) for z in (12, 16, 20)]
    keyhole_contours = [np.vstack([a, a[:1], b[:1], b[::-1]]) for a, b in zip(outer[3:], inner, strict=True)]
    cup = build_surface_from_contours(outer[:3] + keyhole_contours if is_keyhole else outer + inner)
    assert compute_max_distance(np.vstack(outer + inner), cup.shape) < 0.5
    assert cup.shape.volume < 0.85 * build_surface_from_contours(outer).shape.volume


def test_shifted_slice_is_reported_and_aligned_while_curvature_is_preserved():
    bent = [make_ring(z) + np.array([0.01 * z**2, 0.3 * z, 0]) for z in range(0, 40, 5)]
    shifted = [ring + np.array([4, -3, 0]) * (k == 3) for k, ring in enumerate(bent)]
    assert build_surface_from_contours(bent).warnings == ()
    assert "aligning the slices" in build_surface_from_contours(shifted).warnings[0]
    aligned = build_surface_from_contours(shifted, RepairOptions(align_slices=True))
    assert compute_max_distance(np.vstack(bent), aligned.shape) < 0.4
    assert aligned.repairs[0].distance == pytest.approx(5, abs=0.4)
