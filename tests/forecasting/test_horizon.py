"""Fits for a horizon, forecasts from another history, and several recordings."""

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.signal import lfilter

import deap_tsforecast as tsf
from deap_tsforecast.forecasting.horizon import strays

QUICK = {"population": 20, "generations": 4, "runs": 1}


def driven(seed, count, start=0.0):
    """A cubic system's true output, that output with noise, and its input."""
    generator = np.random.default_rng(seed)
    u, y = generator.normal(size=count), np.full(count, start, float)
    for t in range(1, count):
        y[t] = 0.9 * y[t - 1] - 0.05 * y[t - 1] ** 3 + 0.4 * u[t]
    return y, y + 0.1 * generator.normal(size=count), u


def mackey_glass(count):
    y = [1.2] * 18
    for _ in range(3 * count + 300):
        y.append(0.9 * y[-1] + 0.2 * y[-18] / (1 + y[-18] ** 10))
    return np.array(y[-3 * count :: 3])


def fit_driven(y, u, **settings):
    return tsf.Forecaster(horizon=100, known_ahead=["u"], **QUICK, **settings).fit(y, {"u": u})


def simulated(model, y, u):
    return model.predict(len(y) - 50, exog={"u": u}, y=y[:50])["forecast"].to_numpy()


@pytest.fixture(scope="module")
def system():
    return fit_driven(*driven(0, 1000)[1:], average=False)


@pytest.fixture(scope="module")
def flow():
    return tsf.Forecaster(horizon=60, **QUICK).fit(mackey_glass(1260)[:1200])


def test_a_noisy_system_is_simulated_from_another_history(system, tmp_path):
    truth, y, u = driven(1, 400)
    before = system.y_
    assert np.sqrt(np.mean((simulated(system, y, u) - truth[50:]) ** 2)) < 0.04
    assert system.y_.equals(before)
    bands = system.predict(350, 90, {"u": u}, y=y[:50])
    assert list(bands.index[[0, -1]]) == [50, 399]
    assert 0.8 < np.mean((bands["lo-90"] < y[50:]) & (y[50:] < bands["hi-90"])) < 0.99
    paths = system.sample_paths(20, 200, {"u": u}, y=y[:50])
    assert np.allclose(paths.median(axis=1), bands["forecast"][:20], atol=0.05)
    system.save(tmp_path / "model.json")
    assert (
        tsf.Forecaster.load(tmp_path / "model.json")
        .predict(350, 90, {"u": u}, y=y[:50])
        .equals(bands)
    )


def test_units_and_a_wrapped_toolbox_change_nothing(system):
    (_, y, u), (_, later, inputs) = driven(0, 1000), driven(1, 200)
    other = fit_driven(1e4 * y, u / 50, average=False, toolbox=lambda t: tsf.forecasting_toolbox(t))
    expected = simulated(system, later, inputs)
    assert np.allclose(simulated(other, 1e4 * later, inputs / 50) / 1e4, expected, atol=1e-3)


def test_another_history_must_hold_what_the_model_reads(system, flow):
    _, y, u = driven(1, 100)
    with pytest.raises(ValueError, match="'u'"):
        system.predict(5, y=y)
    with pytest.raises(ValueError, match="needed at 100"):
        system.predict(5, exog={"u": u}, y=y)
    with pytest.raises(ValueError, match="y has 3"):
        flow.predict(5, y=[1.0, 1.1, 1.2])
    with pytest.raises(ValueError, match="fitted with none"):
        flow.predict(5, exog={"u": u}, y=y)


def test_analogues_come_from_the_training_series_too(flow):
    y = mackey_glass(1500)
    assert "most like the latest" in flow.summary()
    assert flow.predict(9, y=y[:1200]).equals(flow.predict(9))
    forecast = flow.predict(30, y=y[1400:1470])["forecast"]
    assert tsf.metrics.nmse(y[1470:], forecast) < 0.01
    assert np.isfinite(flow.sample_paths(5, 20, y=y[1400:1470])).all(axis=None)


def test_an_arma_is_forecast_as_well_as_by_its_own_rule():
    shocks = np.random.default_rng(0).normal(size=3000)
    y = pd.Series(50 + lfilter([1, 0.8], [1, -0.6], shocks))
    model = tsf.Forecaster(horizon=5, **QUICK).fit(y[:1000])
    forecasts = model.one_step(y)[1000:]
    assert np.mean((forecasts - y[1000:]) ** 2) < 1.02 * np.mean(shocks[1000:] ** 2)
    assert "less this formula's forecast" in model.summary()
    inputs = model.inputs(y)
    function = sympy.lambdify(sympy.symbols(list(inputs)), model.to_sympy())
    assert np.allclose(function(*inputs.to_numpy().T)[1000:], forecasts)
    rows = model.front()
    alone = model.pick(rows.index[rows["kind"] == "ARMA"][0])
    assert np.allclose(alone.one_step(y)[1000:], forecasts, atol=0.5)


@pytest.mark.parametrize("horizon", [None, 10])
def test_no_lag_crosses_between_recordings(horizon, tmp_path):
    # Each starts afresh, so one case that spanned two would spoil the exact rule.
    recordings = {
        name: 3 + start * 0.9 ** np.arange(25) for name, start in enumerate([5, -9, 20, 2])
    }
    model = tsf.Forecaster(horizon=horizon, **QUICK).fit(recordings)
    assert np.allclose(model.predict(3)["forecast"], 3 + 2 * 0.9 ** np.arange(25, 28))
    model.save(tmp_path / "model.json")
    assert tsf.Forecaster.load(tmp_path / "model.json").summary() == model.summary()


def test_recordings_teach_what_the_last_one_cannot():
    parts = [driven(seed, 150, start) for seed, start in enumerate([2, -2, 1, 0, -1, 0])]
    ys, exogs = [own[1] for own in parts], [{"u": own[2]} for own in parts]
    model = tsf.Forecaster(horizon=50, known_ahead=["u"], **QUICK).fit(ys, exogs)
    truth, y, u = driven(9, 400)
    assert np.sqrt(np.mean((simulated(model, y, u) - truth[50:]) ** 2)) < 0.06
    with pytest.raises(ValueError, match="each of the recordings"):
        model.fit(ys, exogs[1:])
    with pytest.raises(ValueError, match="in recording 1"):
        model.fit(ys[:2], [exogs[0], {"v": parts[1][2]}])


def test_a_real_break_is_still_found():
    y = 100 + lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=600))
    y[450:] += 15
    model = tsf.Forecaster(horizon=30, **QUICK).fit(y)
    assert abs(model.predict(30)["forecast"].iloc[-1] - 115) < 1


def test_no_forecast_runs_away_at_ten_horizons(system, flow):
    laser, returns = (
        np.array(own[:600])
        for own in (tsf.datasets.kim_zhang_laser()[:500], np.diff(np.log(tsf.datasets.ge())))
    )
    forecasts = [(system, system.predict(1000, exog={"u": driven(2, 1000)[2]}))]
    for model in (flow, *(tsf.Forecaster(horizon=50, **QUICK).fit(y) for y in (laser, returns))):
        forecasts.append((model, model.predict(600)))
    for model, forecast in forecasts:
        low, high = model.y_.min(), model.y_.max()
        assert forecast["forecast"].between(1.5 * low - high / 2, 1.5 * high - low / 2).all()


def test_a_tie_goes_to_the_systems_own_short_law():
    _, y, u = driven(0, 1000)
    model = tsf.Forecaster(horizon=100, known_ahead=["u"], average=False).fit(y, {"u": u})
    assert model.model_.inputs == {tsf.Lag(1), tsf.DriverLag("u", 0)}
    truth, noisy, u = driven(1, 1000)
    assert np.std(simulated(model, noisy, u) - truth[50:]) < 0.02


@pytest.mark.parametrize("average", [True, False])
def test_an_exact_rule_that_amplifies_its_rounding_does_not_run_away(average):
    # On these lags the only rule of two waves is exact, and has a root outside the unit circle.
    y = np.sin(0.3 * np.arange(600)) + np.sin(1.1 * np.arange(600))
    model = tsf.Forecaster(lags=[1, 3, 5, 9], average=average, **QUICK).fit(y)
    path = model.predict(6000)["forecast"].to_numpy()
    assert path[0] == pytest.approx(np.sin(0.3 * 600) + np.sin(1.1 * 600), abs=1e-4)
    assert np.abs(path).max() < 3


def test_a_rule_is_bounded_only_if_its_run_loses_the_series_and_escapes():
    times = np.arange(300)
    wave, growth = np.sin(0.3 * times), 1.02**times
    turn, root = 2 * np.cos(0.3), 1.2
    stable = {tsf.Lag(1): turn, tsf.Lag(2): -1}
    # The same wave obeys its rule times (1 - root * lag), which amplifies any error.
    unstable = {tsf.Lag(1): turn + root, tsf.Lag(2): -1 - root * turn, tsf.Lag(3): root}
    for y, weights, expected in (
        (wave, stable, False),
        (wave, unstable, True),
        (growth, {tsf.Lag(1): 1.02}, False),
        (growth, {tsf.Lag(1): 1.0201}, False),
    ):
        observed = tsf.Forecaster(**QUICK).fit(y).series_[None].observed
        assert strays(tsf.FormulaModel.linear(weights), observed, tsf.Recipe()) is expected
