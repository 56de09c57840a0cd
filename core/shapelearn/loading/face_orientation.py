"""Orient shallow open surfaces consistently. They have no evident outside, so their files' winding varies."""

from dataclasses import replace

import numpy as np

from shapelearn.alignment import chirality, icp
from shapelearn.loading.cohort import Subject
from shapelearn.model.rigid_registration import sample_surface_features
from shapelearn.preparation.result import Repair
from shapelearn.shapes import Surface

_MAX_FLIPPED_ERROR_RATIO = 0.8


def orient_faces_consistently(subjects: tuple[Subject, ...]) -> tuple[Subject, ...]:
    """Return `subjects`, with each shallow surface flipped if it then matches the deepest one clearly better."""
    surfaces = [surface.shape for surface in subjects if isinstance(surface.shape, Surface)]
    if not (shallow_indices := [index for index, surface in enumerate(surfaces) if surface.is_shallow]):
        return subjects
    deepest = max(surfaces, key=lambda surface: surface.volume / surface.area**1.5)
    features = sample_surface_features([deepest, *(surfaces[index] for index in shallow_indices)])
    clouds = icp.normalise_clouds(features, features)
    original_errors, flipped_errors = (
        chirality.fit_clouds(clouds[1:] * np.repeat([1, normal_sign], 3), clouds[0])[0] for normal_sign in (1, -1)
    )
    oriented_subjects = list(subjects)
    for index in np.array(shallow_indices)[flipped_errors < _MAX_FLIPPED_ERROR_RATIO * original_errors]:
        repairs = (*subjects[index].repairs, Repair("reversed its face orientation, to match the other shapes", 0.0))
        shape = Surface(surfaces[index].vertices, surfaces[index].faces[:, ::-1])
        oriented_subjects[index] = replace(subjects[index], shape=shape, repairs=repairs)
    return tuple(oriented_subjects)
