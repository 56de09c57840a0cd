"""Rendering of 3D scenes with VTK. `ShapeView` handles the mouse, the camera and all text."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget
from pyvistaqt import QtInteractor
from vtkmodules.vtkRenderingCore import vtkLightKit, vtkRenderer

from shapelearn_app.views.actors import LayerActor
from shapelearn_app.views.camera import ScreenProjection
from shapelearn_app.views.scene import Panel
from shapelearn_app.widgets.theme import get_theme, to_rgb

_DEPTH_OFFSET_PIXELS = 4
_MULTISAMPLE_COUNT = 4
_GL_RENDERER = 0x1F01
_SOFTWARE_RENDERER_NAMES = ("llvmpipe", "softpipe", "swiftshader", "software", "gdi generic", "basic render")


class Canvas3D(QtInteractor):
    def __init__(self, parent: QWidget) -> None:
        self._is_software = True
        super().__init__(parent, multi_samples=0, auto_update=False, lighting="none")
        self.setAcceptDrops(False)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.panel_renderers: list[vtkRenderer] = []
        self._panel_actors: list[list[LayerActor]] = []

    def initializeGL(self) -> None:
        super().initializeGL()
        renderer_name = str(self.context().functions().glGetString(_GL_RENDERER)).lower()
        self._is_software = any(keyword in renderer_name for keyword in _SOFTWARE_RENDERER_NAMES)
        self.set_screenshot_mode(False)

    def set_screenshot_mode(self, is_screenshot: bool) -> None:
        """Set multisampling. It triples the frame time of software renderers, so they use it only in screenshots."""
        self.GetRenderWindow().SetMultiSamples(_MULTISAMPLE_COUNT if is_screenshot or not self._is_software else 0)

    def draw_panels(
        self, panels: Sequence[Panel], projections: Sequence[ScreenProjection], magnification: float
    ) -> None:
        background = to_rgb(get_theme().base)
        self.renderer.SetBackground(background)
        while len(self.panel_renderers) < len(panels):
            self._add_renderer()
        for index, (renderer, actors) in enumerate(zip(self.panel_renderers, self._panel_actors, strict=True)):
            renderer.SetDraw(index < len(panels))
            if index < len(panels):
                renderer.SetBackground(background)
                self._update_actors(renderer, actors, panels[index], magnification * self.devicePixelRatioF())
                self._update_camera(renderer, panels[index], projections[index])
                for actor in actors:
                    actor.set_depth_offset(
                        projections[index].axes[:, 2] * _DEPTH_OFFSET_PIXELS * magnification / projections[index].scale
                    )
        QWidget.update(self)

    def _add_renderer(self) -> None:
        renderer, lights = vtkRenderer(), vtkLightKit()
        lights.SetKeyLightIntensity(0.8)
        for set_warmth in (lights.SetKeyLightWarmth, lights.SetFillLightWarmth):
            set_warmth(0.5)
        lights.AddLightsToRenderer(renderer)
        renderer.GetActiveCamera().ParallelProjectionOn()
        self.GetRenderWindow().AddRenderer(renderer)
        self.panel_renderers.append(renderer)
        self._panel_actors.append([])

    def _update_actors(self, renderer: vtkRenderer, actors: list[LayerActor], panel: Panel, pixel_scale: float) -> None:
        """Update `actors` to show `panel`, reusing them where possible, as a new actor compiles its shaders."""
        for index, layer in enumerate(panel.layers):
            if index == len(actors) or not actors[index].is_compatible(layer):
                actors.insert(
                    index,
                    next((actor for actor in actors[index:] if actor.is_compatible(layer)), None)
                    or LayerActor(layer, renderer),
                )
                actors[index + 1 :] = [other for other in actors[index + 1 :] if other is not actors[index]]
            actors[index].show_layer(layer, pixel_scale)
        for unused_actor in actors[len(panel.layers) :]:
            unused_actor.actor.VisibilityOff()

    def _update_camera(self, renderer: vtkRenderer, panel: Panel, projection: ScreenProjection) -> None:
        viewport, width, height = projection.viewport, max(self.width(), 1), max(self.height(), 1)
        renderer.SetViewport(
            viewport.left() / width,
            1 - viewport.bottom() / height,
            viewport.right() / width,
            1 - viewport.top() / height,
        )
        camera, distance = renderer.GetActiveCamera(), 10 * float(np.linalg.norm(panel.frame.half_extents))
        camera.SetFocalPoint(*projection.focus)
        camera.SetPosition(*(projection.focus + distance * projection.axes[:, 2]))
        camera.SetViewUp(*projection.axes[:, 1])
        camera.SetParallelScale(viewport.height() / 2 / projection.scale)
        camera.SetClippingRange(0.5 * distance, 1.5 * distance)
