"""The appearance model: modes of shape, of shape-free intensity, and of both combined (Davies 2002, §14.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from shapelearn.compute.threads import map_with_progress
from shapelearn.model.shape_model import ShapeModel, compute_principal_components
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.image import Image, interpolate_grid, make_grid_indices
from shapelearn.sparse.piecewise_affine import PiecewiseAffineWarp

MODE_KINDS = ("shape", "intensity", "combined")
_SAMPLE_COUNTS = {2: 220**2, 3: 44**3}
_MARGIN, _MAX_LANDMARK_DISTANCE = 0.06, 0.45
"""The grid's margin around the landmarks, and its largest distance from one, as fractions of the shape's radius."""


@dataclass(frozen=True, eq=False)
class ReferenceGrid:
    """A regular grid over the mean shape, on which the shape-free images are sampled."""

    origin: Array
    step: float
    mask: Array
    """True for the grid points that the model covers."""

    @classmethod
    def from_mean_shape(cls, mean_shape: Array, sample_count: int) -> ReferenceGrid:
        radius = np.sqrt(mean_shape.var(axis=0).sum())
        origin, extent = mean_shape.min(axis=0) - _MARGIN * radius, np.ptp(mean_shape, axis=0) + 2 * _MARGIN * radius
        step = float((extent.prod() / sample_count) ** (1 / len(origin)))
        grid = make_grid_indices(np.ceil(extent / step).astype(int) + 1)
        return cls(origin, step, cKDTree(mean_shape).query(origin + step * grid)[0] < _MAX_LANDMARK_DISTANCE * radius)

    @cached_property
    def points(self) -> Array:
        return np.asarray(self.origin + self.step * np.argwhere(self.mask))

    def scatter_values(self, values: Array) -> Array:
        """Return `values` (points, channels) on the full grid, with NaN outside `mask`."""
        grid = np.full((*self.mask.shape, values.shape[-1]), np.nan, np.float32)
        grid[self.mask] = values
        return grid


@dataclass(frozen=True, eq=False)
class AppearanceModes:
    """The principal components of one kind of variation.

    Attributes
    ----------
    variances : ndarray, shape (modes,)
        The variance along each mode.
    scores : ndarray, shape (examples, modes)
        The examples' scores, in standard deviations.
    shape : ndarray, shape (modes, landmarks, dim)
        The displacement of the landmarks for one standard deviation.
    intensity : ndarray, shape (modes, grid points, channels)
        The change in shape-free intensity for one standard deviation.
    """

    variances: Array
    scores: Array
    shape: Array
    intensity: Array

    @property
    def shares(self) -> Array:
        """The explained variance ratio (modes,) of each mode."""
        return np.asarray(self.variances / self.variances.sum())


@dataclass(frozen=True, eq=False)
class AppearanceModel:
    """A linear model of the shape and the shape-free intensity of a set of images.

    Attributes
    ----------
    grid : ReferenceGrid
        The points on the mean shape at which intensities are sampled.
    mean_shape : ndarray, shape (landmarks, dim)
        The mean of the aligned landmarks.
    mean_intensity : ndarray, shape (grid points, channels)
        The mean shape-free image, after normalising each image's brightness and contrast. Its range is about 0 to 1.
    modes : dict of str to AppearanceModes
        The modes of each kind: "shape", "intensity" and "combined".
    """

    grid: ReferenceGrid
    mean_shape: Array
    mean_intensity: Array
    modes: dict[str, AppearanceModes]
    """For each of `KINDS`."""

    @cached_property
    def render_geometry(self) -> tuple[tuple[int, ...], Array]:
        """The size and affine of a grid that contains the first three shape modes at ±2σ."""
        displacements = 2 * abs(self.modes["shape"].shape[:3]).max(axis=0, initial=0)
        margin = self.mean_shape.min(axis=0) - self.grid.origin
        low, high = (
            (self.mean_shape - displacements).min(axis=0) - margin,
            (self.mean_shape + displacements).max(axis=0) + margin,
        )
        affine = np.diag([self.grid.step] * len(low) + [1.0])
        affine[:-1, -1] = low
        return tuple(np.ceil((high - low) / self.grid.step).astype(int).tolist()), affine

    def compute_instance(self, kind: str, deviations: Sequence[float] | Array = ()) -> tuple[Array, Array]:
        """Compute the landmarks and the shape-free intensities of an instance of the model.

        Parameters
        ----------
        kind : {"shape", "intensity", "combined"}
            The set of modes.
        deviations : array_like, shape (k,)
            The scores on the first k modes, in standard deviations.

        Returns
        -------
        shape : ndarray, shape (landmarks, dim)
        intensity : ndarray, shape (grid points, channels)
        """
        modes, coefficients = self.modes[kind], np.asarray(deviations, np.float32)
        shape = self.mean_shape + np.tensordot(coefficients, modes.shape[: len(coefficients)], 1)
        return shape, self.mean_intensity + np.tensordot(coefficients, modes.intensity[: len(coefficients)], 1)

    def render(self, kind: str, deviations: Sequence[float] | Array, positions: Array) -> Array:
        """Sample the warped image of an instance of the model.

        Parameters
        ----------
        kind : {"shape", "intensity", "combined"}
            The set of modes.
        deviations : array_like, shape (k,)
            The scores on the first k modes, in standard deviations.
        positions : ndarray, shape (..., dim)
            The points to sample, in the coordinates of `mean_shape`.

        Returns
        -------
        ndarray, shape (..., channels)
            The intensities, with NaN outside the region that the model covers.
        """
        shape, intensity = self.compute_instance(kind, deviations)
        source_points = PiecewiseAffineWarp(shape).transfer_points(
            positions.reshape(-1, shape.shape[1]), self.mean_shape
        )
        # The NaN padding stops the interpolation from extending the edge values outwards.
        grid = np.pad(self.grid.scatter_values(intensity), [(1, 1)] * shape.shape[1] + [(0, 0)], constant_values=np.nan)
        return interpolate_grid(grid, (source_points - self.grid.origin) / self.grid.step + 1).reshape(
            *positions.shape[:-1], -1
        )


def learn_appearance(images: Sequence[Image], points: Array, model: ShapeModel) -> AppearanceModel:
    """Build the model of `images`, from their landmarks `points` (examples, landmarks, dim) and shape `model`."""
    grid, image_count = ReferenceGrid.from_mean_shape(model.mean, _SAMPLE_COUNTS[points.shape[2]]), len(images)
    mapper, uses_colour = (
        PiecewiseAffineWarp(model.mean).build_mapper(grid.points),
        all(image.values.shape[-1] == 3 for image in images),
    )

    def sample_shape_free(index: int) -> Array:
        values = images[index].sample_values(mapper(points[index]))
        return values if uses_colour else values.mean(axis=1, keepdims=True)

    values = np.array(map_with_progress("Warping the images", sample_shape_free, range(image_count)))
    values = (values - values.mean(axis=(1, 2), keepdims=True)) / (values.std(axis=(1, 2), keepdims=True) + 1e-30)
    low, high = np.percentile(values.mean(axis=0), [0.1, 99.9])
    values = (0.05 + 0.9 * (values - low) / max(high - low, 1e-9)).astype(np.float32)
    mean = values.mean(axis=0)
    centred = (values - mean).reshape(image_count, -1)
    _, axes = compute_principal_components(centred.astype(float) / np.sqrt(mean.size), 1e-6)
    shape_scores, intensity_scores = model.project(points), centred @ axes.T / np.sqrt(mean.size)
    # Shape and intensity have different units, so each is given half of the combined variance.
    joint_scores = np.hstack(
        [block / (np.sqrt(block.var(axis=0, ddof=1).sum()) or 1) for block in (shape_scores, intensity_scores)]
    )
    offsets = np.tensordot(shape_scores, model.modes, 1)

    def build_modes(scores: Array, has_shape: bool, has_intensity: bool) -> AppearanceModes:
        variances = (scores**2).sum(axis=0) / (image_count - 1)
        scores = scores / np.sqrt(variances)
        shape = np.tensordot(scores.T, offsets, 1) * (1.0 if has_shape else 0.0) / (image_count - 1)
        intensity = scores.T.astype(np.float32) @ centred / (image_count - 1) if has_intensity else np.float32(0)
        intensity = np.broadcast_to(intensity, (len(variances), mean.size)).reshape(len(variances), *mean.shape)
        return AppearanceModes(variances, scores, shape, intensity)

    combined = (
        joint_scores @ compute_principal_components(joint_scores, 1e-6)[1].T if joint_scores.size else joint_scores
    )
    modes = (
        build_modes(shape_scores, True, False),
        build_modes(intensity_scores, False, True),
        build_modes(combined, True, True),
    )
    return AppearanceModel(grid, model.mean, mean, dict(zip(MODE_KINDS, modes, strict=True)))
