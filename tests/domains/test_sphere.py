import numpy as np
import pytest

from cohorts import make_perturbed_ellipsoids, make_random_rotation
from shapelearn import Surface, load_cohort
from shapelearn.domains.surface.icosphere import build_icosphere, compute_spherical_areas
from shapelearn.domains.surface.parameterisation import map_surface
from shapelearn.domains.surface.sphere import SphereDomain
from shapelearn.shapes.cells import compute_cell_sizes
from shared_data import get_shared_path


def compute_area_distortion(surface):
    coords = map_surface(surface)
    assert SphereDomain.is_bijective(coords, surface.faces)
    fractions = compute_cell_sizes(surface.vertices, surface.faces) / surface.area
    return np.sqrt(fractions @ np.log(compute_spherical_areas(coords, surface.faces) / (4 * np.pi) / fractions) ** 2)


def test_is_bijective_rejects_flipped_triangle_and_double_cover():
    coords, faces = build_icosphere(3)
    coords = coords @ make_random_rotation(3, np.random.default_rng(0))
    assert SphereDomain.is_bijective(coords, faces)
    swapped = coords.copy()
    swapped[faces[0, :2]] = coords[faces[0, 1::-1]]
    assert not SphereDomain.is_bijective(swapped, faces)
    assert not SphereDomain.is_bijective(coords, np.vstack([faces, faces]))


def test_perturbed_ellipsoid_is_mapped_with_low_area_distortion():
    assert compute_area_distortion(make_perturbed_ellipsoids(1)["potato_0"]) < 0.1


@pytest.mark.parametrize("stretch", [(30, 1, 1), (10, 10, 0.3)])
def test_prolate_and_oblate_ellipsoids_are_mapped_bijectively(stretch):
    coords, faces = build_icosphere(4)
    assert compute_area_distortion(Surface(coords * stretch, faces)) < 0.8


def test_shape_with_long_protrusions_is_mapped_bijectively():
    coords, faces = build_icosphere(4)
    arms = 1 + 6 * np.exp(40 * (abs(coords).max(axis=1) - 1))
    assert compute_area_distortion(Surface(coords * arms[:, None], faces)) < 1


def test_tetrahedron_is_mapped():
    corners = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]
    assert compute_area_distortion(Surface(corners, [[0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2]])) < 0.5


def test_real_femur_is_mapped_with_low_area_distortion():
    femur = load_cohort([min(get_shared_path("femurs/meshes").glob("*.ply"))]).subjects[0].shape
    assert compute_area_distortion(femur) < 0.4
