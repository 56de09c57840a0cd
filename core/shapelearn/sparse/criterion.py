"""The criterion of Langs 2007, §2.1, in bits."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from shapelearn.model.description_length import measure_correspondence
from shapelearn.objectives.description_length import PIXELS_PER_CENTROID_SIZE
from shapelearn.shapes.arrays import Array
from shapelearn.sparse.prior import LandmarkLayout
from shapelearn.sparse.texture import compute_masked_median

_DESCRIPTOR_ACCURACY = 0.1
"""The quantisation step of a descriptor, as a fraction of its standard deviation between landmarks."""


@dataclass(frozen=True)
class Criterion:
    """The terms of the criterion, in bits. Each is normalised by the landmark count, as is the description length."""

    shape: float
    entropy: float
    texture: float
    elasticity: float

    @property
    def bits(self) -> float:
        return self.shape - self.entropy + self.texture + self.elasticity


def compute_criterion(
    layout: LandmarkLayout, shapes: Array, features: Array, present: Array, alpha: float
) -> Criterion:
    """Return the criterion of aligned `shapes` (examples, landmarks, dim) of unit radius, and their `features`."""
    example_count, landmark_count, dim = shapes.shape
    # The log term cancels the decrease in neighbour distance that comes from the landmark count alone.
    entropy = sum(map(estimate_entropy, shapes)) + example_count * (
        np.log(landmark_count) + dim * np.log(PIXELS_PER_CENTROID_SIZE)
    )
    gradients = layout.compute_gradients((shapes - layout.points).swapaxes(0, 1).reshape(landmark_count, -1))
    return Criterion(
        measure_correspondence(shapes, None).bits,
        float(entropy / np.log(2)),
        compute_texture_bits(features, present),
        float(alpha * (gradients**2).sum() / landmark_count / np.log(2)),
    )


def estimate_entropy(points: Array) -> float:
    """Return the Kozachenko-Leonenko entropy of `points`, in nats per point and up to a constant."""
    neighbour_distances = cKDTree(points).query(points, 2)[0][:, 1]
    return float(points.shape[1] * np.log(neighbour_distances + 0.005).mean())


def compute_texture_bits(features: Array, present: Array) -> float:
    """Return the code length of `features` under a Gaussian about each landmark's median.

    The descriptor of a landmark that is not `present` is coded with the total variance instead.
    """
    centres = compute_masked_median(features, present)
    between_variances = centres.var(axis=0) + 1e-12
    within_variances = ((features - centres) ** 2 * present[..., None]).sum(axis=(0, 1)) / max(present.sum(), 1)
    modelled_bits, unmodelled_bits = (
        np.log2(1 + variances / (_DESCRIPTOR_ACCURACY**2 * between_variances)).sum() / 2
        for variances in (within_variances, within_variances + between_variances)
    )
    return float(len(features) * (present.mean() * modelled_bits + (1 - present.mean()) * unmodelled_bits))
