"""The display of one example of the sparse method, with its candidates, detected landmarks and imputed landmarks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import QCheckBox

from shapelearn import Image, Result
from shapelearn.frontend import Array, Shape, compute_display_rotation, require_sparse_correspondence
from shapelearn_app.pages.common.slice_sliders import SliceSliders
from shapelearn_app.state.workspace import RequestId, Workspace
from shapelearn_app.views.images import OBLIQUE_ROTATION, IntensityField, build_shape_layer
from shapelearn_app.views.scene import (
    Marker,
    MeshLayer,
    Panel,
    PointLayer,
    Scene,
    SceneLayer,
    ViewFrame,
    build_segment_layer,
)
from shapelearn_app.widgets.controls import FormWidget, create_check_box

CANDIDATE_COLOUR, DETECTED_COLOUR, IMPUTED_COLOUR, REGION_COLOUR = "#f0e442", "#1fb6ff", "#ff3b1f", "#00c08b"
_CANDIDATES_REQUEST = RequestId("Finding interest points")


@dataclass(frozen=True, eq=False)
class _PointCategory:
    title: str
    colour: str
    point_size: float
    tooltip: str


_CANDIDATES = _PointCategory(
    "Candidates", CANDIDATE_COLOUR, 2.5, "Edge points and corners at which a landmark may lie."
)
_DETECTED = _PointCategory("Landmarks", DETECTED_COLOUR, 5, "Landmarks that were detected in this example.")
_IMPUTED = _PointCategory(
    "Imputed landmarks",
    IMPUTED_COLOUR,
    8,
    "Landmarks that were not detected, at the positions that the model predicts.",
)


class ExampleView(FormWidget):
    """Check boxes for the point categories and sliders for the slices. It builds the scene that they select."""

    def __init__(self, workspace: Workspace, on_change: Callable[[], object], show_candidates: bool) -> None:
        super().__init__()
        self._workspace, self._study = workspace, workspace.study
        self._check_boxes: dict[_PointCategory, QCheckBox] = {}
        for category in (_CANDIDATES, _DETECTED, _IMPUTED):
            is_checked = show_candidates or category is not _CANDIDATES
            check_box = create_check_box(category.title, lambda _: on_change(), category.tooltip, is_checked)
            swatch = QPixmap(10, 10)
            swatch.fill(QColor(category.colour))
            check_box.setIcon(QIcon(swatch))
            self._check_boxes[category] = check_box
            self.add_rows(check_box)
        self.slice_sliders = SliceSliders(on_change)
        if self._study.has_images and self._study.dim == 3:
            self.add_rows(self.slice_sliders)

    @property
    def display_state(self) -> object:
        return [check_box.isChecked() for check_box in self._check_boxes.values()], self.slice_sliders.fractions

    def request_candidates(self) -> dict[str, Array]:
        """Return the candidate points of each example, or an empty dict if they are hidden or still being computed."""
        study, config = self._study, self._study.get_run_config()
        if not config.names or not self._check_boxes[_CANDIDATES].isChecked():
            return {}

        def find_candidates() -> dict[str, Array]:
            candidate_sets = study.sparse.get_examples(config).candidates
            return {name: candidates.points for name, candidates in zip(config.names, candidate_sets, strict=True)}

        return self._workspace.request_result(_CANDIDATES_REQUEST, config.shapes_key, find_candidates) or {}

    def build_scene(self, name: str, result: Result | None, markers: Sequence[Marker] = ()) -> Scene:
        subjects = self._study.get_run_subjects(result.run) if result else self._study.subjects
        shape, state, title = subjects[name].shape, self._study.state, name
        points_by_category = {_CANDIDATES: self.request_candidates().get(name)}
        if result and name in result.names:
            index = result.names.index(name)
            landmarks, present = result.points[index], require_sparse_correspondence(result).present[index]
            points_by_category |= {_DETECTED: landmarks[present], _IMPUTED: landmarks[~present]}
            title += f": {present.sum():,} landmarks found, {(~present).sum():,} imputed"
        layers: list[SceneLayer] = [
            PointLayer(points, category.colour, category.point_size)
            for category, points in points_by_category.items()
            if points is not None and self._check_boxes[category].isChecked()
        ]
        if state.region and name == state.reference:
            layers.append(_build_region_layer(np.array(state.region)))
        if isinstance(shape, Image) and shape.dim == 3:
            field = IntensityField.from_image(shape)
            return Scene(field.build_panels(title, layers, markers, self.slice_sliders.fractions), column_count=2)
        frame = ViewFrame.from_points(shape.points, compute_display_rotation(shape.points))
        return Scene([Panel([build_shape_layer(shape), *layers], frame, title, markers)])


def build_landmark_panel(shape: Shape, title: str, points: Array, present: Array) -> Panel:
    rotation = (
        OBLIQUE_ROTATION if isinstance(shape, Image) and shape.dim == 3 else compute_display_rotation(shape.points)
    )
    layers = (
        build_shape_layer(shape),
        PointLayer(points[present], DETECTED_COLOUR, 4),
        PointLayer(points[~present], IMPUTED_COLOUR, 6),
    )
    return Panel(layers, ViewFrame.from_points(shape.points, rotation), title)


def _build_region_layer(region: Array) -> MeshLayer:
    """Return the edges of `region`: the vertices of a polygon, or two opposite corners of a box."""
    if len(region) > 2:
        return build_segment_layer(np.stack([region, np.roll(region, 1, axis=0)], axis=1), REGION_COLOUR, width=2)
    corners = np.array(list(product(*region.T)))
    edges = np.argwhere(np.triu((corners[:, None] != corners).sum(axis=2) == 1))
    return build_segment_layer(corners[edges], REGION_COLOUR, width=2)
