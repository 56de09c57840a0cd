"""The time, memory and accuracy scores of complete commands with default settings.

python benchmarks/building.py [CASE...]

The data and the scoring script are read from the directory `shared` beside the repository. POSIX only.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shapelearn import Study, samples
from shapelearn.model.description_length import measure_correspondence
from shapelearn.shapes.cells import compute_flipped_fraction

SHARED = Path(__file__).resolve().parents[2] / "shared"
COMMAND = [sys.executable, "-m", "shapelearn.cli"]
REPEAT_COUNT = 3


@dataclass(frozen=True)
class BuildCase:
    directory: str
    """Relative to the data directory. Empty for the generated bumps."""
    build_flags: str = ""
    scorer_flags: str | None = None
    file_count: int | None = None


CASES = {
    "bumps": BuildCase("", "--no-scale", ""),
    "hands": BuildCase("hands/outlines", "", "--open --scale"),
    "mouse-vertebrae": BuildCase("mouse-vertebrae/outlines", "", "--scale"),
    "femurs": BuildCase("femurs/meshes", "", ""),
    "warped": BuildCase("warped/meshes", "", ""),
    "hip-bones": BuildCase("hip-bones/meshes", "", ""),
    "pelves": BuildCase("pelves/meshes", "", ""),
    "mouse-skulls": BuildCase("mouse-skulls/meshes", "", ""),
    "lumbar-vertebrae": BuildCase("lumbar-vertebrae/meshes", "", ""),
    "primate-molars": BuildCase("primate-molars/meshes", "--method template", ""),
    "hippocampus-meshes": BuildCase("hippocampus/meshes", "--points 1024", "", file_count=30),
    "hippocampus-82": BuildCase("hippocampus/labels", "--label 1,2", file_count=82),
    "hippocampus-200": BuildCase("hippocampus/labels", "--label 1,2"),
    "cells": BuildCase("cells/outlines"),
    "hearts": BuildCase("heart-ventricles/labels", "--label 3"),
}


def time_command(command: list[str], **environment_variables: str) -> tuple[float, float, float]:
    """Run `command`, and return its wall seconds, CPU seconds and peak megabytes."""
    # Allow bytecode caching, as an installed package has.
    start, environment = time.perf_counter(), os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment_variables
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr
        error_output = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(error_output)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def write_bumps(directory: Path) -> Path:
    directory.mkdir()
    for name, curve in samples.bumps().items():
        np.savetxt(directory / f"{name}.csv", curve.points, delimiter=",", header="x,y", comments="")
    return directory


def list_case_files(case: BuildCase, directory: Path | None = None) -> list[str]:
    paths = (directory or SHARED / "data" / case.directory).iterdir()
    return sorted(str(path) for path in paths if path.suffix in (".csv", ".ply", ".gz"))[: case.file_count]


def score_particles(directory: Path, particle_directory: str, shape_count: int, flags: str) -> dict[str, float]:
    """Return the scoring script's results for the first `shape_count` shapes, with model quality at 10 modes."""
    command = [sys.executable, str(SHARED / "judge" / "score.py"), str(directory), particle_directory, *flags.split()]
    if (landmarks := directory.parent / "landmarks").is_dir():
        command += ["--landmarks", str(landmarks)]
    scores = json.loads(subprocess.check_output([*command, "--first", str(shape_count)]))
    return {name: value.get("10") if isinstance(value, dict) else value for name, value in scores.items()}


def run_case(case: BuildCase, temporary_directory: Path) -> dict[str, object]:
    directory = SHARED / "data" / case.directory if case.directory else write_bumps(temporary_directory / "bumps")
    files = list_case_files(case, directory)
    path, particles = str(temporary_directory / "study"), str(temporary_directory / "particles")
    # The median also discards a first run that compiles the kernels.
    runs = [
        time_command([*COMMAND, "build", *files, "-o", path, "--force", *case.build_flags.split()])
        for _ in range(REPEAT_COUNT)
    ]
    measurements: dict[str, object] = dict(
        zip(("seconds", "cpu_seconds", "megabytes"), np.median(runs, axis=0).round(2).tolist(), strict=True)
    )
    study = Study.open(path)
    correspondence = study.result().correspondence
    measurements |= {
        "shapes": len(correspondence.names),
        "skipped": len(study.skipped),
        "bits": round(correspondence.bits),
    }
    if study.method.uses_domain:
        is_folded = study.parameterise_shapes().domain.find_folded_shapes(correspondence.sampling)
        measurements["folds"] = int(is_folded.sum())
    else:
        cells = correspondence.sampling.cells
        points = measure_correspondence(correspondence.points, cells).poses.apply(correspondence.points)
        fractions = [compute_flipped_fraction(shape_points, points.mean(axis=0), cells) for shape_points in points]
        measurements["flipped_percent"] = round(100 * float(np.mean(fractions)), 2)
    if case.scorer_flags is not None:
        time_command([*COMMAND, "export", path, "--format", "particles", "-o", particles])
        measurements |= score_particles(directory, particles, len(files), case.scorer_flags)
    return measurements


def main() -> None:
    if not SHARED.is_dir():
        sys.exit(f"Skipped: the data and the scoring script are not in {SHARED}.")
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as temporary_directory:
            print(name, json.dumps(run_case(CASES[name], Path(temporary_directory))), flush=True)


if __name__ == "__main__":
    main()
