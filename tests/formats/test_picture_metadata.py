"""Image readers apply orientation, pixel aspect ratio and transparency."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from input_files import catch_question, load_inputs
from shapelearn import ShapelearnError
from shapelearn.formats.registry import read_file, read_photograph

ROWS, COLUMNS = np.indices((60, 100))
DISC = (ROWS - 30) ** 2 + (COLUMNS - 25) ** 2 < 15**2
BAR = (abs(ROWS - 30) < 6) & (abs(COLUMNS - 65) < 30) & ~DISC


def draw_labels(background, disc_colour, bar_colour):
    pixels = np.full((*DISC.shape, 4), background, np.uint8)
    pixels[DISC], pixels[BAR] = disc_colour, bar_colour
    return Image.fromarray(pixels)


def get_width(path, **options):
    return np.ptp(load_inputs(path, **options).subjects[0].shape.points[:, 0])


@pytest.mark.parametrize("suffix", [".png", ".tif", ".jpg"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(tmp_path, suffix, orientation):
    image = Image.fromarray(np.kron(np.arange(6).reshape(2, 3) * 40, np.ones((8, 8))).astype(np.uint8))
    exif = image.getexif()
    exif[274] = orientation
    image.save(path := tmp_path / f"a{suffix}", exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(image), float)
    for read_image in read_file, read_photograph:
        np.testing.assert_allclose(read_image(path).pixels, expected, atol=1)


@pytest.mark.parametrize(
    ("background", "disc_colour", "bar_colour", "labels"),
    [
        ((0, 0, 0, 0), (255, 0, 0, 255), (0, 0, 255, 255), (76, 29)),
        ((255, 255, 255, 0), (0, 0, 0, 255), (0, 0, 255, 255), (255, 29)),
        ((0, 0, 0, 0), (255, 0, 0, 100), (0, 0, 255, 100), (76, 29)),
        ((255, 255, 255, 255), (255, 0, 0, 255), (0, 0, 255, 255), (76, 29)),
        ((0, 0, 0, 255), (255, 0, 0, 255), (0, 130, 0, 255), (77, 76)),
    ],
)
def test_colours_are_labels_on_any_background(tmp_path, background, disc_colour, bar_colour, labels):
    draw_labels(background, disc_colour, bar_colour).save(tmp_path / "a.png")
    assert [choice.value for choice in catch_question(tmp_path).choices[:2]] == [(label,) for label in sorted(labels)]
    assert [get_width(tmp_path, labels=(label,)) for label in labels] == pytest.approx([29, 56], abs=2)


def test_antialiased_edges_on_transparency_are_not_labels(tmp_path):
    image = draw_labels((0, 0, 0, 0), (255, 0, 0, 255), (0, 0, 255, 255))
    image.resize((200, 120), Image.Resampling.BILINEAR).save(tmp_path / "two.png")
    assert [choice.value for choice in catch_question(tmp_path / "two.png").choices] == [(29,), (76,), (29, 76)]
    image = draw_labels((0, 0, 0, 0), (255, 0, 0, 255), (0, 0, 0, 0))
    image.resize((200, 120), Image.Resampling.BILINEAR).save(tmp_path / "one.png")
    for labels in None, (76,):
        assert get_width(tmp_path / "one.png", labels=labels) == pytest.approx(58, abs=2)


def test_transparent_palette_entry_is_background(tmp_path):
    image = Image.fromarray(np.select([DISC, BAR], [1, 2], 3).astype(np.uint8))
    image.putpalette([0, 0, 0, 255, 0, 0, 0, 0, 255, 9, 9, 9])
    image.save(tmp_path / "a.png", transparency=3)
    assert [choice.value for choice in catch_question(tmp_path).choices] == [(1,), (2,), (1, 2)]


def test_print_resolution_gives_the_aspect_ratio_only(tmp_path):
    Image.fromarray(DISC).save(tmp_path / "a.png", dpi=(300, 150))
    Image.fromarray(DISC).save(tmp_path / "b.png", dpi=(600, 600))
    cohort = load_inputs(tmp_path)
    extents = [np.ptp(subject.shape.points, axis=0) for subject in cohort.subjects]
    np.testing.assert_allclose(extents, [[29.5, 59], [29.5, 29.5]], rtol=0.03)
    assert any("300, 600 dots per inch" in note for note in cohort.notes)


@pytest.mark.parametrize("side", [10_000, 20_000])
def test_oversized_image_is_rejected_from_its_header(tmp_path, side):
    Image.fromarray(DISC).save(path := tmp_path / "a.png")
    contents = path.read_bytes()
    chunk = b"IHDR" + struct.pack(">II", side, side) + contents[24:29]
    path.write_bytes(contents[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + contents[33:])
    with pytest.raises(ShapelearnError, match=r"a\.png: its size.* is over the limit of 80,000,000 pixels"):
        load_inputs(tmp_path)


def test_palette_labels_are_matched_by_colour(tmp_path):
    colours = np.array([[0, 0, 0], [255, 0, 0], [0, 0, 255]])
    for name, indices in {"a": [0, 1, 2], "b": [0, 1, 2], "c": [0, 1, 2], "d": [0, 2, 1], "e": [2, 0, 1]}.items():
        image = Image.fromarray(np.select([DISC, BAR], indices[1:], indices[0]).astype(np.uint8))
        image.putpalette(colours[np.argsort(indices)].ravel().tolist())
        image.save(tmp_path / f"{name}.png")
    widths = [np.ptp(subject.shape.points[:, 0]) for subject in load_inputs(tmp_path, labels=(1,)).subjects]
    assert widths == pytest.approx([29] * 5, abs=2)


def test_largest_component_keeps_one_side_of_a_pair(tmp_path):
    for name, radii in {"a": (16, 14), "b": (17, 14), "c": (14, 16)}.items():
        discs = [np.hypot(ROWS - 30, COLUMNS - x) < radius for x, radius in zip((25, 75), radii, strict=True)]
        Image.fromarray(discs[0] | discs[1]).save(tmp_path / f"{name}.png", dpi=(300, 150))
    centres = [subject.shape.points.mean(axis=0) for subject in load_inputs(tmp_path, component="largest").subjects]
    np.testing.assert_allclose(centres, [[25, 60]] * 3, atol=1)
