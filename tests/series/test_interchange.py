"""Polars data gives what the same pandas data gives."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from forecast_helpers import driven, long_frame, monthly
from matplotlib.figure import Figure
from pandas.testing import assert_frame_equal

import deap_tsforecast as tsf

SMALL = {"population": 10, "generations": 2, "runs": 1}
Y, X = driven(90)


def polars(data, times="day"):
    """pandas data with its index as the last column."""
    frame = data.to_frame("sales") if isinstance(data, pd.Series) else data
    return pl.from_pandas(frame.assign(**{times: frame.index}))


def assert_same_table(ours, theirs):
    assert_frame_equal(ours.to_frame(), theirs.to_frame(), check_names=False, check_freq=False)


@pytest.mark.parametrize(
    ("index", "times"),
    [
        (Y.index, "day"),
        (pd.date_range("2021-03-26", periods=90, freq="h", tz="Europe/Paris"), "hour"),
        (pd.timedelta_range(0, periods=90, freq="10s"), "elapsed"),
        (pd.Index(range(1900, 1990)), "ds"),
        (Y.index.strftime("%Y-%m-%d"), "ds"),
    ],
)
def test_the_column_of_times_is_the_index(index, times):
    y, exog = Y.set_axis(index).drop(index[40]).iloc[::-1], X.set_axis(index).iloc[5:]
    table = tsf.LagTable(polars(y, times), 2, exog=polars(exog, times))
    assert_same_table(table, tsf.LagTable(y, 2, exog=exog))
    assert len(table) == 90 - 6 - 3  # before the driver starts, and around the gap


def test_columns_of_each_type_with_nulls():
    def column(*values):
        return [*values, None] * 5

    y = pl.Series(range(20)).cast(pl.UInt8).scatter(6, None)
    exog = pl.DataFrame(
        {
            "count": column(1, 5, 2),
            "open": column(True, False, True),
            "price": column(Decimal("1.5"), Decimal("2.5"), Decimal("0.5")),
            "sky": column("sun", "rain", "sun"),
            "shift": pl.Series(column("b", "a", "b"), dtype=pl.Enum(["b", "a"])),
        }
    )
    numbers = {"count": column(1, 5, 2), "open": column(1, 0, 1), "price": column(1.5, 2.5, 0.5)}
    same = pd.DataFrame(numbers | {"sky": column("sun", "rain", "sun"), "shift": column(*"bab")})
    expected = tsf.LagTable(pd.Series(range(20)).drop(6).reindex(range(20)), 1, exog=same)
    assert_same_table(tsf.LagTable(y, 1, exog=exog), expected)


def test_data_without_times_goes_by_position():
    expected = tsf.LagTable(Y, 2, exog=X)
    bare = pl.from_pandas(X)
    for exog in (bare, bare["x"], {"x": bare["x"]}, pa.table({"x": X["x"].to_numpy()})):
        assert_same_table(tsf.LagTable(polars(Y), 2, exog=exog), expected)
    with pytest.raises(ValueError, match="exog has 89 rows"):
        tsf.LagTable(polars(Y), 2, exog=bare[1:])


def test_unclear_frames_are_refused():
    frame = polars(Y)
    with pytest.raises(ValueError, match=r"several columns of times, \['day', 'paid'\]"):
        tsf.LagTable(frame.with_columns(paid="day"))
    with pytest.raises(ValueError, match=r"one column of values.*'sales', 'day', 'cost'"):
        tsf.Forecaster().fit(frame.with_columns(cost=1))
    with pytest.raises(TypeError, match="collect"):
        tsf.LagTable(frame.lazy())
    with pytest.raises(ValueError, match="y must be numeric"):
        tsf.LagTable(frame["day"])


def test_a_forecaster():
    y, past, future = Y[:80], X[:80], X[80:]
    theirs = tsf.Forecaster(known_ahead=["x"], **SMALL).fit(y, past)
    ours = tsf.Forecaster(known_ahead=["x"], **SMALL)
    ours.fit(polars(y).cast({"day": pl.Date}), polars(past))
    expected = theirs.predict(10, 80, future)
    assert np.abs(expected["forecast"] - Y[80:]).max() < 0.5
    for exog in (polars(X).reverse(), pl.from_pandas(future)):
        assert_frame_equal(ours.predict(10, 80, exog), expected, check_index_type=False)
    assert_frame_equal(
        ours.backtest(polars(Y), 3, 2, exog=polars(X)).forecasts,
        theirs.backtest(Y, 3, 2, exog=X).forecasts,
    )


def test_several_recordings():
    parts = [Y[:50], Y[55:]]
    ours, theirs = (tsf.Forecaster(**SMALL).fit(y) for y in ([*map(polars, parts)], parts))
    assert_frame_equal(ours.predict(3), theirs.predict(3))


def test_a_panel():
    frame = long_frame({name: monthly(40, seed) for seed, name in enumerate("ab")})
    early, late = frame[frame["ds"] < "2008"], frame[frame["ds"] >= "2008"]
    ours, theirs = (
        tsf.PanelForecaster(mode="pooled", **SMALL).fit(read(early)).update(read(late))
        for read in (pl.from_pandas, pd.DataFrame)
    )
    assert_frame_equal(ours.predict(3, 80), theirs.predict(3, 80))
    assert_frame_equal(ours.predict(2, frame=pl.from_pandas(early)), theirs.predict(2, frame=early))


def test_effects():
    options = {"known_ahead": ["x"], "evolve": False}
    ours = tsf.fit_effects(polars(Y[:80]), 5, polars(X), **options)
    theirs = tsf.fit_effects(Y[:80], 5, X, **options)
    assert ours.to_dict() == theirs.to_dict()
    expected = theirs.explain(Y[:80], 5, X)
    for exog in (polars(X), pl.from_pandas(X)):
        assert_frame_equal(ours.explain(polars(Y[:80]), 5, exog), expected)


def test_an_experiment():
    ours, theirs = (
        tsf.run_experiment(
            {"plain": tsf.formula_toolbox}, tsf.LagTable(y, 2).split(60), 2, population=10, ngen=1
        ).runs.drop(columns="seconds")
        for y in (polars(Y), Y)
    )
    assert_frame_equal(ours, theirs)


@pytest.mark.parametrize("name", ["mae", "nmse", "mape", "smape", "mase", "direction"])
def test_metrics(name):
    metric, count = getattr(tsf.metrics, name), 3 if name in ("mase", "direction") else 2
    arguments = [Y, Y[::-1], Y * 1.01][:count]
    expected = metric(*arguments)
    assert metric(*map(polars, arguments)) == expected
    assert metric(*map(pl.from_pandas, arguments)) == expected


def test_the_times_are_not_among_the_draws():
    draws = pd.DataFrame({"first": Y - 1, "second": Y + 2})
    assert tsf.metrics.crps(polars(Y), polars(draws)) == tsf.metrics.crps(Y, draws)


def test_plots():
    forecast = pd.DataFrame({"forecast": Y[80:], "lo-80": Y[80:] - 1, "hi-80": Y[80:] + 1})
    ours = tsf.plots.fan_chart(polars(forecast), polars(Y), ax=Figure().add_subplot())
    theirs = tsf.plots.fan_chart(forecast, Y, ax=Figure().add_subplot())
    assert ours.get_ylabel() == "sales" and len(ours.lines) == 2
    for own, other in zip(ours.lines, theirs.lines, strict=True):
        np.testing.assert_array_equal(own.get_xydata(), other.get_xydata())


def test_a_fitted_forecaster_takes_more_data():
    ours, theirs = (tsf.Forecaster(known_ahead=["x"], **SMALL).fit(Y[:70], X[:70]) for _ in "ab")
    shuffled = Y.sample(frac=1, random_state=0)
    forecasts = ours.one_step(polars(shuffled), polars(X))
    np.testing.assert_array_equal(forecasts, theirs.one_step(shuffled, X))
    assert forecasts.index.equals(shuffled.index)
    expected = theirs.predict(3, exog=X[20:], y=Y[20:80])
    for exog in (polars(X), pl.from_pandas(X[20:])):
        assert_frame_equal(ours.predict(3, exog=exog, y=polars(Y[20:80])), expected)
    ours.update(polars(Y[65:75]), polars(X[65:75]))
    ours.update(pl.from_pandas(Y[75:80]), pl.from_pandas(X[75:80]))
    theirs.update(Y[70:80], X[70:80])
    assert_frame_equal(ours.predict(3, exog=X), theirs.predict(3, exog=X))


def test_losses():
    losses = [Y.abs(), X["x"].abs()]
    assert tsf.diebold_mariano(*map(pl.from_pandas, losses)) == tsf.diebold_mariano(*losses)
