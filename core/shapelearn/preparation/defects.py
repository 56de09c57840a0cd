"""Gross geometric defects of a single outline or surface.

Each `detect_` function returns a description of the defect, or None. The loader decides from the cohort whether
that is an error in the shape or a feature of the anatomy.
"""

import numpy as np
import scipy

from shapelearn.compute.jit import compile_kernel
from shapelearn.shapes import Curve, Shape, Surface
from shapelearn.shapes.arrays import Array, compute_box_diagonal, normalise_vectors
from shapelearn.shapes.farthest_point import sample_farthest_points

_MIN_JUMP_FRACTION = 0.2
"""The minimum length of a jump, as a fraction of the bounding-box diagonal."""
_MIN_JUMP_STEP_RATIO = 8
"""A jump is at least this many times the median step."""
_MIN_LOOP_FRACTION = 0.3
"""On an open curve, overlapping lobes cannot be told from a twist, so only a large loop counts."""
_MIN_INVERTED_FRACTION = 0.05
"""The minimum inverted fraction of the area or volume."""
_MIN_SPIKE_FRACTION = 0.25
_MIN_PROTRUSION_FRACTION = 0.12
_MAX_PROTRUSION_WIDTH = 0.35
"""The largest distance from the protrusion's axis, as a fraction of its length."""
_TIP_COUNT = 1000
_CROSSING_SAMPLE_COUNT = 128
_GRID_SIZE = 24


def is_scrambled(trace: Curve) -> bool:
    """Return whether the points zigzag across the outline, as they do when sorted by a coordinate or shuffled."""
    steps, lengths = np.diff(trace.path, axis=0), np.diff(trace.arc_lengths)
    is_reversal = (steps[1:] * steps[:-1]).sum(axis=1) < 0
    is_at_reversal = np.r_[is_reversal, False] | np.r_[False, is_reversal]
    if trace.length < 4 * compute_box_diagonal(trace.points) or lengths[is_at_reversal].sum() < trace.length / 2:
        return False
    # Points in order are at most twice as long as their minimum spanning tree, even if they are a star's corners.
    return trace.length > 2.5 * _compute_spanning_tree_length(trace.points)


def _compute_spanning_tree_length(points: Array) -> float:
    # QJ joggles collinear and repeated points.
    triangles = scipy.spatial.Delaunay(points - points.mean(axis=0), qhull_options="QJ").simplices
    tails, heads = np.unique(np.sort([triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()], axis=0), axis=1)
    # csgraph takes a weight of zero for a missing edge.
    lengths = np.linalg.norm(points[tails] - points[heads], axis=1) + 1e-9 * compute_box_diagonal(points)
    graph = scipy.sparse.coo_array((lengths, (tails, heads)), shape=(len(points), len(points)))
    return float(scipy.sparse.csgraph.minimum_spanning_tree(graph).sum())


def detect_jump(curve: Curve) -> str | None:
    """Detect long steps whose ends adjoin those of other long steps: a spike, or runs of points in the wrong order."""
    lengths, extent = np.diff(curve.arc_lengths), compute_box_diagonal(curve.points)
    if lengths.max() < _MIN_JUMP_FRACTION * extent:
        return None
    median_step = np.median(lengths)
    jumps = np.flatnonzero(lengths > max(_MIN_JUMP_FRACTION * extent, _MIN_JUMP_STEP_RATIO * median_step))
    if not len(jumps):
        return None
    curve_ends = [] if curve.closed else [0, len(curve.points) - 1]
    ends = np.unique(np.r_[jumps, jumps + 1, curve_ends].astype(int) % len(curve.points))
    distances = scipy.spatial.distance.pdist(curve.points[ends])
    path_lengths = scipy.spatial.distance.pdist(curve.arc_lengths[ends, None])
    if curve.closed:
        path_lengths = np.minimum(path_lengths, curve.length - path_lengths)
    has_shortcut = ((distances < 4 * median_step) & (path_lengths > _MIN_JUMP_FRACTION * extent)).any()
    # The first or last point of an open curve is a spike if its single step is long.
    has_stray_end = not curve.closed and max(lengths[0], lengths[-1]) > max(extent / 2, 20 * median_step)
    if not (has_shortcut or has_stray_end):
        return None
    longest = int(lengths.argmax())
    is_spike = has_stray_end or (len(jumps) == 2 and np.ptp(jumps) in (1, len(lengths) - 1))
    return (
        f"{'it has a spike' if is_spike else 'its points are out of order'}: the step after point {longest + 1} is "
        f"{lengths[longest]:.3g} long, and the median step is {median_step:.3g}"
    )


def detect_curve_crossing(curve: Curve) -> str | None:
    """Detect a gross self-intersection. Lobes that merely overlap, as on a flattened leaf, are not one."""
    points = curve.interpolate_points(np.linspace(0, 1, _CROSSING_SAMPLE_COUNT + 1))
    points = points - points.mean(axis=0)
    if curve.closed:
        fraction, limit = _compute_inverted_area_fraction(points), _MIN_INVERTED_FRACTION
    else:
        # The area of the ellipse with the same covariance approximates that of an open curve.
        area = 2 * np.pi * np.sqrt(max(np.linalg.det(points.T @ points / len(points)), 0))
        fraction, limit = _compute_largest_loop_area(points) / (area + 1e-4 * curve.length**2), _MIN_LOOP_FRACTION
    return f"it crosses itself, in a loop of {min(fraction, 1):.0%} of its area" if fraction > limit else None


def _compute_inverted_area_fraction(path: Array) -> float:
    """Return the fraction of the enclosed area about which the closed `path` winds the rarer way, by scan lines."""
    (tail_x, tail_y), (head_x, head_y) = path[:-1].T, path[1:].T
    heights = np.linspace(tail_y.min(), tail_y.max(), _GRID_SIZE + 2)[1:-1, None]
    directions = (tail_y <= heights).astype(int) - (head_y <= heights)
    slopes = (head_x - tail_x) / np.where(head_y == tail_y, 1, head_y - tail_y)
    crossings = np.where(directions != 0, tail_x + slopes * (heights - tail_y), tail_x.max())
    winding_numbers = np.take_along_axis(directions, crossings.argsort(axis=1), axis=1).cumsum(axis=1)[:, :-1]
    widths = np.diff(np.sort(crossings, axis=1), axis=1)
    areas = widths[winding_numbers > 0].sum(), widths[winding_numbers < 0].sum()
    return float(min(areas) / (sum(areas) + 1e-300))


@compile_kernel
def _compute_largest_loop_area(points: Array) -> float:
    """Return the largest area that the polyline encloses between two segments that cross."""
    largest = 0.0
    for i in range(len(points) - 1):
        ux, uy = points[i + 1, 0] - points[i, 0], points[i + 1, 1] - points[i, 1]
        swept = 0.0
        for j in range(i + 1, len(points) - 1):
            vx, vy = points[j + 1, 0] - points[j, 0], points[j + 1, 1] - points[j, 1]
            wx, wy = points[j, 0] - points[i, 0], points[j, 1] - points[i, 1]
            determinant = ux * vy - uy * vx
            s, t = (wx * vy - wy * vx) / determinant, (wx * uy - wy * ux) / determinant
            if j > i + 1 and determinant != 0 and 0 <= s < 1 and 0 <= t < 1:
                closing = points[j, 0] * points[i + 1, 1] - points[j, 1] * points[i + 1, 0]
                largest = max(largest, abs(swept + closing) / 2)
            swept += points[j, 0] * points[j + 1, 1] - points[j, 1] * points[j + 1, 0]
    return largest


def detect_vertex_spike(surface: Surface) -> str | None:
    """Detect a vertex that lies far from all its neighbours, which lie close to each other."""
    vertex, height = _find_tallest_spike(surface.points, surface.cells)
    if height < _MIN_SPIKE_FRACTION * compute_box_diagonal(surface.points):
        return None
    position = ", ".join(f"{coordinate:.4g}" for coordinate in surface.points[vertex])
    return f"it has a spike: the vertex at ({position}) lies {height:.3g} from its neighbours"


@compile_kernel
def _find_tallest_spike(vertices: Array, faces: Array) -> tuple[int, float]:
    shortest_edges, longest_opposite_edges = np.full(len(vertices), np.inf), np.zeros(len(vertices))
    for face in faces:
        for corner in range(3):
            tail, head, opposite = face[corner], face[(corner + 1) % 3], face[(corner + 2) % 3]
            squared_length = 0.0
            for axis in range(3):
                squared_length += (vertices[tail, axis] - vertices[head, axis]) ** 2
            shortest_edges[tail] = min(shortest_edges[tail], squared_length)
            longest_opposite_edges[opposite] = max(longest_opposite_edges[opposite], squared_length)
    tallest, squared_height = 0, 0.0
    for vertex in range(len(vertices)):
        if max(squared_height, 9 * longest_opposite_edges[vertex]) < shortest_edges[vertex] < np.inf:
            tallest, squared_height = vertex, shortest_edges[vertex]
    return tallest, squared_height**0.5


def has_thin_protrusion(shape: Shape) -> bool:
    """Return whether some point is the tip of a narrow cone, however densely that is sampled."""
    points = np.vstack([shape.points, shape.points[shape.cells].mean(axis=1)])
    radius = _MIN_PROTRUSION_FRACTION * compute_box_diagonal(points)
    tree, tips = scipy.spatial.KDTree(points), points[sample_farthest_points(points, min(_TIP_COUNT, len(points)))]
    if isinstance(shape, Curve) and not shape.closed:
        tips = tips[scipy.spatial.distance.cdist(tips, shape.points[[0, -1]]).min(axis=1) > radius]
    for tip in tips:
        offsets = points[tree.query_ball_point(tip, radius)] - tip
        axis = normalise_vectors(offsets.mean(axis=0))
        heights = offsets @ axis
        width = np.linalg.norm(offsets - np.outer(heights, axis), axis=1).max()
        if width < _MAX_PROTRUSION_WIDTH * radius and -radius / 4 < heights.min() and radius / 2 < heights.max():
            return True
    return False


def detect_surface_crossing(surface: Surface) -> str | None:
    """Detect a closed surface that encloses much of its volume twice, or inside out."""
    if surface.is_open:
        return None
    offsets = surface.points - surface.points.min(axis=0)
    # The irrational offset keeps the rays off the edges of a mesh that was made on a grid.
    grid_points = offsets * ((_GRID_SIZE - 1) / (offsets.max(axis=0) + 1e-300)) + np.sqrt([0.2, 0.3, 0.0])
    winding_numbers = _compute_winding_steps(grid_points, surface.cells).cumsum(axis=2)
    regular_count = max(np.count_nonzero(winding_numbers == 1), np.count_nonzero(winding_numbers == -1))
    fraction = 1 - regular_count / max(int(np.count_nonzero(winding_numbers)), 1)
    if not regular_count or fraction <= _MIN_INVERTED_FRACTION:
        return None
    return f"it passes through itself: {fraction:.0%} of its volume is enclosed twice or inside out"


@compile_kernel
def _compute_winding_steps(vertices: Array, faces: Array) -> Array:
    """Return the signed count of the triangles that the ray along z through each (x, y) of the grid meets at each z."""
    steps: Array = np.zeros((_GRID_SIZE + 1, _GRID_SIZE + 1, _GRID_SIZE + 1), np.int32)
    for face in faces:
        ax, ay, az = vertices[face[0], 0], vertices[face[0], 1], vertices[face[0], 2]
        ux, uy, uz = vertices[face[1], 0] - ax, vertices[face[1], 1] - ay, vertices[face[1], 2] - az
        vx, vy, vz = vertices[face[2], 0] - ax, vertices[face[2], 1] - ay, vertices[face[2], 2] - az
        determinant = ux * vy - uy * vx
        for x in range(int(ax + min(0.0, ux, vx)) + 1, int(ax + max(0.0, ux, vx)) + 1):
            for y in range(int(ay + min(0.0, uy, vy)) + 1, int(ay + max(0.0, uy, vy)) + 1):
                s, t = ((x - ax) * vy - (y - ay) * vx) / determinant, (ux * (y - ay) - uy * (x - ax)) / determinant
                if determinant != 0 and s >= 0 and t >= 0 and s + t <= 1:
                    steps[x, y, int(az + s * uz + t * vz + 0.5)] += 1 if determinant < 0 else -1
    return steps
