"""Export the results that only the sparse method has."""

from functools import partial
from pathlib import Path

import numpy as np

from shapelearn.exporters.context import ExportContext, ExportFiles
from shapelearn.exporters.tables import plan_table_file
from shapelearn.formats.image_writing import write_image
from shapelearn.formats.tables import write_table
from shapelearn.shapes.image import make_grid_indices
from shapelearn.stats.tables import build_scores_table
from shapelearn.study.methods.sparse import require_sparse_correspondence

_RENDERED_MODE_COUNT = 3


def export_found_landmarks(context: ExportContext) -> ExportFiles:
    # Renaming a landmark leaves its run current, with the old name.
    result, config = context.result, context.study.get_run_config()
    titles = (config if config == result.run.plan else result.run.plan).landmark_names
    labels = [*range(1, result.points.shape[1] - len(titles) + 1), *titles]
    rows = [
        [name, label, "found" if is_found else "imputed", *point]
        for name, points, present in zip(
            result.names, result.input_points, require_sparse_correspondence(result).present, strict=True
        )
        for label, point, is_found in zip(labels, points.tolist(), present, strict=True)
    ]
    yield plan_table_file(context, "found", (["name", "landmark", "state", *"xyz"[: context.study.dim]], rows))


def export_appearance(context: ExportContext) -> ExportFiles:
    model, dim = context.study.sparse.appearance(context.result), context.study.dim
    grid, affine = model.render_geometry
    positions = make_grid_indices(grid) @ affine[:-1, :-1].T + affine[:-1, -1]

    def write_rendering(kind: str, deviations: list[float], path: Path) -> None:
        values = np.nan_to_num(model.render(kind, deviations, positions))
        write_image(
            path, (255 * values.clip(0, 1)).astype(np.uint8) if dim == 2 else values, affine, context.model_space
        )

    suffix = ".png" if dim == 2 else ".nii.gz"
    yield context.path / f"mean{suffix}", partial(write_rendering, "shape", [])
    for kind, modes in model.modes.items():
        for mode in range(len(modes.variances))[:_RENDERED_MODE_COUNT]:
            for sign, step in (("minus", -2.0), ("plus", 2.0)):
                yield (
                    context.path / f"{kind}_{mode + 1}_{sign}_2sd{suffix}",
                    partial(write_rendering, kind, [0.0] * mode + [step]),
                )
        scores = build_scores_table(context.result.names, modes.scores)
        yield context.path / f"{kind}_standard_scores.csv", partial(write_table, header=scores.header, rows=scores.rows)
        variance_rows = [[mode, fraction] for mode, fraction in enumerate(modes.shares.tolist(), 1)]
        yield context.path / f"{kind}_shares.csv", partial(write_table, header=["mode", "share"], rows=variance_rows)
