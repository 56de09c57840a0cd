import numpy as np
import pytest

from shapelearn.shapes.rasterisation import rasterise_triangles


@pytest.mark.parametrize("face_order", [[0, 1], [1, 0]])
def test_front_triangle_is_interpolated_and_occludes_back_triangle(face_order):
    points = np.array([[x, y, depth] for depth in (0.0, 1.0) for x, y in ((0, 0), (8, 0), (0, 8))])
    faces = np.array([[0, 1, 2], [3, 4, 5]], np.int32)[face_order]
    image = rasterise_triangles(points, faces, np.array([99.0, 99, 99, 1, 9, 1]), 10)
    rows, columns = np.indices((10, 10))
    np.testing.assert_allclose(image, np.where(rows + columns <= 8, 1 + columns, 0))
