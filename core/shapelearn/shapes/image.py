"""A photograph, a radiograph or a grey-level volume."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.shapes.arrays import Array, make_read_only

MIN_PIXELS_PER_SIDE = 12


@dataclass(frozen=True, eq=False)
class Image:
    """A 2D or 3D image with physical coordinates.

    Parameters
    ----------
    values : (i, j, channels) or (i, j, k, channels) array_like
        One grey-level channel, or red, green and blue from 0 to 255. In 2D, i runs along x and j down y.
    affine : (dim + 1, dim + 1) array_like
        The transform from a homogeneous index column, (i, j, 1) or (i, j, k, 1), to a position.
    full_grid : tuple of int, optional
        The original grid size, if this is a downsampled copy with the same field of view.
    """

    values: Array
    affine: Array
    full_grid: tuple[int, ...] = ()
    """The grid size in the file, of which this image may be a downsampled copy."""

    def __post_init__(self) -> None:
        values = make_read_only(self.values, np.uint8 if np.asarray(self.values).dtype == np.uint8 else np.float32)
        affine = make_read_only(self.affine)
        if values.ndim not in (3, 4) or values.shape[-1] not in (1, 3) or affine.shape != (values.ndim,) * 2:
            raise InvalidShapeError(
                "an image needs two or three axes, then one or three channels, and a matching affine"
            )
        if min(values.shape[:-1]) < MIN_PIXELS_PER_SIDE:
            size = " × ".join(map(str, values.shape[:-1]))
            raise InvalidShapeError(f"it is too small, at {size}: every side needs {MIN_PIXELS_PER_SIDE} pixels")
        if not (np.isfinite(values).all() and np.isfinite(affine).all() and np.linalg.det(affine)):
            raise InvalidShapeError("some of its values or spacings are not finite numbers")
        if (values == values[(0,) * (values.ndim - 1)]).all():
            raise InvalidShapeError("it is blank: every pixel has the same value")
        object.__setattr__(self, "values", values)
        object.__setattr__(self, "affine", affine)
        object.__setattr__(self, "full_grid", tuple(map(int, self.full_grid or self.grid)))

    @property
    def dim(self) -> int:
        """The number of spatial axes."""
        return self.values.ndim - 1

    @property
    def grid(self) -> tuple[int, ...]:
        """The number of pixels along each spatial axis."""
        return self.values.shape[:-1]

    @property
    def spacing(self) -> Array:
        """The distance (dim,) between neighbouring pixels along each axis."""
        return compute_spacing(self.affine)

    @cached_property
    def points(self) -> Array:
        """The positions (2**dim, dim) of the corner pixels, under the name that all shapes share."""
        return self.to_positions(np.array(list(product(*((0, count - 1) for count in self.grid)))))

    @property
    def cells(self) -> Array:
        """An empty array, since the corners are not connected."""
        return np.empty((0, self.dim), np.int32)

    def make_mirror_image(self) -> Image:
        """Return the image with x negated in its affine."""
        return Image(self.values, np.diag([-1.0] + [1] * self.dim) @ self.affine, self.full_grid)

    def replace_points(self, points: Array) -> Image:
        """Return the image with the affine that maps its corners to `points` (2**dim, dim)."""
        corners = np.c_[self.to_indices(self.points), np.ones(len(points))]
        return Image(self.values, np.vstack([np.linalg.lstsq(corners, points)[0].T, self.affine[-1]]), self.full_grid)

    def compute_grid_affine(self, grid: Array | tuple[int, ...]) -> Array:
        """Return the affine of a grid of size `grid` over the same field of view."""
        steps = np.array(self.grid) / grid
        scaling = np.diag([*steps, 1.0])
        scaling[:-1, -1] = (steps - 1) / 2
        return np.asarray(self.affine @ scaling)

    def limit_pixel_count(self, max_pixel_count: int) -> Image:
        """Return the image with at most about `max_pixel_count` pixels. The finest axes are downsampled first."""
        spacing = self.spacing
        while np.prod(self.grid * self.spacing / spacing) > max_pixel_count:
            spacing = np.maximum(spacing, 1.02 * spacing.min())
        return self.resample_to_spacing(spacing)

    def to_positions(self, indices: Array) -> Array:
        """Convert pixel `indices` (..., dim) to physical positions."""
        return np.asarray(indices @ self.affine[:-1, :-1].T + self.affine[:-1, -1])

    def to_indices(self, positions: Array) -> Array:
        """Convert physical `positions` (..., dim) to fractional pixel indices."""
        return np.asarray((positions - self.affine[:-1, -1]) @ np.linalg.inv(self.affine[:-1, :-1]).T)

    def contains_points(self, positions: Array) -> Array:
        """Return whether each of `positions` (..., dim) is within the field of view."""
        indices = self.to_indices(positions)
        return np.asarray(((indices >= -0.5) & (indices <= np.array(self.grid) - 0.5)).all(axis=-1))

    def sample_values(self, positions: Array) -> Array:
        """Return the values (..., channels) at `positions` (..., dim). Outside the image, the edge is extended."""
        return interpolate_grid(self.values, self.to_indices(positions))

    def resample_to_spacing(self, spacing: Array | float) -> Image:
        """Return the same field of view at approximately `spacing`, with anti-aliasing."""
        grid = np.maximum(np.rint(self.spacing / spacing * self.grid), MIN_PIXELS_PER_SIDE).astype(int)
        if tuple(grid) == self.grid:
            return self
        from skimage.transform import resize

        values, steps = self.values, self.grid / grid
        # Block averaging first reduces the cost of the anti-aliasing filter on a large image.
        for axis, block_size in enumerate(np.maximum(steps // 2, 1).astype(int)):
            if block_size > 1:
                bounds = np.linspace(0, self.grid[axis], self.grid[axis] // block_size + 1).round().astype(int)
                sums = np.add.reduceat(values, bounds[:-1], axis, np.float32)
                values = sums / np.diff(bounds).astype(np.float32).reshape(-1, *[1] * (self.dim - axis))
        channels = [
            resize(channel, grid, order=1, mode="edge") for channel in np.moveaxis(values.astype(np.float32), -1, 0)
        ]
        values = np.stack(channels, axis=-1)
        values = values.round().astype(np.uint8) if self.values.dtype == np.uint8 else values
        return Image(values, self.compute_grid_affine(grid), self.full_grid)


def compute_spacing(affine: Array) -> Array:
    """Return the distance between neighbouring pixels along each axis of the grid with this `affine`."""
    return np.asarray(np.linalg.norm(affine[:-1, :-1], axis=0))


def make_grid_indices(grid: Array | tuple[int, ...]) -> Array:
    """Return the index (*grid, dim) of every pixel."""
    return np.moveaxis(np.indices(tuple(grid)), 0, -1)


def interpolate_grid(values: Array, indices: Array) -> Array:
    """Return `values` (*grid, channels) linearly interpolated at `indices` (..., dim)."""
    from scipy.ndimage import map_coordinates

    coordinates = indices.reshape(-1, indices.shape[-1]).T
    channels = [
        map_coordinates(channel, coordinates, np.float32, order=1, mode="nearest")
        for channel in np.moveaxis(values, -1, 0)
    ]
    return np.stack(channels, axis=-1).reshape(*indices.shape[:-1], len(channels))
