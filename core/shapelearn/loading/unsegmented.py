"""Load images, volumes and point sets as a cohort for the sparse method."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from shapelearn.compute.threads import map_with_progress
from shapelearn.errors import InvalidShapeError, ShapelearnError, format_truncated_list
from shapelearn.loading.cohort import Cohort, Skipped, Subject, collect_remedies, format_skipped, get_shape_kind
from shapelearn.loading.fingerprints import compute_fingerprints
from shapelearn.loading.names import build_record_names
from shapelearn.loading.options import InputOptions
from shapelearn.loading.slice_directories import apply_voxel_spacing
from shapelearn.loading.unsegmented_discovery import UnsegmentedInput, UnsegmentedListing
from shapelearn.shapes import Image, PointSet
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import LabelVolume, Mesh, RasterImage
from shapelearn.sparse.examples import check_image

MAX_STORED_PIXEL_COUNTS = {2: 1024**2, 3: 128**3}
"""By dimension, the pixel count to which a larger image is downsampled. It is well above what the search uses."""


def load_unsegmented(listing: UnsegmentedListing, options: InputOptions) -> Cohort:
    """Read the entries of `listing`, and skip those that are not of the most common kind."""
    entries = listing.entries
    if options.scale_table or (options.pixel_size and entries[0].family != "volume"):
        raise ShapelearnError("Images and point sets keep their own coordinates, so they cannot be given a scale.")
    names = build_record_names([(entry.path, "") for entry in entries])
    results = map_with_progress(
        "Reading examples",
        partial(_load_subject, options),
        sorted(zip(names, entries, strict=True), key=lambda pair: pair[0]),
    )
    kinds = Counter(get_shape_kind(result.shape) for result in results if isinstance(result, Subject))
    if not kinds:
        skipped = [result for result in results if isinstance(result, Skipped)]
        raise ShapelearnError(f"None of the shapes can be used.\n{format_skipped(skipped)}", *collect_remedies(skipped))
    kind = kinds.most_common(1)[0][0]
    results = [
        Skipped(result.name, result.source, f"it is of {get_shape_kind(result.shape)}s, and most are of {kind}s")
        if isinstance(result, Subject) and get_shape_kind(result.shape) != kind
        else result
        for result in results
    ]
    subjects = tuple(result for result in results if isinstance(result, Subject))
    notes = [f"The {kind}s are modelled as they are, by the sparse method.", *listing.notes]
    if kind == "image" and any(subject.units == "mm" for subject in subjects):
        notes.append("Images that state their pixel spacing are in millimetres, so give points on them in millimetres.")
    ignored_names = [path.name for path in listing.ignored_paths]
    if len({subject.shape.values.shape[-1] for subject in subjects if isinstance(subject.shape, Image)}) > 1:
        notes.append("Some of the images are grey, so colour is not used.")
    if len(units := {subject.units for subject in subjects} - {""}) > 1:
        notes.append(f"The units differ ({', '.join(sorted(units))}), so the model is of shape alone.")
    return Cohort(
        subjects,
        tuple(result for result in results if isinstance(result, Skipped)),
        tuple(notes),
        transient_notes=(f"Ignored, as not {kind}s: {format_truncated_list(ignored_names)}.",) if ignored_names else (),
        sizes_comparable=len(units) < 2,
        options=replace(options, unsegmented=True).get_defining_options(),
        fingerprints=compute_fingerprints({entry.path for entry in entries}),
    )


def _load_subject(options: InputOptions, named_entry: tuple[str, UnsegmentedInput]) -> Subject | Skipped:
    name, entry = named_entry
    try:
        contents = entry.read_contents()
        warnings, space = getattr(contents, "warnings", ()), getattr(contents, "space", "")
        if isinstance(contents, Mesh):
            factor = getattr(contents, "millimetres_per_unit", None)
            points = contents.vertices * (factor or 1)
            is_planar = not len(contents.faces) and points.shape[1] == 3 and not np.ptp(points[:, 2])
            shape = PointSet(points[:, :2] if is_planar else points, contents.faces)
            return Subject(name, shape, entry.location, warnings=warnings, space=space, units="mm" if factor else "")
        if isinstance(contents, LabelVolume):
            contents = apply_voxel_spacing(contents, options)
        image = _convert_picture(contents) if isinstance(contents, RasterImage) else _convert_volume(contents)
        image = image.limit_pixel_count(MAX_STORED_PIXEL_COUNTS[image.dim])
        check_image(image)
        return Subject(name, image, entry.location, (), warnings, (), space, getattr(contents, "units", "pixels"))
    except InvalidShapeError as error:
        return Skipped.from_error(name, entry.location, error)
    except MemoryError:
        return Skipped(name, entry.location, "it needs more memory than is available")


def _convert_picture(picture: RasterImage) -> Image:
    values = np.atleast_3d(picture.pixels).swapaxes(0, 1)
    if values.shape[-1] == 3 and not np.ptp(values, axis=-1).any():
        values = values[..., :1]
    if values.shape[-1] == 3 and values.dtype != np.uint8:
        values = (values * (255 / values.max())).clip(0).astype(np.uint8)
    return Image(_fill_missing_values(values), np.eye(3) if picture.affine is None else picture.affine)


def _convert_volume(volume: LabelVolume) -> Image:
    return Image(_fill_missing_values(volume.voxels)[..., None], volume.affine)


def _fill_missing_values(voxels: Array) -> Array:
    # Tools that mask a scan often leave NaN outside the mask.
    if voxels.dtype.kind == "f" and (is_finite := np.isfinite(voxels)).any() and not is_finite.all():
        voxels = np.where(is_finite, voxels, voxels[is_finite].min())
    return voxels
