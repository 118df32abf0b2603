"""Error against size."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..evolution.halloffame import SizeFront, raw_error
from ..experiments.results import Results
from . import style
from .panels import Names, by_series, chosen, refuse_names
from .runs import draw_naive
from .text import printable


def error_against_size(
    individuals: Results | Iterable[Any],
    *,
    baseline: float | None = None,
    series: Names = None,
    ax: Any = None,
) -> Any:
    """Draw scored individuals, and the front of those that no smaller one beats.

    :param individuals: A population or a hall of fame. An experiment's `Results` gives instead the
        best of each run by variant, with its test error and the naive forecast's.
    :param baseline: The naive forecast's error, which is drawn as a line.
    :param series: The series of `Results` to draw, or a list; by default, all. Each gets a panel.
    :param ax: The axes to draw on, one for each series; by default, those of a new figure.
    :returns: The axes, in an array if there are several series.
    """
    if isinstance(individuals, Results):
        if baseline is not None:
            raise TypeError("Results have their own baseline, in the column naive_error")
        return _best_of_each_run(individuals, series, ax)
    refuse_names(series=series)
    everyone, front = list(individuals), SizeFront()
    front.update(everyone)
    if not len(front):
        raise ValueError("no individual has a finite error; evaluate them first")
    ax = style.axes(ax)
    sizes, errors = _points(front)
    all_sizes, all_errors = _points(own for own in everyone if own.fitness.valid)
    # A few wild errors would flatten the front.
    near = all_errors <= max(errors.max() + np.ptp(errors) / 2, 2 * errors.min(), baseline or 0)
    if len(everyone) > len(front):
        hidden = f" ({(~near).sum():,} more above)" * (not near.all())
        ax.scatter(
            all_sizes[near], all_errors[near], 12, style.GREY, alpha=0.5, linewidths=0,
            label=f"individuals{hidden}",
        )  # fmt: skip
    ax.step(sizes, errors, "o-", where="pre", color=style.BLUE, markersize=5, label="front")
    if baseline is not None:
        ax.axhline(baseline, color=style.ORANGE, linestyle="--", linewidth=1, label="naive")
    ax.set(xlabel="size in nodes", ylabel="error")
    style.whole_ticks(ax)
    return style.finish(ax)


def _points(individuals: Iterable[Any]) -> Any:
    return np.array([(len(own), raw_error(own)) for own in individuals]).T


def _best_of_each_run(results: Results, series: Names, ax: Any) -> Any:
    column, variants = results.column(), chosen("variant", None, results.runs)

    def draw(runs: pd.DataFrame, ax: Axes) -> None:
        marks: list[Any] = []
        labels = [printable(variant, 50) for variant in variants]
        for at, variant in enumerate(variants):
            own = runs[runs["variant"] == variant]
            marker = "os^"[at // len(style.COLOURS) % 3]
            marks.append(
                ax.scatter(own["size"], own[column], 22, style.colour(at), marker=marker, alpha=0.7)
            )
        if len(naive := draw_naive(ax.axhline, runs, column)):
            marks, labels = [*marks, ax.lines[-1]], [*labels, "naive"]
        lost = int(np.isinf(runs[column]).sum())
        ax.set(
            xlabel="size in nodes",
            ylabel=column.replace("_", " ") + f" ({lost} infinite)" * bool(lost),
        )
        style.whole_ticks(ax)
        style.fit_scale(ax, np.append(runs[column], naive))
        style.named_legend(ax, marks, labels)

    return by_series(results.runs, series, ax, draw)
