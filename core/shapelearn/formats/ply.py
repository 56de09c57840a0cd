"""Stanford PLY meshes."""

import re
from dataclasses import dataclass
from pathlib import Path
from struct import Struct

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.mesh_headers import apply_comments
from shapelearn.formats.mesh_text import parse_numbers, read_text_bytes
from shapelearn.formats.polygons import build_mesh, make_no_faces_error
from shapelearn.formats.text_lines import read_first_bytes
from shapelearn.formats.validation import check_vertex_count, make_corrupt_file_error
from shapelearn.formats.vtk_bridge import PointData, format_space_comment
from shapelearn.shapes.arrays import Array, fits_single_precision
from shapelearn.shapes.file_contents import Mesh, MeshWithMetadata

_TYPE_CODES = {
    name: code
    for code, names in {
        "b": b"char int8",
        "B": b"uchar uint8",
        "h": b"short int16",
        "H": b"ushort uint16",
        "i": b"int int32",
        "I": b"uint uint32",
        "q": b"int64",
        "Q": b"uint64",
        "f": b"float float32",
        "d": b"double float64",
    }.items()
    for name in names.split()
}
_TRUNCATION_DETAIL = "it is shorter than its header says"


@dataclass(frozen=True)
class _Property:
    name: bytes
    item_type: Struct
    length_type: Struct | None
    """None unless the property is a list."""


_Columns = dict[bytes, tuple[Array, Array]]
"""By property name: the items of all records, concatenated, and each record's item count."""


def read_mesh(path: Path) -> Mesh:
    """Read a mesh in the file's precision. VTK's reader would round coordinates to single precision."""
    for count in re.findall(rb"\nelement\s+vertex\s+(\d{1,30})", read_first_bytes(path, 2**16)):
        check_vertex_count(int(count))
    contents = read_text_bytes(path)
    if not contents.startswith(b"ply"):
        raise InvalidShapeError("it is not a PLY file")
    if not (header_end := re.search(rb"\nend_header[^\n]*\n", contents)):
        raise make_corrupt_file_error("its header has no end")
    header = contents[: header_end.start()]
    try:
        elements = _read_elements(header, contents[header_end.end() :])
    except (KeyError, ValueError, OverflowError) as error:
        raise make_corrupt_file_error("it has text where a number or a type of number belongs") from error
    vertex_columns, face_columns = elements.get(b"vertex", {}), elements.get(b"face", {})
    if not {b"x", b"y", b"z"} <= vertex_columns.keys():
        raise InvalidShapeError("it has no vertex element with the properties x, y and z")
    vertices = np.column_stack([vertex_columns[axis][0] for axis in (b"x", b"y", b"z")]).astype(np.float64)
    if not (polygons := face_columns.get(b"vertex_indices") or face_columns.get(b"vertex_index")):
        raise make_no_faces_error(vertices)
    mesh = build_mesh(vertices, *polygons)
    return apply_comments(mesh, b"\n".join(re.findall(rb"^(?:comment|obj_info)(.*)", header, re.M)))


def write_mesh(path: Path, mesh: MeshWithMetadata, point_data: PointData) -> None:
    """Write binary PLY. VTK's writer is not used, because it changes a file name that ends in .PLY."""
    faces = np.empty(len(mesh.faces), [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, mesh.faces
    type_name, dtype = ("float", "<f4") if fits_single_precision(mesh.vertices) else ("double", "<f8")
    header = (
        f"ply\nformat binary_little_endian 1.0\ncomment {format_space_comment(mesh)}\n"
        f"element vertex {len(mesh.vertices)}\n"
        f"property {type_name} x\nproperty {type_name} y\nproperty {type_name} z\n"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    path.write_bytes(header.encode() + np.asarray(mesh.vertices, dtype).tobytes() + faces.tobytes())


def _read_elements(header: bytes, body: bytes) -> dict[bytes, _Columns]:
    byte_order = ">" if re.search(rb"^format\s+binary_big_endian", header, re.M) else "<"
    types = {name: Struct(byte_order + code) for name, code in _TYPE_CODES.items()}
    if re.search(rb"^format\s+ascii", header, re.M):
        body, types = parse_numbers(body).tobytes(), dict.fromkeys(types, Struct("=d"))
    elements, offset = {}, 0
    for element, count, lines in re.findall(rb"^element\s+(\S+)\s+(\d+)(.*?)(?=^element|\Z)", header, re.M | re.S):
        declarations = re.findall(rb"^property\s+(?:list\s+(\w+)\s+)?(\w+)\s+(\S+)", lines, re.M)
        properties = [
            _Property(name, types[item], types[length] if length else None) for length, item, name in declarations
        ]
        if int(count) and properties:
            elements[element], offset = _read_records(body, offset, int(count), properties)
    return elements


def _read_records(body: bytes, start: int, count: int, properties: list[_Property]) -> tuple[_Columns, int]:
    """Return the columns of `count` records at the offset `start`, and the offset of their end."""
    spans, end = _locate_items(body, start, 1, properties)
    stride = end - start

    def get_view(data_type: Struct, offset: int, length: int) -> Array:
        return np.ndarray((count, length), data_type.format, body, offset, (stride, data_type.size))

    # Records usually all have the layout of the first, which each column of lengths confirms.
    first_record = list(zip(properties, spans[0].tolist(), strict=True))
    if start + count * stride <= len(body) and all(
        (get_view(field.length_type, offset - field.length_type.size, 1) == length).all()
        for field, (offset, length) in first_record
        if field.length_type
    ):
        return {
            field.name: (get_view(field.item_type, offset, length).reshape(-1), np.broadcast_to(length, count))
            for field, (offset, length) in first_record
        }, start + count * stride
    spans, end = _locate_items(body, start, count, properties)
    columns = {}
    for field, (offsets, lengths) in zip(properties, spans.transpose(1, 2, 0), strict=True):
        size = field.item_type.size
        item_offsets = np.repeat(offsets - size * (np.cumsum(lengths) - lengths), lengths) + size * np.arange(
            lengths.sum()
        )
        items_by_offset: Array = np.ndarray(len(body) - size + 1, field.item_type.format, body, 0, (1,))
        columns[field.name] = items_by_offset[item_offsets], lengths
    return columns, end


def _locate_items(body: bytes, offset: int, count: int, properties: list[_Property]) -> tuple[Array, int]:
    """Return the offset and item count (count, properties, 2) of each property, and the offset of the end."""
    if offset + count * sum((field.length_type or field.item_type).size for field in properties) > len(body):
        raise make_corrupt_file_error(_TRUNCATION_DETAIL)
    spans: list[int] = []
    for _ in range(count):
        for field in properties:
            length = 1
            if field.length_type:
                if offset + field.length_type.size > len(body):
                    raise make_corrupt_file_error(_TRUNCATION_DETAIL)
                length = int(field.length_type.unpack_from(body, offset)[0])
                offset += field.length_type.size
            spans += offset, length
            offset += length * field.item_type.size
            if length < 0 or offset > len(body):
                raise make_corrupt_file_error(_TRUNCATION_DETAIL)
    return np.reshape(spans, (count, len(properties), 2)), offset
