"""The rendered paths and figures of an SVG drawing, in CSS pixels with y down."""

import math
from io import BytesIO
from itertools import chain, count
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from shapelearn.formats.text_lines import read_utf8_text
from shapelearn.formats.validation import NoShapeError, translate_read_errors
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import Record, Records, Trace

_POINTS_PER_CURVE = 32
_TEMPLATE_TAGS = {"clipPath", "filter", "font", "marker", "mask", "pattern", "symbol"}
"""Elements whose content is rendered only where another element refers to it."""
_HREF_ATTRIBUTES = ("href", "{http://www.w3.org/1999/xlink}href")
_LABEL_ATTRIBUTE = "{http://www.inkscape.org/namespaces/inkscape}label"
_INVALID_ATTRIBUTE = "data-invalid-path"


def read_records(path: Path) -> Records:
    import svgelements

    with translate_read_errors("SVG"):
        root = _parse_xml(path)
        _mark_invalid_paths(root)
        _isolate_templates(root)
        # svgelements cannot apply a shear to an arc, so transforms are applied to the sampled points.
        drawing = svgelements.SVG.parse(BytesIO(ElementTree.tostring(root)), reify=False, on_error="raise")
        shapes = [
            element
            for element in drawing.elements()
            if isinstance(element, svgelements.Shape) and _is_visible(element.values)
        ]
        # A figure with no paint is a frame that the editor added, unless no figure has any.
        parts = _collect_traces([shape for shape in shapes if _is_painted(shape.values)]) or _collect_traces(shapes)
    if not parts:
        raise NoShapeError("it is a drawing with no paths in it")
    return Records([Record(parts=parts)])


def _parse_xml(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.parse(path).getroot()
    except ElementTree.ParseError:
        # If undeclared bytes are the cause, this raises the error that names them.
        read_utf8_text(path)
        raise


def _get_tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _mark_invalid_paths(root: ElementTree.Element) -> None:
    """Replace unparsable path data with a placeholder, so that the other curves keep their numbers and can be used."""
    import svgelements

    for element in root.iterfind(".//{*}path"):
        try:
            svgelements.Path(element.attrib.setdefault("d", ""))
        except ValueError, TypeError, AttributeError:
            element.attrib |= {"d": "M0,0 H1 V1", _INVALID_ATTRIBUTE: "true"}


def _isolate_templates(root: ElementTree.Element) -> None:
    """Wrap templates in `defs`, which svgelements does not render, and give each `use` of a symbol its viewport."""
    symbols = {f"#{symbol.get('id')}": symbol for symbol in root.iterfind(".//{*}symbol")}
    for parent in list(root.iter()):
        for index, child in enumerate(parent):
            symbol = next(
                (symbols[href] for name in _HREF_ATTRIBUTES if (href := child.get(name, "")) in symbols), None
            )
            if _get_tag(child) == "use" and symbol is not None and symbol.get("viewBox") and child.get("width"):
                child.set("transform", f"{child.get('transform', '')} {_compute_symbol_transform(child, symbol)}")
                child.attrib |= {"x": "0", "y": "0"}
            elif _get_tag(child) in _TEMPLATE_TAGS:
                parent[index] = ElementTree.Element("defs")
                parent[index].append(child)


def _compute_symbol_transform(use: ElementTree.Element, symbol: ElementTree.Element) -> str:
    from svgelements import DEFAULT_PPI, Length, Viewbox

    box = Viewbox(symbol.get("viewBox"))
    defaults = {"x": 0, "y": 0, "width": box.width, "height": box.height}
    viewport = [
        Length(use.get(name, size)).value(ppi=DEFAULT_PPI, relative_length=size) for name, size in defaults.items()
    ]
    return Viewbox.viewbox_transform(*viewport, box.x, box.y, box.width, box.height, symbol.get("preserveAspectRatio"))


def _is_visible(style: dict[str, Any]) -> bool:
    is_transparent = set(style.get("opacity", "1")) <= set("0.%")
    return style.get("visibility") not in ("hidden", "collapse") and not is_transparent


def _is_painted(style: dict[str, Any]) -> bool:
    return any(style.get(name) not in ("none", "transparent") for name in ("fill", "stroke"))


def _collect_traces(shapes: list[Any]) -> dict[str, Trace]:
    import svgelements

    parts: dict[str, Trace] = {}
    for shape in shapes:
        attributes, transform = shape.values["attributes"], shape.transform
        matrix = np.array([[transform.a, transform.b], [transform.c, transform.d], [transform.e, transform.f]], float)
        if _INVALID_ATTRIBUTE in attributes:
            matrix.fill(np.nan)
        subpaths = svgelements.Path(*shape.segments(transformed=False)).as_subpaths()
        traces = [trace for subpath in subpaths if len((trace := _sample_subpath(subpath, matrix)).points) > 2]
        names = (attributes.get(_LABEL_ATTRIBUTE), shape.id) if len(traces) == 1 else ()
        for trace in traces:
            numbers = map(str, count(len(parts) + 1))
            parts[next(name for name in chain(names, numbers) if name and name not in parts)] = trace
    return parts


def _sample_subpath(segments: Any, matrix: Array) -> Trace:
    """Sample `segments` as a polyline. `matrix` (3, 2) maps homogeneous row vectors to the viewport."""
    from svgelements import Arc, Close, Line, Move

    points: list[Any] = []
    for segment in segments:
        if not points and not isinstance(segment, Move):
            points.append((segment.start.x, segment.start.y))
        if isinstance(segment, Move | Line | Close):
            points.append((segment.end.x, segment.end.y))
        else:
            quadrant_count = (
                max(math.ceil(abs(segment.sweep) / (math.pi / 2) - 1e-9), 1) if isinstance(segment, Arc) else 1
            )
            points.extend(segment.npoint(np.linspace(0, 1, quadrant_count * _POINTS_PER_CURVE + 1)[1:]))
    is_closed = True if any(isinstance(segment, Close) for segment in segments) else None
    return Trace(np.array(points, float).reshape(-1, 2) @ matrix[:2] + matrix[2], is_closed)
