"""Planted processes and quick settings for the forecasting tests."""

import numpy as np
import pandas as pd

QUICK = {"population": 30, "generations": 8, "runs": 2}


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


def autoregression(n, seed=0, phi=0.7, mean=50.0):
    y = noise(n, seed)
    for t in range(1, n):
        y[t] += phi * y[t - 1]
    return y + mean


def logistic(n, seed=0):
    y, shocks = np.full(n, 0.3), 0.003 * noise(n, seed)
    for t in range(1, n):
        y[t] = 3.65 * y[t - 1] * (1 - y[t - 1]) + shocks[t]
    return y


def monthly(n=120, seed=0, start="2005-01-01"):
    t = np.arange(n)
    values = (100 + t) * (1 + 0.2 * np.sin(2 * np.pi * t / 12)) + 2 * noise(n, seed)
    return pd.Series(values, pd.date_range(start, periods=n, freq="MS"))


def driven(n=240, lag=0, seed=0):
    """y[t] = 20 + 3 x[t-lag] + a little noise, where x is white noise."""
    index = pd.date_range("2021-01-01", periods=n)
    x = noise(n + lag, seed + 1000)
    y = 20 + 3 * x[:n] + 0.1 * noise(n, seed)
    return pd.Series(y, index), pd.DataFrame({"x": x[lag:]}, index)


def long_frame(series):
    parts = [
        pd.DataFrame({"unique_id": [key] * len(y), "ds": y.index, "y": y.to_numpy()})
        for key, y in series.items()
    ]
    return pd.concat(parts, ignore_index=True)


def mae(forecast, actual):
    return np.abs(np.asarray(forecast) - np.asarray(actual)).mean()


def regimes(n, seed=0):
    """An autoregression whose noise is five times as large after a positive value."""
    y = noise(n, seed)
    for t in range(1, n):
        y[t] = 0.6 * y[t - 1] + (1.5 if y[t - 1] > 0 else 0.3) * y[t]
    return y
