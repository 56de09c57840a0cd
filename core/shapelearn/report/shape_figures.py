"""Draw grids of outlines or surfaces, in one colour or coloured by a map."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import allow_rasterization
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Colormap, LinearSegmentedColormap, Normalize, to_rgba
from matplotlib.figure import Figure

from shapelearn.analysis.figures import MapGrid, MapScale, PointMap, ShapeGrid
from shapelearn.compute.progress import check_cancelled
from shapelearn.report.style import FIGURE_WIDTH, create_figure
from shapelearn.shapes.arrays import Array, normalise_vectors
from shapelearn.shapes.cells import compute_cell_vectors, compute_point_normals
from shapelearn.stats.effects import ALPHA

_LIGHT_DIRECTION = normalise_vectors(np.array([-0.35, 0.45, 1.0]))
_COLOUR_BY_DIM = {2: "#0072b2", 3: "#a9c7de"}
_NOT_SIGNIFICANT_COLOUR = "#d9d9d9"


@dataclass(frozen=True, eq=False)
class _Colouring:
    values: Array
    colormap: Colormap
    norm: Normalize
    ticks: dict[float, str] | None = None

    @classmethod
    def from_point_map(cls, point_map: PointMap) -> _Colouring:
        values = point_map.values
        match point_map.scale:
            case MapScale.SIGNED:
                limit = float(abs(values).max()) or 1.0
                return cls(values, colormaps["coolwarm"], Normalize(-limit, limit))
            case MapScale.POSITIVE:
                return cls(values, colormaps["viridis"], Normalize(0, float(values.max()) or 1.0))
            case MapScale.P_VALUE:
                ticks = {-np.log10(p_value): f"{p_value:g}" for p_value in (ALPHA, 0.01, 0.001, 0.0001)}
                gradient = LinearSegmentedColormap.from_list("p", ["#f5b324", "#e0452b", "#7a0c3c"])
                colormap = gradient.with_extremes(under=_NOT_SIGNIFICANT_COLOUR)
                return cls(-np.log10(values), colormap, Normalize(-np.log10(ALPHA), 4), ticks)

    def to_colours(self, values: Array) -> Array:
        return np.asarray(self.colormap(self.norm(values)))


class _CancellableFaces(PolyCollection):
    """Checks for cancellation before it is drawn. These take most of the time within one call of `savefig`."""

    @allow_rasterization
    def draw(self, renderer: RendererBase) -> None:
        check_cancelled()
        super().draw(renderer)


def _compute_view_rotations(points: Array) -> list[Array]:
    """Return the rotation of each view. A surface has two, along its shortest axis, with its longest horizontal."""
    if points.shape[1] == 2:
        return [np.eye(2)]
    axes = np.linalg.eigh(np.cov(points.T))[1][:, ::-1].copy()
    axes[:, 2] *= np.sign(np.linalg.det(axes))
    return [axes, axes * [1, -1, -1]]


def _draw_shape(axes: Axes, points: Array, cells: Array, colouring: _Colouring | None) -> None:
    check_cancelled()
    dim = points.shape[1]
    if not len(cells):
        order = np.argsort(points[:, -1])
        point_colours = colouring.to_colours(colouring.values[order]) if colouring else _COLOUR_BY_DIM[2]
        axes.scatter(points[order, 0], points[order, 1], s=6 if colouring else 2, c=point_colours, linewidths=0)
        return
    if colouring:
        colours = colouring.to_colours(colouring.values[cells].mean(axis=1))
    else:
        colours = np.tile(to_rgba(_COLOUR_BY_DIM[dim]), (len(cells), 1))
    if dim == 2:
        width = 3.5 if colouring else 1.6
        axes.add_collection(LineCollection(list(points[cells]), colors=colours, linewidths=width, capstyle="round"))
        return
    normals = normalise_vectors(compute_point_normals(points, cells)[cells].sum(axis=1))
    colours[:, :3] *= 0.5 + 0.5 * (normals @ _LIGHT_DIRECTION).clip(0)[:, None]
    front_faces = np.flatnonzero(compute_cell_vectors(points, cells)[:, 2] > 0)
    order = front_faces[np.argsort(points[cells[front_faces], 2].sum(axis=1))]
    corners, colours = cast(list[Array], points[cells[order], :2]), colours[order]
    faces = _CancellableFaces(
        corners, facecolors=colours, edgecolors=colours, linewidths=0.3, rasterized=True, in_layout=False
    )
    axes.add_collection(faces, autolim=False)


def _create_axes_grid(row_count: int, column_count: int, points: Array, extra_height: float) -> tuple[Figure, Array]:
    """Return a figure and its axes, which share one scale and contain all of `points` (count, 2)."""
    low, high = points.min(axis=0), points.max(axis=0)
    margin, (width, height) = 0.04 * (high - low).max(), high - low
    row_height = min(0.92 * FIGURE_WIDTH / column_count * height / width, 1.9) + 0.15
    figure = create_figure(row_count * row_height + extra_height)
    axes_grid = figure.subplots(row_count, column_count, squeeze=False)
    for axes in axes_grid.flat:
        axes.set(xlim=(low[0] - margin, high[0] + margin), ylim=(low[1] - margin, high[1] + margin), aspect="equal")
        axes.set_axis_off()
    return figure, axes_grid


def draw_shape_grid(grid: ShapeGrid) -> Figure:
    """Draw the shapes of `grid` at one scale. An outline has the mean in grey behind it."""
    rows, mean, cells = grid.rows, grid.mean, grid.cells
    rotation = _compute_view_rotations(mean)[0]
    all_points = np.concatenate([points @ rotation for row in rows for _, points in row])[:, :2]
    figure, axes_grid = _create_axes_grid(len(rows), len(rows[0]), all_points, 0.25 * len(rows))
    for row, row_axes in zip(rows, axes_grid, strict=True):
        for (title, points), axes in zip(row, row_axes, strict=False):
            if mean.shape[1] == 2:
                axes.add_collection(LineCollection(list(mean[cells]), colors="#bbbbbb", linewidths=1))
            _draw_shape(axes, points @ rotation, cells, None)
            axes.set_title(title)
    return figure


def draw_map_grid(grid: MapGrid) -> Figure:
    """Draw a column for each map of `grid`, with its colour bar below."""
    views = [grid.points @ rotation for rotation in _compute_view_rotations(grid.points)]
    figure, axes_grid = _create_axes_grid(len(views), len(grid.maps), np.concatenate(views)[:, :2], 0.9)
    bar_length = min(0.2 * len(grid.maps), 0.8)
    for point_map, column_axes in zip(grid.maps, axes_grid.T, strict=True):
        colouring = _Colouring.from_point_map(point_map)
        for points, axes in zip(views, column_axes, strict=True):
            _draw_shape(axes, points, grid.cells, colouring)
        column_axes[0].set_title(point_map.title)
        mappable = ScalarMappable(colouring.norm, colouring.colormap)
        bar = figure.colorbar(mappable, ax=list(column_axes), location="bottom", shrink=bar_length, aspect=18)
        bar.ax.spines["outline"].set_visible(False)
        if colouring.ticks:
            bar.set_ticks(list(colouring.ticks), labels=list(colouring.ticks.values()), fontsize=8)
    return figure
