"""How the runs of an experiment ended."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..experiments.results import Results
from . import style
from .panels import Names, by_series, chosen
from .text import PLAIN, printable


def box_plot(
    results: Results, column: str | None = None, *, series: Names = None, ax: Any = None
) -> Any:
    """Draw each variant's runs as points on a box of their quartiles.

    :param results: What `run_experiment` returned.
    :param column: The column of `results.runs`, as in `summary`. The test error is drawn with a
        line at the naive forecast's.
    :param series: The series to draw, or a list of them; by default, all. Each gets a panel.
    :param ax: The axes to draw on, one for each series; by default, those of a new figure.
    :returns: The axes, in an array if there are several series.
    """
    if not isinstance(results, Results):
        raise TypeError("expected the Results that run_experiment returns")
    column, variants = results.column(column), chosen("variant", None, results.runs)

    def draw(runs: pd.DataFrame, ax: Axes) -> None:
        labels, drawn = [], [draw_naive(ax.axvline, runs, column)]
        for at, variant in enumerate(variants):
            values = runs.loc[runs["variant"] == variant, column].dropna().to_numpy(float)
            finite, colour = values[np.isfinite(values)], style.colour(at)
            ax.boxplot(
                finite, positions=[at], widths=0.6, orientation="horizontal", showfliers=False,
                medianprops={"color": colour, "linewidth": 2}, manage_ticks=False,
            )  # fmt: skip
            heights = at + np.linspace(-0.2, 0.2, len(finite) + 2)[1:-1]
            ax.scatter(finite, heights, 14, colour, alpha=0.6, linewidths=0, zorder=3)
            lost = len(values) - len(finite)
            labels.append(printable(variant, 32) + f"\n({lost} infinite)" * bool(lost))
            drawn.append(finite)
        ax.set_yticks(range(len(variants)), labels, **PLAIN)
        ax.set_ylim(len(variants) - 0.4, -0.6)
        ax.set_xlabel(printable(column, 50).replace("_", " "), **PLAIN)
        style.fit_scale(ax, np.concatenate(drawn), "x")
        if len(drawn[0]):
            ax.legend(fontsize="small", frameon=False)

    return by_series(results.runs, series, ax, draw)


def draw_naive(line: Any, runs: pd.DataFrame, column: str) -> Any:
    """Mark the naive forecast's test error, and return it; nothing if the runs have no one such."""
    naive = runs["naive_error"].dropna().unique() if column == "test_error" else []
    if len(naive) != 1:  # variants with different metrics have different ones
        return np.empty(0)
    line(naive[0], color=style.INK, linestyle="--", linewidth=1, label="naive")
    return naive
