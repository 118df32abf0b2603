import numpy as np
import pandas as pd
import pytest
from forecast_helpers import QUICK, autoregression, driven, logistic, mae, monthly, noise

import deap_tsforecast as tsf

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def fit(y, exog=None, **settings):
    return tsf.Forecaster(**QUICK | settings).fit(y, exog)


def without(y, positions):
    y = y.copy()
    y.iloc[positions] = np.nan
    return y


@pytest.mark.parametrize(
    "gaps",
    [slice(0, 15), slice(50, 64), slice(117, 120), slice(3, 118, 5)],
    ids=["leading", "interior", "trailing", "many"],
)
def test_missing_values_keep_the_dates_and_the_season(gaps):
    y = monthly(132)
    forecast = fit(without(y[:120], gaps)).predict(12, 80)
    assert forecast.index.equals(y.index[120:]) and np.isfinite(forecast).all(axis=None)
    assert mae(forecast["forecast"], y[120:]) < mae(y[108:120], y[120:])


def test_a_missing_date_is_a_missing_value():
    y = without(monthly(), [20, 21, 90])
    dropped = fit(y.dropna())
    assert dropped.predict(6, 80).equals(fit(y).predict(6, 80))
    assert "3 missing" in dropped.summary()
    assert dropped.one_step(y.dropna()).index.equals(y.dropna().index)


@pytest.mark.parametrize(
    "gaps", [slice(1, 100, 2), slice(1, 95), slice(62, 99), slice(20, 100), slice(1, 100)]
)
def test_a_series_that_is_mostly_missing_is_forecast_with_a_warning(gaps):
    with pytest.warns(tsf.FallbackWarning, match="has no value at"):
        forecaster = fit(without(pd.Series(autoregression(100)), gaps))
    forecast = forecaster.predict(3, 80)
    assert forecast.index[0] == 100 and np.isfinite(forecast).all(axis=None)
    assert forecast["forecast"].between(40, 60).all() and forecaster.summary()


AWKWARD = {
    "zeros": np.zeros(50),
    "constant": np.full(50, -7.5),
    "one point": [3.0],
    "two points": [3.0, 4.0],
    "five points": [3, 1, 4, 1, 5],
    "twelve points": autoregression(12),
    "thirteen points": autoregression(13),
    "twenty points": autoregression(20),
    "negative": -monthly().to_numpy(),
    "both signs": noise(100),
    "intermittent": np.random.default_rng(0).poisson(0.2, 150),
    "one spike": np.eye(100)[40],
    "late start": np.append(np.zeros(80), 5 + noise(20)),
    "dies out": np.append(5 + noise(40), np.zeros(60)),
    "a step": np.repeat([1.0, 2.0], 50),
    "booleans": noise(80) > 0,
    "far from zero": 1e12 + noise(100),
    "nullable": pd.Series([1, None, 3, 4, 2, 5], dtype="Int64"),
    "one column": pd.DataFrame({"sales": autoregression(40)}),
}


@pytest.mark.parametrize("season", [None, 12])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_series_get_sane_forecasts(name, season):
    y = AWKWARD[name]
    values = pd.DataFrame(y).astype(float).to_numpy()
    low, high = np.nanmin(values), np.nanmax(values)
    forecaster = fit(y, season_length=season)
    forecast, room = forecaster.predict(4, [80, 95]), 4 * (high - low) + 1e-9
    assert np.isfinite(forecast).all(axis=None)
    assert forecast["forecast"].between(low - room, high + room).all()
    assert low < 0 or (forecast >= 0).all(axis=None)
    assert (np.diff(forecast[["lo-95", "lo-80", "forecast", "hi-80", "hi-95"]]) >= 0).all()
    assert np.isfinite(forecaster.sample_paths(3, 10)).all(axis=None)
    assert "naive" in forecaster.summary() and forecaster.to_text()
    following = forecaster.one_step(np.append(values, 0.0)).iloc[-1]
    assert following == pytest.approx(forecast.iloc[0, 0], rel=1e-9, abs=1e-12)


def test_a_fallback_to_smoothing_is_in_the_summary():
    assert "Only smoothing is used" in fit([3, 1, 4, 1, 5]).summary()


def test_fitting_leaves_the_callers_data_alone():
    y = autoregression(30)
    forecaster = fit(y)
    before = forecaster.predict(2)
    assert (y == autoregression(30)).all()
    y[:] = 0
    assert forecaster.predict(2).equals(before)


@pytest.mark.parametrize("family", ["formula", "network"])
def test_a_known_driver_is_used_at_every_step(family):
    y, exog = driven()
    forecaster = fit(y[:230], exog[:230], known_ahead=["x"], family=family)
    forecast = forecaster.predict(10, exog=exog[230:])
    assert mae(forecast["forecast"], y[230:]) < 0.3 < mae(y[:230].mean(), y[230:])
    assert forecaster.importance().index[0] == "x[t]"
    future = exog["x"][230:]
    for form in (future, future.to_numpy(), {"x": future.tolist()}, {"x": future[::-1]}, exog):
        assert forecaster.predict(10, exog=form).equals(forecast)
    assert fit(y[:230], exog, known_ahead="x", family=family).predict(10).equals(forecast)
    assert forecaster.one_step(y, exog).iloc[230] == pytest.approx(forecast.iloc[0, 0])
    paths = forecaster.sample_paths(10, 200, exog[230:])
    assert mae(paths.median(axis=1), y[230:]) < 0.3


def test_a_missing_future_driver_is_named_with_its_time():
    y, exog = driven()
    forecaster = fit(y[:230], exog[:230], known_ahead=["x"])
    for future, at in ((None, 230), (exog[230:235], 235), (without(exog, 233), 233)):
        with pytest.raises(ValueError, match=f"driver 'x' is needed at {y.index[at]}"):
            forecaster.predict(10, exog=future)
    with pytest.raises(ValueError, match=r"none of the drivers \['x'\]"):
        forecaster.predict(10, exog=exog.rename(columns={"x": "X"}))
    with pytest.raises(ValueError, match="3 rows, but 10"):
        forecaster.predict(10, exog=[1, 2, 3])
    with pytest.raises(ValueError, match="driver 'x'"):
        forecaster.one_step(y)


def test_a_past_only_driver_helps_and_its_future_is_never_read():
    y, exog = driven(lag=2)
    forecaster = fit(y[:230], exog[:230])
    forecast = forecaster.predict(6)
    assert mae(forecast["forecast"][:2], y[230:232]) < 0.3
    assert mae(forecaster.one_step(y, exog)[230:], y[230:]) < 0.3
    assert fit(y[:230], exog).predict(6).equals(forecast)
    assert forecaster.update(y[229:230], exog).predict(6).equals(forecast)
    with pytest.raises(ValueError, match="known_ahead"):
        forecaster.predict(6, exog=exog)


def test_a_past_only_driver_is_not_read_at_the_targets_time():
    y, exog = driven(lag=0)
    assert mae(fit(y[:200], exog).one_step(y, exog)[200:], y[200:]) > 1.5


def test_update_wants_the_drivers_that_the_model_reads():
    y, exog = driven(lag=1)
    exog["other"] = noise(len(y), 9)
    forecaster = fit(y[:230], exog)
    for given in (None, exog[["other"]]):
        with pytest.raises(ValueError, match="driver 'x' is needed"):
            forecaster.update(y[230:235], given)
    forecaster.update(y[230:235].to_numpy(), exog[230:235].to_numpy())
    assert forecaster.predict(1).iloc[0, 0] == pytest.approx(y.iloc[235], abs=0.5)


@pytest.mark.parametrize("gaps", [slice(0, 30), slice(0, 200), slice(5, 200, 9), slice(0, 0)])
@pytest.mark.parametrize("constant", [False, True])
def test_drivers_may_be_patchy_or_constant(gaps, constant):
    y, exog = driven(lag=1)
    exog["odd name [°C]"] = without(pd.Series(1.0 if constant else noise(240, 3), y.index), gaps)
    forecaster = fit(y[:230], exog)
    assert np.isfinite(forecaster.predict(3, 80)).all(axis=None) and forecaster.summary()
    assert mae(forecaster.one_step(y, exog)[230:], y[230:]) < 0.3
    assert ("start too late" in forecaster.summary()) == (gaps == slice(0, 200))


@pytest.mark.parametrize(
    ("y", "exog", "message"),
    [
        ([], None, "empty"),
        ([np.nan] * 5, None, "all of them are missing"),
        ([1, np.inf], None, "infinite value at position 1"),
        (["a", "b"], None, "numeric"),
        (np.ones((5, 2)), None, "one-dimensional"),
        (None, None, "one-dimensional"),
        ([1e200, 1], None, "rescale"),
        ([1e-200, 2e-200], None, "rescale"),
        ([1, 2, 3], [1, 2], "2 rows, but 3"),
        ([1, 2, 3], 5, "exog must be a table"),
        ([1, 2, 3], {"x": ["1", "b", "3"]}, "exog column 'x' must be numeric"),
        ([1, 2, 3], {"x": [np.nan] * 3}, "no value at any"),
        (monthly(3), pd.DataFrame({"x": [1, 2, 3]}), "in exog, the times from 0 to 2"),
    ],
)
def test_bad_data_is_named(y, exog, message):
    with pytest.raises(ValueError, match=message):
        fit(y, exog)


@pytest.mark.parametrize(
    "setting",
    [
        {"season_length": 0}, {"season_length": 1.5}, {"lags": 0}, {"lags": []},
        {"family": "tree"}, {"horizon": 0}, {"population": 10**9}, {"runs": 0}, {"seed": -1},
        {"generations": -1}, {"max_time": -1}, {"workers": 0}, {"known_ahead": ["x"]},
        {"simple_members": "no"}, {"toolbox": 3}, {"generation": 3},
    ],
    ids=str,
)  # fmt: skip
def test_bad_settings_are_named(setting):
    with pytest.raises((ValueError, TypeError), match=next(iter(setting))):
        fit(logistic(60), **setting)


def test_lags_that_the_series_cannot_fill_are_refused():
    with pytest.raises(ValueError, match="reach back 500 steps"):
        fit(logistic(60), lags=500)


def test_bad_requests_are_named():
    with pytest.raises(ValueError, match="call fit first"):
        tsf.Forecaster().predict(1)
    forecaster = fit([3, 1, 4, 1, 5])
    for h in (0, 2.5, 10**9, None):
        with pytest.raises(ValueError, match="h must be"):
            forecaster.predict(h)
    for level in (0.95, 100, "80", [80, None]):
        with pytest.raises(ValueError, match="in percent"):
            forecaster.predict(1, level)
    with pytest.raises(ValueError, match="number of paths"):
        forecaster.sample_paths(10, 10**9)
