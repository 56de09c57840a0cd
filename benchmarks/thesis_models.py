"""The comparisons of models on real shapes: chapters 7 to 10, 12 and 13."""

import csv
import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from thesis_cohorts import DATA, place_landmarks, prepare_hippocampi, prepare_study, prepare_ten_hands

import shapelearn as sl
from shapelearn.analysis.baselines import Baseline

ORGANS = ("heart", "left_lung", "right_lung", "left_clavicle", "right_clavicle")
_BASELINES = {"Equal spacing": {"method": "equal"}, "Manual": {"method": "manual"}}
_ALL_AT_ONCE = {"method": "thesis", "one_at_a_time": False, "pose": False}


class Experiment(NamedTuple):
    study: sl.Study
    models: dict[str, dict]
    """The changes to the study's settings, by model title."""
    landmark_directory: str | None = None


def evaluate_models(study: sl.Study, models: dict[str, dict], landmark_directory: str | None = None) -> dict[str, dict]:
    """Build each of `models`, and measure them all in one evaluation."""
    base_settings, measurements, baselines = study.state.settings, {}, []
    for title, changes in models.items():
        study.editor.apply_change(title, settings=replace(base_settings, **changes))
        start_time = time.process_time()
        result = study.run()
        evaluations = result.run.history[-1].evaluations
        measurements[title] = {"bits": result.correspondence.bits, "evaluations": evaluations}
        measurements[title] |= {"seconds": time.process_time() - start_time}
        if evaluations:
            measurements[title]["moved"] = sl.movement(study).mean
        baselines.append(Baseline(title, result.names, result.points))
    evaluation = sl.evaluate(
        study, baselines, modes=20, surface=False, landmarks=landmark_directory and DATA / landmark_directory
    )
    for model in evaluation.models[1:]:
        measurements[model.title] |= {
            key: [curve.values.tolist(), curve.errors.tolist()] for key, curve in model.curves.items()
        }
        if landmark_directory:
            measurements[model.title]["landmark error"] = model.landmark_error.mean
    return measurements


def define_hands_experiment() -> Experiment:
    """Compare all schemes on ten hands, giving each stochastic scheme the evaluation count that the thesis reports."""
    study = prepare_ten_hands()
    place_landmarks(study, "hands/landmarks")
    schemes = {
        "Genetic (7.2.1)": {"method": "genetic"},
        "Simplex by level (7.2.2)": {"method": "simplex"},
        "Multi-resolution (8.2)": {"method": "kernels"},
        "Stochastic, short (9.1)": _ALL_AT_ONCE | {"evaluations": 9145},
        "Stochastic (9.1)": _ALL_AT_ONCE | {"evaluations": 106_441},
        "One at a time (9.3)": {"method": "thesis", "pose": False, "evaluations": 771_866},
        "With pose (9.5)": {"method": "thesis", "evaluations": 1_000_000},
    }
    return Experiment(study, _BASELINES | schemes, "hands/landmarks")


def define_closed_hands_experiment() -> Experiment:
    """Compare fixed and moving origins (§9.2) on the hands, closed across the wrist so that the origin can move."""
    closed = {name: sl.Curve(subject.shape.points, True) for name, subject in prepare_ten_hands().subjects.items()}
    scheme = {"method": "thesis", "pose": False, "evaluations": 332_806}
    models = {"Equal spacing": {"method": "equal"}, "Fixed origin": scheme | {"moving_origin": False}}
    return Experiment(sl.prepare(sl.Cohort.of(closed)), models | {"Moving origin (9.2)": scheme})


def _get_outline_models(study: sl.Study) -> dict[str, dict]:
    return _BASELINES | {"Thesis (9.5)": {"method": "thesis", "evaluations": 15_000 * len(study.names)}}


def define_vertebrae_experiment() -> Experiment:
    study = prepare_study("mouse-vertebrae/outlines/*.csv")
    place_landmarks(study, "mouse-vertebrae/landmarks")
    return Experiment(study, _get_outline_models(study), "mouse-vertebrae/landmarks")


def define_chest_experiment(organ: str) -> Experiment:
    """Compare models of `organ`. The manual model passes through every point of the annotation."""
    study = prepare_study(f"chest/{organ}/*.csv", closed=True)
    place_landmarks(study, f"chest/{organ}")
    return Experiment(study, _get_outline_models(study))


def define_hippocampi_experiment() -> Experiment:
    """Compare models of 30 hippocampi. As in chapter 12, the optimiser starts from SPHARM."""
    models = {"Equal spacing": {"method": "equal"}, "SPHARM": {"method": "spharm"}}
    return Experiment(prepare_hippocampi(30), models | {"Thesis (11.3)": {"method": "thesis", "start": "spharm"}})


def define_sphere_kernels_experiment() -> Experiment:
    """Compare the symmetric, asymmetric and shear kernels (§11.2.3)."""
    scheme = {"method": "thesis", "evaluations": 300_000}
    models = {kernel: scheme | {"kernel": kernel} for kernel in ("symmetric", "asymmetric", "shear")}
    return Experiment(prepare_hippocampi(10), {"Equal spacing": {"method": "equal"}} | models)


EXPERIMENTS = {
    "hands": define_hands_experiment,
    "closed-hands": define_closed_hands_experiment,
    "vertebrae": define_vertebrae_experiment,
    **{organ: partial(define_chest_experiment, organ) for organ in ORGANS},
    "hippocampi": define_hippocampi_experiment,
    "sphere-kernels": define_sphere_kernels_experiment,
}


def run_experiment(name: str) -> dict[str, dict]:
    return evaluate_models(*EXPERIMENTS[name]())


def evaluate_default_method() -> dict[str, dict]:
    """Return the default method's row of each experiment. It is a separate case so that it can be rerun alone."""
    experiments = {
        name: define_experiment()
        for name, define_experiment in EXPERIMENTS.items()
        if name not in ("closed-hands", "sphere-kernels")
    }
    return {
        name: evaluate_models(*experiment._replace(models={"Gradient (default)": {}}))
        for name, experiment in experiments.items()
    }


def _compare_with_baseline(study: sl.Study, directory: str, levels: tuple[str, str], baseline: str) -> dict:
    study.run()
    comparison = sl.compare(study, "group", table=DATA / directory / "groups.csv", levels=levels, against=baseline)
    model_statistics, baseline_statistics = comparison.model_comparison.observed.tolist()
    intervals = comparison.model_comparison.intervals.tolist()
    return {
        "subjects": len(study.names),
        "rival": baseline,
        "bits": [study.result().correspondence.bits, study.run(baseline).correspondence.bits],
        "t": [model_statistics[0], baseline_statistics[0], intervals[0]],
        "ROC area": [model_statistics[1], baseline_statistics[1], intervals[1]],
        "p of the discriminant": comparison.discrimination.p_value,
    }


def compare_groups() -> dict:
    """Return each statistic for the thesis's model and for the baseline, with the 95% interval of their difference."""
    with (DATA / "heart-ventricles" / "groups.csv").open() as table:
        selected_names = {row["name"] for row in csv.DictReader(table) if row["group"] in ("NOR", "DCM")}
    files = [DATA / "heart-ventricles" / "labels" / f"{name}.nii.gz" for name in sorted(selected_names)]
    hearts = sl.prepare(files, labels=(3,), method="thesis", evaluations=400_000)
    brains = prepare_study("brain-outlines/outlines/*.csv", method="thesis", evaluations=680_000)
    return {
        "Brain outlines": _compare_with_baseline(brains, "brain-outlines", ("Con", "Scz"), "equal"),
        "Left ventricles": _compare_with_baseline(hearts, "heart-ventricles", ("NOR", "DCM"), "spharm"),
    }
