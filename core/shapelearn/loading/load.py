"""Load a cohort from files and directories."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from shapelearn.compute.cluster import require_shared_paths
from shapelearn.compute.threads import using_threads
from shapelearn.correspondence.gradient.precompile import start_precompilation
from shapelearn.errors import InvalidParameterError, Remedy, ShapelearnError, format_truncated_list
from shapelearn.formats.registry import SUFFIXES
from shapelearn.loading.classification import classify_inputs
from shapelearn.loading.cohort import Cohort, Skipped, Subject, collect_remedies, format_skipped
from shapelearn.loading.cohort_preparation import prepare_sources
from shapelearn.loading.corresponded import (
    SHARED_TRIANGLES_NOTE,
    SharedConnectivity,
    connect_corresponded_points,
    have_same_triangles,
    make_correspondence_question,
)
from shapelearn.loading.discovery import translate_os_errors
from shapelearn.loading.face_orientation import orient_faces_consistently
from shapelearn.loading.fingerprints import attach_input_fingerprints, compute_fingerprints
from shapelearn.loading.names import build_record_names
from shapelearn.loading.options import InputOptions
from shapelearn.loading.parts import load_parts
from shapelearn.loading.scales import apply_scales
from shapelearn.loading.sources import SubjectSource
from shapelearn.loading.unsegmented_discovery import find_unsegmented_inputs
from shapelearn.preparation.components import SIDES
from shapelearn.preparation.outlines import ScrambledOutlineError, infer_closed
from shapelearn.preparation.result import PreparedShape
from shapelearn.shapes import Curve, Surface
from shapelearn.shapes.file_contents import Contours, DeferredShape, Particles

# A build stops if at least this many inputs are skipped, and this many for each usable one.
_FATAL_SKIPPED_COUNT, _FATAL_SKIPPED_RATIO = 8, 4


@attach_input_fingerprints
@using_threads(None)
@translate_os_errors()
def load_cohort(
    inputs: Sequence[str | Path],
    options: InputOptions | None = None,
    connectivity: SharedConnectivity | None = None,
    reference_parts: Mapping[str, Curve | Surface] | None = None,
) -> Cohort:
    """Read, validate and repair the shapes in files and directories.

    Parameters
    ----------
    inputs : sequence of str or Path
        The files and directories to read. They are never modified.
    options : InputOptions, optional
        How to select and interpret the files. By default, everything is inferred.
    connectivity : SharedConnectivity, optional
        The cells and point order of an existing study, which are reused for corresponded points that fit them.
    reference_parts : mapping of str to Curve or Surface, optional
        The parts of one shape of an existing study. Each part is loaded as open or closed, and with the topology,
        that it has there.

    Returns
    -------
    Cohort
        The usable subjects in order of name, and the inputs that were skipped.

    Raises
    ------
    ChoiceNeeded
        If the input is ambiguous. Its `option` names the field of `options` that resolves it.
    ShapelearnError
        If an option is invalid, or no shape is usable.

    Examples
    --------
    >>> cohort = load_cohort(["labels"], InputOptions(labels=(1, 2)))  # doctest: +SKIP
    """
    options = options or InputOptions()
    options.validate_values()
    cohort = _load_inputs(inputs, options, connectivity, reference_parts or {})
    return replace(cohort, notes=cohort.notes + cohort.transient_notes)


def _load_inputs(
    inputs: Sequence[str | Path],
    options: InputOptions,
    connectivity: SharedConnectivity | None,
    reference_parts: Mapping[str, Curve | Surface],
) -> Cohort:
    may_be_unsegmented = options.unsegmented or not reference_parts
    if may_be_unsegmented and (listing := find_unsegmented_inputs(inputs, options)):
        from shapelearn.loading.unsegmented import load_unsegmented

        return load_unsegmented(listing, options)
    if not (options.parts or options.as_parts):
        return _load_part(inputs, _match_reference_part(options, reference_parts.get("")), connectivity)
    if reference_parts:
        options = replace(options, missing_parts="skip")

    def load_named_part(name: str, paths: Sequence[Path], part_options: InputOptions) -> Cohort:
        return _load_part(paths, _match_reference_part(part_options, reference_parts.get(name)), None, is_part=True)

    return load_parts([Path(path).expanduser().absolute() for path in inputs], options, load_named_part)


def _match_reference_part(options: InputOptions, shape: Curve | Surface | None) -> InputOptions:
    if isinstance(shape, Surface):
        return replace(options, domain=shape.topology.domain)
    return replace(options, closed=shape.closed) if isinstance(shape, Curve) else options


def _load_part(
    inputs: Sequence[str | Path], options: InputOptions, connectivity: SharedConnectivity | None, is_part: bool = False
) -> Cohort:
    classification = classify_inputs(inputs, options)
    if not classification.sources:
        raise _make_no_shapes_error(inputs, options.pattern, classification.ignored_paths)
    _check_single_kind(classification.sources)
    if any(isinstance(source.contents, Contours | DeferredShape) for source in classification.sources):
        start_precompilation()
    sources, sizes_comparable = apply_scales(_assign_names(classification.sources), options)
    if options.keep_faulty:
        sources = list(map(_restore_scrambled_trace, sources))
    notes = list(classification.notes)
    is_corresponded = bool(options.corresponded) or any(isinstance(source.contents, Particles) for source in sources)
    point_order: tuple[int, ...] = ()
    if is_corresponded:
        sources, connection_notes, point_order = connect_corresponded_points(sources, options, connectivity)
        notes += connection_notes
    elif have_same_triangles(sources):
        if options.corresponded is None:
            raise make_correspondence_question()
        notes.append(SHARED_TRIANGLES_NOTE)
    options = _resolve_closed(sources, options, notes)
    transient_notes = []
    if classification.ignored_paths:
        transient_notes.append(
            f"Ignored, as not shapes: {format_truncated_list([path.name for path in classification.ignored_paths])}."
        )
    if options.component == "both":
        sources = [replace(source, name=f"{source.name}_{side}", side=side) for source in sources for side in SIDES]

    require_shared_paths({source.contents.path for source in sources if isinstance(source.contents, DeferredShape)})
    results, options, preparation_notes = prepare_sources(
        sources, options, is_corresponded=is_corresponded, is_part=is_part
    )
    notes += preparation_notes
    subjects = tuple(result for result in results if isinstance(result, Subject))
    subjects = subjects if is_corresponded else orient_faces_consistently(subjects)
    skipped = tuple(result for result in results if isinstance(result, Skipped))
    if not subjects:
        lines = [
            "None of the shapes can be used.",
            format_skipped(skipped),
            *_format_ignored_paths(classification.ignored_paths),
        ]
        raise ShapelearnError(
            "\n".join(lines), *collect_remedies(skipped), *_suggest_pattern(classification.ignored_paths)
        )
    if len(units := {subject.units for subject in subjects} - {"", "scaled"}) > 1:
        sizes_comparable = False
        notes.append(f"The shapes are in different units: {', '.join(sorted(units))}.")
    if not sizes_comparable:
        notes.append("Sizes cannot be compared, so the model is of shape alone.")
    columns = _collect_columns(sources, subjects)
    cohort = Cohort(
        subjects,
        skipped,
        tuple(notes),
        is_corresponded,
        sizes_comparable,
        columns,
        options.get_defining_options(),
        point_order,
    )
    fingerprints = compute_fingerprints({source.path for source in sources})
    return replace(cohort, fingerprints=fingerprints, transient_notes=tuple(transient_notes))


def require_usable_majority(cohort: Cohort, options: InputOptions) -> None:
    """Raise if most inputs of `cohort` were skipped, unless `options` request that shapes be skipped."""
    option_values = options.component, options.unscaled, options.missing_parts, options.odd_topology
    is_requested = bool({"skip", "exclude"} & set(option_values) or options.domain or "" in (options.structures or ()))
    usable_count, skipped_count = len(cohort.subjects), len(cohort.skipped)
    if not is_requested and skipped_count >= max(_FATAL_SKIPPED_COUNT, _FATAL_SKIPPED_RATIO * usable_count):
        raise ShapelearnError(
            f"Only {usable_count} of {usable_count + skipped_count} shapes can be used, which would not be a model of "
            f"the cohort.\n{format_skipped(cohort.skipped)}\n"
            "Correct these, or give only the usable files as the input.",
            *collect_remedies(cohort.skipped),
        )


def _restore_scrambled_trace(source: SubjectSource) -> SubjectSource:
    contents = source.contents
    if isinstance(contents, ScrambledOutlineError):
        return replace(source, contents=contents.trace, warnings=(*source.warnings, contents.message))
    return source


def _assign_names(sources: list[SubjectSource]) -> list[SubjectSource]:
    names = build_record_names([(source.path, source.record) for source in sources])
    named_sources = (replace(source, name=name) for source, name in zip(sources, names, strict=True))
    return sorted(named_sources, key=lambda source: source.name)


def _resolve_closed(sources: list[SubjectSource], options: InputOptions, notes: list[str]) -> InputOptions:
    """Return `options` with `closed` inferred, if the sources are outlines. Append the inference to `notes`."""
    traces = [(source.contents, source.closed) for source in sources if isinstance(source.contents, Curve)]
    if any(isinstance(source.contents, PreparedShape) and source.units == "pixels" for source in sources):
        if options.closed is False:
            raise InvalidParameterError(
                "closed", False, reason="cannot be set for masks or silhouettes, whose outlines are closed"
            )
        return replace(options, closed=True)
    if not traces or options.closed is not None:
        return options
    closed, note = infer_closed(*zip(*traces, strict=True))
    notes.append(note)
    return replace(options, closed=closed)


def _collect_columns(sources: list[SubjectSource], subjects: tuple[Subject, ...]) -> dict[str, dict[str, str]]:
    columns: dict[str, dict[str, str]] = defaultdict(dict)
    names = {subject.name for subject in subjects}
    for source in sources:
        for title, value in {**source.metadata, "side": source.side or source.metadata.get("side")}.items():
            if value and source.name in names:
                columns[title][source.name] = value
    return dict(columns)


def _check_single_kind(sources: list[SubjectSource]) -> None:
    outlines = [source.location for source in sources if isinstance(source.contents, Curve | PreparedShape)]
    surfaces = [source.location for source in sources if isinstance(source.contents, Contours | DeferredShape)]
    if outlines and surfaces:
        raise ShapelearnError(
            "One model cannot mix outlines and surfaces. Name the files of one kind.\n"
            f"  Outlines: {format_truncated_list(outlines)}\n  Surfaces: {format_truncated_list(surfaces)}",
            Remedy("select the files of one kind", "pattern"),
        )


def _make_no_shapes_error(
    inputs: Sequence[str | Path], pattern: str | None, ignored_paths: list[Path]
) -> ShapelearnError:
    predicate = f"match {pattern!r}" if pattern else "were found"
    lines = [
        f"No shapes {predicate} in {format_truncated_list(map(str, inputs))}.",
        *_format_ignored_paths(ignored_paths),
        f"The formats that can be read are {', '.join(SUFFIXES)}.",
    ]
    return ShapelearnError("\n".join(lines), *_suggest_pattern(ignored_paths))


def _format_ignored_paths(ignored_paths: list[Path]) -> list[str]:
    return [f"Ignored: {format_truncated_list(path.name for path in ignored_paths)}."] if ignored_paths else []


def _suggest_pattern(ignored_paths: list[Path]) -> list[Remedy]:
    """Return a remedy that selects the first subdirectory among `ignored_paths`, if there is one."""
    names = [path.name for path in ignored_paths if path.is_dir() and not path.name.startswith(".")]
    return [Remedy("read the files of a subdirectory", "pattern", f"{names[0]}/*")] if names else []
