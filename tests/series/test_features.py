import json

import numpy as np
import pandas as pd
import pytest

import deap_tsforecast as tsf
from deap_tsforecast.series.rows import History, Rows

Y = pd.Series(np.random.default_rng(0).normal(size=80)).mask(lambda y: y.index == 40)
HEAT = Y.fillna(0) ** 2
RUNS = Y.isna().cumsum()

# Each feature's value at each origin, two steps before its target.
EXPECTED = {
    tsf.Lag(3): Y.shift(2),
    tsf.Difference(2, 3): Y.diff(3).shift(1),
    tsf.Rolling(5): Y.rolling(5).mean(),
    tsf.Rolling(5, "min"): Y.rolling(5).min(),
    tsf.Rolling(5, "max"): Y.rolling(5).max(),
    tsf.Rolling(5, "std"): Y.rolling(5).std(ddof=0),
    tsf.Smoothed(0.3): Y.dropna()
    .groupby(RUNS)
    .transform(lambda run: run.ewm(alpha=0.3, adjust=False).mean())
    .reindex(Y.index),
    tsf.SeasonalLag(7): Y.shift(5),
    tsf.SeasonalLag(7, 2): Y.shift(12),
    tsf.SeasonalLag(1): Y,
    tsf.Fourier(12, 2): np.sin(2 * np.pi * 2 * (Y.index + 2) / 12),
    tsf.Fourier(7.5, wave="cos"): np.cos(2 * np.pi * (Y.index + 2) / 7.5),
    tsf.DriverLag("heat", 2): HEAT.shift(1),
    tsf.DriverLag("heat", 0): HEAT.shift(-2),
}
HISTORY = History(Y.to_numpy(), {"heat": HEAT.to_numpy()})


@pytest.mark.parametrize("feature", EXPECTED, ids=str)
def test_features_match_pandas_and_keep_to_their_own_series(feature):
    rows = Rows(History.join([HISTORY, HISTORY]), np.arange(160), 2)
    np.testing.assert_allclose(rows.column(feature), np.tile(EXPECTED[feature], 2), atol=1e-12)


@pytest.mark.parametrize("feature", EXPECTED, ids=str)
def test_features_do_not_see_the_future_and_have_a_plain_form(feature):
    changed = History(np.where(Y.index > 30, 99, Y), HISTORY.drivers)
    before, after = (Rows(h, np.arange(31), 2).column(feature) for h in (HISTORY, changed))
    np.testing.assert_array_equal(before, after)
    assert tsf.Feature.from_dict(json.loads(json.dumps(feature.to_dict()))) == feature


def test_names_are_distinct_identifiers():
    drivers = ["a b", "a_b", "a_20_b", "é", "__import__('os')", "", "1"]
    names = [feature.name for feature in [*EXPECTED, *map(tsf.DriverLag, drivers)]]
    assert len(set(names)) == len(names)
    assert all(name.isidentifier() for name in names)


@pytest.mark.parametrize(
    ("kind", "arguments", "cause"),
    [
        (tsf.Lag, [0], "lag"),
        (tsf.Rolling, [3, "median"], "statistic"),
        (tsf.Smoothed, [1.5], "alpha"),
        (tsf.Fourier, [1], "period"),
        (tsf.DriverLag, ["a", -1], "lag"),
    ],
)
def test_bad_features_are_named(kind, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        kind(*arguments)
