"""Images and volumes as layers of a scene."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapelearn import Image
from shapelearn.frontend import Array, Shape, Subject, make_grid_indices
from shapelearn_app.views.scene import ImageLayer, Marker, MeshLayer, Panel, PointLayer, SceneLayer, ViewFrame

CENTRAL_SLICE_FRACTIONS = (0.5, 0.5, 0.5)
_MAX_SAMPLES_PER_AXIS = 110
_SLAB_HALF_THICKNESS = 0.02
"""A slice shows the points within this fraction of the volume's depth."""
OBLIQUE_ROTATION = np.array([[0.8, -0.288, 0.5264], [0.6, 0.384, -0.7018], [0, 0.8773, 0.48]])


@dataclass(frozen=True, eq=False)
class IntensityField:
    """Intensities from 0 to 1, or NaN where undefined, on a grid of `grid_shape` with the transform `affine`."""

    grid_shape: tuple[int, ...]
    affine: Array
    sample_intensities: Callable[[Array], Array]
    """Maps positions (..., dim) to intensities (..., channels)."""

    @classmethod
    def from_image(cls, image: Image) -> IntensityField:
        low, high = _compute_intensity_window(image)
        return cls(image.grid, image.affine, lambda positions: (image.sample_values(positions) - low) / (high - low))

    def compute_positions(self, indices: Array) -> Array:
        return np.asarray(indices @ self.affine[:-1, :-1].T + self.affine[:-1, -1])

    def build_image_layer(self) -> ImageLayer:
        return _build_image_layer(
            self.sample_intensities(self.compute_positions(make_grid_indices(self.grid_shape))), self.affine
        )

    def build_slice_layer(self, axis: int, fraction: float) -> MeshLayer:
        """Return the slice normal to `axis`, at `fraction` of the grid's extent."""
        axis_indices = [np.linspace(0, count - 1, min(count, _MAX_SAMPLES_PER_AXIS)) for count in self.grid_shape]
        axis_indices[axis] = np.array([fraction * (self.grid_shape[axis] - 1)])
        points = self.compute_positions(np.stack(np.meshgrid(*axis_indices, indexing="ij"), axis=-1).squeeze(axis))
        point_indices = np.arange(points.size // 3, dtype=np.int32).reshape(points.shape[:2])
        a, b, c, d = (
            corner_indices.ravel()
            for corner_indices in (
                point_indices[:-1, :-1],
                point_indices[1:, :-1],
                point_indices[1:, 1:],
                point_indices[:-1, 1:],
            )
        )
        points = points.reshape(-1, 3)
        colours = np.ascontiguousarray(_to_rgba(self.sample_intensities(points))[:, :3])
        return MeshLayer(points, np.vstack([np.c_[a, b, c], np.c_[a, c, d]]), colours, is_lit=False)

    def build_panels(
        self,
        title: str,
        layers: Sequence[SceneLayer] = (),
        markers: Sequence[Marker] = (),
        slice_fractions: Sequence[float] = CENTRAL_SLICE_FRACTIONS,
    ) -> list[Panel]:
        """Return a panel for each orthogonal slice with the points and markers near it, and one with all three."""
        slices, panels = [self.build_slice_layer(axis, fraction) for axis, fraction in enumerate(slice_fractions)], []
        for axis, slice_layer in enumerate(slices):
            rotation = np.linalg.qr(np.delete(self.affine[:3, :3], axis, axis=1))[0]
            rotation *= np.sign(rotation[abs(rotation).argmax(axis=0), [0, 1]])
            normal, depth = np.cross(*rotation.T), self.grid_shape[axis] * float(np.linalg.norm(self.affine[:3, axis]))
            projected_layers = [
                _project_onto_slice(layer, slice_layer.points[0], normal, _SLAB_HALF_THICKNESS * depth)
                for layer in layers
            ]
            nearby_markers = [
                marker
                for marker in markers
                if abs((marker.point - slice_layer.points[0]) @ normal) <= _SLAB_HALF_THICKNESS * depth
            ]
            frame = ViewFrame.from_points(slice_layer.points, np.c_[rotation, normal])
            panels.append(Panel([slice_layer, *projected_layers], frame, f"Slice across {'ijk'[axis]}", nearby_markers))
        merged_layer = _merge_slices(slices)
        return [
            *panels,
            Panel(
                [merged_layer, *layers], ViewFrame.from_points(merged_layer.points, OBLIQUE_ROTATION), title, markers
            ),
        ]


def is_in_pixels(subject: Subject) -> bool:
    """Return whether `subject` is 2D and in pixel coordinates, so that y points down."""
    return subject.shape.points.shape[1] == 2 and (isinstance(subject.shape, Image) or subject.units == "pixels")


def build_shape_layer(shape: Shape) -> MeshLayer:
    """Return `shape` as one layer. A volume is represented by its three central slices."""
    if not isinstance(shape, Image):
        return MeshLayer(shape.points, shape.cells)
    if shape.dim == 3:
        field = IntensityField.from_image(shape)
        return _merge_slices(
            [field.build_slice_layer(axis, fraction) for axis, fraction in enumerate(CENTRAL_SLICE_FRACTIONS)]
        )
    low, high = _compute_intensity_window(shape)
    return _build_image_layer((shape.values.astype(np.float32) - low) / (high - low), shape.affine)


def resample_thumbnail(image: Image, size: int) -> Array:
    """Return uint8 RGBA (rows, columns, 4) of an image or a volume's central slice, at most `size` pixels a side."""
    lengths = image.spacing * image.grid
    pixel_counts = np.maximum(size * lengths[:2] / lengths[:2].max(), 2).astype(int)
    indices = make_grid_indices(pixel_counts) * (np.array(image.grid[:2]) - 1) / (pixel_counts - 1)
    indices = indices if image.dim == 2 else np.insert(indices[:, ::-1], 2, image.grid[2] // 2, axis=-1)
    return np.ascontiguousarray(
        _to_rgba(IntensityField.from_image(image).sample_intensities(image.to_positions(indices))).swapaxes(0, 1)
    )


def _compute_intensity_window(image: Image) -> tuple[float, float]:
    if image.values.shape[-1] == 3:
        return 0, 255
    low, high = np.percentile(image.values.ravel()[:: 1 + image.values.size // 50_000], [0.2, 99.8])
    return (low, high) if high > low else (float(image.values.min()), float(image.values.max()))


def _to_rgba(intensities: Array) -> Array:
    colours = np.empty((*intensities.shape[:-1], 4), np.uint8)
    colours[..., :3], colours[..., 3] = (
        255 * np.nan_to_num(intensities).clip(0, 1),
        255 * np.isfinite(intensities[..., 0]),
    )
    return colours


def _build_image_layer(intensities: Array, affine: Array) -> ImageLayer:
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * intensities.shape[:2] - 0.5
    pixels = np.ascontiguousarray(_to_rgba(intensities).swapaxes(0, 1))
    return ImageLayer(corners @ affine[:2, :2].T + affine[:2, 2], np.array([[0, 1, 2], [0, 2, 3]]), pixels=pixels)


def _merge_slices(slices: Sequence[MeshLayer]) -> MeshLayer:
    offsets = np.cumsum([0, *(len(layer.points) for layer in slices)], dtype=np.int32)
    cells = np.vstack([layer.cells + offset for layer, offset in zip(slices, offsets, strict=False)])
    colours = np.vstack([np.asarray(layer.colour) for layer in slices])
    return MeshLayer(np.vstack([layer.points for layer in slices]), cells, colours, is_lit=False)


def _project_onto_slice(layer: SceneLayer, origin: Array, normal: Array, max_distance: float) -> SceneLayer:
    signed_distances = (layer.points - origin) @ normal
    points = layer.points - signed_distances[:, None] * normal
    return replace(
        layer, points=points[abs(signed_distances) <= max_distance] if isinstance(layer, PointLayer) else points
    )
