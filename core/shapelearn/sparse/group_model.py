"""The shape and texture models of the current correspondences, and the imputation of missing landmarks."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from shapelearn.alignment.procrustes import Poses
from shapelearn.compute.threads import map_threads
from shapelearn.shapes.arrays import Array, normalise_vectors
from shapelearn.sparse.examples import Examples
from shapelearn.sparse.parameters import FINAL_DEFORMATION_SCALE, SEARCH_PARAMETERS
from shapelearn.sparse.placement import Placement
from shapelearn.sparse.prior import LandmarkLayout, ShapePrior, align_to_common_frame
from shapelearn.sparse.texture import TextureModel, learn_texture

_MAX_TRAINING_COUNT = 80
_OCCLUSION_WIDTH, _OCCLUDED_FRACTION = 0.2, 0.35
"""A landmark has zero confidence if this fraction of a Gaussian neighbourhood of this width is missing."""
_POSITION_NOISE = 0.03
OUTLIER_PRESENCE_RATIO = 0.5
"""An example is an outlier if its fraction of present landmarks is below this multiple of the median."""


@dataclass(frozen=True, eq=False)
class GroupModel:
    shapes: Array
    """(examples, landmarks, dim), aligned and of unit radius."""
    poses: Poses
    layout: LandmarkLayout
    texture: TextureModel
    training_indices: Array
    """The examples that the models are learnt from, in order of increasing cost."""

    @classmethod
    def from_placement(
        cls, examples: Examples, placement: Placement, reference: int, rank: int, fraction: float = 1.0
    ) -> GroupModel:
        """Learn from the `fraction` of the examples with the lowest cost, so that early errors are not reinforced."""
        order = np.argsort(placement.total_cost, kind="stable")
        order = order[~find_outlier_examples(placement)[order]]
        training_indices = order[: min(max(round(fraction * len(order)), 3), _MAX_TRAINING_COUNT)]
        shapes, poses = align_to_common_frame(placement.points, reference)
        present = placement.present[training_indices]
        normals = np.array(
            [
                examples.candidates[index].get_oriented_normals(
                    placement.candidate_indices[index], placement.sides[index]
                )
                for index in training_indices
            ]
        )
        normals = normalise_vectors(
            (normals @ poses.rotations[training_indices] * (present[..., None] + 1e-3)).sum(axis=0)
        )
        mean = shapes[training_indices].mean(axis=0)
        layout = LandmarkLayout(mean / np.sqrt((mean**2).sum(axis=1).mean()), normals, rank)
        return cls(
            shapes,
            poses,
            layout,
            learn_texture(gather_features(examples, placement)[training_indices], present),
            training_indices,
        )

    def get_other_indices(self, excluded_index: int | None) -> Array:
        return np.asarray(
            self.training_indices[self.training_indices != excluded_index]
            if len(self.training_indices) > 1
            else self.training_indices
        )

    def build_prior(self, excluded_index: int | None, deformation_scale: float, elasticity: float = 0.0) -> ShapePrior:
        """Return the shape prior without `excluded_index`. A small training set increases `deformation_scale`."""
        other_indices = self.get_other_indices(excluded_index)
        return ShapePrior.from_shapes(
            self.layout,
            self.shapes[other_indices],
            deformation_scale * np.sqrt(0.7 + 10 / (len(other_indices) + 1)),
            elasticity,
        )

    def impute_missing_landmarks(self, present: Array) -> GroupModel:
        """Regress each example's missing landmarks on its present ones: one step of EM (Langs 2007, §2.2).

        Landmarks next to missing ones have a lower weight, because the edge of an occluder attracts them.
        """
        points = self.layout.points
        affinities = np.exp(cdist(points, points, "sqeuclidean").astype(np.float32) / (-2 * _OCCLUSION_WIDTH**2))
        occlusion_scores = np.minimum(~present @ affinities / affinities.sum(axis=0) / _OCCLUDED_FRACTION, 1)
        coarse_model = replace(self, layout=replace(self.layout, rank=SEARCH_PARAMETERS[points.shape[1]].coarse_rank))

        def impute_shape(index: int) -> Array:
            prior, confidence = (
                coarse_model.build_prior(index, 0.75 * FINAL_DEFORMATION_SCALE),
                (1 - occlusion_scores[index]) ** 2 * present[index],
            )
            expected = prior.compute_shape(
                prior.fit_coefficients(self.shapes[index], (confidence + 1e-4) / _POSITION_NOISE**2)
            )
            return np.asarray(expected + (self.shapes[index] - expected) * confidence[:, None])

        return replace(self, shapes=np.array(list(map_threads(impute_shape, range(len(present))))))


def gather_features(examples: Examples, placement: Placement) -> Array:
    """Return the descriptors (examples, landmarks, features) of the assigned candidates."""
    assignments = zip(examples.candidates, placement.candidate_indices, placement.sides, strict=True)
    return np.array([candidates.features[indices, sides] for candidates, indices, sides in assignments])


def find_outlier_examples(placement: Placement) -> Array:
    """Return a mask of the examples with so few present landmarks that they probably show another object."""
    present_fractions = placement.present.mean(axis=1)
    return np.asarray(present_fractions < OUTLIER_PRESENCE_RATIO * np.median(present_fractions))
