"""Commands that evaluate a model, test hypotheses and write the report."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import shapelearn as sl
from shapelearn.cli.options import common
from shapelearn.cli.options.common import add_options
from shapelearn.cli.progress import enter_command_context
from shapelearn.errors import ShapelearnError

# Help must not wait for the engine's import.
if TYPE_CHECKING:
    from shapelearn.analysis.comparison import Comparison
    from shapelearn.analysis.result import AnalysisResult
    from shapelearn.stats.tables import ResultTable

_BASELINE_HELP = "equal, manual, a run's number, or a directory of particles."
GroupsOption = Annotated[
    Path | None, Option("--groups", metavar="TABLE", help="A CSV or Excel table. Default: the study's columns.")
]
LevelsOption = Annotated[tuple[str, str] | None, Option(metavar="A B", help="Two groups, the baseline first.")]
LevelOption = Annotated[list[str] | None, Option(metavar="GROUP", help="One of several groups. May be repeated.")]
SubjectOption = Annotated[str | None, Option(metavar="COLUMN", help="The column that identifies each individual.")]
AsymmetryOption = Annotated[bool, Option("--asymmetry", help="The groups are each subject's two sides.")]
TablesOption = Annotated[Path | None, Option("--output", "-o", metavar="DIR", help="Write every number as CSV.")]
BaselinesOption = Annotated[list[str] | None, Option(metavar="MODEL", help=f"{_BASELINE_HELP} May be repeated.")]
GroundTruthOption = Annotated[
    Path | None, Option(metavar="DIR", help="True landmarks, as <name>.csv. Default: those placed.")
]
_add_hypothesis_options = add_options(
    "options",
    {
        "table": GroupsOption,
        "covariates": Annotated[
            list[str] | None,
            Option("--covariate", metavar="COLUMN", help="Adjust for a column, or for size. May be repeated."),
        ],
        "factors": Annotated[
            list[str] | None, Option("--factor", metavar="COLUMN", help="A categorical covariate with numeric values.")
        ],
        "subject": SubjectOption,
        "independent": Annotated[
            bool | None, Option("--independent", help="Every shape is from a different subject: do not check.")
        ],
        "paired": Annotated[
            bool | None, Option(help="Compare within subjects. Default: if the column varies within them.")
        ],
        "permutations": Annotated[int | None, Option(help="The number of random sign flips. Default: 10000.")],
        "seed": Annotated[int | None, Option(help="The seed of the random draws.")],
    },
)


def run_evaluate(
    path: common.StudyPath,
    against: BaselinesOption = None,
    modes: Annotated[int | None, Option(help="The maximum number of modes. Default: all.")] = None,
    samples: Annotated[int, Option(help="The number of random shapes for specificity.")] = 10_000,
    uniform: Annotated[bool, Option("--uniform", help="Draw scores uniformly over the training range.")] = False,
    surface: Annotated[bool, Option(help="Also measure surface generalisation and specificity.")] = True,
    landmarks: GroundTruthOption = None,
    groups: GroupsOption = None,
    subject: SubjectOption = None,
    seed: common.Seed = 0,
    output: TablesOption = None,
    as_json: common.AsJson = False,
    threads: common.Threads = None,
    force: common.Force = False,
) -> None:
    """Measure the generalisation, specificity and compactness of the model and of baselines."""
    with enter_command_context(threads):
        study = sl.Study.open(path)
        evaluation = sl.evaluate(
            study,
            against or (),
            modes=modes,
            samples=samples,
            uniform=uniform,
            surface=surface,
            landmarks=landmarks,
            subject=subject,
            table=groups,
            seed=seed,
        )
        if output:
            sl.write_files(evaluation.build_files(), output, force, study, [groups, landmarks])
    typer.echo(format_result(evaluation, as_json))


@_add_hypothesis_options
def run_compare(
    path: common.StudyPath,
    options: dict[str, Any],
    by: Annotated[str, Option(metavar="COLUMN", help="The column of groups.")],
    levels: LevelsOption = None,
    level: LevelOption = None,
    is_asymmetry: AsymmetryOption = False,
    against: Annotated[
        str | None, Option(metavar="MODEL", help=f"Compare the separation with that of {_BASELINE_HELP}")
    ] = None,
    output: TablesOption = None,
    as_json: common.AsJson = False,
    threads: common.Threads = None,
    force: common.Force = False,
) -> None:
    """Test whether groups differ in shape, and where."""
    with enter_command_context(threads):
        study = sl.Study.open(path)
        run_test = sl.asymmetry if is_asymmetry else sl.compare
        comparison = run_test(study, by, levels=(*(levels or ()), *(level or ())), against=against, **options)
        if output:
            sl.write_files(comparison.build_files(), output, force, study, [options.get("table")])
    _print_comparison(comparison, options.get("table"), as_json)


@_add_hypothesis_options
def run_regress(
    path: common.StudyPath,
    options: dict[str, Any],
    on: Annotated[str, Option(metavar="COLUMN", help="A numeric column, or size.")],
    output: TablesOption = None,
    as_json: common.AsJson = False,
    threads: common.Threads = None,
    force: common.Force = False,
) -> None:
    """Test whether shape changes with a continuous predictor, and where."""
    with enter_command_context(threads):
        study = sl.Study.open(path)
        comparison = sl.regress(study, on, **options)
        if output:
            sl.write_files(comparison.build_files(), output, force, study, [options.get("table")])
    _print_comparison(comparison, options.get("table"), as_json)


@_add_hypothesis_options
def run_report(
    path: common.StudyPath,
    options: dict[str, Any],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.html", help="The report to write.")],
    against: BaselinesOption = None,
    landmarks: GroundTruthOption = None,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Add a comparison of these groups.")] = None,
    on: Annotated[str | None, Option(metavar="COLUMN", help="Add a regression on this column.")] = None,
    levels: LevelsOption = None,
    level: LevelOption = None,
    is_asymmetry: AsymmetryOption = False,
    threads: common.Threads = None,
    force: common.Force = False,
) -> None:
    """Write one HTML file with the data, model, quality, comparisons and methods."""
    covariates = options.get("covariates", ())
    has_groups = "table" in options and "subject" not in options
    if (levels or level or is_asymmetry or covariates or options.get("factors") or has_groups) and not (by or on):
        raise ShapelearnError("Name the column to test: --by for groups, or --on for a regression.")
    with enter_command_context(threads):
        from shapelearn.study.storage.output_files import check_output_paths

        study = sl.Study.open(path)
        check_output_paths([output], force)
        results: list[AnalysisResult] = []
        if by:
            run_test = sl.asymmetry if is_asymmetry else sl.compare
            results.append(run_test(study, by, levels=(*(levels or ()), *(level or ())), **options))
        if on:
            regression_options = dict(options)
            regression_options["covariates"] = [title for title in covariates if title != on]
            results.append(sl.regress(study, on, **regression_options))
        # The evaluation comes first in the report, but runs last so that an invalid design fails early.
        if against or landmarks or len(study.result().model.modes) > 1:
            shared_options = {key: options[key] for key in ("subject", "table", "seed") if key in options}
            results.insert(0, sl.evaluate(study, against or (), landmarks=landmarks, **shared_options))
        sl.write_report(study, output, results, overwrite=force)
    typer.echo(f"Wrote {output}")


def _print_comparison(comparison: Comparison, table: Path | None, as_json: bool) -> None:
    """Print `comparison`. Unmatched rows of `table` may name other people, so they go only to standard error."""
    if comparison.unmatched_rows:
        typer.echo(f"In {table}, no shape matches: {', '.join(comparison.unmatched_rows)}.", err=True)
    typer.echo(format_result(comparison, as_json))


def format_result(result: AnalysisResult, as_json: bool = False) -> str:
    """Return the notes, title, findings and summary tables of `result` as text, or its JSON."""
    if as_json:
        return json.dumps(result.to_json(), indent=2)
    tables = map(format_table, result.build_summary_tables().values())
    return "\n".join([*result.notes, result.title, *result.findings, *tables])


def format_table(table: ResultTable) -> str:
    """Return `table` as left-aligned columns, with one line per row."""
    from shapelearn.analysis.result import format_cell

    # rich.table would wrap or truncate the cells to the terminal's width, or to 80 columns in a pipe.
    rows = [table.header, *(list(map(format_cell, row)) for row in table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
