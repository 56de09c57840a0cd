"""The command that describes a study."""

import json
from pathlib import Path
from typing import Any

import typer

from shapelearn.cli.options import common
from shapelearn.cli.wording import CommandWording
from shapelearn.errors import Remedy

_LISTED_MODE_COUNT = 5


def run_info(path: common.StudyPath, as_json: common.AsJson = False) -> None:
    """Describe a study: its shapes, repairs and modes."""
    from shapelearn.study.study import Study
    from shapelearn.study.summary import summarise

    summary = summarise(Study.open(path))
    typer.echo(json.dumps(summary, indent=2) if as_json else format_summary(summary, path))


def format_summary(summary: dict[str, Any], path: Path) -> str:
    """Return the result of `summarise` for the study at `path` as text."""
    return "\n".join([*_format_input_findings(summary, path), *_format_cohort(summary), *_format_model(summary)])


def _format_input_findings(summary: dict[str, Any], path: Path) -> list[str]:
    lines, faulty_names = list(summary["notes"]), summary["faulty"]
    for repair in summary["repairs"]:
        distance = repair["distance"]
        lines.append(f"Repaired {repair['name']}: {repair['description']} (moved the surface by up to {distance:.3g})")
    for warning in summary["warnings"]:
        if warning["name"] not in faulty_names:
            lines.append(f"Check {warning['name']}: {warning['warning']}")
    lines += [f"Skipped {entry['source'] or entry['name']}: {entry['reason']}" for entry in summary["skipped"]]
    remedies = [Remedy(**remedy) for entry in summary["skipped"] for remedy in entry.get("remedies", ())]
    if faulty_names:
        remedies.append(Remedy("model a faulty shape anyway", "include", faulty_names[0], "edit"))
    wording = CommandWording("build", path)
    return lines + list(dict.fromkeys(f"  {wording.format_remedy(remedy)}" for remedy in remedies))


def _format_cohort(summary: dict[str, Any]) -> list[str]:
    shape_count = summary["shapes"]
    noun = summary["kind"] if shape_count == 1 else f"{summary['kind']}s"
    lines = [
        f"{shape_count} {noun}, {len(summary['skipped'])} skipped, {len(summary['excluded'])} excluded, "
        f"{len(summary['mirrored'])} mirrored; {summary['points']} points; size {summary['size']}; "
        f"method {summary['method']}; {summary['state']}"
    ]
    if fractions := summary["imputed"]:
        mean_fraction, worst_name = sum(fractions.values()) / shape_count, max(fractions, key=fractions.get)
        lines.append(
            f"{mean_fraction:.1%} of the points are imputed, and most in {worst_name}: {fractions[worst_name]:.0%}"
        )
    if summary["parts"]:
        lines.append(f"Parts: {', '.join(summary['parts'])}; relative pose {summary['relative_pose']}")
    if summary["cuts"]:
        domains = " and ".join(dict.fromkeys(map(str, summary["domains"])))
        lines.append(f"{len(summary['cuts'])} cut with planes, leaving each a {domains}")
    return lines


def _format_model(summary: dict[str, Any]) -> list[str]:
    bits, variances = summary["description_length_bits"], summary["variances"]
    if bits is None:
        return []
    lines = [f"Reference {summary['reference']}; description length {bits:.0f} bits"]
    if not variances:
        lines.append("The model is its mean alone: it takes two shapes that differ to make a mode.")
    for mode, variance in enumerate(variances[:_LISTED_MODE_COUNT], 1):
        lines.append(
            f"Mode {mode}: {variance / sum(variances):6.1%} of the variance, standard deviation {variance**0.5:.4g}"
        )
    return lines
