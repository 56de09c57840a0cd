"""Mirror half of the femurs, accept the suggested mirroring, and compare the model with the original.

python benchmarks/reading_sides.py

Rotating that half is the control, which shows the effect of rounding alone. The mean's points are also triangulated
without their cells, as particle files are.
"""

from pathlib import Path

import numpy as np

from shapelearn import Cohort, Surface, build, load_cohort
from shapelearn.loading.triangulation import triangulate_points

FEMURS = Path(__file__).resolve().parents[2] / "shared" / "data" / "femurs"


def main() -> None:
    shapes = {subject.name: subject.shape for subject in load_cohort([FEMURS / "meshes"]).subjects}
    normal, selected_names = np.array([2, 3, 6]) / 7, list(shapes)[1::2]
    x_reflection, oblique_reflection = np.diag([-1.0, 1, 1]), np.eye(3) - 2 * np.outer(normal, normal)
    original = build(Cohort.of(shapes)).result().model
    for title, matrix in (
        ("mirrored in x", x_reflection),
        ("mirrored in an oblique plane", oblique_reflection),
        ("only rotated", oblique_reflection @ x_reflection),
    ):
        transformed_shapes = shapes | {
            name: shapes[name].replace_points(shapes[name].points @ matrix) for name in selected_names
        }
        study = build(Cohort.of(transformed_shapes), sides="auto")
        changes = abs(study.result().model.variances / original.variances - 1)
        print(
            f"{title}: {len(study.sides.mirrored)} suggested, "
            f"{len(study.sides.mirrored - set(selected_names))} wrongly; "
            f"variances differ by {changes[0]:.3%} in mode 1 and {changes.max():.3%} at most"
        )
    mean_surface, triangulated = (
        Surface(original.mean, original.cells),
        Surface(original.mean, triangulate_points(original.mean)),
    )
    print(
        f"retriangulated: volume {triangulated.volume / mean_surface.volume - 1:+.2%}, "
        f"area {triangulated.area / mean_surface.area - 1:+.2%}"
    )


if __name__ == "__main__":
    main()
