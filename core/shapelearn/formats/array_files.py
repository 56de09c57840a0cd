"""Outlines in NumPy's .npy and MATLAB's .mat files."""

from pathlib import Path

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.text_lines import read_first_bytes
from shapelearn.formats.validation import NoShapeError, check_unpacked_size, translate_read_errors
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import Record, Records, Trace

_LAYOUTS = "(points, 2 or 3), (shapes, points, 2 or 3) or (points, 2 or 3, shapes)"


def read_npy(path: Path) -> Records:
    check_unpacked_size(path.stat().st_size)
    if b"'|O'" in read_first_bytes(path).partition(b"\n")[0]:
        raise InvalidShapeError(
            "it holds pickled Python objects, which are unsafe to load; save one .npy for each shape"
        )
    with translate_read_errors("a NumPy array of numbers"):
        # Memory mapping validates the file's size against its header without reading the data.
        array = np.load(path, mmap_mode="r", allow_pickle=False)
        check_unpacked_size(8 * array.size)
        return _build_records({"": array})


def read_mat(path: Path) -> Records:
    from scipy.io import loadmat, matlab, whosmat

    with translate_read_errors("a MATLAB file"), path.open("rb") as file:
        if matlab.matfile_version(file)[0] == 2:
            raise InvalidShapeError("it is a MATLAB 7.3 file; save it with the option -v7")
        check_unpacked_size(8 * sum(np.prod(shape, dtype=float) for _, shape, _ in whosmat(file)))
        return _build_records({name: value for name, value in loadmat(file).items() if isinstance(value, np.ndarray)})


def _build_records(arrays: dict[str, Array]) -> Records:
    shapes_by_name = {name: shapes for name, array in arrays.items() if (shapes := _extract_shapes(array))}
    if not shapes_by_name:
        summary = ", ".join(f"{name} {array.shape}".strip() for name, array in arrays.items()) or "nothing"
        raise NoShapeError(f"it holds {summary}, and no numeric array of shape {_LAYOUTS}")
    record_count = max(map(len, shapes_by_name.values()))
    records = []
    for index in range(record_count):
        parts = {
            name: Trace(shapes[index])
            for name, shapes in shapes_by_name.items()
            if index < len(shapes) and shapes[index].size
        }
        records.append(Record(str(index + 1) if record_count > 1 else "", parts))
    return Records(records)


def _extract_shapes(array: Array) -> list[Array]:
    """Return the point arrays (points, 2 or 3) in `array`, or an empty list if it has none of the known layouts."""
    if array.dtype == object:
        # Record numbers are MATLAB's linear indices: column-major, and including the cells with no shape.
        cells = [_extract_shapes(cell) if isinstance(cell, np.ndarray) else [] for cell in array.ravel(order="F")]
        return [shape for shapes in cells for shape in shapes or [np.empty((0, 2))]] if any(cells) else []
    if array.dtype.kind not in "iuf" or array.ndim not in (2, 3):
        return []
    layouts = [array[None], array.T[None]] if array.ndim == 2 else [array, array.transpose(2, 0, 1)]
    valid_layouts = (layout for layout in layouts if layout.shape[2] in (2, 3) and layout.shape[1] > 3)
    return [np.array(shape, float) for shape in next(valid_layouts, ())]
