"""The arguments of an export, and the study's results in the coordinates that exporters need."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from shapelearn.alignment.procrustes import compute_centroid_sizes
from shapelearn.analysis.output import FileWriter
from shapelearn.formats.meshes import write_mesh
from shapelearn.formats.tables import write_table
from shapelearn.formats.vtk_bridge import PointData
from shapelearn.shapes.arrays import Array
from shapelearn.study.state.result import Result
from shapelearn.study.state.run import Run
from shapelearn.study.storage.output_files import list_part_directories
from shapelearn.study.study import Study

ExportFile = tuple[Path, FileWriter]
"""An output path, and the function that writes its contents. Exporters plan files, and `export` writes them."""
ExportFiles = Iterator[ExportFile]


@dataclass(frozen=True)
class ExportContext:
    """What an exporter receives: the arguments of `export`, and values that several exporters derive from them."""

    study: Study
    run: Run | None
    path: Path
    mesh_suffix: str
    maps: PointData
    columns: Mapping[str, Mapping[str, str]]
    """The user's columns that were selected for this export, by column title and then by subject name."""

    @cached_property
    def result(self) -> Result:
        return self.study.result(self.run)

    @cached_property
    def units(self) -> list[str]:
        return [self.study.inputs[name].units or "unstated" for name in self.result.names]

    @cached_property
    def centroid_sizes(self) -> Array:
        """Each subject's centroid size (n_shapes,), or NaN if sizes are not comparable."""
        sizes = compute_centroid_sizes(self.result.points, self.result.model.weights)
        return sizes if self.study.sizes_comparable else np.full_like(sizes, np.nan)

    def iterate_input_shapes(self) -> Iterator[tuple[str, Array, Array, str]]:
        """Yield each subject's name, points, cells and anatomical space, in its input coordinates."""
        result, cells = self.result, self.result.model.cells
        for name, points, is_mirrored in zip(result.names, result.input_points, result.mirrored_mask, strict=True):
            yield name, points, cells[:, ::-1] if is_mirrored else cells, self.study.inputs[name].space

    def split_parts(self, cells: Array) -> list[tuple[str, slice, Array]]:
        """Return each part's directory prefix, point slice and subset of `cells`."""
        return list_part_directories(self.study.parts, cells)

    def iterate_input_parts(self) -> Iterator[tuple[str, Array, Array, str]]:
        """Yield the items of `iterate_input_shapes` for each part, with the part's directory prefixed to the name."""
        for name, points, cells, space in self.iterate_input_shapes():
            for directory, point_slice, part_cells in self.split_parts(cells):
                yield directory + name, points[point_slice], part_cells, space

    def plan_model_files(self, stem: str, points: Array) -> ExportFiles:
        """Yield a file called `stem` for each part of `points` (n_points, dim), in model coordinates."""
        for directory, point_slice, cells in self.split_parts(self.result.model.cells):
            yield self.plan_shape_file(directory + stem, points[point_slice], cells, self.model_space)

    @property
    def model_space(self) -> str:
        """The anatomical space of the model, which has the orientation of its reference subject."""
        return self.study.inputs[self.result.run.reference].space

    def plan_shape_file(self, stem: str, points: Array, cells: Array, space: str) -> ExportFile:
        """Return a mesh file for a surface, and a CSV file for any other `points`."""
        if self.study.dim == 3 and len(cells):
            write = partial(write_mesh, vertices=points, faces=cells, space=space)
            return self.path / f"{stem}{self.mesh_suffix}", write
        return self.path / f"{stem}.csv", partial(
            write_table, header=list("xyz"[: self.study.dim]), rows=points.tolist()
        )

    def resolve_file_path(self, name: str) -> Path:
        """Return the path of a single-file export: `path`, or `name` inside it if `path` is a directory."""
        return self.path / name if self.path.is_dir() else self.path
