"""Give corresponded meshes one vertex order. STL stores none, and exporters reorder triangles and corners."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.shapes import Surface
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import has_same_cells
from shapelearn.shapes.coincident_points import merge_coincident_points
from shapelearn.shapes.file_contents import Mesh, MeshWithMetadata, Particles

_MAX_MERGED_FRACTION = 0.05


def get_index_faces(mesh: Mesh) -> Array:
    """Return triangles that are equal in all meshes with the same polygons."""
    index_faces = getattr(mesh, "index_faces", None)
    return mesh.faces if index_faces is None else index_faces


def match_meshes(meshes: Sequence[Mesh], study_mesh: Mesh | None) -> list[Particles | InvalidShapeError]:
    """Return each mesh's vertices in the order of a reference mesh, with the triangles of that reference.

    The reference is `study_mesh` if any mesh matches it, or else the mesh that matches the most others.
    """
    if study_mesh and _count_matches(results := _match_all(meshes, study_mesh)):
        return results
    if not _is_surface(_find_most_common(meshes)):
        meshes = [_weld_seams(mesh) for mesh in meshes]
        if study_mesh and _count_matches(results := _match_all(meshes, study_mesh)):
            return results
    results = _match_all(meshes, _find_most_common(meshes))
    if _count_matches(results) < len(meshes):
        results = max(results, _match_all(meshes, _split_merged_vertices(meshes)), key=_count_matches)
    return results


def _split_merged_vertices(meshes: Sequence[Mesh]) -> Mesh:
    """Return the mesh with the most vertices, with each vertex split that is two vertices in another mesh.

    Reading STL merges the vertices that happen to coincide in one subject.
    """
    reference = max(meshes, key=lambda mesh: len(mesh.vertices))
    max_vertex_count = len(reference.vertices) * (1 + _MAX_MERGED_FRACTION)
    for faces in map(get_index_faces, meshes):
        corners = get_index_faces(reference).ravel()
        if faces.size == corners.size:
            pairs = corners.astype(np.int64) * faces.size + faces.ravel()
            _, first_indices, inverse = np.unique(pairs, return_index=True, return_inverse=True)
            split = Mesh(reference.vertices[corners[first_indices]], inverse.reshape(-1, 3).astype(np.int32))
            # A mesh with other triangles would tear the surface.
            if len(reference.vertices) < len(split.vertices) <= max_vertex_count and _is_surface(split):
                reference = split
    return reference


def _count_matches(results: Sequence[Particles | InvalidShapeError]) -> int:
    return sum(isinstance(result, Particles) for result in results)


def _find_most_common(meshes: Sequence[Mesh]) -> Mesh:
    keys = [(len(mesh.vertices), _hash_triangles(get_index_faces(mesh))) for mesh in meshes]
    return meshes[keys.index(Counter(keys).most_common(1)[0][0])]


def _hash_triangles(faces: Array) -> int:
    """Return a hash that is invariant to the order of the triangles and of their corners."""
    return int((faces.astype(np.uint64) + np.uint64(1)).prod(axis=1).sum())


def _is_surface(mesh: Mesh) -> bool:
    try:
        Surface(mesh.vertices, mesh.faces)
    except InvalidShapeError:
        return False
    return True


def _weld_seams(mesh: Mesh) -> Mesh:
    """Drop unused vertices, and merge the copies that exporters make along texture seams and sharp edges."""
    used_indices = np.unique(get_index_faces(mesh))
    vertices, merged_indices = merge_coincident_points(mesh.vertices[used_indices])
    new_indices = np.zeros(len(mesh.vertices), np.int32)
    new_indices[used_indices] = merged_indices
    return MeshWithMetadata(vertices, new_indices[mesh.faces], index_faces=new_indices[get_index_faces(mesh)])


def _match_all(meshes: Sequence[Mesh], reference: Mesh) -> list[Particles | InvalidShapeError]:
    return [_match_mesh(mesh, reference) for mesh in meshes]


def _match_mesh(mesh: Mesh, reference: Mesh) -> Particles | InvalidShapeError:
    faces, reference_faces, vertex_count = get_index_faces(mesh), get_index_faces(reference), len(reference.vertices)
    if len(mesh.vertices) == vertex_count and (
        has_same_cells(faces, reference_faces)
        or any(_have_same_triangles(candidate, reference_faces) for candidate in (faces, mesh.faces))
    ):
        return Particles(mesh.vertices, reference.faces)
    if faces.shape == reference_faces.shape:
        indices = _map_by_triangle_order(faces, reference_faces, vertex_count)
        if has_same_cells(indices[reference_faces], faces):
            return Particles(mesh.vertices[indices], reference.faces)
    if len(mesh.vertices) != vertex_count:
        return InvalidShapeError(f"it has {len(mesh.vertices)} points, and the others have {vertex_count}")
    return InvalidShapeError("its triangles differ from the others'")


def _have_same_triangles(first: Array, second: Array) -> bool:
    return first.shape == second.shape and np.array_equal(
        np.unique(np.sort(first), axis=0), np.unique(np.sort(second), axis=0)
    )


def _map_by_triangle_order(faces: Array, reference_faces: Array, vertex_count: int) -> Array:
    """Return, for each reference vertex, the vertex of `faces` that belongs to the triangles of the same indices."""
    corners, triangle_indices = reference_faces.ravel(), np.repeat(np.arange(len(faces)), 3)
    incident_triangles = np.zeros(vertex_count, np.intp)
    incident_triangles[corners] = triangle_indices
    candidates = faces[incident_triangles]
    is_absent = (candidates[corners][:, :, None] != faces[triangle_indices][:, None, :]).all(axis=2)
    absence_counts = np.column_stack([np.bincount(corners, column, vertex_count) for column in is_absent.T])
    # On a boundary, a neighbour may belong to the same triangles, but then it belongs to more.
    costs = absence_counts * faces.size + np.bincount(faces.ravel())[candidates]
    return candidates[np.arange(vertex_count), costs.argmin(axis=1)]
