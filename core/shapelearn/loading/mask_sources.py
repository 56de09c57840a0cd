"""Trace a 2D mask as a source, with the pixel size that its file states."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.registry import read_file, read_planar_segment
from shapelearn.loading.discovery import InputFile
from shapelearn.loading.options import InputOptions
from shapelearn.loading.sources import SubjectSource
from shapelearn.preparation.result import PreparedShape
from shapelearn.shapes import Curve
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import DeferredShape, RasterImage


@dataclass(frozen=True, eq=False)
class TracedMask:
    source: SubjectSource
    dots_per_inch: int | None


def trace_mask(file: InputFile, image: RasterImage, options: InputOptions) -> TracedMask:
    """Trace the outline in units of the pixel width. The width becomes the scale, which a scale table can replace."""
    # scipy.ndimage is slow to import.
    from shapelearn.preparation.silhouettes import build_outline_from_image

    pixels = image.pixels if options.labels or image.opacity is None else image.opacity
    with file.annotate_questions():
        outline = build_outline_from_image(pixels, options.labels, options.component)
    affine = np.eye(3) if image.affine is None else image.affine
    pixel_width = float(np.linalg.norm(affine[:2, 0]))
    pixel_affine = np.diag([1 / pixel_width, 1 / pixel_width, 1]) @ affine
    is_pixel_grid = np.allclose(pixel_affine, np.eye(3))
    if not is_pixel_grid:
        outline = _transform_outline(outline, pixel_affine)
    # A spacing of 1 is what writers store when they know none, so `pixel_size` takes precedence over it.
    is_default = pixel_width == 1 and (image.units == "pixels" or options.pixel_size is not None)
    scale = None if is_default else pixel_width
    source = SubjectSource(
        file.path, file.root, outline, warnings=image.warnings, scale=scale, is_planar=True, units="pixels"
    )
    # Only a grid of square pixels at the origin has the row numbers that y-up landmarks are converted with.
    return TracedMask(replace(source, image_height=len(pixels) if is_pixel_grid else None), image.dots_per_inch)


def _transform_outline(outline: PreparedShape[Curve], affine: Array) -> PreparedShape[Curve]:
    def transform_points(points: Array) -> Array:
        return np.asarray(points @ affine[:2, :2].T + affine[:2, 2])

    pair, second = outline.piece_pair, outline.second_piece
    return replace(
        outline,
        shape=outline.shape.replace_points(transform_points(outline.shape.points)),
        piece_pair=pair and replace(pair, centres=transform_points(pair.centres)),
        second_piece=second and _transform_outline(second, affine),
    )


def trace_planar_segment(source: SubjectSource, options: InputOptions) -> SubjectSource:
    """Trace `source` if it links to a segment of a 2D image. Return any other source unchanged."""
    if not isinstance(link := source.contents, DeferredShape) or not link.label:
        return source
    file = InputFile(link.path, source.root)
    try:
        if (image := read_planar_segment(link)) is not None:
            labels = [link.label]
        elif file.content_type is RasterImage:
            image, labels = read_file(link.path), [link.label, *(other.label or 0 for other in link.merged_segments)]
        else:
            return source
        assert isinstance(image, RasterImage)
        traced = trace_mask(file, image, replace(options, labels=tuple(labels))).source
    except InvalidShapeError as error:
        return replace(source, contents=error)
    return replace(traced, warnings=source.warnings + traced.warnings)


def describe_print_resolutions(masks: Sequence[TracedMask], options: InputOptions) -> list[str]:
    """Return a note if the masks differ in dots per inch, which may or may not be the resolution of a scanner."""
    resolutions = sorted({mask.dots_per_inch for mask in masks if mask.dots_per_inch})
    if len(resolutions) < 2 or options.scale_table:
        return []
    return [
        f"The masks state different print resolutions ({', '.join(map(str, resolutions))} dots per inch), which were "
        "not applied. If they were scanned at those resolutions, give each pixel size in a scale table."
    ]
