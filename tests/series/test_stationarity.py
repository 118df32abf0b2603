import numpy as np
import pytest
from statsmodels.tsa.stattools import adfuller

from deap_tsforecast.series.stationarity import dickey_fuller, has_season, trend_of

NOISE = np.random.default_rng(0).normal(size=300)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("trend", [False, True])
@pytest.mark.parametrize(("count", "lags"), [(12, 0), (40, 3), (300, 6)])
def test_the_test_is_that_of_statsmodels(count, lags, trend):
    walk = NOISE[:count].cumsum()
    expected = adfuller(walk, lags, "ct" if trend else "c", autolag=None)
    test = dickey_fuller(walk, trend)
    assert (test.statistic, test.critical) == pytest.approx((expected[0], expected[4]["1%"]))


@pytest.mark.parametrize("trend", [False, True])
@pytest.mark.parametrize("count", [12, 40])
def test_one_random_walk_in_a_hundred_is_rejected(count, trend):
    walks = np.random.default_rng(1).normal(size=(2000, count)).cumsum(axis=1)
    assert 0.004 < np.mean([dickey_fuller(walk, trend).rejects() for walk in walks]) < 0.018


@pytest.mark.parametrize("unit", [1e-60, 1, 1e60])
def test_trends(unit):
    line = np.arange(300.0)
    series = [NOISE, NOISE + line, NOISE.cumsum(), np.sin(line), line, 0 * line, NOISE[:3]]
    expected = ["none", "linear", "difference", "none", *["difference"] * 3]
    assert [trend_of(unit * own) for own in series] == expected


def test_gaps_are_left_out():
    gaps = np.where(np.arange(300) % 5, 0, np.nan)
    assert dickey_fuller(NOISE + gaps).rejects()
    assert not dickey_fuller(NOISE.cumsum() + gaps).rejects()


def test_seasons():
    assert has_season(NOISE + 3 * np.sin(np.arange(300) * np.pi / 6), 12)
    assert not has_season(NOISE, 12)
