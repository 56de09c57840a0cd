"""Measure the volume change and the surface distance of meshing thick-sliced organs and a DICOM structure set.

python benchmarks/meshing_organs.py

A label's distance is symmetric, between the surface and the centres of the faces that bound its voxels.
"""

from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from shapelearn import Curve, Study, prepare
from shapelearn.loading.cohort import Subject
from shapelearn.preparation.isosurface import extract_isosurface
from shapelearn.shapes.closest_point import compute_distances_to_mesh

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def compare_with_label(subject: Subject, directory: Path, labels: tuple[int, ...]) -> list[float]:
    """Return the errors against all voxels of `labels`; for a kidney, those nearer to it than to the other kidney."""
    image = nibabel.Nifti1Image.from_filename(directory / subject.source)
    mask, shape = np.isin(image.dataobj, labels), subject.shape
    box = ndimage.find_objects(mask.view(np.uint8))[0]
    mask, corner = np.pad(mask[box], 1), [part.start - 1 for part in box]
    if subject.name.endswith(("_left", "_right")):
        component_labels, count = ndimage.label(mask)
        centres = np.array(ndimage.center_of_mass(mask, component_labels, range(1, count + 1))) + corner
        centres = nibabel.affines.apply_affine(image.affine, centres)
        kidneys = KDTree(centres[np.argsort(np.bincount(component_labels.ravel())[1:])[-2:]])
        mask = np.isin(
            component_labels, 1 + np.flatnonzero(kidneys.query(centres)[1] == kidneys.query(shape.points.mean(0))[1])
        )
    boundary = extract_isosurface(mask - 0.5)
    points = nibabel.affines.apply_affine(image.affine, boundary.vertices + corner)
    distances = np.r_[
        compute_distances_to_mesh(shape.points, shape.cells, points),
        compute_distances_to_mesh(points, boundary.faces, shape.points),
    ]
    volume_change = shape.volume / (mask.sum() * abs(np.linalg.det(image.affine))) - 1
    return [100 * abs(volume_change), distances.mean(), np.quantile(distances, 0.99), distances.max()]


def compare_with_contours(subject: Subject) -> list[float]:
    """Return the errors against the contours' points, and against their areas times the slice spacing."""
    spacing = np.diff([contour[0, 2] for contour in subject.contours]).mean()
    volume = abs(spacing) * sum(abs(Curve(contour[:, :2], True).signed_area) for contour in subject.contours)
    distances = compute_distances_to_mesh(subject.shape.points, subject.shape.cells, np.vstack(subject.contours))
    return [
        100 * abs(subject.shape.volume / volume - 1),
        distances.mean(),
        np.quantile(distances, 0.99),
        distances.max(),
    ]


def print_summary(title: str, study: Study, rows: list[list[float]]) -> None:
    domain = study.parameterise_shapes().domain
    valid_count = sum(
        domain.is_bijective(domain_coords, surface.faces)
        for domain_coords, surface in zip(domain.maps, domain.surfaces, strict=True)
    )
    print(f"{title}: {valid_count} valid maps, {len(study.skipped)} skipped")
    for label, column in zip(
        ("volume change %", "mean mm", "99th percentile mm", "furthest mm"), np.array(rows).T, strict=True
    ):
        print(f"  {label:20} median {np.median(column):.3f}, worst {column.max():.3f} ({study.names[column.argmax()]})")
    print("  repairs of the furthest:", *study.subjects[study.names[column.argmax()]].repairs, sep="\n    ")


def main() -> None:
    for name, labels, component in (
        ("heart-ventricles", (3,), None),
        ("kidneys", (1,), "both"),
        ("kidneys", (1, 2), "both"),
    ):
        directory = DATA / name / "labels"
        study = prepare(directory, labels=labels, component=component)
        print_summary(
            f"{name} {labels}",
            study,
            [compare_with_label(subject, directory, labels) for subject in study.subjects.values()],
        )
        suggested = study.sides.suggest_mirroring()
        print(
            f"  suggested mirror images: {len(suggested)}, {sum(n.endswith('_left') for n in suggested)} of them left"
        )
        for side in ("left", "right") if component else ():
            study.exclude(name for name in study.names if not name.endswith(side))
            print(f"  among the {side} alone: {len(study.sides.suggest_mirroring())}")
            study.editor.undo()
    study = prepare(DATA / "formats" / "rtstruct" / "dicompyler_rtss.dcm", structures=("Heart",))
    print_summary("RTSTRUCT heart", study, [compare_with_contours(subject) for subject in study.subjects.values()])


if __name__ == "__main__":
    main()
