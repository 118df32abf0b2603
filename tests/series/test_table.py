import pickle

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
        (pd.Series(RAMP, pd.date_range("2020", periods=20)[::-1]), {}, "time order"),
        (RAMP, {"lags": 0}, "lags"),
        (RAMP, {"lags": 2.5}, "lags"),
        (RAMP, {"lags": [1, -1]}, "lags"),
        (RAMP, {"lags": 10**9}, "lags"),
        (RAMP, {"lags": []}, "at least one"),
        (RAMP, {"horizon": 0}, "horizon"),
        (RAMP, {"exog": RAMP[:5]}, "exog has 5 rows"),
        (RAMP, {"exog": {"a": ["x"] * 20}}, "exog column 'a'"),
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
