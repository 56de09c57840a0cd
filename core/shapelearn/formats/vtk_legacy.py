"""VTK's legacy .vtk meshes."""

from pathlib import Path

from shapelearn.formats.vtk_bridge import PointData, format_space_comment, read_vtk_mesh, write_vtk_mesh
from shapelearn.shapes.file_contents import Mesh, MeshWithMetadata


def read_mesh(path: Path) -> Mesh:
    from vtkmodules.vtkIOLegacy import vtkDataSetReader

    return read_vtk_mesh(vtkDataSetReader(), path)


def write_mesh(path: Path, mesh: MeshWithMetadata, point_data: PointData) -> None:
    from vtkmodules.vtkIOLegacy import vtkPolyDataWriter

    writer = vtkPolyDataWriter()
    writer.SetFileTypeToBinary()
    # Programs built on VTK before version 9 cannot read the newer layout.
    writer.SetFileVersion(42)
    writer.SetHeader(format_space_comment(mesh))
    write_vtk_mesh(writer, path, mesh, point_data)
