"""The sparse method with default settings: its landmark transfer errors, run times and ablations.

python benchmarks/sparse.py [CASE...] [--seed S] [--without PART[,PART...]] [--refine]

docs/benchmarks/sparse.md names the data sets. Ground truth is used only for scoring.
"""

import argparse
import tempfile
import time
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

import shapelearn
from shapelearn import samples
from shapelearn.alignment.procrustes import find_nearest_rotations
from shapelearn.model.shape_model import learn_weighted_model
from shapelearn.shapes.arrays import make_uniform_weights
from shapelearn.sparse.parameters import ComponentSwitches
from shapelearn.study.methods.sparse import SparseMethod

DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"
SOURCE_COUNT = 5
"""Errors are reported for the first example as the source, and as a mean over this many evenly spaced sources."""


def build_study(inputs, options):
    """Return the finished study, and the number of modes that explain 85% of the variance after each step."""
    mode_counts, wall_start, cpu_start = [], time.perf_counter(), time.process_time()
    settings = {"refine": True} if options.refine else {}
    study = shapelearn.prepare(inputs, method="sparse", seed=options.seed, **settings)
    study.run(observe=lambda progress: mode_counts.append(count_modes(progress.variances)))
    wall_seconds, cpu_seconds = time.perf_counter() - wall_start, time.process_time() - cpu_start
    print(f"  {wall_seconds:.0f} s, {cpu_seconds:.0f} s of CPU; skipped {len(study.skipped)}")
    return study, mode_counts


def count_modes(variances):
    return int(np.searchsorted(np.cumsum(variances), 0.85 * variances.sum())) + 1


def read_ground_truth(directory):
    return {path.stem: np.loadtxt(path, delimiter=",", skiprows=1) for path in sorted(directory.glob("*.csv"))}


def select_sources(names):
    return list(names)[:: len(names) // SOURCE_COUNT][:SOURCE_COUNT]


def print_errors(title, transfer, ground_truth):
    errors = [
        [
            np.linalg.norm(points - ground_truth[name], axis=1)
            for name, points in transfer(source).items()
            if name != source
        ]
        for source in select_sources(ground_truth)
    ]
    print(
        f"  {title}: mean {np.mean(errors[0]):.2f}, median {np.median(errors[0]):.2f} from the first; "
        f"mean {np.mean(errors):.2f}, median {np.median(errors):.2f} from {SOURCE_COUNT}"
    )


def print_transfer_errors(study, ground_truth):
    print_errors("error", lambda name: shapelearn.transfer_points(study, name, ground_truth[name]).points, ground_truth)


def run_hands(options):
    print_transfer_errors(
        build_study(DATA_DIRECTORY / "hands/images", options)[0], read_ground_truth(DATA_DIRECTORY / "hands/landmarks")
    )


def run_grey_hands(options):
    with tempfile.TemporaryDirectory() as directory:
        for path in (DATA_DIRECTORY / "hands/images").iterdir():
            Image.open(path).convert("L").save(Path(directory, f"{path.stem}.png"), compress_level=1)
        print_transfer_errors(build_study(directory, options)[0], read_ground_truth(DATA_DIRECTORY / "hands/landmarks"))


def run_occluded_hands(options, on_outline=False):
    """Occlude every image with a rectangle of a random grey, of 3% to 10% of the hand's bounding box.

    Its centre is uniform in that box or, with `on_outline`, on a true landmark, so that it always occludes one.
    """
    ground_truth, rng, boxes = (
        read_ground_truth(DATA_DIRECTORY / "hands/landmarks"),
        np.random.default_rng(options.seed + 1),
        [],
    )
    with tempfile.TemporaryDirectory() as directory:
        for name, landmarks in ground_truth.items():
            side = np.sqrt(rng.uniform(0.03, 0.1) * np.ptp(landmarks, axis=0).prod())
            half_size = side / 2 * rng.uniform(0.7, 1.4) ** np.array([1, -1])
            centre = rng.choice(landmarks) if on_outline else rng.uniform(landmarks.min(axis=0), landmarks.max(axis=0))
            boxes.append(np.array([centre - half_size, centre + half_size]).astype(int))
            image = Image.open(DATA_DIRECTORY / f"hands/images/{name}.jpg")
            image.paste((int(rng.integers(256)),) * 3, boxes[-1].ravel().tolist())
            image.save(Path(directory, f"{name}.png"), compress_level=1)
        study = build_study(directory, options)[0]
    print_transfer_errors(study, ground_truth)
    correspondence = study.result().correspondence
    boxes = np.array([boxes[list(ground_truth).index(name)] for name in correspondence.names])
    is_occluded = ((correspondence.points > boxes[:, :1]) & (correspondence.points < boxes[:, 1:])).all(axis=2)
    occluded_recall, false_positive_rate = (
        1 - correspondence.present[mask].mean() for mask in (is_occluded, ~is_occluded)
    )
    print(f"  flagged: {occluded_recall:.0%} occluded, {false_positive_rate:.0%} visible")


def run_generated(generate_family, options):
    members = generate_family(seed=options.seed)
    study, mode_counts = build_study(
        shapelearn.Cohort.of({name: shape for name, (shape, _) in members.items()}), options
    )
    ground_truth = {name: landmarks for name, (_, landmarks) in members.items()}
    print_transfer_errors(study, ground_truth)
    landmarks = np.array(list(ground_truth.values()))
    true_mode_count = count_modes(
        learn_weighted_model(landmarks, make_uniform_weights(landmarks), np.empty((0, 3), int), True).variances
    )
    print(f"  first mode {study.result().model.shares[0]:.0%}")
    print(
        f"  modes for 85%: {mode_counts[0]} at the start, {mode_counts[1]} once matched, "
        f"{mode_counts[-1]} at the end; ground truth {true_mode_count}"
    )


def run_hippocampus(options):
    study = build_study(DATA_DIRECTORY / "hippocampus/images", options)[0]
    correspondence, paths = (
        study.result().correspondence,
        [DATA_DIRECTORY / f"hippocampus/labels/{name}.nii.gz" for name in study.names],
    )
    ground_truth = [np.asarray(nibabel.load(path).dataobj) > 0 for path in paths]
    transferred = shapelearn.transfer_labels(study, study.names[0], paths[0]).labels.values()
    first_source_dice = [
        compute_dice(labels > 0, expected) for labels, expected in zip(transferred, ground_truth, strict=True)
    ][1:]
    print(f"  Dice {np.mean(first_source_dice):.3f} from the first")
    # One warp for each target serves every source.
    images, dice_matrix = (
        [study.subjects[name].shape for name in correspondence.names],
        np.zeros((len(ground_truth), len(ground_truth))),
    )
    for target, image in enumerate(images):
        for source, positions in enumerate(
            correspondence.transfer_points(target, image.to_positions(np.argwhere(np.ones(image.grid))))
        ):
            fractions = map_coordinates(
                ground_truth[source].astype(float), images[source].to_indices(positions).T, order=1
            )
            dice_matrix[source, target] = compute_dice(fractions > 0.5, ground_truth[target].ravel()) * (
                source != target
            )
    mean_dice = dice_matrix.sum(axis=1) / (len(ground_truth) - 1)
    print(f"  {mean_dice.mean():.3f} from all, minimum {mean_dice.min():.3f}; {(mean_dice >= 0.76).sum()} reach 0.76")


def compute_dice(mask, other_mask):
    return 2 * (mask & other_mask).sum() / (mask.sum() + other_mask.sum())


def run_vertebrae(options):
    """Score the vertebrae as point clouds, against similarity ICP that starts from the true landmarks' pose."""
    meshes = shapelearn.load_cohort(
        [DATA_DIRECTORY / "lumbar-vertebrae/meshes"], shapelearn.InputOptions(unsegmented=True)
    )
    clouds, ground_truth = (
        {subject.name: subject.shape.points for subject in meshes.subjects},
        read_ground_truth(DATA_DIRECTORY / "lumbar-vertebrae/landmarks"),
    )
    print_transfer_errors(
        build_study(
            shapelearn.Cohort.of({name: shapelearn.PointSet(points) for name, points in clouds.items()}), options
        )[0],
        ground_truth,
    )
    print("  with their triangles:")
    print_transfer_errors(build_study(meshes, options)[0], ground_truth)
    trees = {name: KDTree(points) for name, points in clouds.items()}

    def transfer_by_icp(source, target):
        moving, transform = clouds[source][::10], fit_similarity(ground_truth[source], ground_truth[target])
        for _ in range(30):
            transform = fit_similarity(moving, clouds[target][trees[target].query(transform(moving))[1]])
        return clouds[target][trees[target].query(transform(ground_truth[source]))[1]]

    print_errors("ICP", lambda source: {name: transfer_by_icp(source, name) for name in clouds}, ground_truth)


def fit_similarity(moving, target):
    centred_moving, centred_target = moving - moving.mean(axis=0), target - target.mean(axis=0)
    rotation = find_nearest_rotations(centred_moving.T @ centred_target)
    scale = (centred_moving @ rotation * centred_target).sum() / (centred_moving**2).sum()
    return lambda points: (points - moving.mean(axis=0)) @ rotation * scale + target.mean(axis=0)


CASES = {
    "hands": run_hands,
    "occluded": run_occluded_hands,
    "occluded-outline": partial(run_occluded_hands, on_outline=True),
    "grey-hands": run_grey_hands,
    "torus": partial(run_generated, samples.clouds),
    "hippocampus": run_hippocampus,
    "knees": partial(run_generated, samples.knees),
    "vertebrae": run_vertebrae,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--refine", action="store_true")
    parser.add_argument("--without", default="", help=", ".join(field.name for field in fields(ComponentSwitches)))
    options = parser.parse_args()
    components, build_learner = (
        ComponentSwitches(**dict.fromkeys(filter(None, options.without.split(",")), False)),
        SparseMethod.build_learner,
    )
    SparseMethod.build_learner = lambda *arguments: replace(build_learner(*arguments), components=components)
    for case in options.cases or CASES:
        print(case, flush=True)
        CASES[case](options)


if __name__ == "__main__":
    main()
