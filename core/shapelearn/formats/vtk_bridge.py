"""Running VTK's readers and writers, whose failures are otherwise only printed."""

import logging
import mmap
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.mesh_headers import apply_comments
from shapelearn.formats.polygons import build_mesh, make_no_faces_error, run_filter
from shapelearn.formats.text_lines import read_first_bytes
from shapelearn.formats.validation import check_vertex_count, make_corrupt_file_error
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import MeshWithMetadata

PointData = Mapping[str, Array]
"""A scalar or a vector for each point, by name."""

_logger = logging.getLogger(__name__)
_HEADER_BYTES = 2**16
_IMAGE_DATASET = re.compile(rb"\nDATASET\s+(?:STRUCTURED_POINTS|RECTILINEAR_GRID)")
_LEGACY_TEXT_POINTS = re.compile(rb"(\nPOINTS\s+\d+\s+)float", re.I)
_XML_TEXT_POINTS = re.compile(rb'(<Points>\s*<DataArray(?=[^>]*format="ascii")[^>]*?type=")Float32')

# VTK's output window is process-wide, so only one thread at a time can redirect it.
_output_window_lock = threading.Lock()


def check_header(path: Path) -> None:
    """Reject an image or too many vertices early, because VTK's readers allocate whatever a header declares."""
    header = read_first_bytes(path)
    if _IMAGE_DATASET.search(header):
        raise InvalidShapeError("the file holds no mesh, but an image; save it as NIfTI, NRRD or MetaImage")
    keyword = b"NumberOfPoints=" if b"<VTKFile" in header else b"POINTS "
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
        # Field data of any length may precede the points, and an XML file may have several pieces.
        start = max(contents.find(keyword), 0)
        counts = re.findall(keyword + rb"[\"'\s]*(\d{1,30})", contents[start : start + _HEADER_BYTES])
    check_vertex_count(sum(map(int, counts)))


def read_dataset(reader: Any, path: Path) -> Any:
    """Run one of VTK's readers on a legacy or XML file. Coordinates in text are read in double precision."""
    check_header(path)
    header = read_first_bytes(path, _HEADER_BYTES)
    if re.match(rb"# vtk.*\n.*\n\s*ASCII", header, re.I):
        return read_from_memory(reader, _LEGACY_TEXT_POINTS.sub(rb"\1double", path.read_bytes(), count=1))
    if b'format="ascii"' in header:
        return read_from_memory(reader, _XML_TEXT_POINTS.sub(rb"\1Float64", path.read_bytes()))
    reader.SetFileName(str(path))
    return _run_reader(reader)


def read_from_memory(reader: Any, contents: bytes) -> Any:
    """Run one of VTK's readers on `contents`."""
    from vtkmodules.vtkIOCore import vtkMemoryResourceStream

    stream = vtkMemoryResourceStream()
    stream.SetBuffer(contents, len(contents))
    reader.SetStream(stream)
    if hasattr(reader, "SetReadFromInputStream"):
        reader.SetReadFromInputStream(True)
    return _run_reader(reader)


def _run_reader(reader: Any) -> Any:
    with _capture_vtk_messages() as messages:
        reader.Update()
    if messages:
        raise make_corrupt_file_error(_extract_cause(messages[0]))
    return reader.GetOutputDataObject(0)


def get_validated_connectivity(cells: Any, data: Any) -> Array:
    """Return the vertex indices of `cells` after a range check. VTK's filters crash on invalid indices."""
    from vtkmodules.util.numpy_support import vtk_to_numpy

    connectivity = vtk_to_numpy(cells.GetConnectivityArray())
    if not cells.IsValid() or ((connectivity < 0) | (connectivity >= data.GetNumberOfPoints())).any():
        raise make_corrupt_file_error("some faces name vertices that do not exist")
    return connectivity


def format_space_comment(mesh: MeshWithMetadata) -> str:
    """Return the comment from which 3D Slicer reads a mesh's coordinate system."""
    return f"shapelearn SPACE={mesh.space}" if mesh.space else "shapelearn"


def read_vtk_mesh(reader: Any, path: Path) -> MeshWithMetadata:
    """Read the mesh in a legacy or XML file."""
    data = read_dataset(reader, path)
    return apply_comments(extract_mesh(data), collect_comments(data, path))


def extract_mesh(data: Any) -> MeshWithMetadata:
    """Return the triangles of a reader's output: polygons, strips or the boundary of solid cells."""
    from vtkmodules.util.numpy_support import vtk_to_numpy

    if data is None or not (data.IsA("vtkPolyData") or data.IsA("vtkUnstructuredGrid")):
        raise InvalidShapeError("the file holds no mesh")
    is_grid = data.IsA("vtkUnstructuredGrid")
    cell_arrays = [
        cell_array
        for cell_array in ([data.GetCells()] if is_grid else [data.GetPolys(), data.GetStrips()])
        if cell_array
    ]
    if not any(cell_array.GetNumberOfCells() for cell_array in cell_arrays):
        raise make_no_faces_error(get_points(data))
    for cell_array in cell_arrays:
        get_validated_connectivity(cell_array, data)
    surface = _extract_boundary(data) if is_grid else data
    if surface.GetNumberOfStrips():
        from vtkmodules.vtkFiltersCore import vtkTriangleFilter

        surface = run_filter(vtkTriangleFilter(), surface)
    if not surface.GetNumberOfPolys():
        raise InvalidShapeError("the file holds no faces, only points or lines")
    vertices, polygons = get_points(surface), surface.GetPolys()
    connectivity = vtk_to_numpy(polygons.GetConnectivityArray())
    if is_grid and (file_indices := surface.GetPointData().GetArray("vtkOriginalPointIds")):
        # The filter renumbers the points in order of first use.
        order = np.argsort(vtk_to_numpy(file_indices), kind="stable")
        vertices, connectivity = vertices[order], np.argsort(order)[connectivity]
    return build_mesh(vertices, connectivity, np.diff(vtk_to_numpy(polygons.GetOffsetsArray())))


def get_points(data: Any) -> Array:
    from vtkmodules.util.numpy_support import vtk_to_numpy

    return vtk_to_numpy(data.GetPoints().GetData()).astype(np.float64) if data.GetNumberOfPoints() else np.empty((0, 3))


def collect_comments(data: Any, path: Path) -> bytes:
    """Return the fields SPACE and units as NAME=VALUE, then the legacy title or the XML comments."""
    fields, header = data.GetFieldData(), read_first_bytes(path)
    arrays = (fields.GetAbstractArray(index) for index in range(fields.GetNumberOfArrays()))
    statements = [
        f"{array.GetName()}={array.GetValue(0)}".encode()
        for array in arrays
        if array.IsA("vtkStringArray")
        and array.GetNumberOfValues()
        and re.fullmatch(r"space|(length|coordinate|spatial)?[ _]?units?", str(array.GetName()), re.I)
    ]
    comments = re.findall(rb"<!--(.*?)-->", header, re.S) if b"<VTKFile" in header else header.splitlines()[1:2]
    return b"\n".join(statements + comments)


def write_vtk_mesh(writer: Any, path: Path, mesh: MeshWithMetadata, point_data: PointData | None = None) -> None:
    """Write the mesh, or raise `OSError`."""
    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.vtkCommonCore import vtkPoints, vtkStringArray
    from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

    points, cells, polygons = vtkPoints(), vtkCellArray(), vtkPolyData()
    points.SetData(numpy_to_vtk(np.array(mesh.vertices, np.float64, order="C"), deep=True))
    connectivity = np.array(mesh.faces if len(mesh.faces) else np.arange(len(mesh.vertices))[:, None], np.int32)
    cells.SetData(connectivity.shape[1], numpy_to_vtk(connectivity.ravel(), deep=True))
    polygons.SetPoints(points)
    set_cells = {1: polygons.SetVerts, 2: polygons.SetLines, 3: polygons.SetPolys}[connectivity.shape[1]]
    set_cells(cells)
    for name, values in (point_data or {}).items():
        array = numpy_to_vtk(np.array(values, np.float64, order="C"), deep=True)
        array.SetName(name)
        polygons.GetPointData().AddArray(array)
    if mesh.space:
        space = vtkStringArray()
        space.SetName("SPACE")
        space.InsertNextValue(mesh.space)
        polygons.GetFieldData().AddArray(space)
    with _capture_vtk_messages() as messages:
        writer.SetFileName(str(path))
        writer.SetInputData(polygons)
        writer.Write()
    # Some writers do not report a full disk. Every format needs at least one byte per triangle.
    if messages or writer.GetErrorCode() or path.stat().st_size < len(mesh.faces):
        raise OSError("the file was not written in full; the disk may be full")


def _extract_boundary(grid: Any) -> Any:
    from vtkmodules.vtkFiltersGeometry import vtkDataSetSurfaceFilter

    algorithm = vtkDataSetSurfaceFilter()
    algorithm.PassThroughPointIdsOn()
    return run_filter(algorithm, grid)


@contextmanager
def _capture_vtk_messages() -> Iterator[list[str]]:
    """Redirect VTK's errors and warnings to the log. On exit, the list has VTK's output if there was any.

    An observer on the reader would miss the messages of its helper objects, such as the XML parser.
    """
    from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow

    messages: list[str] = []
    with _output_window_lock:
        previous_window, previous_verbosity = vtkOutputWindow.GetInstance(), vtkLogger.GetCurrentVerbosityCutoff()
        window = vtkStringOutputWindow()
        vtkOutputWindow.SetInstance(window)
        vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
        try:
            yield messages
        finally:
            vtkOutputWindow.SetInstance(previous_window)
            vtkLogger.SetStderrVerbosity(previous_verbosity)
    if output := window.GetOutput():
        # VTK returns bytes if a message quotes text that is not UTF-8.
        messages.append(output if isinstance(output, str) else output.decode(errors="backslashreplace"))
        _logger.debug("VTK reported: %s", messages[0])


def _extract_cause(vtk_output: str) -> str:
    """Return the first message in `vtk_output`, without its source location. It is used only for display."""
    # The first line names VTK's source file. The second is "vtkClass (address): cause".
    second_line = vtk_output.partition("\n")[2].partition("\n")[0]
    cause = second_line.split("): ", 1)[-1].partition(" for file:")[0].strip(" .")
    # The pipeline's message, "Algorithm ... returned failure", has no cause.
    return cause if cause and not cause.startswith("Algorithm") else "its contents cannot be read"
