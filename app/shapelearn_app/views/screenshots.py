"""Export of views as images and animations."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image
from PySide6.QtCore import QRect, QSize
from PySide6.QtGui import QImage
from PySide6.QtSvg import QSvgGenerator

from shapelearn import ShapelearnError, Study, write_files

MIN_IMAGE_PIXELS, MAX_IMAGE_PIXELS = 240, 6000
_FRAME_MILLISECONDS = 60


def compute_magnification(size: QSize) -> float:
    """Return the scale factor for text and lines that makes an image of `size` look like the screen."""
    return max(min(size.width() / 800, size.height() / 500), 1.0)


def write_screenshot(view: Any, path: Path, size: QSize, study: Study | None = None) -> None:
    """Write any `view` as PNG, or a plot as SVG. An input file of `study` is never overwritten."""
    write_files({path.name: partial(_render_view, view, size)}, path.parent, True, study)


def _render_view(view: Any, size: QSize, path: Path) -> None:
    if path.suffix.lower() == ".svg":
        svg_generator = QSvgGenerator()
        svg_generator.setFileName(str(path))
        svg_generator.setSize(size)
        svg_generator.setViewBox(QRect(0, 0, size.width(), size.height()))
        svg_generator.setResolution(view.logicalDpiX())
        svg_generator.setTitle(view.accessibleName())
        svg_generator.setDescription("")
        view.render_to_device(svg_generator, size)
    elif not view.render_image(size).save(str(path)):
        raise ShapelearnError(f"Cannot write {path}.")


def write_gif(frames: Sequence[QImage], path: Path, study: Study | None = None) -> None:
    images = []
    for frame in frames:
        rgb_frame = frame.convertToFormat(QImage.Format.Format_RGBX8888)
        images.append(
            Image.frombytes("RGBX", (rgb_frame.width(), rgb_frame.height()), bytes(rgb_frame.constBits())).convert(
                "RGB"
            )
        )
    save_animation = partial(
        images[0].save, format="GIF", save_all=True, append_images=images[1:], duration=_FRAME_MILLISECONDS, loop=0
    )
    write_files({path.name: save_animation}, path.parent, True, study)
