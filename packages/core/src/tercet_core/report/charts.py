"""Matplotlib drawings as inline SVG, in one style."""

import io
import threading
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#5d5d5d", "#a89b00")

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # a $ in a user's name stays a $
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a93a0",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8ebef",
    "legend.frameon": False,
}
_style_lock = threading.Lock()  # Matplotlib's settings are global


def chart(draw: Callable[["Axes"], object], label: str, size: tuple[float, float] = (5.6, 2.9)) -> Markup:
    """Let `draw` fill one set of axes. `label` describes the chart to screen readers."""
    import matplotlib
    from matplotlib.figure import Figure

    svg = io.StringIO()
    with _style_lock, matplotlib.rc_context(_STYLE | {"svg.hashsalt": label}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
        figure = Figure(figsize=size, layout="constrained")
        axes = figure.subplots()
        axes.set_prop_cycle(color=PALETTE)
        draw(axes)
        figure.savefig(
            svg, format="svg", dpi=170, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    _, drawing = svg.getvalue().split("<svg", 1)
    return Markup('<svg role="img" aria-label="{}"').format(label) + Markup(drawing)
