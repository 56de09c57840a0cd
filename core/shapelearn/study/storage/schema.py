"""The keys of the study file, and conversions to and from them. docs/study-file.md describes the format.

Every stored key is written out here, so renaming a field does not change the format.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from shapelearn.errors import Remedy
from shapelearn.loading.cohort import Skipped, Subject
from shapelearn.preparation.result import Repair
from shapelearn.shapes import Curve, Image, PointSet, Surface, UnrepairedSurface
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.assembly import assemble_parts
from shapelearn.shapes.file_contents import Mesh
from shapelearn.shapes.planes import Plane
from shapelearn.study.state.run import HistoryEntry, Run
from shapelearn.study.state.run_config import RunConfig
from shapelearn.study.state.settings import Settings
from shapelearn.study.state.study_state import LandmarkPoint, StudyState

JsonObject = dict[str, Any]
StoredShape = Curve | Surface | Image | PointSet

# Each table maps a stored key to the name of its field.
_COMMON_FIELDS = {
    "points": "points",
    "method": "method",
    "seed": "seed",
    "stiffness": "stiffness",
    "normals": "normals",
    "relative_pose": "relative_pose",
    "refine": "refine",
    "objective": "objective",
    "accuracy": "accuracy",
    "start": "start",
    "evaluations": "evaluations",
    "levels": "levels",
    "moving_origin": "moving_origin",
    "one_at_a_time": "one_at_a_time",
    "pose": "pose",
    "kernel": "kernel",
    "degree": "degree",
}
SETTINGS_FIELDS = _COMMON_FIELDS | {"remove_size": "remove_size", "use_landmarks": "use_landmarks"}
RUN_CONFIG_FIELDS = _COMMON_FIELDS | {
    "names": "names",
    "reference": "reference",
    "landmarks": "landmarks",
    "landmark_names": "landmark_names",
    "mirrored": "mirrored",
    "cuts": "cuts",
    "region": "region",
    "start_landmarks": "start_landmarks",
}
INPUT_OPTION_FIELDS = {
    "labels": "labels",
    "component": "component",
    "structures": "structures",
    "slice_spacing": "slice_spacing",
    "slice_files": "slice_files",
    "pixel_size": "pixel_size",
    "image_aspect": "image_aspect",
    "seal_holes": "seal_holes",
    "parts": "parts",
    "odd_topology": "odd_topology",
    "align_slices": "align_slices",
    "corresponded": "corresponded",
    "unsegmented": "unsegmented",
    "keep_faulty": "keep_faulty",
}
_REMEDY_FIELDS = {"description": "description", "parameter": "parameter", "value": "value", "command": "command"}
_SKIPPED_FIELDS = {"name": "name", "source": "source", "reason": "reason"}
_REPAIR_FIELDS = {"description": "description", "distance": "distance"}


class PartType(NamedTuple):
    """The class, dimension and, for a curve, closure of a stored part."""

    shape_class: type[StoredShape]
    dim: int
    is_closed_curve: bool = False


PART_TYPES = {
    "open outline": PartType(Curve, 2),
    "closed outline": PartType(Curve, 2, is_closed_curve=True),
    "surface": PartType(Surface, 3),
    "image": PartType(Image, 2),
    "volume": PartType(Image, 3),
    "2D point set": PartType(PointSet, 2),
    "3D point set": PartType(PointSet, 3),
    "unrepaired surface": PartType(UnrepairedSurface, 3),
}
"""By the value of the column `parts.kind`."""
_PART_KINDS = {part_type: kind for kind, part_type in PART_TYPES.items()}


@dataclass(frozen=True)
class InputMetadata:
    """What a study stores about how its subjects were loaded. The fields are those of `Cohort`."""

    notes: tuple[str, ...]
    skipped: tuple[Skipped, ...]
    corresponded: bool
    sizes_comparable: bool
    options: Mapping[str, Any]
    point_order: tuple[int, ...]


def encode_input_metadata(metadata: InputMetadata) -> JsonObject:
    """Return the entry "input"."""
    option_keys = {name: key for key, name in INPUT_OPTION_FIELDS.items()}
    return {
        "notes": metadata.notes,
        "skipped": [_encode_fields(entry, _SKIPPED_FIELDS) for entry in metadata.skipped],
        # Release 0.2.0 rejects unknown keys inside "skipped", and ignores them here.
        "remedies": {
            entry.name: [_encode_fields(remedy, _REMEDY_FIELDS) for remedy in entry.remedies]
            for entry in metadata.skipped
            if entry.remedies
        },
        "corresponded": metadata.corresponded,
        "sizes_comparable": metadata.sizes_comparable,
        "options": {option_keys[name]: value for name, value in metadata.options.items()},
        "point_order": metadata.point_order,
    }


def decode_input_metadata(values: JsonObject) -> InputMetadata:
    """Return the metadata in the entry "input"."""
    remedies = {
        name: tuple(Remedy(**_decode_fields(remedy, _REMEDY_FIELDS)) for remedy in stored_remedies)
        for name, stored_remedies in values.get("remedies", {}).items()
    }
    return InputMetadata(
        notes=tuple(values["notes"]),
        skipped=tuple(
            Skipped(**_decode_fields(entry, _SKIPPED_FIELDS), remedies=remedies.get(entry["name"], ()))
            for entry in values["skipped"]
        ),
        corresponded=values["corresponded"],
        sizes_comparable=values["sizes_comparable"],
        options=_decode_fields(values["options"], INPUT_OPTION_FIELDS),
        point_order=tuple(values["point_order"]),
    )


def encode_state(state: StudyState, previous: StudyState | None = None) -> Iterator[tuple[str, Any]]:
    """Yield the key and JSON value of each entry of `state`. A value of None deletes the entry.

    Cuts, landmarks and columns that are the same objects as in `previous` are omitted.
    """
    previous = previous or StudyState()
    yield "settings", _encode_fields(state.settings, SETTINGS_FIELDS)
    choices = {
        "excluded": sorted(state.excluded),
        "mirrored": sorted(state.mirrored),
        "keeps_sides": state.keeps_sides,
        "reference": state.reference,
        "landmarks": list(state.landmarks),
        "columns": list(state.columns),
        "unmatched_row_counts": state.unmatched_row_counts,
        "region": state.region,
        "defects": state.defects,
    }
    yield "choices", choices
    if state.cuts is not previous.cuts:
        yield "cuts", state.cuts or None
    yield from _encode_changed_items("landmarks", state.landmarks, previous.landmarks)
    yield from _encode_changed_items("columns", state.columns, previous.columns)


def _encode_changed_items(
    prefix: str, items: Mapping[str, object], previous_items: Mapping[str, object]
) -> Iterator[tuple[str, Any]]:
    for name in items.keys() | previous_items.keys():
        if items.get(name) is not previous_items.get(name):
            yield f"{prefix}/{name}", items.get(name)


def decode_state(entries: Mapping[str, Any]) -> StudyState:
    """Return the state in `entries`. Keys that an earlier release did not write take their defaults."""
    choices = entries["choices"]
    landmarks = {
        landmark: {
            subject: LandmarkPoint(tuple(point), *flags)
            for subject, (point, *flags) in entries[f"landmarks/{landmark}"].items()
        }
        for landmark in choices["landmarks"]
    }
    return StudyState(
        settings=Settings(**_decode_fields(entries["settings"], SETTINGS_FIELDS)),
        excluded=frozenset(choices["excluded"]),
        reference=choices["reference"],
        landmarks=landmarks,
        columns={column: entries[f"columns/{column}"] for column in choices["columns"]},
        mirrored=frozenset(choices["mirrored"]),
        keeps_sides=choices["keeps_sides"],
        unmatched_row_counts=choices.get("unmatched_row_counts", {}),
        region=_convert_lists_to_tuples(choices.get("region", [])),
        cuts={name: _decode_planes(planes) for name, planes in entries.get("cuts", {}).items()},
        defects=choices.get("defects", {}),
    )


def encode_run(run: Run) -> JsonObject:
    """Return the value of the column `runs.json`."""
    return {
        "number": run.number,
        "plan": _encode_fields(run.plan, RUN_CONFIG_FIELDS),
        "reference": run.reference,
        "shares_orientation": run.shares_orientation,
        "finished": run.finished,
        "history": run.history,
        "left_out": run.left_out,
    }


def decode_run(number: int, values: JsonObject) -> Run:
    """Return the run in one row of the table `runs`."""
    config_fields = _decode_fields(values["plan"], RUN_CONFIG_FIELDS)
    config_fields["cuts"] = tuple((name, _decode_planes(planes)) for name, planes in config_fields.get("cuts", ()))
    return Run(
        number=number,
        plan=RunConfig(**config_fields),
        reference=values["reference"],
        shares_orientation=values["shares_orientation"],
        finished=values["finished"],
        history=tuple(HistoryEntry(*entry) for entry in values["history"]),
        left_out=tuple(values.get("left_out", ())),
    )


def encode_subject_metadata(subject: Subject) -> JsonObject:
    """Return the value of the column `subjects.json`."""
    return {
        "source": subject.source,
        "repairs": [_encode_fields(repair, _REPAIR_FIELDS) for repair in subject.repairs],
        "warnings": subject.warnings,
        "image_height": subject.image_height,
        "space": subject.space,
        "units": subject.units,
        "scale": subject.scale,
        "has_scan": bool(subject.scan),
    }


def encode_part(part: StoredShape) -> tuple[str, list[Array]]:
    """Return the value of the column `parts.kind`, and the arrays of `part`."""
    if isinstance(part, Image):
        return _PART_KINDS[PartType(Image, part.dim)], [part.values, np.vstack([part.affine, [*part.full_grid, 0]])]
    if isinstance(part, Curve):
        return _PART_KINDS[PartType(Curve, 2, bool(part.closed))], [part.points]
    return _PART_KINDS[PartType(type(part), part.points.shape[1])], [part.points, part.cells]


def decode_subject(name: str, metadata: JsonObject, parts: Sequence[tuple[str, str, list[Array]]]) -> Subject:
    """Return a subject, from the name, kind and arrays of each of its `parts`."""
    # The contours and then the scan follow the arrays of the first part.
    _, _, arrays = parts[0]
    scan = None
    if metadata["has_scan"]:
        arrays, scan = arrays[:-2], Mesh(*arrays[-2:])
    shapes = {part: _decode_part(PART_TYPES[kind], part_arrays) for part, kind, part_arrays in parts}
    return Subject(
        name=name,
        shape=assemble_parts(cast(Any, shapes)),
        source=metadata["source"],
        repairs=tuple(Repair(**_decode_fields(repair, _REPAIR_FIELDS)) for repair in metadata["repairs"]),
        warnings=tuple(metadata["warnings"]),
        contours=tuple(arrays[2:]),
        space=metadata["space"],
        units=metadata["units"],
        scale=metadata["scale"],
        scan=scan,
        image_height=metadata.get("image_height"),
    )


def _decode_part(part_type: PartType, arrays: list[Array]) -> StoredShape:
    if part_type.shape_class is Image:
        return Image(arrays[0], arrays[1][:-1], tuple(arrays[1][-1, :-1]))
    if part_type.shape_class is Curve:
        return Curve(arrays[0], part_type.is_closed_curve)
    assert issubclass(part_type.shape_class, Surface | PointSet)
    return part_type.shape_class(*arrays[:2])


def _decode_planes(planes: Sequence[Sequence[Sequence[float]]]) -> tuple[Plane, ...]:
    return tuple(Plane(tuple(point), tuple(normal)) for point, normal in planes)


def _encode_fields(instance: object, field_names: Mapping[str, str]) -> JsonObject:
    return {key: getattr(instance, name) for key, name in field_names.items()}


def _decode_fields(values: JsonObject, field_names: Mapping[str, str]) -> dict[str, Any]:
    return {name: _convert_lists_to_tuples(values[key]) for key, name in field_names.items() if key in values}


def _convert_lists_to_tuples(value: Any) -> Any:
    return tuple(map(_convert_lists_to_tuples, value)) if isinstance(value, list) else value
