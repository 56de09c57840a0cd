"""Lines and numbers in the text formats of morphometrics."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.missing_values import is_missing_value
from shapelearn.formats.validation import make_corrupt_file_error
from shapelearn.shapes.arrays import Array

NumberedLine = tuple[int, str]


def read_utf8_text(path: Path) -> str:
    """Decode `path` as UTF-8, with or without a byte order mark. Every line ending becomes a line feed.

    Other bytes raise `InvalidShapeError`. As with every reader's error, the caller adds the file's name to the message.
    """
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line_number = len(error.object[: error.start + 1].splitlines())
        raise InvalidShapeError(
            f"it is not UTF-8 text: line {line_number} has the byte 0x{error.object[error.start]:02X}, as in another "
            "encoding such as Windows-1252 or UTF-16; save it as UTF-8 (in Excel, as 'CSV UTF-8')"
        ) from error


def read_nonblank_lines(path: Path) -> list[NumberedLine]:
    """Return the line number and stripped text of each non-blank line."""
    lines = read_utf8_text(path).split("\n")
    return [(line_number, text) for line_number, line in enumerate(lines, 1) if (text := line.strip())]


def parse_line_numbers(line: NumberedLine) -> list[float]:
    """Parse numbers that are separated by commas, or by spaces with either decimal mark. NA becomes NaN."""
    text = line[1].replace(", ", " ")
    tokens = text.replace(",", " " if "." in text else ".").split()
    try:
        return [np.nan if token != "." and is_missing_value(token) else float(token) for token in tokens]
    except ValueError:
        raise InvalidShapeError(f"line {line[0]} has {line[1][:40]!r} in place of numbers") from None


def parse_count(line: NumberedLine) -> int:
    if not line[1].strip().isdecimal() or len(line[1]) > 18:
        raise InvalidShapeError(f"line {line[0]} has {line[1][:40]!r} in place of a count")
    return int(line[1])


def parse_point_lines(lines: Sequence[NumberedLine], point_count: int, widths: tuple[int, ...]) -> Array:
    """Parse `point_count` points, one per line. All must have the same coordinate count, one of `widths`."""
    if len(lines) != point_count:
        raise make_corrupt_file_error(f"it has {len(lines)} points where it declares {point_count}")
    rows = [parse_line_numbers(line) for line in lines]
    width = len(rows[0]) if rows and len(rows[0]) in widths else widths[0]
    for line, row in zip(lines, rows, strict=True):
        if len(row) != width:
            raise InvalidShapeError(f"line {line[0]} has {len(row)} numbers, not {width}")
    return np.array(rows, float).reshape(point_count, width)


def format_point_lines(points: Array) -> str:
    line_format = " ".join(["%.12g"] * points.shape[1]) + "\n"
    return line_format * len(points) % tuple(points.ravel().tolist())


def read_first_bytes(path: Path, byte_count: int = 4096) -> bytes:
    with path.open("rb") as file:
        return file.read(byte_count)
