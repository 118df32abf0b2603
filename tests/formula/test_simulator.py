"""The compiled simulator against plain Python loops."""

import json
import math
from dataclasses import dataclass

import numpy as np
import pytest

import deap_tsforecast as tsf
from deap_tsforecast.formula.expression import CALLS, Call
from deap_tsforecast.formula.recursion import compiled_runs
from deap_tsforecast.models.simulation import interpreted_runs
from deap_tsforecast.series.rows import Rows

STEPS = 80
RANDOM = np.random.default_rng(0)
DRIVER = RANDOM.normal(size=400)
Y = 20 + 0.01 * np.arange(400) + 3 * np.sin(np.arange(400) * np.pi / 6) + RANDOM.normal(size=400)
HISTORY = tsf.LagTable(Y, 1, exog={"u": DRIVER}).history
linear = tsf.FormulaModel.linear


@dataclass(frozen=True)
class MedianOfFive(tsf.Feature):
    name = "median_of_five"
    reach = 5

    def compute(self, rows):
        return np.median([rows.read(rows.history.values, -back) for back in range(5)], axis=0)


def softsign(x):
    return x / (1 + abs(x))


def looked_up(x):
    return {True: x / 2, False: x / 3}.get(bool(x > 20)) + float(str(0))


def test_a_formula_follows_a_plain_loop():
    add, mul = CALLS["add"], CALLS["mul"]
    bent = (add, CALLS["sin"], tsf.Lag(3), Call("softsign", 1, softsign), tsf.DriverLag("u", 0))
    model = tsf.FormulaModel((add, mul, 0.4, tsf.Lag(1), mul, 0.3, *bent))
    y = Y[:100].tolist()
    for t in range(100, 400):
        y.append(0.4 * y[-1] + 0.3 * (math.sin(y[-3]) + softsign(DRIVER[t])))
    assert compiled_runs(model, HISTORY, np.array([99]), 300, ["u"])[0] == pytest.approx(y[100:])
    assert model.simulate(Y[:100], 300, {"u": DRIVER}) == pytest.approx(y[100:])


def models():
    features = [
        tsf.Difference(2, 3), tsf.SeasonalLag(12, 2), tsf.Smoothed(0.3), tsf.Fourier(12.5),
        tsf.DriverLag("u", 0), tsf.DriverLag("u", 2), tsf.Rolling(120), MedianOfFive(),
        tsf.Analogue(4), tsf.Analogue(4, 5), tsf.PastError(2),
        *(tsf.Rolling(7, statistic) for statistic in ("mean", "min", "max", "std")),
    ]  # fmt: skip
    yield from (linear({tsf.Lag(1): 0.5, own: 0.3, None: 4}) for own in features)
    inner = linear({tsf.Lag(1): 0.5, tsf.Rolling(3): -0.2, tsf.DriverLag("u", 0): 0.3})
    members = [
        tsf.Transformed(
            tsf.Bounded(inner, -0.5, 0.5, slopes), tsf.Transform.learn(HISTORY, power, trend, 12)
        )
        for power, trend, slopes in [
            ("none", "linear", None), ("log", "difference", None), ("sqrt", "none", {1: 0.4}),
        ]
    ]  # fmt: skip
    yield from members
    yield tsf.Transformed(linear({tsf.Analogue(3): 0.6}), members[1].transform)
    failing = tsf.FormulaModel((CALLS["ln"], CALLS["sub"], tsf.Lag(1), 22.0))
    yield tsf.ModelAverage([*members, failing], [3, 2, 1, 0.1])
    yield tsf.ModelAverage([members[0], failing], [0, 1])


@pytest.mark.parametrize("model", [*models()], ids=lambda model: str(model)[:50])
@pytest.mark.parametrize("known_ahead", [(), ("u",)])
def test_it_agrees_with_the_interpreted_recursion(model, known_ahead):
    origins, shocks = np.array([1, 130, 250, 319]), np.random.default_rng(1).normal(size=(4, STEPS))
    arguments = model, HISTORY, origins, STEPS, known_ahead, shocks
    expected = interpreted_runs(*arguments)
    assert np.isfinite(expected[1:]).all()
    np.testing.assert_allclose(compiled_runs(*arguments), expected, rtol=1e-9)


def test_what_cannot_be_compiled_is_still_simulated():
    model = tsf.FormulaModel((Call("looked_up", 1, looked_up), tsf.Lag(1)))
    assert model.simulate([1, 90], STEPS)[:3] == pytest.approx([45, 22.5, 11.25])
    median = tsf.ModelAverage([linear({tsf.Lag(1): w}) for w in (0, 1, 9)], rule="median")
    assert median.simulate([1, 2], STEPS).tolist() == [2] * STEPS


def test_past_errors_follow_the_arma_recursion():
    model = linear({tsf.Lag(1): 0.7, tsf.PastError(1): 0.5, tsf.PastError(2): -0.2, None: 6})
    errors, forecasts = [0.0, 0.0], []
    for t in range(1, 400):
        forecasts.append(6 + 0.7 * Y[t - 1] + 0.5 * errors[-1] - 0.2 * errors[-2])
        errors.append(Y[t] - forecasts[-1])
    assert model.predict(tsf.LagTable(Y, 1)) == pytest.approx(forecasts)
    first = 6 + 0.7 * Y[-1] + 0.5 * errors[-1] - 0.2 * errors[-2]
    second = 6 + 0.7 * first - 0.2 * errors[-1]
    assert model.simulate(Y, 3) == pytest.approx([first, second, 6 + 0.7 * second])


def test_past_errors_stay_within_their_series():
    model = linear({tsf.PastError(1): 0.5, None: 20})
    both = tsf.CaseTable({"a": 100 * Y[:30], "b": Y[30:60]}, [tsf.Lag(1)])
    assert model.predict(both)[29:] == pytest.approx(model.predict(tsf.LagTable(Y[30:60], 1)))
    with pytest.raises(ValueError, match="past errors"):
        tsf.FormulaModel.of(tsf.ModelAverage([model, model]))


def test_the_analogue_is_what_followed_the_nearest_earlier_stretch():
    y = Y[:150].copy()
    y[60] = np.nan
    expected = np.full(150, np.nan)
    for t in range(5, 150):
        starts = range(max(0, t - 39), t - 4)
        found = [(np.sum((y[s : s + 5] - y[t - 4 : t + 1]) ** 2), y[s + 5]) for s in starts]
        found = [own for own in found if np.isfinite(own).all()]
        expected[t] = min(found)[1] if found else np.nan
    rows = Rows(tsf.LagTable(y, 1).history, np.arange(150))
    np.testing.assert_array_equal(tsf.Analogue(5, memory=40).compute(rows), expected)


def test_several_analogues_interpolate_and_read_no_later_value():
    y = [0.3]
    for _ in range(500):
        y.append(3.9 * y[-1] * (1 - y[-1]))
    feature = tsf.Analogue(1, 8, 1e-9)
    table = tsf.LagTable(y, 1, features=[feature])
    assert np.median(np.abs(table.column(feature) - table.target)[200:]) < 1e-5
    early = tsf.LagTable([*y[:300], 99], 1, features=[feature])
    assert early.column(feature) == pytest.approx(table.column(feature)[: len(early)])


def test_terminals_with_memory_are_saved():
    model = linear({tsf.PastError(2): 0.3, tsf.Analogue(4, 3, 0.01, 200): 1})
    again = tsf.model_from_dict(json.loads(json.dumps(model.to_dict())))
    assert again.simulate(Y, 5).tolist() == model.simulate(Y, 5).tolist()
    for bad in (lambda: tsf.PastError(0), lambda: tsf.Analogue(30, memory=30)):
        with pytest.raises(ValueError, match=r"lag|memory"):
            bad()
