"""VTK's XML meshes: .vtp polygons and .vtu grids."""

from pathlib import Path

from shapelearn.formats.vtk_bridge import PointData, read_vtk_mesh, write_vtk_mesh
from shapelearn.shapes.file_contents import Mesh, MeshWithMetadata


def read_polygons(path: Path) -> Mesh:
    from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

    return read_vtk_mesh(vtkXMLPolyDataReader(), path)


def read_grid(path: Path) -> Mesh:
    from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

    return read_vtk_mesh(vtkXMLUnstructuredGridReader(), path)


def write_mesh(path: Path, mesh: MeshWithMetadata, point_data: PointData) -> None:
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    write_vtk_mesh(vtkXMLPolyDataWriter(), path, mesh, point_data)
