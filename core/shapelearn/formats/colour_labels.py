"""Label values for the colours of a mask. A colour's label is its grey level."""

from typing import Any

import numpy as np

from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import MAX_LABEL_COUNT

_MIN_LABELLED_FRACTION = 0.8
"""The fraction of its visible pixels that a mask has in its label colours. The others are blended edges."""


def convert_opaque_colours(image: Any) -> Array:
    """Return the grey levels of a Pillow image, with distinct values for a mask's colours of equal luminance."""
    grey = np.asarray(image.convert("L"))
    colours = image.getcolors(MAX_LABEL_COUNT)
    if colours is None or len(colours) == np.count_nonzero(np.bincount(grey.ravel())):
        return grey
    return _separate_equal_levels(grey, _pack_colours(image))


def convert_transparent_colours(rgba: Any, palette_indices: Array | None) -> tuple[Array, bool]:
    """Return labels with 0 where the image is transparent, and whether the visible pixels are a single shape."""
    from scipy import ndimage

    alpha = np.asarray(rgba.getchannel("A"))
    # Overlays are often saved half transparent throughout.
    is_visible = alpha > alpha.max() // 2
    codes = np.where(is_visible, _pack_colours(rgba), -1)
    is_interior = is_visible & (ndimage.minimum_filter(codes, 3) == ndimage.maximum_filter(codes, 3))
    colours = np.unique(codes[is_interior])
    is_labelled = np.isin(codes, colours)
    if len(colours) > MAX_LABEL_COUNT or is_labelled.sum() < _MIN_LABELLED_FRACTION * is_visible.sum():
        return alpha, True
    levels = np.asarray(rgba.convert("L")) if palette_indices is None else palette_indices
    values = _separate_equal_levels(levels[is_labelled], codes[is_labelled])
    labels = np.zeros(alpha.shape, np.uint16)
    # 0 is the background, so a black label takes the value of white, or the next one.
    labels[is_labelled] = np.where(values == 0, 256 if 255 in values else 255, values)
    if (is_visible & ~is_labelled).any():
        nearest = ndimage.distance_transform_edt(~is_labelled, return_distances=False, return_indices=True)
        labels = np.where(is_visible, labels[tuple(nearest)], 0)
    return labels, len(colours) == 1


def move_background_to_zero(indices: Array) -> Array:
    """Swap palette index 0 with the index that fills the border. Colour quantisers order a palette arbitrarily."""
    border = np.concatenate([indices[0], indices[-1], indices[:, 0], indices[:, -1]])
    background = np.bincount(border).argmax()
    if not background or np.mean(border == background) < 0.9 or indices.min():
        return indices
    return np.where(indices == background, 0, np.where(indices == 0, background, indices)).astype(np.uint8)


def find_palette_labels(image: Any, labels: Array) -> dict[str, int]:
    """Return each non-zero value of `labels` by its colour in `image`, or nothing if two values share a colour."""
    values, first_indices = np.unique(labels, return_index=True)
    colours = np.asarray(image.convert("RGB")).reshape(-1, 3)[first_indices]
    by_colour = {
        f"#{colour.tobytes().hex()}": int(value) for colour, value in zip(colours, values, strict=True) if value
    }
    return by_colour if len(by_colour) == np.count_nonzero(values) else {}


def _pack_colours(image: Any) -> Array:
    red, green, blue = np.moveaxis(np.asarray(image.convert("RGB"), np.int32), -1, 0)
    return np.asarray(red << 16 | green << 8 | blue)


def _separate_equal_levels(levels: Array, codes: Array) -> Array:
    """Map each colour in `codes` to its value in `levels`, or to the next unused value if that is taken."""
    _, first_indices, inverse = np.unique(codes, return_index=True, return_inverse=True)
    values: list[int] = []
    for level in levels.ravel()[first_indices].tolist():
        while level in values:
            level += 1
        values.append(level)
    return np.array(values, np.uint16)[inverse].reshape(levels.shape)
