"""One HTML file that holds a study's data, settings, figures, numbers and methods."""

import platform
from collections.abc import Sequence
from datetime import date
from functools import partial
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import assert_never

from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from shapelearn.analysis.figures import ClassificationPlot, CurvePlot, MapGrid, ReportFigure, ScatterPlot, ShapeGrid
from shapelearn.analysis.output import write_files
from shapelearn.analysis.result import AnalysisResult, format_cell
from shapelearn.compute.progress import check_cancelled, iterate_with_progress
from shapelearn.compute.threads import using_threads
from shapelearn.formats.tables import format_csv
from shapelearn.report.methods_text import build_methods_section
from shapelearn.report.plots import draw_classification_plot, draw_curve_plot, draw_scatter_plot
from shapelearn.report.sections import Section, build_data_section, build_model_section
from shapelearn.report.shape_figures import draw_map_grid, draw_shape_grid
from shapelearn.report.style import encode_data_url, render_svg_url
from shapelearn.stats.tables import ResultTable
from shapelearn.study.storage.output_files import check_output_paths
from shapelearn.study.study import Study

_LIBRARIES = ("shapelearn", "numpy", "scipy", "numba", "matplotlib")


@using_threads(None)
def write_report(
    study: Study,
    path: str | Path,
    results: Sequence[AnalysisResult] = (),
    *,
    evaluation: AnalysisResult | None = None,
    comparisons: Sequence[AnalysisResult] = (),
    fits: AnalysisResult | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a self-contained HTML report of the current model and of analyses of it.

    Parameters
    ----------
    study : Study
        A study whose model is up to date.
    path : str or Path
        The file to write. It contains no script, and needs no other file.
    results : sequence of AnalysisResult
        Results of any analyses of the model. Each gets a section and a methods paragraph, in this order.
    evaluation : Evaluation, optional
        A result of `evaluate`, to add after `results`.
    comparisons : sequence of Comparison
        Results of `compare`, `regress` or `asymmetry`, to add after that.
    fits : Fits, optional
        A result of `fit`, to add last.
    overwrite : bool
        Whether to replace an existing file.

    Returns
    -------
    Path
        The file that was written.
    """
    path = Path(path)
    check_output_paths([path], overwrite)
    results = [result for result in (*results, evaluation, *comparisons, fits) if result is not None]
    model_section = build_model_section(study.result())
    sections = [build_data_section(study), model_section, *map(Section.from_result, results)]
    figures = [figure for section in sections for figure in section.figures]
    paragraphs, references = build_methods_section(study, results)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"cell": format_cell, "csv": _encode_csv_url}
    page = environment.from_string((files("shapelearn_resources") / "report.html").read_text("utf-8")).render(
        title=study.path.stem,
        date=date.today().isoformat(),
        sections=sections,
        image_urls={
            figure: render_svg_url(partial(_draw_figure, figure))
            for figure in iterate_with_progress("Drawing the figures", figures)
        },
        paragraphs=paragraphs,
        references=references,
        versions={name: version(name) for name in _LIBRARIES} | {"Python": platform.python_version()},
    )
    return write_files({path.name: lambda file: file.write_text(page, "utf-8")}, path.parent, overwrite, study)[0]


def _draw_figure(figure: ReportFigure) -> Figure:
    match figure:
        case ShapeGrid():
            return draw_shape_grid(figure)
        case MapGrid():
            return draw_map_grid(figure)
        case CurvePlot():
            return draw_curve_plot(figure)
        case ScatterPlot():
            return draw_scatter_plot(figure)
        case ClassificationPlot():
            return draw_classification_plot(figure)
        case _:
            assert_never(figure)


def _encode_csv_url(table: ResultTable) -> str:
    check_cancelled()
    return encode_data_url("text/csv", format_csv(table.header, table.rows).encode())
