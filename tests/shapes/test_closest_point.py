import numpy as np
import pyvista

from cohorts import make_perturbed_ellipsoids
from shapelearn import Curve
from shapelearn.shapes.closest_point import compute_distances_to_mesh


def test_distances_to_a_surface_match_vtk():
    surface = make_perturbed_ellipsoids(1)["potato_0"]
    queries = np.random.default_rng(0).normal(size=(300, 3)) * 15
    mesh = pyvista.PolyData.from_regular_faces(surface.vertices.copy(), surface.faces.copy())
    closest = mesh.find_closest_cell(queries, return_closest_point=True)[1]
    expected = np.linalg.norm(closest - queries, axis=1)
    np.testing.assert_allclose(compute_distances_to_mesh(surface.vertices, surface.faces, queries), expected, atol=1e-6)


def test_closest_fractions_include_the_closing_segment():
    square = Curve([[0, 0], [1, 0], [1, 1], [0, 1]], closed=True)
    np.testing.assert_allclose(
        square.find_closest_fractions(np.array([[0.4, -3], [2, 2], [0.1, 0.2]])), [0.1, 0.5, 0.95]
    )
