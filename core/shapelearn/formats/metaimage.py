"""MetaImage volumes and single slices, in LPS millimetres.

VTK's reader is not used, since it ignores the axes' directions.
"""

import math
import zlib
from pathlib import Path
from typing import BinaryIO

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.validation import (
    check_file_size,
    decode_header_text,
    make_corrupt_file_error,
    translate_read_errors,
)
from shapelearn.formats.voxel_grids import check_grid, convert_to_millimetres, is_single_slice, squeeze_volume
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import LabelVolume, RasterImage

_ELEMENT_DTYPES = {
    **{"CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4", "LONG": "i4"},
    **{"ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4", "DOUBLE": "f8"},
}
_MAX_HEADER_LINE_COUNT = 1000


def read_image(path: Path) -> LabelVolume | RasterImage:
    with translate_read_errors("MetaImage"), path.open("rb") as file:
        header = _read_header(file)
        sizes = [int(size) for size in header["DimSize"].split()]
        is_big_endian = _is_flag_set(header, "BinaryDataByteOrderMSB") or _is_flag_set(header, "ElementByteOrderMSB")
        dtype = np.dtype((">" if is_big_endian else "<") + _ELEMENT_DTYPES[header["ElementType"].removeprefix("MET_")])
        shape = check_grid(sizes, dtype)
        if int(header.get("ElementNumberOfChannels", 1)) > 1:
            raise InvalidShapeError("it holds colours or vectors, not labels")
        data_name = header["ElementDataFile"]
        if data_name.startswith("LIST") or "%" in data_name or not _is_flag_set(header, "BinaryData", "True"):
            raise InvalidShapeError("its voxels are text, or in one file per slice; save it as one .mha")
        data_path, data_offset = (path, file.tell()) if data_name.upper() == "LOCAL" else (path.parent / data_name, 0)
        if not data_path.is_file():
            raise InvalidShapeError(f"its voxels are in {data_name}, which is missing")
        voxels = _read_voxels(
            data_path,
            data_offset + int(header.get("HeaderSize", 0)),
            shape,
            dtype,
            _is_flag_set(header, "CompressedData"),
        )
        affine = _build_affine(header, len(sizes))
    volume = LabelVolume(voxels, affine, space="LPS")
    unit_name = header.get("DistanceUnits", "").strip("?")
    return squeeze_volume(convert_to_millimetres(volume, [unit_name], per_grid_axis=False))


def has_single_slice(path: Path) -> bool:
    with translate_read_errors("MetaImage"), path.open("rb") as file:
        return is_single_slice([int(size) for size in _read_header(file)["DimSize"].split()])


def _build_affine(header: dict[str, str], axis_count: int) -> Array:
    spacing = _parse_field(header, ("ElementSpacing", "ElementSize"), np.ones(axis_count))
    # Each run of `axis_count` numbers is the direction of one axis.
    directions = _parse_field(header, ("TransformMatrix", "Rotation", "Orientation"), np.eye(axis_count))
    origin = _parse_field(header, ("Offset", "Position", "Origin"), np.zeros(axis_count))
    affine, dim = np.eye(4), min(axis_count, 3)
    affine[:dim, :dim] = (directions.reshape(axis_count, axis_count).T * spacing)[:dim, :dim]
    affine[:dim, 3] = origin[:dim]
    return affine


def _read_header(file: BinaryIO) -> dict[str, str]:
    header = {}
    for _ in range(_MAX_HEADER_LINE_COUNT):
        if b"\0" in (line := file.readline(65536)):
            break
        key, _, value = decode_header_text(line).partition("=")
        header[key.strip()] = value.strip()
        if "ElementDataFile" in header:
            return header
    raise make_corrupt_file_error("its header has no end, or is not MetaImage's")


def _read_voxels(path: Path, offset: int, shape: tuple[int, ...], dtype: np.dtype, is_compressed: bool) -> Array:
    check_file_size(path, shape, dtype.itemsize, is_compressed)
    byte_count = math.prod(shape) * dtype.itemsize
    with path.open("rb") as file:
        # HeaderSize = -1 means that the voxels are the last bytes of the file.
        file.seek(offset if offset >= 0 else path.stat().st_size - byte_count)
        buffer = (
            zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(file.read(), byte_count + 1)
            if is_compressed
            else file.read()
        )
    if len(buffer) != byte_count:
        raise make_corrupt_file_error("it has more or fewer voxels than its header says")
    return np.frombuffer(buffer, dtype).reshape(shape, order="F")


def _is_flag_set(header: dict[str, str], key: str, default: str = "False") -> bool:
    return header.get(key, default)[:1] in ("T", "t", "1")


def _parse_field(header: dict[str, str], keys: tuple[str, ...], default: Array) -> Array:
    return next((np.array(header[key].split(), float) for key in keys if key in header), default)
