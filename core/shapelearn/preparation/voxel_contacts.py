"""Voxels that touch only at an edge or a corner, which marching cubes would leave unconnected."""

from itertools import permutations, product

import numpy as np
from scipy import ndimage

from shapelearn.compute.jit import compile_kernel
from shapelearn.shapes.arrays import Array

_DIAGONALS = np.array([step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0) and step.count(0) < 2])
_ROUTES = np.array([[np.cumsum(order, axis=0)[:2] for order in permutations(np.diag(step))] for step in _DIAGONALS])
"""For each diagonal, the 6 face-connected routes along it, as the offsets (2, 3) of their intermediate voxels."""
_WINDOW_RADIUS = 3
"""A contact needs no bridge if its voxels are face-connected within this many voxels of it."""


def bridge_diagonal_contacts(mask: Array) -> Array:
    """Return a copy of `mask` with voxels added to make its contacts face-connected. Its border must be empty."""
    bridged = np.array(mask, bool, order="C")
    voxels, strides = bridged.ravel(), np.array([mask.shape[1] * mask.shape[2], mask.shape[2], 1])
    routes = _ROUTES @ strides
    for start, direction in _find_contacts(voxels, _DIAGONALS @ strides, routes):
        if not _is_locally_connected(bridged, np.array(np.unravel_index(start, mask.shape)), _DIAGONALS[direction]):
            candidates = start + routes[direction]
            voxels[candidates[voxels[candidates].sum(axis=1).argmax()]] = True
    return bridged


@compile_kernel
def _find_contacts(voxels: Array, offsets: Array, routes: Array) -> list[tuple[int, int]]:
    """Return the flat index and the direction of each pair of diagonal neighbours with no filled route between them."""
    contacts = []
    for start in range(len(voxels)):
        for direction in range(len(offsets) if voxels[start] else 0):
            if voxels[start + offsets[direction]]:
                for route in range(routes.shape[1]):
                    if voxels[start + routes[direction, route, 0]] and voxels[start + routes[direction, route, 1]]:
                        break
                else:
                    contacts.append((start, direction))
    return contacts


def _is_locally_connected(mask: Array, index: Array, step: Array) -> bool:
    low = np.maximum(index - _WINDOW_RADIUS, 0)
    components, _ = ndimage.label(mask[tuple(map(slice, low, index + _WINDOW_RADIUS + 1, strict=True))])
    return bool(components[tuple(index - low)] == components[tuple(index + step - low)])
