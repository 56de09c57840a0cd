"""Common to the DICOM readers: file detection, decoding of names and pixels, and frame attributes."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.text_lines import read_first_bytes
from shapelearn.formats.validation import decode_header_text, translate_read_errors
from shapelearn.shapes.arrays import Array

SUFFIXES = (".dcm", ".dicom", ".ima")
_MODALITY_TAG = 0x00080060


def is_dicom(path: Path) -> bool:
    """Test the suffix, the marker after the preamble or, with no preamble, the first tag (group 0002 or 0008)."""
    start = read_first_bytes(path, 132)
    has_first_tag = len(start) == 132 and start[0] in (2, 8) and start[1] == start[3] == 0 and start[2] <= 0x20
    return path.suffix.lower() in SUFFIXES or start[128:] == b"DICM" or has_first_tag


def read_modality(path: Path) -> str:
    """Return the Modality of `path`, or "" if it is not DICOM."""
    with (
        suppress(OSError, MemoryError, InvalidShapeError),
        translate_read_errors("DICOM"),
        warnings.catch_warnings(action="ignore"),
    ):
        if is_dicom(path):
            from pydicom.filereader import read_partial

            with path.open("rb") as file:
                return str(read_partial(file, lambda tag, *_: tag > _MODALITY_TAG, force=True).get("Modality", ""))
    return ""


def decode_name(dataset: Any, item: Any, keyword: str) -> str:
    """Decode the attribute `keyword` of `item` by the character set of `dataset`, or as UTF-8 if it states none."""
    if (element := item.get_item(keyword)) is None or not element.value:
        return ""
    character_set = item.get("SpecificCharacterSet") or dataset.get("SpecificCharacterSet")
    if character_set in (None, "", "ISO_IR 6"):
        return decode_header_text(element.value).strip("\0 ")
    # pydicom substitutes this character for bytes that it cannot decode.
    if "\ufffd" in (name := str(item.get(keyword)).strip()):
        raise InvalidShapeError(f"its header is not text in its stated character set, {character_set}")
    return name


def read_part_name(dataset: Any, item: Any, keyword: str, number: int) -> tuple[str, tuple[str, ...]]:
    """Return the name of a structure or segment, or "" and a warning if it cannot be decoded."""
    try:
        return decode_name(dataset, item, keyword), ()
    except InvalidShapeError as error:
        return "", (f"structure {number} is listed by its number, because {error.message}",)


def get_frame_group(dataset: Any, frame: Any, keyword: str) -> Any:
    """Return the functional group `keyword` of `frame`, or the one that all frames share, or None."""
    for groups in frame, *dataset.get("SharedFunctionalGroupsSequence", []):
        if groups is not None and groups.get(keyword):
            return groups.get(keyword)[0]
    return None


def decode_pixels(dataset: Any) -> Array:
    from pydicom.uid import ImplicitVRLittleEndian

    from shapelearn.formats.dicom_codecs import register_decoders

    if "TransferSyntaxUID" not in dataset.file_meta:
        # This is the standard's default, for files that have no meta information.
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    syntax = dataset.file_meta.TransferSyntaxUID
    register_decoders()
    try:
        pixels: Array = dataset.pixel_array
    except (RuntimeError, NotImplementedError) as error:
        raise InvalidShapeError(f"its pixels cannot be decoded from {syntax.name}; save it uncompressed") from error
    return pixels
