import numpy as np
import pytest

from shapelearn.errors import ChoiceNeeded, InvalidShapeError
from shapelearn.preparation.distances import compute_max_distance
from shapelearn.preparation.isosurface import extract_isosurface
from shapelearn.preparation.loops import find_shortest_handle_loop
from shapelearn.preparation.meshes import build_surface_from_mesh
from shapelearn.preparation.repair_options import RepairOptions
from shapelearn.preparation.slivers import remove_slivers
from shapelearn.shapes import Surface
from shapelearn.shapes.file_contents import Mesh
from synthetic_shapes import concatenate_meshes, make_sphere_mesh, make_torus_mesh, make_voxel_ball

BALL = make_sphere_mesh()


def test_clean_mesh_is_unchanged():
    prepared = build_surface_from_mesh(BALL)
    assert np.array_equal(prepared.shape.vertices, BALL.vertices)
    assert np.array_equal(prepared.shape.faces, BALL.faces)
    assert prepared.repairs == ()


def test_triangle_soup_is_welded_and_oriented_without_displacement():
    faces = BALL.faces.copy()
    faces[:30] = faces[:30, ::-1]
    corners = BALL.vertices[np.vstack([faces, faces[-1:], [[0, 0, 1]]])].reshape(-1, 3)
    prepared = build_surface_from_mesh(Mesh(corners, np.arange(len(corners)).reshape(-1, 3)))
    assert sorted(prepared.shape.vertices.tolist()) == sorted(BALL.vertices.tolist())
    assert prepared.shape.volume == pytest.approx(Surface(**vars(BALL)).volume)
    assert [("30" in repair.description, repair.distance) for repair in prepared.repairs] == [(True, 0)]


def test_nonmanifold_vertex_is_split():
    prepared = build_surface_from_mesh(Mesh(BALL.vertices, np.where(BALL.faces == 149, 0, BALL.faces)))
    assert len(prepared.shape.vertices) == 150
    assert "non-manifold vertex" in prepared.repairs[0].description


@pytest.mark.parametrize(
    ("component", "expected_text", "distance"),
    [
        (make_sphere_mesh(0.2, (3, 0, 0)), "removed 1 separate piece, 0.8%", 2.2),
        (make_sphere_mesh(0.6), "filled 1 cavity, 22%", 0.4),
    ],
)
def test_stray_components_and_cavities_are_removed_and_reported(component, expected_text, distance):
    prepared = build_surface_from_mesh(concatenate_meshes(component, BALL))
    assert np.array_equal(prepared.shape.vertices, BALL.vertices)
    (repair,) = prepared.repairs
    assert expected_text in repair.description
    assert repair.distance == pytest.approx(distance, abs=0.03)


def test_large_second_component_raises_choice_needed():
    pair = concatenate_meshes(make_sphere_mesh(0.5, (3, 0, 0)), BALL)
    with pytest.raises(ChoiceNeeded, match=r"1[23]%") as raised:
        build_surface_from_mesh(pair)
    assert [choice.value for choice in raised.value.choices] == ["largest", "skip"]
    assert np.array_equal(build_surface_from_mesh(pair, RepairOptions("largest")).shape.vertices, BALL.vertices)
    with pytest.raises(InvalidShapeError, match="separate pieces"):
        build_surface_from_mesh(pair, RepairOptions("skip"))


@pytest.mark.parametrize("unit", [1e-3, 1e3])
@pytest.mark.parametrize("defect", ["tunnel", "bridge"])
def test_small_handle_is_repaired_locally_in_any_units(defect, unit):
    voxels = make_voxel_ball()
    if defect == "tunnel":
        voxels[15, 15] = 0
    else:
        voxels[13:18, 15, 26] = voxels[[13, 17], 15, 22:26] = 1
    mesh = extract_isosurface(voxels - 0.5)
    vertices = unit * mesh.vertices
    assert Surface(vertices, mesh.faces).genus == 1
    prepared = build_surface_from_mesh(Mesh(vertices, mesh.faces))
    assert prepared.shape.genus == 0
    assert (prepared.shape.vertices[: len(vertices)] != vertices).any(axis=1).sum() == 4
    (repair,) = prepared.repairs
    assert defect in repair.description
    assert 0.1 < repair.distance / unit < 1


@pytest.mark.parametrize(("radius", "tube_radius", "loop_radius"), [(5, 1, 1), (5, 4.5, 0.5)])
def test_shortest_torus_loop_encircles_the_tube_or_the_hole(radius, tube_radius, loop_radius):
    surface = Surface(**vars(make_torus_mesh(radius, tube_radius)))
    ring = surface.vertices[find_shortest_handle_loop(surface, 100)]
    length = np.linalg.norm(ring - np.roll(ring, 1, axis=0), axis=1).sum()
    assert length == pytest.approx(48 * loop_radius * np.sin(np.pi / 24))
    assert find_shortest_handle_loop(surface, 0.99 * length) is None


@pytest.mark.parametrize(
    ("mesh", "expected_message"),
    [
        (Mesh(BALL.vertices, BALL.faces + 5), "do not exist"),
        (Mesh(np.where(BALL.vertices > 0.7, np.nan, BALL.vertices), BALL.faces), "finite"),
    ],
)
def test_irreparable_mesh_raises(mesh, expected_message):
    with pytest.raises(InvalidShapeError, match=expected_message):
        build_surface_from_mesh(mesh)


def test_distances_to_a_face_an_edge_and_a_corner():
    corner = Surface(np.vstack([np.zeros(3), np.eye(3)]), [(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)])
    points = np.array([(0.2, 0.2, -2), (0.5, -3, -4), (-1, -2, -2)])
    assert [compute_max_distance(point[None], corner) for point in points] == pytest.approx([2, 5, 3])
    assert compute_max_distance(points, corner) == pytest.approx(5)


def make_defective_mesh(defect):
    mesh = make_sphere_mesh(count=1500)
    vertices, faces = mesh.vertices.copy(), mesh.faces
    a, b, _ = faces[100]
    if defect == "not finite":
        vertices[700] = np.nan
    elif defect == "opening":
        faces = faces[(faces != 700).all(axis=1)]
    else:
        # Attach a fin, or a closed tetrahedron, to one edge.
        tips = 1.05 * vertices[[a, b]]
        vertices, extra = np.vstack([vertices, tips]), [(a, b, 1500), (b, a, 1501), (a, 1500, 1501), (b, 1501, 1500)]
        faces = np.vstack([faces, extra[: 1 if defect == "fin" else 4]])
    return Mesh(vertices, faces)


@pytest.mark.parametrize(
    ("defect", "expected_text"),
    [("not finite",) * 2, ("opening",) * 2, ("fin", "more than two"), ("blister", "more than two")],
)
def test_local_defects_are_repaired_and_reported(defect, expected_text):
    prepared = build_surface_from_mesh(make_defective_mesh(defect))
    assert prepared.shape.volume == pytest.approx(Surface(**vars(make_sphere_mesh(count=1500))).volume, rel=1e-4)
    assert expected_text in prepared.repairs[0].description


def test_slivers_are_widened():
    a, b, c = BALL.faces[0]
    vertices = BALL.vertices.copy()
    vertices[a] = (vertices[b] + vertices[c]) / 2
    prepared = remove_slivers(Surface(vertices, BALL.faces))
    corners = prepared.shape.vertices[[a, b, c]]
    assert np.linalg.norm(np.cross(corners[1] - corners[0], corners[2] - corners[0])) > 1e-6
    assert 0 < prepared.repairs[0].distance < 0.01


def test_seal_holes_fills_the_torus_hole_without_cutting_the_ring():
    ring = make_torus_mesh(5, 1)
    sealed = build_surface_from_mesh(ring, RepairOptions(seal_holes=True)).shape
    assert sealed.genus == 0
    assert compute_max_distance(np.zeros((1, 3)), sealed) < 0.3
    assert sealed.volume > Surface(**vars(ring)).volume


def test_large_handle_or_boundary_is_not_repaired():
    bowl = Mesh(BALL.vertices, BALL.faces[BALL.vertices[BALL.faces, 2].max(axis=1) < 0.5])
    prepared = [build_surface_from_mesh(mesh) for mesh in (make_torus_mesh(5, 1), bowl)]
    assert [(result.shape.topology.domain, result.repairs) for result in prepared] == [("torus", ()), ("disc", ())]
