"""One panel for each series of an experiment."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._core import checks
from . import style
from .text import PLAIN, printable

MAX_PANELS = 24
Names = str | Sequence[str] | None


def chosen(what: str, wanted: Names, frame: pd.DataFrame) -> list[str]:
    """The names that were asked for in a column of an experiment's table; by default, all."""
    known = frame[what].unique().tolist()
    names = known if wanted is None else [wanted] if isinstance(wanted, str) else list(wanted)
    if not names:
        raise ValueError(f"{what} is an empty list")
    for name in names:
        checks.one_of(what, name, known)
    return names


def refuse_names(**names: Names) -> None:
    """Refuse a choice of series or variants where there are no `Results` to choose from."""
    for what, given in names.items():
        if given is not None:
            raise TypeError(f"{what}= chooses among Results, but this is not one")


def by_series(
    frame: pd.DataFrame, series: Names, ax: Any, draw: Callable[[pd.DataFrame, Axes], object]
) -> Any:
    """Draw each series' rows on axes of its own. Returns them: an array, unless there is one."""
    names = chosen("series", series, frame)
    if len(names) > MAX_PANELS:
        raise ValueError(
            f"{len(names):,} series are over the limit of {MAX_PANELS} panels; choose with series="
        )
    panels = _new_panels(len(names)) if ax is None else np.ravel(ax)
    if len(panels) != len(names):
        raise ValueError(
            f"ax must hold axes for each of the {len(names)} series, not {len(panels)}; "
            "or choose with series="
        )
    for name, own in zip(names, panels, strict=True):
        draw(frame[frame["series"] == name], style.axes(own))
        if frame["series"].nunique() > 1:
            title = "\n".join(filter(None, (printable(name, 32), own.get_title())))
            own.set_title(title, fontsize="medium", **PLAIN)
    if len(panels) == 1:
        return panels[0]
    if ax is None:
        _share_legend(panels)
    return panels


def _new_panels(count: int) -> Any:
    if count == 1:
        return [style.axes(None)]
    columns = 2 if count in (2, 4) else 3 if count <= 9 else 4
    rows = math.ceil(count / columns)
    figure = style.figure((max(8, 3.2 * columns), 2.5 * rows + 0.6))
    return np.array([figure.add_subplot(rows, columns, at + 1) for at in range(count)])


def _share_legend(panels: Any) -> None:
    """Replace the panels' legends by one above them all."""
    entries: dict[str, Any] = {}
    for legend in filter(None, (own.get_legend() for own in panels)):
        labels = (text.get_text() for text in legend.get_texts())
        entries |= zip(labels, legend.legend_handles, strict=True)
        legend.remove()
    if entries:
        columns = math.ceil(len(entries) / math.ceil(len(entries) / 4))  # full rows of up to four
        shared = panels[0].figure.legend(
            entries.values(), entries, loc="outside upper center", ncols=columns, frameon=False
        )
        style.keep_plain(shared)
