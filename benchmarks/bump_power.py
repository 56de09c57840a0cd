"""The power of the whole-shape test from end to end: a bump is added to 12 of 25 femur meshes before each build.

python benchmarks/bump_power.py [SPLIT_COUNT]
"""

import sys
from pathlib import Path

import numpy as np

import shapelearn as sl

MESHES = Path(__file__).resolve().parents[2] / "shared" / "data" / "femurs" / "meshes"
BUMP_HEIGHT, BUMP_WIDTH, BUMPED_COUNT = 8.0, 20.0, 12
"""The Gaussian bump's height and standard deviation in millimetres, and the size of its group."""


def make_bumped_shapes(study: sl.Study) -> dict[str, sl.Surface]:
    """Return every femur with a bump at one corresponding point at the middle of the shaft."""
    result, bumped_shapes = study.result(), {}
    mean, cells = result.model.mean, result.model.cells
    index = np.argmin(abs(mean @ np.linalg.svd(mean, full_matrices=False)[2][0]))
    for name, points in zip(result.names, result.points, strict=True):
        corners, shape = points[cells[(cells == index).any(axis=1)]], study.subjects[name].shape
        normal = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]).sum(axis=0)
        heights = BUMP_HEIGHT * np.exp(-((shape.points - points[index]) ** 2).sum(axis=1) / (2 * BUMP_WIDTH**2))
        bumped_shapes[name] = shape.with_points(shape.points + np.outer(heights, normal / np.linalg.norm(normal)))
    return bumped_shapes


def measure_power(split_count: int) -> None:
    """Print the p-value of each random split, with default settings, and how many are at most 0.05."""
    original = sl.build(MESHES, points=400)
    shapes, bumped_shapes = (
        {name: original.subjects[name].shape for name in original.names},
        make_bumped_shapes(original),
    )
    p_values = []
    for seed in range(split_count):
        bumped_names = np.random.default_rng(seed).permutation(original.names)[:BUMPED_COUNT].tolist()
        study = sl.build(sl.Cohort.of(shapes | {name: bumped_shapes[name] for name in bumped_names}))
        study.columns.add("group")
        study.columns.set("group", study.names, "control")
        study.columns.set("group", bumped_names, "bump")
        p_values.append(sl.compare(study, "group").p_value)
        print(f"split {seed}: p = {p_values[-1]:.4f}", flush=True)
    print(f"Found in {sum(p_value <= 0.05 for p_value in p_values)} of {split_count} splits")


if __name__ == "__main__":
    measure_power(int(sys.argv[1]) if sys.argv[1:] else 40)
