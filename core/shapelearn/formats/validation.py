"""The errors of readers, and the checks of a file's declared size against the limits."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from shapelearn.errors import InvalidShapeError, ShapelearnError
from shapelearn.shapes.arrays import Array

MAX_VOXEL_COUNT = 2**31
MAX_VERTEX_COUNT = 20_000_000
MAX_UNPACKED_BYTES = 2**30
_MAX_DEFLATE_RATIO = 1040
NO_ORIENTATION_WARNING = "its header states no orientation, so left and right may be swapped"


class NoShapeError(InvalidShapeError):
    """The file is valid, but contains something other than shapes."""


class NoFacesError(InvalidShapeError):
    """A mesh file has vertices but no faces. The sparse method can use its `points` as a point cloud."""

    def __init__(self, cause: str, points: Array) -> None:
        super().__init__(cause)
        self.points = points


def make_corrupt_file_error(detail: str) -> InvalidShapeError:
    return InvalidShapeError(f"the file is truncated or damaged: {detail}")


@contextmanager
def translate_read_errors(format_name: str) -> Iterator[None]:
    """Convert a library's exception, of any type, to an `InvalidShapeError` that names `format_name`."""
    try:
        yield
    except ShapelearnError, MemoryError:
        raise
    except Exception as error:
        raise make_corrupt_file_error(
            f"it cannot be read as {format_name} ({str(error)[:120] or type(error).__name__})"
        ) from error


def check_volume(shape: Sequence[int], dtype: np.dtype[Any], layer_count: int = 1) -> None:
    size = " × ".join(map(str, shape))
    if len(shape) < 3 or min(shape[:3]) < 2 or any(extent != 1 for extent in shape[3:]):
        raise InvalidShapeError(f"it is not one 3D volume: its size is {size}")
    if layer_count * math.prod(map(int, shape)) > MAX_VOXEL_COUNT:
        raise InvalidShapeError(f"its size, {size}, is over the limit of {MAX_VOXEL_COUNT:,} voxels")
    if dtype.kind not in "biuf":
        raise InvalidShapeError("it holds colours or complex numbers, not labels")


def check_file_size(path: Path, shape: Sequence[int], item_bytes: int, is_compressed: bool) -> None:
    """Reject a `shape` that needs more bytes than `path` can contain, before memory is allocated for it."""
    if math.prod(map(int, shape)) * item_bytes > path.stat().st_size * (_MAX_DEFLATE_RATIO if is_compressed else 1):
        raise make_corrupt_file_error("it is shorter than its header says")


def check_vertex_count(count: int) -> None:
    if count > MAX_VERTEX_COUNT:
        raise InvalidShapeError(f"it claims {count:,} vertices, over the limit of {MAX_VERTEX_COUNT:,}")


def check_affine(affine: Array) -> None:
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise InvalidShapeError("its header gives the voxels no size")


def check_unpacked_size(byte_count: float) -> None:
    if byte_count > MAX_UNPACKED_BYTES:
        raise InvalidShapeError(f"it unpacks to over the limit of {MAX_UNPACKED_BYTES:,} bytes")


def check_archive(path: Path) -> None:
    from zipfile import ZipFile

    with ZipFile(path) as archive:
        check_unpacked_size(sum(entry.file_size for entry in archive.infolist()))


def decode_header_text(encoded: bytes) -> str:
    try:
        return encoded.decode("utf-8")
    except UnicodeDecodeError as error:
        raise InvalidShapeError(
            f"its header is not UTF-8 text: it has the byte 0x{encoded[error.start]:02X}, as in another encoding "
            "such as Windows-1252; save it with a UTF-8 header"
        ) from error
