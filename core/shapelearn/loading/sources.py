"""Convert the records in files to sources, each of which becomes one subject."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from shapelearn.errors import Choice, ChoiceNeeded, InvalidShapeError, Remedy, format_truncated_list
from shapelearn.formats.missing_values import MAX_MISSING_FRACTION
from shapelearn.formats.registry import detect_format, has_nrrd_suffix, read_file
from shapelearn.loading.discovery import InputFile
from shapelearn.loading.landmark_shapes import join_semilandmarks, order_landmarks
from shapelearn.loading.options import InputOptions
from shapelearn.loading.slice_directories import require_slice_spacing
from shapelearn.loading.structures import select_structures
from shapelearn.preparation.outlines import validate_trace
from shapelearn.preparation.result import PreparedShape
from shapelearn.preparation.slices import is_flat, split_into_contours, to_plane_coordinates
from shapelearn.shapes import Curve, Shape
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import (
    Contours,
    DeferredShape,
    LabelVolume,
    Mesh,
    Particles,
    Record,
    RecordPart,
    Records,
    Trace,
)

SourceContents = Curve | PreparedShape[Shape] | Contours | Particles | DeferredShape | InvalidShapeError


@dataclass(frozen=True, eq=False)
class SubjectSource:
    """A file, a record in a file, or a directory of slice files."""

    path: Path
    root: Path
    contents: SourceContents
    """A `Curve` is a trace that may still be closed, and a `DeferredShape` is a mesh or volume that is not yet read."""
    record: str = ""
    name: str = ""
    warnings: tuple[str, ...] = ()
    closed: bool | None = None
    """Whether the file states that its trace is closed or open."""
    scale: float | None = None
    is_planar: bool = False
    """Whether its x and y may be pixels, and any z did not come from the file."""
    space: str = ""
    units: str = ""
    metadata: Mapping[str, str] = field(default_factory=dict)
    side: str | None = None
    image_height: int | None = None
    """The row count of the mask that the outline was traced from."""

    @property
    def location(self) -> str:
        """The path within the input, and the record."""
        path = self.path.name if self.path == self.root else self.path.relative_to(self.root).as_posix()
        return f"{path} ({self.record})" if self.record else path


def catch_invalid_shape[Result](function: Callable[[], Result]) -> Result | InvalidShapeError:
    """Return the result of `function`, or the `InvalidShapeError` that it raises."""
    try:
        return function()
    except InvalidShapeError as error:
        return error


def build_record_sources(files: Mapping[InputFile, Records], options: InputOptions) -> list[SubjectSource]:
    """Return a source for each record in `files`, with the structure that `options` select."""
    entries = [(file, record) for file in files for record in _stack_records(file, files[file].records, options)]
    records = _promote_landmarks({record: file.path for file, record in entries}, options)
    entries = [(file, records[record]) for file, record in entries]
    candidates = {index: (file.path.name, record.parts) for index, (file, record) in enumerate(entries) if record.parts}
    selected_parts = dict(
        zip(candidates, select_structures(list(candidates.values()), options.structures), strict=True)
    )
    sources = []
    for index, (file, record) in enumerate(entries):
        part = selected_parts.get(index) or _make_empty_record_error(record)
        warnings = record.warnings
        if isinstance(part, Trace):
            part, warnings = _drop_missing_points(part, warnings, bool(options.corresponded))
        sources.append(
            SubjectSource(
                file.path,
                file.root,
                part
                if isinstance(part, InvalidShapeError)
                else catch_invalid_shape(partial(_resolve_part, part, options)),
                record.name,
                warnings=warnings,
                closed=part.closed if isinstance(part, Trace) else None,
                scale=record.scale,
                is_planar=record.units == "pixels" or (isinstance(part, Trace) and is_flat(part.points)),
                space=record.space,
                units=record.units,
                metadata=record.metadata,
            )
        )
    return sources


def convert_trace(trace: Trace) -> Curve | Contours:
    """Return `trace` as a curve if it is planar, and otherwise as a contour stack."""
    if not np.isfinite(trace.points).all():
        raise InvalidShapeError("some of its points are missing, or are not finite numbers")
    if is_flat(trace.points):
        return validate_trace(to_plane_coordinates(trace.points), trace.closed)
    return Contours(split_into_contours(trace.points))


def _drop_missing_points(
    trace: Trace, warnings: tuple[str, ...], is_corresponded: bool
) -> tuple[Trace | InvalidShapeError, tuple[str, ...]]:
    """Return `trace` without its missing points, or an error if they are required, and the updated `warnings`."""
    is_missing = np.isnan(trace.points).any(axis=1)
    if not is_missing.any():
        return trace, warnings
    numbers = f"number {format_truncated_list(map(str, np.flatnonzero(is_missing) + 1))} of {len(is_missing)}"
    if is_corresponded or is_missing.mean() > MAX_MISSING_FRACTION:
        return InvalidShapeError("; ".join([f"some of its points are missing ({numbers})", *warnings[:1]])), warnings
    return replace(trace, points=trace.points[~is_missing]), (*warnings, f"missing points were omitted ({numbers})")


def _resolve_part(part: RecordPart, options: InputOptions) -> SourceContents:
    if isinstance(part, DeferredShape):
        return _resolve_link(part, options)
    if not isinstance(part, Trace):
        return part
    if part.in_image_fractions:
        if options.image_aspect is None:
            raise ChoiceNeeded(
                "The .asf files give coordinates as fractions of images that are missing. What is an image's width "
                "divided by its height?",
                "image_aspect",
            )
        part = replace(part, points=part.points * [options.image_aspect, 1])
    return Particles(part.points, is_ordered=part.is_ordered) if options.corresponded else convert_trace(part)


def _resolve_link(link: DeferredShape, options: InputOptions) -> SourceContents:
    if not link.path.is_file():
        raise InvalidShapeError(f"it refers to {link.path.name}, which is missing")
    file_format = detect_format(link.path)
    if link.label or not file_format or file_format.content_type in (Mesh, LabelVolume) or has_nrrd_suffix(link.path):
        return link
    contents = read_file(link.path)
    parts = (
        [part for record in contents.records for part in record.parts.values()] if isinstance(contents, Records) else []
    )
    if len(parts) != 1 or isinstance(parts[0], DeferredShape):
        raise InvalidShapeError(f"it refers to {link.path.name}, which is not one shape")
    return _resolve_part(parts[0], options)


def _make_empty_record_error(record: Record) -> InvalidShapeError:
    if record.error:
        return InvalidShapeError(record.error)
    if record.landmarks:
        remedy = Remedy("model the cohort's landmarks as corresponded points", "corresponded", True)
        return InvalidShapeError("it holds landmarks, and no outline or surface", remedy)
    return InvalidShapeError("it holds no points")


def _promote_landmarks(paths: Mapping[Record, Path], options: InputOptions) -> dict[Record, Record]:
    """Map each record to its final form, in which landmarks are the shape if there is no other (in 2D, an outline)."""
    records = list(paths)
    are_landmarks_requested = "landmarks" in (options.structures or ())
    landmark_records = [
        record for record in records if record.landmarks and (are_landmarks_requested or not record.parts)
    ]
    points = {record: np.array(list(record.landmarks.values())) for record in landmark_records}
    landmarks_3d = [landmarks for landmarks in points.values() if landmarks.shape[1] == 3]
    if (
        options.corresponded is None
        and len(landmarks_3d) > 1
        and len({len(landmarks) for landmarks in landmarks_3d}) == 1
    ):
        raise ChoiceNeeded(
            f"{len(landmarks_3d)} specimens have {len(landmarks_3d[0])} landmarks each, and no surface. "
            "Model the landmarks?",
            "corresponded",
            (
                Choice("yes: they correspond, and are joined into a surface", True),
                Choice("no: leave them out", False),
            ),
        )
    has_curves = not are_landmarks_requested and any(record.parts for record in records)
    shapes: Mapping[Record, Array | InvalidShapeError]
    if has_curves and options.corresponded:
        # A table with a column of labels is a shape, as are the tables beside it that have none.
        labelled = {
            record: paths[record] for record in landmark_records if record.has_landmark_labels and not record.error
        }
        shapes = order_landmarks(labelled) | (join_semilandmarks(records) if options.structures is None else {})
    elif has_curves:
        shapes = {}
    elif options.corresponded:
        shapes = order_landmarks({record: paths[record] for record in landmark_records})
    else:
        shapes = {
            record: landmarks for record, landmarks in points.items() if landmarks.shape[1] == 2 and not record.error
        }
    return {record: record for record in records} | {
        record: replace(record, parts={}, error=shape.message)
        if isinstance(shape, InvalidShapeError)
        else replace(record, parts={"": Trace(shape, is_ordered=are_landmarks_requested or not record.parts)})
        for record, shape in shapes.items()
    }


def _stack_records(file: InputFile, records: Sequence[Record], options: InputOptions) -> Sequence[Record]:
    """Return `records`, or one record with a contour stack if they are the contours of one subject."""
    traces = [part for record in records for part in record.parts.values() if isinstance(part, Trace)]
    if len(records) == 1 and len(traces) > 1 and all(trace.closed and trace.points.shape[1] == 3 for trace in traces):
        loops = [trace.points for trace in traces]
        if not is_flat(np.vstack(loops)) and all(map(is_flat, loops)) and options.structures is None:
            return [replace(records[0], parts={"": Contours(loops)})]
    slices: dict[int | None, list[Array]] = defaultdict(list)
    for record in records:
        if contours := [part.points for part in record.parts.values() if isinstance(part, Trace) and part.closed]:
            slices[record.slice_number] += contours
    if len(slices.keys() - {None}) < 2 or options.slice_files is False:
        return records
    if options.slice_files is None and options.slice_spacing is None:
        raise ChoiceNeeded(
            f"{file.path.name} has ROIs on {len(slices)} slices. Are they one subject, or separate outlines?",
            "slice_files",
            (
                Choice("each RoiSet is one subject, traced slice by slice", True),
                Choice("each ROI is one subject's outline", False),
            ),
        )
    if None in slices:
        return [Record(error=f"{len(slices[None])} of its ROIs do not say which slice they are on")]
    spacing = require_slice_spacing(options)
    loops = [
        np.insert(points, 2, (number - 1) * spacing, axis=1)
        for number, contours in slices.items()
        if number
        for points in contours
    ]
    return [Record(parts={"": Contours(loops)}, units="pixels")]
