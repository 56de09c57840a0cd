"""Export the complete model, from which every subject can be reconstructed in its input coordinates."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shapelearn.errors import ShapelearnError
from shapelearn.exporters.context import ExportContext, ExportFiles
from shapelearn.formats import statismo, tps
from shapelearn.model.shape_model import compute_principal_components
from shapelearn.shapes.arrays import Array


def export_npz(context: ExportContext) -> ExportFiles:
    yield context.resolve_file_path("model.npz"), partial(_write_npz, arrays=_build_model_arrays(context))


def export_mat(context: ExportContext) -> ExportFiles:
    arrays = _build_model_arrays(context)
    # MATLAB indices start at 1, and a character matrix would pad the names with spaces.
    arrays = {name: array.astype(object) if array.dtype.kind == "U" else array for name, array in arrays.items()}
    yield context.resolve_file_path("model.mat"), partial(_write_mat, arrays=arrays | {"cells": arrays["cells"] + 1})


def export_statismo(context: ExportContext) -> ExportFiles:
    yield context.resolve_file_path("model.h5"), partial(statismo.write_hdf5, **_build_statismo_arrays(context))


def export_scalismo(context: ExportContext) -> ExportFiles:
    yield context.resolve_file_path("model.h5.json"), partial(statismo.write_json, **_build_statismo_arrays(context))


def _build_statismo_arrays(context: ExportContext) -> dict[str, Any]:
    """Return the arguments of the Statismo writers. Its basis is unweighted, so the PCA is recomputed."""
    result, model = context.result, context.result.model
    if not len(model.modes):
        raise ShapelearnError("A Statismo model needs at least one mode, which takes two shapes that differ.")
    offsets = (model.shape(result.scores) - model.mean).reshape(len(result.names), -1)
    sums_of_squares, axes = compute_principal_components(offsets, 0)
    return {
        "mean": model.mean,
        "cells": model.cells,
        "basis": axes.T,
        "variances": sums_of_squares / (len(offsets) - 1),
        "scores": offsets @ axes.T,
        "extras": _build_subject_arrays(context),
    }


def export_tps(context: ExportContext) -> ExportFiles:
    """Export the corresponded points. Mirroring is kept, or geomorph and MorphoJ would compare left with right."""
    specimens = dict(zip(context.result.names, context.result.apply_part_layout(context.result.points), strict=True))
    yield (
        context.resolve_file_path("points.tps"),
        partial(tps.write_landmarks, specimens=specimens, is_scaled=context.study.sizes_comparable),
    )


def _build_model_arrays(context: ExportContext) -> dict[str, Array]:
    result, model = context.result, context.result.model
    return {
        "mean": model.mean,
        "modes": model.modes,
        "variances": model.variances,
        "weights": model.weights,
        "cells": model.cells,
        "scores": result.scores,
        "size_removed": np.array(model.size is not None),
        **_build_subject_arrays(context),
    }


def _build_subject_arrays(context: ExportContext) -> dict[str, Array]:
    result, inputs = context.result, context.study.inputs
    part_arrays = {}
    if context.study.parts:
        counts = [point_slice.stop - point_slice.start for _, point_slice, _ in context.split_parts(result.model.cells)]
        part_arrays = {
            "parts": np.array(context.study.parts),
            "part_points": np.array(counts),
            "part_transforms": result.part_transforms,
        }
    return part_arrays | {
        "names": np.array(result.names),
        "transforms": result.transforms,
        "mirrored": result.mirrored_mask.astype(np.uint8),
        "centroid_sizes": context.centroid_sizes,
        "units": np.array(context.units),
        "spaces": np.array([inputs[name].space or "unstated" for name in result.names]),
        "file_scales": np.array([inputs[name].scale or 1.0 for name in result.names]),
    }


def _write_npz(path: Path, arrays: dict[str, Array]) -> None:
    # Given a name, NumPy would add its own suffix.
    with path.open("wb") as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def _write_mat(path: Path, arrays: dict[str, Array]) -> None:
    from scipy.io import savemat

    with path.open("wb") as file:
        savemat(file, arrays, oned_as="column")
