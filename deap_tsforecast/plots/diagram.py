"""Labelled boxes on a blank canvas."""

import textwrap
from typing import Any

from matplotlib.axes import Axes

from . import style
from .text import PLAIN, printable

FONT = 10.0
_LARGEST = (24.0, 16.0)


def canvas(ax: Axes | None, width: float, height: float, caption: str) -> tuple[Axes, float]:
    """Blank axes of this size in points, and the font size that fits them as `FONT` would."""
    inches = min(_LARGEST[0], max(4, width / 72 + 0.3)), min(_LARGEST[1], height / 72 + 0.7)
    ax = style.axes(ax, inches)
    ax.set(xlim=(0, width), ylim=(0, height), xticks=[], yticks=[], frame_on=False)
    room = [pixels * 72 / ax.figure.dpi for pixels in ax.bbox.size]
    lines = textwrap.wrap(printable(caption, 400), max(30, int(room[0] / 4.5)))
    ax.set_xlabel("\n".join(lines), fontsize=8.5, color=style.INK, **PLAIN)
    return ax, FONT * min(1.0, 1.2 * room[0] / width, 1.4 * room[1] / height)


def box_width(label: str) -> float:
    """About how many points a box takes at `FONT`, with a gap."""
    return FONT * (0.62 * len(label) + 1.7)


def box(ax: Axes, x: float, y: float, label: str, fill: str, font: float) -> Any:
    """Draw a box, and return its outline."""
    outline = {"boxstyle": "round,pad=0.35", "fc": fill, "ec": style.GREY, "lw": 0.6}
    text = ax.text(
        x, y, label, ha="center", va="center", size=font, color=style.INK, bbox=outline, **PLAIN
    )
    text.set_in_layout(False)
    return text.get_bbox_patch()
