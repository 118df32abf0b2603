"""Networks that are evolved, averaged and simulated as distributions."""

import json
import pickle
import random
from xml.etree import ElementTree

import numpy as np
import pytest
from forecast_helpers import autoregression, monthly, noise, regimes

import deap_tsforecast as tsf
from deap_tsforecast.network.encoding import Gene
from deap_tsforecast.series.rows import History, Rows

MEDIAN = (50, (), ())
SLOPE = tsf.FormulaModel.linear({tsf.Lag(1): 0.7})


@pytest.fixture(autouse=True)
def seed():
    random.seed(0)


def evolved(toolbox, weighting="auto", ngen=15):
    hall = tsf.LagHallOfFame(4)
    tsf.eaElitist(toolbox.population(n=40), toolbox, 0.9, 0.3, ngen, halloffame=hall)
    return tsf.ModelAverage.from_halloffame(hall, toolbox, weighting)


@pytest.mark.parametrize("baseline", [None, SLOPE], ids=["alone", "on a baseline"])
@pytest.mark.parametrize("name", ["crps", "log_score"])
@pytest.mark.parametrize("y", [regimes(400), regimes(400).round()], ids=["real", "tied"])
def test_the_fitness_is_the_score_of_the_models_mixture(y, name, baseline):
    metric, table = getattr(tsf.metrics, name), tsf.LagTable(y, 4)
    named, given = (tsf.network_toolbox(table, metric=m, baseline=baseline) for m in (name, metric))
    rows, evaluate = named.scored_rows, pickle.loads(pickle.dumps(given.evaluate))
    for individual in named.population(n=10):
        model, score = named.scored_model(individual), named.evaluate(individual)
        mixture = model.mixture(rows)
        assert score.error == pytest.approx(metric(rows.target, mixture), rel=1e-9)
        assert evaluate(individual) == score
        np.testing.assert_allclose(mixture.mean(), model.predict(rows), atol=1e-12)
        np.testing.assert_allclose(mixture.variance(), model.variance(rows))
        again = tsf.model_from_dict(json.loads(json.dumps(model.to_dict())))
        assert np.array_equal(again.predict(rows), model.predict(rows)) and str(again) == str(model)


@pytest.mark.parametrize("metric", ["mae", "crps"])
def test_a_long_table_is_scored_in_blocks_with_the_same_result(metric):
    table = tsf.LagTable(regimes(30_000), 6)
    toolbox = tsf.network_toolbox(table, metric=metric, max_states=30 if metric == "mae" else 5)
    rows = toolbox.scored_rows
    for individual in toolbox.population(n=10):
        model = toolbox.scored_model(individual)
        forecast = model.predict(rows) if metric == "mae" else model.mixture(rows)
        error = getattr(tsf.metrics, metric)(rows.target, forecast)
        assert toolbox.evaluate(individual).error == pytest.approx(error, rel=1e-10)


def test_a_negative_log_score_is_still_penalised_and_weighed():
    toolbox = tsf.network_toolbox(tsf.LagTable(regimes(300) / 1000, 3), metric="log_score")
    score = toolbox.evaluate(individual := toolbox.individual())
    assert score.error < 0
    assert score[0] == pytest.approx(np.exp(score.error) * (1 + len(individual) / 1000))
    assert evolved(toolbox, ngen=2).weights.min() > 0


@pytest.mark.parametrize("metric", ["crps", "log_score"])
def test_a_lag_that_moves_only_the_noise_is_found(metric):
    y = noise(3000)
    for t in range(4, len(y)):
        y[t] *= 3 if y[t - 4] > 0 else 0.5
    train, test = tsf.LagTable(y, 8).split(1500)
    toolbox = tsf.network_toolbox(train, metric=metric)
    average = evolved(toolbox, "stacking")
    assert average.inclusion()["y[t-4]"] == pytest.approx(1)
    mixture, wild = average.mixture(test), test.column(tsf.Lag(4)) > 0
    deviations = np.sqrt(mixture.variance())
    assert np.median(deviations[wild]) == pytest.approx(3, rel=0.15)
    assert np.median(deviations[~wild]) < deviations[wild].mean() / 2
    # The CRPS of a normal distribution for its own draws is its deviation over the root of pi.
    best = np.where(wild, 3, 0.5).mean() / np.pi**0.5
    assert tsf.metrics.crps(test.target, mixture) == pytest.approx(best, rel=0.06)


@pytest.mark.parametrize("rule", ["mean", "confidence"])
def test_an_average_pools_the_members_that_can_forecast(rule):
    y = regimes(300)
    toolbox = tsf.network_toolbox(tsf.LagTable(y, 5))
    near, far = (
        toolbox.model(tsf.TreeOfTrees(2, [Gene(form, MEDIAN), Gene(at, MEDIAN)], toolbox.encoding))
        for form, at in ((1, 0), (0, 8))
    )
    rows = Rows(History(np.append(np.nan, y)), np.arange(12))
    average = tsf.ModelAverage([near, far], [3, 1], rule)
    np.testing.assert_allclose(average.mixture(rows).mean(), average.predict(rows))
    assert np.isnan(average.mixture(rows).cdf(0)).tolist() == [True] + [False] * 11
    if rule == "mean":
        first, second = (own.mixture(rows).cdf(0.3) for own in (near, far))
        expected = np.where(np.isnan(second), first, 0.75 * first + 0.25 * second)
        np.testing.assert_allclose(average.mixture(rows).cdf(0.3), expected)


def test_paths_on_a_baseline_spread_as_the_planted_autoregression_does():
    y = autoregression(4000, mean=0)
    toolbox = tsf.network_toolbox(tsf.LagTable(y, 2), metric="crps", baseline=SLOPE)
    network = toolbox.model(
        tsf.TreeOfTrees(2, [Gene(0, MEDIAN), Gene(2, MEDIAN)], toolbox.encoding)
    )
    assert str(network) == "network(y[t-2] -> residual[t]; residual[t] = y[t] - (0.7*y[t-1]))"
    assert network.inputs == {tsf.Lag(1), tsf.Lag(2)}
    paths = tsf.ModelAverage([network]).sample_paths([0, 10], 5, 4000)
    steps = np.arange(5)
    np.testing.assert_allclose(paths.mean(axis=1), 7 * 0.7**steps, atol=0.12)
    np.testing.assert_allclose(paths.var(axis=1), np.cumsum(0.49**steps), rtol=0.08)
    assert np.corrcoef(paths[:2])[0, 1] == pytest.approx(0.7 / 1.49**0.5, abs=0.04)


@pytest.mark.parametrize("power", ["none", "sqrt", "log"])
def test_a_transform_moves_the_quantiles_of_the_mixture(power):
    y = monthly(150)
    transform = tsf.Transform.fit(y, power, "difference")
    z = transform.apply(y)
    average = evolved(tsf.network_toolbox(tsf.LagTable(z, 3), metric="crps"), ngen=2)
    inner, rows = (
        tsf.LagTable(z, 3).take(slice(-20, None)),
        tsf.LagTable(y, 3).take(slice(-20, None)),
    )
    for model in (average, tsf.Bounded(average, -50, 50), tsf.Bounded(average, -50, 50, {})):
        expected = transform.backward(rows.column, average.mixture(inner).quantile(0.9))
        found = tsf.Transformed(model, transform).mixture(rows).quantile(0.9)
        np.testing.assert_allclose(found, expected, rtol=1e-9 if power == "none" else 3e-3)


def test_what_has_no_distribution_says_so():
    table = tsf.LagTable(regimes(100), 2)
    with pytest.raises(ValueError, match="only networks"):
        tsf.formula_toolbox(table, metric="crps")
    with pytest.raises(ValueError, match="a formula has no distribution"):
        tsf.ModelAverage([SLOPE]).sample_paths([1, 2], 3)
    with pytest.raises(ValueError, match="baseline has no forecast"):
        tsf.network_toolbox(table, baseline=tsf.FormulaModel.linear({tsf.Lag(9): 1}))
    with pytest.raises(TypeError, match="baseline must be a model"):
        tsf.network_toolbox(table, baseline="linear")


def test_a_notebook_shows_the_graph_and_names_stay_text():
    name, y = '</text><script>&"\x00', regimes(100)
    baseline = tsf.FormulaModel.linear({tsf.DriverLag(name, 1): 1})
    toolbox = tsf.network_toolbox(tsf.LagTable(y, 1, exog={name: y**2}), baseline=baseline)
    genes = [Gene(0, MEDIAN), Gene(0, (30, (), MEDIAN)), Gene(3, MEDIAN, (0,))]
    model = toolbox.model(tsf.TreeOfTrees(0, genes, toolbox.encoding))
    bundle = model._repr_mimebundle_()
    svg = ElementTree.fromstring(bundle["image/svg+xml"])
    tags = [own.tag.partition("}")[2] for own in svg.iter()]
    assert set(tags) == {"svg", "g", "title", "rect", "text", "line", "polygon"}
    assert tags.count("polygon") == len(model.arcs) == 3
    assert {*model.nodes, "3 states"} <= {own.text for own in svg.iter()}
    assert bundle["text/plain"] == str(model)


def test_a_sample_of_a_very_long_table_stands_for_all_its_rows():
    y = regimes(40_000)
    y[::2] *= 3  # a sample of every second row would see only one of these spreads
    toolbox = tsf.network_toolbox(tsf.LagTable(np.tile(y, 2), 2), metric="crps", split=0.5)
    rows = toolbox.scored_rows
    for individual in toolbox.population(n=5):
        whole = tsf.metrics.crps(rows.target, toolbox.scored_model(individual).mixture(rows))
        assert toolbox.evaluate(individual).error == pytest.approx(whole, rel=0.03)
