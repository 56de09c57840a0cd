"""DICOM segmentations, in the patient's LPS millimetres. Only segment names, pixels and geometry are read."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.dicom_files import decode_pixels, get_frame_group, read_modality, read_part_name
from shapelearn.formats.validation import (
    NoShapeError,
    check_affine,
    check_volume,
    make_corrupt_file_error,
    translate_read_errors,
)
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import DeferredShape, LabelVolume, Record, Records

_HEADER_KEYWORDS = ["SegmentationType", "PixelPaddingValue", "SegmentSequence"]
_SAME_SLICE_MILLIMETRES = 1e-3
_MAX_SLICE_OFFSET = 0.1
"""The distance, in slice spacings, by which a frame may be off the regular grid."""


def is_segmentation(path: Path) -> bool:
    return read_modality(path) == "SEG"


def read_segments(path: Path) -> Records:
    """Return the segments by name. Each one's label is its SegmentNumber."""
    from pydicom import dcmread

    parts: dict[str, DeferredShape] = {}
    name_warnings: list[str] = []
    with translate_read_errors("DICOM SEG"), warnings.catch_warnings(action="ignore"):
        dataset = dcmread(path, force=True, stop_before_pixels=True, specific_tags=_HEADER_KEYWORDS)
        # A label map lists its background as a segment.
        background = dataset.get("PixelPaddingValue") if dataset.get("SegmentationType") == "LABELMAP" else None
        for segment in dataset.SegmentSequence:
            if (number := int(segment.SegmentNumber)) not in (0, background):
                name, messages = read_part_name(dataset, segment, "SegmentLabel", number)
                name_warnings += messages
                parts[name if name and name not in parts else f"{name} {number}".strip()] = DeferredShape(path, number)
    if not parts:
        raise NoShapeError("it has no segments")
    return Records([Record(parts=parts, space="LPS", units="mm", warnings=tuple(name_warnings))])


def read_segment(link: DeferredShape) -> LabelVolume:
    """Return the union of the segments of `link`, with the value `link.label`."""
    from pydicom import dcmread

    numbers = [link.label, *(segment.label for segment in link.merged_segments)]
    with translate_read_errors("DICOM SEG"), warnings.catch_warnings(action="ignore"):
        dataset = dcmread(link.path, force=True, defer_size=1 << 16)
        frames = dataset.get("PerFrameFunctionalGroupsSequence", [])
        slice_indices, affine = _locate_frames(dataset, frames)
        for frame_count in len(frames), slice_indices.max() + 3:
            check_volume((dataset.Columns, dataset.Rows, frame_count), np.dtype("u1"))
        if len(frames) != int(dataset.NumberOfFrames) or "PixelData" not in dataset:
            raise make_corrupt_file_error("some of its frames are missing")
        pixels = decode_pixels(dataset)
        # Writers omit empty frames, so an empty slice is added at each end unless the file stores such frames.
        margin = int(pixels.any(axis=(1, 2)).all())
        affine[:3, 3] -= margin * affine[:3, 2]
        voxels = np.zeros(
            (slice_indices.max() + 1 + 2 * margin, *pixels.shape[1:]), np.min_scalar_type(link.label or 1)
        )
        for frame, index, frame_pixels in zip(frames, slice_indices + margin, pixels, strict=True):
            if dataset.SegmentationType == "LABELMAP":
                voxels[index][np.isin(frame_pixels, np.array(numbers))] = link.label
            elif get_frame_group(dataset, frame, "SegmentIdentificationSequence").ReferencedSegmentNumber in numbers:
                maximum = dataset.MaximumFractionalValue if dataset.SegmentationType == "FRACTIONAL" else 1
                voxels[index][frame_pixels >= maximum / 2] = link.label
    return LabelVolume(voxels.T, affine, space="LPS")


def _locate_frames(dataset: Any, frames: Any) -> tuple[Array, Array]:
    """Return each frame's slice index, and the affine of the regular grid that holds them all."""
    groups = [
        [get_frame_group(dataset, frame, keyword) for frame in frames]
        for keyword in ("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence")
    ]
    if not frames or any(group is None for frame_groups in groups for group in frame_groups):
        raise InvalidShapeError("its frames have no position in the patient, so they do not form a volume")
    positions = np.array([group.ImagePositionPatient for group in groups[0]], float)
    orientations = np.array([group.ImageOrientationPatient for group in groups[1]], float)
    spacings = np.array([group.PixelSpacing for group in groups[2]], float)
    if np.ptp(orientations, axis=0).max() > 0.01 or not np.allclose(spacings, spacings[0], rtol=1e-3):
        raise InvalidShapeError("its frames differ in orientation or pixel spacing, so they do not form a volume")
    row_direction, column_direction = orientations[0].reshape(2, 3)
    heights = positions @ np.cross(row_direction, column_direction)
    slice_distances = np.diff(np.sort(heights))
    slice_distances = slice_distances[slice_distances > _SAME_SLICE_MILLIMETRES]
    if not len(slice_distances):
        raise InvalidShapeError("it has only one slice")
    first_position, last_position = positions[heights.argmin()], positions[heights.argmax()]
    # The positions take precedence over SpacingBetweenSlices, which some writers set to the slice thickness.
    for spacing in filter(None, (slice_distances.min(), abs(float(groups[2][0].get("SpacingBetweenSlices") or 0)))):
        step_count = max(np.rint(slice_distances / spacing).sum(), 1)
        indices = np.rint((heights - heights.min()) * step_count / np.ptp(heights)).astype(int)
        step = (last_position - first_position) / step_count
        if (
            np.linalg.norm(first_position + np.outer(indices, step) - positions, axis=1).max()
            <= _MAX_SLICE_OFFSET * spacing
        ):
            affine = np.eye(4)
            affine[:3] = np.column_stack(
                [row_direction * spacings[0, 1], column_direction * spacings[0, 0], step, first_position]
            )
            check_affine(affine)
            return indices, affine
    raise InvalidShapeError(
        f"its frames, {slice_distances.min():.3g} to {slice_distances.max():.3g} mm apart, are not on a regular grid"
    )
