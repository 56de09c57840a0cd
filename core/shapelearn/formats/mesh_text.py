"""The numbers in text mesh files. They are parsed as bytes, so a comment may be in any 8-bit encoding."""

import codecs
from pathlib import Path

import numpy as np

from shapelearn.formats.text_lines import read_utf8_text
from shapelearn.formats.validation import make_corrupt_file_error
from shapelearn.shapes.arrays import Array


def read_text_bytes(path: Path) -> bytes:
    """Return the contents of `path` without a UTF-8 byte order mark. UTF-16 raises the decoder's error."""
    contents = path.read_bytes()
    if contents.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        read_utf8_text(path)
    if b"\n" not in contents:
        contents = contents.replace(b"\r", b"\n")
    return contents.removeprefix(codecs.BOM_UTF8)


def parse_numbers(text: bytes) -> Array:
    """Parse whitespace-separated numbers in double precision."""
    try:
        # NumPy parses blank text as -1.
        return np.empty(0) if text.isspace() else np.fromstring(text, sep=" ")
    except ValueError as error:
        raise make_corrupt_file_error("it has text where a number belongs") from error
