import numpy as np
import pytest

from shapelearn.errors import InvalidShapeError
from shapelearn.shapes import Curve

RECTANGLE = np.array([(0, 0), (3, 0), (3, 1), (0, 1)])


def test_length_and_signed_area():
    closed, open_curve = Curve(RECTANGLE, True), Curve(RECTANGLE, False)
    assert (closed.length, open_curve.length) == (8, 7)
    assert (closed.signed_area, Curve(RECTANGLE[::-1], True).signed_area) == (3, -3)


def test_fractions_wrap_only_on_a_closed_curve():
    assert Curve(RECTANGLE, True).interpolate_points(np.array([0.25, 1.25, -0.5])).tolist() == [[2, 0], [2, 0], [3, 1]]
    assert Curve(RECTANGLE, False).interpolate_points(np.array([1.0])).tolist() == [[0, 1]]


def test_repeated_points_are_dropped():
    assert np.array_equal(Curve(RECTANGLE[[0, 1, 1, 2, 3, 0]], True).points, RECTANGLE)


def test_points_are_a_read_only_copy():
    points = RECTANGLE.astype(float)
    curve = Curve(points, True)
    points[0] = 9
    assert curve.points[0, 0] == 0
    assert not curve.points.flags.writeable


@pytest.mark.parametrize(
    ("points", "expected_message"),
    [(RECTANGLE[[0, 1, 0]], "3 distinct"), (RECTANGLE * np.nan, "finite"), (np.eye(3), "rows of x and y")],
)
def test_invalid_input_raises(points, expected_message):
    with pytest.raises(InvalidShapeError, match=expected_message):
        Curve(points, True)
