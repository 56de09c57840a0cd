"""Descriptions of handles and openings that can be compared between the shapes of a cohort."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from shapelearn.shapes.arrays import Array
from shapelearn.shapes.triangles import compute_area_vectors

FeatureKind = Literal["handle", "opening"]

MAX_ARTEFACT_VERTICES = 7
"""A loop of at most this many vertices is at the resolution of the mesh, like that around one voxel."""
_MAX_PATH_POINTS = 64
_MAX_GIRTH_RATIO = 2.5
_IDENTITY_TOLERANCE = 0.03


@dataclass(frozen=True, eq=False)
class TopologicalFeature:
    """A handle or an opening. Coordinates are those of `ShapeFrame.transform_points`."""

    kind: FeatureKind
    relative_girth: float
    """The perimeter of the hole, divided by the largest perimeter that is repaired by default."""
    position: Array
    """The centre (2, 1, 3) of the opening, or of the handle's shortest loop."""
    path: Array
    """Points (2, count, 3) along which `position` may vary: the length of a tunnel, or the circuit of a ring."""

    def is_similar_to(self, other: TopologicalFeature) -> bool:
        """Return whether `other` is of the same kind and of comparable girth."""
        smaller, larger = sorted((self.relative_girth, other.relative_girth))
        return self.kind == other.kind and larger <= _MAX_GIRTH_RATIO * smaller

    def compute_distances(self, other: TopologicalFeature) -> Array:
        """Return the distance (2,) to `other` in each frame, or infinity if they are not similar."""
        if not self.is_similar_to(other):
            return np.full(2, np.inf)
        offsets = self.position - other.path, other.position - self.path
        return np.maximum(*(np.linalg.norm(offset, axis=2).min(axis=1) for offset in offsets))

    def is_same_as(self, other: TopologicalFeature) -> bool:
        """Return whether `other` describes this feature, in another preparation of the same input."""
        is_near = np.linalg.norm(self.position[0] - other.position[0]) < _IDENTITY_TOLERANCE
        return bool(is_near and self.is_similar_to(other))


class ShapeFrame:
    """The area, centroid, RMS radius and principal axes of a triangle mesh."""

    def __init__(self, vertices: Array, faces: Array) -> None:
        centres, areas = vertices[faces].mean(axis=1), np.linalg.norm(compute_area_vectors(vertices, faces), axis=1)
        self.area = areas.sum()
        self.centroid = np.average(centres, axis=0, weights=areas)
        variances, self.axes = np.linalg.eigh(np.cov(centres.T, aweights=areas, ddof=0))
        self.radius = np.sqrt(variances.sum()) or 1.0

    def transform_points(self, points: Array) -> Array:
        """Return `points` (2, count, 3) in units of the radius: in the file's axes, then in the principal axes.

        Principal coordinates are unsigned, which makes them invariant to rotation and reflection.
        """
        centred = (points - self.centroid) / self.radius
        return np.stack([centred, abs(centred @ self.axes)])

    def describe_feature(
        self, kind: FeatureKind, relative_girth: float, loop: Array, path: Array
    ) -> TopologicalFeature:
        """Return the feature at the centre of the points `loop`, whose position may vary along the points `path`."""
        centre = loop.mean(axis=0, keepdims=True)
        samples = np.vstack([centre, path[:: 1 + len(path) // _MAX_PATH_POINTS]])
        return TopologicalFeature(
            kind, float(relative_girth), self.transform_points(centre), self.transform_points(samples)
        )
