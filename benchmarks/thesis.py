"""Rerun the experiments of Davies 2002, print their tables and draw the figures of docs/benchmarks/thesis.md.

python benchmarks/thesis.py [--results DIR] [--figures DIR] [CASE...]

By default all cases are run, on one thread. Each case's measurements are saved when it ends, and those of the other
cases are read back. So `default race-gradient` reruns only the gradient optimiser, and `none` only redraws.
"""

import argparse
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import thesis_bump
import thesis_figures
import thesis_models
import thesis_race

import shapelearn as sl

ROOT = Path(__file__).resolve().parents[1]
CASES: dict[str, Callable[[], object]] = {
    "objectives": thesis_bump.measure_objectives_under_noise,
    "origin": partial(thesis_bump.compare_origin_schemes, at_corner=True),
    "wrong-origin": partial(thesis_bump.compare_origin_schemes, at_corner=False),
    **{name: partial(thesis_models.run_experiment, name) for name in thesis_models.EXPERIMENTS},
    "default": thesis_models.evaluate_default_method,
    "groups": thesis_models.compare_groups,
    **{f"race-thesis-{cohort}": partial(thesis_race.trace_thesis_scheme, cohort) for cohort in thesis_race.COHORTS},
    "race-gradient": thesis_race.trace_all_gradient_runs,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--results", type=Path, default=ROOT / "benchmarks" / "thesis_results")
    parser.add_argument("--figures", type=Path, default=ROOT / "docs" / "images")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - {*CASES, "none"}:
        parser.error(f"there is no case {min(unknown)}")
    for directory in (arguments.results, arguments.figures):
        directory.mkdir(parents=True, exist_ok=True)
    for case in filter(CASES.__contains__, arguments.cases or CASES):
        print(f"{case}...", file=sys.stderr)
        with sl.using_threads(1):
            rounded = json.loads(json.dumps(CASES[case]()), parse_float=lambda text: float(f"{float(text):.6g}"))
        (arguments.results / f"{case}.json").write_text(json.dumps(rounded) + "\n")
    results = {path.stem: json.loads(path.read_text()) for path in arguments.results.glob("*.json")}
    for name, row in results.get("default", {}).items():
        if name in results:
            results[name] |= row
    for title, rows in thesis_figures.build_tables(results):
        print(f"\n{title}")
        for name, row in rows.items():
            cells = (
                f"{key} {value:.5g}" if isinstance(value, float) else f"{key} {value}" for key, value in row.items()
            )
            print(f"  {name}: {'; '.join(cells)}")
    thesis_figures.write_figures(results, arguments.figures)


if __name__ == "__main__":
    main()
