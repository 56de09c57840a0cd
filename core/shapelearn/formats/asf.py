"""AAM shape files, whose coordinates are fractions of an image's width and height."""

from pathlib import Path, PureWindowsPath

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.text_lines import parse_count, parse_point_lines, read_nonblank_lines
from shapelearn.formats.validation import translate_read_errors
from shapelearn.shapes.file_contents import Record, Records, Trace, number_landmarks

_PATH_COLUMN, _X_COLUMN, _Y_COLUMN, _POINT_COLUMN, _SUCCESSOR_COLUMN = 0, 2, 3, 4, 6
_EXIF_ORIENTATION = 274


def read_records(path: Path) -> Records:
    lines = [line for line in read_nonblank_lines(path) if not line[1].startswith("#")]
    if not lines:
        raise InvalidShapeError("it holds only comments")
    point_count = parse_count(lines[0])
    # Later versions of the format append further columns.
    rows = parse_point_lines(
        [(line_number, " ".join(text.split()[:7])) for line_number, text in lines[1 : point_count + 1]],
        point_count,
        (7,),
    )
    image_size = (
        _read_image_size(path.parent / PureWindowsPath(lines[point_count + 1][1]).name)
        if len(lines) > point_count + 1
        else None
    )
    points = rows[:, [_X_COLUMN, _Y_COLUMN]] * (image_size or 1)
    traces = {}
    for path_number in np.unique(rows[np.isfinite(rows[:, _PATH_COLUMN]), _PATH_COLUMN]):
        mask = rows[:, _PATH_COLUMN] == path_number
        first, last = rows[mask][[0, -1]]
        traces[f"{path_number:g}"] = Trace(
            points[mask], bool(last[_SUCCESSOR_COLUMN] == first[_POINT_COLUMN]), image_size is None
        )
    return Records(
        [
            Record(
                parts=traces,
                landmarks=number_landmarks(points) if image_size else {},
                units="pixels" if image_size else "",
            )
        ]
    )


def _read_image_size(path: Path) -> tuple[int, int] | None:
    from PIL import Image

    with translate_read_errors(f"a shape on the image {path.name}"):
        if not path.is_file():
            return None
        with Image.open(path) as image:
            # Images are read with their EXIF orientation applied. Pillow has already transposed a TIFF's size.
            is_transposed = image.format != "TIFF" and image.getexif().get(_EXIF_ORIENTATION) in (5, 6, 7, 8)
            return (image.height, image.width) if is_transposed else image.size
