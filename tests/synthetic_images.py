"""Small images of one lobed object under known warps, for the tests of the sparse method."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

IMAGE_SIZE = 140, 110
_ANGLES = np.linspace(0, 2 * np.pi, 40, endpoint=False)
_DISCS = (((-0.35, 0.2), 0.2, 110), ((0.4, -0.15), 0.13, -70))


def _compute_radius(angles):
    return 1 + 0.22 * np.cos(3 * angles) + 0.13 * np.sin(2 * angles + 0.5) + 0.08 * np.cos(5 * angles + 1)


def render_lobed_object(bend, angle=0.0, size=IMAGE_SIZE, seed=0):
    """Return grey levels (rows, columns) and 40 landmarks on the outline. `bend` is from −1 to 1."""
    rotation, scale = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]), 0.29 * min(size)
    x, y = np.moveaxis(
        (np.stack(np.meshgrid(*map(np.arange, size)), axis=-1) - np.array(size) / 2) @ rotation.T / scale, -1, 0
    )
    y = y - 0.2 * bend * x**2
    values = 40 + 90.0 * (np.hypot(x, y) < _compute_radius(np.arctan2(y, x)))
    for (centre_x, centre_y), radius, contrast in _DISCS:
        values += contrast * (np.hypot(x - centre_x, y - centre_y) < radius)
    values = gaussian_filter(values, scale / 40) + np.random.default_rng(seed).normal(0, 2, values.shape)
    x, y = _compute_radius(_ANGLES) * np.cos(_ANGLES), _compute_radius(_ANGLES) * np.sin(_ANGLES)
    return values.clip(0, 255), np.c_[x, y + 0.2 * bend * x**2] * scale @ rotation + np.array(size) / 2


OCCLUSION_CORNERS = np.array([[88, 30], [125, 80]])
"""The corners of the rectangle that occludes part of the image "hidden"."""


def write_lobed_images(directory):
    """Write six images of the object, a blank one and one of noise. Return the true landmarks of the six."""
    directory.mkdir()
    true_landmarks = {}
    for seed, (name, bend, angle, size) in enumerate(
        [
            ("a.png", -1, 0.1, IMAGE_SIZE),
            ("b.jpg", -0.4, -0.2, IMAGE_SIZE),
            ("c.png", 0.1, 0, IMAGE_SIZE),
            ("deep.tif", 0.5, 0.3, (280, 220)),
            ("hidden.png", 0.3, 0, IMAGE_SIZE),
            ("turned.png", 1, 2.4, IMAGE_SIZE),
        ]
    ):
        values, true_landmarks[name.partition(".")[0]] = render_lobed_object(bend, angle, size, seed)
        if name == "hidden.png":
            values[slice(*OCCLUSION_CORNERS[:, 1]), slice(*OCCLUSION_CORNERS[:, 0])] = 0
        Image.fromarray((200 * values).astype(np.uint16) if name == "deep.tif" else values.astype(np.uint8)).save(
            directory / name
        )
    Image.new("L", IMAGE_SIZE, 90).save(directory / "blank.png")
    noise = gaussian_filter(np.random.default_rng(9).normal(size=IMAGE_SIZE[::-1]), 3)
    Image.fromarray((128 + 400 * noise).clip(0, 255).astype(np.uint8)).save(directory / "unrelated.png")
    return true_landmarks
