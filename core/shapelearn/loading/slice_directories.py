"""Read directories that contain one subject's slices, and distinguish them from directories of outlines."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from shapelearn.errors import Choice, ChoiceNeeded, InvalidShapeError, Remedy
from shapelearn.loading.discovery import InputFile
from shapelearn.loading.names import get_natural_sort_key
from shapelearn.loading.options import InputOptions
from shapelearn.preparation.slices import is_flat, split_into_loops
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import Contours, LabelVolume, PointTable

_MAX_UNUSABLE_FRACTION = 0.2
"""With a larger fraction of unreadable slice files, the subject is skipped."""


def find_slice_directories(
    planar_contours: dict[InputFile, Array | None], options: InputOptions
) -> dict[Path, list[InputFile]]:
    """Return the directories that are subjects, each with its files in natural order.

    `planar_contours` has the points of each table that is one planar contour, and None for each unreadable table.
    """
    files_by_directory = defaultdict(list)
    for file in sorted(planar_contours, key=lambda file: get_natural_sort_key(file.path.name)):
        files_by_directory[file.path.parent].append(file)
    contours = {
        directory: [points for file in files if (points := planar_contours[file]) is not None]
        for directory, files in files_by_directory.items()
    }
    if not any(contours.values()) or not _are_slices(
        contours, any(file.is_nested for file in planar_contours), options
    ):
        return {}
    if any(points.shape[1] == 2 for slices in contours.values() for points in slices):
        require_slice_spacing(options)
    return dict(files_by_directory)


def require_slice_spacing(options: InputOptions) -> float:
    """Return `options.slice_spacing`, or raise `ChoiceNeeded` if it is not set."""
    if options.slice_spacing is None:
        raise ChoiceNeeded(
            "The slices have x and y but no z. How far apart are they, in the units of x and y (or of the pixel size, "
            "if that is given)?",
            "slice_spacing",
        )
    return options.slice_spacing


def apply_voxel_spacing(volume: LabelVolume, options: InputOptions) -> LabelVolume:
    """Return `volume`, with the voxel size from `options` if its file states no slice spacing."""
    if volume.has_spacing:
        return volume
    pixel_size = options.pixel_size if volume.units == "pixels" and options.pixel_size else 1
    has_default = volume.default_slice_spacing and options.slice_spacing is None
    slice_spacing = pixel_size * (volume.default_slice_spacing or 1) if has_default else require_slice_spacing(options)
    affine = volume.affine @ np.diag([pixel_size, pixel_size, slice_spacing, 1])
    return replace(volume, affine=affine, units=volume.units if pixel_size == 1 else "scaled", has_spacing=True)


def _are_slices(contours: dict[Path, list[Array]], is_nested: bool, options: InputOptions) -> bool:
    if options.slice_files is not None:
        return options.slice_files
    if options.slice_spacing is not None:
        return True
    stack_directories = [directory for directory, slices in contours.items() if _are_on_different_planes(slices)]
    if len(stack_directories) > 1:
        return True
    multi_file_directories = [directory for directory, slices in contours.items() if len(slices) > 1]
    if not stack_directories and not (is_nested and multi_file_directories):
        return False
    directory = (stack_directories or multi_file_directories)[0]
    raise ChoiceNeeded(
        f"The directory {directory.name} contains {len(contours[directory])} planar contours. Are they the slices of "
        "one subject, or separate outlines? (To model the outlines of one subdirectory, give that as the input.)",
        "slice_files",
        (
            Choice("each directory is one subject, and its files are slices", True),
            Choice("each file is one subject's outline", False),
        ),
    )


def _are_on_different_planes(contours: list[Array]) -> bool:
    if len(contours) < 2 or any(points.shape[1] == 2 for points in contours):
        return False
    return not is_flat(np.vstack(contours))


def get_finite_points(table: PointTable) -> Array:
    return np.asarray(table.points[np.isfinite(table.points).all(axis=1)])


def stack_contours(tables: dict[InputFile, PointTable | InvalidShapeError], spacing: float | None) -> Contours:
    """Return one subject's contours (n_points, 3), from the `tables` of its slice files in order."""
    errors = {file: table for file, table in tables.items() if isinstance(table, InvalidShapeError)}
    messages = [f"its slice {file.path.name} cannot be used: {error.message}" for file, error in errors.items()]
    if len(errors) > _MAX_UNUSABLE_FRACTION * len(tables):
        raise InvalidShapeError(messages[0])
    valid_tables = {index: table for index, table in enumerate(tables.values()) if isinstance(table, PointTable)}
    contours = [get_finite_points(table) for table in valid_tables.values()]
    if missing_count := sum(len(table.points) for table in valid_tables.values()) - sum(map(len, contours)):
        messages.append(f"omitted {missing_count} contour points that have missing coordinates")
    if len({table.millimetres_per_unit for table in valid_tables.values()} - {None}) > 1:
        raise InvalidShapeError("its slice files state different length units")
    if len({points.shape[1] for points in contours}) > 1:
        raise InvalidShapeError("some of its slice files have a z column and some do not")
    if contours[0].shape[1] == 2 and spacing is not None:
        steps = _compute_number_steps(list(tables))
        if len(steps) > 3 and steps[0] != steps[1] and steps[2:] == steps[:-2]:
            raise InvalidShapeError(
                "its slice files are numbered as two interleaved series, such as two phases of a heartbeat",
                Remedy("select the files of one series", "pattern"),
            )
        contours = [
            np.insert(points, 2, index * spacing, axis=1) for index, points in zip(valid_tables, contours, strict=True)
        ]
    return Contours([loop for points in contours if len(points) for loop in split_into_loops(points)], tuple(messages))


def check_slice_numbering(files: list[InputFile]) -> tuple[str, ...]:
    """Return a warning if the numbers in the names of `files` are unevenly spaced, as when a slice is missing."""
    if len(set(_compute_number_steps(files))) > 1:
        return ("its slice files are not numbered in even steps, but were spaced evenly: is one missing?",)
    return ()


def _compute_number_steps(files: list[InputFile]) -> list[tuple[int, ...]]:
    numbers = [[int(digits) for digits in re.findall(r"\d+", file.path.name)] for file in files]
    return [tuple(current - previous for previous, current in zip(*pair, strict=False)) for pair in pairwise(numbers)]


def describe_slice_stacking(spacing: float | None) -> str:
    note = "Each directory was read as one subject, with one slice per file."
    if spacing is None:
        return note
    return f"{note} Files without z were stacked {spacing:g} apart along z, in the order of their names."
