"""Seasons, holidays and drivers through the forecasters, against planted truths."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sympy
from forecast_helpers import QUICK, driven, logistic, long_frame, mae, monthly, noise
from scipy.signal import lfilter

import deap_tsforecast as tsf
from deap_tsforecast.forecasting.explaining import importance

DAYS, H = pd.date_range("2021-01-01", "2024-12-31"), 14
CHRISTMAS, WEEKEND = DAYS.strftime("%m-%d") == "12-25", DAYS.day_of_week > 4


def shop(seed=0):
    rng = np.random.default_rng(seed)
    exog = pd.DataFrame({"heat": rng.uniform(5, 35, len(DAYS))}, DAYS)
    exog["sky"] = rng.choice(["rain", "sun", "fog"], len(DAYS))
    truth = 2 * (exog["heat"] - 20).clip(lower=0) - 5 * (exog["sky"] == "rain")
    truth += 100 + 10 * WEEKEND - 60 * CHRISTMAS
    return truth + rng.normal(size=len(DAYS)), exog, truth


Y, EXOG, TRUTH = shop()
SETTINGS = {"known_ahead": ["heat", "sky"], "holidays": "US", "horizon": H, "generations": 12}


@pytest.fixture(scope="module")
def forecaster():
    return tsf.Forecaster(**SETTINGS).fit(Y[:-H], EXOG)


def test_the_parts_are_the_planted_ones_and_add_up(forecaster):
    parts, forecast = forecaster.explain(H), forecaster.predict(H)["forecast"]
    assert mae(forecast, TRUTH[-H:]) < 1
    np.testing.assert_allclose(parts.sum(axis=1), forecast)
    np.testing.assert_allclose(parts["holidays"], -60 * CHRISTMAS[-H:], atol=3)
    np.testing.assert_allclose(parts["week"], 10 * (WEEKEND[-H:] - 2 / 7), atol=1.5)
    assert "Outliers" not in forecaster.summary() and "heat[t]" in forecaster.formula()
    assert forecaster.importance().index[0] == "heat"


def test_response_curves_are_the_planted_ones(forecaster):
    heat, sky = forecaster.response("heat"), forecaster.response("sky")
    np.testing.assert_allclose(heat - heat.iloc[0], 2 * np.maximum(heat.index - 20, 0), atol=1.5)
    np.testing.assert_allclose(sky[["rain", "fog"]] - sky["sun"], [-5, 0], atol=0.5)
    with pytest.raises(ValueError, match="driver must be"):
        forecaster.response("wind")


def test_the_exported_formula_is_the_one_step_forecast(forecaster):
    inputs = forecaster.inputs(Y, EXOG)
    function = sympy.lambdify(sympy.symbols(list(inputs)), forecaster.to_sympy())
    forecasts = forecaster.one_step(Y, EXOG)
    np.testing.assert_allclose(function(*inputs.to_numpy().T)[-400:], forecasts[-400:], rtol=1e-9)
    assert forecasts.iloc[-H] == pytest.approx(forecaster.predict(1).iloc[0, 0])


def test_a_saved_model_forecasts_and_explains_alike(forecaster, tmp_path):
    forecaster.save(tmp_path / "model.json")
    loaded = tsf.Forecaster.load(tmp_path / "model.json")
    assert loaded.predict(H, 80).equals(forecaster.predict(H, 80)) and loaded.holidays == "US"
    assert loaded.explain(H).equals(forecaster.explain(H))
    assert loaded.summary() == forecaster.summary()
    naive = loaded.front()["kind"].tolist().index("naive (baseline)")
    assert (loaded.pick(naive).predict(3)["forecast"] == Y.iloc[-H - 1]).all()


def test_nothing_after_a_cutoff_reaches_a_backtest():
    def forecasts(y):
        settings = SETTINGS | {"generations": 2}
        result = tsf.Forecaster(**settings).backtest(y[-500:], H, 2, level=80, exog=EXOG)
        return result.forecasts[["forecast", "lo-80"]][:H]

    assert forecasts(Y).equals(forecasts(Y.where(DAYS[-2 * H] > DAYS, 1e4)))


def test_intervals_and_paths_widen_where_the_noise_does():
    hours = pd.date_range("2024-01-01", periods=24 * 60, freq="h")
    wave = np.sin(2 * np.pi * hours.hour.to_numpy() / 24)
    y = pd.Series(9 * wave + np.exp(wave) * noise(len(hours)), hours)
    fitted = tsf.Forecaster(generations=2).fit(y)
    bands, paths = fitted.predict(24, 80), fitted.sample_paths(24, 2000)
    width = (bands["hi-80"] - bands["lo-80"]).to_numpy()
    assert 4 < width[6] / width[18] < 11  # the truth is 7.4
    np.testing.assert_allclose(paths.quantile(0.9, axis=1), bands["hi-80"], atol=0.05)


def test_a_list_of_seasons_is_followed_on_bare_values():
    t = np.arange(700)
    truth = 5 * (t % 6 == 0) + 3 * np.sin(2 * np.pi * t / 25)
    fitted = tsf.Forecaster([25, 6], generations=0).fit((truth + 0.3 * noise(700))[:650])
    assert mae(fitted.predict(50)["forecast"], truth[650:]) < 0.3 * truth.std()
    assert list(fitted.explain(50)) == ["level", "season 6", "season 25"]


@pytest.mark.parametrize(
    ("times", "pattern", "h"),
    [
        (pd.date_range("2022-01-01", periods=800), lambda t: t.day == 1, 62),
        (
            pd.date_range("2024-03-04", periods=8 * 1440, freq="min"),
            lambda t: (t.hour == 9) & (t.minute < 45),
            1440,
        ),
        (
            pd.date_range("2024-01-01", periods=1200, freq="h")
            .to_series()
            .between_time("6:00", "18:00")
            .index,
            lambda t: (t.hour == 12) | (t.day_of_week > 4),
            91,
        ),
    ],
    ids=["month", "minutes", "opening hours"],
)
def test_a_calendar_is_found_unasked(times, pattern, h):
    y = pd.Series(100 + 30 * pattern(times) + noise(len(times)), times)
    forecast = tsf.Forecaster(generations=6).fit(y[:-h]).predict(h)["forecast"]
    assert forecast.index.equals(times[-h:]) and np.sqrt(((forecast - y) ** 2).mean()) < 1.5


@pytest.mark.parametrize("updated", [False, True])
def test_a_recent_break_is_followed(updated):
    truth = 100 + 10 * WEEKEND[:600] + 30 * (np.arange(600) >= 580)
    y = pd.Series(truth + noise(600), DAYS[:600])
    fitted = tsf.Forecaster([7], generations=0).fit(y[: 500 if updated else 586])
    forecast = fitted.update(y[500:586]).predict(H)["forecast"]
    assert mae(forecast, truth[586:]) < 1.5
    np.testing.assert_allclose(fitted.explain(H).sum(axis=1), forecast)


def test_a_driver_acts_at_full_strength_on_a_short_series():
    strengths = []
    for seed in range(8):
        price = pd.DataFrame({"price": noise(48, seed + 100)}, monthly(48).index)
        y = monthly(48, seed) + 2 * noise(48, seed + 200).cumsum() - 4 * price["price"]
        fitted = tsf.Forecaster(known_ahead=["price"], **QUICK).fit(y[:42], price[:42])
        low, high = (fitted.predict(6, exog=price[42:] + own) for own in (-0.5, 0.5))
        strengths.append((high - low)["forecast"].mean())
    assert np.median(strengths) == pytest.approx(-4, abs=1.2) and max(strengths) < -1.5


def test_recursion_is_kept_where_it_is_better():
    y = pd.Series(logistic(600) + 0.01 * WEEKEND[:600], DAYS[:600])
    fitted = tsf.Forecaster(**QUICK).fit(y[:500])
    assert "effects" not in fitted.summary()
    assert mae(fitted.one_step(y)[500:], y[500:]) < 0.2 * y.std()


def test_members_over_lags_are_explained_too():
    y, exog = driven()
    fitted = tsf.Forecaster(1, known_ahead=["x"], lags=2, **QUICK).fit(y[:230], exog)
    parts = fitted.explain(10)
    np.testing.assert_allclose(parts["x"], 3 * (exog["x"][230:] - exog["x"][:230].mean()), atol=0.1)
    np.testing.assert_allclose(parts.sum(axis=1), fitted.predict(10)["forecast"])
    curve = fitted.response("x")
    np.testing.assert_allclose(curve, 3 * (curve.index - exog["x"][:230].median()), atol=0.2)

    parts, t = tsf.Forecaster(**QUICK).fit(monthly()).explain(12), np.arange(120, 132)
    np.testing.assert_allclose(parts["level"], 100 + t, atol=5)
    np.testing.assert_allclose(parts["year"], 0.2 * (100 + t) * np.sin(np.pi * t / 6), atol=5)


def test_a_search_over_lags_reads_holidays_too():
    closed = pd.Series(0.0, DAYS).rename_axis(None)
    closed.iloc[1:] = tsf.LagTable(Y, 1, features=[tsf.Holiday("US")]).X[:, 1]
    y = 50 - 20 * closed + noise(len(DAYS))
    forecast = tsf.Forecaster(holidays="US", lags=2, **QUICK).fit(y[:-H]).predict(H)["forecast"]
    assert mae(forecast, 50 - 20 * CHRISTMAS[-H:]) < 0.8  # 1.4 for missing it


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"holidays": "Narnia"}, Y, "no holidays for 'Narnia'"),
        ({"holidays": "US"}, Y.to_numpy(), "times are dates"),
        ({"holidays": "US"}, monthly(), "at most a week apart"),
        ({"season_length": []}, Y, "number of seasons"),
        ({"season_length": [7, -1]}, Y, "each season_length"),
    ],
)
def test_bad_calendars_are_named(settings, y, message):
    with pytest.raises(ValueError, match=message):
        tsf.Forecaster(**settings).fit(y)


def chain(names, length=150, offers=True):
    """Shops whose sales rise with an offer: by 40% in a mall, by 10% in a street."""
    parts = []
    for at in names:
        rng, days = np.random.default_rng(at), DAYS[-length:]
        site = ["mall", "street"][at % 2]
        offer = (rng.random(length) < 0.2) & (offers | (days > DAYS[-H - 1]))
        lift = (0.4 if site == "mall" else 0.1) + 0.02 * rng.normal()
        truth = rng.uniform(100, 900) * np.exp(lift * offer + 0.3 * WEEKEND[-length:])
        y = truth * np.exp(0.02 * rng.normal(size=length))
        columns = {"ds": days, "y": y, "site": site, "deal": np.where(offer, "offer", "none")}
        parts.append(pd.DataFrame({"unique_id": at, **columns, "truth": truth}))
    frame = pd.concat(parts, ignore_index=True)
    future = frame["ds"] > DAYS[-H - 1]
    return frame.drop(columns="truth").assign(y=frame["y"].mask(future)), frame["truth"][future]


@pytest.fixture(scope="module")
def panel():
    return tsf.PanelForecaster(known_ahead=["deal"], generations=4).fit(chain(range(12))[0])


def test_a_panel_has_weights_of_its_own_for_each_series(panel):
    forecasts, parts = panel.predict(H), panel.explain(H)
    assert np.abs(forecasts["forecast"] / chain(range(12))[1].to_numpy() - 1).mean() < 0.015
    np.testing.assert_allclose(parts.iloc[:, 2:].sum(axis=1), forecasts["forecast"])
    assert {"level", "week", "deal"} <= {*parts} and "deal" in panel.formula()
    assert panel.importance(0)["deal"] > 2 * panel.importance(1)["deal"]
    assert panel.importance().sum() == pytest.approx(1) and "effects" in panel.summary()
    assert panel.formula(0) != panel.formula(1)


def test_the_parts_add_up_where_a_series_effects_are_blended_with_pooled_members(forecaster):
    pooled = tsf.PanelForecaster(mode="pooled", lags=2, **QUICK).fit(long_frame({"a": Y[:-H]}))
    (shared,), own = pooled._shared.values(), forecaster.series_[None]
    blend = replace(shared, own_share=0.5).fitted(own.series, own)
    forecast = blend.forecast(H)["forecast"]
    assert mae(forecast, own.forecast(H)["forecast"]) > 1
    np.testing.assert_allclose(sum(blend.parts(H, None).values()), forecast)
    shares = importance(blend)
    assert shares.sum() == pytest.approx(1) and shares["heat"] > 0.2


def test_a_new_series_borrows_from_those_with_its_static_values(panel, tmp_path):
    frame, truth = chain([20, 21], 50, offers=False)
    panel.save(tmp_path / "panel.json")
    forecasts = tsf.PanelForecaster.load(tmp_path / "panel.json").predict(H, frame=frame)
    assert forecasts.equals(panel.predict(H, frame=frame))
    offered = (frame["deal"][truth.index] == "offer").to_numpy()
    misses = (forecasts["forecast"] / truth.to_numpy() - 1)[offered]
    assert forecasts["unique_id"][offered].nunique() == 2 and np.abs(misses).max() < 0.08


def test_a_pooled_formula_reads_a_static_column():
    # Only the column tells which way a series turns at its tenth value.
    def frame(names, length):
        t = np.arange(length)
        each = {at: 100 + (-1) ** at * 3 * np.maximum(t - 9, 0) + noise(length, at) for at in names}
        long = long_frame({at: pd.Series(own) for at, own in each.items()})
        return long.assign(kind=np.where(long["unique_id"] % 2, "fading", "rising"))

    def gap(columns):
        fitted = tsf.PanelForecaster(mode="pooled", **QUICK).fit(frame(range(60), 18)[columns])
        last = fitted.predict(4, frame=frame([100, 101], 10)[columns])["forecast"]
        return last[3] - last[7]

    assert gap(["unique_id", "ds", "y", "kind"]) > gap(["unique_id", "ds", "y"]) + 4


def test_a_stub_of_a_series_borrows_and_spoils_nothing():
    series = {"old": Y[:-H], "other": 3 * Y[-900:-H], "stub": 2 * Y[-H - 11 : -H]}
    frame = pd.concat({name: EXOG[own.index[0] :].assign(y=own) for name, own in series.items()})
    frame = frame.rename_axis(["unique_id", "ds"]).reset_index()
    forecasts = tsf.PanelForecaster(**SETTINGS).fit(frame).predict(H)["forecast"].to_numpy()
    old, _, stub = forecasts.reshape(3, H) / [[1], [3], [2]]
    assert mae(old, TRUTH[-H:]) < 1.5 and mae(stub, TRUTH[-H:]) < 0.5 * TRUTH[-H:].std()


def test_a_horizon_goes_to_effects_though_recursion_wins_the_first_step():
    generator, times = np.random.default_rng(0), pd.date_range("2024", periods=4048, freq="h")
    heat = 20 + lfilter([1], [1, -1.6, 0.62], generator.normal(0, 0.3, len(times)))
    # Smooth noise is foreseen well one step ahead, and not at all after a few.
    smooth = lfilter([1, 1.8, 0.9], [1, -1.5, 0.6], generator.normal(0, 0.03, len(times)))
    truth = 50 + 5 * np.sin(np.pi * times.hour / 12) + 0.5 * np.abs(heat - 20)
    y, exog = pd.Series(truth + smooth, times), pd.DataFrame({"heat": heat}, times)
    model = tsf.Forecaster(horizon=48, known_ahead=["heat"]).fit(y[:-48], exog)
    assert "baseline(" in model.formula()
    assert tsf.metrics.rmse(y[-48:], model.predict(48)["forecast"]) < 1.5 * smooth.std()
