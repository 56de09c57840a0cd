"""Every analysis result provides its own text, tables, figures, JSON and files."""

import html
import json
import subprocess
import sys
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest

import shapelearn as sl
from cohorts import SHAPE_FACTORIES, make_study
from shapelearn.analysis.figures import ScatterPlot
from shapelearn.analysis.result import AnalysisResult
from shapelearn.analysis.synthesis import draw_random_shapes
from shapelearn.cli.commands.statistics import format_result
from shapelearn.errors import InvalidParameterError
from shapelearn.stats.tables import ResultTable


@pytest.fixture(scope="module")
def study():
    study = make_study("open", 8)
    study.run()
    study.columns.add("group")
    study.columns.set("group", study.names[:4], "a")
    study.columns.set("group", study.names[4:], "b")
    return study


@pytest.fixture(scope="module")
def results(study):
    name, points = study.names[0], study.subjects[study.names[0]].shape.points
    return [
        sl.evaluate(study, samples=10),
        sl.compare(study, "group", permutations=19),
        sl.regress(study, "size", permutations=19),
        sl.fit(study, sl.Cohort.of(SHAPE_FACTORIES["open"](2))),
        sl.transfer_points(study, name, points[:2]),
        sl.transfer_values(study, name, points[:, 0]),
        sl.complete(study, sl.Curve(points[: 3 * len(points) // 4], False)),
        draw_random_shapes(study, 7),
        sl.check(study),
        sl.movement(study),
    ]


@dataclass(frozen=True, eq=False)
class ExampleResult(AnalysisResult):
    """An analysis that the report and the command line have no code for."""

    title = "Example analysis"
    findings = ("The example's finding.",)
    references: ClassVar = {
        "Author 2000": "Author A (2000). A cited work.",
        "Other 2001": "Other B (2001). An uncited work.",
    }

    def tables(self):
        return {"example": ResultTable(("x",), ((1,),))}

    def to_json(self):
        return {"x": 1}

    def build_methods_text(self):
        return "The method is that of Author 2000."

    def build_figures(self):
        return [ScatterPlot("The example's caption.", np.arange(3), np.arange(3), "x", "y")]


def test_every_result_is_printed_serialised_and_written(results, tmp_path):
    for index, result in enumerate(results):
        assert result.findings[0] in format_result(result)
        assert json.loads(format_result(result, as_json=True))["notes"] == list(result.notes)
        assert all(len(row) == len(table.header) for table in result.tables().values() for row in table.rows)
        paths = sl.write_files(result.build_files(), tmp_path / str(index))
        assert {f"{name}.csv" for name in result.tables()} <= {
            path.relative_to(tmp_path / str(index)).as_posix() for path in paths
        }


def test_report_has_a_section_and_methods_for_each_result_in_order(study, results, tmp_path):
    results = [*results, ExampleResult()]
    page = html.unescape(sl.write_report(study, tmp_path / "report.html", results).read_text("utf-8"))
    position = 0
    for result in results:
        position = page.index(f"<h2>{result.title}</h2>", position) + 1
        assert result.build_methods_text() in page
        assert all(f"<figcaption>{figure.caption}" in page for figure in result.build_figures())
    assert 'download="example.csv"' in page
    assert "A cited work" in page
    assert "An uncited work" not in page


def test_report_keywords_are_equivalent_to_a_list_of_results(study, results, tmp_path):
    evaluation, _, regression, fits = results[:4]
    expected = sl.write_report(study, tmp_path / "list.html", [evaluation, regression, fits])
    actual = sl.write_report(study, tmp_path / "named.html", evaluation=evaluation, comparisons=[regression], fits=fits)
    assert actual.read_bytes() == expected.read_bytes()


def test_json_keys_of_a_comparison_and_columns_of_a_fit_are_the_released_ones(results):
    assert " ".join(results[1].to_json()) == (
        "by subjects paired permutations p_value pillai modes share_held share_explained share_significant_fwe "
        "share_significant_fdr accuracy balanced_accuracy roc_area t discrimination_p_value groups left_out notes"
    )
    assert " ".join(results[3].tables()["fits"].header) == (
        "name distance uncovered mahalanobis mahalanobis_percentile residual residual_percentile"
    )


@pytest.mark.parametrize(("parameter", "value"), [("samples", 1), ("modes", 0), ("seed", -1)])
def test_invalid_evaluation_option_raises_an_error_with_its_name_and_value(study, parameter, value):
    with pytest.raises(InvalidParameterError) as raised:
        sl.evaluate(study, **{parameter: value})
    assert (raised.value.parameter, raised.value.value) == (parameter, value)


def test_analyses_import_neither_matplotlib_nor_scipy_stats():
    code = (
        "import sys, shapelearn as sl; sl.compare, sl.evaluate; print({'matplotlib', 'scipy.stats'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
