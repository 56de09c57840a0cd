import numpy as np

from shapelearn.shapes.plane_controls import adjust_plane, compute_plane_corners, flip_plane, propose_plane
from shapelearn.shapes.planes import Plane

GRID_POINTS = np.indices((5, 5, 5)).reshape(3, -1).T.astype(float)
CENTRAL_PLANE = Plane((2, 2, 2), (0, 1, 0))


def test_first_plane_is_horizontal_and_second_faces_it():
    assert propose_plane(GRID_POINTS, [], np.eye(3)) == CENTRAL_PLANE
    assert propose_plane(GRID_POINTS, [CENTRAL_PLANE], np.eye(3)) == Plane((2, 3.5, 2), (0, -1, 0))


def test_adjustment_translates_along_normal_and_tilts_about_section_centre():
    plane = adjust_plane(Plane((9, 2, 9), (0, 1, 0)), GRID_POINTS, np.eye(3), 0.5, [np.pi / 6, 0])
    np.testing.assert_allclose(plane.point, [2, 3, 2])
    np.testing.assert_allclose(plane.normal, [np.sin(np.pi / 6), np.cos(np.pi / 6), 0])


def test_flipping_negates_heights():
    heights = CENTRAL_PLANE.compute_heights(GRID_POINTS)
    np.testing.assert_array_equal(flip_plane(CENTRAL_PLANE).compute_heights(GRID_POINTS), -heights)


def test_corners_lie_in_plane_and_enclose_section():
    corners = compute_plane_corners(CENTRAL_PLANE, GRID_POINTS, np.eye(3))
    np.testing.assert_allclose(corners[:, 1], 2)
    assert (corners[:, [0, 2]].min(axis=0) < 0).all() and (corners[:, [0, 2]].max(axis=0) > 4).all()
