"""FreeSurfer's surfaces and volumes, and GIFTI surfaces, in the scanner's RAS millimetres."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shapelearn.formats.text_lines import read_first_bytes
from shapelearn.formats.validation import (
    NO_ORIENTATION_WARNING,
    NoShapeError,
    check_affine,
    check_file_size,
    check_vertex_count,
    check_volume,
    translate_read_errors,
)
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import LabelVolume, MeshWithMetadata

_TRIANGLE_MAGIC = b"\xff\xff\xfe"
_SCANNER_SPACE_CODE = 1
_CONFORMED_AXES = np.array([[-1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
"""Left, inferior and anterior, one to a row."""
_NO_CENTRE_WARNING = "it does not state the centre of its volume, so it may be offset from the scan"


def is_surface(path: Path) -> bool:
    return read_first_bytes(path, 3) == _TRIANGLE_MAGIC


def read_surface(path: Path) -> MeshWithMetadata:
    from nibabel.freesurfer import read_geometry

    comment, _, counts = read_first_bytes(path).partition(b"\n\n")
    vertex_count, face_count = int.from_bytes(counts[:4]), int.from_bytes(counts[4:8])
    check_vertex_count(vertex_count)
    check_file_size(path, [vertex_count + face_count], 12, is_compressed=False)
    with translate_read_errors("a FreeSurfer surface"), warnings.catch_warnings(action="ignore"):
        vertices, faces, volume = read_geometry(path, read_metadata=True)
    # The tag (2, 1) follows the faces if the vertices are in scanner coordinates. nibabel does not parse it.
    with path.open("rb") as file:
        file.seek(len(comment) + 10 + 12 * (vertex_count + face_count))
        is_in_scanner = file.read(8) == b"\0\0\0\2\0\0\0\1"
    mesh = MeshWithMetadata(vertices, faces.astype(np.int32), "RAS", millimetres_per_unit=1)
    if is_in_scanner:
        return mesh
    if "cras" not in volume or not volume["valid"].startswith("1"):
        return replace(mesh, warnings=(_NO_CENTRE_WARNING,))
    return _convert_to_scanner(mesh, np.array([volume["xras"], volume["yras"], volume["zras"]]), volume["cras"])


def _convert_to_scanner(mesh: MeshWithMetadata, volume_axes: Array, centre: Array) -> MeshWithMetadata:
    """Transform `mesh` from surface RAS, which assumes `_CONFORMED_AXES` and an origin at the volume's `centre`."""
    return _transform_mesh(mesh, volume_axes.T @ _CONFORMED_AXES, centre)


def _transform_mesh(mesh: MeshWithMetadata, matrix: Array, translation: Array) -> MeshWithMetadata:
    faces = mesh.faces[:, ::-1].copy() if np.linalg.det(matrix) < 0 else mesh.faces
    return replace(mesh, vertices=mesh.vertices @ matrix.T + translation, faces=faces)


def read_volume(path: Path) -> LabelVolume:
    from nibabel.freesurfer import MGHImage
    from nibabel.openers import ImageOpener

    with translate_read_errors("MGH"):
        image: Any = MGHImage.from_filename(path, mmap=False)
        check_volume(image.shape, image.get_data_dtype())
        check_file_size(path, image.shape, image.get_data_dtype().itemsize, is_compressed=path.suffix.lower() == ".mgz")
        voxels = np.asarray(image.dataobj).reshape(image.shape[:3])
        # nibabel substitutes a default orientation where goodRASFlag, at byte 28, is unset.
        with ImageOpener(str(path)) as file:
            is_oriented = int.from_bytes(file.read(30)[28:], signed=True) > 0
    check_affine(image.affine)
    affine = np.array(image.affine, float)
    return LabelVolume(voxels, affine) if is_oriented else LabelVolume(voxels, affine, (NO_ORIENTATION_WARNING,), "")


def read_gifti(path: Path) -> MeshWithMetadata:
    from nibabel.gifti import GiftiImage

    with translate_read_errors("GIFTI"):
        image = GiftiImage.from_filename(path)
        points, triangles = (image.get_arrays_from_intent(intent) for intent in ("pointset", "triangle"))
        if not points or not triangles:
            raise NoShapeError("it holds values for the vertices of a surface, and no surface")
        vertices, faces = np.array(points[0].data, float), np.array(triangles[0].data, np.int32)
        mesh = MeshWithMetadata(vertices.reshape(-1, 3), faces.reshape(-1, 3), "RAS", millimetres_per_unit=1)
        system, metadata = points[0].coordsys, points[0].meta
        if system.dataspace == _SCANNER_SPACE_CODE:
            return mesh
        if "VolGeomC_R" in metadata:
            geometry = np.vstack([_CONFORMED_AXES, np.zeros(3)])
            for (row, column), default in np.ndenumerate(geometry):
                geometry[row, column] = float(metadata.get(f"VolGeom{'XYZC'[row]}_{'RAS'[column]}", default))
            return _convert_to_scanner(mesh, geometry[:3], geometry[3])
        if system.xformspace == _SCANNER_SPACE_CODE:
            affine = np.reshape(system.xform, (4, 4))
            check_affine(affine)
            return _transform_mesh(mesh, affine[:3, :3], affine[:3, 3])
        return mesh
