"""Wavefront OBJ meshes."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.mesh_headers import apply_comments
from shapelearn.formats.mesh_text import read_text_bytes
from shapelearn.formats.validation import MAX_VERTEX_COUNT, check_vertex_count
from shapelearn.formats.vtk_bridge import (
    PointData,
    extract_mesh,
    format_space_comment,
    read_from_memory,
    write_vtk_mesh,
)
from shapelearn.shapes.file_contents import Mesh, MeshWithMetadata

_COMMENT = re.compile(rb"#[^\r\n]*")
_OTHER_STATEMENT = re.compile(rb"\n(?![ \t]*+[vf][ \t])[^\n]*+")
_ATTRIBUTE_INDICES = re.compile(rb"/[-\d/]*+")
_VERTEX_WITH_EXTRAS = re.compile(rb"(\n[ \t]*v(?:[ \t]+\S+){3})[ \t]+\S[^\n]*")
_MIN_VERTEX_BYTES = len(b"v 0 0 0\n")


def read_mesh(path: Path) -> Mesh:
    """Read a mesh whose vertices are those of the `v` statements, in order."""
    contents = read_text_bytes(path)
    if len(contents) > _MIN_VERTEX_BYTES * MAX_VERTEX_COUNT:
        check_vertex_count(contents.count(b"\nv "))
    return apply_comments(extract_mesh(_parse_geometry(contents)), b"\n".join(_COMMENT.findall(contents, 0, 2**16)))


def _parse_geometry(contents: bytes) -> Any:
    """Parse `contents` with VTK. Stripping them is slower than parsing, so it is done only where required.

    VTK rejects several valid forms of the non-geometry statements. It also duplicates the vertex of each face corner
    if texture coordinates or normals have separate indices.
    """
    from vtkmodules.vtkIOGeometry import vtkOBJReader

    with suppress(InvalidShapeError):
        data = read_from_memory(vtkOBJReader(), contents)
        if data.GetNumberOfPoints() != data.GetPolys().GetNumberOfConnectivityIds():
            return data
    return read_from_memory(vtkOBJReader(), _strip_to_geometry(contents))


def _strip_to_geometry(contents: bytes) -> bytes:
    """Remove everything but vertex positions and their indices."""
    text = _COMMENT.sub(b"", b"\n" + contents.replace(b"\r", b"")).replace(b"\\\n", b" ")
    text = _ATTRIBUTE_INDICES.sub(b"", _OTHER_STATEMENT.sub(b"", text))
    return (_VERTEX_WITH_EXTRAS.sub(rb"\1", text) if _VERTEX_WITH_EXTRAS.match(text) else text) + b"\n"


def write_mesh(path: Path, mesh: MeshWithMetadata, point_data: PointData) -> None:
    from vtkmodules.vtkIOGeometry import vtkOBJWriter

    write_vtk_mesh(vtkOBJWriter(), path, mesh)
    path.write_bytes(f"# {format_space_comment(mesh)}\n".encode() + path.read_bytes())
