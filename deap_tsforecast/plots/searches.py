"""How searches went."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from deap import tools
from matplotlib.axes import Axes

from ..evolution.dynamics import dynamics
from ..evolution.halloffame import SizeFront, raw_error
from . import style
from .text import PLAIN, printable

Runs: TypeAlias = tools.Logbook | Sequence[tools.Logbook]


def _field(runs: Runs, field: str) -> pd.DataFrame:
    """One field by generation, with a column for each run."""
    logbooks = [runs] if isinstance(runs, tools.Logbook) else list(runs)
    if not all(isinstance(own, tools.Logbook) for own in logbooks):
        raise TypeError("expected a Logbook, or a list of them")
    if not logbooks or not all(logbooks):
        raise ValueError("there is no generation to plot")
    frames = [dynamics(own) for own in logbooks]
    for frame in frames:
        if field not in frame:
            raise ValueError(f"the logbook has no field {field!r}; it has {list(frame)}")
    table = pd.concat([frame[field] for frame in frames], axis=1, ignore_index=True)
    return table.astype(float).replace([np.inf, -np.inf], np.nan).sort_index()


def _draw(ax: Axes, table: pd.DataFrame, colour: str, label: str) -> Any:
    """The median of the runs, within their quartiles. A run that has ended keeps its last value."""
    low, middle, high = table.ffill().quantile([0.25, 0.5, 0.75], axis=1).to_numpy()
    if table.shape[1] > 1:
        ax.fill_between(table.index, low, high, color=colour, alpha=0.18, linewidth=0)
    marker = "o" if len(table) == 1 else None
    ax.set_xlabel("generation")
    style.whole_ticks(ax)
    ax.margins(x=0.01)
    return ax.plot(table.index, middle, color=colour, marker=marker, label=label)[0]


def _tame(ax: Axes, table: pd.DataFrame) -> None:
    """Use a logarithmic scale if the values span many powers of ten, as one wild formula causes."""
    values = table.stack().dropna()
    sizes = values[values != 0].abs()
    if sizes.max() > 1000 * (usual := sizes.quantile(0.25, "lower")):
        if (values > 0).all():
            ax.set_yscale("log")
        else:
            ax.set_yscale("symlog", linthresh=usual)
        ax.autoscale(axis="y")


def convergence(
    logbooks: Runs | Mapping[str, Runs], field: str = "best", *, ax: Axes | None = None
) -> Axes:
    """Draw a field of a logbook by generation.

    :param logbooks: A logbook; a list of them, for their median and quartiles; or a dict of
        either, to compare settings.
    :param field: The column of the logbook.
    :param ax: The axes to draw on; by default, those of a new figure.
    :returns: The axes.
    """
    named = logbooks if isinstance(logbooks, Mapping) else {"": logbooks}
    tables = {printable(name, 50): _field(runs, field) for name, runs in named.items()}
    ax = style.axes(ax)
    lines = [
        _draw(ax, table, style.COLOURS[at % len(style.COLOURS)], name)
        for at, (name, table) in enumerate(tables.items())
    ]
    for at, line in enumerate(lines):
        line.set_linestyle(("-", "--", ":")[at // len(style.COLOURS) % 3])
    _tame(ax, pd.concat(tables.values()))
    ax.set_ylabel("best fitness" if field == "best" else printable(field, 50), **PLAIN)
    ax.grid(axis="y", alpha=0.25)
    if isinstance(logbooks, Mapping):
        for text in ax.legend(lines, list(tables), fontsize="small", frameon=False).get_texts():
            text.set(**PLAIN)
    return ax


def selection_dynamics(logbooks: Runs, *, cumulative: bool = True, ax: Axes | None = None) -> Axes:
    """Draw the selection differential S, the response R and the heritability R/S.

    :param logbooks: A logbook of `eaElitist`, or a list of them.
    :param cumulative: Whether to draw running sums.
    :param ax: The axes to draw on; by default, those of a new figure.
    :returns: The axes.
    """
    prefix = "cumulative_" * cumulative
    differential, response = (
        _field(logbooks, prefix + own) for own in ("differential", "response")
    )
    ax = style.axes(ax)
    ax.axhline(0, color=style.GREY, linewidth=0.8)
    _draw(ax, differential, style.ORANGE, "selection differential S")
    _draw(ax, response, style.BLUE, "response R")
    _tame(ax, pd.concat([differential, response]))
    ax.set_ylabel("cumulative " * cumulative + "change in mean fitness")
    heritability = _field(logbooks, "heritability").ffill().iloc[-1].median()
    if np.isfinite(heritability):
        ax.set_title(f"realised heritability {heritability:.2g}", fontsize="medium")
    return style.finish(ax)


def error_against_size(
    individuals: Iterable[Any], *, baseline: float | None = None, ax: Axes | None = None
) -> Axes:
    """Draw scored individuals, and the front of those that no smaller one beats.

    :param individuals: A population or a hall of fame.
    :param baseline: The naive forecast's error, which is drawn as a line.
    :param ax: The axes to draw on; by default, those of a new figure.
    :returns: The axes.
    """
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
