"""A picture of a forecast's parts, in text."""

import numpy as np
import pandas as pd

from ..plots.text import printable

_BARS = np.array([*"▁▂▃▄▅▆▇█"])
_WIDTH = 48


def _bars(values: pd.Series) -> str:
    means = np.array([own.mean() for own in np.array_split(values.to_numpy(), _WIDTH) if own.size])
    span = np.ptp(means)
    heights = (means - means.min()) / span if span > 1e-9 * np.abs(means).max() else 0 * means
    return "".join(_BARS[(heights * (len(_BARS) - 1)).round().astype(int)])


def drawn(parts: pd.DataFrame) -> str:
    """A line for each part and for their sum: its least and greatest value, and its shape."""
    rows = [(printable(name, 24), own) for name, own in parts.items()]
    rows.append(("= forecast", parts.sum(axis=1)))
    width = max(len(name) for name, _ in rows)
    lines = [
        f"  {name:{width}}  {own.min():10.4g} to {own.max():<10.4g}  {_bars(own)}"
        for name, own in rows
    ]
    return "\n".join(["The parts of the forecast, each on its own scale:", *lines])
