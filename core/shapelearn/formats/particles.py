"""Particle files, as ShapeWorks reads them: one point per line, with coordinates separated by spaces."""

from pathlib import Path

import numpy as np

from shapelearn.errors import InvalidShapeError, ShapelearnError
from shapelearn.formats.text_lines import format_point_lines, parse_point_lines, read_nonblank_lines
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import Particles, Record, Records


def read_records(path: Path) -> Records:
    return Records([Record(parts={"": Particles(_read_points(path))})])


def read_particles(path: str | Path) -> Array:
    """Return the points (count, 2 or 3), or raise a `ShapelearnError` that names `path`."""
    try:
        return _read_points(Path(path))
    except OSError as error:
        raise ShapelearnError(f"Cannot read {path}: {error.strerror}.") from error
    except InvalidShapeError as error:
        raise ShapelearnError(f"Cannot read {path}: {error.message}.") from error


def write_particles(path: Path, points: Array) -> None:
    path.write_text(format_point_lines(points), encoding="ascii")


def _read_points(path: Path) -> Array:
    lines = read_nonblank_lines(path)
    points = parse_point_lines(lines, len(lines), (3, 2))
    if not len(points) or not np.isfinite(points).all():
        raise InvalidShapeError("it has no points, or coordinates that are not finite numbers")
    return points
