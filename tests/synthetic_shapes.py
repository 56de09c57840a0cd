"""Small shapes with known measurements, for the tests of loading and preparation."""

import numpy as np
from scipy.spatial import ConvexHull

from shapelearn.shapes.file_contents import Mesh


def make_circle(count=40, radius=10.0, arc_fraction=1.0):
    angles = np.linspace(0, 2 * np.pi * arc_fraction, count, endpoint=False)
    return radius * np.column_stack([np.cos(angles), np.sin(angles)])


def make_ring(z, count=40, radius=10.0):
    return np.insert(make_circle(count, radius), 2, z, axis=1)


def make_sphere_mesh(radius=1.0, centre=(0, 0, 0), count=150):
    z = np.linspace(-1, 1, count + 2)[1:-1]
    angles = np.arange(count) * np.pi * (3 - np.sqrt(5))
    points = np.column_stack([np.sqrt(1 - z**2) * np.cos(angles), np.sqrt(1 - z**2) * np.sin(angles), z])
    faces = ConvexHull(points).simplices
    faces = np.where(np.linalg.det(points[faces])[:, None] > 0, faces, faces[:, ::-1])
    return Mesh(radius * points + centre, faces)


def make_torus_mesh(radius, tube_radius, count=24):
    u, v = np.meshgrid(*[np.linspace(0, 2 * np.pi, count, endpoint=False)] * 2, indexing="ij")
    axis_distances = radius + tube_radius * np.cos(v)
    a = np.arange(count**2).reshape(count, count)
    b, c, d = np.roll(a, -1, 0), np.roll(a, (-1, -1), (0, 1)), np.roll(a, -1, 1)
    vertices = np.stack([axis_distances * np.cos(u), axis_distances * np.sin(u), tube_radius * np.sin(v)], axis=-1)
    return Mesh(vertices.reshape(-1, 3), np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3))


def concatenate_meshes(first, second):
    faces = np.vstack([first.faces, second.faces + len(first.vertices)])
    return Mesh(np.vstack([first.vertices, second.vertices]), faces)


def make_voxel_ball(radius=9.0, size=31, spacing=(1, 1, 1)):
    """Return a mask of a ball at the centre of a grid that is about `size` wide."""
    axes = [step * np.arange(-(size // (2 * step)), size // (2 * step) + 1) for step in spacing]
    return (np.linalg.norm(np.meshgrid(*axes, indexing="ij"), axis=0) <= radius).astype(np.uint8)


def compute_min_angle(surface):
    """Return the smallest angle of any triangle of `surface`, in degrees."""
    corners = surface.vertices[surface.faces]
    edges = corners - np.roll(corners, 1, axis=1)
    edges /= np.linalg.norm(edges, axis=2, keepdims=True)
    return np.degrees(np.arccos(np.max(-np.sum(edges * np.roll(edges, 1, axis=1), axis=2))))
