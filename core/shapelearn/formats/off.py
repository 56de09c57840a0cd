"""Geomview OFF meshes."""

import re
from pathlib import Path

from shapelearn.formats.mesh_headers import apply_comments
from shapelearn.formats.mesh_text import read_text_bytes
from shapelearn.formats.text_lines import read_first_bytes
from shapelearn.formats.validation import check_vertex_count, make_corrupt_file_error
from shapelearn.formats.vtk_bridge import extract_mesh, read_from_memory
from shapelearn.shapes.file_contents import Mesh

# The prefixes declare texture coordinates, colours and normals after each position, which VTK's reader skips.
_HEADER = re.compile(rb"(?:\s|#.*)*+(?:ST)?C?N?OFF(?:\s|#.*)*+(?=(\d{1,30}))")


def read_mesh(path: Path) -> Mesh:
    from vtkmodules.vtkIOGeometry import vtkOFFReader

    if header := _HEADER.match(read_first_bytes(path)):
        check_vertex_count(int(header[1]))
    contents = read_text_bytes(path)
    if not (header := _HEADER.match(contents)):
        raise make_corrupt_file_error("it does not start with OFF and a vertex count, as a text OFF file in 3D does")
    check_vertex_count(int(header[1]))
    mesh = extract_mesh(read_from_memory(vtkOFFReader(), b"OFF\n" + contents[header.end() :]))
    return apply_comments(mesh, header[0])
