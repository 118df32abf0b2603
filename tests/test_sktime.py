"""The sktime adapter, against sktime's own checks and against `Forecaster`."""

import numpy as np
import pandas as pd
import pytest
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
