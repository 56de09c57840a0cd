"""The model of local texture: a Gaussian about each landmark's median descriptor (Langs 2007, §2.1)."""

from dataclasses import dataclass

import numpy as np

from shapelearn.shapes.arrays import Array

_MAX_AXIS_COUNT = 48
LENIENT_TAIL, STRICT_TAIL = 1.5, 4.0
"""Above this cost the distribution is heavy-tailed, because one side of an edge can be background."""
_SHRINKAGE, _SMALL_SAMPLE_SHRINKAGE = 0.005, 0.2
_EFFECTIVE_DIMENSION = 3.0
"""The approximate number of independent values in a descriptor."""


@dataclass(frozen=True, eq=False)
class TextureModel:
    centres: Array
    """(landmarks, features)."""
    whitening: Array
    """(features, axes). The squared length of a whitened difference is its cost in nats."""
    tail: float = STRICT_TAIL

    def compute_costs(self, features: Array, neighbour_indices: Array | None = None) -> Array:
        """Return the costs (landmarks, candidates, 2) of all `features`, or of each landmark's `neighbour_indices`."""
        centres = (self.centres @ self.whitening).astype(np.float32)
        whitened = features.reshape(-1, features.shape[-1]) @ self.whitening.astype(np.float32)
        feature_norms, centre_norms = (
            np.einsum("qf,qf->q", whitened, whitened),
            np.einsum("kf,kf->k", centres, centres)[:, None],
        )
        if neighbour_indices is None:
            products = centres @ whitened.T
        else:
            indices = (2 * neighbour_indices[..., None] + np.arange(2)).reshape(len(neighbour_indices), -1)
            products, feature_norms = (whitened[indices] @ centres[..., None])[..., 0], feature_norms[indices]
        squared_distances = np.maximum(centre_norms + feature_norms - 2 * products, 0)
        return np.asarray(self.tail * np.log1p(squared_distances / self.tail)).reshape(len(centres), -1, 2)


def learn_texture(features: Array, present: Array) -> TextureModel:
    """Learn a texture model from the `features` (examples, landmarks, features) of the `present` landmarks.

    There are too few examples for a covariance per landmark, so it is pooled. It is shrunk towards a multiple of the
    identity, which is the only estimate available from a single example.
    """
    centres = compute_masked_median(features, present)
    feature_count = features.shape[-1]
    between = np.atleast_2d(np.cov(centres.T))
    residuals = (features - centres)[present]
    within = residuals.T @ residuals / len(residuals)
    total_variance = max(
        np.trace(within) if len(features) > 2 else 0.3 * np.trace(between), 0.02 * np.trace(between), 1e-9
    )
    within = within + (
        _SHRINKAGE + feature_count / len(residuals) * _SMALL_SAMPLE_SHRINKAGE
    ) * total_variance / feature_count * np.eye(feature_count)
    values, axes = np.linalg.eigh(within)
    whitening = axes / np.sqrt(values)
    # Keep the discriminant axes, along which the landmarks differ most from each other.
    whitening = whitening @ np.linalg.eigh(whitening.T @ between @ whitening)[1][:, -_MAX_AXIS_COUNT:]
    mean_square = np.mean(((residuals @ whitening) ** 2).sum(axis=1)) if len(features) > 2 else 0.0
    min_mean_square = (0.05 if len(features) > 2 else 0.3) * np.trace(whitening.T @ between @ whitening)
    return TextureModel(
        centres, whitening * np.sqrt(_EFFECTIVE_DIMENSION / 2 / max(mean_square, min_mean_square, 1e-9))
    )


def compute_masked_median(values: Array, present: Array) -> Array:
    """Return the median over axis 0 of the `present` (examples, items) entries, or of all if an item has none."""
    present = present | ~present.any(axis=0)
    sorted_values, counts = np.sort(np.where(present[..., None], values, np.inf), axis=0), present.sum(axis=0)
    item_indices = np.arange(values.shape[1])
    return np.asarray((sorted_values[(counts - 1) // 2, item_indices] + sorted_values[counts // 2, item_indices]) / 2)
