"""Grey-level volumes of four bones, after the knees of Langs et al. 2007."""

import numpy as np

from shapelearn.samples.members import draw_members
from shapelearn.shapes.arrays import Array, normalise_vectors
from shapelearn.shapes.image import Image, make_grid_indices

_FEMUR = (((0, 0, 44), (11, 11, 34)), ((-11, -3, 13), (10, 15, 11)), ((12, -3, 13), (9, 14, 11)))
_TIBIA = (((0, 0, -44), (10, 10, 34)), ((0, -1, -11), (22, 15, 8)))
_PATELLA = (((0, 23, 20), (9, 5, 10)),)
_FIBULA = (((22, -10, -42), (4.5, 4.5, 22)),)
"""Each bone is a union of ellipsoids: centres and radii, in mm."""
_EXTENT = np.array([84, 100, 112])


def knees(count: int = 10, seed: int = 0, spacing: float = 2.0) -> dict[str, tuple[Image, Array]]:
    """Generate grey-level volumes of a knee, with random pose, noise and soft tissue.

    There are two modes: flexion, which rotates the femur and patella relative to the tibia, and bone width.

    Parameters
    ----------
    count : int
        The number of volumes.
    seed : int
        The seed of the random number generator.
    spacing : float
        The voxel size, in mm.

    Returns
    -------
    shapes : dict of str to (Image, ndarray)
        Each volume and its ground-truth landmarks (landmark_count, 3), by name.
    """
    from scipy.ndimage import gaussian_filter
    from scipy.spatial.transform import Rotation

    rng, family = np.random.default_rng(seed), {}
    affine = np.diag([spacing] * 3 + [1.0])
    affine[:3, 3] = -_EXTENT / 2
    grid = make_grid_indices(np.rint(_EXTENT / spacing).astype(int)) * spacing - _EXTENT / 2
    directions = normalise_vectors(rng.normal(size=(40, 3)))
    for name, (flexion, width) in draw_members("knee", count, 2, rng).items():
        pose, shift = Rotation.from_rotvec(rng.normal(0, 0.06, 3)).as_matrix(), rng.normal(0, 2, 3)
        tissue = gaussian_filter(rng.normal(size=grid.shape[:3]), 5 / spacing)
        values, landmark_points = 60 + 25 * tissue / tissue.std(), []
        for bone, flexion_angle in ((_FEMUR, 0.3), (_PATELLA, 0.12), (_TIBIA, 0), (_FIBULA, 0)):
            pivot = np.array([0, -3, 13])
            matrix = (
                np.diag([1 + 0.14 * width, 1, 1])
                @ Rotation.from_rotvec([flexion_angle * flexion, 0, 0]).as_matrix()
                @ pose
            )
            origin = pivot @ pose + shift - pivot @ matrix
            depths = _compute_depths((grid - origin) @ np.linalg.inv(matrix), bone)
            values += (1 + np.tanh(depths / 1.2)) / 2 * (250 + 600 * np.exp(-((depths / 3) ** 2)))
            surface_points = np.vstack([centre + directions * radii for centre, radii in bone])
            landmark_points.append(
                surface_points[(_compute_depths(surface_points, bone) < 0.01) & (abs(surface_points[:, 2]) < 40)]
                @ matrix
                + origin
            )
        values += rng.normal(0, 20, values.shape)
        family[name] = Image(values[..., None], affine), np.vstack(landmark_points)
    return family


def _compute_depths(points: Array, bone: tuple) -> Array:
    """Return the approximate signed distance of `points` (..., 3) from the surface of `bone`, positive inside."""
    return np.max(
        [(1 - np.linalg.norm((points - centre) / radii, axis=-1)) * min(radii) for centre, radii in bone], axis=0
    )
