"""The colours and axes that all plots share."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colours, which survive colour blindness.
BLUE, ORANGE, GREEN = "#0072B2", "#D55E00", "#009E73"
COLOURS = (BLUE, ORANGE, GREEN, "#CC79A7", "#E69F00", "#56B4E9")
INK, GREY = "#222222", "#8A8A8A"
PALE_BLUE, PALE_ORANGE, PALE_GREY = "#D9EAF5", "#FBE3D0", "#F1F1F1"


def axes(ax: Axes | None, size: tuple[float, float] = (8, 4)) -> Axes:
    """`ax`, or the axes of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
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
