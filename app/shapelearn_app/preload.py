"""Imports and kernel compilation that run in the worker thread, because they would block the GUI thread."""

import gc
from functools import cache
from importlib import import_module

from shapelearn.frontend import iterate_with_progress

_COMMON_MODULES = ("numpy", "numba", "shapelearn.study.build", "pyqtgraph", "shapelearn_app.shell.study_view")
_VTK_MODULE_SUFFIXES = ("RenderingOpenGL2", "RenderingUI", "InteractionStyle", "InteractionWidgets")
_SURFACE_MODULES = (
    *(f"vtkmodules.vtk{name}" for name in _VTK_MODULE_SUFFIXES),
    "pyvista",
    "pyvistaqt",
    "shapelearn_app.views.canvas_3d",
)


@cache
def load_engine() -> None:
    """Import the engine and the pages."""
    _import_modules(_COMMON_MODULES)


@cache
def load_views(dim: int) -> None:
    """Import the views for `dim` dimensions, and compile the kernels that the GUI thread calls."""
    load_engine()
    _import_modules(_SURFACE_MODULES if dim == 3 else ())
    import numpy as np

    from shapelearn import Curve, Surface
    from shapelearn.frontend import build_icosphere, compute_point_normals, find_closest_points
    from shapelearn_app.views.thumbnails import render_thumbnail

    shape = Surface(*build_icosphere(0)) if dim == 3 else Curve(np.eye(3)[:, :2], closed=True)
    find_closest_points(shape.points, shape.cells, shape.points)
    compute_point_normals(shape.points, shape.cells)
    compute_point_normals(shape.points, shape.cells.copy())
    if dim == 3:
        render_thumbnail(shape, np.eye(3), 8, 1, False)
    # These objects are never freed, and traversing them in every collection would block the GUI thread.
    gc.freeze()


def _import_modules(module_names: tuple[str, ...]) -> None:
    for module_name in iterate_with_progress("Starting", module_names):
        import_module(module_name)
