"""Writing a 2D image as PNG, or a volume as NIfTI."""

import gzip
from pathlib import Path

import numpy as np

from shapelearn.shapes.arrays import Array
from shapelearn.shapes.coordinate_systems import convert_affine_ras_lps


def write_image(path: Path, values: Array, affine: Array, space: str = "") -> None:
    """Write `values`: (i, j, channels) of 8 or 16 bits, or (i, j, k, 1) with `affine` mapping indices to `space`."""
    if values.ndim == 3:
        from PIL import Image

        Image.fromarray(np.ascontiguousarray((values if values.shape[-1] > 1 else values[..., 0]).swapaxes(0, 1))).save(
            path, "PNG"
        )
        return
    import nibabel

    affine = convert_affine_ras_lps(affine) if space == "LPS" else affine
    path.write_bytes(gzip.compress(nibabel.Nifti1Image(values[..., 0], affine).to_bytes(), 3, mtime=0))
