"""What a fitted panel says about itself."""

from collections import Counter
from collections.abc import Hashable, Mapping
from textwrap import indent

import numpy as np
import pandas as pd

from .. import explaining
from ..display import SummaryText
from ..fitted import Fitted
from ..horizon import spread
from ..report import main_formula, members_text
from .shared import Group, Shared

_MOST_NAMED = 10
_MOST_MEASURED = 30  # series


def _shared_text(shared: Shared) -> str:
    if shared.effects:
        return str(shared.effects)
    return str(shared.model.models[int(np.argmax(shared.model.weights))])


def formula(series: Mapping[Hashable, Fitted], shared: Mapping[Group, Shared]) -> str:
    """What each group of series shares, under the group's name if there are several."""
    if len(series) == 1:
        return main_formula(*series.values())
    if not shared:
        raise ValueError("in mode 'per-series' nothing is shared; give a series' unique_id")
    texts = {group: _shared_text(own) for group, own in shared.items()}
    if len(texts) == 1:
        return next(iter(texts.values()))
    return "\n".join(f"For {group}:\n{indent(text, '  ')}" for group, text in texts.items())


def importance(series: Mapping[Hashable, Fitted]) -> pd.Series:
    """The mean importance over a sample of the series."""
    every = [*series.values()]
    each = [explaining.importance(every[at]) for at in spread(0, len(every) - 1, _MOST_MEASURED)]
    shares = pd.concat(each, axis=1).fillna(0).mean(axis=1).rename("importance")
    return shares.sort_index().sort_values(ascending=False, kind="stable")


def _group_lines(group: Group, shared: Shared, mode: str) -> list[str]:
    if shared.effects:
        lines = [f"Shared effects for {group}:", indent(str(shared.effects), "  ")]
    else:
        lines = [f"Shared members for {group}:", members_text(shared.model, shared.names)]
    if mode == "combined":
        lines.append(f"Each series' own search has weight {shared.own_share:g}.")
    if errors := shared.errors:
        listed = ", ".join(f"{name} {error:.3f}" for name, error in errors.items())
        lines.append(f"Held-out mean scaled error: {listed}.")
        if errors[shared.name] >= errors["naive"]:
            lines.append("The shared model does not beat the naive forecast.")
    return [*lines, *shared.notes]


def summary(
    series: Mapping[Hashable, Fitted],
    shared: Mapping[Group, Shared],
    mode: str,
    failures: Mapping[Hashable, str],
) -> str:
    """The shared formulas, their skill, and every series' notes."""
    lines = [f"{len(series):,} series, mode {mode!r}."]
    for group, own in shared.items():
        lines += _group_lines(group, own, mode)
    notes = Counter(note for fitted in series.values() for note in fitted.notes)
    lines += [f"{count:,} series: {note}" for note, count in notes.most_common()]
    odd = {key: named for key, fitted in series.items() if (named := fitted.series.notes())}
    lines += [f"Series {key!r}: {note}" for key in list(odd)[:_MOST_NAMED] for note in odd[key]]
    if len(odd) > _MOST_NAMED:
        lines.append(f"{len(odd) - _MOST_NAMED:,} more series have outliers or breaks.")
    lines += [f"Left out {key!r}: {why}" for key, why in failures.items()]
    return SummaryText("\n".join(lines))
