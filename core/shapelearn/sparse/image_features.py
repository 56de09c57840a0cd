"""Edge points and corners of an image or volume, with rotation-invariant descriptors."""

import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.color import rgb2lab
from skimage.feature import peak_local_max

from shapelearn.errors import InvalidShapeError
from shapelearn.shapes.arrays import Array, normalise_vectors
from shapelearn.shapes.image import Image, interpolate_grid
from shapelearn.sparse.candidates import Candidates

WORKING_PIXEL_COUNTS = {2: 320 * 240, 3: 64**3}
_EDGE_BLUR = {2: 1.2, 3: 0.8}
_RING_RADII = {2: (2.0, 5.0, 11.0, 22.0), 3: (1.2, 3.0, 6.0)}
_MAX_EDGE_POINT_COUNTS = {2: 4000, 3: 14000}
_MIN_EDGE_POINT_COUNT = 30
_MIN_RELATIVE_STRENGTH = 0.2
"""A fraction of the 90th percentile of the image's edge strengths."""
_MIN_RELATIVE_CHROMA = 0.15
"""The floor on a channel's standard deviation, relative to the largest, so that chroma noise is not amplified."""


def compute_working_spacing(image: Image) -> float:
    """Return the pixel spacing at which `image` is searched. Volumes are never upsampled, because of the cost."""
    spacing = float((np.prod(image.grid * image.spacing) / WORKING_PIXEL_COUNTS[image.dim]) ** (1 / image.dim))
    return max(spacing, float(image.spacing.min()) / (2 if image.dim == 2 else 1))


def standardise_image(image: Image, spacing: float, uses_colour: bool) -> Image:
    """Resample `image` to isotropic `spacing`, and normalise the median and standard deviation of each channel."""
    image = image.resample_to_spacing(spacing)
    values = image.values.astype(np.float32)
    if values.shape[-1] == 3:
        values = rgb2lab(values / 255)[..., : 3 if uses_colour else 1]
    pixels = values.reshape(-1, values.shape[-1])
    low, high = np.percentile(pixels, [0.2, 99.8], axis=0)
    # A small object on a uniform background can lie entirely outside the percentiles.
    clipped = pixels.clip(low, high) if high[0] > low[0] else pixels
    deviations = clipped.std(axis=0)
    deviations = np.maximum(deviations, _MIN_RELATIVE_CHROMA * max(deviations.max(), 1e-30))
    return Image(((clipped - np.median(pixels, axis=0)) / deviations).reshape(values.shape), image.affine)


def detect_edges(image: Image) -> tuple[Array, Array, Array, Array]:
    """Return the gradient tensor at each pixel, and the indices, normals and strengths of the edge points."""
    dim = image.dim
    blurred = _blur_channels(image.values, _EDGE_BLUR[dim])
    gradients = np.stack([np.gradient(blurred, axis=axis) for axis in range(dim)], axis=-1)
    # Di Zenzo's tensor also detects edges between colours of equal lightness.
    tensors = np.einsum("...ca,...cb->...ab", gradients, gradients)
    strength = np.sqrt(np.einsum("...aa->...", tensors))
    edges, normals, strengths = _find_edge_points(tensors, strength)
    if len(edges) < _MIN_EDGE_POINT_COUNT:
        raise InvalidShapeError("it has too few edges or corners to place landmarks on")
    return tensors, edges, normals, strengths


def extract_image_candidates(image: Image) -> Candidates:
    """Return the interest points of `image`, which is a result of `standardise_image`."""
    values, (tensors, edges, normals, strengths) = image.values, detect_edges(image)
    reference_strength = np.percentile(strengths, 90)
    corners, corner_strengths = _find_corners(tensors, _MIN_RELATIVE_STRENGTH * reference_strength)
    indices = np.vstack([edges, corners])
    normals = np.vstack([normals, _compute_leading_eigenvectors(tensors[tuple(corners.T)])])
    # Offsets are defined in world coordinates, because the grid's axes can be left-handed.
    grid_to_world = image.affine[:-1, :-1] / image.spacing.mean()
    normals = normalise_vectors(normals @ np.linalg.inv(grid_to_world))
    return Candidates.from_unordered_points(
        image.to_positions(indices),
        normals,
        _compute_descriptors(values, indices, normals, np.linalg.inv(grid_to_world).T),
        np.minimum(np.r_[strengths, corner_strengths] / reference_strength, 1),
        np.arange(len(indices)) >= len(edges),
        float(image.spacing.mean()),
    )


def _blur_channels(values: Array, sigma: float) -> Array:
    return np.asarray(gaussian_filter(values, sigma, mode="nearest", truncate=3, axes=range(values.ndim - 1)))


def _compute_leading_eigenvectors(tensors: Array) -> Array:
    """Return each tensor's leading eigenvector by power iteration, which is several times faster than `eigh` here."""
    axes = tensors[np.arange(len(tensors)), np.einsum("paa->pa", tensors).argmax(axis=1)].astype(float)
    for _ in range(3):
        axes = normalise_vectors(np.einsum("pab,pb->pa", tensors, axes))
    return axes


def _find_edge_points(tensors: Array, strength: Array) -> tuple[Array, Array, Array]:
    """Find Canny's gradient maxima in any dimension, and locate each to subpixel accuracy by a parabola."""
    dim = strength.ndim
    interior_mask = np.pad(np.ones(np.array(strength.shape) - 2, bool), 1)
    pixels = np.argwhere(interior_mask & (strength > max(np.median(strength) / 2, 0.02 * strength.max())))
    if not len(pixels):
        return pixels, pixels, np.empty(0)
    normals, centre = _compute_leading_eigenvectors(tensors[tuple(pixels.T)]), strength[tuple(pixels.T)]
    forward, backward = (interpolate_grid(strength[..., None], pixels + side * normals)[:, 0] for side in (1, -1))
    maxima = np.flatnonzero((centre > forward) & (centre >= backward))
    maxima = maxima[np.argsort(-centre[maxima], kind="stable")][: _MAX_EDGE_POINT_COUNTS[dim]]
    if len(maxima):
        maxima = maxima[centre[maxima] > _MIN_RELATIVE_STRENGTH * centre[maxima[len(maxima) // 10]]]
    shifts = (forward - backward)[maxima] / (2 * (2 * centre - forward - backward)[maxima])
    return pixels[maxima] + shifts[:, None] * normals[maxima], normals[maxima], centre[maxima]


def _find_corners(tensors: Array, min_strength: float) -> tuple[Array, Array]:
    """Return the indices and values of the peaks of Förstner's measure, the eigenvalues' harmonic mean."""
    dim = tensors.shape[-1]
    components = np.moveaxis(_blur_channels(tensors.reshape(*tensors.shape[:dim], -1), 1.5), -1, 0)
    if dim == 2:
        a, b, _, d = components
        determinant, minors = a * d - b * b, a + d
    else:
        a, b, c, _, d, e, _, _, f = components
        determinant = a * (d * f - e * e) - b * (b * f - c * e) + c * (b * e - c * d)
        minors = a * d - b * b + a * f - c * c + d * f - e * e
    response = np.sqrt(np.maximum(dim * dim * determinant / (minors + 1e-4 * min_strength ** (2 * dim - 2)), 0))
    peaks = peak_local_max(
        response, min_distance=2, threshold_abs=2 * min_strength, num_peaks=_MAX_EDGE_POINT_COUNTS[dim] // 20
    )
    return peaks, response[tuple(peaks.T)]


def _compute_descriptors(values: Array, indices: Array, normals: Array, world_to_grid: Array) -> Array:
    """Sample rings that are oriented by `normals` and blurred in proportion to their radius, as in DAISY.

    In 3D the rotation about the normal is undetermined, so each ring gives only its mean and standard deviation.
    """
    dim, forward_features, reversed_features = indices.shape[1], [], []
    if dim == 2:
        angles = np.arange(8) * np.pi / 4
        offsets = np.cos(angles)[:, None, None] * normals + np.sin(angles)[:, None, None] * normals[:, ::-1] * [-1, 1]
    else:
        tangents = normalise_vectors(np.cross(normals, np.eye(3)[abs(normals).argmin(axis=1)]))
        angles = np.arange(6)[:, None, None] * np.pi / 3
        ring = np.cos(angles) * tangents + np.sin(angles) * np.cross(normals, tangents)
        offsets = np.concatenate([[normals, -normals], ring])
    for radius in _RING_RADII[dim]:
        samples = interpolate_grid(_blur_channels(values, radius / 2.5), indices + radius * offsets @ world_to_grid)
        if dim == 2:
            forward_features += list(samples)
            reversed_features += list(np.roll(samples, 4, axis=0))
        else:
            ring_statistics = [samples[2:].mean(axis=0), samples[2:].std(axis=0)]
            forward_features += [samples[0], samples[1], *ring_statistics]
            reversed_features += [samples[1], samples[0], *ring_statistics]
    return np.stack([np.hstack(forward_features), np.hstack(reversed_features)], axis=1)
