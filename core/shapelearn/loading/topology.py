"""Find one topology for a cohort of surfaces, and handle the surfaces that have another."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from shapelearn.errors import Choice, ChoiceNeeded, InvalidShapeError, Remedy, ShapelearnError, format_truncated_list
from shapelearn.loading.cohort import Skipped, Subject
from shapelearn.loading.options import InputOptions
from shapelearn.shapes import PointSet, Surface
from shapelearn.shapes.assembly import get_parts
from shapelearn.shapes.topology import DOMAINS, Topology

PreparationResult = Subject | Skipped


def skip_other_topologies(
    results: list[PreparationResult], domain: str, options: InputOptions
) -> list[PreparationResult]:
    """Return `results` with the surfaces that do not suit `domain` skipped, or ask if `options` leave that open."""
    topologies, results = _get_topologies(results), list(results)
    differing = {index: topology for index, topology in topologies.items() if topology != DOMAINS[domain]}
    if differing and options.odd_topology is None and options.seal_holes is None:
        by_source = {results[index].source or results[index].name: topology for index, topology in differing.items()}
        raise _make_topology_question(by_source, domain, len(topologies))
    for index, topology in differing.items():
        results[index] = Skipped.from_error(
            results[index].name, results[index].source, _make_mismatch_error(topology, domain)
        )
    return results


def convert_to_point_sets(results: list[PreparationResult]) -> list[PreparationResult]:
    """Return `results` with each surface replaced by the point set of its vertices."""
    return [
        replace(result, shape=PointSet(result.shape.points, result.shape.cells), contours=(), scan=None)
        if isinstance(result, Subject) and isinstance(result.shape, Surface)
        else result
        for result in results
    ]


def find_majority_domain(topologies: Sequence[Topology]) -> str:
    """Return the domain that most `topologies` have, or would have with their surplus holes sealed."""
    votes = Counter(
        Topology(0, min(topology.boundary_count, 2))
        if topology.boundary_count
        else Topology(min(topology.handle_count, 1), 0)
        for topology in topologies
    )
    return max(DOMAINS, key=lambda name: votes[DOMAINS[name]])


def require_common_topology(subjects: Sequence[Subject], plane_counts: Mapping[str, int]) -> None:
    """Raise if the surfaces of `subjects`, after any cutting, cannot be mapped to one domain."""
    max_plane_count = max(plane_counts.values(), default=0)
    if uncut_names := [name for name, count in plane_counts.items() if count < max_plane_count]:
        raise ShapelearnError(
            f"These shapes lack a plane that others are cut with: {format_truncated_list(uncut_names)}. "
            "Carry it to them."
        )
    for part in get_parts(subjects[0].shape) if subjects else ():
        shapes = {subject.name: get_parts(subject.shape)[part] for subject in subjects}
        topologies = {name: shape.topology for name, shape in shapes.items() if isinstance(shape, Surface)}
        domain = find_majority_domain(list(topologies.values()))
        expected = DOMAINS[domain]
        if mismatches := [f"{name}: {topology}" for name, topology in topologies.items() if topology != expected]:
            description = f"The part {part} of these shapes" if part else "These shapes"
            raise ShapelearnError(
                f"{description} cannot be mapped to the {domain}, which is {expected.description}:\n  "
                + format_truncated_list(mismatches, "\n  ")
                + f"\n{'Move their planes, or exclude' if max_plane_count else 'Exclude'} them."
            )


def _get_topologies(results: list[PreparationResult]) -> dict[int, Topology]:
    shapes = {index: result.shape for index, result in enumerate(results) if isinstance(result, Subject)}
    return {index: shape.topology for index, shape in shapes.items() if isinstance(shape, Surface)}


def _can_repair(topology: Topology, domain: str) -> bool:
    return (
        topology.handle_count >= DOMAINS[domain].handle_count
        and topology.boundary_count >= DOMAINS[domain].boundary_count
    )


def _make_mismatch_error(topology: Topology, domain: str) -> InvalidShapeError:
    sentences = [f"it is {topology}, and the model is on the {domain}"]
    remedies = [Remedy("register a template to all shapes, which may have any topology", "method", "template")]
    if topology.boundary_count and not DOMAINS[domain].boundary_count:
        sentences.append("If it should be closed, the file may be truncated")
    if _can_repair(topology, domain):
        remedies.insert(0, Remedy("seal the surplus boundaries and holes", "odd_topology", "repair"))
    else:
        sentences.append("No repair can add the boundary or hole that it lacks")
    return InvalidShapeError(". ".join(sentences), *remedies)


def _make_topology_question(differing: dict[str, Topology], domain: str, surface_count: int) -> ChoiceNeeded:
    lines = [
        f"{name}: {topology}" if _can_repair(topology, domain) else f"{name}: {topology}; it cannot be repaired"
        for name, topology in differing.items()
    ]
    return ChoiceNeeded(
        f"{len(differing)} of {surface_count} surfaces cannot be mapped to the {domain}, "
        f"which is {DOMAINS[domain].description}:\n  "
        + format_truncated_list(lines, "\n  ")
        + "\nWhat should be done?",
        "odd_topology",
        (
            Choice("leave those shapes out", "exclude"),
            Choice("model all of them unrepaired, by the template method", "template"),
            Choice("seal their surplus holes and boundaries, which changes the anatomy", "repair"),
            Choice("keep them, since all will be cut alike with a plane", "keep"),
            Choice("model all as point sets, by the sparse method", "sparse"),
        ),
    )
