"""Statismo's and Scalismo's models. A shape is ``mean + basis @ (sqrt(variances) * coefficients)``."""

import time
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats import hdf5_json
from shapelearn.formats.validation import (
    MAX_UNPACKED_BYTES,
    NoShapeError,
    make_corrupt_file_error,
    translate_read_errors,
)
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import Particles, Record, Records

_EXTRAS_GROUP = "modelinfo/shapelearn"
_EMPTY_GROUPS = ("modelinfo/modelBuilder-0/dataInfo", "modelinfo/modelBuilder-0/parameters")
_MODEL_ROOTS = ("", "shape/")
"""A morphable model stores its shape model in a group, beside those of colour and expression."""
_SYNTHETIC_WARNING = "it is a synthetic shape that represents the model, not a real subject"


class StatismoModel(TypedDict):
    """The arrays of a model to write."""

    mean: Array
    """(points, dim)."""
    cells: Array
    """(count, 2 or 3): line segments or triangles."""
    basis: Array
    """(coordinates, modes), orthonormal."""
    variances: Array
    scores: Array
    """(shapes, modes), not standardised."""
    extras: Mapping[str, Any]
    """Further datasets, by name."""


def read_hdf5(path: Path) -> Records:
    import h5py

    with translate_read_errors("a Statismo model"), h5py.File(path, "r") as file:
        return _build_records(file, path.name)


def read_json(path: Path) -> Records:
    with translate_read_errors("a Scalismo model"):
        return _build_records(hdf5_json.read_datasets(path), path.name)


def write_hdf5(path: Path, **model: Unpack[StatismoModel]) -> None:
    """Write `model` as HDF5."""
    import h5py

    # HDF5 crashes on a full disk, so the file is built in memory.
    with h5py.File(contents := BytesIO(), "w") as file:
        for name, value in _build_datasets(**model).items():
            file[name] = _encode_for_hdf5([value] if isinstance(value, str) else value)
        for name in _EMPTY_GROUPS:
            file.create_group(name)
        for name, text in _build_representer_attributes(model["cells"]).items():
            file["representer"].attrs[name] = _encode_for_hdf5([text])
    path.write_bytes(contents.getvalue())


def write_json(path: Path, **model: Unpack[StatismoModel]) -> None:
    """Write `model` as HDF5/JSON."""
    attributes = {"representer": _build_representer_attributes(model["cells"])}
    hdf5_json.write_datasets(path, _build_datasets(**model), _EMPTY_GROUPS, attributes)


def _build_records(file: Any, file_name: str) -> Records:
    """Return the training shapes if `file` has their scores, or else shapes with the model's mean and covariance.

    `file` maps HDF5 paths to datasets.
    """
    root = next((root for root in _MODEL_ROOTS if f"{root}model/pcaBasis" in file), None)
    if root is None:
        raise NoShapeError("it is an HDF5 file with no Statismo model in it")
    if f"{root}representer/points" not in file:
        raise InvalidShapeError("its model has no representer/points, so it is of images or predates Statismo 0.9")
    mean, basis, variances = (_read_array(file, f"{root}model/{name}") for name in ("mean", "pcaBasis", "pcaVariance"))
    dim = len(file[f"{root}representer/points"])
    cells = _read_array(file, f"{root}representer/cells").T.astype(np.int32)
    if cells.size and cells.shape[1] > 3:
        raise InvalidShapeError("its model is of a tetrahedral mesh, not of a surface or an outline")
    version = [_read_array(file, f"version/{name}Version").sum() for name in ("major", "minor")]
    # Before version 0.9 the basis was stored scaled.
    if version >= [0, 9]:
        basis = basis * np.sqrt(variances.ravel())
    scores = _get_training_scores(_read_array(file, f"{root}modelinfo/scores"), variances.size)
    has_training_scores = scores is not None
    scores = _compute_synthetic_scores(variances.size) if scores is None else scores
    if 8 * len(scores) * mean.size > MAX_UNPACKED_BYTES:
        raise InvalidShapeError(f"its shapes would take over the limit of {MAX_UNPACKED_BYTES:,} bytes")
    shapes = (mean.ravel() + scores @ basis.T).reshape(len(scores), -1, dim)
    names = [f"{'shape' if has_training_scores else 'synthetic'}_{index + 1:03}" for index in range(len(scores))]
    if has_training_scores and f"{_EXTRAS_GROUP}/names" in file:
        names = [name if isinstance(name, str) else name.decode() for name in file[f"{_EXTRAS_GROUP}/names"]]
    if cells.size and (cells.min() < 0 or cells.max() >= shapes.shape[1]):
        raise make_corrupt_file_error("some cells name points that do not exist")
    records = [
        Record(
            name,
            {"": Particles(points, cells if cells.size else None)},
            warnings=() if has_training_scores else (_SYNTHETIC_WARNING,),
        )
        for name, points in zip(names, shapes, strict=True)
    ]
    note = (
        f"{file_name} holds a model without its subjects. {len(names)} synthetic shapes reproduce its mean and "
        "covariance, except for variation in pose. Their scores, and tests or quality measures based on them, "
        "are not meaningful."
    )
    return Records(records, () if has_training_scores else (note,))


def _build_datasets(
    mean: Array, cells: Array, basis: Array, variances: Array, scores: Array, extras: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the datasets by HDF5 path. The parameters are the keys of `StatismoModel`."""
    build_time = time.asctime()
    return {
        "model/mean": mean.ravel().astype("f4"),
        "model/pcaBasis": basis.astype("f4"),
        "model/pcaVariance": variances.astype("f4"),
        "model/noiseVariance": np.zeros(1, "f4"),
        "representer/points": mean.T.astype("f4"),
        "representer/cells": cells.T.astype("i4"),
        "version/majorVersion": np.int32(0),
        "version/minorVersion": np.int32(9),
        "modelinfo/build-time": build_time,
        "modelinfo/scores": (scores / np.sqrt(variances)).T.astype("f4"),
        "modelinfo/modelBuilder-0/buildTime": build_time,
        "modelinfo/modelBuilder-0/builderName": "shapelearn",
        **{f"{_EXTRAS_GROUP}/{name}": value for name, value in extras.items()},
    }


def _build_representer_attributes(cells: Array) -> dict[str, str]:
    return {
        "name": "itkStandardMeshRepresenter",
        "datasetType": "POLYGON_MESH" if cells.shape[1] == 3 else "LINE_MESH",
        "version": "0.1",
        "version/majorVersion": "0",
        "version/minorVersion": "9",
    }


def _encode_for_hdf5(value: Any) -> Array:
    """Convert `value` to an array, with strings as fixed-length, null-terminated UTF-8."""
    array = np.asarray(value)
    if array.dtype.kind != "U":
        return array
    encoded = np.char.encode(array, "utf-8")
    return encoded.astype(f"S{encoded.itemsize + 1}")


def _read_array(file: Any, name: str) -> Array:
    if name not in file:
        return np.empty((0, 0))
    # An HDF5 dataset may be compressed. A JSON list is in memory already.
    if 8 * getattr(file[name], "size", 0) > MAX_UNPACKED_BYTES:
        raise InvalidShapeError(f"its {name} is over the limit of {MAX_UNPACKED_BYTES:,} bytes")
    return np.array(file[name], float)


def _get_training_scores(scores: Array, mode_count: int) -> Array | None:
    """Return `scores` as (shapes, modes) if their covariance is the identity. Some writers store a placeholder."""
    if scores.ndim != 2 or not 0 < len(scores) == mode_count < scores.shape[1]:
        return None
    return scores.T if np.allclose(scores @ scores.T / (scores.shape[1] - 1), np.eye(mode_count), atol=1e-2) else None


def _compute_synthetic_scores(mode_count: int) -> Array:
    """Return the smallest set of scores with zero mean and identity covariance.

    A cosine basis gives each about the Mahalanobis distance of a real shape.
    """
    shape_count = mode_count + 1
    angles = np.pi * np.outer(np.arange(shape_count) + 0.5, np.arange(1, shape_count)) / shape_count
    return np.sqrt(2 * mode_count / shape_count) * np.cos(angles)
