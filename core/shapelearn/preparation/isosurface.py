"""Marching cubes."""

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import Mesh


def extract_isosurface(field: Array) -> Mesh:
    """Return the zero level set of `field` (i, j, k), in index coordinates. The border of the grid must be negative.

    Positive samples are connected only across voxel faces.
    """
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

    samples = np.ascontiguousarray(field, np.float32)
    image = vtkImageData()
    image.SetDimensions(*samples.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(samples.ravel()))
    flying_edges = vtkFlyingEdges3D()
    flying_edges.SetInputData(image)
    flying_edges.SetValue(0, float(np.finfo(np.float32).tiny))
    flying_edges.ComputeNormalsOff()
    flying_edges.ComputeScalarsOff()
    flying_edges.Update()
    output = flying_edges.GetOutput()
    if not output.GetNumberOfCells():
        raise InvalidShapeError("it is too thin to extract a surface from")
    vertices = vtk_to_numpy(output.GetPoints().GetData())[:, ::-1]
    faces = vtk_to_numpy(output.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    return Mesh(np.array(vertices, np.float64, order="C"), np.array(faces[:, ::-1], np.int32, order="C"))
