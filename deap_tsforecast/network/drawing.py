"""A network's graph as SVG, for notebooks. It needs no plotting library, and shows at once."""

import math
from collections.abc import Sequence
from textwrap import wrap
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from .._core.arrays import Floats
from .variables import Variable

_INK, _GREY, _ORANGE = "#222222", "#8A8A8A", "#D55E00"
_TARGET_FILL, _INPUT_FILL = "#FBE3D0", "#D9EAF5"
_FONT, _LETTER, _LINE = 13, 7.9, 16  # a monospaced letter is 0.6 of the font's size
_BOX_HEIGHT, _MARGIN = 42, 12
_LONGEST_NAME = 32


def _add(parent: Element, tag: str, text: str = "", **attributes: object) -> Element:
    """Add an element. ElementTree escapes its text, in which control characters are spelled out."""
    spelled = {
        name.replace("_", "-"): f"{value:.1f}" if isinstance(value, float) else str(value)
        for name, value in attributes.items()
    }
    element = SubElement(parent, tag, spelled)
    element.text = "".join(own if own.isprintable() else ascii(own)[1:-1] for own in text)
    return element


def _shortened(name: str) -> str:
    """A long name with its middle left out, since the lag is at the end."""
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 11]}…{name[-10:]}"


def _arrow(svg: Element, tail: Floats, head: Floats, box: Floats, colour: str) -> None:
    """An arrow between the edges of two boxes, given their centres."""
    along = (head - tail) / np.hypot(*(head - tail))
    inside = along * (3 + (box / 2 / np.maximum(np.abs(along), 1e-9)).min())
    (x, y), tip, across = tail + inside, head - inside, 4 * along[::-1] * (1, -1)
    neck = tip - 10 * along
    corners = " ".join(f"{x:.1f},{y:.1f}" for x, y in (tip, neck + across, neck - across))
    _add(svg, "line", x1=x, y1=y, x2=neck[0], y2=neck[1], stroke=colour, stroke_width=1.5)
    _add(svg, "polygon", points=corners, fill=colour)


def to_svg(variables: Sequence[Variable], caption: str = "") -> str:
    """Draw the variables on an ellipse, the target at the right, with a caption below."""
    names, count = [_shortened(own.label) for own in variables], len(variables)
    box = np.array([_LETTER * max(map(len, [*names, "100 states"])) + 16, _BOX_HEIGHT])
    angles = 2 * math.pi * np.arange(count) / count
    radii = (box + 35) * max(0.65, count / 4.5)
    centres = radii * np.column_stack([np.cos(angles), np.sin(angles)])
    centres += box / 2 + _MARGIN - centres.min(axis=0)
    width, bottom = centres.max(axis=0) + box / 2 + _MARGIN
    lines = wrap(caption, int((width - 2 * _MARGIN) / _LETTER))
    size = {"width": f"{width:.0f}", "height": f"{bottom + _LINE * len(lines):.0f}"}
    svg = Element("svg", size, xmlns="http://www.w3.org/2000/svg", fill=_INK)
    svg.attrib |= {"font-family": "monospace", "font-size": str(_FONT)}
    _add(svg, "rect", width="100%", height="100%", fill="white")  # for dark themes
    for child, variable in enumerate(variables):
        for parent in variable.parents:
            _arrow(svg, centres[parent], centres[child], box, _GREY if parent * child else _ORANGE)
    for at, (variable, (x, y)) in enumerate(zip(variables, centres, strict=True)):
        node, states = _add(svg, "g", text_anchor="middle"), len(variable.cuts) + 1
        cuts = ", ".join(f"{cut:.4g}" for cut in variable.cuts) or "none"
        _add(node, "title", f"{variable.label}; cuts: {cuts}")
        _add(
            node, "rect", x=x - box[0] / 2, y=y - box[1] / 2, width=box[0], height=box[1], rx=8,
            fill=_INPUT_FILL if at else _TARGET_FILL, stroke=_GREY,
        )  # fmt: skip
        _add(node, "text", names[at], x=x, y=y - 3)
        _add(node, "text", f"{states} state{'s' * (states > 1)}", x=x, y=y + _LINE - 3)
    for at, line in enumerate(lines):
        _add(svg, "text", line, x=_MARGIN, y=bottom + _LINE * at + 8)
    return tostring(svg, "unicode")
