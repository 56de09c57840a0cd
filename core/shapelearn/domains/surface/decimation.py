"""Decimation of a surface by edge collapses, into a hierarchy of layers that can be refined one at a time."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from shapelearn.compute.jit import compile_inline, compile_kernel
from shapelearn.compute.vectors import compute_squared_distance, cross, dot, get_row, subtract_vectors
from shapelearn.shapes import Surface
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.topology import cap_boundaries, find_boundary_neighbours
from shapelearn.shapes.triangles import build_vertex_rings, compute_area_vectors, get_face_vertices

NOT_MERGED = -1
_INTERIOR, _BOUNDARY, _CAP = 0, 1, 2
_BOUNDARY_MASS = 3.0
"""The factor on a boundary vertex's mass. It has only half a ring of faces, and its loop needs enough vertices."""


@dataclass(frozen=True)
class MeshLayer:
    """One mesh of the hierarchy. The vertices that the next coarser layer removes are an independent set."""

    vertices: Array
    faces: Array
    areas: Array
    """The area of the original surface that each face represents."""
    ring_starts: Array
    rings: Array
    boundary_links: Array
    """Each vertex's two neighbours along its boundary loop (vertices, 2), or -1 for an interior vertex."""
    merged_into: Array
    """For each vertex, the neighbour that it collapses into in the next layer, or `NOT_MERGED`."""


def build_mesh_hierarchy(surface: Surface, area: float = 4 * np.pi) -> list[MeshLayer]:
    """Return the layers of `surface` scaled to `area`, finest first.

    No interior edge may join two vertices of the same boundary loop.
    """
    # Capping the boundaries closes the surface, so that one link condition preserves the topology everywhere.
    vertices = (surface.vertices - surface.vertices[0]) * np.sqrt(area / surface.area)
    vertices, faces = cap_boundaries(vertices, surface.faces.copy(), *surface.boundary_edges)
    cap_count, roles = len(vertices) - len(surface.vertices), np.full(len(vertices), _INTERIOR, np.int8)
    roles[surface.boundary_edges[0]], roles[len(surface.vertices) :] = _BOUNDARY, _CAP
    areas = np.linalg.norm(compute_area_vectors(vertices, faces), axis=1)
    areas[len(surface.faces) :] = 0
    layers = []
    while True:
        ring_starts, rings = build_vertex_rings(faces, len(vertices))
        masses = _compute_masses(roles, faces, areas)
        # Rounded so that a change of pose or units cannot reorder equal masses.
        # As int16 they are sorted by NumPy's radix sort.
        order = np.rint(1000 * np.log(masses).clip(-32, 32)).astype(np.int16).argsort(kind="stable")
        light_count = int(np.count_nonzero(masses < 1.5 * masses.sum() / len(masses)))
        merged_into = _select_merges(vertices, roles, ring_starts, rings, order, light_count)
        if cap_count:
            vertex_count, uncapped_mask = len(vertices) - cap_count, (roles[faces] != _CAP).all(axis=1)
            links = (
                *build_vertex_rings(faces[uncapped_mask], vertex_count),
                find_boundary_neighbours(faces[uncapped_mask], vertex_count),
            )
            layers.append(
                MeshLayer(
                    vertices[:vertex_count],
                    faces[uncapped_mask],
                    areas[uncapped_mask],
                    *links,
                    merged_into[:vertex_count],
                )
            )
        else:
            no_boundary_links = np.full((len(vertices), 2), -1, np.int32)
            layers.append(MeshLayer(vertices, faces, areas, ring_starts, rings, no_boundary_links, merged_into))
        keep_mask = merged_into == NOT_MERGED
        if keep_mask.all():
            return layers
        faces, areas = _apply_merges(vertices, roles, faces, areas, ring_starts, rings, merged_into)
        new_indices = keep_mask.cumsum(dtype=np.int32) - 1
        vertices, roles, faces = vertices.compress(keep_mask, axis=0), roles[keep_mask], new_indices.take(faces)


@compile_kernel
def _compute_masses(roles: Array, faces: Array, areas: Array) -> Array:
    masses = np.full(len(roles), 1e-30)
    for face in range(len(faces)):
        for vertex in get_face_vertices(faces, face):
            masses[vertex] += areas[face] * (_BOUNDARY_MASS if roles[vertex] == _BOUNDARY else 1.0)
    return masses


@compile_kernel
def _select_merges(
    vertices: Array, roles: Array, ring_starts: Array, rings: Array, order: Array, light_count: int
) -> Array:
    """Select merges for the first `light_count` vertices of `order`, and for later vertices only if none merged."""
    merged_into = np.full(len(vertices), NOT_MERGED, np.int32)
    locked = np.zeros(len(vertices), np.bool_)
    stamps = np.zeros(len(vertices), np.int64)
    stamp, remaining_count = 0, len(vertices)
    for rank in range(len(order)):
        vertex = order[rank]
        if remaining_count == 4 or (rank >= light_count and remaining_count < len(vertices)):
            break
        if locked[vertex] or roles[vertex] == _CAP:
            continue
        min_cost = np.inf
        for candidate in range(ring_starts[vertex], ring_starts[vertex + 1]):
            target, cost = rings[candidate, 0], 0.0
            if not _can_merge(roles, rings, candidate, vertex):
                continue
            for other in range(ring_starts[vertex], ring_starts[vertex + 1]):
                cost += compute_squared_distance(get_row(vertices, target), get_row(vertices, rings[other, 0]))
            if cost < min_cost * 0.999:
                stamp += 1
                if _count_shared_neighbours(ring_starts, rings, merged_into, vertex, target, stamps, stamp) == 2:
                    min_cost, merged_into[vertex] = cost, target
        if merged_into[vertex] != NOT_MERGED:
            remaining_count -= 1
            for other in range(ring_starts[vertex], ring_starts[vertex + 1]):
                locked[rings[other, 0]] = True
    return merged_into


@compile_inline
def _can_merge(roles: Array, rings: Array, entry: int, vertex: int) -> bool:
    """Return whether a merge is allowed: an interior vertex into another, or a boundary vertex along its boundary."""
    if roles[vertex] == _INTERIOR:
        return bool(roles[rings[entry, 0]] == _INTERIOR)
    return bool(roles[rings[entry, 1]] == _CAP)


@compile_inline
def _count_shared_neighbours(
    ring_starts: Array, rings: Array, merged_into: Array, vertex: int, target: int, stamps: Array, stamp: int
) -> int:
    """Count the common neighbours after the merges selected so far. A merge preserves the topology if there are 2."""
    for entry in range(ring_starts[target], ring_starts[target + 1]):
        neighbour = rings[entry, 0]
        if neighbour == vertex:
            continue
        if merged_into[neighbour] == target:
            for inherited in range(ring_starts[neighbour], ring_starts[neighbour + 1]):
                stamps[rings[inherited, 0]] = stamp
        else:
            stamps[neighbour if merged_into[neighbour] == NOT_MERGED else merged_into[neighbour]] = stamp
    shared_count = 0
    for entry in range(ring_starts[vertex], ring_starts[vertex + 1]):
        shared_count += rings[entry, 0] != target and stamps[rings[entry, 0]] == stamp
    return shared_count


@compile_kernel
def _apply_merges(
    vertices: Array, roles: Array, faces: Array, areas: Array, ring_starts: Array, rings: Array, merged_into: Array
) -> tuple[Array, Array]:
    """Return the faces and areas after the merges. Each ring keeps its total area, so thin branches keep theirs."""
    faces, areas = faces.copy(), areas.copy()
    for vertex in range(len(vertices)):
        target = merged_into[vertex]
        if target == NOT_MERGED:
            continue
        old_area, new_area = 0.0, 0.0
        for entry in range(ring_starts[vertex], ring_starts[vertex + 1]):
            b, c, corner = rings[entry, 0], rings[entry, 1], rings[entry, 2]
            old_area += areas[corner // 3]
            faces[corner // 3, corner % 3] = target
            if b == target or c == target:
                areas[corner // 3] = -1
                continue
            if roles[b] == _CAP or roles[c] == _CAP:
                continue
            to_b, to_c = (
                subtract_vectors(get_row(vertices, b), get_row(vertices, target)),
                subtract_vectors(get_row(vertices, c), get_row(vertices, target)),
            )
            normal = cross(to_b, to_c)
            areas[corner // 3] = sqrt(dot(normal, normal)) + 0.05 * (dot(to_b, to_b) + dot(to_c, to_c)) + 1e-30
            new_area += areas[corner // 3]
        for entry in range(ring_starts[vertex], ring_starts[vertex + 1]):
            if areas[rings[entry, 2] // 3] >= 0:
                areas[rings[entry, 2] // 3] *= old_area / new_area
    face_count = 0
    for face in range(len(faces)):
        if areas[face] >= 0:
            areas[face_count] = areas[face]
            for k in range(3):
                faces[face_count, k] = faces[face, k]
            face_count += 1
    return faces[:face_count], areas[:face_count]
