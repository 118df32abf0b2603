import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import deap_tsforecast as tsf


def test_rows_hold_the_past_and_the_target():
    table = tsf.LagTable([1, 2, 4, 8, 16, 32], lags=2)
    assert table.X.tolist() == [[2, 1], [4, 2], [8, 4], [16, 8]]
    assert table.target.tolist() == [4, 8, 16, 32]
    assert table.last.tolist() == [2, 4, 8, 16]


@pytest.mark.parametrize("horizon", [1, 3])
def test_lag_list_horizon_and_gaps_match_pandas(horizon):
    y = pd.Series(np.random.default_rng(0).normal(size=60), pd.date_range("2020", periods=60))
    y.iloc[[10, 31, 32]] = np.nan
    shifted = {f"y[t-{lag}]": y.shift(lag + horizon - 1) for lag in (1, 4)}
    expected = pd.DataFrame({**shifted, "target": y}).dropna()
    frame = tsf.LagTable(y, lags=[4, 1], horizon=horizon).to_frame()
    pd.testing.assert_frame_equal(frame, expected, check_freq=False)


@pytest.mark.parametrize("wrap", [pd.DataFrame, dict])
def test_drivers_are_aligned_by_index(wrap):
    y = pd.Series(np.arange(10.0) ** 2, pd.date_range("2020", periods=10))
    heat = pd.Series(np.arange(10.0), y.index)
    table = tsf.LagTable(y, 1, exog=wrap({"heat": heat[::-1]}), exog_lags={"heat": [0, 2]})
    frame = table.to_frame()
    assert frame["heat[t]"].tolist() == list(range(2, 10))
    assert frame["heat[t-2]"].tolist() == list(range(8))


@pytest.mark.parametrize("horizon", [1, 4])
def test_the_earlier_split_knows_nothing_later(horizon):
    earlier, later = tsf.LagTable(np.arange(100.0), 3, horizon).split(0.7)
    assert earlier.target.max() == earlier.history.values.max() == later.last.min()
    assert later.target[-1] == 99


def test_every_kind_of_missing_value_is_left_out():
    values = [1, 2, None, 4, 5, 7]
    masked = np.ma.array([1, 2, 3, 4, 5, 7], mask=[0, 0, 1, 0, 0, 0])
    for y in (values, pd.Series(values, dtype="Int64"), masked):
        assert tsf.LagTable(y, 1).target.tolist() == [2, 5, 7]


def test_a_table_owns_its_values_and_pickles():
    y = np.arange(10.0)
    table = tsf.LagTable(y, 2)
    y[:] = 0
    assert pickle.loads(pickle.dumps(table)).X[0].tolist() == [1, 0]


RAMP = np.arange(20.0)


@pytest.mark.parametrize(
    ("y", "options", "cause"),
    [
        ([], {}, "too short"),
        ([1, 2, 3], {}, "too short"),
        ([np.nan] * 30, {}, "missing"),
        ([5] * 30, {}, "constant"),
        ([1, np.inf, 2], {}, "infinite value at position 1"),
        (list("abcdef"), {}, "numeric"),
        (pd.date_range("2020", periods=30), {}, "numeric"),
        (RAMP + 1j, {}, "numeric"),
        (RAMP.reshape(4, 5), {}, "one-dimensional"),
        (pd.Series(RAMP, pd.date_range("2020", periods=10).repeat(2)), {}, "twice"),
        (pd.Series(RAMP, [*range(1990, 2009), 1995]), {}, "1995 twice"),
        (pd.Series(RAMP), {"exog": pd.Series(RAMP, range(50, 70))}, "no value at any"),
        (RAMP, {"lags": 0}, "lags"),
        (RAMP, {"lags": 2.5}, "lags"),
        (RAMP, {"lags": [1, -1]}, "lags"),
        (RAMP, {"lags": 10**9}, "lags"),
        (RAMP, {"lags": []}, "at least one"),
        (RAMP, {"horizon": 0}, "horizon"),
        (RAMP, {"exog": RAMP[:5]}, "exog has 5 rows"),
        (RAMP, {"exog": {"a": ["x"] + ["1"] * 19}}, "exog column 'a'"),
        (RAMP, {"exog": {"a": RAMP}, "exog_lags": {"b": 1}}, "no driver 'b'"),
        (RAMP, {"features": ["mean"]}, "must be a Feature"),
    ],
)
def test_bad_input_is_named(y, options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        tsf.LagTable(y, **options)


@pytest.mark.parametrize("at", [0, 1.0, 1.5, 500, -3])
def test_an_impossible_split_is_refused(at):
    with pytest.raises(ValueError, match="split"):
        tsf.LagTable(RAMP, 2).split(at)


def test_bundled_series():
    assert tsf.datasets.laser()[:5].tolist() == [86, 141, 95, 41, 22]
    assert (tsf.datasets.kim_zhang_laser()[:3] * 255).round().tolist() == [86, 95, 22]
    assert tsf.datasets.airline().iloc[[0, -1]].tolist() == [112, 432]
    assert len(tsf.datasets.ge()) == 1002


INDEXES = {
    "days": pd.date_range("2020", periods=60),
    "business days": pd.bdate_range("2020", periods=60),
    "hours over a clock change": pd.date_range("2021-03-27", periods=60, freq="h", tz="CET"),
    "months": pd.period_range("2020-03", periods=60, freq="M"),
    "every fifth year": pd.Index(range(1700, 2000, 5)),
    "text": pd.date_range("2020", periods=60).astype(str),
    "durations": pd.timedelta_range(0, periods=60, freq="10s"),
}


@pytest.mark.parametrize("index", INDEXES.values(), ids=list(INDEXES))
def test_any_order_and_absent_times_are_the_sorted_series_with_gaps(index):
    y = pd.Series(np.random.default_rng(0).normal(size=60), index)
    given = y.drop(index[[7, *range(20, 26)]]).sample(frac=1, random_state=0)
    gappy = given.reindex(index)
    columns = {"y[t-1]": gappy.shift(2), "y[t-2]": gappy.shift(3), "u[t]": -y, "target": gappy}
    for exog in ({"u": -y[::-1]}, {"u": -given.to_numpy()}):
        table = tsf.LagTable(given, 2, 2, exog, [0])
        expected = pd.DataFrame(columns).dropna()
        pd.testing.assert_frame_equal(table.to_frame(), expected, check_freq=False)
        assert table.split(10)[1].with_features([tsf.Lag(3)]).index[-1] == index[-1]


@pytest.mark.parametrize(
    "index",
    [
        list("zyxwvutsrq"),
        pd.MultiIndex.from_product([["b", "a"], range(5)]),
        np.linspace(3, 0.1, 10),
        [*range(5), *range(5)],
    ],
)
def test_labels_that_are_not_times_keep_their_order(index):
    y = pd.Series(np.arange(10.0), index)
    table = tsf.LagTable(y, 1, exog={"u": -y}, exog_lags=[0])
    assert table.X.tolist() == [[at - 1, -at] for at in range(1, 10)]
    assert table.index.equals(y.index[1:])


def test_uneven_times_are_refused_with_advice_that_works():
    y = pd.Series(RAMP, pd.Timestamp("2020") + pd.to_timedelta(RAMP**2.5, "h"))
    with pytest.raises(ValueError, match=r"not evenly spaced.*reset_index\(drop=True\)"):
        tsf.LagTable(y, 2)
    assert len(tsf.LagTable(y.reset_index(drop=True), 2)) == 18


def test_a_driver_may_have_more_times_than_the_series():
    hours = pd.date_range("2019-12-01", "2020-04-01", freq="h")
    driver = pd.Series(np.arange(len(hours), dtype=float), hours)
    for index in (pd.bdate_range("2020", periods=20), tsf.datasets.ge().index[:20]):
        shifted = driver.set_axis(hours + (index[0] - pd.Timestamp("2020")))
        table = tsf.LagTable(pd.Series(RAMP, index), 1, exog={"u": shifted}, exog_lags=[0])
        assert table.X[:, 1].tolist() == shifted[index[1:]].tolist()


def test_the_bundled_trading_days_are_consecutive():
    prices = tsf.datasets.ge()
    for part in (prices, prices[2:], prices["1996":], np.log(prices).diff().dropna(), prices[::5]):
        assert np.array_equal(tsf.LagTable(part, 10).X, tsf.LagTable(part.to_numpy(), 10).X)
    assert np.array_equal(tsf.LagTable(prices[::-1], 10).X, tsf.LagTable(prices, 10).X)


@pytest.mark.parametrize(
    ("index", "period", "phase"),
    [
        (pd.date_range("1987-05", periods=60, freq="ME"), 12, lambda own: own.month - 1),
        (pd.period_range("1700Q3", periods=60, freq="Q"), 4, lambda own: own.quarter - 1),
        (pd.date_range("2020-01-02", periods=60), 7, lambda own: own.day_of_week),
        (pd.bdate_range("1999-01-06", periods=60), 5, lambda own: own.day_of_week),
        (
            pd.date_range("2021-01-05 07:00", periods=60, freq="h", tz="Asia/Kolkata"),
            24,
            lambda own: own.hour,
        ),
        (pd.Index(range(1903, 1963)), 11, lambda own: own),
    ],
)
def test_waves_keep_to_the_calendar(index, period, phase):
    table = tsf.LagTable(pd.Series(np.arange(60.0), index), 1, features=[tsf.Fourier(period)])
    for part in (table, *table.split(0.5)):
        expected = np.sin(2 * np.pi * np.asarray(phase(part.index)) / period)
        np.testing.assert_allclose(part.X[:, 1], expected, atol=1e-9)


def test_waves_saved_in_format_1_count_from_the_first_row():
    saved = json.loads((Path(__file__).parents[1] / "saved" / "fourier-v1.json").read_text())
    table = tsf.LagTable(tsf.datasets.airline()[5:30], 1, features=[tsf.Fourier(12)])
    model = tsf.model_from_dict(saved["model"])
    for own in (model, tsf.model_from_dict(model.to_dict())):
        np.testing.assert_allclose(own.predict(table), saved["forecasts"])
