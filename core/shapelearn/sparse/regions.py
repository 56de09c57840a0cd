"""A region of interest: two opposite corners of a box, or the corners of a polygon in the plane."""

import numpy as np

from shapelearn.shapes.arrays import Array


def compute_region_mask(region: Array, points: Array) -> Array:
    """Return a mask of the `points` that lie in `region`. An empty `region` contains every point."""
    if not len(region):
        return np.ones(len(points), bool)
    if len(region) == 2:
        return np.asarray(((points >= region.min(axis=0)) & (points <= region.max(axis=0))).all(axis=1))
    from skimage.measure import points_in_poly

    return np.asarray(points_in_poly(points, region))
