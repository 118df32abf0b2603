"""The critical-difference diagram."""

from matplotlib.axes import Axes

from ..experiments.friedman import FriedmanTest
from ..experiments.results import Results
from . import style
from .text import PLAIN, printable

_BAR = 0.45  # the gap between two groups' bars, where that between two names is 1


def critical_difference(source: Results | FriedmanTest, *, ax: Axes | None = None) -> Axes:
    """Draw each variant at its mean rank, and join those that cannot be told apart (Demšar 2006).

    :param source: The `Results` of several series, or what their `friedman` returned.
    :param ax: The axes to draw on; by default, those of a new figure.
    :returns: The axes.
    """
    test = source.friedman() if isinstance(source, Results) else source
    if not isinstance(test, FriedmanTest):
        raise TypeError("expected Results, or the test that Results.friedman returns")
    ranks, groups = test.mean_ranks, [own for own in test.groups if len(own) > 1]
    count, on_left = len(ranks), (len(ranks) + 1) // 2
    first_name = _BAR * len(groups) + 0.8
    depth = first_name + on_left - 0.5
    ax = style.axes(ax, (8, 1.3 + 0.3 * depth))
    margin = 0.04 * (count - 1)
    for at, (name, rank) in enumerate(ranks.items()):
        left = at < on_left
        x = 1 - margin if left else count + margin
        y = first_name + (at if left else count - 1 - at)
        ax.plot([rank, rank, x], [0, y, y], color=style.GREY, linewidth=1, clip_on=False)
        ax.annotate(
            f"{printable(name, 32)} ({rank:.2f})", (x, y), (-4 if left else 4, 0),
            textcoords="offset points", ha="right" if left else "left", va="center",
            color=style.INK, annotation_clip=False, **PLAIN,
        )  # fmt: skip
    for at, group in enumerate(groups, start=1):
        ax.plot(
            [ranks[group[0]], ranks[group[-1]]], [_BAR * at] * 2, color=style.BLUE, linewidth=4,
            marker="o", markersize=3, solid_capstyle="round", label="group",
        )  # fmt: skip
    # With few series the critical difference is longer than the scale.
    end = 1 + test.critical_difference
    ax.plot([1, end], [-1.6] * 2, "|-", color=style.INK, linewidth=1, label="critical difference")
    ax.text(1, -1.85, f"critical difference {test.critical_difference:.2f}", size="small")
    ax.set(xlim=(1 - margin, max(count, end) + margin), ylim=(depth, -2.5), yticks=[])
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set(visible=True, position=("data", 0), bounds=(1, count))
    ax.xaxis.tick_top()
    ax.set_xticks(range(1, count + 1, 1 + count // 21))
    verdict = f"Friedman p = {test.p:.2g}; a bar joins those not told apart at {test.alpha:g}"
    ax.set_xlabel(f"mean rank on {len(test.ranks):,} series\n{verdict}", size="small")
    return ax
