"""ImageJ's regions of interest, singly or in a RoiSet.zip. Coordinates are pixels, y down."""

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath
from zipfile import ZipFile, ZipInfo

import numpy as np

from shapelearn.errors import InvalidShapeError, format_truncated_list
from shapelearn.formats.imagej_outlines import compute_outlines
from shapelearn.formats.validation import NoShapeError, check_archive, translate_read_errors
from shapelearn.shapes.file_contents import Record, Records, Trace, number_landmarks

_NON_OUTLINE_TYPES = {"POINT": "a set of points", "LINE": "a straight line", "ANGLE": "an angle", "NOROI": "empty"}
_OVERLAY_SUBTYPES = {"TEXT": "a text label", "IMAGE": "an image overlay"}


def read_roi(path: Path) -> Records:
    with translate_read_errors("an ImageJ ROI"):
        return Records([replace(_parse_record("", path.read_bytes()), slice_number=None)])


def read_roi_set(path: Path) -> Records:
    with translate_read_errors("an ImageJ RoiSet"):
        check_archive(path)
        with ZipFile(path) as archive:
            entries = [(PurePosixPath(entry.filename), entry) for entry in archive.infolist()]
            records = [
                _read_entry(archive, entry)
                for name, entry in entries
                if name.suffix.lower() == ".roi" and not name.name.startswith(".")
            ]
    if not records:
        raise NoShapeError("it is an archive with no ImageJ ROIs in it")
    # A stack is one subject, so an omitted ROI has no skipped entry and is reported in a note.
    unusable = [f"{record.name} ({record.error})" for record in records if record.error and not record.landmarks]
    is_stack = len({record.slice_number for record in records} - {None}) > 1
    return Records(
        records,
        (f"{path.name} has ROIs with no outline: {format_truncated_list(unusable)}.",) if unusable and is_stack else (),
    )


def _read_entry(archive: ZipFile, entry: ZipInfo) -> Record:
    """Return the entry's record. A corrupt entry gives a record with the cause, so that the others can be used."""
    name = PurePosixPath(entry.filename).stem
    try:
        with translate_read_errors("an ImageJ ROI"):
            return _parse_record(name, archive.read(entry))
    except InvalidShapeError as error:
        return Record(name, error=error.message)


def _parse_record(name: str, contents: bytes) -> Record:
    from roifile import ImagejRoi

    roi = ImagejRoi.frombytes(contents)
    roi_type = roi.roitype.name
    if roi_type in _NON_OUTLINE_TYPES:
        landmarks = number_landmarks(np.array(roi.coordinates(), float)) if roi_type == "POINT" else {}
        return Record(name, landmarks=landmarks, error=f"it is {_NON_OUTLINE_TYPES[roi_type]}, and no outline")
    if roi.subtype.name in _OVERLAY_SUBTYPES:
        return Record(name, error=f"it is {_OVERLAY_SUBTYPES[roi.subtype.name]}, and no outline")
    is_closed = roi_type not in ("POLYLINE", "FREELINE")
    parts = {
        str(number): Trace(loop, is_closed) for number, loop in enumerate(compute_outlines(roi, contents, is_closed), 1)
    }
    # Older versions of ImageJ store the slice number only in the ROI's default name.
    named_slice = int(name.partition("-")[0]) if re.fullmatch(r"\d{4,6}-\d{4,6}-\d{4,6}", name) else None
    return Record(name, parts, slice_number=roi.z_position or roi.position or named_slice, units="pixels")
