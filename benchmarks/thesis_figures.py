"""The tables and figures of docs/benchmarks/thesis.md, from the saved measurements."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from thesis_models import EXPERIMENTS, ORGANS
from thesis_race import COHORTS, OBJECTIVES, TIME_LIMIT_SECONDS, summarise_traces

from shapelearn.report.style import create_figure, get_colour

CURVE_UNITS = {"generalisation": "RMS distance", "specificity": "RMS distance", "compactness": "Variance"}
TABULATED_MODE_COUNT = 5
_ORIGIN_TITLES = {"origin": "Origins that correspond", "wrong-origin": "Origins that do not"}


def _draw_noise_figure(objectives: dict) -> Figure:
    figure = create_figure(4.6)
    panels = figure.subplots(2, 3).ravel()
    for axes, (name, objective) in zip(panels, objectives.items(), strict=False):
        axes.plot(
            objective["noises"], objective["curve"], color=get_colour(0), marker="o", ms=3, label="Ideal, with noise"
        )
        axes.axhline(objective["equal"], color=get_colour(1), ls="--", label="Equal spacing")
        axes.set(title=name, xlabel="Noise, pixels")
    panels[-1].legend(*axes.get_legend_handles_labels(), loc="center")
    panels[-1].set_axis_off()
    return figure


def _draw_origin_figure(results: dict) -> Figure:
    figure = create_figure(3)
    for axes, (case, title) in zip(figure.subplots(1, 2, sharey=True), _ORIGIN_TITLES.items(), strict=True):
        for index, name in enumerate(("fixed", "moving")):
            for seed, trace in enumerate(results[case][name]):
                axes.plot(
                    *np.array(trace).T, color=get_colour(index), label=None if seed else f"{name.capitalize()} origin"
                )
        axes.axhline(results[case]["ideal"], color=get_colour(2), ls="--", label="Ideal model")
        axes.set(title=title, xlabel="Evaluations", ylabel="Description length, bits")
        axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.legend()
    return figure


def _draw_quality_figure(models_by_dataset: dict[str, dict]) -> Figure:
    """Draw one row of three curves for each data set, with bands of one standard error if it has under 5 models."""
    figure = create_figure(0.7 + 2.5 * len(models_by_dataset))
    titles = [title for models in models_by_dataset.values() for title in models]
    lines = {}
    for panels, (name, models) in zip(
        figure.subplots(len(models_by_dataset), 3, squeeze=False), models_by_dataset.items(), strict=True
    ):
        for axes, (key, unit) in zip(panels, CURVE_UNITS.items(), strict=True):
            for title, model in models.items():
                (values, errors), index = np.array(model[key]), list(dict.fromkeys(titles)).index(title)
                modes = np.arange(1, len(values) + 1)
                (lines[title],) = axes.plot(modes, values, color=get_colour(index), ls="-" if index < 7 else "--")
                if len(models) < 5:
                    axes.fill_between(
                        modes, values - errors, values + errors, color=get_colour(index), alpha=0.15, lw=0
                    )
            axes.set(title=f"{name}: {key}", xlabel="Modes", ylabel=unit)
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=4)
    return figure


def _draw_timing_figure(results: dict) -> Figure:
    figure = create_figure(3.4)
    for axes, cohort in zip(figure.subplots(1, 2), COHORTS, strict=True):
        traces = {"Thesis": results[f"race-thesis-{cohort}"]}
        traces |= {f"Gradient, {name}": trace for name, trace in results["race-gradient"][cohort].items()}
        for index, (name, trace) in enumerate(traces.items()):
            axes.plot(*np.array(trace)[:, ::2].T, color=get_colour(index), label=name)
        axes.axhline(min(row[2] for row in traces["Thesis"]), color=get_colour(0), ls=":")
        axes.set(title=f"10 {cohort}", xscale="log", xlabel="CPU seconds", ylabel="Description length, bits")
        axes.set_xlim(3e-3, 1.5 * TIME_LIMIT_SECONDS)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def write_figures(results: dict, output_directory: Path) -> None:
    """Write each figure whose measurements are in `results`."""

    def select_datasets(*names: str) -> dict[str, dict]:
        return {name.replace("_", " ").capitalize(): results[name] for name in names}

    figure_builders = {
        "objectives": (["objectives"], lambda: _draw_noise_figure(results["objectives"])),
        "origin": (_ORIGIN_TITLES, lambda: _draw_origin_figure(results)),
        "hands": (["hands"], lambda: _draw_quality_figure(select_datasets("hands"))),
        "outlines": (["vertebrae", *ORGANS], lambda: _draw_quality_figure(select_datasets("vertebrae", *ORGANS))),
        "hippocampi": (["hippocampi"], lambda: _draw_quality_figure(select_datasets("hippocampi"))),
        "race": (
            ["race-gradient", *(f"race-thesis-{cohort}" for cohort in COHORTS)],
            lambda: _draw_timing_figure(results),
        ),
    }
    for name, (required_cases, draw_figure) in figure_builders.items():
        if results.keys() >= set(required_cases):
            draw_figure().savefig(output_directory / f"thesis-{name}.png", dpi=100)


def _format_model_row(model: dict) -> dict:
    row = {key: model[key] for key in ("bits", "evaluations", "seconds", "moved", "landmark error") if key in model}
    return row | {
        key: "{:.3g} ± {:.2g}".format(*np.array(model[key])[:, TABULATED_MODE_COUNT - 1]) for key in CURVE_UNITS
    }


def build_tables(results: dict) -> Iterator[tuple[str, dict[str, dict]]]:
    """Yield each table's title, and its rows by name."""
    if case_results := results.get("objectives"):
        is_increasing = {
            name: bool((np.diff(objective["curve"]) >= 0).all()) for name, objective in case_results.items()
        }
        yield (
            "objectives",
            {
                name: {"equal": row["equal"], "ideal": row["ideal"], "rises": is_increasing[name]}
                for name, row in case_results.items()
            },
        )
    for case in filter(results.__contains__, _ORIGIN_TITLES):
        case_results = results[case]
        final_rows = {
            name: {"bits": [round(trace[-1][1], 1) for trace in case_results[name]]} for name in ("fixed", "moving")
        }
        yield case, {name: {"bits": case_results[name]} for name in ("equal", "ideal")} | final_rows
    for name in filter(results.__contains__, EXPERIMENTS):
        yield (
            f"{name}, with {TABULATED_MODE_COUNT} modes",
            {title: _format_model_row(model) for title, model in results[name].items()},
        )
    if case_results := results.get("groups"):
        yield "groups", case_results
    for cohort in COHORTS:
        if (thesis := results.get(f"race-thesis-{cohort}")) and (gradient := results.get("race-gradient")):
            yield f"race on {cohort}", {name: summarise_traces(thesis, gradient[cohort][name]) for name in OBJECTIVES}
