"""Removal of small handles, by cutting the surface along a short loop and capping both sides."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.preparation.distances import compute_max_distance
from shapelearn.preparation.features import MAX_ARTEFACT_VERTICES, ShapeFrame, TopologicalFeature
from shapelearn.preparation.loops import find_shortest_handle_loop
from shapelearn.preparation.repair_options import DEFAULT_REPAIR_OPTIONS, REQUIRED_FEATURE_RATIO, RepairOptions
from shapelearn.preparation.result import PreparedShape, Repair
from shapelearn.shapes import Surface
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.topology import cap_boundaries
from shapelearn.shapes.triangles import compute_area_vectors, swing_corner

MAX_REPAIRED_GIRTH = 0.6
"""The longest loop that is cut, as a fraction of the cube root of the shape's volume."""
MAX_HANDLE_COUNT = 200


def remove_handles(surface: Surface, options: RepairOptions = DEFAULT_REPAIR_OPTIONS) -> PreparedShape[Surface]:
    """Remove small handles, and larger ones if `options` allows. Only the vertices on the cuts move."""
    if options.keeps_topology or not surface.genus:
        return PreparedShape(surface)
    if surface.genus > MAX_HANDLE_COUNT:
        raise InvalidShapeError(f"it has {surface.genus} handles, too many to repair: it is porous or very noisy")
    if surface.is_open:
        return _remove_handles_from_open(surface, options)
    max_girth, original = MAX_REPAIRED_GIRTH * surface.volume ** (1 / 3), surface
    frame = None
    repairs, removed_features = [], []
    # An anatomical handle is cut like any other, so that the search passes on to the next, and is rejoined at the end.
    temporary_cuts: list[tuple[Array, Array, int]] = []
    blocked_vertices: list[int] = []
    while surface.genus:
        is_required = surface.genus + len(temporary_cuts) <= options.target_topology.handle_count
        loop = find_shortest_handle_loop(
            surface, REQUIRED_FEATURE_RATIO * max_girth if is_required else max_girth, blocked_vertices
        )
        is_sealing = loop is None and options.seal_holes and not is_required
        if is_sealing:
            loop = find_shortest_handle_loop(surface, np.inf, blocked_vertices)
        if loop is None:
            break
        frame = frame or ShapeFrame(original.vertices, original.faces)
        hole_loop, feature = _describe_handle(surface, loop, frame, max_girth, blocked_vertices, is_exact=is_sealing)
        if feature and options.is_anatomy(feature):
            first_copy = len(surface.vertices)
            temporary_cuts.append((loop, surface.vertices[loop], first_copy))
            surface, _ = _cut_handle(surface, loop)
            blocked_vertices += [*loop.tolist(), *range(first_copy, len(surface.vertices))]
            continue
        surface, repair = _cut_handle(surface, hole_loop if is_sealing else loop)
        repairs.append(repair)
        if feature:
            removed_features.append(feature)
    return PreparedShape(_undo_cuts(surface, temporary_cuts), tuple(repairs), removed_features=tuple(removed_features))


def describe_handles(surface: Surface) -> list[TopologicalFeature]:
    """Return the handles that `surface` still has."""
    surface = (
        Surface(*cap_boundaries(surface.vertices, surface.faces, *surface.boundary_edges))
        if surface.is_open
        else surface
    )
    max_girth, frame = MAX_REPAIRED_GIRTH * surface.volume ** (1 / 3), ShapeFrame(surface.vertices, surface.faces)
    features = []
    while surface.genus:
        loop = find_shortest_handle_loop(surface, np.inf)
        if loop is None:
            break
        features.append(_describe_handle(surface, loop, frame, max_girth, (), is_exact=False)[1])
        if surface.genus == 1:
            break
        surface, _ = _cut_handle(surface, loop)
    return [feature for feature in features if feature]


def _undo_cuts(surface: Surface, cuts: list[tuple[Array, Array, int]]) -> Surface:
    """Rejoin each cut, given as its loop, the loop's former positions and the index of its first new vertex."""
    if not cuts:
        return surface
    vertices, targets = surface.vertices.copy(), np.arange(len(surface.vertices))
    for loop, positions, first_copy in cuts:
        vertices[loop] = positions
        targets[first_copy : first_copy + len(loop) + 2] = [*loop, -1, -1]
    faces = targets[surface.faces]
    used_indices, faces = np.unique(faces[(faces >= 0).all(axis=1)], return_inverse=True)
    return Surface(vertices[used_indices], faces.reshape(-1, 3))


def _remove_handles_from_open(surface: Surface, options: RepairOptions) -> PreparedShape[Surface]:
    """Remove the handles of an open `surface`, by capping its boundaries temporarily."""
    prepared = remove_handles(
        Surface(*cap_boundaries(surface.vertices, surface.faces, *surface.boundary_edges)), options
    )
    cap_vertices = len(surface.vertices) + np.arange(surface.topology.boundary_count)
    used_indices, faces = np.unique(
        prepared.shape.faces[~np.isin(prepared.shape.faces, cap_vertices).any(axis=1)], return_inverse=True
    )
    return replace(prepared, shape=Surface(prepared.shape.vertices[used_indices], faces.reshape(-1, 3)))


def _describe_handle(
    surface: Surface,
    loop: Array,
    frame: ShapeFrame,
    max_girth: float,
    blocked_vertices: Sequence[int],
    *,
    is_exact: bool,
) -> tuple[Array, TopologicalFeature | None]:
    """Return the loop around the hole of the handle at `loop`, and its feature: None for a sampling artefact."""
    faces, is_bridge = _split_along_loop(surface, loop)
    is_minimal = len(loop) <= MAX_ARTEFACT_VERTICES
    source_count = len(loop) if is_exact and is_bridge else 1 if is_minimal else 3
    crossing = _find_crossing_loop(surface, faces, loop, blocked_vertices, source_count)
    if is_minimal and _compute_girth(surface.vertices[crossing]) < max_girth and not is_exact:
        return loop, None
    hole_loop = crossing if is_bridge else loop
    relative_girth = _compute_girth(surface.vertices[hole_loop]) / max_girth
    return hole_loop, frame.describe_feature(
        "handle", relative_girth, *(surface.vertices[indices] for indices in (loop, crossing))
    )


def _find_crossing_loop(
    surface: Surface, faces: Array, loop: Array, blocked_vertices: Sequence[int], source_count: int
) -> Array:
    """Return the shortest path from one side of the cut in `faces` along `loop` to the same vertex on the other."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import dijkstra

    count, origins = len(surface.vertices), np.r_[np.arange(len(surface.vertices)), loop]
    tails, heads = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    positions = surface.vertices[origins]
    lengths = np.linalg.norm(positions[tails] - positions[heads], axis=1)
    lengths[np.isin(tails, blocked_vertices) | np.isin(heads, blocked_vertices)] += surface.area**0.5 * len(
        surface.vertices
    )
    edges = coo_array((lengths, (tails, heads)), shape=(len(origins),) * 2).tocsr()
    sources = np.arange(source_count) * len(loop) // source_count
    distances, parents = dijkstra(edges, directed=False, indices=loop[sources], return_predecessors=True)
    best = int(distances[:, count + sources].diagonal().argmin())
    path = [count + sources[best]]
    while (parent := parents[best, path[-1]]) != loop[sources[best]]:
        path.append(parent)
    return origins[path]


def _compute_girth(ring: Array) -> float:
    return float(np.linalg.norm(ring - np.roll(ring, 1, axis=0), axis=1).sum())


def _split_along_loop(surface: Surface, loop: Array) -> tuple[Array, bool]:
    """Return the faces with new vertices on the left of `loop`, and whether `loop` encircles a bridge, not a tunnel."""
    left_corners = _find_left_corners(surface, loop)
    faces = surface.faces.copy()
    for copy_index, corners in enumerate(left_corners, len(surface.vertices)):
        faces.ravel()[corners] = copy_index
    ring, adjacent_faces = surface.vertices[loop], surface.faces[[corners[0] // 3 for corners in left_corners]]
    return faces, bool(np.sum(compute_area_vectors(surface.vertices, adjacent_faces) * (ring - ring.mean(axis=0))) > 0)


def _cut_handle(surface: Surface, loop: Array) -> tuple[Surface, Repair]:
    """Return `surface` cut along `loop` with both sides capped, and the record of the repair."""
    vertex_count, loop_size = len(surface.vertices), len(loop)
    left, right = vertex_count + np.arange(loop_size), loop
    faces, is_bridge = _split_along_loop(surface, loop)
    ring = surface.vertices[loop]
    vertices = np.vstack([surface.vertices, ring])
    # Each new boundary is retracted into its side of the cut, so that the two caps do not touch.
    adjacent_faces = faces[np.isin(surface.faces, loop).any(axis=1)]
    boundaries = [
        np.array([_compute_fan_centre(vertex, vertices, adjacent_faces) for vertex in boundary.tolist()])
        for boundary in (left, right)
    ]
    vertices[left], vertices[right] = boundaries
    vertices = np.vstack([vertices, *(boundary.mean(axis=0) for boundary in boundaries)])
    left_cap = np.column_stack([np.roll(left, -1), left, np.full(loop_size, vertex_count + loop_size)])
    right_cap = np.column_stack([right, np.roll(right, -1), np.full(loop_size, vertex_count + loop_size + 1)])
    repaired = Surface(vertices, np.vstack([faces, left_cap, right_cap]))

    girth = _compute_girth(ring)
    moved_points = np.vstack([*boundaries, vertices[-2:]])
    return repaired, Repair(
        f"{'cut a thin bridge' if is_bridge else 'closed a tunnel'} of girth {girth:.3g}",
        max(compute_max_distance(moved_points, surface), compute_max_distance(ring, repaired)),
    )


def _compute_fan_centre(vertex: int, vertices: Array, faces: Array) -> Array:
    return vertices[faces[(faces == vertex).any(axis=1)]].mean(axis=(0, 1))


def _find_left_corners(surface: Surface, loop: Array) -> list[list[int]]:
    """Return, for each vertex of `loop`, its corners from the outgoing edge anticlockwise to the incoming edge."""
    corner_vertices = surface.faces.ravel()
    next_vertices, previous_vertices = (np.roll(surface.faces, shift, axis=1).ravel() for shift in (-1, 1))
    fans = []
    for predecessor, vertex, successor in zip(np.roll(loop, 1), loop, np.roll(loop, -1), strict=True):
        fan = [int(np.argmax((corner_vertices == vertex) & (next_vertices == successor)))]
        while previous_vertices[fan[-1]] != predecessor:
            fan.append(swing_corner(surface.opposite, fan[-1]))
        fans.append(fan)
    return fans
