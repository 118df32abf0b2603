import pickle
import random

import numpy as np
import pandas as pd
import pytest
from forecast_helpers import QUICK, autoregression, driven, logistic, long_frame, mae, monthly

import deap_tsforecast as tsf

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error:a member")

WHOLE = {
    f"s{k}": monthly(60 + 5 * k, seed=k, start=f"200{k}-0{k + 1}-01") * 10.0**k for k in range(6)
}
SERIES = {key: y[:-6] for key, y in WHOLE.items()}
FRAME = long_frame(SERIES)


def panel(mode="pooled", **settings):
    return tsf.PanelForecaster(mode=mode, **QUICK | settings)


def of(frame, key):
    return frame[frame["unique_id"] == key].reset_index(drop=True)


@pytest.fixture(scope="module", params=["combined", "pooled", "per-series"])
def shared_fit(request):
    return panel(request.param).fit(FRAME)


@pytest.fixture
def fitted(shared_fit):
    return pickle.loads(pickle.dumps(shared_fit))


def test_the_front_page_script():
    forecast = tsf.PanelForecaster(season_length=12, seed=0).fit(FRAME).predict(12)
    assert list(forecast) == ["unique_id", "ds", "forecast"] and len(forecast) == 72


def test_each_series_keeps_its_own_dates_and_scale(fitted):
    forecast = fitted.predict(6, level=[80, 95])
    for key, y in WHOLE.items():
        own = of(forecast, key)
        assert own["ds"].tolist() == y.index[-6:].tolist()
        assert mae(own["forecast"], y[-6:]) < mae(y[-18:-12], y[-6:])
    assert (np.diff(forecast[["lo-95", "lo-80", "forecast", "hi-80", "hi-95"]]) > 0).all()
    assert np.isfinite(fitted.predict(200)["forecast"]).all()
    assert "6 series" in fitted.summary() and "Members" in fitted.summary("s2")
    with pytest.raises(ValueError, match="no fitted series 'zz'"):
        fitted.summary("zz")


def test_saving_keeps_forecasts_and_the_shared_model(fitted, tmp_path):
    fitted.save(tmp_path / "panel.json")
    loaded = tsf.PanelForecaster.load(tmp_path / "panel.json")
    assert loaded.predict(6, 80).equals(fitted.predict(6, 80))
    assert loaded.summary() == fitted.summary() and repr(loaded) == repr(fitted)
    new = long_frame({"new": monthly(50, seed=9)})
    assert loaded.predict(3, 80, frame=new).equals(fitted.predict(3, 80, frame=new))


def test_update_moves_one_series_and_no_lag_reaches_another(fitted):
    before = fitted.predict(3, 80)
    after = fitted.update(long_frame({"s2": WHOLE["s2"][-6:-4] * 3})).predict(3, 80)
    others = before["unique_id"] != "s2"
    assert after[others].equals(before[others])
    assert of(after, "s2")["ds"].tolist() == WHOLE["s2"].index[-4:-1].tolist()


def test_a_bad_update_is_reported_and_loses_nothing(fitted):
    before = fitted.predict(3)
    off_grid = pd.Series([1.0], pd.DatetimeIndex(["2010-01-17"]))
    with pytest.raises(ValueError, match=r"'s1'.*do not fall on"):
        fitted.update(long_frame({"s1": off_grid}))
    assert fitted.predict(3).equals(before)
    with pytest.warns(tsf.FallbackWarning, match="'s1'"):
        fitted.update(long_frame({"s1": off_grid, "s2": WHOLE["s2"]}))
    assert of(fitted.predict(3), "s1").equals(of(before, "s1"))


def test_new_series_are_forecast_without_joining_until_an_update(fitted):
    y = monthly(66, seed=20) / 1000
    new = long_frame({"new": y[:60], "newborn": y[:1]})
    forecast = fitted.predict(6, frame=new)
    assert mae(of(forecast, "new")["forecast"], y[60:]) < mae(y[48:54], y[60:])
    assert of(forecast, "newborn")["ds"].tolist() == y.index[1:7].tolist()
    assert "new" not in fitted.series_
    assert of(fitted.update(new).predict(6), "new").equals(of(forecast, "new"))


def test_a_search_each_is_forecaster_on_each_series():
    forecast = panel("per-series").fit(FRAME).predict(4)
    alone = tsf.Forecaster(**QUICK).fit(SERIES["s3"]).predict(4)
    assert of(forecast, "s3")["forecast"].tolist() == alone["forecast"].tolist()


def test_combined_gives_weight_to_own_searches_where_they_win():
    series = {k: pd.Series(logistic(200, k)) for k in range(3)}
    frame = long_frame({k: y[:-1] for k, y in series.items()})
    actual = [y.iloc[-1] for y in series.values()]
    errors = [
        mae(panel(m).fit(frame).predict(1)["forecast"], actual) for m in ("combined", "pooled")
    ]
    assert errors[0] < errors[1]


def test_a_users_toolbox_serves_the_pooled_search():
    tables = []

    def factory(table):
        tables.append(table)
        return tsf.forecasting_toolbox(table, pset=tsf.safe_pset(table, ["add", "mul"]))

    assert np.isfinite(panel(toolbox=factory).fit(FRAME).predict(2)["forecast"]).all() and tables
    with pytest.raises(ValueError, match="needs a formula toolbox"):
        panel(toolbox=tsf.network_toolbox).fit(FRAME)


def test_row_order_and_units_do_not_matter():
    usual = panel().fit(FRAME).predict(3)
    assert panel().fit(FRAME.sort_values("ds", kind="stable")).predict(3).equals(usual)
    scaled = FRAME.assign(y=FRAME["y"].where(FRAME["unique_id"] != "s1", FRAME["y"] * 1e6))
    factors = np.where(usual["unique_id"] == "s1", 1e6, 1)
    forecast = panel().fit(scaled).predict(3)["forecast"]
    np.testing.assert_allclose(forecast / factors, usual["forecast"], rtol=1e-5)


def test_workers_change_nothing_and_progress_goes_to_stderr(capsys):
    state = random.getstate()
    usual = panel("combined").fit(FRAME).predict(3, 80)
    assert random.getstate() == state and capsys.readouterr().err == ""
    assert panel("combined", workers=2, progress=True).fit(FRAME).predict(3, 80).equals(usual)
    printed = capsys.readouterr()
    assert "searching" in printed.err and printed.out == ""


@pytest.mark.parametrize("keys", [(0, 7), ("a", "1"), (1, "1"), (1.5, 2.5), (("a", 1), ("a", 2))])
def test_ids_and_integer_times_survive(keys, tmp_path):
    index = [pd.Index(range(1990, 2000)), pd.Index(range(5, 55, 5))]
    frame = long_frame(
        {k: pd.Series(autoregression(10), i) for k, i in zip(keys, index, strict=True)}
    )
    panel().fit(frame).save(tmp_path / "panel.json")
    forecast = tsf.PanelForecaster.load(tmp_path / "panel.json").predict(1)
    assert forecast["unique_id"].tolist() == list(keys) and forecast["ds"].tolist() == [2000, 55]
    assert "naive" in str(panel().backtest(frame, h=2))


def test_categorical_ids_and_text_dates():
    ids = pd.Categorical(FRAME["unique_id"], [*SERIES, "unused"])
    frame = FRAME.assign(unique_id=ids, ds=FRAME["ds"].astype(str))
    assert panel().fit(frame).predict(2).equals(panel().fit(FRAME).predict(2))


def test_series_may_have_different_calendars():
    indexes = {
        freq: pd.date_range("2021-01-04", periods=n, freq=freq)
        for freq, n in (("D", 60), ("B", 50), ("W", 40), ("ME", 30), ("QS", 20))
    }
    frame = long_frame(
        {k: pd.Series(autoregression(len(i) - 7), i[:-7]) for k, i in indexes.items()}
    )
    forecast = panel().fit(frame).predict(7)
    for key, index in indexes.items():
        assert of(forecast, key)["ds"].tolist() == index[-7:].tolist()


@pytest.mark.parametrize(
    "settings",
    [
        {"mode": "combined"},
        {"mode": "pooled"},
        {"mode": "per-series"},
        {"mode": "combined", "lags": 12},
    ],
    ids=str,
)
def test_bad_and_tiny_series_stop_no_others(settings, tmp_path):
    y = monthly(40)
    tiny = {"one": y[:1], "two": y[:2], "five": y[:5], "short": y[:22], "flat": y * 0 + 3}
    tiny |= {"zero": y * 0, "late": y * (np.arange(40) > 36)}
    uneven = pd.Series(1.0, pd.to_datetime(["2001-01-01", "2001-01-02", "2009-05-17"]))
    bad = {"blank": y * np.nan, ("in", "finite"): y * np.inf, "uneven": uneven}
    with pytest.warns(tsf.FallbackWarning, match="3 series left out"):
        forecaster = panel(**settings).fit(long_frame(bad | tiny | SERIES))
    assert forecaster.failures_.keys() == bad.keys()
    assert "Left out 'uneven'" in forecaster.summary()
    forecast = forecaster.predict(3, 80)
    assert forecast["unique_id"].unique().tolist() == [*tiny, *SERIES]
    assert np.isfinite(forecast.iloc[:, 2:]).all(axis=None)
    np.testing.assert_allclose(of(forecast, "flat")["forecast"], 3)
    assert of(forecast, "one")["ds"].tolist() == y.index[1:4].tolist()
    forecaster.save(tmp_path / "panel.json")
    assert tsf.PanelForecaster.load(tmp_path / "panel.json").failures_ == forecaster.failures_


@pytest.mark.parametrize("mode", ["combined", "pooled", "per-series"])
@pytest.mark.parametrize("length", [1, 2, 5, 40])
def test_a_panel_of_one_series(mode, length):
    forecaster = panel(mode).fit(long_frame({"only": pd.Series(autoregression(length))}))
    assert forecaster.predict(2, 80)["forecast"].between(40, 60).all() and forecaster.summary()


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.concat([FRAME, of(FRAME, "s4")[3:4]]), "series 's4' has the time 2004-08-01"),
        (FRAME.drop(columns="ds"), r"lacks the columns \['ds'\]"),
        (FRAME[:0], "empty"),
        (FRAME.assign(unique_id=None), "unique_id has a missing value"),
        (FRAME.assign(till=[f"no {at}" for at in range(len(FRAME))]), "at most 100 categories"),
        (FRAME.assign(y="many"), "y must be numeric"),
        (pd.concat([FRAME, FRAME["y"]], axis=1), "same name"),
        ([1, 2, 3], "must be a DataFrame"),
    ],
)
def test_bad_frames_are_named(frame, message):
    with pytest.raises((ValueError, TypeError), match=message):
        panel().fit(frame)


def driven_frame(lag):
    parts = [driven(90, lag, seed) for seed in range(5)]
    frame = long_frame({k: y for k, (y, _) in enumerate(parts)})
    frame["x"] = np.concatenate([exog["x"] for _, exog in parts])
    return frame, frame["ds"] > frame["ds"].iloc[85]


@pytest.mark.parametrize("mode", ["pooled", "per-series"])
def test_known_drivers_help_however_their_future_is_given(mode):
    frame, future = driven_frame(0)
    forecaster = panel(mode, known_ahead="x").fit(frame[~future])
    forecast = forecaster.predict(4, exog=frame[future].drop(columns="y"))
    assert mae(forecast["forecast"], frame["y"][future]) < mae(20, frame["y"][future]) / 2
    with pytest.raises(ValueError, match="driver 'x' is needed at 2021-03-28"):
        forecaster.predict(4)
    blanked = frame.assign(y=frame["y"].mask(future))
    assert panel(mode, known_ahead="x").fit(blanked).predict(4).equals(forecast)
    assert forecaster.update(blanked[future]).predict(4).equals(forecast)
    with pytest.raises(ValueError, match="lacks the drivers"):
        forecaster.predict(4, frame=frame.drop(columns="x"))


@pytest.mark.parametrize("mode", ["combined", "pooled"])
def test_backtests_end_with_each_series_and_never_see_the_future(mode):
    frame, future = driven_frame(1)
    frame, future = frame[3:], future[3:]
    options = {"h": 4, "windows": 2, "level": 80}
    usual = panel(mode).backtest(frame, **options)
    assert usual.forecasts["y"][20:].tolist() == frame["y"][future].tolist()
    changed = frame.assign(y=frame["y"] - 99 * future, x=frame["x"] + 99 * future)
    forecasts = panel(mode).backtest(changed, **options).forecasts
    assert forecasts.drop(columns="y").equals(usual.forecasts.drop(columns="y"))
    assert usual.scores().at["forecast", "mase"] < usual.scores().at["naive", "mase"]


def test_a_series_too_short_to_backtest_is_reported():
    with pytest.warns(tsf.FallbackWarning, match="'tiny'.*need 8 values"):
        result = panel().backtest(long_frame(SERIES | {"tiny": monthly(5)}), h=6)
    assert set(result.forecasts["unique_id"]) == set(SERIES)
