"""Conversion of scene layers to VTK actors."""

from functools import cache

import numpy as np
import pyvista
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkDataArray, vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkRenderingCore import vtkActor, vtkPolyDataMapper, vtkRenderer

from shapelearn.frontend import Array, compute_point_normals, normalise_vectors
from shapelearn_app.views.scene import ArrowLayer, MeshLayer, PointLayer, SceneLayer
from shapelearn_app.widgets.theme import get_theme, to_rgb


class LayerActor:
    """A VTK actor that can be reused for any layer with the same cell size and texturing."""

    def __init__(self, layer: SceneLayer, renderer: vtkRenderer) -> None:
        self._vertices_per_cell, self._has_texture = _get_layer_kind(layer)
        self._displayed_state: object = None
        self._cells: Array | None = None
        self._origin = np.zeros(3)
        self.poly_data, self.actor, mapper = vtkPolyData(), vtkActor(), vtkPolyDataMapper()
        mapper.SetInputData(self.poly_data)
        mapper.SetColorModeToDirectScalars()
        self.actor.SetMapper(mapper)
        actor_property = self.actor.GetProperty()
        actor_property.SetRenderPointsAsSpheres(self._vertices_per_cell == 1)
        actor_property.SetAmbient(0.12)
        actor_property.SetSpecular(0.12)
        actor_property.SetSpecularPower(25)
        renderer.AddActor(self.actor)

    def is_compatible(self, layer: SceneLayer) -> bool:
        return _get_layer_kind(layer) == (self._vertices_per_cell, self._has_texture)

    def show_layer(self, layer: SceneLayer, pixel_scale: float) -> None:
        """Update the actor to show `layer`. `pixel_scale` multiplies its line width and point size."""
        self.actor.VisibilityOn()
        if self._displayed_state == (layer, pixel_scale, get_theme()):
            return
        self._displayed_state, actor_property = (layer, pixel_scale, get_theme()), self.actor.GetProperty()
        mesh = _to_mesh_layer(layer)
        points, cells, point_data = mesh.points, mesh.cells, self.poly_data.GetPointData()
        normals = compute_point_normals(points, cells) if cells.shape[1] == 3 else None
        if mesh.pattern and normals is not None:
            point_data.SetTCoords(_to_vtk_array(mesh.pattern[1].reshape(-1, 2)))
            self.actor.SetTexture(_build_texture(mesh.pattern[0]))
            points, normals = points[cells.ravel()], normals[cells.ravel()]
            cells = np.arange(cells.size).reshape(-1, 3)
        self._set_geometry(points, cells)
        if normals is not None:
            point_data.SetNormals(_to_vtk_array(normals))
        has_point_colours = isinstance(mesh.colour, np.ndarray)
        point_data.SetScalars(numpy_to_vtk(mesh.colour, deep=True) if has_point_colours else None)
        base_colour = (
            "white"
            if has_point_colours or mesh.pattern
            else mesh.colour or (get_theme().line if normals is None else get_theme().shape)
        )
        actor_property.SetColor(*to_rgb(str(base_colour)))
        actor_property.SetLighting(self._vertices_per_cell == 3 and mesh.is_lit)
        actor_property.SetSpecularColor(1, 1, 1)
        actor_property.SetOpacity(mesh.opacity)
        actor_property.SetLineWidth(mesh.width * pixel_scale)
        actor_property.SetPointSize(mesh.width * pixel_scale)
        self.poly_data.Modified()

    def set_depth_offset(self, offset: Array) -> None:
        """Translate points and lines by `offset` (3,), so that the surface under them does not occlude them."""
        self.actor.SetPosition(*(self._origin if self._vertices_per_cell == 3 else self._origin + offset))

    def _set_geometry(self, points: Array, cells: Array) -> None:
        # Coordinates are relative to the first point, as float32 is too coarse for shapes far from the origin.
        vtk_points = vtkPoints()
        vtk_points.SetData(_to_vtk_array(points - points[0]))
        self.poly_data.SetPoints(vtk_points)
        self._origin = points[0]
        if cells is not self._cells:
            self._cells, cell_array = cells, vtkCellArray()
            cell_array.SetData(cells.shape[1], numpy_to_vtk(cells.ravel().astype(np.int64), deep=True))
            setters = {1: self.poly_data.SetVerts, 2: self.poly_data.SetLines, 3: self.poly_data.SetPolys}
            setters[cells.shape[1]](cell_array)


def _get_layer_kind(layer: SceneLayer) -> tuple[int, bool]:
    """Return the number of vertices per cell of `layer`, and whether it has a texture."""
    if isinstance(layer, MeshLayer):
        return layer.cells.shape[1], layer.pattern is not None
    return 1 if isinstance(layer, PointLayer) else 3, False


def _to_vtk_array(values: Array) -> vtkDataArray:
    return numpy_to_vtk(values.astype(np.float32), deep=True)


def _to_mesh_layer(layer: SceneLayer) -> MeshLayer:
    if isinstance(layer, PointLayer):
        return MeshLayer(layer.points, np.arange(len(layer.points))[:, None], layer.colour, width=layer.size)
    return _build_arrow_mesh(layer) if isinstance(layer, ArrowLayer) else layer


def _build_arrow_mesh(arrows: ArrowLayer) -> MeshLayer:
    template, faces = _build_arrow_template()
    lengths = np.linalg.norm(arrows.vectors, axis=1, keepdims=True)
    side_axes = normalise_vectors(np.cross(arrows.vectors, [0.36, 0.48, 0.8])) * np.sqrt(lengths * lengths.max())
    axes = np.stack([arrows.vectors, side_axes, np.cross(normalise_vectors(arrows.vectors), side_axes)], axis=1)
    points = template @ axes + arrows.points[:, None]
    cells = faces + len(template) * np.arange(len(points), dtype=np.int32)[:, None, None]
    return MeshLayer(points.reshape(-1, 3), cells.reshape(-1, 3), arrows.colour)


@cache
def _build_arrow_template() -> tuple[Array, Array]:
    arrow = pyvista.Arrow(tip_length=0.3, tip_radius=0.11, tip_resolution=6, shaft_radius=0.035, shaft_resolution=5)
    return np.array(arrow.points, float), arrow.triangulate().regular_faces.astype(np.int32)


def _build_texture(pattern: str) -> pyvista.Texture:
    x, y = np.indices((128, 128))
    is_dark = (x < 64) == (y < 64) if pattern == "checkerboard" else np.minimum((x + 3) % 64, (y + 3) % 64) < 6
    texture = pyvista.Texture(np.where(is_dark[..., None], [52, 110, 176], [240, 236, 226]).astype(np.uint8))
    texture.repeat = texture.interpolate = texture.mipmap = True
    return texture
