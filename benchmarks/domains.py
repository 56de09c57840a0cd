"""Discs, cylinders, tori, cuts and multipart shapes, by the gradient method with default settings.

python benchmarks/domains.py [CASE...]

The data and the scoring script are read from the directory `shared` beside the repository.
"""

import json
import runpy
import sys
import time

import numpy as np
from building import SHARED
from scipy.spatial import KDTree

import shapelearn as sl
from shapelearn import samples
from shapelearn.alignment.procrustes import align_to_target, compute_centroid_sizes
from shapelearn.analysis.alignment_view import compute_display_rotation
from shapelearn.domains.surface.icosphere import build_icosphere
from shapelearn.model.oriented_points import sample_oriented_points
from shapelearn.model.rigid_registration import register_shapes
from shapelearn.shapes.closest_point import find_closest_points

DATA = SHARED / "data"


def measure_run(study: sl.Study) -> dict[str, object]:
    start = time.perf_counter()
    result, seconds = study.run(), time.perf_counter() - start
    fold_count = int(study.parameterise_shapes().domain.find_folded_shapes(result.correspondence.sampling).sum())
    counts = {"shapes": len(result.names), "skipped": len(study.skipped), "folds": fold_count}
    return {"domains": sl.summarise(study)["domains"], **counts, "seconds": round(seconds, 2)}


def read_true_landmarks(directory: str, study: sl.Study) -> np.ndarray:
    return np.array(
        [np.loadtxt(DATA / directory / f"landmarks/{name}.csv", delimiter=",", skiprows=1) for name in study.names]
    )


def compute_landmark_error(points: np.ndarray, true_landmarks: np.ndarray) -> float:
    scorer = runpy.run_path(str(SHARED / "judge" / "score.py"))
    return round(float(scorer["landmark_error"](points, true_landmarks, True)["landmark_error"]), 2)


def benchmark_molars() -> dict[str, object]:
    study = sl.prepare(DATA / "molars/meshes")
    return {"mirrored": len(study.sides.mirror_suggested()), **measure_run(study)}


def build_icp_correspondence(study: sl.Study, point_count: int) -> np.ndarray:
    """Transfer the reference's points to each shape by similarity ICP, followed by closest-point projection."""
    shapes, reference = [subject.shape for subject in study.subjects.values()], study.names.index(study.reference)
    template = sample_oriented_points(
        shapes[reference].points, shapes[reference].cells, 4 * point_count, point_count
    ).points[:point_count]
    weights, shape_points = np.full(2 * point_count, 0.5 / point_count), []
    for shape, rotation in zip(shapes, register_shapes(shapes, reference), strict=True):
        dense = sample_oriented_points(shape.points, shape.cells, 40_000, point_count).points
        points, tree = (template - template.mean(axis=0)) @ rotation.T + dense.mean(axis=0), KDTree(dense)
        for _ in range(60):
            moving = np.vstack([points, points[KDTree(points).query(dense[:point_count])[1]]])
            targets = np.vstack([dense[tree.query(points)[1]], dense[:point_count]])
            pose = align_to_target(moving[None], targets, weights, float(compute_centroid_sizes(targets, weights)))
            points = pose.apply(points[None])[0] + targets.mean(axis=0)
        shape_points.append(
            find_closest_points(shape.points, shape.cells, points).interpolate_values(shape.points, shape.cells)
        )
    return np.array(shape_points)


def benchmark_vertebrae() -> dict[str, object]:
    study = sl.prepare(DATA / "lumbar-vertebrae/meshes", method="gradient")
    measurements, true_landmarks = measure_run(study), read_true_landmarks("lumbar-vertebrae", study)
    correspondences = {
        "landmark_error": study.result().points,
        "by_icp": build_icp_correspondence(study, study.get_run_config().points),
    }
    return measurements | {
        name: compute_landmark_error(points, true_landmarks) for name, points in correspondences.items()
    }


def benchmark_cut_femurs() -> dict[str, object]:
    """Place planes across the first femur, at fractions of its length from the knee, and transfer them to the rest."""
    study = sl.prepare(DATA / "femurs/meshes")
    uncut_points, true_landmarks, first_name = study.run().points, read_true_landmarks("femurs", study), study.names[0]
    points = study.inputs[first_name].shape.points
    axis = compute_display_rotation(points)[:, 1]
    # The first three landmarks are at the hip.
    axis *= np.sign((true_landmarks[0, 0] - points.mean(axis=0)) @ axis)
    axis_range = (points @ axis).min(), (points @ axis).max()
    measurements: dict[str, object] = {}
    for title, cuts in {
        "top": [(0.7, 1)],
        "shaft": [(0.2, 1), (0.75, -1)],
        "long_shaft": [(0.12, 1), (0.87, -1)],
    }.items():
        start = time.perf_counter()
        study.cuts.place(
            first_name,
            [(axis * np.interp(fraction, (0, 1), axis_range), direction * axis) for fraction, direction in cuts],
        )
        study.cuts.carry(first_name)
        row = {"seconds_to_carry": round(time.perf_counter() - start, 2), **measure_run(study)}
        keep_mask = np.all(
            [
                [study.state.is_point_retained(name, point) for point in landmark_points]
                for name, landmark_points in zip(study.names, true_landmarks, strict=True)
            ],
            axis=0,
        )
        row["landmarks_left"] = int(keep_mask.sum())
        if keep_mask.any():
            row |= {
                "landmark_error": compute_landmark_error(study.result().points, true_landmarks[:, keep_mask]),
                "when_whole": compute_landmark_error(uncut_points, true_landmarks[:, keep_mask]),
            }
        measurements[title] = row
    return measurements


def benchmark_multipart(inputs: object, **options: object) -> dict[str, object]:
    cohort = sl.load_cohort([inputs], sl.InputOptions(as_parts=True, **options).apply_batch_defaults())
    measurements = {}
    for title, relative_pose in (("pose_kept", True), ("pose_removed", False)):
        study = sl.prepare(cohort, relative_pose=relative_pose)
        measurements[title] = row = measure_run(study)
        for name, model in zip(
            ("optimised", "equal"), sl.evaluate(study, against=["equal"], modes=10, surface=False).models, strict=True
        ):
            curves = model.curves
            row[name] = [
                round(float(series.values[-1]), 3) for series in (curves["generalisation"], curves["specificity"])
            ]
    return measurements


def benchmark_generated_shapes() -> dict[str, object]:
    """Time the building of a model from twenty shapes of about 2,500 vertices on each domain."""
    coords, faces = build_icosphere(4)
    swelling = np.exp(6 * (coords @ [0.6, 0.64, 0.48] - 1))[:, None] * coords
    bump_radii = 1 + 0.3 * np.exp(14 * (coords @ build_icosphere(0)[0][[0, 3, 4]].T - 1)).sum(axis=1, keepdims=True)
    ellipsoids = {
        f"ball_{k:02d}": sl.Surface((coords * bump_radii + (0.3 + k / 40) * swelling) * [20, 11, 7], faces)
        for k in range(20)
    }
    measurements = {}
    for shapes in (
        ellipsoids,
        *(family(20, resolution=45) for family in (samples.bowls, samples.tubes, samples.rings)),
    ):
        studies = [sl.prepare(sl.Cohort.of(shapes), method="gradient") for _ in range(3)]
        runs = [measure_run(study) for study in studies]
        row = {"first_mode": round(100 * studies[-1].result().model.shares[0], 2), "folds": runs[0]["folds"]}
        measurements[runs[0]["domains"][0]] = row | {"seconds": np.median([run["seconds"] for run in runs])}
    return measurements


CASES = {
    "generated": benchmark_generated_shapes,
    "molars": benchmark_molars,
    "vertebrae": benchmark_vertebrae,
    "femurs": benchmark_cut_femurs,
    "chest": lambda: benchmark_multipart(DATA / "chest"),
    "hearts": lambda: benchmark_multipart(
        DATA / "heart-ventricles/labels", labels=(1, 3), component="largest", missing_parts="skip"
    ),
}

if __name__ == "__main__":
    if not SHARED.is_dir():
        sys.exit(f"Skipped: the data and the scoring script are not in {SHARED}.")
    for name in sys.argv[1:] or CASES:
        print(name, json.dumps(CASES[name]()), flush=True)
