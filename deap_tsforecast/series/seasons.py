"""Finding the seasons of a series, from its times and its values."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .._core import checks
from .._core.arrays import Floats
from .alignment import arranged
from .features import MAX_LAG
from .rows import History

_EVIDENCE = 3.0  # standard errors, for a season that the times suggest
_EVIDENCE_UNAIDED = 5.0  # and for the best of all lengths
_LEAST_CYCLES = 2
_MOST_TESTED = 30  # series of a panel
_SHARE = 0.2  # of a panel's series that must show a season


def _correlations(values: Floats) -> Floats:
    """Autocorrelations at every lag. Far values are clipped, but a recurring spike still shows."""
    from scipy import fft  # slow to import

    spread = 5 * values.std()
    values = np.clip(values - values.mean(), -spread, spread)
    size = fft.next_fast_len(2 * len(values), real=True)
    sums = fft.irfft(np.abs(fft.rfft(values, size)) ** 2, size)[: len(values)]
    return sums / (sums[0] + 1e-300)


def _without(values: Floats, period: int, shorter: Iterable[int]) -> Floats:
    """The values less their level over `period` steps, and less the `shorter` seasons."""
    from scipy import ndimage  # slow to import

    rest = values - ndimage.uniform_filter1d(values, period, mode="reflect")
    for own in shorter:
        phases = np.arange(len(rest)) % own
        rest = rest - (np.bincount(phases, rest) / np.bincount(phases))[phases]
    return rest if rest.std() > 1e-9 * np.abs(values).max() else np.zeros(len(rest))


def _evidence(values: Floats, length: float, shorter: Iterable[int]) -> float:
    """How many standard errors above zero the autocorrelation is at whole numbers of cycles.

    It is the larger of those of the values and of their changes, which show a sharp season sooner.
    """
    if len(values) < _LEAST_CYCLES * length:
        return 0.0
    rest, found = _without(values, round(length), shorter), []
    lags = np.round(length * np.arange(1, min(8, len(values) // length - 1) + 1)).astype(int)
    for own in map(_correlations, (rest, np.diff(rest))):
        # Bartlett's error, over lags that are too short to hold much of the season itself.
        variance = 1 + 2 * np.square(own[1 : max(2, round(length) // 8)]).sum()
        found.append(own[lags].sum() / np.sqrt(variance * (1 - lags / len(rest)).sum() / len(rest)))
    return max(found)


def _bridged(values: Floats) -> Floats:
    """The values from the first known one to the last, with straight lines across gaps."""
    known = np.flatnonzero(np.isfinite(values))
    return np.interp(np.arange(known[0], known[-1] + 1), known, values[known])


def periods_shown(values: Floats, periods: Sequence[int]) -> tuple[int, ...]:
    """A panel's shortest season, and those of its longer ones that one of its series shows."""
    shown = list(periods[:1])
    for period in periods[1:]:
        if _evidence(_bridged(values), period, shown) > _EVIDENCE:
            shown.append(period)
    return tuple(shown)


def _likeliest(values: Floats, shorter: Sequence[int]) -> int | None:
    """The shortest lag at which the autocorrelation is about as high as at any of its peaks."""
    unit, most = max(shorter, default=1), min(len(values) // 3, MAX_LAG)
    if most < 2 * unit + 1:
        return None
    own = _correlations(_without(values, most, shorter))[: most + 1 : unit]
    rises = own - np.minimum.accumulate(own)
    peaks = 1 + np.flatnonzero((own[1:-1] > own[:-2]) & (own[1:-1] >= own[2:]))
    if not peaks.size:
        return None
    first = int(peaks[np.argmax(rises[peaks] >= 0.7 * rises[peaks].max())])
    # Noise moves a broad peak, but its multiples tell which length is right.
    near = range(max(2, first - first // 10), min(first + first // 10 + 1, len(own)))
    return unit * max(near, key=lambda lag: own[lag::lag][: max(1, len(own) // near[-1])].mean())


def seasons_of(history: History, lengths: Any = None) -> dict[str, float]:
    """`find_seasons`, for the series of a history."""
    timeline = history.epochs.timelines[history.epochs.which[0]]
    cycles = timeline.cycles() if timeline else {}
    if lengths is not None:
        given = (
            lengths if isinstance(lengths, Iterable) and not isinstance(lengths, str) else [lengths]
        )
        given = given.values() if isinstance(given, Mapping) else given
        steps = sorted({checks.number("a season's length", own, 1, 10**7) for own in given} - {1})
        names = {own: name for name, own in cycles.items()}
        return {names.get(own, f"season {own:g}"): own for own in steps}
    series = []
    for at in np.unique(np.linspace(0, len(history.starts) - 1, _MOST_TESTED).astype(int)):
        if np.isfinite(values := history.alone(at).values).any():
            series.append(_bridged(values))
    found: dict[str, float] = {}

    def test(name: str, length: float, least: float) -> bool:
        shorter = [round(own) for own in found.values()]
        if shown := np.mean([_evidence(own, length, shorter) > least for own in series]) >= _SHARE:
            found[name] = length
        return bool(shown)

    for name, length in cycles.items():
        test(name, length, _EVIDENCE)
    if not found:
        for _ in range(2):
            lag = _likeliest(max(series, key=len), [round(own) for own in found.values()])
            if lag is None or not test(f"season {lag}", float(lag), _EVIDENCE_UNAIDED):
                break
    return found


def find_seasons(y: Any, lengths: float | Iterable[float] | None = None) -> dict[str, float]:
    """Find the seasons of a series.

    Its times suggest a minute, an hour, a day, a week and a year. Each is kept if the series holds
    two such cycles and repeats over them, beyond what the shorter seasons explain. If none is kept,
    up to two seasons are sought in the values alone.

    :param y: An array, a list or a Series.
    :param lengths: The steps in each season, if you know them. They are then only named.
    :returns: The steps in each season by its name, from the shortest.

    >>> import deap_tsforecast as tsf
    >>> tsf.find_seasons(tsf.datasets.airline())
    {'year': 12.0}
    """
    history = arranged(y, None)[0]
    if not np.isfinite(history.values).any():
        raise ValueError("y has no values")
    return seasons_of(history, lengths)
