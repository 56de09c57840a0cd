"""The style that all figures share, and their encoding as data URLs."""

import base64
import io
from collections.abc import Callable

import matplotlib
from matplotlib.figure import Figure

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
"""Okabe and Ito's palette, which is distinguishable with colour blindness."""
FIGURE_WIDTH = 9.6
_STYLE = {
    # A user's $ must not start a formula.
    "text.parse_math": False,
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "savefig.dpi": 170,
    "svg.hashsalt": "shapelearn",
}


def get_colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def render_svg_url(draw: Callable[[], Figure]) -> str:
    """Call `draw` under the report's style, and return its figure as an SVG data URL. Only surfaces are rasterised."""
    buffer = io.BytesIO()
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type, unused-ignore]
        draw().savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return encode_data_url("image/svg+xml", buffer.getvalue())


def encode_data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def create_figure(height: float) -> Figure:
    return Figure((FIGURE_WIDTH, height), layout="constrained")
