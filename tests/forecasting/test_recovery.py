"""Planted processes: the defaults find the rule, and nothing where there is none."""

import numpy as np
import pandas as pd
import pytest

import deap_tsforecast as tsf


def simulate(rule, start, noise, count=500):
    values = list(start)
    for shock in np.random.default_rng(1).normal(0, noise, count):
        values.append(rule(values) + shock)
    return np.array(values)


def heaviest_on(forecaster, second_last, last):
    member = forecaster.model_.models[forecaster.model_.weights.argmax()]
    assert member.inputs == {tsf.Lag(1), tsf.Lag(2)}
    return member.predict(tsf.LagTable([second_last, last, 0, 1], 2))[0]


def test_an_autoregression_is_recovered():
    y = simulate(lambda y: 0.63 * y[-1] - 0.21 * y[-2] + 50, [86, 86], 1, 2000)
    forecaster = tsf.Forecaster().fit(y)
    for a, b in [(84, 88), (88, 84), (86, 86)]:
        assert heaviest_on(forecaster, a, b) == pytest.approx(0.63 * b - 0.21 * a + 50, abs=0.2)


def test_a_noisy_henon_map_is_recovered():
    y = simulate(lambda y: 1 - 1.4 * y[-1] ** 2 + 0.3 * y[-2], [0.1, 0.1], 0.005)
    forecaster = tsf.Forecaster().fit(y)
    for a, b in [(0.5, -0.8), (-1, 0.2), (0, 1.1)]:
        assert heaviest_on(forecaster, a, b) == pytest.approx(1 - 1.4 * b**2 + 0.3 * a, abs=0.005)


def test_fibonaccis_rule_is_recovered_and_followed():
    y = simulate(lambda y: y[-1] + y[-2], [1, 1], 0, 35)
    forecaster = tsf.Forecaster().fit(y[:25])
    assert forecaster.formula() == "y[t-1] + y[t-2]"
    np.testing.assert_allclose(forecaster.predict(12)["forecast"], y[25:])


@pytest.mark.parametrize("walk", [False, True])
def test_noise_and_walks_stay_near_the_best_simple_rule(walk):
    ratios = []
    for seed in range(10):
        y = np.random.default_rng(seed).normal(size=1300)
        y = y.cumsum() if walk else y
        forecasts = tsf.Forecaster(seed=seed).fit(y[:300]).one_step(y)[300:]
        rule = y[299:-1] if walk else y[:300].mean()
        ratios.append(np.mean((forecasts - y[300:]) ** 2) / np.mean((rule - y[300:]) ** 2))
    assert np.median(ratios) < 1.02
    assert max(ratios) < 1.1


@pytest.mark.parametrize("seed", range(3))
def test_overwhelming_evidence_wins_on_a_short_series(seed):
    generator, months = np.random.default_rng(seed), pd.date_range("2015", periods=84, freq="MS")
    exog = pd.DataFrame({"price": generator.uniform(1, 5, 84)}, months)
    y = 100 - 10 * exog["price"] + generator.normal(0, 0.06, 84)
    forecasts = tsf.Forecaster(known_ahead=["price"]).fit(y[:78], exog).predict(6)["forecast"]
    np.testing.assert_allclose(forecasts, y[78:], atol=0.3)


def test_a_ragged_panels_backtest_learns_nothing_from_later_times():
    generator = np.random.default_rng(0)
    frame = pd.concat(
        pd.DataFrame(
            {"unique_id": key, "ds": range(n), "y": 50 + generator.normal(1, 1, n).cumsum()}
        )
        for key, n in enumerate([40] + [60] * 59)
    )
    changed = frame.assign(y=frame["y"].mask(frame["ds"] > 36, frame["y"] * 1.5))
    panel = tsf.PanelForecaster(mode="pooled", population=10, generations=2, runs=1)

    def earliest(data, **options):
        return panel.backtest(data, 3, **options).forecasts.query("unique_id == 0")["forecast"]

    assert earliest(frame).equals(earliest(changed))
    assert not earliest(frame, shared_clock=False).equals(earliest(changed, shared_clock=False))
