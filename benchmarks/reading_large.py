"""Measure loading at the sizes that the limits must allow: a mesh of 5 million vertices, and a label in 1024³ voxels.

python benchmarks/reading_large.py
"""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import nibabel
import numpy as np
import pyvista

from shapelearn import prepare
from shapelearn.formats.meshes import write_mesh
from shapelearn.shapes.closest_point import compute_distances_to_mesh


def write_scan(path: Path) -> None:
    mesh = pyvista.Sphere(radius=1, theta_resolution=3200, phi_resolution=1600)
    points = np.array(mesh.points) * [90, 50, 30]
    write_mesh(path, points, mesh.regular_faces)


def write_label(path: Path) -> None:
    squares = (np.arange(1024) - 512) ** 2
    voxels, disc = np.zeros((1024,) * 3, np.uint8, order="F"), squares[:, None] + squares
    for k, square in enumerate(squares):
        voxels[..., k] = disc < 400**2 - square
    nibabel.Nifti1Image(voxels, np.eye(4)).to_filename(path)


def measure_loading(path: Path) -> None:
    start = time.process_time()
    study = prepare(path, method="equal")
    seconds, megabytes = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    (subject,) = study.subjects.values()
    scan = subject.scan
    assert scan
    max_distance = compute_distances_to_mesh(scan.vertices, scan.faces, study.run().points[0]).max()
    print(
        f"{path.name}: loaded in {seconds:.0f} CPU s and {megabytes:.0f} MB; {len(scan.vertices):,} vertices reduced "
        f"to {len(subject.shape.points):,}; volume {subject.shape.volume:.5g}; "
        f"points up to {max_distance:.1g} from the scan",
        flush=True,
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, ProcessPoolExecutor(1, max_tasks_per_child=1) as executor:
        for name, write in (("scan.ply", write_scan), ("label.nii", write_label)):
            executor.submit(write, Path(directory, name)).result()
            executor.submit(measure_loading, Path(directory, name)).result()


if __name__ == "__main__":
    main()
