"""Planted outliers and breaks are found where they are, and real movement is left alone."""

import numpy as np
import pytest
from forecast_helpers import autoregression, logistic, noise

import deap_tsforecast as tsf
from deap_tsforecast.models.anomalies.events import Anomalies
from deap_tsforecast.models.anomalies.finding import find_anomalies

TIMES = np.arange(240)
PROCESSES = {
    "noise": (100 + noise(240), 1),
    "autoregression": (autoregression(240), 1),
    "walk": (100 + noise(240).cumsum(), 1),
    "season and trend": (100 + TIMES + 30 * np.sin(TIMES * np.pi / 6) + noise(240), 12),
    "both signs": (noise(240, 1), 7),
}


@pytest.mark.parametrize("name", PROCESSES)
@pytest.mark.parametrize("at", [0, 1, 90, 238, 239])
@pytest.mark.parametrize("size", [-30, 1e9])
def test_a_lone_outlier_is_found_anywhere(name, at, size):
    y, period = PROCESSES[name]
    assert find_anomalies(y + size * (at == TIMES), periods=[period]) == Anomalies((at,))


@pytest.mark.parametrize("name", PROCESSES)
@pytest.mark.parametrize("at", [30, 200, 237])
@pytest.mark.parametrize("size", [-30, 1000])
def test_a_shift_is_found_and_measured(name, at, size):
    y, period = PROCESSES[name]
    shifted = y + size * (at <= TIMES)
    found = find_anomalies(shifted, periods=[period])
    assert not found.outliers and {own.start for own in found.breaks} == {at}
    assert np.abs(found.adjusted(shifted) - y)[: at + 3].max() < 8


def test_a_change_by_a_factor_is_told_from_one_by_an_amount():
    y = (100 + 30 * np.sin(TIMES * np.pi / 6)) * np.exp(0.01 * noise(240))
    ((start, steps, factor, shift),) = find_anomalies(
        y * np.where(TIMES < 180, 1, 0.5), periods=[12]
    ).breaks
    assert (start, steps, shift) == (180, 1, 0) and factor == pytest.approx(0.5, rel=0.02)


@pytest.mark.parametrize("at", [100, 238, 239])
def test_a_spike_within_the_swings_of_a_smooth_series_is_found(at):
    y = 10 * np.sin(TIMES / 5.1) + 0.05 * noise(240)
    assert find_anomalies(y + 3 * (at == TIMES)) == Anomalies((at,))


def test_a_gradual_shift_is_one_break():
    y = noise(1000) + 20 * np.clip((np.arange(1000) - 899) / 32, 0, 1)
    ((start, steps, _, shift),) = find_anomalies(y).breaks
    assert abs(start - 900) < 4 and steps == 32 and shift == pytest.approx(20, abs=1)


def test_what_a_driver_explains_is_no_anomaly():
    promotion, price = TIMES == 150, 1.0 + (TIMES >= 200)
    y = 100 + noise(240) + 50 * np.roll(promotion, 10) - 30 * price
    assert find_anomalies(y, [promotion * 1.0, price]) == Anomalies()
    alone = find_anomalies(y)
    assert alone.outliers == (160,) and alone.breaks[0].start == 200


REAL = {
    "laser": tsf.datasets.laser().to_numpy(),
    "laser, one collapse": tsf.datasets.laser().to_numpy()[:300],
    "laser, ending in a collapse": tsf.datasets.laser().to_numpy()[:612],
    "share price": tsf.datasets.ge().to_numpy(),
    "chaos": logistic(300),
    "monthly spike": noise(365) + 50 * (np.arange(365) % 30 == 0),
    "weekends": noise(1500) + 25 * (np.arange(1500) // 24 % 7 > 4),
    "long noise": autoregression(300_000),
    "rare sales": np.random.default_rng(0).poisson(0.02, 400) * 1.0,
    "doubling": 2.0 ** np.arange(40),
    "settling": 1 + 0.5 ** np.arange(40),
    "constant": np.zeros(50),
}


@pytest.mark.parametrize("name", REAL)
def test_a_series_own_movement_is_no_anomaly(name):
    assert find_anomalies(REAL[name]) == Anomalies()
