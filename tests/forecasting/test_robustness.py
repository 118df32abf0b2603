"""Breaks, outliers, drivers and sparse counts, as users of the forecasters meet them."""

import re

import numpy as np
import pandas as pd
import pytest
from forecast_helpers import (
    QUICK,
    autoregression,
    driven,
    logistic,
    long_frame,
    mae,
    monthly,
    noise,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import deap_tsforecast as tsf

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
EVOLVED = {"simple_members": False, "lags": 3}
KINDS = [{}, EVOLVED, EVOLVED | {"family": "network"}]


def fit(y, exog=None, **options):
    return tsf.Forecaster(**QUICK | options).fit(y, exog)


def level(count, seed=0):
    return monthly(count) * 0 + 100 + noise(count, seed)


@pytest.mark.parametrize("options", KINDS, ids=["default", "formula", "network"])
def test_every_kind_of_member_follows_a_shift_in_fit_update_and_one_step(options, tmp_path):
    y = logistic(420) + 10 * (np.arange(420) >= 340)
    updated = fit(y[:300], **options)
    steps = updated.one_step(y)
    assert mae(steps[360:], y[360:]) < 0.1 < mae(y[359:-1], y[360:])
    updated.update(y[300:400]).save(tmp_path / "model.json")
    for forecaster in (
        updated,
        tsf.Forecaster.load(tmp_path / "model.json"),
        fit(y[:400], **options),
    ):
        forecast = forecaster.predict(3, 95)
        assert mae(forecast["forecast"], y[400:403]) < 0.15
        assert (forecast["hi-95"] - forecast["lo-95"]).max() < 2
        assert "Breaks, where the level moved: 340 (+10" in forecaster.summary().replace(
            "+9.9", "+10"
        )
        np.testing.assert_allclose(forecaster.model_.simulate(y[:400], 3), forecast["forecast"])
        assert forecaster.sample_paths(3, 50).stack().between(9, 12).all()
        assert mae(forecaster.one_step(y)[100:300], y[100:300]) < 0.1


def test_an_odd_value_becomes_a_break_when_the_next_ones_agree():
    y = level(124) + 50 * (np.arange(124) >= 120)
    forecaster = fit(y[:120]).update(y[120:121])
    assert forecaster.predict(1).iloc[0, 0] == pytest.approx(100, abs=1.5)
    assert "Outliers, treated as missing: 2015-01-01." in forecaster.summary()
    for at in (121, 122, 123):
        assert forecaster.update(y[at : at + 1]).predict(1).iloc[0, 0] == pytest.approx(150, abs=3)
    assert "Outliers" not in forecaster.summary() and forecaster.y_.equals(y.rename("y"))


def test_one_step_never_learns_of_an_anomaly_before_it_happens():
    y = pd.Series(autoregression(400))
    y[250], y[320:] = 500, y[320:] + 40
    forecaster = fit(y[:200])
    whole = forecaster.one_step(y)
    for stop in (250, 251, 252, 320, 321, 322, 325, 360):
        assert forecaster.one_step(y[: stop + 1]).equals(whole[: stop + 1])
    assert whole[251:320].between(45, 55).all() and whole[325:].between(85, 95).all()


def test_a_weekly_pattern_of_hours_is_a_season_and_hides_no_break():
    hours = np.arange(24 * 23)
    y = pd.Series(100 + noise(len(hours)), pd.date_range("2024", periods=len(hours), freq="h"))
    y += 40 * (hours % 168 == 9) - 25 * (hours // 24 % 7 > 4) + 20 * (hours >= 500)
    last = fit(y, generations=2).summary()
    assert "Outliers" not in last and re.search(r"moved: 2024-01-21 20:00:00 \([^,]*\)\.", last)


def test_a_change_of_regime_that_the_model_foresees_is_no_break():
    y = [0.1, 0.5]
    for _ in range(1500):  # it jumps between two wells
        y.append(2.75 * y[-1] - y[-1] ** 3 - 0.2 * y[-2])
    y = np.array(y[200:]) + 0.02 * noise(1302)
    forecaster = tsf.Forecaster(lags=2, runs=1).fit(y[:500])
    assert tsf.metrics.nmse(y[500:], forecaster.one_step(y)[500:]) < 0.01
    assert "Breaks" not in forecaster.update(y[500:1200]).summary()
    forecaster.update(y[1200:1300] + 30)
    assert re.search(r"moved: 1200 \([^,]*\)\.", forecaster.summary())
    assert forecaster.predict(1).iloc[0, 0] == pytest.approx(y[1300] + 30, abs=0.5)


def test_a_backtest_recovers_from_a_break():
    y = level(200) + 80 * (np.arange(200) >= 160)
    forecasts = tsf.Forecaster(**QUICK).backtest(y, h=5, windows=10).forecasts[-30:]
    assert mae(forecasts["forecast"], forecasts["y"]) < 1.5


@pytest.mark.parametrize("through_update", [False, True])
@pytest.mark.parametrize(("factor", "shift"), [(0.7, 0), (1, 15)])
def test_a_driven_series_follows_a_shift(through_update, factor, shift):
    y, exog = driven(400)
    y[340:] = factor * y[340:] + shift
    forecaster = fit(y[: 300 if through_update else 390], exog, known_ahead="x").update(
        y[:390], exog
    )
    assert mae(forecaster.predict(10)["forecast"], y[390:]) < 0.3


@pytest.mark.parametrize("mode", ["combined", "pooled"])
def test_each_series_of_a_panel_is_cleaned_alone(mode):
    series = {k: level(90, k) for k in range(5)}
    series[0][70:] += 100
    series[1].iloc[-1], series[2].iloc[30] = 500, 1e7
    panel = tsf.PanelForecaster(mode=mode, **QUICK).fit(long_frame(series))
    panel.update(long_frame({3: level(96, 3)[90:] - 60}))
    forecasts = panel.predict(12, 95)
    wanted = forecasts["unique_id"].map({0: 200, 3: 40}).fillna(100)
    assert forecasts[["forecast", "lo-95", "hi-95"]].sub(wanted, axis=0).abs().max(axis=None) < 10
    assert "Series 2: Outliers, treated as missing: 2007-07-01." in panel.summary()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.integers(14, 150), st.floats(0, 1), st.floats(0, 7), st.sampled_from([-1, 1]),
    st.booleans(), st.sampled_from([0, 20]), st.integers(0, 99),
)  # fmt: skip
def test_bounds_are_finite_ordered_and_of_the_datas_order(
    count, place, digits, sign, lasts, wave, seed
):
    times = np.arange(count)
    y, at = level(count, seed) + wave * np.sin(times * np.pi / 6), round(place * (count - 1))
    y += sign * 10**digits * (times >= at if lasts else times == at)
    forecast = fit(y, generations=2).predict(24, [80, 95])
    assert np.isfinite(forecast).all(axis=None)
    assert (np.diff(forecast[["lo-95", "lo-80", "forecast", "hi-80", "hi-95"]]) >= 0).all()
    assert forecast.abs().max(axis=None) < 4 * y.abs().max()
    # The spike itself is not the data's order, unless it could pass for part of the wave.
    if not lasts and 10**digits > 5 * wave:
        assert forecast.sub(100).abs().max(axis=None) < 30 + 20 * wave


@pytest.mark.parametrize(
    ("lag", "options"), [(40, {}), (70, {"exog_lags": [70]}), (55, {"season_length": 30})]
)
def test_a_late_driver_is_found(lag, options):
    y, exog = driven(500, lag)
    forecaster = fit(y[:450], exog, **options)
    assert forecaster.importance().index[0] == f"x[t-{lag}]"
    assert mae(forecaster.predict(20)["forecast"], y[450:470]) < 0.2


def test_a_late_driver_with_only_a_curved_effect_is_found():
    y, exog = driven(500, 20)
    y = (y - 20) ** 2
    forecaster = tsf.Forecaster(runs=2).fit(y[:450], exog)
    assert tsf.metrics.nmse(y[450:], forecaster.one_step(y, exog)[450:]) < 0.05


def test_a_pooled_formula_reads_a_late_driver():
    parts = [driven(160, 9, seed) for seed in range(6)]
    frame = long_frame({k: y for k, (y, _) in enumerate(parts)})
    frame["x"] = np.concatenate([exog["x"] for _, exog in parts])
    future = frame["ds"] > frame["ds"].iloc[155]
    forecasts = tsf.PanelForecaster(mode="pooled", **QUICK).fit(frame[~future]).predict(4)
    assert mae(forecasts["forecast"], frame["y"][future]) < mae(20, frame["y"][future]) / 2


def test_driver_lags_are_checked():
    y, exog = driven(100)
    for exog_lags, message in (({"x": [0]}, "known_ahead"), ({"w": 2}, "'w'"), (-1, "exog_lags")):
        with pytest.raises(ValueError, match=message):
            fit(y, exog, exog_lags=exog_lags)


def test_a_drivers_effect_builds_up_past_the_training_range():
    x, y = np.append(noise(400), np.full(30, 6.0)), np.zeros(430)
    for t, shock in enumerate(0.01 * noise(430, 1)):
        y[t] = 0.7 * y[t - 1] * (t > 0) + x[t] ** 2 + shock
    forecaster = tsf.Forecaster(known_ahead="x", runs=2).fit(y[:400], {"x": x[:400]})
    forecast = forecaster.predict(30, exog={"x": x[400:]})["forecast"]
    assert y[-1] > 5 * y[:400].max()
    np.testing.assert_allclose(forecast, y[400:], rtol=0.25)


def test_a_driver_named_z_keeps_its_name():
    y, exog = driven(150)
    y *= 1 + 0.5 * (y.index.day_of_week == 5)
    transformed_only = {"simple_members": False, "recipe": tsf.Recipe(formula_runs=0)}
    text = fit(y, exog.rename(columns={"x": "z"}), known_ahead="z", **transformed_only).formula()
    assert text.startswith("z_[t] = ") and "z[t]" in text


@pytest.mark.parametrize("rate", [0.05, 0.3, 1.5])
@pytest.mark.parametrize("lumpy", [False, True])
def test_a_panels_totals_of_sparse_counts_are_unbiased(rate, lumpy):
    generator, days = np.random.default_rng(1), pd.date_range("2023", periods=300)
    sizes = generator.gamma(2, 5, (30, 300)) if lumpy else 1
    sales = generator.poisson(rate, (30, 300)) * sizes
    frame = long_frame({k: pd.Series(own, days) for k, own in enumerate(sales)})
    forecasts = tsf.PanelForecaster(mode="pooled", **QUICK).fit(frame).predict(28)
    assert forecasts["forecast"].mean() == pytest.approx(
        sales.mean(), rel=0.2 if rate < 0.1 else 0.1
    )


@pytest.mark.parametrize("period", [12, 9.3])
def test_a_noiseless_sine_is_followed_with_no_warning(period):
    y = np.sin(2 * np.pi * np.arange(212) / period)
    forecaster = tsf.Forecaster(season_length=12).fit(y[:200])
    np.testing.assert_allclose(forecaster.predict(12, 80)["forecast"], y[200:], atol=1e-6)
    assert forecaster.summary()


def test_an_impossible_backtest_is_refused_before_any_fit(monkeypatch):
    monkeypatch.setattr(tsf.Forecaster, "_searcher", None)
    with pytest.raises(ValueError, match="h must be"):
        tsf.Forecaster().backtest(noise(600_000), h=100_001)
