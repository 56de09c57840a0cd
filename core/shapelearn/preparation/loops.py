"""The shortest edge loop around a handle or through a tunnel.

Such a loop does not separate the surface. A tree-cotree decomposition (Eppstein 2003) gives each edge a homology
signature, such that the XOR of the signatures along a loop is zero exactly when the loop separates.
"""

from collections.abc import Sequence

import numpy as np

from shapelearn.compute.jit import compile_kernel
from shapelearn.shapes import Surface
from shapelearn.shapes.arrays import Array


def find_shortest_handle_loop(
    surface: Surface, max_length: float, blocked_vertices: Sequence[int] = ()
) -> Array | None:
    """Return the vertices of the shortest non-separating loop, or None if none is shorter than `max_length`.

    The loop avoids `blocked_vertices`.
    """
    # Edge number c is the one that corner c faces, so each edge appears once in each direction.
    tails, heads = (np.roll(surface.faces, shift, axis=1).ravel().astype(np.int64) for shift in (-1, 1))
    opposite = surface.opposite.astype(np.int64)
    outgoing = np.argsort(tails, kind="stable")
    first_outgoing = np.r_[0, np.cumsum(np.bincount(tails))]
    signatures = _compute_edge_signatures(first_outgoing, outgoing, heads, opposite)
    lengths = np.linalg.norm(surface.vertices[heads] - surface.vertices[tails], axis=1)
    lengths[np.isin(heads, blocked_vertices) | np.isin(tails, blocked_vertices)] = np.inf
    # A non-separating loop has an edge with a non-zero signature, so the search need only start from those.
    sources = np.unique(np.minimum(tails, heads)[signatures != 0])
    loop = _find_shortest_loop(
        first_outgoing, heads[outgoing], lengths[outgoing], signatures[outgoing], sources, max_length
    )
    return loop if len(loop) else None


def _compute_edge_signatures(first_outgoing: Array, outgoing: Array, heads: Array, opposite: Array) -> Array:
    edges = np.arange(len(opposite))
    is_unused = np.ones(len(opposite), bool)
    tree = outgoing[_build_spanning_tree(first_outgoing, heads[outgoing], is_unused)]
    is_unused[tree] = is_unused[opposite[tree]] = False
    cotree = _build_spanning_tree(np.arange(0, len(opposite) + 1, 3), opposite // 3, is_unused)
    is_unused[cotree] = is_unused[opposite[cotree]] = False
    generators = edges[is_unused & (edges < opposite)]
    signatures = np.zeros(len(opposite), np.int64)
    # Random 63-bit signatures allow any genus, whereas one bit per generator would limit it.
    random_bits = np.random.default_rng(0).integers(1, 2**63, len(generators))
    signatures[generators] = signatures[opposite[generators]] = random_bits
    _propagate_signatures(signatures, cotree, opposite)
    return signatures


@compile_kernel
def _build_spanning_tree(first_edges: Array, targets: Array, is_usable: Array) -> Array:
    """Return the edges of a breadth-first spanning tree from node 0, in the order of traversal."""
    is_visited = np.zeros(len(first_edges) - 1, np.bool_)
    tree_edges = np.empty(len(is_visited) - 1, np.int64)
    is_visited[0], count = True, 0
    for visit in range(len(is_visited)):
        node = targets[tree_edges[visit - 1]] if visit else 0
        for edge in range(first_edges[node], first_edges[node + 1]):
            if is_usable[edge] and not is_visited[targets[edge]]:
                is_visited[targets[edge]], tree_edges[count] = True, edge
                count += 1
    return tree_edges


@compile_kernel
def _propagate_signatures(signatures: Array, cotree: Array, opposite: Array) -> None:
    """Set the signatures of the `cotree` edges, from the leaves up, so that they cancel around each face."""
    for index in range(len(cotree) - 1, -1, -1):
        edge = cotree[index]
        first = opposite[edge] // 3 * 3
        signatures[edge] = signatures[opposite[edge]] = (
            signatures[first] ^ signatures[first + 1] ^ signatures[first + 2]
        )


@compile_kernel
def _find_shortest_loop(
    first_edges: Array, targets: Array, lengths: Array, signatures: Array, sources: Array, max_length: float
) -> Array:
    """Run Dijkstra's algorithm from each of `sources`, until two paths with different signatures meet."""
    count = len(first_edges) - 1
    distance, path_signatures = np.empty(count), np.empty(count, np.int64)
    parent, frontier, loop = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.int64)
    # Stamped with the source's number, which saves clearing them between searches.
    visit_stamps, final_stamps = np.zeros(count, np.int64), np.zeros(count, np.int64)
    loop_size = 0
    for stamp in range(1, len(sources) + 1):
        source = sources[stamp - 1]
        distance[source], path_signatures[source], visit_stamps[source] = 0.0, 0, stamp
        frontier[0], frontier_size = source, 1
        while frontier_size:
            # The frontier of a small patch is short, so a linear scan is as fast as a heap.
            nearest = 0
            for position in range(frontier_size):
                if distance[frontier[position]] < distance[frontier[nearest]]:
                    nearest = position
            vertex, frontier_size = frontier[nearest], frontier_size - 1
            frontier[nearest], final_stamps[vertex] = frontier[frontier_size], stamp
            if 2 * distance[vertex] >= max_length:
                break
            for edge in range(first_edges[vertex], first_edges[vertex + 1]):
                neighbour, path_length = targets[edge], distance[vertex] + lengths[edge]
                signature = path_signatures[vertex] ^ signatures[edge]
                if final_stamps[neighbour] == stamp:
                    if signature != path_signatures[neighbour] and path_length + distance[neighbour] < max_length:
                        max_length = path_length + distance[neighbour]
                        loop_size = _trace_loop(vertex, neighbour, source, parent, loop)
                elif visit_stamps[neighbour] != stamp or path_length < distance[neighbour]:
                    if visit_stamps[neighbour] != stamp:
                        frontier[frontier_size], visit_stamps[neighbour] = neighbour, stamp
                        frontier_size += 1
                    distance[neighbour], path_signatures[neighbour], parent[neighbour] = path_length, signature, vertex
    return loop[:loop_size]


@compile_kernel
def _trace_loop(left: int, right: int, source: int, parent: Array, loop: Array) -> int:
    """Write the tree's path from `left` to `right` into `loop`, and return its size."""
    depth = 0
    loop[0] = left
    while loop[depth] != source:
        loop[depth + 1] = parent[loop[depth]]
        depth += 1
    ancestor, steps = right, 0
    while True:
        for position in range(depth + 1):
            if loop[position] == ancestor:
                for step in range(steps):
                    loop[position + steps - step], right = right, parent[right]
                return position + steps + 1
        ancestor, steps = parent[ancestor], steps + 1
