"""Immutable shapes, validated once. Coordinates are rows: (points, 2) or (points, 3)."""

from shapelearn.shapes.assembly import Assembly
from shapelearn.shapes.curve import Curve
from shapelearn.shapes.image import Image
from shapelearn.shapes.point_set import PointSet, UnrepairedSurface
from shapelearn.shapes.surface import Surface

Shape = Curve | Surface | Assembly | Image | PointSet

__all__ = ["Assembly", "Curve", "Image", "PointSet", "Shape", "Surface", "UnrepairedSurface"]
