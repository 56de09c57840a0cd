"""Movie.BYU meshes. VTK's reader misreads the optional fifth count of the first line as data."""

import re
from pathlib import Path

import numpy as np

from shapelearn.formats.mesh_text import read_text_bytes
from shapelearn.formats.polygons import build_mesh
from shapelearn.formats.validation import check_vertex_count, make_corrupt_file_error
from shapelearn.shapes.file_contents import Mesh

# Columns have a fixed width, so a minus sign can be the only separator between two numbers.
_NUMBER = re.compile(rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


def read_mesh(path: Path) -> Mesh:
    first_line, _, body = read_text_bytes(path).lstrip().partition(b"\n")
    counts = first_line.split()[:4]
    if len(counts) < 4 or not all(count.isdigit() for count in counts):
        raise make_corrupt_file_error("it does not start with four counts")
    part_count, vertex_count, polygon_count, _ = map(int, counts)
    check_vertex_count(vertex_count)
    # Fortran writes the exponent of a double with D.
    body = body.replace(b"D", b"E")
    if _NUMBER.sub(b"", body).strip():
        raise make_corrupt_file_error("it has text where a number belongs")
    numbers = np.array(_NUMBER.findall(body), np.float64)[2 * part_count :]
    vertices, indices = numbers[: 3 * vertex_count], numbers[3 * vertex_count :]
    # A negative index ends each polygon.
    end_indices = np.flatnonzero(indices < 0)[:polygon_count]
    if len(end_indices) < max(polygon_count, 1):
        raise make_corrupt_file_error("it is shorter than its header says")
    connectivity = np.abs(indices[: end_indices[-1] + 1]) - 1
    return build_mesh(vertices.reshape(-1, 3), connectivity, np.diff(end_indices, prepend=-1))
