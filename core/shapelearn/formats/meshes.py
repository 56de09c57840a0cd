"""Writing a mesh in the format that its file's suffix names."""

from pathlib import Path

from shapelearn.errors import ShapelearnError
from shapelearn.formats.registry import SUFFIXES, get_suffix
from shapelearn.formats.vtk_bridge import PointData
from shapelearn.shapes.arrays import Array, fits_single_precision
from shapelearn.shapes.file_contents import MeshWithMetadata

MESH_SUFFIXES = tuple(suffix for suffix, file_format in SUFFIXES.items() if file_format.mesh_writer)


def write_mesh(path: str | Path, vertices: Array, faces: Array, space: str = "", maps: PointData | None = None) -> None:
    """Write `vertices` (count, 3) and triangles `faces` (count, 3), in the format of the suffix of `path`.

    `space` is stored where 3D Slicer reads it. VTK's formats also store the point data `maps`, and accept line
    segments (count, 2) as `faces`.
    """
    path = Path(path)
    file_format = SUFFIXES.get(get_suffix(path))
    if file_format is None or file_format.mesh_writer is None:
        raise ShapelearnError(
            f"Cannot write {path}: the suffix of a mesh file must be one of {', '.join(MESH_SUFFIXES)}."
        )
    if file_format.is_single_precision and not fits_single_precision(vertices):
        raise ShapelearnError(
            f"Cannot write {path}: {file_format.name} is too coarse for a shape so far from the origin. Use PLY."
        )
    try:
        # VTK does not report why it cannot open a file.
        path.open("wb").close()
        file_format.mesh_writer(path, MeshWithMetadata(vertices, faces, space), maps or {})
    except OSError as error:
        raise ShapelearnError(f"Cannot write {path}: {error.strerror or error}.") from error
