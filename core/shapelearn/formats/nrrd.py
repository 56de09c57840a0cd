"""NRRD volumes, single slices and Slicer's segmentations, in the space that their header names."""

import re
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from shapelearn.errors import InvalidShapeError, Remedy
from shapelearn.formats.validation import (
    NO_ORIENTATION_WARNING,
    check_file_size,
    decode_header_text,
    make_corrupt_file_error,
    translate_read_errors,
)
from shapelearn.formats.voxel_grids import check_grid, convert_to_millimetres, is_single_slice, squeeze_volume
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import DeferredShape, LabelVolume, RasterImage, Record, Records

_SPATIAL_KINDS = ("domain", "space", "???", "none")
_NO_SPACING_WARNING = "its header states no voxel spacing, so its coordinates are voxel indices unless a size is given"


def read_image(path: Path, layer: int | None = None) -> LabelVolume | RasterImage:
    """Read a volume or a single slice. `layer` selects one of the layers of a Slicer segmentation."""
    import nrrd

    with translate_read_errors("NRRD"), path.open("rb") as file:
        header = _read_header(file)
        sizes, axes = [int(size) for size in header["sizes"]], _find_spatial_axes(header)
        layer_count = int(np.prod(np.delete(sizes, axes)))
        if layer_count > 1 and "list" not in header.get("kinds", ()):
            raise InvalidShapeError(
                f"it holds {layer_count} values for each voxel, such as colours or times, not labels"
            )
        if layer_count > 1 and layer is None:
            raise InvalidShapeError(
                f"it has {layer_count} layers of overlapping segments", Remedy("select a segment by name", "structures")
            )
        if len(axes) < len(sizes) and not 0 <= (layer or 0) < layer_count:
            raise make_corrupt_file_error(f"a segment refers to layer {layer}, which it does not have")
        shape = check_grid([sizes[axis] for axis in axes], np.dtype("u1"), layer_count)
        data_path = path.parent / header.get("data file", header.get("datafile", path.name))
        if not data_path.is_file():
            raise InvalidShapeError(f"its voxels are in {data_path.name}, which is missing")
        if header["encoding"] not in ("bzip2", "bz2"):
            check_file_size(data_path, sizes, 1, is_compressed=header["encoding"] in ("gzip", "gz"))
        voxels = nrrd.read_data(header, file, str(path))
        voxels = voxels[tuple(slice(None) if axis in axes else (layer or 0) % size for axis, size in enumerate(sizes))]
        return squeeze_volume(_build_volume(voxels.reshape(shape), header, axes[:3]))


def has_single_slice(path: Path) -> bool:
    with translate_read_errors("NRRD"), path.open("rb") as file:
        header = _read_header(file)
        return is_single_slice(header["sizes"][_find_spatial_axes(header)])


def has_named_segments(path: Path) -> bool:
    return bool(read_segments(path).records[0].parts)


def read_segments(path: Path) -> Records:
    """Return the segments by name, because their label values differ between files."""
    parts: dict[str, DeferredShape] = {}
    with translate_read_errors("NRRD"), path.open("rb") as file:
        header = _read_header(file)
        for number in (int(match[1]) for key in header if (match := re.fullmatch(r"Segment(\d+)_Name", key))):
            name = header[f"Segment{number}_Name"] or f"Segment {number + 1}"
            # Before Slicer 4.11, each segment had a layer to itself.
            label, layer = header.get(f"Segment{number}_LabelValue", 1), header.get(f"Segment{number}_Layer", number)
            parts[f"{name} {number}" if name in parts else name] = DeferredShape(path, int(label), int(layer))
    return Records([Record(parts=parts)])


def read_segment(link: DeferredShape) -> LabelVolume | RasterImage:
    """Return the layer of `link`, in which its merged segments also have the value `link.label`."""
    segments = (link, *link.merged_segments)
    layers = {layer: read_image(link.path, layer) for layer in {segment.layer for segment in segments}}
    contents = layers[link.layer]
    if not link.merged_segments:
        return contents
    arrays = {
        index: layer.pixels if isinstance(layer, RasterImage) else layer.voxels for index, layer in layers.items()
    }
    mask = reduce(np.logical_or, (arrays[segment.layer] == segment.label for segment in segments))
    values = mask * np.array(link.label, arrays[link.layer].dtype)
    return replace(contents, pixels=values) if isinstance(contents, RasterImage) else replace(contents, voxels=values)


def _read_header(file: BinaryIO) -> dict[str, Any]:
    """Parse the header, and leave `file` at the data. Given bytes, pynrrd would drop every non-ASCII character."""
    import nrrd

    if not (magic := file.readline(16)).startswith(b"NRRD"):
        raise make_corrupt_file_error("it does not start with 'NRRD'")
    lines = [magic]
    while (line := file.readline()).strip():
        if not line.startswith(b"#"):
            lines.append(line)
    return dict(nrrd.read_header([decode_header_text(line) for line in lines]))


def _find_spatial_axes(header: dict[str, Any]) -> list[int]:
    kinds = header.get("kinds", ["domain"] * len(header["sizes"]))
    return [axis for axis, kind in enumerate(kinds) if kind.lower() in _SPATIAL_KINDS]


def _build_volume(voxels: Array, header: dict[str, Any], axes: list[int]) -> LabelVolume:
    affine, has_spacing = np.eye(4), True
    if has_directions := "space directions" in header:
        directions = np.array([header["space directions"][axis][:3] for axis in axes], float).T
        affine[: len(directions), : len(axes)] = directions
        unit_names = header.get("space units", [])
    else:
        spacings = np.array(header.get("spacings", np.full(len(header["sizes"]), np.nan)))[axes]
        # NaN is the format's value for an unknown spacing.
        is_known = np.isfinite(spacings) | (np.array(voxels.shape[: len(axes)]) == 1)
        if not is_known[:2].all():
            return LabelVolume(voxels, affine, (_NO_SPACING_WARNING, NO_ORIENTATION_WARNING), "", "pixels", False, 1.0)
        has_spacing = bool(is_known.all())
        affine[range(len(axes)), range(len(axes))] = np.nan_to_num(spacings, nan=1)
        unit_names = [header["units"][axis] for axis in axes] if "units" in header else header.get("space units", [])
    origin = np.nan_to_num(header.get("space origin", np.zeros(3))[:3])
    affine[: len(origin), 3] = origin
    space_name = header.get("space", "").upper().removesuffix("-TIME")
    space = "".join(word[0] for word in space_name.split("-")) if "-" in space_name else space_name.removesuffix("T")
    if space in ("LAS", "3LH"):
        # These axes are left-handed, and would mirror the shape.
        affine[0] *= -1
    space = {"RAS": "RAS", "LAS": "RAS", "LPS": "LPS"}.get(space, "")
    # ITK writes a 2D image in millimetres, and names no space.
    units = "mm" if space or (has_directions and len(axes) == 2) else ""
    volume = LabelVolume(voxels, affine, () if space else (NO_ORIENTATION_WARNING,), space, units, has_spacing)
    return convert_to_millimetres(volume, unit_names, per_grid_axis=not has_directions)
