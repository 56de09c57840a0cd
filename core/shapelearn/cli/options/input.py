"""The options that say how to read input, for every command that reads it."""

from typing import Annotated, Any

from typer import Option

from shapelearn.cli.options.common import add_options
from shapelearn.errors import ShapelearnError

_OPTIONS = {
    "labels": Annotated[str | None, Option("--label", metavar="L[,L...]", help="The label, or a union of labels.")],
    "pattern": Annotated[str | None, Option(metavar="GLOB", help="Pick files, in subdirectories too.")],
    "component": Annotated[
        str | None, Option(help="Of several large pieces: largest, left, right, both, any or skip.")
    ],
    "slice_spacing": Annotated[float | None, Option(help="The distance between slice files of x and y.")],
    "slice_files": Annotated[bool | None, Option(help="Whether a directory of contours is one subject.")],
    "structures": Annotated[
        list[str] | None,
        Option("--structure", "--curve", metavar="NAME", help="The structure or curve. Repeat it for other names."),
    ],
    "id_column": Annotated[str | None, Option(help="The column that identifies each shape in a table.")],
    "layout": Annotated[str | None, Option(help="Whether a wide table has its shapes in rows or columns.")],
    "pixel_size": Annotated[float | None, Option(help="The length of a pixel, where the files give none.")],
    "scale_table": Annotated[str | None, Option(metavar="TABLE", help="A table of names and scales.")],
    "scale_column": Annotated[str | None, Option(help="Its column of scales.")],
    "unscaled": Annotated[str | None, Option(help="Where only some shapes have a scale: skip or keep the rest.")],
    "image_aspect": Annotated[float | None, Option(help="Width over height, for .asf files without images.")],
    "seal_holes": Annotated[bool | None, Option(help="Close large holes and boundaries, to make spheres.")],
    "domain": Annotated[str | None, Option(help="sphere, disc, cylinder or torus. Default: that of most surfaces.")],
    "odd_topology": Annotated[
        str | None, Option(help="Surfaces of another topology: exclude (default), repair, keep, template or sparse.")
    ],
    "as_parts": Annotated[
        bool | None, Option("--parts", help="Each label, structure or directory is a part of its own.")
    ],
    "parts": Annotated[
        list[str] | None,
        Option("--part", metavar="[NAME=]WHAT", help="A part: labels, a directory, files or a structure. Repeat it."),
    ],
    "missing_parts": Annotated[str | None, Option(help="Where a subject lacks a part: skip it, or drop the part.")],
    "align_slices": Annotated[bool | None, Option(help="Align shifted slices. Default: only warn.")],
    "keep_faulty": Annotated[bool | None, Option(help="Model plainly faulty shapes too. Default: exclude them.")],
    "corresponded": Annotated[bool | None, Option(help="The points already correspond, in their order.")],
    "unsegmented": Annotated[
        bool | None, Option(help="Treat the input as grey-level images or point sets. Default: inferred.")
    ],
}


def _convert_options(values: dict[str, Any]) -> dict[str, Any]:
    if "labels" in values:
        values["labels"] = _parse_labels(values["labels"])
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items() if value != []}


def _parse_labels(text: str) -> tuple[int, ...]:
    try:
        return tuple(map(int, text.split(",")))
    except ValueError:
        raise ShapelearnError(f"--label takes integers, such as 1 or 1,2, not {text!r}.") from None


add_input_options = add_options("input_options", _OPTIONS, _convert_options)
"""The parameter `input_options` gets fields of `InputOptions`."""
