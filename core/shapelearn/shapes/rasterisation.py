"""Software rasterisation of triangle meshes, for thumbnails that need no OpenGL context."""

import numpy as np

from shapelearn.compute.jit import compile_kernel
from shapelearn.shapes.arrays import Array


@compile_kernel
def rasterise_triangles(points: Array, faces: Array, intensities: Array, size: int) -> Array:
    """Return an image (size, size) of the triangles `faces` (face_count, 3), with 0 as its background.

    `points` (point_count, 3) are the column, row and depth of each vertex; the largest depth is in front.
    `intensities` (point_count,) are interpolated linearly over each triangle.
    """
    image, depths = np.zeros((size, size)), np.full((size, size), -np.inf)
    for face_index in range(len(faces)):
        a, b, c = faces[face_index, 0], faces[face_index, 1], faces[face_index, 2]
        ax, ay, bx, by, cx, cy = points[a, 0], points[a, 1], points[b, 0], points[b, 1], points[c, 0], points[c, 1]
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        for y in range(max(int(min(ay, by, cy)), 0), min(int(max(ay, by, cy)) + 1, size)):
            for x in range(max(int(min(ax, bx, cx)), 0), min(int(max(ax, bx, cx)) + 1, size)):
                weight_b = ((x - ax) * (cy - ay) - (y - ay) * (cx - ax)) / area
                weight_c = ((bx - ax) * (y - ay) - (by - ay) * (x - ax)) / area
                weight_a = 1 - weight_b - weight_c
                depth = weight_a * points[a, 2] + weight_b * points[b, 2] + weight_c * points[c, 2]
                if weight_a >= 0 and weight_b >= 0 and weight_c >= 0 and depth > depths[y, x]:
                    depths[y, x] = depth
                    image[y, x] = weight_a * intensities[a] + weight_b * intensities[b] + weight_c * intensities[c]
    return image
