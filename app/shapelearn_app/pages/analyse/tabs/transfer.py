"""The Transfer tab: map points or vertex values from one subject to all the others."""

from dataclasses import replace
from enum import Enum, auto
from pathlib import Path

import numpy as np

from shapelearn import transfer_points, transfer_values
from shapelearn.frontend import Array, SubjectVariant, Transfer, compute_display_rotation, transform_to_model_frame
from shapelearn_app.pages.analyse.outcome_cache import TaskRequest
from shapelearn_app.pages.analyse.result_text import ResultText
from shapelearn_app.pages.analyse.scenes import MAP_LINE_WIDTH
from shapelearn_app.pages.analyse.tabs.base import AnalysisTask
from shapelearn_app.views.colours import ColourScale, get_group_colour
from shapelearn_app.views.images import build_shape_layer
from shapelearn_app.views.picking import PickResult
from shapelearn_app.views.scene import Marker, MeshLayer, Panel, PointLayer, Scene, SceneLayer, ViewFrame
from shapelearn_app.widgets.controls import ValueComboBox, create_button
from shapelearn_app.widgets.pagination import Paginator
from shapelearn_app.widgets.text import format_count


class TransferInput(Enum):
    """The kind of data to transfer."""

    CLICKED_POINTS = auto()
    POINTS = auto()
    VALUES = auto()
    LABELS = auto()


_INPUT_TITLES = {
    TransferInput.CLICKED_POINTS: "Clicked points",
    TransferInput.POINTS: "Points from a table",
    TransferInput.VALUES: "Values from a table",
    TransferInput.LABELS: "Labels from a table",
}
_INPUT_TOOLTIP = """A table of points has one row of coordinates per point.
A table of values, such as thickness, has columns x, y (and z) and then the values, which are interpolated.
A table of labels, such as region numbers, has the same columns. Labels are not interpolated."""
_MAX_MARKER_COUNT = 12


class TransferTask(AnalysisTask[Transfer]):
    title, start_label = "Transfer", "Transfer to all"
    description = "Transfer points, values or labels from one shape to the corresponding positions on all the others."
    is_reportable = False

    def add_controls(self) -> None:
        self._clicked_points: list[tuple[float, ...]] = []
        self._path: Path | None = None
        self.source = ValueComboBox(self._clear_points, "The shape on which the points or values are defined.")
        self.kind = ValueComboBox(self.on_controls_changed, _INPUT_TOOLTIP, _INPUT_TITLES.items())
        self._clear_button = create_button("Clear the points", self._clear_points)
        self.input_form.add_labelled_row("Source", self.source)
        self.input_form.add_labelled_row("Input", self.kind)
        self.input_form.add_rows(self._clear_button)
        self._paginator = Paginator(self.on_controls_changed)
        self.column = ValueComboBox(self.on_controls_changed, "The column of the table to show.")
        self.display_form.add_section("Show")
        self.display_form.add_rows(self.column, self._paginator.buttons)

    @property
    def _uses_clicked_points(self) -> bool:
        return self.kind.value is TransferInput.CLICKED_POINTS

    def refresh_options(self) -> None:
        previous_source = self.source.value
        self.source.set_options((name, name) for name in self.model_result.names)
        if self.source.value != previous_source:
            self._clicked_points = []
        self.input_form.form_layout.setRowVisible(self._clear_button, self._uses_clicked_points)
        self._clear_button.setEnabled(bool(self._clicked_points))
        self.start_button.setText(self.start_label if self._uses_clicked_points else "Choose the table…")
        transfer = self.current_result
        self.column.set_options(enumerate(transfer.columns if transfer else ()))
        self.display_form.form_layout.setRowVisible(self.column, self.column.count() > 1)

    def _clear_points(self, *_: object) -> None:
        self._clicked_points = []
        self.on_controls_changed()

    def on_shape_clicked(self, pick: PickResult) -> None:
        if self._uses_clicked_points and not self.current_result and not self.job:
            self._clicked_points.append(tuple(pick.point.tolist()))
            self.on_controls_changed()

    def get_blocking_reason(self) -> str:
        return "Click the shape to place points." if self._uses_clicked_points and not self._clicked_points else ""

    def prepare_request(self) -> bool:
        if self._uses_clicked_points:
            return True
        path = self.ask_file("Choose a table")
        self._path = path or self._path
        return bool(path)

    def build_request(self) -> TaskRequest:
        points_or_path = tuple(self._clicked_points) if self._uses_clicked_points else self._path
        return {"source": self.source.value, "kind": self.kind.value, "input": points_or_path}

    def compute_result(self, request: TaskRequest) -> Transfer:
        if request["kind"] in (TransferInput.CLICKED_POINTS, TransferInput.POINTS):
            return transfer_points(self.study, request["source"], request["input"])
        return transfer_values(self.study, request["source"], request["input"], request["kind"] is TransferInput.LABELS)

    def advance_shape(self, step: int) -> None:
        self._paginator.advance_page(step)

    def get_display_state(self) -> object:
        return self.build_request(), self._paginator.page_index, self.column.value

    def draw_placeholder(self, message: str) -> ResultText:
        """Show the source shape, unmirrored, so that clicked points are in its input coordinates."""
        source = str(self.source.value)
        variant = SubjectVariant(source, planes=self.study.cuts.all.get(source, ()))
        shape = self.study.preprocessing.get_variant(variant).shape
        frame = ViewFrame.from_points(shape.points, compute_display_rotation(shape.points))
        markers = _build_markers(np.array(self._clicked_points)) if self._uses_clicked_points else []
        self.show_scene(Scene([Panel([build_shape_layer(shape)], frame, source, markers)]))
        return ResultText(self.title, [message] if self._uses_clicked_points else [message, _INPUT_TOOLTIP])

    def draw_result(self, transfer: Transfer) -> ResultText:
        names, source, scale = self.model_result.names, str(self.source.value), None
        if transfer.values:
            column = self.column.currentIndex()
            source_values = transfer.values[source][:, column]
            scale = ColourScale(transfer.columns[column], source_values.min(), source_values.max())
        indices = self._paginator.get_visible_indices(len(names))
        self.show_scene(Scene([self._build_panel(transfer, index, scale) for index in indices], legend=scale))
        content = ", ".join(transfer.columns) or format_count(len(transfer.points[source]), "point")
        notes = []
        if omitted_names := [name for name in self.study.names if name not in transfer.points]:
            notes.append(
                f"Omitted because they are not in the model ({len(omitted_names)}): {', '.join(omitted_names)}."
            )
        return ResultText(
            f"Transferred {content} from {source} to {format_count(len(names) - 1, 'other shape')}",
            ["Saving writes a table for each shape, in that shape's own coordinates."],
            notes,
        )

    def _build_panel(self, transfer: Transfer, index: int, scale: ColourScale | None) -> Panel:
        """Return the subject at `index` in the model's frame, with its transferred values or points."""
        result = self.model_result
        name = result.names[index]
        shape = self.study.subjects[name].shape
        vertices = transform_to_model_frame(result, index, shape.points)
        frame = ViewFrame.from_points(vertices, self.rotation)
        if scale and transfer.values:
            colours = scale.map_to_colours(transfer.values[name][:, self.column.currentIndex()])
            return Panel([MeshLayer(vertices, shape.cells, colours, width=MAP_LINE_WIDTH)], frame, name)
        shape_layer = build_shape_layer(shape)
        layers: list[SceneLayer] = [
            replace(shape_layer, points=transform_to_model_frame(result, index, shape_layer.points))
        ]
        points = transform_to_model_frame(result, index, self.study.sides.convert_points(name, transfer.points[name]))
        if len(points) > _MAX_MARKER_COUNT:
            return Panel([*layers, PointLayer(points, get_group_colour(5), 6)], frame, name)
        return Panel(layers, frame, name, _build_markers(points))


def _build_markers(points: Array) -> list[Marker]:
    return [Marker(point, get_group_colour(index), str(index + 1)) for index, point in enumerate(points)]
