"""STL meshes. The reader merges the vertices that the format repeats for each triangle."""

import re
from collections import defaultdict
from itertools import count
from pathlib import Path

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.mesh_headers import apply_comments
from shapelearn.formats.mesh_text import parse_numbers, read_text_bytes
from shapelearn.formats.polygons import make_no_faces_error
from shapelearn.formats.text_lines import read_first_bytes
from shapelearn.formats.validation import MAX_VERTEX_COUNT, check_vertex_count, make_corrupt_file_error
from shapelearn.formats.vtk_bridge import PointData, format_space_comment, write_vtk_mesh
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.coincident_points import merge_coincident_points
from shapelearn.shapes.file_contents import Mesh, MeshWithMetadata

_COMMENT_BYTES, _HEADER_BYTES = 80, 84
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_TEXT_CORNER = re.compile(rb"vertex([^\n]*+)")
_MAX_TRIANGLE_COUNT = 2 * MAX_VERTEX_COUNT


def read_mesh(path: Path) -> Mesh:
    """Read binary or text STL. Vertices are numbered in order of first use."""
    header = read_first_bytes(path, _HEADER_BYTES)
    triangle_count = int.from_bytes(header[_COMMENT_BYTES:], "little")
    stored_count = (path.stat().st_size - _HEADER_BYTES) / _TRIANGLE.itemsize
    # A binary header may also start with "solid". Some writers leave the count at zero.
    if triangle_count <= stored_count and (triangle_count == stored_count or b"\0" in header):
        comments = header[:_COMMENT_BYTES]
        vertices, indices = _read_binary(path, triangle_count or int(stored_count))
    else:
        comments = header.partition(b"\n")[0]
        vertices, indices = _read_text(path)
    check_vertex_count(len(vertices))
    a, b, c = (faces := indices.reshape(-1, 3)).T
    has_area = (a != b) & (b != c) & (c != a)
    mesh = (
        MeshWithMetadata(vertices, faces)
        if has_area.all()
        else MeshWithMetadata(vertices, faces[has_area], index_faces=faces)
    )
    return apply_comments(mesh, comments)


def _read_binary(path: Path, triangle_count: int) -> tuple[Array, Array]:
    if triangle_count > _MAX_TRIANGLE_COUNT:
        raise InvalidShapeError(f"it has {triangle_count:,} triangles, over the limit of {_MAX_TRIANGLE_COUNT:,}")
    if not triangle_count:
        raise make_no_faces_error(np.empty((0, 3)))
    corners = np.fromfile(path, _TRIANGLE, triangle_count, offset=_HEADER_BYTES)["corners"]
    vertices, indices = merge_coincident_points(corners.reshape(-1, 3))
    return vertices.astype(np.float64), indices


def _read_text(path: Path) -> tuple[Array, Array]:
    text = read_text_bytes(path)
    if b"vertex" not in text[:4096]:
        text = text.lower()
    if b"endsolid" not in text[-1024:].lower():
        raise make_corrupt_file_error("it ends before its last triangle, or is not STL")
    # The search starts after the solid's name, which may hold the keyword.
    corners = _TEXT_CORNER.findall(text, text.find(b"loop"), text.rfind(b"endloop"))
    if not corners:
        raise make_no_faces_error(np.empty((0, 3)))
    # A vertex is repeated about six times, and is parsed once.
    index_by_text: dict[bytes, int] = defaultdict(count().__next__)
    text_indices = np.fromiter(map(index_by_text.__getitem__, corners), np.intp, len(corners))
    coordinates = parse_numbers(b" ".join(index_by_text))
    if len(coordinates) != 3 * len(index_by_text) or len(corners) != 3 * text.count(b"endloop"):
        raise make_corrupt_file_error("a facet does not have 3 vertices of 3 coordinates")
    vertices, indices = merge_coincident_points(coordinates.reshape(-1, 3))
    return vertices, indices[text_indices]


def write_mesh(path: Path, mesh: MeshWithMetadata, point_data: PointData) -> None:
    from vtkmodules.vtkIOGeometry import vtkSTLWriter

    writer = vtkSTLWriter()
    writer.SetFileTypeToBinary()
    writer.SetHeader(format_space_comment(mesh))
    write_vtk_mesh(writer, path, mesh)
