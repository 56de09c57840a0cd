"""TIFF stacks, and the pixel sizes that ImageJ, OME and TIFF's own tags state."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats import images as pictures
from shapelearn.formats.validation import check_affine, check_file_size, check_volume, translate_read_errors
from shapelearn.formats.voxel_grids import convert_to_millimetres
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import LabelVolume, RasterImage

_DEFAULT_RESOLUTIONS = np.array([2.54, 72, 96, 120, 144, 150, 200, 300, 600])
"""Dots per inch that editors write by default, and that converters restate per centimetre."""


def is_stack(path: Path) -> bool:
    from tifffile import TiffFile

    with translate_read_errors("TIFF"), TiffFile(path) as file:
        return _is_series_per_page(file) or len(file.series[0].axes.replace("S", "")) > 2


def read_stack(path: Path) -> LabelVolume:
    """Read a volume with x as the column, y the row and z the page, and the voxel size of ImageJ or OME."""
    from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile

    with translate_read_errors("TIFF"), TiffFile(path) as file:
        series, page = file.series[0], file.pages.first
        is_series_per_page = _is_series_per_page(file)
        shape = (len(file.pages), *page.shape) if is_series_per_page else series.shape
        if page.photometric == PHOTOMETRIC.RGB:
            raise InvalidShapeError("it holds colours, not labels")
        check_volume(shape, np.dtype(series.dtype))
        if page.compression == COMPRESSION.NONE:
            check_file_size(path, shape[1:], len(file.pages) * page.bitspersample // 8, is_compressed=False)
        return _build_volume(file, file.asarray(key=slice(None)) if is_series_per_page else series.asarray())


def read_page(path: Path, *, as_photograph: bool = False) -> RasterImage:
    """Read a TIFF of one image, with its pixel size if it is calibrated."""
    from tifffile import PHOTOMETRIC, TiffFile

    with translate_read_errors("TIFF"), TiffFile(path) as file:
        page = file.pages.first
        pictures.check_pixel_count(page.imagewidth, page.imagelength)
        # Pillow lacks several sample types, among them NumPy's default 64-bit ones.
        if page.photometric == PHOTOMETRIC.MINISBLACK and len(page.shape) == 2 and page.bitspersample > 1:
            volume = _build_volume(file, page.asarray()[None])
            picture = RasterImage(volume.voxels[..., 0].T)
        else:
            volume = _build_volume(file, np.empty((1, 0, 0)))
            picture = pictures.read_photograph(path) if as_photograph else pictures.read_mask(path)
        is_per_inch = page.resolutionunit == 2 and page.resolution[0] > 1
        dots_per_inch = round(page.resolution[0]) if is_per_inch and volume.units == "pixels" else None
    affine = np.diag([*np.diag(volume.affine)[:2], 1])
    return replace(picture, affine=affine, units=volume.units, dots_per_inch=dots_per_inch)


def _is_series_per_page(file: Any) -> bool:
    """Return whether each page is a separate series. A second series of another size is a thumbnail."""
    return len(file.series) > 1 and all(series.shape == file.pages.first.shape for series in file.series)


def _build_volume(file: Any, pages: Array) -> LabelVolume:
    """Apply the Orientation tag and the calibration to `pages`, which is (page, row, column)."""
    (width, height, depth), unit_names = _read_voxel_size(file)
    volume = LabelVolume(pages.T, np.diag([width, height, depth or 1.0, 1.0]), (), "", "pixels", depth is not None)
    volume = convert_to_millimetres(volume, unit_names, per_grid_axis=True)
    check_affine(volume.affine)
    orientation = file.pages.first.tags.valueof("Orientation", 1)
    if orientation in (5, 6, 7, 8):
        swap = [1, 0, 2, 3]
        volume = replace(volume, voxels=volume.voxels.swapaxes(0, 1), affine=volume.affine[swap][:, swap])
    flipped_axes = {2: (0,), 3: (0, 1), 4: (1,), 6: (0,), 7: (0, 1), 8: (1,)}.get(orientation, ())
    return replace(volume, voxels=np.flip(volume.voxels, flipped_axes))


def _read_voxel_size(file: Any) -> tuple[tuple[float, float, float | None], list[str]]:
    """Return the size and the unit along x, y and z. With no calibration, the width is 1 and there are no units."""
    from tifffile import RESUNIT, xml2dict

    page = file.pages.first
    x_resolution, y_resolution = page.resolution if min(page.resolution) > 0 else (1, 1)
    if file.is_ome:
        images = xml2dict(file.ome_metadata)["OME"]["Image"]
        pixels = (images[0] if isinstance(images, list) else images)["Pixels"]
        width, height, depth = (pixels.get(f"PhysicalSize{axis}") for axis in "XYZ")
        if width and height:
            unit_names = [pixels.get(f"PhysicalSize{axis}Unit", "µm") for axis in ("XYZ" if depth else "XY")]
            return (width, height, depth), unit_names
    elif "unit" in (metadata := file.imagej_metadata or {}):
        # ImageJ writes non-ASCII characters, such as the micro sign, as Java escapes.
        unit_names = [
            re.sub(r"\\u([0-9A-Fa-f]{4})", lambda match: chr(int(match[1], 16)), str(metadata.get(key, "")))
            for key in ("unit", "yunit", "zunit")
        ]
        return (1 / x_resolution, 1 / y_resolution, metadata.get("spacing")), unit_names
    elif page.resolutionunit == RESUNIT.CENTIMETER and abs(_DEFAULT_RESOLUTIONS - 2.54 * x_resolution).min() > 0.1:
        return (10 / x_resolution, 10 / y_resolution, None), ["mm"]
    return (1.0, pictures.compute_pixel_aspect(x_resolution, y_resolution), None), []
