"""Self-tuning smoothing: what one window of a series says about its level, trend and season.

Every result depends on the window alone, so it is an honest forecast at any origin. Sums are not
reordered here: freshly compiled and cached code would then differ in the last bit.
"""

import math

import numpy as np

from .._core.arrays import Floats, Ints
from .._core.compiling import compiled, inner

# In the series' units; all but the first two are distances from the level or from its forecast.
AMOUNTS = (
    "scale", "level", "season", "damped", "drift", "repeat", "fast_season", "slow_season",
    "lag1", "lag2", "last", "before", "cycle1", "cycle2", "cycle3", "cycle5", "mean", "high", "low",
)  # fmt: skip
RATIOS = ("step", "noise", "rough", "rising", "youth", "alpha")
PARTS = AMOUNTS + RATIOS
_COUNT = len(PARTS)

# One column a smoother: its level gain, its trend gain and its damping.
_FLAT = np.array(
    [(a, 0, 0) for a in (0.02, 0.06, 0.12, 0.2, 0.3, 0.4, 0.55, 0.7, 0.85, 1)]
).T.copy()
_TRENDED = np.array(
    [
        (alpha, alpha * beta, phi)
        for alpha in (0.05, 0.15, 0.3, 0.5, 0.75, 1)
        for beta in (0.02, 0.1, 0.3)
        for phi in (0.85, 0.95, 1)
    ]
).T.copy()


@inner
def _mean(x: Floats, start: int, stop: int) -> float:
    total, part = 0.0, x[max(0, start) : max(1, stop)]
    for i in range(len(part)):
        total += part[i]
    return total / len(part)


@inner
def _slope(x: Floats) -> float:
    total, n = 0.0, len(x)
    for t in range(n):
        total += (t - (n - 1) / 2) * (x[t] - x[0])
    return 12 * total / max(1.0, n * (n * n - 1.0))


@inner
def _seasons(x: Floats, period: int) -> Floats:
    """Additive indices by position, one line each for a medium, a short and a long memory.

    Each is a discounted mean of the distances from a centred moving average, shrunk to zero by
    the share of it that noise would explain.
    """
    n, half = len(x), period // 2
    indices = np.zeros((3, period))
    if period < 2 or n <= 2 * period:
        return indices
    sums, rest = np.zeros(n + 1), np.empty(n)
    for t in range(n):
        sums[t + 1] = sums[t] + x[t]
    early = (sums[2 * period] - 2 * sums[period]) / period**2
    late = (sums[n] - 2 * sums[n - period] + sums[n - 2 * period]) / period**2
    noise = 0.0
    for t in range(n):
        centre = min(max(t, half), n - 1 - half)
        total = sums[centre + half + 1] - sums[centre - half]
        if period % 2 == 0:
            total -= (x[centre - half] + x[centre + half]) / 2
        rest[t] = x[t] - total / period - 0.7 * (early if t < centre else late) * (t - centre)
        if t >= period:
            noise += (rest[t] - rest[t - period]) ** 2 / (2 * (n - period))
    for line, (discount, shrinkage) in enumerate(((0.7, 1.0), (0.35, 0.3), (1.0, 0.3))):
        own, variance, signal = indices[line], 0.0, 1e-300
        for t in range(n - period, n):
            weight, weights, squares = 1.0, 0.0, 0.0
            for earlier in range(t, -1, -period):
                own[t % period] += weight * rest[earlier]
                weights, squares, weight = weights + weight, squares + weight**2, weight * discount
            own[t % period] /= weights
            variance += noise * squares / weights**2 / period
        middle = _mean(own, 0, period)
        for at in range(period):
            signal += (own[at] - middle) ** 2 / (period - 1)
        for at in range(period):
            own[at] = (own[at] - middle) * max(0.0, 1 - shrinkage * variance / signal)
    return indices


@inner
def _smooth(x: Floats, weights: Floats, bank: Floats, drift: float, path: Floats) -> float:
    """Forecast into `path` with a bank of smoothers, weighted by likelihood; return mean alpha.

    Each smoother's starting level is its least-squares one: `unit` follows its effect.
    """
    count, alpha, beta, phi = bank.shape[1], bank[0], bank[1], bank[2]
    state = np.zeros((7, count))
    level, trend, unit, unit_trend = state[0], state[1], state[2], state[3]
    squares, cross, unit_squares = state[4], state[5], state[6]
    first_slope = _slope(x[:10]) / 2
    for k in range(count):
        level[k], trend[k], unit[k] = x[0], first_slope, 1.0
    for t in range(len(x)):
        value, weight = x[t], weights[t]
        for k in range(count):
            own = state[0, k] + phi[k] * state[1, k] + drift
            moved, miss = state[2, k] + phi[k] * state[3, k], value - own
            state[4, k] += weight * miss * miss
            state[5, k] += weight * miss * moved
            state[6, k] += weight * moved * moved
            state[0, k], state[1, k] = own + alpha[k] * miss, phi[k] * state[1, k] + beta[k] * miss
            # The offset keeps a vanishing effect clear of slow subnormal numbers.
            state[2, k] = moved - alpha[k] * moved + 1e-60
            state[3, k] = phi[k] * state[3, k] - beta[k] * moved
    least, total, mean_alpha = np.inf, 0.0, 0.0
    for k in range(count):
        shift = cross[k] / unit_squares[k]
        level[k], trend[k] = level[k] + shift * unit[k], trend[k] + shift * unit_trend[k]
        squares[k] = max(squares[k] - shift * cross[k], 1e-20)
        least = min(least, squares[k])
    for k in range(count):
        squares[k] = math.exp(len(x) * math.log(least / squares[k]))
        total += squares[k]
        mean_alpha += squares[k] * alpha[k]
    for step in range(len(path)):
        path[step] = drift * (step + 1)
        for k in range(count):
            trend[k] *= phi[k]
            level[k] += trend[k]
            path[step] += level[k] * squares[k] / total
    return mean_alpha / total


@inner
def _describe(window: Floats, period: int, horizon: int, flat: Floats, trended: Floats) -> Floats:
    """`PARTS` for each step up to `horizon`."""
    n = len(window)
    period = period if n > period else 1
    size, positive, scale, rising = 0.0, True, 0.0, 0.0
    for t in range(n):
        size, positive = max(size, abs(window[t])), positive and window[t] > 0
    size = size or 1.0
    x, logs, adjusted, weights = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    for t in range(n):
        x[t] = window[t] / size
        logs[t] = math.log(x[t]) if positive and period > 1 else x[t]
        if t >= period:
            change = x[t] - x[t - period]
            scale += abs(change) / (n - period)
            rising += ((change > 0) - (change < 0)) / (n - period)
    indices = _seasons(logs, period)
    # A positive series has multiplicative seasons: value = adjusted * factor + offset.
    factors, offsets = np.empty((3, period)), np.zeros((3, period))
    for line in range(3):
        for at in range(period):
            factors[line, at] = math.exp(indices[line, at]) if positive else 1.0
            offsets[line, at] = 0.0 if positive else indices[line, at]
    low, high, rough = np.inf, -np.inf, 0.0
    for t in range(n):
        adjusted[t] = (x[t] - offsets[0, t % period]) / factors[0, t % period]
        recent = (adjusted[t] + adjusted[max(0, t - 1)] + adjusted[max(0, t - 2)]) / 3
        weights[t] = 1 / (recent + 1e-9) if positive else 1.0
        low, high = min(low, adjusted[t]), max(high, adjusted[t])
        rough += abs(adjusted[t] - adjusted[max(0, t - 1)]) / max(1, n - 1)
    scale = max(scale, rough / 10, 1e-12)
    paths = np.empty((3, horizon))
    alpha = _smooth(adjusted, weights, flat, 0.0, paths[0])
    _smooth(adjusted, weights, trended, 0.0, paths[1])
    _smooth(adjusted, weights, flat, _slope(adjusted), paths[2])
    level, floor = paths[0, 0], low / 10 if positive else -np.inf
    cycles = [_mean(adjusted, n - k * period, n - (k - 1) * period) - level for k in range(1, 6)]
    latest, earlier = _mean(x, n - period, n), _mean(x, n - 2 * period, n - period)
    growth = (latest - _mean(x, 0, period)) * period / max(1, n - period)
    mean = _mean(adjusted, 0, n)
    parts = np.empty((horizon, _COUNT))
    for step in range(horizon):
        at, same = (n + step) % period, n - period + step % period
        factor = factors[0, at]
        plain = level * factor + offsets[0, at]
        season = plain - level
        amounts = (
            scale, level, season,
            (max(paths[1, step], floor) - level) * factor,
            (max(paths[2, step], floor) - level) * factor,
            x[same] + growth / 2 * (step // period + 1) - plain,
            level * factors[1, at] + offsets[1, at] - plain,
            level * factors[2, at] + offsets[2, at] - plain,
            x[same] - latest - season,
            x[same - period] - earlier - season if n >= 2 * period else 0.0,
            adjusted[n - 1] - level, adjusted[max(0, n - 2)] - level,
            cycles[0], cycles[1], cycles[2], cycles[4], mean - level, high - level, low - level,
        )  # fmt: skip
        ratios = (step + 1.0, scale / (abs(level) + scale), rough / scale, rising, n**-0.5, alpha)
        for part, amount in enumerate(amounts):
            parts[step, part] = amount * size
        for part, ratio in enumerate(ratios):
            parts[step, len(amounts) + part] = ratio
    return parts


@compiled
def _summarise(
    values: Floats,
    origins: Ints,
    firsts: Ints,
    steps: Ints,
    period: int,
    flat: Floats,
    trended: Floats,
) -> Floats:
    result, row = np.empty((len(origins), _COUNT)), 0
    while row < len(origins):
        stop, horizon = row, 1
        while stop < len(origins) and origins[stop] == origins[row]:
            stop, horizon = stop + 1, max(horizon, steps[stop])
        first = origins[row] + 1
        while first > firsts[row] and not math.isnan(values[first - 1]):
            first -= 1
        known = first <= origins[row]
        window = values[first : origins[row] + 1] if known else np.zeros(1)
        parts = _describe(window, period, horizon, flat, trended)
        for own in range(row, stop):
            for part in range(_COUNT):
                result[own, part] = parts[steps[own] - 1, part] if known else np.nan
        row = stop
    return result


def summarise(values: Floats, origins: Ints, firsts: Ints, steps: Ints, period: int) -> Floats:
    """`PARTS` for each row, from the values between `firsts` (or the last gap) and `origins`.

    Neighbouring rows with one origin share the work.
    """
    return _summarise(values, np.array(origins), firsts, np.array(steps), period, _FLAT, _TRENDED)
