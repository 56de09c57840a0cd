"""From a mesh to a point set, which needs no topological repair."""

import numpy as np

from shapelearn.preparation.components import describe_stray_repair, find_stray_components, select_component
from shapelearn.preparation.connectivity import compute_edge_keys, label_components, orient_components, weld_vertices
from shapelearn.preparation.meshes import remove_non_finite_vertices
from shapelearn.preparation.piece_pairs import compute_piece_centres, find_piece_pair
from shapelearn.preparation.repair_options import RepairOptions
from shapelearn.preparation.result import PreparedShape
from shapelearn.shapes import PointSet
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import Mesh
from shapelearn.shapes.triangles import compute_area_vectors

_MAX_SIMPLE_HANDLE_COUNT = 50
_MAX_STRAY_AREA_FRACTION = 0.1 ** (2 / 3)
"""Of the largest piece. It corresponds to a tenth of its volume."""
_MAX_INCONSISTENT_EDGE_FRACTION = 0.002


def make_point_set(mesh: Mesh, options: RepairOptions, space: str) -> PreparedShape[PointSet]:
    """Return all of `mesh`, or the connected piece that `options.component` selects."""
    mesh, repairs = remove_non_finite_vertices(mesh)
    vertices, faces = mesh.vertices, weld_vertices(mesh).faces
    if options.component is None:
        return PreparedShape(_compact_vertices(vertices, faces), tuple(repairs))
    vertex_groups = label_components(len(vertices), faces[:, :2].ravel(), faces[:, 1:].ravel())
    component_labels = np.unique(vertex_groups[faces[:, 0]], return_inverse=True)[1]
    # The pieces need not enclose a volume, so each is sized as a solid of its area.
    sizes = np.bincount(component_labels, np.linalg.norm(compute_area_vectors(vertices, faces), axis=1)) ** 1.5
    centres = compute_piece_centres(component_labels, vertices[faces].mean(axis=1))
    index = select_component(sizes, centres[:, 0], options.component, space, options.piece_rank)
    shape = _compact_vertices(vertices, faces[component_labels == index])
    stray_indices = find_stray_components(sizes, centres[:, 0], index, options.component)
    if len(stray_indices):
        points = vertices[np.unique(faces[np.isin(component_labels, stray_indices)])]
        repairs.append(describe_stray_repair(sizes[stray_indices] / sizes[index], points, shape))
    return PreparedShape(shape, tuple(repairs), piece_pair=find_piece_pair(sizes, centres))


def _compact_vertices(vertices: Array, faces: Array) -> PointSet:
    used_indices, indices = np.unique(faces, return_inverse=True)
    return PointSet(vertices[used_indices], indices.reshape(-1, 3))


def is_complex_mesh(mesh: Mesh) -> bool:
    """Return whether `mesh` has several large pieces, or more handles than noise explains."""
    if not len(mesh.faces) or not np.isfinite(mesh.vertices).all():
        return False
    faces = weld_vertices(mesh).faces
    labels = label_components(len(mesh.vertices), faces[:, :2].ravel(), faces[:, 1:].ravel())[faces[:, 0]]
    areas = np.bincount(labels, np.linalg.norm(compute_area_vectors(mesh.vertices, faces), axis=1))
    if np.count_nonzero(areas > _MAX_STRAY_AREA_FRACTION * areas.max()) > 1:
        return True
    faces = faces[labels == areas.argmax()]
    euler_characteristic = len(np.unique(faces)) - len(np.unique(compute_edge_keys(faces))) + len(faces)
    return (2 - euler_characteristic) / 2 > _MAX_SIMPLE_HANDLE_COUNT


def orient_faces_outwards(vertices: Array, faces: Array) -> Array:
    """Return `faces` wound so that each piece has a positive volume about its centroid."""
    directed_edges = np.sort(faces.ravel() * np.int64(len(vertices)) + np.roll(faces, 1, axis=1).ravel())
    # Non-manifold edges repeat a direction too, and would mislead the propagation in a mesh that needs none.
    if np.mean(np.diff(directed_edges) == 0) > _MAX_INCONSISTENT_EDGE_FRACTION:
        faces, labels = orient_components(faces)
    else:
        labels = np.zeros(len(faces), int)
    vectors, centroids = compute_area_vectors(vertices, faces), vertices[faces].mean(axis=1)
    offsets = centroids - compute_piece_centres(labels, centroids)[labels]
    is_inverted = np.bincount(labels, np.vecdot(offsets, vectors)) < 0
    return np.where(is_inverted[labels, None], faces[:, ::-1], faces)
