"""Preparation of all sources, with the decisions that need the whole cohort: the side and the topology.

Each source is first prepared with default repairs, which record what they removed. Only the sources for which the
cohort overrules those defaults are prepared again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from shapelearn.compute.cluster import map_shapes_with_progress
from shapelearn.errors import Remedy
from shapelearn.loading.cohort import Skipped, Subject
from shapelearn.loading.options import InputOptions
from shapelearn.loading.shared_features import find_anatomy
from shapelearn.loading.side_selection import find_unpaired_mismatches, select_side
from shapelearn.loading.sources import SubjectSource
from shapelearn.loading.subject_builder import PreparedSource, prepare_source
from shapelearn.loading.topology import (
    PreparationResult,
    convert_to_point_sets,
    find_majority_domain,
    skip_other_topologies,
)
from shapelearn.loading.unrepaired import convert_to_unrepaired_surfaces, has_complex_meshes, has_varied_topology
from shapelearn.preparation.repair_options import RepairOptions
from shapelearn.shapes import Surface
from shapelearn.shapes.topology import DOMAINS, Topology


def prepare_sources(
    sources: Sequence[SubjectSource], options: InputOptions, *, is_corresponded: bool, is_part: bool = False
) -> tuple[list[PreparationResult], InputOptions, list[str]]:
    """Return a result for each source, `options` with the side that was selected, and notes on those decisions."""
    may_skip_repair = not (is_corresponded or is_part or options.odd_topology or options.domain or options.seal_holes)
    if may_skip_repair and options.component is None and has_complex_meshes(sources):
        return _prepare_unrepaired(sources, options)
    state = _CohortState(sources, options)
    repair_options = replace(options.repair_options, keeps_topology=options.keeps_topology)
    state.prepare_sources(dict.fromkeys(range(len(sources)), repair_options))
    if is_corresponded:
        return state.results, options, []
    side, notes = _apply_side(state) if options.component == "largest" else (None, [])
    domain = None if options.keeps_topology else _apply_topology(state)
    results = state.results
    if options.odd_topology == "template":
        results = convert_to_unrepaired_surfaces(results)
    elif options.odd_topology == "sparse":
        results = convert_to_point_sets(results)
    if domain and may_skip_repair and has_varied_topology(results, domain):
        return _prepare_unrepaired(sources, options)
    if domain and options.odd_topology != "keep":
        results = skip_other_topologies(results, domain, options)
        if domain != "sphere":
            notes.append(f"Each surface is {DOMAINS[domain].description}, so its domain is the {domain}.")
    return results, replace(options, component=side or options.component), notes


def _prepare_unrepaired(
    sources: Sequence[SubjectSource], options: InputOptions
) -> tuple[list[PreparationResult], InputOptions, list[str]]:
    options = replace(options, odd_topology="template")
    results, options, notes = prepare_sources(sources, options, is_corresponded=False)
    return results, options, [*notes, "The surfaces share no domain, so they are modelled whole and unrepaired."]


class _CohortState:
    """The latest preparation of each source, and the repair options that it used."""

    def __init__(self, sources: Sequence[SubjectSource], options: InputOptions) -> None:
        self.sources, self.options = sources, options
        self.repair_options: dict[int, RepairOptions] = {}
        self.prepared: dict[int, PreparedSource] = {}

    def prepare_sources(self, options_by_index: Mapping[int, RepairOptions]) -> None:
        if not options_by_index:
            return
        tasks = [(self.sources[index], repair_options) for index, repair_options in options_by_index.items()]
        prepared = map_shapes_with_progress("Reading shapes", partial(_run_task, self.options), tasks)
        self.repair_options |= options_by_index
        self.prepared |= zip(options_by_index, prepared, strict=True)

    @property
    def results(self) -> list[PreparationResult]:
        return [prepared.result for prepared in self.prepared.values()]

    @property
    def subjects(self) -> dict[int, Subject]:
        return {index: result for index, result in enumerate(self.results) if isinstance(result, Subject)}


def _run_task(options: InputOptions, task: tuple[SubjectSource, RepairOptions]) -> PreparedSource:
    return prepare_source(options, *task)


def _apply_side(state: _CohortState) -> tuple[str | None, list[str]]:
    """Keep one side in every shape. Return its name, if later shapes are to be read with it too, and a note."""
    pairs = {index: prepared.piece_pair for index, prepared in state.prepared.items() if prepared.piece_pair}
    if not (selection := select_side(state.subjects, pairs)):
        return None, []
    switched_indices = [index for index, sign in selection.signs.items() if sign < 0]
    state.prepare_sources({index: replace(state.repair_options[index], piece_rank=1) for index in switched_indices})
    subjects = state.subjects
    side = f"the patient's {selection.side}" if selection.side else "the same side"
    reason = f"it has no left and right pair, and is not evidently on {side} like the rest"
    remedies = (Remedy("keep each shape's largest piece, whichever side it is on", "component", "any"),)
    for index in find_unpaired_mismatches(selection, subjects):
        state.prepared[index] = PreparedSource(Skipped(subjects[index].name, subjects[index].source, reason, remedies))
    is_mostly_paired = 2 * len(selection.signs) > len(subjects)
    if not (switched_indices or is_mostly_paired):
        return None, []
    note = (
        f"{len(selection.signs)} shapes have a piece on each side. The one on {side} was kept in all of them, "
        f"and is the smaller piece in {len(switched_indices)}."
    )
    return selection.side if is_mostly_paired else None, [note]


def _apply_topology(state: _CohortState) -> str | None:
    """Restore the handles and openings that are anatomy, and return the domain, or None if there are no surfaces."""
    options = state.options
    surfaces = {index: subject.shape for index, subject in state.subjects.items() if isinstance(subject.shape, Surface)}
    if not surfaces:
        return None
    requested_domain = options.domain or ("sphere" if options.seal_holes else None)
    handle_count, boundary_count = DOMAINS[requested_domain] if requested_domain else (None, None)
    shapes, removed = list(surfaces.values()), [state.prepared[index].removed_features for index in surfaces]
    handles, openings = (
        find_anatomy(shapes, removed, "handle", handle_count),
        find_anatomy(shapes, removed, "opening", boundary_count),
    )
    topologies = [
        Topology(
            shape.genus + sum(feature in features for feature in shape_handles),
            shape.topology.boundary_count + sum(feature in features for feature in shape_openings),
        )
        for shape, features, shape_handles, shape_openings in zip(shapes, removed, handles, openings, strict=True)
    ]
    domain = requested_domain or find_majority_domain(topologies)
    target, is_sealing = DOMAINS[domain], bool(options.seal_holes) or options.odd_topology == "repair"
    has_new_target = options.odd_topology == "repair" or domain != (options.domain or "sphere")
    options_by_index = {}
    for index, features, shape_handles, shape_openings in zip(surfaces, removed, handles, openings, strict=True):
        if is_sealing:
            anatomy = (*shape_handles[: target.handle_count], *shape_openings[: target.boundary_count])
        else:
            anatomy = (*shape_handles, *shape_openings)
        if any(feature in features for feature in anatomy) or (has_new_target and surfaces[index].topology != target):
            options_by_index[index] = replace(
                state.repair_options[index], domain=domain, seal_holes=is_sealing, anatomy=anatomy
            )
    state.prepare_sources(options_by_index)
    return domain
