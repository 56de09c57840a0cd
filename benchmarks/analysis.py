"""Results and run times of the analyses on real data.

python benchmarks/analysis.py [--studies DIR] [CASE...]

The data are read from the directory `shared` beside the repository. `--studies` caches the built studies.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

import shapelearn as sl
from shapelearn.analysis.user_points import read_points
from shapelearn.model.completion import complete_partial_shape
from shapelearn.model.matching import ModelMatcher
from shapelearn.shapes.cells import compute_point_weights
from shapelearn.shapes.closest_point import compute_distances_to_mesh
from shapelearn.shapes.file_contents import Mesh
from shapelearn.stats.design_builder import build_design
from shapelearn.stats.effects import estimate_effect
from shapelearn.stats.hypothesis_options import HypothesisOptions
from shapelearn.stats.landmark_error import compute_landmark_error

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
INPUTS = {
    "hands": ("hands/outlines", {}),
    "mice": ("mouse-vertebrae/outlines", {}),
    "femurs": ("femurs/meshes", {}),
    "hearts": ("heart-ventricles/labels", {"labels": (3,)}),
    "hippocampi": ("hippocampus/labels", {"labels": (1, 2)}),
}
StudyLoader = Callable[[str], sl.Study]


def select_cohort(study: sl.Study, names: tuple[str, ...]) -> sl.Cohort:
    return sl.Cohort(tuple(study.subjects[name] for name in names))


def measure_seconds(function: Callable[[], object]) -> dict[str, float]:
    """Return the median wall and CPU time of three calls of `function`. The median ignores compilation in the first."""
    times = []
    for _ in range(3):
        start = np.array([time.perf_counter(), time.process_time()])
        function()
        times.append([time.perf_counter(), time.process_time()] - start)
    return dict(zip(("wall", "cpu"), np.median(times, axis=0), strict=True))


def measure_groups(load_study: StudyLoader) -> dict:
    comparisons = (("hearts", "heart-ventricles", ("NOR", "DCM")), ("mice", "mouse-vertebrae", ("s", "l")))
    return {
        name: sl.compare(
            load_study(name), "group", table=DATA / directory / "groups.csv", levels=levels
        ).build_summary()
        for name, directory, levels in comparisons
    }


def measure_quality(load_study: StudyLoader) -> dict:
    results = {}
    for name in ("hands", "femurs", "hippocampi"):
        study, ground_truth = load_study(name), DATA / name / "landmarks"
        baselines: list = ["equal"]
        if name == "hands":
            landmarked_study = sl.prepare(select_cohort(study, study.names))
            for subject in study.names:
                for number, point in enumerate(read_points(ground_truth / f"{subject}.csv")):
                    landmarked_study.landmarks.place(f"mark {number}", subject, point)
            baselines.append(landmarked_study.run("manual"))
        evaluation = sl.evaluate(study, baselines, landmarks=ground_truth if ground_truth.is_dir() else None)
        optimised, equal = (model.curves for model in evaluation.models[:2])
        win_counts = {
            key: f"{(optimised[key].values < equal[key].values).sum()} of {len(optimised[key].modes)}"
            for key in optimised
        }
        results[name] = {"rows": evaluation.summary().rows, "mode counts at which optimised beats equal": win_counts}
    return results | {"header": evaluation.summary().header}


def measure_fitting(load_study: StudyLoader) -> dict:
    """Train on the first shapes by name, and fit the last."""
    results = {}
    for name, training_count, test_count in (
        ("hippocampi", 30, 100),
        ("hippocampi", 100, 100),
        ("hands", 30, 10),
        ("femurs", 20, 5),
    ):
        full_study = load_study(name)
        study = sl.build(select_cohort(full_study, full_study.names[:training_count]))
        test_cohort = select_cohort(full_study, full_study.names[-test_count:])
        for modes in (None, 10):
            fits_by_method = [
                sl.fit(study, test_cohort, result=study.run(method), modes=modes).fits
                for method in ("gradient", "equal")
            ]
            optimised, equal = (np.array([(fit.distance, fit.uncovered) for fit in fits]) for fits in fits_by_method)
            percentiles = [
                (fit.unusualness.mahalanobis_percentile, fit.unusualness.residual_percentile)
                for fit in fits_by_method[0]
            ]
            entry = results[f"{name}, {training_count} trained, {modes or 'all'} modes"] = {
                "optimised: to the shape, from it": optimised.mean(axis=0).tolist(),
                "equal": equal.mean(axis=0).tolist(),
                "optimised closer": (optimised < equal).sum(axis=0).tolist(),
                "median percentiles": np.median(percentiles, axis=0).tolist(),
            }
            if (directory := DATA / name / "landmarks").is_dir():
                names = [*study.names, *(fit.name for fit in fits_by_method[0])]
                ground_truth = np.array([read_points(directory / f"{subject}.csv") for subject in names])
                points = np.array([*study.result().points, *(fit.points for fit in fits_by_method[0])])
                distances = compute_landmark_error(points, (), ground_truth).distances
                entry["landmark error: trained, fitted"] = [
                    distances[:training_count].mean(),
                    distances[training_count:].mean(),
                ]
    return results


def measure_refitting(load_study: StudyLoader) -> dict:
    """Measure whether fitting recovers the optimiser's points, and whether held-out percentiles are uniform."""
    results: dict = {}
    for name in ("hands", "mice", "femurs", "hearts"):
        study = load_study(name)
        result, fits = study.result(), sl.fit(study, select_cohort(study, study.names)).fits
        distances = np.linalg.norm([fit.points for fit in fits] - result.points, axis=2).mean(axis=1)
        misaligned_count = int((distances > 0.1 * ModelMatcher(result.model).radius).sum())
        results[name] = {
            "median distance": np.median(distances),
            "in another pose": f"{misaligned_count} of {len(distances)}",
        }
    full_study = load_study("hippocampi")
    fits = sl.fit(
        sl.build(select_cohort(full_study, full_study.names[::2])), select_cohort(full_study, full_study.names[1::2])
    ).fits
    percentiles = np.array(
        [(fit.unusualness.mahalanobis_percentile, fit.unusualness.residual_percentile) for fit in fits]
    )
    return results | {
        "median percentiles": np.median(percentiles, axis=0).tolist(),
        "above 95": (percentiles > 95).sum(0).tolist(),
    }


def measure_adding(load_study: StudyLoader) -> dict:
    """Compare adding the last fifth of the shapes and continuing with building from all at once."""
    results = {}
    for name in ("hands", "femurs"):
        full_study, ground_truth = load_study(name), DATA / name / "landmarks"
        initial_count = 4 * len(full_study.names) // 5
        study = sl.build(select_cohort(full_study, full_study.names[:initial_count]))
        sl.add_shapes(study, select_cohort(full_study, full_study.names[initial_count:]))
        study.run()
        evaluation = sl.evaluate(study, [full_study.result()], landmarks=ground_truth, surface=False)
        results[name] = dict(zip(("continued", "at once"), (row[3:] for row in evaluation.summary().rows), strict=True))
    return results


def measure_completion(load_study: StudyLoader) -> dict:
    """Cross-validate completion in five folds, against the mean shape posed rigidly and with scaling."""
    full_study, rows = load_study("femurs"), []
    for fold in range(5):
        held_out = full_study.names[fold::5]
        study = sl.build(select_cohort(full_study, tuple(name for name in full_study.names if name not in held_out)))
        result = study.result()
        rigid = result.model.truncate(0)
        baselines = [ModelMatcher(rigid), ModelMatcher(replace(rigid, size=ModelMatcher(rigid).radius))]
        for name in held_out:
            shape = full_study.subjects[name].shape
            centred = shape.points - shape.points.mean(axis=0)
            height = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
            # The first landmark is on the head.
            head = read_points(DATA / "femurs" / "landmarks" / f"{name}.csv")[0]
            height *= np.sign(height[np.linalg.norm(shape.points - head, axis=1).argmin()])
            cut_mask = height > height.max() - np.ptp(height) / 5
            part = Mesh(shape.points, shape.cells[~cut_mask[shape.cells].any(axis=1)])
            completion, training = sl.complete(study, part), result.poses.apply(result.points)
            means = [
                complete_partial_shape(matcher, training, part.vertices, part.faces).points for matcher in baselines
            ]
            weights = compute_point_weights(shape.points, shape.cells)[cut_mask]
            row = [
                np.sqrt(
                    np.average(
                        compute_distances_to_mesh(points, completion.cells, shape.points[cut_mask]) ** 2,
                        weights=weights,
                    )
                )
                for points in (completion.points, *means)
            ]
            distances = compute_distances_to_mesh(
                shape.points, shape.cells, completion.points[~completion.observed_mask]
            )
            rows.append([*row, np.mean(distances < 2 * completion.uncertainty[~completion.observed_mask])])
    table = np.array(rows)
    return dict(zip(("model", "mean", "scaled mean", "within two deviations"), table.mean(axis=0), strict=True)) | {
        "model beats mean, scaled mean": (table[:, :1] < table[:, 1:3]).sum(axis=0).tolist(),
        "worst": table[:, :3].max(axis=0).tolist(),
    }


def measure_speed(load_study: StudyLoader) -> dict:
    study, rng = load_study("hippocampi"), np.random.default_rng(0)
    result = study.result()
    subject = sl.load_cohort([DATA / "hippocampus" / "meshes" / "hippocampus_001.ply"]).subjects[0]
    columns = {
        title: dict(zip(result.names, map(str, rng.integers(upper_bound, size=len(result.names))), strict=True))
        for title, upper_bound in (("group", 2), ("age", 80), ("sex", 2))
    }

    def compute_maps(*covariates: str) -> None:
        with sl.using_threads(None):
            design = build_design(HypothesisOptions("group", covariates=covariates), result.names, columns)
            estimate_effect(design, result.model, result.scores)

    fitter = sl.Fitter(result)
    return {
        "shapes and points": result.points.shape[:2],
        "three curves": measure_seconds(lambda: sl.evaluate(study, surface=False)),
        "five curves": measure_seconds(lambda: sl.evaluate(study)),
        "map": measure_seconds(compute_maps),
        "map with two covariates": measure_seconds(lambda: compute_maps("age", "sex")),
        "preparing to fit": measure_seconds(lambda: sl.Fitter(result)),
        "one fit": measure_seconds(lambda: fitter.fit(subject.name, subject.shape)),
    }


CASES = {
    case.__name__.removeprefix("measure_"): case
    for case in (
        measure_groups,
        measure_quality,
        measure_fitting,
        measure_refitting,
        measure_adding,
        measure_completion,
        measure_speed,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--studies", type=Path)
    arguments = parser.parse_args()
    if not DATA.is_dir():
        sys.exit(f"Skipped: the data are not in {DATA}.")
    with tempfile.TemporaryDirectory() as temporary_directory:

        def load_study(name: str) -> sl.Study:
            path, (directory, options) = Path(arguments.studies or temporary_directory, name), INPUTS[name]
            return sl.Study.open(path) if path.exists() else sl.build(DATA / directory, path, **options)

        for name in arguments.cases or CASES:
            rounded = json.loads(
                json.dumps(CASES[name](load_study)), parse_float=lambda text: float(f"{float(text):.4g}")
            )
            print(name, json.dumps(rounded), flush=True)


if __name__ == "__main__":
    main()
