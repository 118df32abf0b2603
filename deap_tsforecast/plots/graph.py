"""A Bayesian network as a graph."""

import math
from typing import Any, cast

from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from ..network.model import NetworkModel
from . import diagram, style
from .members import caption, heaviest
from .text import printable


def network_graph(source: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a Bayesian network. The target is orange, and so are the arcs that touch it.

    :param source: A `NetworkModel`; or an average or a `Forecaster`, for its heaviest network.
    :param ax: The axes to draw on; by default, those of a new figure.
    :returns: The axes.
    """
    member = heaviest(source, NetworkModel)
    variables = cast(NetworkModel, member.model).variables
    names = [printable(member.spelled(variable.label), 28) for variable in variables]
    widest = max(map(diagram.box_width, [*names, "10 states"]))
    # On an ellipse, no straight arc passes through a third node.
    tall = max(60.0, 17.0 * len(names)) if len(names) > 2 else 0.0
    wide = max(1.6 * tall, widest * (0.6 + len(names) / 5))
    ax, font = diagram.canvas(ax, 2 * wide + widest + 10, 2 * tall + 50, caption(member))
    places, boxes = [], []
    for at, (name, variable) in enumerate(zip(names, variables, strict=True)):
        angle, states = 2 * math.pi * at / len(names), len(variable.cuts) + 1
        x, y = wide * (1 + math.cos(angle)) + widest / 2 + 5, tall * (1 + math.sin(angle)) + 25
        label = f"{name}\n{states} state{'s' * (states > 1)}"
        places.append((x, y))
        boxes.append(
            diagram.box(ax, x, y, label, style.PALE_BLUE if at else style.PALE_ORANGE, font)
        )
    for child, variable in enumerate(variables):
        for parent in variable.parents:
            # Drawn after the boxes, whose outlines are only known then.
            arrow = FancyArrowPatch(
                places[parent], places[child], patchA=boxes[parent], patchB=boxes[child],
                arrowstyle="-|>", mutation_scale=1.5 * font, linewidth=1.2, zorder=4,
                color=style.GREY if parent and child else style.ORANGE,
            )  # fmt: skip
            arrow.set_in_layout(False)
            ax.add_patch(arrow)
    return ax
