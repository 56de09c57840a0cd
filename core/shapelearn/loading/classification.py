"""Classify the input files as shapes or as auxiliary files, and build a source for each shape."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from shapelearn.compute.progress import iterate_with_progress
from shapelearn.errors import InvalidShapeError
from shapelearn.formats.registry import FormatPriority, read_file, read_named_segments
from shapelearn.formats.tables import read_table
from shapelearn.formats.validation import NoShapeError
from shapelearn.loading.discovery import InputFile, find_files, find_subdirectory_tables
from shapelearn.loading.mask_sources import TracedMask, describe_print_resolutions, trace_mask, trace_planar_segment
from shapelearn.loading.names import get_file_stem
from shapelearn.loading.options import InputOptions
from shapelearn.loading.segment_labels import select_segments_by_label
from shapelearn.loading.slice_directories import (
    check_slice_numbering,
    describe_slice_stacking,
    find_slice_directories,
    get_finite_points,
    stack_contours,
)
from shapelearn.loading.sources import SubjectSource, build_record_sources, catch_invalid_shape, convert_trace
from shapelearn.loading.table_records import split_table
from shapelearn.preparation.slices import is_flat
from shapelearn.shapes.file_contents import (
    Contours,
    DeferredShape,
    LabelVolume,
    Mesh,
    PointTable,
    RasterImage,
    Record,
    Records,
    Trace,
    WideTable,
    get_unit_fields,
)

ClassifiedContents = PointTable | WideTable | Records | TracedMask | DeferredShape | InvalidShapeError
ContentsByFile = dict[InputFile, ClassifiedContents]

_LOCAL_SUFFIX, _WORLD_SUFFIX = "local.particles", "world.particles"


@dataclass(frozen=True)
class InputClassification:
    """The sources that were found, the paths that were ignored, and notes on how the files were read."""

    sources: list[SubjectSource]
    ignored_paths: list[Path]
    notes: list[str]


def classify_inputs(inputs: Sequence[str | Path], options: InputOptions) -> InputClassification:
    """Find the sources in `inputs`. All files but meshes and volumes are read, because their contents classify them."""
    files, ignored_paths = find_files(inputs, options.pattern)
    contents_by_file = _read_files([file for file in files if file.is_explicit], options)
    for root in dict.fromkeys([*(file.root for file in files), *(path.parent for path in ignored_paths)]):
        root_files = [file for file in files if file.root == root and not file.is_explicit]
        has_subdirectories = options.pattern is None and any(
            path.parent == root and path.is_dir() for path in ignored_paths
        )
        nested_tables = find_subdirectory_tables(root) if has_subdirectories else []
        contents_by_file |= _select_shape_files(root_files, nested_tables, options)
    searched_directories = {file.path.parent for file in contents_by_file}
    auxiliary_files = _find_auxiliary_tables(contents_by_file)
    shapeless_files = [file for file, contents in contents_by_file.items() if isinstance(contents, NoShapeError)]
    if len(shapeless_files) == len(contents_by_file):
        auxiliary_files = set()
    else:
        auxiliary_files |= {file for file in shapeless_files if not file.is_explicit}
    contents_by_file = {file: contents for file, contents in contents_by_file.items() if file not in auxiliary_files}
    ignored_paths = [path for path in ignored_paths if path not in searched_directories]
    ignored_paths += [file.path for file in dict.fromkeys([*files, *auxiliary_files]) if file not in contents_by_file]
    sources, notes = _build_file_sources(contents_by_file, options)
    return InputClassification(sources, ignored_paths, notes)


def _select_shape_files(
    files: list[InputFile], nested_tables: list[InputFile], options: InputOptions
) -> ContentsByFile:
    """Read the `files` of the first priority that contains shapes, or all of them, so that each gets a reason."""
    files_by_priority = defaultdict(list)
    # ShapeWorks writes each subject twice: in its local frame, and aligned.
    world_paths = {
        str(file.path).removesuffix(_LOCAL_SUFFIX) + _WORLD_SUFFIX
        for file in files
        if file.path.name.endswith(_LOCAL_SUFFIX)
    }
    for file in files:
        if str(file.path) not in world_paths:
            files_by_priority[file.priority].append(file)
    rejected: ContentsByFile = {}
    slices: ContentsByFile = {}
    for priority in FormatPriority:
        candidates = _read_files(files_by_priority[priority], options)
        if _contains_shapes(list(candidates.values())):
            content_types = {file.content_type for file in candidates} & {Mesh, LabelVolume, PointTable}
            stems = {get_file_stem(file.path) for file in candidates}
            peer_files = [
                file
                for file in files
                if priority < file.priority < FormatPriority.PICTURES
                and file.content_type in content_types
                and get_file_stem(file.path) not in stems
            ]
            peers = _read_files(peer_files, options)
            return candidates | {file: contents for file, contents in peers.items() if _may_be_shape(contents)}
        rejected |= candidates
        if priority == FormatPriority.COMMON:
            slices = _read_files(nested_tables, options)
            if any(map(_may_be_shape, slices.values())):
                break
    return rejected | slices


def _read_files(files: list[InputFile], options: InputOptions) -> ContentsByFile:
    return {
        file: catch_invalid_shape(partial(_inspect_file, file, options))
        for file in iterate_with_progress("Reading files", files)
    }


def _inspect_file(file: InputFile, options: InputOptions) -> ClassifiedContents:
    # A segmentation that was renamed from .seg.nrrd still names its segments.
    if (options.labels or options.structures) and (segments := read_named_segments(file.path)):
        return segments
    if file.content_type in (Mesh, LabelVolume):
        return DeferredShape(file.path)
    contents = read_file(file.path)
    if isinstance(contents, RasterImage):
        if contents.palette_labels and (
            options.labels or contents.palette_labels.keys() & set(options.structures or ())
        ):
            parts = {colour: DeferredShape(file.path, label) for colour, label in contents.palette_labels.items()}
            return Records([Record(parts=parts)])
        return trace_mask(file, contents, options)
    assert not isinstance(contents, Mesh | LabelVolume)
    return contents


def _build_file_sources(
    contents_by_file: ContentsByFile, options: InputOptions
) -> tuple[list[SubjectSource], list[str]]:
    """Return a source for each shape in `contents_by_file`, and notes on how the files were interpreted."""
    tables = {
        file: contents
        for file, contents in contents_by_file.items()
        if file.is_table and isinstance(contents, PointTable | InvalidShapeError)
    }
    for file, contents in contents_by_file.items():
        if isinstance(contents, PointTable | WideTable):
            with file.annotate_questions():
                contents_by_file[file] = catch_invalid_shape(partial(split_table, contents, options))
    planar_contours = {
        file: get_finite_points(table) if isinstance(table, PointTable) else None
        for file, table in tables.items()
        if isinstance(table, InvalidShapeError)
        or (is_flat(get_finite_points(table)) and not _has_several_records(contents_by_file[file]))
    }
    slice_directories = find_slice_directories(planar_contours, options)
    slice_files = {file for files in slice_directories.values() for file in files}
    contents_by_file = {file: contents for file, contents in contents_by_file.items() if file not in slice_files}

    records_by_file = {file: contents for file, contents in contents_by_file.items() if isinstance(contents, Records)}
    records_by_file = select_segments_by_label(records_by_file, options)
    sources = [trace_planar_segment(source, options) for source in build_record_sources(records_by_file, options)]
    notes = [describe_slice_stacking(options.slice_spacing)] if slice_directories else []
    notes += dict.fromkeys(note for records in records_by_file.values() for note in records.notes)
    masks = [contents for contents in contents_by_file.values() if isinstance(contents, TracedMask)]
    notes += describe_print_resolutions(masks, options)
    for file, contents in contents_by_file.items():
        if isinstance(contents, TracedMask):
            sources.append(contents.source)
        elif isinstance(contents, DeferredShape | InvalidShapeError):
            sources.append(SubjectSource(file.path, file.root, contents))

    table_paths = {file.path for file in tables}
    if any(isinstance(source.contents, Contours) and source.path in table_paths for source in sources):
        single_slice_paths = {
            file.path for file, points in planar_contours.items() if points is not None and points.shape[1] == 3
        }
        error = InvalidShapeError("it has only one slice, and may be truncated")
        sources = [
            replace(source, contents=error) if source.path in single_slice_paths else source for source in sources
        ]
        notes.append("Tables of three coordinates were read as contour stacks.")
    for directory, files in slice_directories.items():
        sources.append(_build_stack_source(directory, {file: tables[file] for file in files}, options.slice_spacing))
    return list(map(_add_contour_warnings, sources)), notes


def _build_stack_source(
    directory: Path, tables: dict[InputFile, PointTable | InvalidShapeError], slice_spacing: float | None
) -> SubjectSource:
    """Return the source for a `directory` whose `tables`, in order, are the slices of one subject."""
    files = list(tables)
    valid_tables = [table for table in tables.values() if isinstance(table, PointTable)]
    # A stated unit applies to the slice spacing too, which is given in the units of x and y.
    scale, units = get_unit_fields(next(filter(None, (table.millimetres_per_unit for table in valid_tables)), None))
    return SubjectSource(
        directory,
        files[0].root,
        catch_invalid_shape(partial(stack_contours, tables, slice_spacing)),
        warnings=check_slice_numbering(files) if slice_spacing else (),
        scale=scale,
        is_planar=not units and any(table.points.shape[1] == 2 for table in valid_tables),
        units=units,
    )


def _add_contour_warnings(source: SubjectSource) -> SubjectSource:
    """Return `source` with the warnings of its selected structure, if that is a contour stack."""
    if isinstance(source.contents, Contours):
        return replace(source, warnings=source.warnings + source.contents.warnings)
    return source


def _has_several_records(contents: ClassifiedContents) -> bool:
    return isinstance(contents, Records) and len(contents.records) > 1


def _may_be_shape(contents: ClassifiedContents) -> bool:
    if isinstance(contents, Records):
        return any(record.parts or record.landmarks for record in contents.records)
    if isinstance(contents, PointTable):
        return not contents.has_unknown_header
    return not isinstance(contents, InvalidShapeError)


def _contains_shapes(all_contents: list[ClassifiedContents]) -> bool:
    """Return whether there are shapes. One or two tables with an unknown header are probably metadata."""
    return (
        any(map(_may_be_shape, all_contents)) or sum(isinstance(contents, PointTable) for contents in all_contents) > 2
    )


def _find_auxiliary_tables(contents_by_file: ContentsByFile) -> set[InputFile]:
    """Return the tables that describe the shapes, such as their groups or the landmarks of meshes."""
    tables = {file: contents for file, contents in contents_by_file.items() if file.is_table and not file.is_explicit}
    if any(not file.is_table and _may_be_shape(contents) for file, contents in contents_by_file.items()):
        return {file for file, contents in tables.items() if not _is_shape_table(contents)}
    ambiguous_files = [file for file, contents in tables.items() if not _may_be_shape(contents)]
    names = {
        name for file in contents_by_file for name in (get_file_stem(file.path), file.path.name, file.path.parent.name)
    }
    for contents in filter(_may_be_shape, contents_by_file.values()):
        names.update(getattr(contents, "set_names", ()), *getattr(contents, "extra_columns", {}).values())
    # If most files have an unknown header, they are outlines, even if their numbers match file names.
    if 2 * len(ambiguous_files) > len(contents_by_file):
        ambiguous_files = [file for file in ambiguous_files if isinstance(tables[file], InvalidShapeError)]
    return {file for file in ambiguous_files if _contains_subject_names(file.path, names, len(contents_by_file))}


def _is_shape_table(table: ClassifiedContents) -> bool:
    if not isinstance(table, PointTable) or table.has_unknown_header:
        return False
    return not isinstance(catch_invalid_shape(partial(convert_trace, Trace(table.points))), InvalidShapeError)


def _contains_subject_names(path: Path, names: set[str], file_count: int) -> bool:
    try:
        rows = read_table(path).rows.values()
    except InvalidShapeError, OSError:
        return False
    match_count = sum(not names.isdisjoint(row) for row in rows)
    return match_count > 0 and 2 * match_count >= min(len(rows), file_count)
