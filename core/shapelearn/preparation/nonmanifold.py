"""Resolution of edges that more than two triangles share, without opening the surface.

The triangles at an edge divide the space around it into wedges. Face sides that bound the same wedge belong to the
same shell, and the outer shell is the surface. Node ``2 * face`` is a face's front side and ``2 * face + 1`` its back.
"""

import numpy as np

from shapelearn.preparation.connectivity import compute_edge_keys, label_components
from shapelearn.preparation.piece_pairs import compute_piece_centres
from shapelearn.shapes.arrays import Array, normalise_vectors
from shapelearn.shapes.file_contents import Mesh
from shapelearn.shapes.triangles import compute_area_vectors

_MAX_MISWOUND_FRACTION = 0.01
_MIDPOINT_OFFSET = 0.02
"""The fraction of the distance to its two opposite vertices by which an inserted midpoint is moved."""


def extract_outer_surface(mesh: Mesh) -> tuple[Mesh, Array] | None:
    """Return a mesh with at most two faces per edge, and the mask of the faces of `mesh` that it retains.

    Internal walls and fins are dropped, and solids that touch along an edge are separated. The result is None
    if self-intersections leave the outside undefined.
    """
    vertices, faces = mesh.vertices, mesh.faces
    corners, edge_ids, is_ascending = _sort_around_edges(vertices, faces)
    successors = _get_cyclic_successors(edge_ids)
    leading_sides = 2 * (corners // 3) + ~is_ascending
    is_shared = successors != np.arange(len(corners))
    shells = label_components(2 * len(faces), leading_sides[is_shared], leading_sides[successors[is_shared]] ^ 1)
    is_outer = _select_outer_shells(vertices, faces, shells)[shells]
    keep_mask = is_outer[::2] != is_outer[1::2]
    if 2 * np.count_nonzero(is_outer[::2] & is_outer[1::2]) > len(faces) or not keep_mask.any():
        return None
    is_retained = keep_mask[corners // 3]
    corners, faces_solid = corners[is_retained], ~is_outer[leading_sides[is_retained]]
    partners = corners[_get_cyclic_successors(edge_ids[is_retained])]
    is_pair = faces_solid & (partners != corners)
    return _split_into_fans(mesh, keep_mask, corners[is_pair], partners[is_pair]), keep_mask


def _get_edge_corners(corners: Array) -> tuple[Array, Array]:
    """Return the corners at the tail and at the head of the edge opposite each of `corners`."""
    first = corners // 3 * 3
    return first + (corners + 1) % 3, first + (corners + 2) % 3


def _get_cyclic_successors(edge_ids: Array) -> Array:
    """Return the index of the next entry with the same value in the sorted `edge_ids`, wrapping around."""
    is_last = np.diff(edge_ids, append=-1) != 0
    return np.where(is_last, np.searchsorted(edge_ids, edge_ids), np.arange(len(edge_ids)) + 1)


def _sort_around_edges(vertices: Array, faces: Array) -> tuple[Array, Array, Array]:
    """Return the corners sorted by opposite edge and by angle around it, their edge IDs and edge directions."""
    _, edge_ids, use_counts = np.unique(compute_edge_keys(faces), return_inverse=True, return_counts=True)
    tails, heads = (faces.ravel()[ends] for ends in _get_edge_corners(np.arange(faces.size)))
    is_ascending = tails < heads
    nonmanifold_corners = np.flatnonzero(use_counts[edge_ids] > 2)
    origins = vertices[np.minimum(tails, heads)[nonmanifold_corners]]
    axes = normalise_vectors(vertices[np.maximum(tails, heads)[nonmanifold_corners]] - origins)
    perpendiculars = normalise_vectors(np.cross(axes, np.eye(3)[abs(axes).argmin(axis=1)]))
    offsets = vertices[faces.ravel()[nonmanifold_corners]] - origins
    angles = np.zeros(faces.size)
    angles[nonmanifold_corners] = np.arctan2(
        np.vecdot(offsets, np.cross(axes, perpendiculars)), np.vecdot(offsets, perpendiculars)
    )
    corners = np.lexsort((angles, edge_ids))

    # Smoothing can fold faces past each other. A consistent winding then overrides the angles: directions alternate.
    is_balanced = 2 * np.bincount(edge_ids, is_ascending) == use_counts
    is_wound = np.count_nonzero(~is_balanced[use_counts == 2]) <= _MAX_MISWOUND_FRACTION * len(use_counts)
    if is_wound and is_balanced[use_counts > 2].mean() > 0.5:
        starts = np.cumsum(use_counts) - use_counts
        directions, sorted_ids = is_ascending[corners], edge_ids[corners]
        repeats = sorted_ids[directions == directions[_get_cyclic_successors(sorted_ids)]]
        for edge_id in np.unique(repeats[is_balanced[repeats]]):
            ring = corners[starts[edge_id] :][: use_counts[edge_id]]
            _alternate_directions(ring, is_ascending, angles)
    return corners, edge_ids[corners], is_ascending[corners]


def _alternate_directions(ring: Array, is_ascending: Array, angles: Array) -> None:
    """Reorder the corners `ring` in place so that their directions alternate, swapping the closest faces first."""
    while True:
        first, second, third, fourth = (np.roll(is_ascending[ring], shift) for shift in (1, 0, -1, -2))
        swappable = np.flatnonzero((first == second) & (second != third) & (third == fourth))
        if not len(swappable):
            break
        index = swappable[((np.roll(angles[ring], -1) - angles[ring]) % (2 * np.pi))[swappable].argmin()]
        pair = np.array([index, index + 1]) % len(ring)
        ring[pair] = ring[pair[::-1]]
    is_like_first = is_ascending[ring] == is_ascending[ring[0]]
    ring[::2], ring[1::2] = ring[is_like_first], ring[~is_like_first]


def _select_outer_shells(vertices: Array, faces: Array, shells: Array) -> Array:
    """Return the mask of the shells that are outermost in their edge-connected component."""
    components = label_components(shells.max() + 1, shells[::2], shells[1::2])
    face_components = components[shells[::2]]
    vectors, centres = compute_area_vectors(vertices, faces), vertices[faces].mean(axis=1)
    centroids = compute_piece_centres(face_components, centres)
    cone_volumes = np.vecdot(centres - centroids[face_components], vectors)
    volumes = np.bincount(shells, np.outer(cone_volumes, [1, -1]).ravel())
    # An open sheet encloses next to no volume, so small shells are ruled out by area first.
    areas, max_areas = np.bincount(shells, np.linalg.norm(vectors, axis=1).repeat(2)), np.zeros(len(centroids))
    np.maximum.at(max_areas, components, areas)
    order = np.lexsort((volumes, 4 * areas >= max_areas[components], components))
    is_outer = np.zeros(len(components), bool)
    is_outer[order[np.diff(components[order], append=-1) != 0]] = True
    return is_outer


def _split_into_fans(mesh: Mesh, keep_mask: Array, corners: Array, partners: Array) -> Mesh:
    """Return the retained faces, joined only across the edges opposite `corners` and `partners`."""
    corner_vertices = mesh.faces.ravel()
    (tails, heads), partner_ends = _get_edge_corners(corners), np.array(_get_edge_corners(partners))
    partner_ends = np.where(
        corner_vertices[tails] == corner_vertices[partner_ends[0]], partner_ends, partner_ends[::-1]
    )
    fans = label_components(len(corner_vertices), np.r_[tails, heads], partner_ends.ravel())
    keys, indices = np.unique(corner_vertices * np.int64(len(fans)) + fans, return_inverse=True)
    vertices, faces = mesh.vertices[keys // len(fans)], indices.reshape(-1, 3)

    # Where both ends of an edge keep a single fan, its face pairs still share it. A midpoint tells them apart.
    _, first_indices = np.unique(compute_edge_keys(faces)[corners], return_index=True)
    midpoints: list[Array] = []
    subdivisions: dict[int, list[list[int]]] = {}
    for index in np.setdiff1d(np.arange(len(corners)), first_indices):
        pair, ends = [corners[index], partners[index]], indices[[tails[index], heads[index]]].tolist()
        midpoint = vertices[ends].mean(axis=0)
        for face in np.array(pair) // 3:
            triangles = subdivisions.setdefault(face, [faces[face].tolist()])
            triangle = next(triangle for triangle in triangles if set(ends) < set(triangle))
            triangles.remove(triangle)
            triangles += [[len(vertices) + len(midpoints) if v == end else v for v in triangle] for end in ends]
        midpoints.append(midpoint + _MIDPOINT_OFFSET * (vertices[indices[pair]].mean(axis=0) - midpoint))
    is_undivided = keep_mask & ~np.isin(np.arange(len(faces)), list(subdivisions))
    return Mesh(np.vstack([vertices, *midpoints]), np.vstack([faces[is_undivided], *subdivisions.values()]))
