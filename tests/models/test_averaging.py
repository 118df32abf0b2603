import copy
import json
import random

import numpy as np
import pytest
from scipy import optimize, stats

import deap_tsforecast as tsf
from deap_tsforecast.models import weightings
from deap_tsforecast.models.average import WEIGHTINGS
from deap_tsforecast.series.rows import History, Rows

TRAIN, TEST = tsf.LagTable(tsf.datasets.laser()[:700], 6).split(500)
THREE = TRAIN.take(slice(3))


class Fixed:
    def __init__(self, forecasts, lags=(1,), parameters=0):
        self.forecasts, self.parameters = np.array(forecasts, float), parameters
        self.inputs = frozenset(map(tsf.Lag, lags))

    def predict(self, rows):
        return self.forecasts


class Sure(Fixed):
    def __init__(self, forecasts, variances):
        super().__init__(forecasts)
        self.variance = lambda rows: np.array(variances, float)


@pytest.fixture(scope="module")
def halls():
    random.seed(0)
    pairs = []
    for toolbox in (tsf.formula_toolbox(TRAIN), tsf.network_toolbox(TRAIN)):
        hall = tsf.LagHallOfFame(4)
        tsf.eaElitist(toolbox.population(n=60), toolbox, 0.9, 0.1, 10, halloffame=hall)
        pairs.append((hall, toolbox))
    return pairs


def test_inverse_error_is_equations_2_to_4(halls):
    for hall, toolbox in halls:
        errors = np.array([member.fitness.error for member in hall])
        ratios = errors.sum() / errors
        average = tsf.ModelAverage.from_halloffame(hall, toolbox, "inverse_error")
        np.testing.assert_allclose(average.weights, ratios / ratios.sum())
        forecasts = [toolbox.model(member).predict(TEST) for member in hall]
        np.testing.assert_allclose(average.predict(TEST), average.weights @ forecasts)


@pytest.mark.parametrize("weighting", ["inverse_error", "bic", "stacking", "median", "confidence"])
def test_an_exact_member_takes_all_the_weight(weighting):
    models = [Fixed(THREE.target + 1), Fixed(THREE.target), Fixed([np.nan, 1e200, 1])]
    average = tsf.ModelAverage.fit(models, THREE, weighting)
    np.testing.assert_allclose(average.weights, [0, 1, 0], atol=1e-12)
    np.testing.assert_allclose(average.predict(THREE), THREE.target)


def test_bic_weights_follow_the_gaussian_likelihood():
    misses = np.random.default_rng(0).normal(size=(3, len(TEST)))
    models = [Fixed(TEST.target + miss, parameters=k) for k, miss in enumerate(misses)]
    evidence = np.exp(
        [
            stats.norm.logpdf(miss, 0, np.mean(miss**2) ** 0.5).sum() - k / 2 * np.log(len(TEST))
            for k, miss in enumerate(misses)
        ]
    )
    weights = tsf.ModelAverage.fit(models, TEST, "bic").weights
    np.testing.assert_allclose(weights, evidence / evidence.sum())


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_stacking_solves_the_constrained_least_squares(unit):
    rng = np.random.default_rng(1)
    misses = rng.normal(size=(5, 5)) @ rng.normal(size=(5, 80)) + 2 * rng.normal(size=80)
    solved = optimize.minimize(
        lambda weights: np.mean((weights @ misses) ** 2),
        np.full(5, 0.2),
        bounds=[(0, 1)] * 5,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        tol=1e-12,
    )
    np.testing.assert_allclose(weightings.stacking(unit * misses), solved.x, atol=1e-5)


def test_the_weighted_median_is_the_median_of_repeats():
    rng = np.random.default_rng(2)
    for _ in range(50):
        forecasts, counts = (
            rng.normal(size=(5, 3)),
            rng.integers(4, size=5) + np.eye(5, dtype=int)[0],
        )
        average = tsf.ModelAverage(map(Fixed, forecasts), counts, "median")
        expected = np.median(forecasts.repeat(counts, axis=0), axis=0)
        np.testing.assert_allclose(average.predict(THREE), expected)


def test_confidence_weighs_each_forecast_by_its_precision():
    models = [Sure([0, 0, 0], [1, 3, 0]), Sure([4, 4, 4], [3, 1, 2])]
    average = tsf.ModelAverage(models, rule="confidence")
    np.testing.assert_allclose(average.predict(THREE), [1, 3, 0], atol=1e-12)
    mixed = tsf.ModelAverage([models[0], Fixed([4, 4, 4])], None, "confidence", [9, 3])
    np.testing.assert_allclose(mixed.predict(THREE), [1, 2, 0], atol=1e-12)


@pytest.mark.parametrize("rule", ["mean", "median", "confidence"])
def test_a_failed_forecast_is_left_out_of_its_row(rule):
    models = [Fixed([1, np.inf, np.nan]), Fixed([3, 5, -np.inf]), Fixed([99, 99, np.nan])]
    forecasts = tsf.ModelAverage(models, [1, 1, 0], rule).predict(THREE)
    np.testing.assert_allclose(forecasts, [2, 5, np.nan])


def test_inclusion_sums_the_weights():
    average = tsf.ModelAverage([Fixed([], (1, 2)), Fixed([], (2, 3))], [1, 3])
    assert list(average.inclusion().items()) == [("y[t-2]", 1), ("y[t-3]", 0.75), ("y[t-1]", 0.25)]


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_both_families_average_and_survive_json(halls, weighting):
    average = tsf.ModelAverage.from_halls(halls, weighting)
    assert isinstance(average, tsf.Model)
    assert {type(model) for model in average.models} == {tsf.FormulaModel, tsf.NetworkModel}
    error = tsf.metrics.mse(TEST.target, average.predict(TEST))
    assert error < tsf.metrics.mse(TEST.target, TEST.last)
    nested = tsf.ModelAverage([average, average.models[0]])
    again = tsf.model_from_dict(json.loads(json.dumps(nested.to_dict(), allow_nan=False)))
    np.testing.assert_array_equal(again.predict(TEST), nested.predict(TEST))
    assert str(again) == str(nested)


def test_given_rows_decide_the_weights(halls):
    average = tsf.ModelAverage.from_halls(halls, "inverse_error", rows=TEST)
    errors = [tsf.metrics.mse(TEST.target, model.predict(TEST)) for model in average.models]
    np.testing.assert_allclose(average.weights * errors, average.weights[0] * errors[0])


def test_bad_arguments_are_named(halls):
    hall, toolbox = halls[1]
    models = [Fixed([1])] * 2
    for weights in ([1], [1, -1], [0, 0], [1, np.nan], [1, np.inf]):
        with pytest.raises(ValueError, match="weights"):
            tsf.ModelAverage(models, weights)
    with pytest.raises(TypeError, match=r"toolbox\.model"):
        tsf.ModelAverage(hall)
    with pytest.raises(ValueError, match="empty"):
        tsf.ModelAverage.from_halloffame(tsf.LagHallOfFame(), toolbox)
    with pytest.raises(ValueError, match="weighting"):
        tsf.ModelAverage.from_halloffame(hall, toolbox, "best")
    other = tsf.network_toolbox(tsf.LagTable(tsf.datasets.laser()[1000:1500], 6))
    with pytest.raises(ValueError, match="different series"):
        tsf.ModelAverage.from_halls([halls[0], (hall, other)])


def places(data):
    items = data.items() if isinstance(data, dict) else list(enumerate(data))[:8]
    for key, value in items:
        yield data, key
        if isinstance(value, dict | list):
            yield from places(value)


def test_damaged_data_is_refused_or_still_forecasts(halls):
    pair = [toolbox.model(hall[0]) for hall, toolbox in halls]
    data = tsf.ModelAverage(pair, rule="confidence", variances=[1, 1]).to_dict()
    junk = [None, -1, 0, 3, 0.5, 10**12, 10**400, np.nan, np.inf, "x", True, [], [[]], [0, 0], {}]
    rows, refused = Rows(History(TRAIN.history.values), np.arange(20, 25)), 0
    for container, key in list(places(data)):
        sound = container[key]
        for value in junk:
            container[key] = value
            try:
                model = tsf.model_from_dict(data)
            except ValueError:
                refused += 1
            else:
                assert model.predict(rows).shape == (5,)
                assert str(model)
        container[key] = sound
    assert refused > 500


def test_oversized_and_cyclic_data_is_refused(halls):
    hall, toolbox = halls[1]
    sound = toolbox.model(hall[0]).to_dict()
    cyclic, huge, nested = copy.deepcopy(sound), copy.deepcopy(sound), sound
    cyclic["variables"][0]["parents"], cyclic["variables"][1]["parents"] = [1], [0]
    line = {"relative": False, "cuts": list(range(99)), "parents": [], "table": [0.01] * 100}
    huge["variables"][1:] = [line | {"feature": tsf.Lag(k).to_dict()} for k in range(1, 17)]
    huge["variables"][0]["parents"] = list(range(1, 17))
    for _ in range(5000):
        nested = {"kind": "average", "rule": "mean", "weights": [1], "models": [nested]}
    for data, message in ((cyclic, "cycle"), (huge, "cells"), (nested, "nested"), ([], "dict")):
        with pytest.raises(ValueError, match=message):
            tsf.model_from_dict(data)
