"""The contents of a study, as JSON-compatible data."""

from typing import Any

from shapelearn.loading.cohort import Skipped
from shapelearn.shapes import Surface
from shapelearn.shapes.assembly import get_parts
from shapelearn.study.state.result import Result
from shapelearn.study.study import Study


def summarise(study: Study) -> dict[str, Any]:
    """Return the contents of a study, as JSON-compatible data.

    Parameters
    ----------
    study : Study

    Returns
    -------
    dict
        The keys are listed in docs/command-line.md. "state" is "finished", "unfinished", "stale" or "not built";
        in the last two cases "variances" is empty.
    """
    result = study.result() if study.find_latest_run() else None
    config, subjects, state = study.get_run_config(), study.subjects, study.state
    names = result.names if result else config.names
    first_shape = subjects[(config.names or study.names)[0]].shape
    return {
        "shapes": len(names),
        "points": result.points.shape[1] if result else config.points,
        "variances": result.model.variances.tolist() if result else [],
        "skipped": [_summarise_skipped(entry) for entry in study.skipped],
        "kind": study.kind,
        "parts": list(study.parts),
        "relative_pose": ("kept" if config.relative_pose else "removed") if study.parts else None,
        "domains": [part.topology.domain for part in get_parts(first_shape).values() if isinstance(part, Surface)],
        "cuts": {
            name: [{"point": plane.point, "normal": plane.normal} for plane in planes] for name, planes in config.cuts
        },
        "state": _get_model_status(study, result),
        "method": config.method,
        "size": "removed" if study.removes_size else "kept",
        "reference": study.reference,
        "description_length_bits": result.correspondence.bits if result else None,
        "names": list(names),
        "excluded": sorted(state.excluded - state.defects.keys()),
        "faulty": sorted(state.excluded & state.defects.keys()),
        "mirrored": list(config.mirrored),
        "region": config.region,
        "imputed": result.imputed_shares if result else {},
        "landmarks": list(study.landmarks.all),
        "notes": [*study.notes, *result.run.notes, *result.correspondence.warnings] if result else list(study.notes),
        "repairs": [
            {"name": name, "description": repair.description, "distance": repair.distance}
            for name in config.names
            for repair in subjects[name].repairs
        ],
        "warnings": [{"name": name, "warning": text} for name, text in list_warnings(study, result)],
    }


def _get_model_status(study: Study, result: Result | None) -> str:
    if result is None:
        return "stale" if study.runs else "not built"
    return "finished" if result.run.finished else "unfinished"


def _summarise_skipped(entry: Skipped) -> dict[str, Any]:
    remedies = [
        {
            "description": remedy.description,
            "parameter": remedy.parameter,
            "value": remedy.value,
            "command": remedy.command,
        }
        for remedy in entry.remedies
    ]
    return {"name": entry.name, "source": entry.source, "reason": entry.reason, "remedies": remedies}


def list_warnings(study: Study, result: Result | None) -> list[tuple[str, str]]:
    """Return the name of each suspect subject with each reason to inspect it, including those excluded for a defect."""
    subjects, state = study.subjects, study.state
    warnings = [(name, text) for name in study.get_run_config().names for text in subjects[name].warnings]
    warnings += [
        (name, f"{description}, so it is left out" if name in state.excluded else description)
        for name, description in state.defects.items()
    ]
    return warnings + list(result.outliers.items() if result else ())
