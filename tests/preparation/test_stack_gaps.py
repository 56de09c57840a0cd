"""Gaps and keyholes in contour stacks."""

import numpy as np
import pytest

from shapelearn.errors import ChoiceNeeded
from shapelearn.preparation.slices import split_into_contours
from shapelearn.preparation.stacks import build_surface_from_contours
from synthetic_shapes import make_ring


def make_ball_contours(radius=20, centre=0, heights=None):
    heights = np.arange(1 - radius, radius, 2) if heights is None else heights
    return [make_ring(centre + height, radius=np.sqrt(radius**2 - height**2)) for height in heights]


@pytest.mark.parametrize(
    "strays",
    [
        [make_ring(49, radius=1.5)],
        [make_ring(23, radius=1.5)],
        [make_ring(-41, radius=2), make_ring(-39, radius=2)],
        [make_ring(41, radius=2), make_ring(61, radius=2)],
        [make_ring(21, radius=2) + np.array([40, 0, 0])],
    ],
)
def test_stray_contours_are_removed_and_reported(strays):
    prepared = build_surface_from_contours(make_ball_contours() + strays)
    assert abs(prepared.shape.vertices).max() == pytest.approx(20, abs=0.2)
    assert ["separate piece" in repair.description for repair in prepared.repairs] == [True]
    assert (len(prepared.contours), prepared.warnings) == (20, ())


@pytest.mark.parametrize(
    "contours",
    [
        make_ball_contours() + make_ball_contours(14, 60),
        make_ball_contours() + make_ball_contours(14, 36),
        [make_ring(height) for height in [*range(0, 12, 2), *range(44, 54, 2)]],
    ],
)
def test_two_large_components_raise_choice_needed(contours):
    with pytest.raises(ChoiceNeeded, match="separate pieces"):
        build_surface_from_contours(contours)


@pytest.mark.parametrize(
    "heights",
    [
        np.arange(-19, 20, 4),
        np.setdiff1d(np.arange(-19, 20, 2), [-15, 3, 5, 17]),
        np.array([-19, -18, -17, -16, -15, -8, 0, 8, 15, 16, 17, 18, 19]),
    ],
)
def test_sparse_tracing_is_interpolated(heights):
    prepared = build_surface_from_contours(make_ball_contours(heights=heights))
    assert (prepared.repairs, prepared.warnings) == ((), ())
    assert prepared.shape.volume == pytest.approx(4 / 3 * np.pi * 20**3, rel=0.04)


def test_untraced_middle_is_interpolated_with_a_warning():
    prepared = build_surface_from_contours(make_ball_contours(heights=np.r_[-19:-4:2, 5:20:2]))
    assert prepared.warnings == ("it has no contour between -5 and 5; the surface is interpolated there",)


@pytest.mark.parametrize("start_index", [0, 1, 20, 41, 60])
@pytest.mark.parametrize("variant", ["exact", "narrow channel", "table rows"])
def test_keyhole_is_read_from_any_start_point(start_index, variant):
    contours = []
    for height in range(0, 20, 4):
        outer, inner = make_ring(height, radius=20), make_ring(height, radius=10)
        offset = np.array([0, -0.02 if variant == "narrow channel" else 0, 0])
        points = np.vstack([outer, outer[:1] + offset, inner[:1] + offset, inner[::-1]])
        contours.append(np.roll(points, -start_index, axis=0))
    shape = build_surface_from_contours(
        split_into_contours(np.vstack(contours)) if variant == "table rows" else contours
    ).shape
    assert shape.genus == 1
    assert shape.volume == pytest.approx(17700, rel=0.02)
