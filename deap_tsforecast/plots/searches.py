"""How searches went."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from deap import tools
from matplotlib.axes import Axes

from ..evolution.dynamics import dynamics
from ..experiments.results import Results
from ..experiments.single_run import KEYS
from . import style
from .panels import Names, by_series, chosen, refuse_names
from .text import PLAIN, printable

Runs: TypeAlias = tools.Logbook | Sequence[tools.Logbook]


def _logs(runs: Runs) -> pd.DataFrame:
    """Logbooks in the form of `Results.logs`, numbered in its `seed` column."""
    logbooks = [runs] if isinstance(runs, tools.Logbook) else list(runs)
    if not all(isinstance(own, tools.Logbook) for own in logbooks):
        raise TypeError("expected Results, a Logbook, or a list of them")
    if not logbooks or not all(logbooks):
        raise ValueError("there is no generation to plot")
    frames = [dynamics(own).rename(columns={"seed": "stats_seed"}) for own in logbooks]
    return pd.concat(frames, keys=range(len(frames)), names=["seed"]).reset_index()


def _field(logs: pd.DataFrame, field: str) -> pd.DataFrame:
    """One field by generation, with a column for each run."""
    fields = [own for own in logs if own not in (*KEYS, "gen")]
    if field not in fields:
        raise ValueError(f"the logbook has no field {field!r}; it has {fields}")
    if logs.empty:  # every run of a variant failed on this series
        return pd.DataFrame({0: []}, dtype=float)
    table = logs.pivot(index="gen", columns="seed", values=field)
    return table.astype(float).replace([np.inf, -np.inf], np.nan)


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


def convergence(
    logbooks: Results | Runs | Mapping[str, Runs],
    field: str = "best",
    *,
    series: Names = None,
    variant: Names = None,
    ax: Any = None,
) -> Any:
    """Draw a field of a logbook by generation. Several runs give their median and quartiles.

    :param logbooks: An experiment's `Results`, for a band for each variant; a logbook; a list of
        them; or a dict of either, to compare settings.
    :param field: The column of the logbook.
    :param series: The series of `Results` to draw, or a list; by default, all. Each gets a panel.
    :param variant: The variant of `Results` to draw, or a list; by default, all.
    :param ax: The axes to draw on, one for each series; by default, those of a new figure.
    :returns: The axes, in an array if there are several series.
    """
    if not isinstance(logbooks, Results):
        refuse_names(series=series, variant=variant)
        named = logbooks if isinstance(logbooks, Mapping) else {"": logbooks}
        tables = {name: _field(_logs(runs), field) for name, runs in named.items()}
        return _draw_bands(style.axes(ax), tables, field, legend=isinstance(logbooks, Mapping))
    variants = chosen("variant", variant, logbooks.logs)

    def draw(logs: pd.DataFrame, ax: Axes) -> None:
        tables = {name: _field(logs[logs["variant"] == name], field) for name in variants}
        _draw_bands(ax, tables, field, legend=True)

    return by_series(logbooks.logs, series, ax, draw)


def _draw_bands(ax: Axes, tables: Mapping[str, pd.DataFrame], field: str, legend: bool) -> Axes:
    names, lines = [printable(name, 50) for name in tables], []
    for at, (name, table) in enumerate(zip(names, tables.values(), strict=True)):
        lines.append(_draw(ax, table, style.colour(at), name))
        lines[-1].set_linestyle(("-", "--", ":")[at // len(style.COLOURS) % 3])
    style.fit_scale(ax, pd.concat(tables.values()))
    ax.set_ylabel("best fitness" if field == "best" else printable(field, 50), **PLAIN)
    ax.grid(axis="y", alpha=0.25)
    if legend:
        style.named_legend(ax, lines, names)
    return ax


def selection_dynamics(
    logbooks: Results | Runs,
    *,
    cumulative: bool = True,
    series: Names = None,
    variant: str | None = None,
    ax: Any = None,
) -> Any:
    """Draw the selection differential S, the response R and the heritability R/S.

    :param logbooks: A logbook of `eaElitist`, a list of them, or an experiment's `Results`.
    :param cumulative: Whether to draw running sums.
    :param series: The series of `Results` to draw, or a list; by default, all. Each gets a panel.
    :param variant: The one variant of `Results` to draw, if it has several.
    :param ax: The axes to draw on, one for each series; by default, those of a new figure.
    :returns: The axes, in an array if there are several series.
    """
    if not isinstance(logbooks, Results):
        refuse_names(series=series, variant=variant)
        return _draw_dynamics(_logs(logbooks), ax, cumulative)
    logs = logbooks.logs
    if len(variants := chosen("variant", variant, logs)) > 1:
        raise ValueError(f"choose one of {variants} with variant=")
    draw = partial(_draw_dynamics, cumulative=cumulative)
    return by_series(logs[logs["variant"] == variants[0]], series, ax, draw)


def _draw_dynamics(logs: pd.DataFrame, ax: Axes | None, cumulative: bool) -> Axes:
    prefix = "cumulative_" * cumulative
    differential, response = (_field(logs, prefix + own) for own in ("differential", "response"))
    ax = style.axes(ax)
    ax.axhline(0, color=style.GREY, linewidth=0.8)
    _draw(ax, differential, style.ORANGE, "selection differential S")
    _draw(ax, response, style.BLUE, "response R")
    style.fit_scale(ax, pd.concat([differential, response]))
    ax.set_ylabel("cumulative\n" * cumulative + "change in mean fitness")
    heritability = _field(logs, "heritability").ffill().iloc[-1].median()
    if np.isfinite(heritability):
        ax.set_title(f"realised heritability {heritability:.2g}", fontsize="medium")
    return style.finish(ax)
