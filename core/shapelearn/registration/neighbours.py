"""Nearest neighbours among points with normals, by a k-d tree whose boxes are refitted as the points move."""

import numpy as np

from shapelearn.compute.jit import compile_inline, compile_kernel
from shapelearn.shapes.arrays import Array

_LEAF_SIZE, _CHANNEL_COUNT = 16, 6
_PADDING = 1e6


def sort_spatially(points: Array) -> Array:
    """Return the order of `points` (count, 3) in which each subtree of the search is a contiguous range."""
    order, size = np.arange(len(points)), _LEAF_SIZE << max(int(np.ceil(np.log2(len(points) / _LEAF_SIZE))), 0)
    while size > _LEAF_SIZE:
        starts, blocks, ordered = np.arange(0, len(points), size), np.arange(len(points)) // size, points[order]
        minima = np.minimum.reduceat(ordered, starts)
        extents = np.maximum.reduceat(ordered, starts) - minima
        axes = extents.argmax(axis=1)[blocks]
        fractions = (ordered[np.arange(len(points)), axes] - minima[blocks, axes]) / (2 * extents[blocks, axes] + 1e-30)
        order, size = order[np.argsort(blocks + fractions, kind="stable")], size // 2
    return order


class NeighbourTree:
    """A tree over `features` (count, 6), which must be in the order that `sort_spatially` gives."""

    def __init__(self, features: Array) -> None:
        leaf_count = 1 << max(int(np.ceil(np.log2(len(features) / _LEAF_SIZE))), 0)
        self._leaves = np.full((leaf_count, _CHANNEL_COUNT, _LEAF_SIZE), _PADDING, np.float32)
        self._boxes = np.full((2 * leaf_count, 2, _CHANNEL_COUNT), _PADDING, np.float32)
        self._boxes[:, 1] = -_PADDING
        _fill_tree(np.ascontiguousarray(features, np.float32), self._leaves, self._boxes)

    def update_nearest(self, queries: Array, indices: Array) -> Array:
        """Replace `indices`, the previous matches, by the nearest to `queries`. Return the squared distances."""
        squared_distances = np.empty(len(queries), np.float32)
        _search_tree(self._leaves, self._boxes, np.ascontiguousarray(queries, np.float32), indices, squared_distances)
        return squared_distances


@compile_kernel
def _fill_tree(features: Array, leaves: Array, boxes: Array) -> None:
    for index in range(len(features)):
        leaf = index // _LEAF_SIZE
        for channel in range(_CHANNEL_COUNT):
            value, node = features[index, channel], len(leaves) + leaf
            leaves[leaf, channel, index % _LEAF_SIZE] = value
            boxes[node, 0, channel] = min(boxes[node, 0, channel], value)
            boxes[node, 1, channel] = max(boxes[node, 1, channel], value)
    for node in range(len(leaves) - 1, 0, -1):
        for channel in range(_CHANNEL_COUNT):
            boxes[node, 0, channel] = min(boxes[2 * node, 0, channel], boxes[2 * node + 1, 0, channel])
            boxes[node, 1, channel] = max(boxes[2 * node, 1, channel], boxes[2 * node + 1, 1, channel])


@compile_inline
def _compute_box_distance(boxes: Array, node: int, queries: Array, query: int) -> np.float32:
    total = np.float32(0)
    for channel in range(_CHANNEL_COUNT):
        value = queries[query, channel]
        excess = max(max(boxes[node, 0, channel] - value, value - boxes[node, 1, channel]), np.float32(0))
        total += excess * excess
    return total


@compile_kernel
def _search_tree(leaves: Array, boxes: Array, queries: Array, indices: Array, squared_distances: Array) -> None:
    """Search outwards from the leaf of each previous match, which is usually still the nearest."""
    stack, distances = np.empty(64, np.int64), np.empty(_LEAF_SIZE, np.float32)
    for query in range(len(queries)):
        best, node = np.float32(np.inf), len(leaves) + indices[query] // _LEAF_SIZE
        stack[0], depth, ancestor = node, 1, node
        while depth or ancestor > 1:
            if depth:
                depth -= 1
                node = stack[depth]
            else:
                node, ancestor = ancestor ^ 1, ancestor // 2
            if _compute_box_distance(boxes, node, queries, query) >= best:
                continue
            if node < len(leaves):
                stack[depth], stack[depth + 1] = 2 * node, 2 * node + 1
                depth += 2
                continue
            leaf = node - len(leaves)
            for slot in range(_LEAF_SIZE):
                total = np.float32(0)
                for channel in range(_CHANNEL_COUNT):
                    difference = leaves[leaf, channel, slot] - queries[query, channel]
                    total += difference * difference
                distances[slot] = total
            for slot in range(_LEAF_SIZE):
                if distances[slot] < best:
                    best, indices[query] = distances[slot], leaf * _LEAF_SIZE + slot
        squared_distances[query] = best
