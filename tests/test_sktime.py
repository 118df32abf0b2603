"""The sktime adapter, against sktime's own checks and against `Forecaster`."""

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.base import ForecastingHorizon
from sktime.utils.estimator_checks import check_estimator

import deap_tsforecast as tsf
from deap_tsforecast.sktime import EvolvedForecaster

SMALL = {"population": 10, "generations": 2, "runs": 1}
Y = tsf.datasets.airline().to_period("M")


@pytest.mark.filterwarnings("ignore")
def test_check_estimator():
    small = EvolvedForecaster.create_test_instance()
    results = check_estimator(small, raise_exceptions=True, verbose=False)
    assert len(results) > 100 and set(results.values()) == {"PASSED"}


def test_forecasts_are_the_forecasters():
    ours, theirs = tsf.Forecaster(**SMALL).fit(Y), EvolvedForecaster(**SMALL).fit(Y)
    expected = ours.predict(5, 80).iloc[[1, 4]]
    pd.testing.assert_series_equal(
        theirs.predict([2, 5]), expected["forecast"], check_names=False, check_freq=False
    )
    quantiles = theirs.predict_quantiles([2, 5], alpha=[0.1, 0.5, 0.9])
    np.testing.assert_allclose(quantiles, expected[["lo-80", "forecast", "hi-80"]])
    interval = theirs.predict_interval([2, 5], coverage=0.8)
    np.testing.assert_allclose(interval, expected[["lo-80", "hi-80"]])
    np.testing.assert_allclose(theirs.predict([-1, 0]), ours.one_step(Y).iloc[-2:])


@pytest.mark.parametrize("refit", [False, True])
def test_update(refit):
    theirs = EvolvedForecaster(**SMALL).fit(Y[:120]).update(Y[120:], update_params=refit)
    ours = tsf.Forecaster(**SMALL)
    ours = ours.fit(Y) if refit else ours.fit(Y[:120]).update(Y[120:])
    np.testing.assert_allclose(theirs.predict([1, 2]), ours.predict(2)["forecast"])


def test_an_earlier_cutoff_sees_nothing_later():
    model = EvolvedForecaster(**SMALL).fit(Y[:120])
    before = model.predict([1, 2])
    model.update(Y[120:], update_params=False).update(Y[110:120], update_params=False)
    pd.testing.assert_series_equal(model.predict([1, 2]), before)


def test_exogenous_data_is_known_ahead():
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"price": generator.normal(size=103)})
    y = 3 * X["price"] + generator.normal(0, 0.05, 103)
    model = EvolvedForecaster(**SMALL).fit(y[:100], X[:100])
    np.testing.assert_allclose(model.predict([1, 2, 3], X[100:]), y[100:], atol=0.3)


INDEXES = {
    "every fifth year": pd.Index(range(1800, 2020, 5)),
    "listed years": pd.Index(np.arange(1800, 2020, 5)),
    "pairs of months": pd.period_range("2001-03", periods=44, freq="2M"),
    "every third day": pd.date_range("2020", periods=44, freq="3D"),
    "month starts": pd.date_range("2020", periods=44, freq="MS"),
    "business days": pd.bdate_range("2020", periods=44),
    "trading days": tsf.datasets.ge().index[:44],
}


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("name", "gaps"),
    [(name, False) for name in INDEXES] + [(name, True) for name in list(INDEXES)[:-1]],
)
def test_horizons_count_in_the_series_own_steps(name, gaps):
    index = INDEXES[name]
    y = pd.Series(np.arange(44.0), index)
    seen = y.iloc[:40].drop(index[[9, 33, 38]]) if gaps else y.iloc[:40]
    model = EvolvedForecaster(**SMALL, season_length=1).fit(seen)

    def check(forecast, positions):
        assert forecast.index.tolist() == index[positions].tolist()
        np.testing.assert_allclose(np.c_[forecast].mean(axis=1), positions, atol=1.5)

    def both_ways(steps, now):
        return steps, ForecastingHorizon(index[np.add(steps, now)], is_relative=False)

    for fh in both_ways([1, 3], 39):
        check(model.predict(fh), [40, 42])
        check(model.predict_interval(fh, coverage=0.5), [40, 42])
    for fh in both_ways([-12, -1, 0, 2], 39):
        check(model.predict(fh), [27, 38, 39, 41])
    model.predict([1])
    residuals = model.predict_residuals(seen.iloc[20:28])
    assert residuals.index.equals(seen.index[20:28]) and (residuals.abs() < 1.5).all()
    for now, refit in ((40, False), (41, True)):
        model.update(y.iloc[[now]], update_params=refit)
        for fh in both_ways([1, 2], now):
            check(model.predict(fh), [now + 1, now + 2])


def test_times_between_steps_and_in_sample_intervals_are_refused():
    model = EvolvedForecaster(**SMALL).fit(pd.Series(np.arange(44.0), INDEXES["listed years"]))
    with pytest.raises(ValueError, match="do not fall on the series' own"):
        model.predict(ForecastingHorizon([2021], is_relative=False))
    with pytest.raises(NotImplementedError, match="in-sample"):
        model.predict_interval([0, 1])


def test_a_text_driver_has_its_planted_effect():
    generator = np.random.default_rng(0)
    times = pd.period_range("2020-01-01", periods=220, freq="D")
    X = pd.DataFrame({"sky": generator.choice(["sun", "rain", "snow"], 220)}, times)
    truth = 50 + X["sky"].map({"sun": 0, "rain": -10, "snow": -20})
    y = truth + generator.normal(size=220)
    forecaster = EvolvedForecaster(runs=1).fit(y[:200], X[:200])
    forecaster.update(y[200:210], X[200:210], update_params=False)
    assert np.abs(forecaster.predict(range(1, 11), X[210:]) - truth[210:]).max() < 1.5
