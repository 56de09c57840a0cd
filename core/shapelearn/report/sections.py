"""The report's sections: one on the data, one on the model, and one for each analysis result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from shapelearn.analysis.figures import ReportFigure, ShapeGrid, TitledShape
from shapelearn.analysis.result import AnalysisResult
from shapelearn.model import ShapeModel
from shapelearn.stats.tables import ResultTable, build_coordinate_columns, build_scores_table
from shapelearn.study.state.result import Result
from shapelearn.study.study import Study
from shapelearn.study.summary import summarise

_MAX_DRAWN_MODE_COUNT, _MAX_LISTED_MODE_COUNT = 3, 8


@dataclass(frozen=True, eq=False)
class Section:
    """What the template shows under one heading. `summary_tables` are inline, and `downloads` are links to CSV."""

    title: str
    findings: Sequence[str]
    notes: Sequence[str] = ()
    summary_tables: Mapping[str, ResultTable] = field(default_factory=dict)
    figures: Sequence[ReportFigure] = ()
    downloads: Mapping[str, ResultTable] = field(default_factory=dict)

    @classmethod
    def from_result(cls, result: AnalysisResult) -> Section:
        return cls(
            result.title,
            result.findings,
            result.notes,
            result.build_summary_tables(),
            result.build_figures(),
            result.build_report_tables(),
        )


def build_data_section(study: Study) -> Section:
    """Return the section on the settings, and on the shapes that were skipped, excluded or repaired."""
    summary, config = summarise(study), study.get_run_config()
    settings = {
        "Method": study.method.title + ("" if summary["state"] == "finished" else " (unfinished)"),
        "Points": config.points,
        "Size": summary["size"],
        "Reference": summary["reference"],
        "Stiffness factor": config.stiffness,
        "Normals factor": config.normals,
        "Landmarks used": ", ".join(config.landmark_names) or "none",
        "Seed": config.seed,
        "Description length, bits": round(summary["description_length_bits"]),
    }
    skipped = [{key: value for key, value in entry.items() if key != "remedies"} for entry in summary["skipped"]]
    all_tables = {
        "Settings": ResultTable(("setting", "value"), tuple(settings.items())),
        "Skipped": ResultTable.from_records(skipped),
        "Excluded": ResultTable.from_columns({"name": summary["excluded"]}),
        "Repairs": ResultTable.from_records(summary["repairs"]),
        "Warnings": ResultTable.from_records(summary["warnings"]),
    }
    tables = {title: table for title, table in all_tables.items() if table.rows}
    repaired_count = len({repair["name"] for repair in summary["repairs"]})
    finding = (
        f"{summary['shapes']} {study.kind}s are modelled; {repaired_count} were repaired, {len(skipped)} skipped "
        f"and {len(summary['excluded'])} excluded. There are {len(summary['warnings']) or 'no'} warnings. "
        "Distances are in the units of the input files."
    )
    sources = [study.subjects[name].source for name in config.names]
    downloads = {"shapes": ResultTable.from_columns({"name": config.names, "source": sources})}
    downloads |= {title.lower(): table for title, table in tables.items()}
    return Section("Data and settings", [finding], summary["notes"], tables, downloads=downloads)


def build_model_section(result: Result) -> Section:
    """Return the section on the modes of `result` and their variances."""
    model, mode_count = result.model, len(result.model.modes)
    if not mode_count:
        mean_figure = ShapeGrid("The mean shape.", [[("Mean", model.mean)]], model.mean, model.cells)
        return Section("Model", ["The model has a mean shape and no modes."], figures=[mean_figure])
    drawn_modes = range(min(mode_count, _MAX_DRAWN_MODE_COUNT))
    variances = ResultTable.from_columns(
        {
            "mode": np.arange(1, mode_count + 1),
            "standard_deviation": model.deviations,
            "percent": 100 * model.shares,
            "cumulative_percent": 100 * np.cumsum(model.shares),
        }
    )
    mode_columns = build_coordinate_columns(model.mean, "mean ")
    for mode in drawn_modes:
        mode_columns |= build_coordinate_columns(model.modes[mode], f"mode {mode + 1} ")
    finding = (
        f"{model.count_modes_for_variance(0.95)} of {mode_count} modes explain 95% of the variance, and the first "
        f"explains {model.shares[0]:.0%}."
    )
    rows = [_build_mode_row(model, mode) for mode in drawn_modes]
    return Section(
        "Model",
        [finding],
        summary_tables={"Leading modes": ResultTable(variances.header, variances.rows[:_MAX_LISTED_MODE_COUNT])},
        figures=[ShapeGrid("The leading modes, at one scale.", rows, model.mean, model.cells)],
        downloads={
            "variances": variances,
            "modes": ResultTable.from_columns(mode_columns),
            "scores": build_scores_table(result.names, result.scores),
        },
    )


def _build_mode_row(model: ShapeModel, mode: int) -> list[TitledShape]:
    titles = {-2: f"Mode {mode + 1}, −2σ", 0: "Mean", 2: f"Mode {mode + 1}, +2σ"}
    return [(title, model.along_mode(mode, deviations)) for deviations, title in titles.items()]
