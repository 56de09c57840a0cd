"""DICOM images and series. Only pixels and their geometry are read, so no patient identifier is stored."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.dicom_files import decode_pixels, get_frame_group, is_dicom
from shapelearn.formats.images import check_pixel_count
from shapelearn.formats.validation import check_affine, check_volume, translate_read_errors
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import LabelVolume, RasterImage

_HEADER_KEYWORDS = [
    *("ImageType", "Modality", "StudyInstanceUID", "SeriesInstanceUID", "ImagePositionPatient"),
    *("ImageOrientationPatient", "NumberOfFrames", "Rows"),
]
_SLICE_SPACING_TOLERANCE = 0.1
_SPACING_KEYWORDS = ("PixelSpacing", "ImagerPixelSpacing", "ImagePlanePixelSpacing", "NominalScannedPixelSpacing")
_CENTIMETRE_UNIT_CODE = 3


@dataclass(frozen=True)
class DicomHeader:
    is_image: bool
    has_structures: bool
    """Whether the file is a structure set or a segmentation."""
    series: object
    """A key that is equal for the slices of one volume, or None if the image has no position."""
    study: str
    is_multi_frame: bool
    is_auxiliary: bool
    """Whether the file is a localizer, a screen capture or a dose grid, which accompany a scan."""


def read_header(path: Path) -> DicomHeader | None:
    """Return the header of `path`, or None if it is not DICOM. Scanners often write DICOM with no suffix."""
    with (
        suppress(OSError, MemoryError, InvalidShapeError),
        translate_read_errors("DICOM"),
        warnings.catch_warnings(action="ignore"),
    ):
        if not is_dicom(path):
            return None
        from pydicom import dcmread

        dataset = dcmread(path, force=True, stop_before_pixels=True, specific_tags=_HEADER_KEYWORDS)
        series = None
        if dataset.get("ImagePositionPatient") and (orientation := dataset.get("ImageOrientationPatient")):
            series = dataset.get("SeriesInstanceUID"), *np.round(np.array(orientation, float), 2)
        modality, image_type = dataset.get("Modality"), dataset.get("ImageType") or ()
        has_structures = modality in ("RTSTRUCT", "SEG")
        return DicomHeader(
            "Rows" in dataset and not has_structures,
            has_structures,
            series,
            str(dataset.get("StudyInstanceUID") or ""),
            int(dataset.get("NumberOfFrames") or 1) > 1,
            modality == "RTDOSE" or "LOCALIZER" in image_type or "SCREEN SAVE" in image_type,
        )
    return None


def read_image(path: Path) -> RasterImage | LabelVolume:
    """Read one image, in millimetres if it has a pixel spacing, or the volume in an enhanced multi-frame file."""
    with translate_read_errors("DICOM"), warnings.catch_warnings(action="ignore"):
        dataset = _read_dataset(path)
        frames = dataset.get("PerFrameFunctionalGroupsSequence")
        if int(dataset.get("NumberOfFrames") or 1) == 1:
            (height, width), units = _read_pixel_spacing(dataset, frames[0] if frames else None)
            return RasterImage(_compute_intensities(dataset), np.diag([width, height, 1]), units)
        if not frames:
            raise InvalidShapeError(
                "it has several frames, but no PerFrameFunctionalGroupsSequence with their positions"
            )
        get_group = partial(get_frame_group, dataset)
        slices = list(_compute_intensities(dataset))
        for index, frame in enumerate(frames):
            rescale = get_group(frame, "PixelValueTransformationSequence")
            if rescale is not None and "RescaleSlope" in rescale and "RescaleSlope" not in dataset:
                sign = -1 if dataset.PhotometricInterpretation == "MONOCHROME1" else 1
                slices[index] = slices[index] * float(rescale.RescaleSlope) + sign * float(rescale.RescaleIntercept)
        return _stack_slices(
            slices,
            np.array([get_group(frame, "PlanePositionSequence").ImagePositionPatient for frame in frames], float),
            get_group(frames[0], "PlaneOrientationSequence").ImageOrientationPatient,
            get_group(frames[0], "PixelMeasuresSequence").PixelSpacing,
        )


def _read_pixel_spacing(dataset: Any, frame: Any) -> tuple[Array, str]:
    """Return the distances between rows and between columns, and their unit."""
    measures = get_frame_group(dataset, frame, "PixelMeasuresSequence")
    candidates = [measures and measures.get("PixelSpacing"), *map(dataset.get, _SPACING_KEYWORDS)]
    region_spacings = {
        (10 * abs(region.PhysicalDeltaY), 10 * abs(region.PhysicalDeltaX))
        for region in dataset.get("SequenceOfUltrasoundRegions", [])
        if region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRE_UNIT_CODE
    }
    if len(region_spacings) == 1:
        candidates += region_spacings
    for candidate in filter(None, candidates):
        spacing = np.resize(np.array(candidate, float), 2)
        if np.isfinite(spacing).all() and spacing.min() > 0:
            return spacing, "mm"
    ratio = np.resize(np.array(dataset.get("PixelAspectRatio") or 1, float), 2)
    return ratio / ratio[1] if ratio.min() > 0 else np.ones(2), "pixels"


def read_series(paths: Sequence[Path]) -> LabelVolume:
    """Read the slices at `paths`, in any order, as a volume in the patient's LPS millimetres."""
    with translate_read_errors("a DICOM series"), warnings.catch_warnings(action="ignore"):
        first_dataset = _read_dataset(paths[0])
        check_volume((first_dataset.Columns, first_dataset.Rows, len(paths)), np.dtype(np.float32))
        slices, positions = zip(
            *((_compute_intensities(dataset), dataset.ImagePositionPatient) for dataset in map(_read_dataset, paths)),
            strict=True,
        )
        return _stack_slices(
            slices, np.array(positions, float), first_dataset.ImageOrientationPatient, first_dataset.PixelSpacing
        )


def _read_dataset(path: Path) -> Any:
    from pydicom import dcmread

    dataset = dcmread(path, force=True, defer_size=1 << 16)
    if "Rows" not in dataset:
        raise InvalidShapeError("it is not a DICOM image")
    check_pixel_count(dataset.Columns, dataset.Rows)
    if (frame_count := int(dataset.get("NumberOfFrames") or 1)) > 1:
        check_volume((dataset.Columns, dataset.Rows, frame_count), np.dtype(np.float32))
    return dataset


def _compute_intensities(dataset: Any) -> Array:
    from pydicom.pixels import apply_color_lut, apply_modality_lut

    pixels = decode_pixels(dataset)
    interpretation = dataset.get("PhotometricInterpretation")
    if interpretation == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, dataset)
    elif dataset.get("SamplesPerPixel", 1) == 1:
        pixels = apply_modality_lut(pixels, dataset).astype(np.float32)
    return np.asarray(-pixels if interpretation == "MONOCHROME1" else pixels)


def _stack_slices(slices: Sequence[Array], positions: Array, orientation: Any, spacing: Any) -> LabelVolume:
    if len({pixels.shape for pixels in slices}) > 1 or slices[0].ndim != 2:
        raise InvalidShapeError("its slices are in colour, or differ in size")
    row_direction, column_direction = np.array(orientation, float).reshape(2, 3)
    heights = positions @ np.cross(row_direction, column_direction)
    order = np.argsort(heights)
    slice_spacings = np.diff(heights[order])
    if slice_spacings.min() < 1e-3 * slice_spacings.max() or not slice_spacings.max():
        raise InvalidShapeError("several of its slices have the same position, as in a time series")
    if np.ptp(slice_spacings) > _SLICE_SPACING_TOLERANCE * np.median(slice_spacings):
        raise InvalidShapeError(
            f"its slices are from {slice_spacings.min():.3g} to {slice_spacings.max():.3g} mm apart, "
            "so some may be missing"
        )
    first_position, last_position, affine = positions[order[0]], positions[order[-1]], np.eye(4)
    affine[:3] = np.column_stack(
        [
            row_direction * float(spacing[1]),
            column_direction * float(spacing[0]),
            (last_position - first_position) / len(slice_spacings),
            first_position,
        ]
    )
    check_affine(affine)
    return LabelVolume(np.stack([slices[index] for index in order]).T, affine, space="LPS")
