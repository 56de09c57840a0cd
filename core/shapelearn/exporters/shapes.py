"""Export one file for each shape."""

from functools import partial

import numpy as np

from shapelearn.errors import ShapelearnError
from shapelearn.exporters.context import ExportContext, ExportFile, ExportFiles
from shapelearn.exporters.tables import build_variance_table
from shapelearn.formats import markups, shapeworks
from shapelearn.formats.meshes import write_mesh
from shapelearn.formats.particles import write_particles
from shapelearn.formats.tables import write_table
from shapelearn.formats.vtk_bridge import PointData
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import compute_point_normals
from shapelearn.shapes.coordinate_systems import pad_to_3d
from shapelearn.shapes.file_contents import number_landmarks

_EXPORTED_VARIANCE_FRACTION, _MIN_MODE_COUNT = 0.95, 3


def export_particles(context: ExportContext) -> ExportFiles:
    for name, points, _, _ in context.iterate_input_parts():
        yield context.path / f"{name}.particles", partial(write_particles, points=points)


def export_shapes(context: ExportContext) -> ExportFiles:
    return (context.plan_shape_file(*part) for part in context.iterate_input_parts())


def export_slicer_markups(context: ExportContext) -> ExportFiles:
    for name, points, _, space in context.iterate_input_parts():
        yield (
            context.path / f"{name}.mrk.json",
            partial(markups.write_slicer_json, landmarks=number_landmarks(points), space=space),
        )


def export_modes(context: ExportContext) -> ExportFiles:
    model = context.result.model
    yield from context.plan_model_files("mean", model.mean)
    for mode in _get_leading_modes(context):
        for sign, deviations in (("minus", -2), ("plus", 2)):
            stem, points = f"mode_{mode + 1}_{sign}_2sd", model.along_mode(mode, deviations)
            yield from context.plan_model_files(stem, points)
    header, rows = build_variance_table(context)
    yield context.path / "variances.csv", partial(write_table, header=header, rows=rows)


def export_maps(context: ExportContext) -> ExportFiles:
    result, model = context.result, context.result.model
    if invalid_names := [name for name, values in context.maps.items() if len(values) != len(model.mean)]:
        raise ShapelearnError(f"The map {invalid_names[0]!r} needs a value for each of the {len(model.mean)} points.")
    offsets = result.aligned() - model.mean
    normals = compute_point_normals(model.mean, model.cells)
    standard_deviations = np.sqrt((offsets**2).sum(axis=(0, 2)) / max(len(offsets) - 1, 1))
    mode_displacements = {
        f"mode_{mode + 1}": pad_to_3d(model.deviations[mode] * model.modes[mode])
        for mode in _get_leading_modes(context)
    }
    mean_data = {"standard_deviation": standard_deviations, **mode_displacements, **context.maps}
    yield _plan_vtk_file(context, "mean", model.mean, model.cells, context.model_space, mean_data)
    for (name, points, cells, space), shape_offsets in zip(context.iterate_input_shapes(), offsets, strict=True):
        values = {
            "distance_from_mean": np.linalg.norm(shape_offsets, axis=1),
            "outward_from_mean": (shape_offsets * normals).sum(axis=1),
        }
        yield _plan_vtk_file(context, f"shapes/{name}", points, cells, space, {**values, **context.maps})


def export_shapeworks_project(context: ExportContext) -> ExportFiles:
    result, columns, rows = context.result, context.columns, []
    for (name, points, cells, space), aligned in zip(context.iterate_input_shapes(), result.aligned(), strict=True):
        row = {"name": name}
        for number, (directory, point_slice, part_cells) in enumerate(context.split_parts(cells), 1):
            shape_path, write = _plan_vtk_file(
                context, f"shapes/{directory}{name}", points[point_slice], part_cells, space, {}
            )
            yield shape_path, write
            # Studio warps the groomed shapes, and takes a VTK file for a surface unless its column says contour.
            for prefix in ("contour", "groomed_contour") if context.study.dim == 2 else ("shape", "groomed"):
                row[f"{prefix}_{number}"] = shape_path.relative_to(context.path).as_posix()
            for frame, frame_points in (("local", points), ("world", aligned)):
                row[f"{frame}_particles_{number}"] = file = f"particles/{directory}{name}_{frame}.particles"
                yield context.path / file, partial(write_particles, points=pad_to_3d(frame_points[point_slice]))
        rows.append(row | {f"group_{title}": values.get(name, "") for title, values in columns.items()})
    yield context.path / "project.swproj", partial(shapeworks.write_project, rows=rows)


def _plan_vtk_file(
    context: ExportContext, stem: str, points: Array, cells: Array, space: str, values: PointData
) -> ExportFile:
    suffix = ".vtk" if context.mesh_suffix == ".vtk" else ".vtp"
    return context.path / f"{stem}{suffix}", partial(
        write_mesh, vertices=pad_to_3d(points), faces=cells, space=space, maps=values
    )


def _get_leading_modes(context: ExportContext) -> range:
    model = context.result.model
    return range(len(model.modes))[: max(model.count_modes_for_variance(_EXPORTED_VARIANCE_FRACTION), _MIN_MODE_COUNT)]
