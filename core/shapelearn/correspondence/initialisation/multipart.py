"""The initial correspondence of multipart shapes."""

import numpy as np

from shapelearn.correspondence.initialisation.single_part import InitialCorrespondence, initialise_correspondence
from shapelearn.domains.multipart.domain import JointDomain, join_samplings
from shapelearn.model.rigid_registration import register_shapes
from shapelearn.shapes.arrays import Array


def initialise_multipart_correspondence(
    domain: JointDomain,
    landmarks: Array,
    reference: int | None,
    point_count: int,
    seed: int,
    rotations: Array | None = None,
) -> InitialCorrespondence:
    """Apply `initialise_correspondence` to each part. If relative pose is kept, the complete shape orients them."""
    point_counts = domain.allocate_point_counts(domain.compute_level_point_counts(point_count)[0])

    def initialise_part(part_index: int, reference: int | None, rotations: Array | None) -> InitialCorrespondence:
        part = domain.get_part_coords(part_index, landmarks)
        part = part[:, (landmarks[..., -1] == part_index).any(axis=0)]
        return initialise_correspondence(
            domain.parts[part_index], part, reference, point_counts[part_index], seed, rotations
        )

    largest_index = int(np.argmax(point_counts))
    largest = initialise_part(largest_index, reference, None)
    if not domain.keeps_pose:
        rotations = None
    elif rotations is None:
        rotations = register_shapes(domain.shapes, largest.reference)
    initialisations = [
        largest
        if part_index == largest_index and rotations is None
        else initialise_part(part_index, largest.reference, rotations)
        for part_index in range(len(domain.parts))
    ]
    uniform_sampling, *alternative_samplings = map(
        join_samplings,
        zip(*((part.uniform_sampling, *part.alternative_samplings) for part in initialisations), strict=True),
    )
    return InitialCorrespondence(
        largest.reference, largest.has_common_orientation, uniform_sampling, tuple(alternative_samplings)
    )
