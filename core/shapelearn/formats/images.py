"""Masks, silhouettes and photographs in image files, upright as their EXIF orientation states."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.colour_labels import (
    convert_opaque_colours,
    convert_transparent_colours,
    find_palette_labels,
    move_background_to_zero,
)
from shapelearn.formats.validation import translate_read_errors
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import MAX_LABEL_COUNT, RasterImage

MAX_PIXEL_COUNT = 80_000_000
_MIN_ALPHA_CONTRAST = 32


def read_mask(path: Path) -> RasterImage:
    with _open_oriented_image(path) as (image, geometry):
        # The indices of a small palette are labels. Those of a large one are unordered intensities.
        is_indexed = image.mode == "P" and image.getcolors(MAX_LABEL_COUNT) is not None
        pixels, opacity = None, None
        if image.has_transparency_data and not image.mode.startswith("I"):
            rgba = image.convert("RGBA")
            alpha = np.asarray(rgba.getchannel("A"))
            if np.ptp(alpha) > max(alpha.max() // 2, _MIN_ALPHA_CONTRAST):
                pixels, has_one_label = convert_transparent_colours(rgba, np.asarray(image) if is_indexed else None)
                opacity = alpha if has_one_label else None
        if pixels is None:
            pixels = _convert_opaque_image(image, is_indexed)
        palette_labels = find_palette_labels(image, pixels) if is_indexed else {}
        return replace(geometry, pixels=pixels, opacity=opacity, palette_labels=palette_labels)


def _convert_opaque_image(image: Any, is_indexed: bool) -> Array:
    if is_indexed:
        return move_background_to_zero(np.asarray(image))
    if len(image.getbands()) > 1:
        return convert_opaque_colours(image)
    return np.asarray(image.convert("L") if image.mode in ("1", "P") else image)


def read_photograph(path: Path) -> RasterImage:
    """Read grey levels at their full bit depth, or RGB along the last axis."""
    from PIL import Image

    with _open_oriented_image(path) as (image, geometry):
        if len(image.getbands()) == 1 and image.mode not in ("P", "1"):
            return replace(geometry, pixels=np.asarray(image))
        # The colour of a transparent pixel is arbitrary.
        composited = (
            Image.alpha_composite(Image.new("RGBA", image.size, "gray"), image.convert("RGBA"))
            if image.has_transparency_data
            else image
        )
        return replace(geometry, pixels=np.asarray(composited.convert("RGB")))


def check_pixel_count(width: int, height: int) -> None:
    if width * height > MAX_PIXEL_COUNT:
        raise InvalidShapeError(f"its size, {width} × {height}, is over the limit of {MAX_PIXEL_COUNT:,} pixels")


def compute_pixel_aspect(x_density: float, y_density: float) -> float:
    """Return a pixel's height over its width. Densities are stored rounded, so a ratio within 0.5% of 1 is 1."""
    return 1.0 if abs(x_density / y_density - 1) < 0.005 else x_density / y_density


@contextmanager
def _open_oriented_image(path: Path) -> Iterator[tuple[Any, RasterImage]]:
    """Yield the EXIF-oriented Pillow image, and an empty `RasterImage` with its aspect ratio and resolution."""
    from PIL import ExifTags, Image, ImageOps

    with translate_read_errors("an image"), warnings.catch_warnings(action="ignore"):
        try:
            image = Image.open(path)
        except Image.DecompressionBombError as error:
            raise InvalidShapeError(f"its size is over the limit of {MAX_PIXEL_COUNT:,} pixels") from error
        with image:
            check_pixel_count(image.width, image.height)
            densities = image.info.get("dpi") or image.info.get("aspect") or image.info.get("jfif_density") or (1, 1)
            x_density, y_density = map(float, densities if min(densities) > 0 else (1, 1))
            if image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
                x_density, y_density = y_density, x_density
            ImageOps.exif_transpose(image, in_place=True)
            affine = np.diag([1, compute_pixel_aspect(x_density, y_density), 1])
            dots_per_inch = round(x_density) if "dpi" in image.info and x_density > 1 else None
            yield image, RasterImage(np.empty((0, 0)), affine, dots_per_inch=dots_per_inch)
