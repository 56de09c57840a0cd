"""A mesh with no boundary edge stays closed."""

from itertools import product

import numpy as np
import pytest
from scipy import ndimage

from shapelearn.preparation.meshes import build_surface_from_mesh
from shapelearn.preparation.repair_options import RepairOptions
from shapelearn.shapes import Surface
from shapelearn.shapes.file_contents import Mesh
from synthetic_shapes import concatenate_meshes, make_sphere_mesh, make_voxel_ball


def make_voxel_face_mesh(labels):
    """Return the outward-wound voxel faces of each label, with shared vertices. Adjacent labels get a double wall."""
    padded, quads = np.pad(labels, 1), []
    for axis, direction in product(range(3), (1, -1)):
        normal, u, v = np.roll(np.eye(3, dtype=int), -axis, axis=0)
        origins = np.argwhere((padded > 0) & (padded != np.roll(padded, -direction, axis))) + normal * (direction > 0)
        quads.append((origins[:, None] + [0 * u, u, u + v, v])[:, ::direction])
    vertices, indices = np.unique(np.vstack(quads).reshape(-1, 3), axis=0, return_inverse=True)
    return Mesh(vertices.astype(float), indices.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))


@pytest.mark.parametrize("variant", ["plain", "jittered", "random winding", "duplicated faces", "triangle soup"])
@pytest.mark.parametrize("seed", range(2))
def test_voxel_face_mesh_with_diagonal_contacts_stays_closed(variant, seed):
    rng = np.random.default_rng(seed)
    mask = make_voxel_ball(8) | (make_voxel_ball(9) & (rng.random((31, 31, 31)) < 0.25))
    mesh = make_voxel_face_mesh(mask)
    vertices, faces = mesh.vertices, mesh.faces
    if variant == "jittered":
        vertices = vertices + rng.normal(0, 0.3, vertices.shape)
    elif variant == "random winding":
        faces = np.where(rng.random((len(faces), 1)) < 0.5, faces, faces[:, ::-1])
    elif variant == "duplicated faces":
        faces = np.vstack([faces, faces[::7], faces[::11, ::-1]])
    elif variant == "triangle soup":
        vertices, faces = vertices[faces].reshape(-1, 3), np.arange(faces.size).reshape(-1, 3)
    prepared = build_surface_from_mesh(Mesh(vertices, faces))
    assert prepared.shape.topology.domain == "sphere"
    face_connected_count = np.bincount(ndimage.label(mask)[0].ravel())[1:].max()
    assert prepared.shape.volume == pytest.approx(face_connected_count, rel=0.02)
    assert not [repair for repair in prepared.repairs if "opening" in repair.description]


@pytest.mark.parametrize("has_crossing_walls", [False, True])
def test_internal_walls_are_removed(has_crossing_walls):
    labels = make_voxel_ball(8).astype(int)
    labels[14:] *= 2
    if has_crossing_walls:
        labels[:, 17:] *= 3
    prepared = build_surface_from_mesh(make_voxel_face_mesh(labels))
    assert prepared.shape.topology.domain == "sphere"
    assert prepared.shape.volume == pytest.approx(np.count_nonzero(labels))
    assert prepared.shape.area == pytest.approx(Surface(**vars(make_voxel_face_mesh(labels > 0))).area)
    assert ["internal walls" in repair.description for repair in prepared.repairs] == [True]


def test_open_mesh_keeps_its_boundary():
    mask = make_voxel_ball(8)
    mask[15, 16, 24] = mask[15, 15, 23] = 1
    mesh = make_voxel_face_mesh(mask)
    faces = mesh.faces[mesh.vertices[mesh.faces, 2].min(axis=1) >= 14]
    assert build_surface_from_mesh(Mesh(mesh.vertices, faces), RepairOptions()).shape.topology.domain == "disc"


def test_negligible_piece_is_reported_with_a_bound():
    (repair,) = build_surface_from_mesh(
        concatenate_meshes(make_sphere_mesh(), make_sphere_mesh(1e-4, (3, 0, 0)))
    ).repairs
    assert repair.description == "removed 1 separate piece, under 0.01% of the shape's size"
