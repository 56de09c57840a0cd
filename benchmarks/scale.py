"""Large cohorts, the low-rank approximation, the fraction of a step spent in matrix products, and the first run.

python benchmarks/scale.py [surfaces|outlines|approximation|step|first-run ...]

Large cohorts are the real hippocampus meshes and cell outlines, repeated under random smooth warps.
"""

import json
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
from building import CASES, COMMAND, SHARED, list_case_files, score_particles, time_command

import shapelearn
from shapelearn.correspondence.gradient import cost, optimiser
from shapelearn.formats import ply
from shapelearn.objectives import smooth
from shapelearn.shapes.file_contents import MeshWithMetadata


def warp_points(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    centred, dim = points - points.mean(axis=0), points.shape[1]
    size = np.sqrt((centred**2).sum(axis=1).mean())
    waves = np.sin(centred @ rng.normal(size=(dim, 12)) * 1.5 / size + rng.uniform(0, 2 * np.pi, 12))
    return points + waves @ rng.normal(size=(12, dim)) * 0.012 * size


def write_cohort(kind: str, shape_count: int, temporary_directory: Path) -> Path:
    directory, rng = temporary_directory / f"{kind}-{shape_count}", np.random.default_rng(0)
    directory.mkdir()
    if kind == "surfaces":
        meshes = [ply.read_mesh(path) for path in sorted((SHARED / "data/hippocampus/meshes").glob("*.ply"))]
        for index, mesh in enumerate(islice(cycle(meshes), shape_count)):
            ply.write_mesh(
                directory / f"{index:05}.ply", MeshWithMetadata(warp_points(mesh.vertices, rng), mesh.faces), {}
            )
    else:
        outlines = [np.loadtxt(path, delimiter=",", skiprows=1) for path in list_case_files(CASES["cells"])]
        for index, points in enumerate(islice(cycle(outlines), shape_count)):
            np.savetxt(directory / f"{index:05}.csv", warp_points(points, rng), "%.3f", ",", header="x,y", comments="")
    return directory


def benchmark_cohort_sizes(kind: str, shape_counts: tuple[int, ...], temporary_directory: Path) -> None:
    # The first, small cohort compiles the kernels.
    for shape_count in (5, *shape_counts):
        study = str(temporary_directory / "study")
        seconds, cpu, megabytes = time_command(
            [*COMMAND, "build", str(write_cohort(kind, shape_count, temporary_directory)), "-o", study, "--force"]
        )
        skipped = len(shapelearn.Study.open(study).skipped)
        if shape_count in shape_counts:
            print_measurements(
                f"{shape_count} {kind}", seconds=seconds, cpu_seconds=cpu, megabytes=megabytes, skipped=skipped
            )


def benchmark_approximation(temporary_directory: Path) -> None:
    """Compare the exact and low-rank objectives on cohorts of 200, for which the low-rank one must be forced."""
    for kind, flags in (("surfaces", ""), ("outlines", "--scale")):
        directory, scores = write_cohort(kind, 200, temporary_directory), []
        for is_low_rank in (False, True):
            with patch.object(cost, "is_low_rank_faster", return_value=is_low_rank):
                study = shapelearn.build(directory, temporary_directory / "study", overwrite=True)
            particles = str(temporary_directory / f"particles-{kind}-{is_low_rank}")
            time_command([*COMMAND, "export", str(study.path), "--format", "particles", "-o", particles])
            scores.append(score_particles(directory, particles, 200, flags))
        exact, low_rank = scores
        names = "generalisation", "surface_generalisation", "specificity", "variance", "stretch", "gap"
        print_measurements(
            f"200 {kind}, % from exact", **{name: 100 * (low_rank[name] / exact[name] - 1) for name in names}
        )


def benchmark_step(temporary_directory: Path) -> None:
    """Measure thread time per L-BFGS iteration at the finest level, on one thread."""
    for name in ("hippocampus-meshes", "femurs", "hippocampus-82", "hippocampus-200"):
        timings: dict[int, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        current_timings = [timings[0]]

        def wrap_with_timer(function, key, current_timings=current_timings):
            def call_timed(*arguments):
                start = time.thread_time()
                result = function(*arguments)
                current_timings[0][key] += time.thread_time() - start
                return result

            return call_timed

        def iterate_timed(
            problem, *arguments, iterate=optimiser.iterate_lbfgs, current_timings=current_timings, timings=timings
        ):
            current_timings[0] = timings[problem.warp.parameter_count]
            problem.warp.sample_features = wrap_with_timer(problem.warp.sample_features, "sampling")
            steps = iterate(problem, *arguments)
            while iteration := wrap_with_timer(next, "step")(steps, None):
                current_timings[0]["steps"] += 1
                yield iteration

        options = {"points": 1024} if "meshes" in name else {"labels": (1, 2)} if "hippocampus" in name else {}
        with (
            patch.object(optimiser, "iterate_lbfgs", iterate_timed),
            patch.object(smooth, "compute_gram_matrix", wrap_with_timer(smooth.compute_gram_matrix, "products")),
            patch.object(smooth, "mix_rows", wrap_with_timer(smooth.mix_rows, "products")),
        ):
            shapelearn.build(list_case_files(CASES[name]), threads=1, **options)
        finest_timings = timings[max(timings)]
        times = {
            f"{key}_ms": 1000 * finest_timings[key] / finest_timings["steps"]
            for key in ("step", "products", "sampling")
        }
        print_measurements(name, **times, step_over_products=finest_timings["step"] / finest_timings["products"])


def benchmark_first_run(temporary_directory: Path) -> None:
    for name in ("hands", "hippocampus-meshes", "hippocampus-82"):
        command = [
            *COMMAND,
            "build",
            *list_case_files(CASES[name]),
            "-o",
            str(temporary_directory / "study"),
            "--force",
        ]
        first, second = (
            time_command([*command, *CASES[name].build_flags.split()], NUMBA_CACHE_DIR=str(temporary_directory / name))
            for _ in range(2)
        )
        print_measurements(
            f"{name}, first run", more_seconds=first[0] - second[0], more_cpu_seconds=first[1] - second[1]
        )


def print_measurements(name: str, **measurements: float) -> None:
    print(name, json.dumps({key: round(value, 2) for key, value in measurements.items()}), flush=True)


BENCHMARKS = {
    "surfaces": partial(benchmark_cohort_sizes, "surfaces", (200, 2000)),
    "outlines": partial(benchmark_cohort_sizes, "outlines", (200, 2000, 10_000)),
    "approximation": benchmark_approximation,
    "step": benchmark_step,
    "first-run": benchmark_first_run,
}


def main() -> None:
    if not SHARED.is_dir():
        sys.exit(f"Skipped: the data and the scoring script are not in {SHARED}.")
    for name in sys.argv[1:] or BENCHMARKS:
        with tempfile.TemporaryDirectory() as temporary_directory:
            BENCHMARKS[name](Path(temporary_directory))


if __name__ == "__main__":
    main()
