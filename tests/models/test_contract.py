"""One contract for every kind of model, and the public parts that a forecaster is made of."""

import json
import random

import numpy as np
import pandas as pd
import pytest
from forecast_helpers import QUICK, autoregression, driven, logistic, long_frame, monthly

import deap_tsforecast as tsf

Y = monthly(90)


def evolved(make, table):
    random.seed(0)
    toolbox, hall = make(table), tsf.LagHallOfFame(3)
    tsf.eaElitist(toolbox.population(n=20), toolbox, 0.9, 0.2, 3, halloffame=hall)
    return tsf.ModelAverage.from_halloffame(hall, toolbox, "equal")


@pytest.fixture(scope="module")
def models():
    transform = tsf.Transform.fit(Y, "log")
    table = tsf.LagTable(transform.apply(Y), 3, features=[tsf.Rolling(4), tsf.Fourier(12)])
    formulas, networks = (
        evolved(tsf.forecasting_toolbox, table),
        evolved(tsf.network_toolbox, table),
    )
    return {
        "formula": formulas.models[0],
        "network": networks.models[0],
        "average": tsf.ModelAverage([formulas, networks], rule="confidence"),
        "bounded": tsf.Bounded(formulas, 120, 150, {2: 0.5}),
        "transformed": tsf.Transformed(formulas, transform),
    }


KINDS = ["formula", "network", "average", "bounded", "transformed"]


@pytest.mark.parametrize("kind", KINDS)
def test_simulate_is_predict_fed_its_own_output(models, kind):
    model, y = models[kind], Y.copy()
    for time in pd.date_range(Y.index[-1], periods=7, freq="MS")[1:]:
        y[time] = 0.0
        y[time] = model.predict(tsf.LagTable(y, model.reach))[-1]
    assert isinstance(model, tsf.Model) and model.parameters > 0
    np.testing.assert_allclose(model.simulate(Y, 6), y[-6:], rtol=1e-9)
    np.testing.assert_allclose(model.simulate(Y[-model.reach :], 6), y[-6:], rtol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_plain_data_gives_the_same_model(models, kind):
    again = tsf.model_from_dict(json.loads(json.dumps(models[kind].to_dict())))
    assert np.array_equal(again.simulate(Y, 4), models[kind].simulate(Y, 4))
    assert (str(again), again.inputs) == (str(models[kind]), models[kind].inputs)


def test_a_users_kind_of_model_simulates_and_is_read_back():
    class Halving(tsf.Model):
        kind, inputs = "halving", frozenset({tsf.Lag(1)})

        def predict(self, rows):
            return rows.last / 2

        def to_dict(self):
            return {"kind": self.kind}

        @classmethod
        def from_dict(cls, data, primitives=None):
            return cls()

    average = tsf.model_from_dict(tsf.ModelAverage([Halving()]).to_dict())
    assert average.simulate([1, 8], 3).tolist() == [4, 2, 1]


def test_members_may_each_be_fed_their_own_forecasts():
    members = [tsf.FormulaModel.linear({tsf.Lag(1): factor}) for factor in (1, 3)]
    assert tsf.ModelAverage(members).simulate([1], 2).tolist() == [2, 4]
    assert tsf.ModelAverage(members, feedback="own").simulate([1], 2).tolist() == [2, 5]


@pytest.mark.parametrize("make", [tsf.forecasting_toolbox, tsf.network_toolbox])
def test_a_model_of_three_steps_ahead_is_simulated_as_one(make):
    y = np.tile([1.0, 5, 2, 9, 4], 30)
    model = evolved(make, tsf.LagTable(y, [3], horizon=3)).models[0]
    assert model.horizon == 3
    np.testing.assert_allclose(model.simulate(y, 3), model.predict(tsf.LagTable(y, 3, 3))[-5:-2])


def test_simulate_takes_drivers_by_time_or_by_row():
    y, exog = driven(20)
    model = tsf.FormulaModel.linear({tsf.DriverLag("x", 0): 1, tsf.DriverLag("x", 2): 10})
    expected = (exog["x"] + 10 * exog["x"].shift(2))[15:]
    for past, drivers in (
        (y, exog),
        (y, {"x": exog["x"].tolist()}),
        (y.to_numpy(), exog.to_dict("list")),
    ):
        np.testing.assert_allclose(model.simulate(past[:15], 5, drivers), expected)
    for drivers in (None, exog[:17]):
        with pytest.raises(ValueError, match="driver 'x' is needed at"):
            model.simulate(y[:15], 5, drivers)


def test_too_short_a_history_is_named():
    with pytest.raises(ValueError, match="reads 12 values, but y has 3"):
        tsf.FormulaModel.linear({tsf.Lag(12): 1}).simulate([1, 2, 3], 2)


@pytest.mark.parametrize("power", ["none", "sqrt", "log"])
@pytest.mark.parametrize("trend", ["none", "linear", "difference"])
def test_a_transform_is_undone_exactly_on_any_stretch(power, trend):
    transform = tsf.Transform.fit(Y[:60], power, trend)
    z = transform.apply(Y)
    np.testing.assert_allclose(transform.apply(Y[17:])[1:], z[18:])
    np.testing.assert_allclose(transform.apply(Y.to_numpy()), z)
    oracle = tsf.Transformed(tsf.FormulaModel.linear({tsf.DriverLag("z", 0): 1}), transform)
    np.testing.assert_allclose(oracle.simulate(Y[17:70], 20, z.to_frame()), Y[70:])
    assert len(transform.season) == 12 and z[:60].std(ddof=0) == pytest.approx(1)


def test_intervals_match_a_planted_autoregression():
    y, model = autoregression(3000, mean=0), tsf.FormulaModel.linear({tsf.Lag(1): 0.7})
    table = tsf.Intervals.fit(model, y, h=5, held_out=2500).around(np.zeros(5), [80, 95])
    deviations = np.sqrt(np.cumsum(0.49 ** np.arange(5)))
    np.testing.assert_allclose(table["hi-80"], 1.2816 * deviations, rtol=0.1)
    np.testing.assert_allclose(table["lo-95"], -1.96 * deviations, rtol=0.1)


def test_wrapping_the_default_toolbox_changes_nothing():
    wrapped = {"toolbox": lambda table: tsf.forecasting_toolbox(table)}
    for y in (logistic(200), autoregression(200)):
        usual, other = (tsf.Forecaster(**QUICK | own).fit(y) for own in ({}, wrapped))
        assert usual.to_text() == other.to_text() and usual.summary() == other.summary()
    frame = long_frame({k: monthly(60, k) for k in range(5)})
    usual, other = (tsf.PanelForecaster(**QUICK | own).fit(frame) for own in ({}, wrapped))
    assert usual.summary() == other.summary()


def test_the_early_exit_is_a_setting():
    y = autoregression(200)
    assert len(tsf.Forecaster(**QUICK).fit(y).logbooks_) == 1  # the probe
    assert len(tsf.Forecaster(early_exit=False, **QUICK).fit(y).logbooks_) == QUICK["runs"]


def test_a_recipe_is_checked_and_saved(tmp_path):
    with pytest.raises(ValueError, match="held_share"):
        tsf.Recipe(held_share=-1)
    y = monthly(60)
    y.iloc[30] = 1e4
    tsf.Forecaster(recipe=tsf.Recipe(anomaly_deviations=1e9), **QUICK).fit(y[:59]).save(
        tmp_path / "m"
    )
    assert "Outliers" not in tsf.Forecaster.load(tmp_path / "m").update(y).summary()
