"""The colours and axes that all plots share."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from .text import PLAIN

# Okabe and Ito's colours, which survive colour blindness.
BLUE, ORANGE, GREEN = "#0072B2", "#D55E00", "#009E73"
COLOURS = (BLUE, ORANGE, GREEN, "#CC79A7", "#E69F00", "#56B4E9")
INK, GREY = "#222222", "#8A8A8A"
PALE_BLUE, PALE_ORANGE, PALE_GREY = "#D9EAF5", "#FBE3D0", "#F1F1F1"


def colour(at: int) -> str:
    """The colour of the `at`th of several things."""
    return COLOURS[at % len(COLOURS)]


def figure(size: tuple[float, float]) -> Figure:
    """A new pyplot figure."""
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained")


def axes(ax: Axes | None, size: tuple[float, float] = (8, 4)) -> Axes:
    """`ax`, or the axes of a new figure."""
    if ax is None:
        ax = figure(size).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def finish(ax: Axes, columns: int = 1) -> Axes:
    """Add a light grid and the legend."""
    ax.grid(axis="y", alpha=0.25)
    ax.legend(loc="best", fontsize="small", ncols=columns, framealpha=0.8, edgecolor="none")
    return ax


def whole_ticks(ax: Axes) -> None:
    """Mark the x axis at round whole numbers."""
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def keep_plain(legend: Legend) -> None:
    """Keep a legend's names from being read as mathematics."""
    for text in legend.get_texts():
        text.set(**PLAIN)


def named_legend(ax: Axes, marks: Sequence[Any], names: Sequence[str]) -> None:
    """Add a legend of a user's names."""
    keep_plain(ax.legend(marks, names, fontsize="small", frameon=False))


def fit_scale(ax: Axes, drawn: ArrayLike, axis: Literal["x", "y"] = "y") -> None:
    """Use a logarithmic scale if the values span many powers of ten, as one wild formula causes."""
    values = np.asarray(drawn, float)
    values = values[np.isfinite(values)]
    sizes = np.abs(values[values != 0])
    if sizes.size and sizes.max() > 1000 * (usual := np.quantile(sizes, 0.25, method="lower")):
        set_scale = ax.set_xscale if axis == "x" else ax.set_yscale
        if (values > 0).all():
            set_scale("log")
        else:
            set_scale("symlog", linthresh=usual)
        ax.autoscale(axis=axis)
