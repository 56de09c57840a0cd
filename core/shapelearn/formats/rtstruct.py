"""DICOM structure sets, in the patient's LPS millimetres. Only the structures' names and contours are read."""

import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from shapelearn.formats.dicom_files import read_part_name
from shapelearn.formats.validation import NoShapeError, make_corrupt_file_error, translate_read_errors
from shapelearn.shapes.arrays import Array, compute_principal_axes
from shapelearn.shapes.file_contents import Contours, Record, Records

_KEYWORDS = ["Modality", "StructureSetROISequence", "ROIContourSequence"]
_UNDEFINED_LENGTH = 0xFFFFFFFF
_MAX_TILT = 0.05
"""A contour's extent along the slice normal, as a fraction of its size, above which it is not in a slice."""


def read_records(path: Path) -> Records:
    from pydicom import dcmread

    with translate_read_errors("DICOM"), warnings.catch_warnings(action="ignore"):
        # Some planning systems omit the preamble.
        dataset = dcmread(path, force=True, stop_before_pixels=True, specific_tags=_KEYWORDS)
        if "Modality" not in dataset:
            raise make_corrupt_file_error("it is not DICOM, or states no modality")
        if dataset.Modality != "RTSTRUCT":
            raise NoShapeError(f"it is DICOM of modality {dataset.Modality}, not a structure set (RTSTRUCT)")
        # pydicom parses a truncated sequence of defined length without an error.
        element: Any = dataset.get_item("ROIContourSequence")
        if element is None or (element.is_raw and element.length not in (_UNDEFINED_LENGTH, len(element.value or b""))):
            raise make_corrupt_file_error("it ends before the end of its contours")
        items_by_number: dict[int, list[Any]] = defaultdict(list)
        for roi in dataset.ROIContourSequence:
            items_by_number[int(roi.get("ReferencedROINumber") or 0)] += roi.get("ContourSequence") or []
        rois = {int(roi.get("ROINumber") or 0): roi for roi in dataset.get("StructureSetROISequence", [])}
        parts: dict[str, Contours] = {}
        name_warnings: list[str] = []
        for number, items in items_by_number.items():
            if (contours := _read_contours(items)).loops:
                name, messages = (
                    read_part_name(dataset, rois[number], "ROIName", number) if number in rois else ("", ())
                )
                name_warnings += messages
                parts[name if name and name not in parts else f"{name} {number}".strip()] = contours
    if not parts:
        raise NoShapeError("none of its structures has closed contours")
    return Records([Record(parts=parts, space="LPS", units="mm", warnings=tuple(name_warnings))])


def _read_contours(items: list[Any]) -> Contours:
    """Return the usable closed contours among `items`, with a warning that counts the others."""
    # A contour with no stated type is kept: nearly all are closed.
    types = [str(item.get("ContourGeometricType") or "CLOSED") for item in items]
    closed = [
        _parse_points(item)
        for item, geometric_type in zip(items, types, strict=True)
        if geometric_type.startswith("CLOSED")
    ]
    readable = [points for points in closed if points is not None]
    loops = _select_parallel_loops(readable)
    omitted_counts = {
        "with missing or invalid coordinates": len(closed) - len(readable),
        "not parallel to the other slices": len(readable) - len(loops),
        "marked as open": sum(geometric_type.startswith("OPEN") for geometric_type in types),
    }
    messages = [
        f"left out {count} of its {len(items)} contours, {reason}" for reason, count in omitted_counts.items() if count
    ]
    return Contours(loops, tuple(messages))


def _parse_points(contour: Any) -> Array | None:
    try:
        # Parsing the raw bytes avoids one pydicom object per number.
        points = np.array(contour.get_item("ContourData").value.rstrip(b"\0 ").split(b"\\"), float).reshape(-1, 3)
    except AttributeError, ValueError:
        return None
    return points if np.isfinite(points).all() else None


def _select_parallel_loops(loops: list[Array]) -> list[Array]:
    """Return the `loops` that are parallel to the majority, or all of them if there is no majority."""
    offsets = [loop - loop.mean(axis=0) for loop in loops]
    normals = np.array([compute_principal_axes(offset)[:, 0] for offset in offsets if len(offset) > 2])
    if len(normals) < 3:
        return loops
    principal = compute_principal_axes(normals)[:, -1]
    normal = np.median(normals * np.sign(normals @ principal)[:, None], axis=0)
    parallel = [
        loop for loop in loops if np.ptp(loop @ normal) <= _MAX_TILT * np.linalg.norm(np.ptp(loop, axis=0)) + 0.02
    ]
    return parallel if 2 * len(parallel) > len(loops) else loops
