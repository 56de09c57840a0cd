"""Each sample's features as a function of its two parameters, valid while it stays in one face.

Few samples leave their face in one step. The others need no point location, and their interpolation is vectorised.

A shape's patches are an array (`PATCH_ROW_COUNT`, points). The first nine rows are three linear forms in (1, u, v),
where u and v are the parameters: the unnormalised weights of the second and third corners, and the sum of all three
weights. Each feature then has three rows: its value at the first corner, and the differences to the other two.
"""

import numpy as np

from shapelearn.compute.jit import compile_inline, compile_kernel
from shapelearn.compute.vectors import add_scaled, dot, get_row, set_row
from shapelearn.domains.surface.atlas import Atlas, compute_edge_normals, find_start_faces, walk_to_faces
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.triangles import get_face_vertices

_SECOND, _THIRD, _TOTAL, _FEATURES = 0, 3, 6, 9
_CHANNEL_COUNT = 6
PATCH_ROW_COUNT = _FEATURES + 3 * _CHANNEL_COUNT


@compile_inline
def _evaluate_linear_form(patches: Array, first_row: int, parameters: Array, point: int) -> float:
    u, v = parameters[2 * point], parameters[2 * point + 1]
    return patches[first_row, point] + patches[first_row + 1, point] * u + patches[first_row + 2, point] * v


@compile_inline
def _compute_weights(patches: Array, parameters: Array, weights: Array) -> None:
    """Fill `weights` (3, points) with the weights of the second and third corners, and the normalising factor."""
    for point in range(weights.shape[1]):
        inverse = np.float32(1) / _evaluate_linear_form(patches, _TOTAL, parameters, point)
        weights[0, point] = _evaluate_linear_form(patches, _SECOND, parameters, point) * inverse
        weights[1, point] = _evaluate_linear_form(patches, _THIRD, parameters, point) * inverse
        weights[2, point] = inverse


@compile_kernel
def update_patches(
    atlas: Atlas,
    shape_index: int,
    origins: Array,
    frames: Array,
    coords: Array,
    faces: Array,
    stale_indices: Array,
    patches: Array,
) -> None:
    """Update `faces` and `patches` for the samples `stale_indices`. A face of -1 means not yet located."""
    targets, face_indices = np.empty((len(stale_indices), 3)), np.empty(len(stale_indices), np.int32)
    for index in range(len(stale_indices)):
        set_row(targets, index, get_row(coords, stale_indices[index]))
        face_indices[index] = faces[stale_indices[index]]
    if faces[0] < 0:
        find_start_faces(atlas.periods, atlas.grid[shape_index], targets, face_indices)
    walk_to_faces(atlas.periods, atlas.domain_coords, atlas.faces, atlas.neighbours, targets, face_indices)
    for index in range(len(stale_indices)):
        point, face = stale_indices[index], np.uint32(face_indices[index])
        faces[point] = face
        a, b, c = compute_edge_normals(atlas.periods, atlas.domain_coords, atlas.faces, face, get_row(targets, index))
        normal_sum = add_scaled(add_scaled(a, b, 1.0), c, 1.0)
        for term in range(3):
            vector = get_row(frames, 2 * point + term - 1) if term else get_row(origins, point)
            patches[_SECOND + term, point] = dot(vector, b)
            patches[_THIRD + term, point] = dot(vector, c)
            patches[_TOTAL + term, point] = dot(vector, normal_sum)
        i, j, k = get_face_vertices(atlas.faces, face)
        for channel in range(_CHANNEL_COUNT):
            first_row, base = _FEATURES + 3 * channel, atlas.features[i, channel]
            patches[first_row, point] = base
            patches[first_row + 1, point] = atlas.features[j, channel] - base
            patches[first_row + 2, point] = atlas.features[k, channel] - base


@compile_inline
def find_stale_samples(patches: Array, parameters: Array, weights: Array, stale_indices: Array) -> int:
    """Fill `stale_indices` with the samples that have left their patch or have none, and return their count."""
    _compute_weights(patches, parameters, weights)
    stale_count = 0
    for point in range(len(stale_indices)):
        weight_b, weight_c = weights[0, point], weights[1, point]
        stale_indices[stale_count] = point
        stale_count += not ((weight_b >= 0) & (weight_c >= 0) & (weight_b + weight_c <= 1) & (weights[2, point] > 0))
    return stale_count


@compile_inline
def interpolate_features(patches: Array, parameters: Array, weights: Array, features: Array) -> None:
    _compute_weights(patches, parameters, weights)
    for channel in range(_CHANNEL_COUNT):
        first_row = _FEATURES + 3 * channel
        for point in range(features.shape[1]):
            features[channel, point] = (
                patches[first_row, point]
                + weights[0, point] * patches[first_row + 1, point]
                + weights[1, point] * patches[first_row + 2, point]
            )


@compile_kernel
def add_parameter_gradient(
    start: int, stop: int, patches: Array, parameters: Array, feature_gradient: Array, gradient: Array
) -> None:
    """Add the gradient with respect to `parameters`, which must be the last ones sampled, to `gradient`."""
    point_count = feature_gradient.shape[2]
    weights, weight_gradient = (
        np.empty((3, point_count), parameters.dtype),
        np.empty((2, point_count), parameters.dtype),
    )
    for shape_index in range(start, stop):
        shape_patches, shape_gradient = patches[shape_index], feature_gradient[shape_index]
        _compute_weights(shape_patches, parameters[shape_index], weights)
        for corner in range(2):
            for point in range(point_count):
                total = np.float32(0)
                for channel in range(_CHANNEL_COUNT):
                    total += shape_gradient[channel, point] * shape_patches[_FEATURES + 3 * channel + 1 + corner, point]
                weight_gradient[corner, point] = total * weights[2, point]
        for point in range(point_count):
            gradient_b, gradient_c = weight_gradient[0, point], weight_gradient[1, point]
            total_gradient = -gradient_b * weights[0, point] - gradient_c * weights[1, point]
            for axis in range(2):
                gradient[shape_index, 2 * point + axis] += (
                    gradient_b * shape_patches[_SECOND + 1 + axis, point]
                    + gradient_c * shape_patches[_THIRD + 1 + axis, point]
                    + total_gradient * shape_patches[_TOTAL + 1 + axis, point]
                )
