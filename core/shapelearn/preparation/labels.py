"""Meshing of a label volume as a smooth surface that encloses the same volume as the label."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from shapelearn.errors import InvalidShapeError
from shapelearn.preparation.components import (
    SIDES,
    describe_cavity_repair,
    describe_stray_repair,
    find_stray_components,
    select_component,
)
from shapelearn.preparation.isosurface import extract_isosurface
from shapelearn.preparation.label_selection import select_voxels
from shapelearn.preparation.meshes import build_surface_from_mesh
from shapelearn.preparation.piece_pairs import PiecePair, compute_piece_centres, find_piece_pair
from shapelearn.preparation.repair_options import DEFAULT_REPAIR_OPTIONS, RepairOptions
from shapelearn.preparation.result import PreparedShape, Repair
from shapelearn.preparation.slice_shifts import describe_shift_repairs, describe_shift_warnings, estimate_slice_shifts
from shapelearn.preparation.smoothing import offset_to_volume, smooth_surface
from shapelearn.preparation.voxel_contacts import bridge_diagonal_contacts
from shapelearn.shapes import Surface
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import LabelVolume, Mesh
from shapelearn.shapes.image import compute_spacing

MIN_VOXEL_COUNT = 8
MAX_MESHED_VOXELS = 2**25
"""A label with a larger bounding box is downsampled before meshing."""
_THICK_SLICE_RATIO = 2
_SMOOTHING_PASSES = 20
# Slices are interpolated until a cell is about this many times as tall as it is wide.
_CELL_ASPECT = 1.5


def build_surface_from_labels(
    volume: LabelVolume, labels: tuple[int, ...] | None = None, options: RepairOptions = DEFAULT_REPAIR_OPTIONS
) -> PreparedShape[Surface]:
    """Return the surface of the union of `labels`, in the physical coordinates of `volume`."""
    if not volume.voxels.any():
        raise InvalidShapeError("it holds no label: every voxel is 0")
    voxels, affine = _crop_to_box(volume.voxels, volume.affine)
    mask, warnings = select_voxels(voxels, labels)
    mask, affine = _crop_to_box(mask, affine)
    if mask.size > MAX_MESHED_VOXELS:
        mask, affine = _downsample_mask(mask, affine)
        warnings += (f"it is so large that it was meshed from voxels {compute_spacing(affine).min():.3g} wide",)
    mask, affine = _crop_with_border(mask, affine)

    component_labels, sizes, centres, pair = _find_components(mask, affine, connectivity=3)
    if options.component in SIDES and not pair:
        # The two sides may touch at an edge or a corner.
        component_labels, sizes, centres, pair = _find_components(mask, affine, connectivity=1)
    centre_xs = centres[:, 0]
    selected_index = select_component(sizes, centre_xs, options.component, volume.space, options.piece_rank)
    if sizes[selected_index] < MIN_VOXEL_COUNT:
        raise InvalidShapeError(f"the label is too small to have a shape: under {MIN_VOXEL_COUNT} joined voxels")
    is_main, stray_indices = (
        component_labels == selected_index + 1,
        find_stray_components(sizes, centre_xs, selected_index, options.component),
    )
    main_mask, main_affine = _crop_with_border(is_main, affine)
    touches_edge = _touches_edge(main_mask.shape, main_affine, volume)
    main_mask, main_affine, shift_repairs, shift_warnings = _align_slices(main_mask, main_affine, options.align_slices)
    # `extract_isosurface` connects the inside across faces only, and the outside across faces and edges.
    bridged = bridge_diagonal_contacts(main_mask)
    background_labels, _ = ndimage.label(~bridged, ndimage.generate_binary_structure(3, 2))
    solid = background_labels != background_labels[0, 0, 0]

    unsmoothed = build_surface_from_mesh(
        _extract_boundary(*_compute_field(solid, main_affine)), replace(options, component="largest", piece_rank=0)
    )
    voxel_count = np.count_nonzero(main_mask) + np.count_nonzero(solid) - np.count_nonzero(bridged)
    true_volume = voxel_count * abs(np.linalg.det(affine[:3, :3]))
    vertices = offset_to_volume(
        smooth_surface(unsmoothed.shape, _SMOOTHING_PASSES), unsmoothed.shape.faces, true_volume
    )
    surface = unsmoothed.shape.replace_points(vertices)

    repairs = list(shift_repairs)
    stray_fractions = sizes[stray_indices] / sizes[selected_index]
    if len(stray_fractions):
        stray_mask, stray_affine = _crop_with_border(np.isin(component_labels, stray_indices + 1), affine)
        repairs.append(
            describe_stray_repair(stray_fractions, _extract_boundary(stray_mask - 0.5, stray_affine).vertices, surface)
        )
    if background_labels.max() > 1:
        cavity_points = _extract_boundary((background_labels > 1) - 0.5, main_affine).vertices
        repairs.append(
            describe_cavity_repair(
                np.bincount(background_labels.ravel())[2:] / sizes[selected_index], cavity_points, surface
            )
        )
    if touches_edge:
        warnings += ("the label reaches the edge of the volume and may be cut off; it was closed there",)
    warnings = volume.warnings + warnings + shift_warnings
    return replace(
        unsmoothed, shape=surface, repairs=(*repairs, *unsmoothed.repairs), warnings=warnings, piece_pair=pair
    )


def _find_components(mask: Array, affine: Array, connectivity: int) -> tuple[Array, Array, Array, PiecePair | None]:
    """Return the connected components of `mask`, their voxel counts, their centres and the two largest."""
    component_labels, count = ndimage.label(mask, ndimage.generate_binary_structure(3, connectivity))
    sizes = np.bincount(component_labels.ravel())[1:]
    indices = compute_piece_centres(component_labels[mask] - 1, np.argwhere(mask)) if count > 1 else np.zeros((1, 3))
    centres = indices @ affine[:3, :3].T + affine[:3, 3]
    return component_labels, sizes, centres, find_piece_pair(sizes, centres)


def _crop_to_box(voxels: Array, affine: Array) -> tuple[Array, Array]:
    """Return a view of the bounding box of the non-zero `voxels`, and its affine."""
    projection = np.asarray(voxels.any(axis=2))
    i, j, k = map(np.flatnonzero, (projection.any(axis=1), projection.any(axis=0), voxels.any(axis=(0, 1))))
    return voxels[i[0] : i[-1] + 1, j[0] : j[-1] + 1, k[0] : k[-1] + 1], _shift_origin(affine, (i[0], j[0], k[0]))


def _crop_with_border(voxels: Array, affine: Array) -> tuple[Array, Array]:
    """Return the bounding box of the non-zero `voxels`, padded with one empty voxel, and its affine."""
    voxels, affine = _crop_to_box(voxels, affine)
    return np.pad(voxels, 1), _shift_origin(affine, (-1, -1, -1))


def _shift_origin(affine: Array, corner: ArrayLike) -> Array:
    """Return the affine of the subgrid that starts at the index `corner`."""
    return np.column_stack([affine[:, :3], affine @ np.r_[corner, 1]])


def _downsample_mask(mask: Array, affine: Array) -> tuple[Array, Array]:
    """Return `mask` downsampled by a majority vote in nearly cubic blocks, and its affine."""
    spacing, steps = compute_spacing(affine), np.ones(3, int)
    while mask.size > MAX_MESHED_VOXELS * steps.prod():
        steps[(spacing * steps).argmin()] += 1
    counts = np.zeros(-(-np.array(mask.shape) // steps), np.uint16, order="F" if np.isfortran(mask) else "C")
    for offsets in np.ndindex(*steps):
        strided_mask = mask[tuple(slice(offset, None, step) for offset, step in zip(offsets, steps, strict=True))]
        counts[tuple(map(slice, strided_mask.shape))] += strided_mask
    # Ties are broken alternately, which preserves the volume.
    counts = 2 * counts + (np.arange(counts.shape[2]) % 2).astype(np.uint16)
    pooled = counts > steps.prod()
    if not pooled.any():
        raise InvalidShapeError("its voxels are scattered thinly over a very large volume")
    return pooled, _shift_origin(affine, (steps - 1) / 2) * np.r_[steps, 1]


def _align_slices(
    mask: Array, affine: Array, should_align: bool | None
) -> tuple[Array, Array, tuple[Repair, ...], tuple[str, ...]]:
    """Return the mask, affine, repairs and warnings. Thick slices move by whole voxels, which preserves the volume."""
    spacing = compute_spacing(affine)
    if should_align is False or spacing.max() < _THICK_SLICE_RATIO * np.median(spacing):
        warnings = (
            ("its slices were not aligned, since they are less than twice as thick as its pixels are wide",)
            if should_align
            else ()
        )
        return mask, affine, (), warnings
    axis = int(spacing.argmax())
    slices, pixel_spacing = np.moveaxis(mask, axis, 0)[1:-1], np.delete(spacing, axis)
    areas = slices.sum(axis=(1, 2)) * pixel_spacing.prod()
    centres = np.array([np.argwhere(slice_mask).mean(axis=0) for slice_mask in slices]) * pixel_spacing
    shifts = estimate_slice_shifts(centres, np.arange(len(slices)), areas)
    if not should_align:
        return mask, affine, (), describe_shift_warnings(shifts, areas)
    steps = np.rint(shifts / pixel_spacing).astype(int)
    padding = int(abs(steps).max())
    aligned = np.pad(mask, padding)
    for slice_mask, step in zip(np.moveaxis(aligned, axis, 0)[padding + 1 :], steps, strict=False):
        slice_mask[:] = np.roll(slice_mask, -step, axis=(0, 1))
    return (
        *_crop_with_border(aligned, _shift_origin(affine, [-padding] * 3)),
        describe_shift_repairs(steps * pixel_spacing),
        (),
    )


def _touches_edge(box_shape: tuple[int, ...], box_affine: Array, volume: LabelVolume) -> bool:
    corner = np.rint(np.linalg.solve(volume.affine, box_affine[:, 3])[:3])
    return bool((corner < 0).any() or (corner + box_shape > volume.voxels.shape).any())


def _compute_field(solid: Array, affine: Array) -> tuple[Array, Array]:
    """Return a field that is positive inside `solid`, and its affine. Thick slices are blended by signed distance."""
    spacing = compute_spacing(affine)
    steps = np.clip(np.rint(spacing / np.median(spacing) / _CELL_ASPECT), 1, 16).astype(int)
    if (steps == 1).all():
        return solid - 0.5, affine
    inner_distances, outer_distances = (ndimage.distance_transform_edt(side, spacing) for side in (solid, ~solid))
    # Distances run to the centres of voxels, and the boundary lies half a voxel nearer.
    field = (inner_distances - outer_distances - np.where(solid, 0.5, -0.5) * spacing.min()).astype(np.float32)
    fine_shape = (np.array(field.shape) - 1) * steps + 1
    return ndimage.zoom(field, fine_shape / field.shape, order=1, mode="nearest"), affine / np.r_[steps, 1]


def _extract_boundary(field: Array, affine: Array) -> Mesh:
    mesh = extract_isosurface(field)
    return Mesh(mesh.vertices @ affine[:3, :3].T + affine[:3, 3], mesh.faces)
