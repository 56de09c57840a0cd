"""Transfer a label image from one subject to all."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.ndimage import map_coordinates

from shapelearn.analysis.output import FileWriters
from shapelearn.analysis.result import AnalysisResult, format_count
from shapelearn.analysis.transfer import locate_subject
from shapelearn.analysis.user_points import make_unusable_file_error
from shapelearn.compute.threads import map_with_progress, using_threads
from shapelearn.errors import InvalidShapeError, ShapelearnError
from shapelearn.formats.image_writing import write_image
from shapelearn.formats.registry import read_file
from shapelearn.loading.sources import catch_invalid_shape
from shapelearn.preparation.label_selection import check_rounding
from shapelearn.shapes import Image
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.coordinate_systems import convert_affine_ras_lps
from shapelearn.shapes.file_contents import LabelVolume, RasterImage
from shapelearn.shapes.image import interpolate_grid
from shapelearn.stats.tables import ResultTable
from shapelearn.study.methods.sparse import require_sparse_correspondence
from shapelearn.study.study import Study

_MAX_WARPED_PIXEL_COUNT = 120_000
"""The warp is evaluated at about this many pixels, and interpolated between them."""
_PIXELS_PER_BATCH = 2**20
_MAX_INTERPOLATED_LABEL_COUNT = 8


@dataclass(frozen=True, eq=False)
class LabelTransfer(AnalysisResult):
    """A label image of one subject, transferred to every subject.

    Attributes
    ----------
    source : str
        The subject that it was given on.
    labels : mapping of str to (i, j) or (i, j, k) ndarray
        By subject, the labels on the grid of its file.
    affines : mapping of str to (dim + 1, dim + 1) ndarray
        By subject, the transform from grid indices to positions.
    spaces : mapping of str to str
        By subject, the anatomical coordinate system of those positions.
    """

    source: str
    labels: Mapping[str, Array]
    affines: Mapping[str, Array]
    spaces: Mapping[str, str]

    @property
    def title(self) -> str:
        return f"Label transfer from {self.source}"

    @property
    def findings(self) -> tuple[str, ...]:
        return (f"Transferred the labels from {self.source} to {format_count(len(self.labels), 'image')}.",)

    def tables(self) -> dict[str, ResultTable]:
        """Return the number of pixels with each label in each subject."""
        rows = tuple(
            (name, label, pixel_count)
            for name, labels in self.labels.items()
            for label, pixel_count in enumerate(np.bincount(labels.ravel()).tolist())
            if pixel_count
        )
        return {"label_counts": ResultTable(("name", "label", "pixels"), rows)}

    def to_json(self) -> dict[str, object]:
        counts = self.tables()["label_counts"].to_records()
        return {"source": self.source, "label_counts": counts, "notes": list(self.notes)}

    def build_methods_text(self) -> str:
        return "The labels of one image were transferred to the others by the piecewise-affine warp of the landmarks."

    def build_files(self) -> FileWriters:
        """Return a writer of each subject's labels, as PNG or NIfTI."""
        return {
            name + (".png" if labels.ndim == 2 else ".nii.gz"): partial(
                write_image, values=labels[..., None], affine=self.affines[name], space=self.spaces[name]
            )
            for name, labels in self.labels.items()
        }


@using_threads(None)
def transfer_labels(study: Study, source: str, labels: Array | str | Path) -> LabelTransfer:
    """Transfer a label image of one subject to every subject of a sparse model.

    Parameters
    ----------
    study : Study
        A study of images or volumes whose model is up to date.
    source : str
        The name of the subject that `labels` belong to.
    labels : (i, j) or (i, j, k) ndarray, str or Path
        Integer labels on the grid of that subject's file, or an image file of them.

    Returns
    -------
    LabelTransfer
    """
    result = locate_subject(study, source)[0]
    images = {name: shape for name in result.names if isinstance(shape := study.inputs[name].shape, Image)}
    if not images:
        raise ShapelearnError(
            "A label image can be transferred only between images or volumes. Give a table of points."
        )
    source_labels, to_index = _read_labels(labels, images[source], study.inputs[source].space)
    values = np.unique(source_labels)
    masks = (
        [(source_labels == value).astype(np.uint8) for value in values]
        if len(values) <= _MAX_INTERPOLATED_LABEL_COUNT
        else []
    )

    def warp_labels(index: int) -> Array:
        name = result.names[index]
        coarse, full_grid = images[name].limit_pixel_count(_MAX_WARPED_PIXEL_COUNT), images[name].full_grid
        positions = study.sides.convert_points(name, coarse.to_positions(np.argwhere(np.ones(coarse.grid))))
        positions = study.sides.convert_points(
            source,
            require_sparse_correspondence(result).transfer_points(index, positions, [result.names.index(source)])[0],
        )
        indices = (positions @ to_index[:-1, :-1].T + to_index[:-1, -1]).reshape(*coarse.grid, -1)
        # A border of one pixel, extrapolated linearly, reaches the edges of the full grid.
        indices = np.pad(indices, [(1, 1)] * coarse.dim + [(0, 0)], "reflect", reflect_type="odd")
        warped = np.empty(np.prod(full_grid), source_labels.dtype)
        for start in range(0, len(warped), _PIXELS_PER_BATCH):
            pixels = np.column_stack(
                np.unravel_index(np.arange(start, min(start + _PIXELS_PER_BATCH, len(warped))), full_grid)
            )
            source_indices = interpolate_grid(indices, (pixels + 0.5) * coarse.grid / full_grid + 0.5).T
            if masks:
                fractions = [
                    map_coordinates(mask, source_indices, np.float32, order=1, mode="grid-constant") for mask in masks
                ]
                warped[start : start + _PIXELS_PER_BATCH] = np.where(
                    np.sum(fractions, axis=0) > 0.5, values[np.argmax(fractions, axis=0)], 0
                )
            else:
                warped[start : start + _PIXELS_PER_BATCH] = map_coordinates(
                    source_labels, source_indices, order=0, mode="grid-constant"
                )
        return warped.reshape(full_grid)

    warped_labels = map_with_progress("Transferring labels", warp_labels, range(len(images)))
    spaces = {name: study.inputs[name].space for name in images}
    affines = {name: image.compute_grid_affine(image.full_grid) for name, image in images.items()}
    return LabelTransfer(source, dict(zip(images, warped_labels, strict=True)), affines, spaces)


def _read_labels(labels: Array | str | Path, image: Image, space: str) -> tuple[Array, Array]:
    """Return `labels` as integers, and the affine from the positions of `image` to their indices."""
    origin, affine = "The array", image.compute_grid_affine(image.full_grid)
    if isinstance(labels, str | Path):
        origin = str(labels)
        try:
            contents = read_file(Path(labels))
        except InvalidShapeError as error:
            raise make_unusable_file_error(Path(labels), error) from None
        if not isinstance(contents, RasterImage if image.dim == 2 else LabelVolume):
            raise ShapelearnError(f"{origin} is not a {image.dim}D image of labels.")
        labels = contents.pixels.T if isinstance(contents, RasterImage) else getattr(contents, "voxels")  # noqa: B009
        if isinstance(contents, LabelVolume) and contents.has_spacing and contents.space:
            affine = convert_affine_ras_lps(contents.affine) if space and space != contents.space else contents.affine
            if not image.contains_points(affine[:3] @ [*np.array(contents.voxels.shape) / 2, 1]):
                raise ShapelearnError(f"{origin} does not lie in the volume that it is transferred from.")
            return _to_integer_labels(contents.voxels, origin), np.linalg.inv(affine)
    if np.shape(labels) != image.full_grid:
        raise ShapelearnError(f"{origin} has the size {np.shape(labels)}, but its image has {image.full_grid}.")
    return _to_integer_labels(np.asarray(labels), origin), np.linalg.inv(affine)


def _to_integer_labels(labels: Array, origin: str) -> Array:
    rounded = np.rint(labels.astype(np.float32))
    rounding = catch_invalid_shape(partial(check_rounding, np.unique(labels[labels != 0]), rounded.max()))
    if isinstance(rounding, InvalidShapeError) or not (rounded.min() >= 0 and rounded.max() < 2**16):
        raise ShapelearnError(f"{origin} should hold labels: whole numbers from 0 to {2**16 - 1}.")
    return rounded.astype(np.uint8 if rounded.max() < 256 else np.uint16)
