"""Measure the volume error and the CPU time of meshing label volumes.

python benchmarks/meshing.py [DIRECTORY] [--label 1,2]
"""

import argparse
import time
from pathlib import Path

import nibabel
import numpy as np

from shapelearn.compute.threads import using_threads
from shapelearn.loading.load import load_cohort
from shapelearn.loading.options import InputOptions
from shapelearn.shapes import Surface

HIPPOCAMPI = Path(__file__).resolve().parents[2] / "shared" / "data" / "hippocampus" / "labels"


def compute_label_volume(path: Path, labels: tuple[int, ...]) -> float:
    """Return the total volume of the voxels of `labels`, before any repair."""
    image = nibabel.Nifti1Image.from_filename(path)
    return np.isin(image.dataobj, labels).sum() * abs(np.linalg.det(image.affine))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path, default=HIPPOCAMPI)
    parser.add_argument("--label", default="1,2")
    arguments = parser.parse_args()
    labels = tuple(map(int, arguments.label.split(",")))
    options = InputOptions(labels=labels)

    with using_threads(1):
        # The first pass pays for imports and compiling.
        load_cohort([arguments.directory], options)
        start = time.process_time()
        cohort = load_cohort([arguments.directory], options)
        seconds = time.process_time() - start

    subjects = cohort.subjects
    surfaces = {subject.source: subject.shape for subject in subjects if isinstance(subject.shape, Surface)}
    errors = [
        abs(surface.volume / compute_label_volume(arguments.directory / file, labels) - 1)
        for file, surface in surfaces.items()
    ]
    repairs = [(subject.name, repair) for subject in subjects for repair in subject.repairs]
    for name, repair in repairs:
        print(f"{name}: {repair}")
    print(f"shapes        {len(subjects)}, and {len(cohort.skipped)} skipped")
    print(f"volume error  median {np.median(errors):.4%}, worst {max(errors):.4%}")
    print(f"repairs       {len(repairs)} in {len(dict(repairs))} shapes")
    print(f"largest move  {max((repair.distance for _, repair in repairs), default=0):.2f} mm")
    print(f"vertices      median {np.median([len(surface.vertices) for surface in surfaces.values()]):.0f}")
    print(f"CPU time      {1000 * seconds / len(subjects):.1f} ms per shape, reading included")


if __name__ == "__main__":
    main()
