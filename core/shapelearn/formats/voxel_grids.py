"""The geometry that volume formats share: length units, and grids that have only one slice."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.images import check_pixel_count
from shapelearn.formats.validation import check_affine, check_volume
from shapelearn.shapes.file_contents import LabelVolume, RasterImage
from shapelearn.shapes.units import get_millimetres_per_unit


def is_single_slice(shape: Sequence[int]) -> bool:
    return sum(extent > 1 for extent in shape[:3]) == 2 and all(extent == 1 for extent in shape[3:])


def check_grid(shape: Sequence[int], dtype: np.dtype[Any], layer_count: int = 1) -> tuple[int, ...]:
    """Check that `shape` is one volume or one slice within the size limits, and return its three extents."""
    if not is_single_slice(shape):
        check_volume(shape, dtype, layer_count)
    elif dtype.kind not in "biuf":
        raise InvalidShapeError("it holds colours or complex numbers, not labels")
    else:
        check_pixel_count(*(int(extent) for extent in shape if extent > 1))
    return (*map(int, shape), 1)[:3]


def convert_to_millimetres(volume: LabelVolume, unit_names: Sequence[str], *, per_grid_axis: bool) -> LabelVolume:
    """Apply one unit to each grid axis or each world axis. An empty name takes the first stated unit."""
    stated_names = list(dict.fromkeys(filter(None, unit_names)))
    if not stated_names:
        return volume
    factors = [get_millimetres_per_unit(name or stated_names[0]) for name in (*unit_names, "", "")[:3]]
    if None in factors:
        if len(stated_names) > 1:
            raise InvalidShapeError(f"its axes have units that cannot be converted: {', '.join(stated_names)}")
        return replace(volume, units="pixels" if stated_names[0].startswith(("pixel", "voxel")) else stated_names[0])
    if set(factors) == {1}:
        return replace(volume, units="mm")
    scaling = np.diag(np.array([*factors, 1], float))
    warning = f"its coordinates were converted from {' and '.join(stated_names)} to millimetres"
    affine = volume.affine @ scaling if per_grid_axis else scaling @ volume.affine
    return replace(volume, affine=affine, units="mm", warnings=(*volume.warnings, warning))


def squeeze_volume(volume: LabelVolume) -> LabelVolume | RasterImage:
    """Return `volume`, or a picture if it has one slice. The picture keeps the two world axes nearest its plane."""
    if not is_single_slice(volume.voxels.shape):
        check_affine(volume.affine)
        return volume
    steps = volume.affine[:3, :3][:, np.array(volume.voxels.shape) > 1]
    normal = np.cross(*steps.T)
    check_affine(np.column_stack([steps, normal / (np.linalg.norm(steps) or 1)]))
    world_axes = np.delete(np.eye(3), np.argmax(abs(normal)), axis=1)
    # An orthonormal basis of the plane preserves lengths in an oblique slice.
    basis, triangular = np.linalg.qr(world_axes - np.outer(normal, normal @ world_axes) / (normal @ normal))
    affine = np.eye(3)
    affine[:2] = (basis * np.sign(np.diag(triangular))).T @ np.column_stack([steps, volume.affine[:3, 3]])
    return RasterImage(np.squeeze(volume.voxels).T, affine, volume.units)
