"""Immutable descriptions of what a view renders, for both 2D and 3D."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapelearn.frontend import Array
from shapelearn_app.views.colours import ColourScale


@dataclass(frozen=True, eq=False)
class MeshLayer:
    """Triangles or line segments, or a point set if `cells` is empty."""

    points: Array
    cells: Array
    colour: str | Array | None = None
    """One colour, uint8 RGB (points, 3), or None for the theme's colour."""
    opacity: float = 1.0
    width: float = 2.5
    pattern: tuple[str, Array] | None = None
    """For triangles: "grid" or "checkerboard", and the texture coordinates (triangles, 3, 2)."""
    is_lit: bool = True


@dataclass(frozen=True, eq=False, kw_only=True)
class ImageLayer(MeshLayer):
    """A 2D image. `points` are its corners, starting at the first pixel and continuing along the first row."""

    pixels: Array
    """uint8 RGBA (rows, columns, 4)."""


@dataclass(frozen=True, eq=False)
class PointLayer:
    points: Array
    colour: str
    size: float = 4.0


@dataclass(frozen=True, eq=False)
class ArrowLayer:
    points: Array
    vectors: Array
    colour: str


TILT_ROTATION = np.array([[0.96, 0.0784, -0.2688], [0, 0.96, 0.28], [0.28, -0.2688, 0.9216]])
"""A small rotation, so that axis-aligned planes are not viewed edge on."""

SceneLayer = MeshLayer | PointLayer | ArrowLayer


@dataclass(frozen=True, eq=False)
class Marker:
    """A labelled point that is painted over all layers, and is translucent where the shape occludes it."""

    point: Array
    colour: str
    label: str = ""
    is_hollow: bool = False
    is_selected: bool = False
    is_draggable: bool = False


@dataclass(frozen=True, eq=False)
class ViewFrame:
    """The centre, rotation and extent that a panel shows before the user moves the camera."""

    centre: Array
    rotation: Array
    half_extents: Array

    @classmethod
    def from_points(cls, points: Array, rotation: Array | None = None) -> ViewFrame:
        """Return the frame of the bounding box of `points` (..., dim) in the axes of `rotation`."""
        rotation = np.eye(points.shape[-1]) if rotation is None else rotation
        rotated_points = np.ascontiguousarray(rotation.T @ points.reshape(-1, len(rotation)).T)
        low, high = rotated_points.min(axis=1), rotated_points.max(axis=1)
        return cls(rotation @ (low + high) / 2, rotation, np.maximum(high - low, 1e-3 * (high - low).max()) / 2)


@dataclass(frozen=True, eq=False)
class Panel:
    """Layers in one viewport. Picking uses the first layer."""

    layers: Sequence[SceneLayer]
    frame: ViewFrame
    title: str = ""
    markers: Sequence[Marker] = ()


@dataclass(frozen=True, eq=False)
class Scene:
    """A grid of panels that share one camera."""

    panels: Sequence[Panel] = ()
    column_count: int | None = None
    """None selects the count that maximises the scale of the shapes."""
    legend: ColourScale | None = None
    message: str = ""


def get_drawable_cells(points: Array, cells: Array) -> Array:
    """Return `cells`, or one vertex cell per point if `cells` is empty."""
    return cells if len(cells) else np.arange(len(points))[:, None]


def to_drawable_scene(scene: Scene) -> Scene:
    """Return `scene` with vertex cells for point sets, and without empty layers."""

    def to_drawable_layer(layer: SceneLayer) -> SceneLayer:
        if not isinstance(layer, MeshLayer) or len(layer.cells):
            return layer
        # Darken the colours, as the white centre of a diverging colour map is invisible on small points.
        colour = (0.8 * layer.colour).astype(np.uint8) if isinstance(layer.colour, np.ndarray) else layer.colour
        return replace(
            layer,
            cells=get_drawable_cells(layer.points, layer.cells),
            colour=colour,
            width=max(layer.width, layer.points.shape[1] + 1),
        )

    return replace(
        scene,
        panels=[
            replace(
                panel,
                layers=[
                    to_drawable_layer(layer_to_convert)
                    for layer_to_convert in panel.layers
                    if len(layer_to_convert.points)
                ],
            )
            for panel in scene.panels
        ],
    )


def build_segment_layer(segments: Array, colour: str | None, opacity: float = 1.0, width: float = 1.0) -> MeshLayer:
    """Return a layer of `segments` (count, 2, dim) that share no points."""
    points = segments.reshape(-1, segments.shape[2])
    return MeshLayer(points, np.arange(len(points)).reshape(-1, 2), colour, opacity, width)
