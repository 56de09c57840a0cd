import numpy as np
import pytest

from shapelearn.errors import InvalidShapeError
from shapelearn.shapes import Surface
from synthetic_shapes import concatenate_meshes, make_sphere_mesh, make_torus_mesh

CORNERS = np.vstack([np.zeros(3), np.eye(3)])
FACES = np.array([(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)])


@pytest.mark.parametrize("faces", [FACES, FACES[:, ::-1]])
def test_area_and_volume_are_independent_of_winding(faces):
    surface = Surface(CORNERS, faces)
    assert surface.volume == pytest.approx(1 / 6)
    assert surface.area == pytest.approx(1.5 + np.sqrt(3) / 2)
    assert surface.genus == 0


def test_torus_has_genus_one():
    assert Surface(**vars(make_torus_mesh(3, 1))).genus == 1


@pytest.mark.parametrize(
    ("vertices", "faces", "expected_message"),
    [
        (CORNERS, np.vstack([FACES[1:], FACES[:1, ::-1]]), "not manifold"),
        (
            *vars(concatenate_meshes(make_sphere_mesh(), make_sphere_mesh(centre=(3, 0, 0)))).values(),
            "2 separate pieces",
        ),
        (np.vstack([CORNERS, -np.eye(3)]), np.vstack([FACES, np.where(FACES, FACES + 3, 0)]), "pinched"),
        (CORNERS * (1, 1, 0), FACES, "flat"),
        (CORNERS * np.nan, FACES, "finite"),
        (CORNERS, FACES + 1, "do not exist"),
    ],
)
def test_invalid_input_raises(vertices, faces, expected_message):
    with pytest.raises(InvalidShapeError, match=expected_message):
        Surface(vertices, faces)


@pytest.mark.parametrize("factors", [(2, 1, 3), (-2, 1, 3)])
def test_replace_points_equals_a_newly_constructed_surface(factors):
    surface = Surface(CORNERS, FACES)
    actual, expected = surface.replace_points(CORNERS * factors), Surface(CORNERS * factors, FACES)
    assert (actual.area, actual.volume) == (expected.area, expected.volume)
    assert np.array_equal(actual.faces, expected.faces)
    assert np.array_equal(actual.opposite, expected.opposite)
    assert np.array_equal(surface.faces, FACES)
    with pytest.raises(InvalidShapeError, match="flat"):
        surface.replace_points(CORNERS * (1, 1, 0))
