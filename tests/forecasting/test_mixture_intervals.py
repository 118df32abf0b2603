"""`Forecaster(family="network")` draws its intervals and paths from a mixture of networks."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from forecast_helpers import QUICK, autoregression, driven, monthly, noise, regimes
from scipy import stats

import deap_tsforecast as tsf

pytestmark = pytest.mark.filterwarnings("error")
SETTINGS = {"family": "network", "population": 40, "generations": 30, "runs": 2, "lags": 2}
Y = regimes(1600)


def forecaster(**settings):
    return tsf.Forecaster(**SETTINGS | settings)


def width(forecast, level=80):
    return (forecast[f"hi-{level}"] - forecast[f"lo-{level}"]).to_numpy()


@pytest.fixture(scope="module")
def fitted():
    return forecaster().fit(Y[:1500])


@pytest.mark.parametrize("last", [-0.6, 1.0])
def test_every_step_follows_the_planted_process(fitted, last):
    truth = [np.full(20_000, last)]
    for shocks in np.random.default_rng(1).normal(size=(4, 20_000)):
        truth.append(0.6 * truth[-1] + np.where(truth[-1] > 0, 1.5, 0.3) * shocks)
    y = np.append(Y[:1500], last)
    paths, forecast = fitted.sample_paths(4, 2000, y=y), fitted.predict(4, 80, y=y)
    for drawn, true in zip(paths.to_numpy(), truth[1:], strict=True):
        assert stats.wasserstein_distance(drawn, true) < 0.3 * true.std()
    np.testing.assert_allclose(
        forecast[["lo-80", "hi-80"]], paths.quantile([0.1, 0.9], axis=1).T, atol=0.03
    )
    assert width(forecast)[0] == pytest.approx(2 * 1.2816 * truth[1].std(), rel=0.25)


def test_update_save_and_load_keep_the_mixture(fitted, tmp_path):
    fitted.save(tmp_path / "model.json")
    loaded = tsf.Forecaster.load(tmp_path / "model.json")
    assert "drawn from a mixture of 4 networks" in loaded.summary()
    assert loaded.sample_paths(3, 20).equals(fitted.sample_paths(3, 20))
    assert not loaded.sample_paths(3, 20, seed=1).equals(fitted.sample_paths(3, 20))
    assert loaded.predict(2, 80).equals(fitted.predict(5, [80, 95]).iloc[:2, :3])
    calm, wild = (width(loaded.update(last).predict(1, 80))[0] for last in (-0.6, 1.0))
    assert wild > 3 * calm
    loaded.pick(0)  # one formula, with intervals from its own errors
    calm, wild = (width(loaded.update(last).predict(1, 80))[0] for last in (-0.6, 1.0))
    assert wild == pytest.approx(calm)


def test_far_tails_and_far_steps_keep_growing(fitted, monkeypatch):
    monkeypatch.setattr("deap_tsforecast.forecasting.fitted.DRAWN_STEPS", 20)
    forecast = fitted.predict(30, [80, 99, 99.9, 99.999])
    widths = np.array([width(forecast, level) for level in (80, 99, 99.9, 99.999)])
    assert (np.diff(widths, axis=0) > 0).all()
    assert widths[0, 20:] == pytest.approx(widths[0, 19], rel=0.3)


def test_a_backtest_covers_each_regime():
    table = forecaster().backtest(Y, windows=150, level=80).forecasts
    inside, calm = table["y"].between(table["lo-80"], table["hi-80"]), Y[-151:-1] <= 0
    assert inside.groupby(calm).mean().between(0.68, 0.93).all()
    assert np.median(width(table[calm])) < np.median(width(table[~calm])) / 3


def test_through_a_season_and_a_trend_a_known_driver_sets_the_width():
    t = np.arange(1210)
    storm = (np.random.default_rng(3).random(1210) < 0.3).astype(float)
    storm[-10:] = np.tile([0, 1], 5)
    mean = 0.05 * t + 10 * np.sin(t * np.pi / 6)
    y, exog = pd.Series(mean + (0.5 + 2 * storm) * noise(1210)), pd.DataFrame({"storm": storm})
    model = forecaster(season_length=12, known_ahead="storm", lags=None).fit(y[:1200], exog[:1200])
    forecast = model.predict(10, 80, exog[1200:])
    np.testing.assert_allclose(width(forecast), 2 * 1.2816 * (0.5 + 2 * storm[1200:]), rtol=0.3)
    np.testing.assert_allclose(
        model.sample_paths(10, exog=exog).mean(axis=1), mean[1200:], atol=0.7
    )
    with pytest.raises(ValueError, match="driver 'storm' is needed"):
        model.predict(10, 80)


def test_a_drivers_unknown_future_widens_the_steps_that_read_it():
    y, exog = driven(400, lag=2)
    widths = width(forecaster(simple_members=False).fit(y, exog).predict(4, 80))
    assert widths[:2].max() < 3 and widths[2:].min() > 2 * 1.2816 * 3 * 0.9


def test_a_toolbox_that_scores_distributions_gives_the_mixture_too():
    for metric, expected in (("crps", True), ("nmse", False)):
        toolbox = partial(tsf.network_toolbox, metric=metric)
        summary = (
            tsf.Forecaster(toolbox=toolbox, simple_members=False, **QUICK).fit(Y[:200]).summary()
        )
        assert ("mixture of" in summary) == expected


def test_plain_intervals_serve_where_networks_cannot():
    assert "networks need 60 rows" in forecaster().fit(monthly(50)).summary()
    # A slope that wanders is beyond the transform, and smoothing follows it.
    drifting = np.cumsum(np.sin(np.arange(200) / 25) * np.arange(200) / 20) + 0.5 * noise(200)
    assert "networks did no better" in forecaster(lags=[12]).fit(drifting).summary()


def test_a_refit_carries_networks_on_though_the_longer_series_is_read_in_changes():
    quick = {"simple_members": False, "population": 6, "generations": 1, "runs": 1}
    assert np.isfinite(forecaster(**quick).fit(autoregression(120, 56, 0.8)).predict(2)).all(
        axis=None
    )


def test_the_paths_of_a_wandering_series_stay_around_the_forecast():
    model = forecaster(simple_members=False).fit(noise(400, 5).cumsum() - 50)
    forecast, lone = model.predict(100, 80), model.sample_paths(100, 1)[0]
    middle = (forecast["lo-80"] + forecast["hi-80"]) / 2
    assert (np.abs(middle - forecast["forecast"]) < 0.1 * width(forecast)).all()
    assert width(forecast)[-1] == pytest.approx(2 * 1.2816 * 10, rel=0.3)
    assert lone.diff().std() == pytest.approx(1, rel=0.25)


def test_a_series_that_zigzags_is_not_taken_to_wander(monkeypatch):
    # The unit root test errs so on about one in ten such series.
    monkeypatch.setattr("deap_tsforecast.series.stationarity.UnitRootTest.rejects", lambda _: False)
    widths = width(
        forecaster(simple_members=False).fit(autoregression(300, 0, -0.7)).predict(60, 80)
    )
    assert widths[-1] == pytest.approx(2 * 1.2816 / 0.51**0.5, rel=0.25)
