import numpy as np
from scipy.spatial.transform import Rotation

from shapelearn.alignment.orientation_prior import compute_axial_angles, compute_rotation_angles, find_prealigned_shapes

POINTS = np.diag([1.0, 1.1, 2.0])


def has_common_orientation(rotations):
    return (
        find_prealigned_shapes(compute_rotation_angles(rotations), 3, compute_axial_angles(rotations, POINTS))
        is not None
    )


def test_common_orientation_is_detected_despite_axial_symmetry():
    rolls = np.r_[np.linspace(0, 25, 9), np.linspace(40, 140, 23)]
    assert has_common_orientation(Rotation.from_rotvec(np.outer(rolls, [0, 0, 1]), degrees=True).as_matrix())


def test_random_rotations_have_no_common_orientation():
    for seed in range(200):
        rotations = Rotation.random(32, seed).as_matrix()
        rotations[0] = np.eye(3)
        assert not has_common_orientation(rotations)
