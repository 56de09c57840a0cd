"""The training examples, with their candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from shapelearn.compute.threads import map_with_progress
from shapelearn.errors import InvalidShapeError
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.image import Image
from shapelearn.shapes.point_set import PointSet
from shapelearn.sparse.candidates import Candidates
from shapelearn.sparse.cloud_features import encloses_volume, extract_cloud_candidates
from shapelearn.sparse.image_features import (
    compute_working_spacing,
    detect_edges,
    extract_image_candidates,
    standardise_image,
)

Example = Image | PointSet
_CODEBOOK_SIZE, _DESCRIPTORS_PER_EXAMPLE = 400, 300


@dataclass(frozen=True)
class DescriptorExtractor:
    """Extracts candidates with the same kind of descriptor from every example of a cohort."""

    uses_all_features: bool
    """Whether colour, or the orientation of a closed surface, is used. True only if every example has it."""

    @classmethod
    def from_shapes(cls, shapes: Sequence[Example]) -> DescriptorExtractor:
        return cls(
            all(shape.values.shape[-1] == 3 if isinstance(shape, Image) else encloses_volume(shape) for shape in shapes)
        )

    def __call__(self, shape: Example, zoom: float = 1.0) -> Candidates:
        """Return the candidates of `shape`. `zoom` multiplies the working pixel spacing of an image."""
        if isinstance(shape, PointSet):
            return extract_cloud_candidates(shape, self.uses_all_features and encloses_volume(shape))
        if self.uses_all_features and shape.values.shape[-1] == 1:
            raise InvalidShapeError("it is a grey-level image, but the model was learnt from colour images")
        return extract_image_candidates(
            standardise_image(shape, zoom * compute_working_spacing(shape), self.uses_all_features)
        )


def check_image(image: Image) -> None:
    """Raise `InvalidShapeError` if `image` has too few edge points for landmarks."""
    try:
        # Nearly every image has enough edges at a third of the resolution, which is much faster to test.
        detect_edges(standardise_image(image, 3 * compute_working_spacing(image), uses_colour=True))
    except InvalidShapeError:
        detect_edges(standardise_image(image, compute_working_spacing(image), uses_colour=True))


@dataclass(frozen=True, eq=False)
class Examples:
    shapes: tuple[Example, ...]
    extractor: DescriptorExtractor
    candidates: tuple[Candidates, ...]
    zooms: Array

    @classmethod
    def from_shapes(cls, shapes: Sequence[Example]) -> Examples:
        extractor = DescriptorExtractor.from_shapes(shapes)
        candidates = map_with_progress("Finding interest points", extractor, shapes)
        return cls(tuple(shapes), extractor, tuple(candidates), np.ones(len(shapes)))

    def __len__(self) -> int:
        return len(self.shapes)

    @property
    def dim(self) -> int:
        return self.shapes[0].dim

    @property
    def are_point_sets(self) -> bool:
        return isinstance(self.shapes[0], PointSet)

    def apply_zooms(self, zooms: Array) -> Examples:
        """Return the examples with candidates extracted at `zooms` (examples,). Unchanged ones are reused."""

        def extract_candidates(index: int) -> Candidates:
            return (
                self.candidates[index]
                if zooms[index] == self.zooms[index]
                else self.extractor(self.shapes[index], zooms[index])
            )

        if np.array_equal(zooms, self.zooms):
            return self
        return replace(
            self,
            candidates=tuple(map_with_progress("Matching scales", extract_candidates, range(len(self)))),
            zooms=zooms,
        )

    @cached_property
    def dissimilarities(self) -> Array:
        """(examples, examples): the distances between the examples' sets of descriptors, ignoring position."""
        features = [
            candidates.features[:_DESCRIPTORS_PER_EXAMPLE].reshape(-1, candidates.features.shape[-1])
            for candidates in self.candidates
        ]
        codebook = np.concatenate(features)
        codebook = codebook[np.random.default_rng(0).permutation(len(codebook))[:_CODEBOOK_SIZE]]
        signatures = np.array([cdist(codebook, descriptors).min(axis=1) for descriptors in features])
        return np.asarray(cdist(signatures, signatures, "cityblock"))

    @property
    def typicality_order(self) -> Array:
        return np.argsort(self.dissimilarities.sum(axis=1), kind="stable")
