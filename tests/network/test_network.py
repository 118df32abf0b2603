import copy
import graphlib
import json
import math
import pickle
import random
from functools import partial

import numpy as np
import pandas as pd
import pytest
from deap import algorithms, tools

import deap_tsforecast as tsf
from deap_tsforecast.network.encoding import Encoding, Gene, inner_size
from deap_tsforecast.network.individual import TreeOfTreesErrorSize, TreeOfTreesMax
from deap_tsforecast.series.rows import History, Rows

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning:pgmpy")
MEDIAN = (50, (), ())


def waves(seed=0, length=600):
    y = 0.4 * np.random.default_rng(seed).standard_normal(length)
    for t in range(5, length):
        y[t] += np.sin(2 * y[t - 2]) + 0.8 * np.cos(2 * y[t - 5])
    return y


@pytest.fixture(autouse=True)
def seed():
    random.seed(0)


@pytest.fixture
def toolbox():
    return tsf.network_toolbox(tsf.LagTable(waves(), 10))


def varied(toolbox, count, rounds=10):
    population = toolbox.population(n=count)
    for _ in range(rounds):
        population = algorithms.varAnd(random.sample(population, count), toolbox, 0.9, 0.9)
    return population


def evolve(toolbox, ngen=30):
    hall = tsf.LagHallOfFame(10)
    tsf.eaElitist(toolbox.population(n=50), toolbox, 0.9, 0.1, ngen, halloffame=hall)
    return hall


def test_a_genotype_is_read_by_position(toolbox):
    genes = [Gene(1, (50, (50, (), ()), ())), Gene(2, MEDIAN), Gene(9, (30, (), ()), (0,))]
    individual = tsf.TreeOfTrees(2, genes, toolbox.encoding)
    model = toolbox.scored_model(individual)
    assert model.arcs == [("y[t-2]", "y[t]"), ("y[t]", "y[t-5]"), ("y[t-2]", "y[t-5]")]
    assert (individual.lag_set, len(individual)) == ({"y2", "y5"}, 9)
    learned = toolbox.scorer.learning_rows
    shares = [np.mean(learned.target < cut) for cut in model.variables[0].cuts]
    assert shares == pytest.approx([0.25, 0.5], abs=0.003)


def test_any_integers_decode_to_a_dag_within_the_limits():
    encoding = Encoding(tuple("abcdefgh"), max_inputs=5, max_states=6, max_cells=80)

    def inner(depth):
        grows = depth and random.random() < 0.8
        return (random.getrandbits(40), inner(depth - 1), inner(depth - 1)) if grows else ()

    for _ in range(500):
        genes = [
            Gene(random.getrandbits(40), inner(4), tuple(random.choices(range(99), k=4)))
            for _ in range(random.randint(2, 9))
        ]
        structure = tsf.TreeOfTrees(random.getrandbits(40), genes, encoding).structure
        sizes = [len(cuts) + 1 for cuts in structure.percentiles]
        graph = {
            own: [at for at in range(len(sizes)) if bits >> at & 1]
            for own, bits in enumerate(structure.parents)
        }
        assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(sizes) <= 6
        assert max(sizes) <= 6
        assert all(math.prod(sizes[at] for at in [own, *graph[own]]) <= 80 for own in graph)


def test_variation_reaches_every_kind_of_arc_and_leaves_parents_alone(toolbox):
    parents = toolbox.population(n=60)
    before = [toolbox.encode(parent) for parent in parents]
    children = parents
    for _ in range(40):
        children = algorithms.varAnd(random.sample(children, 60), toolbox, 1, 1)
    assert [toolbox.encode(parent) for parent in parents] == before
    assert all(0 < inner_size(gene.states) < 10 for child in children for gene in child.genes)
    models = [toolbox.model(child) for child in children]
    kinds = {(a == model.target, b == model.target) for model in models for a, b in model.arcs}
    assert kinds == {(False, True), (True, False), (False, False)}


@pytest.mark.parametrize(("innerpb", "keeps_lags"), [(1, True), (0, False)])
def test_crossover_works_at_each_tier(toolbox, innerpb, keeps_lags):
    parents = toolbox.population(n=40)
    toolbox.register("mate", tsf.cxNetwork, innerpb=innerpb)
    children = algorithms.varAnd(parents, toolbox, 1, 0)
    assert sum(a != b for a, b in zip(parents, children, strict=True)) > 25
    assert ([a.lag_set for a in parents] == [b.lag_set for b in children]) == keeps_lags


@pytest.mark.parametrize(
    "kind", ["add", "drop", "input", "flip", "link", "prior", "move", "split", "regrow"]
)
def test_each_mutation_changes_the_network(toolbox, kind):
    parents = toolbox.population(n=60)
    mutants = [tsf.mutNetwork(toolbox.clone(parent), {kind: 1})[0] for parent in parents]
    assert sum(a.structure != b.structure for a, b in zip(parents, mutants, strict=True)) > 10


def test_tables_and_posteriors_equal_pgmpy(toolbox):
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.parameter_estimator import DiscreteBayesianEstimator

    def states(model, rows):
        columns = {v.label: np.digitize(v.quantity.read(rows), v.cuts) for v in model.variables}
        return pd.DataFrame(columns)

    rows = toolbox.scored_rows.take(slice(4))
    for individual in varied(toolbox, 16):
        model = toolbox.scored_model(individual)
        frame = states(model, toolbox.scorer.learning_rows)
        prior = {}
        for name, table in zip(model.nodes, model.tables, strict=True):
            marginal = frame[name].value_counts(normalize=True).sort_index().to_numpy()
            lines = np.ones(table.size // len(marginal))
            prior[name] = individual.structure.strength * np.outer(marginal, lines)
        estimator = DiscreteBayesianEstimator(prior_type="dirichlet", pseudo_counts=prior)
        inference = VariableElimination(DiscreteBayesianNetwork(model.arcs).fit(frame, estimator))
        ours = model.distribution(rows).probabilities
        for at, evidence in enumerate(states(model, rows).iloc[:, 1:].to_dict("records")):
            theirs = inference.query([model.target], evidence, show_progress=False).values
            np.testing.assert_allclose(ours[at], theirs, atol=1e-9, rtol=0)
        values = {v.label: v.quantity.read(rows)[-1] for v in model.variables[1:]}
        np.testing.assert_allclose(model.infer(values), ours[-1], atol=1e-9, rtol=0)
        del evidence[model.nodes[1]]
        theirs = inference.query([model.target], evidence, show_progress=False).values
        np.testing.assert_allclose(model.infer(values | {model.nodes[1]: np.nan}), theirs)


SERIES = {
    "levels": waves(),
    "prices": tsf.datasets.ge().to_numpy(),
    "ties": np.random.default_rng(0).poisson(0.3, 300).astype(float),
    "line": np.arange(60.0),
    "short": waves()[:22],
    "flat end": np.append(waves()[:40], np.zeros(40)),
    "gaps": np.where(np.arange(600) % 97 == 50, np.nan, waves().cumsum()),
}


@pytest.mark.parametrize("name", SERIES)
def test_the_fitness_is_the_error_of_the_model(name):
    y = SERIES[name]
    features = [tsf.Rolling(4), tsf.SeasonalLag(12), tsf.Fourier(12), tsf.Smoothed(0.3)]
    exog = {"constant": np.ones(len(y)), "a b": np.arange(len(y)) % 3}
    table = tsf.LagTable(y, 12, exog=exog, exog_lags=[0, 1], features=features)
    assert tsf.network_toolbox(table).table is table
    toolbox = tsf.network_toolbox(table, metric="mae")
    rows = toolbox.scored_rows
    for individual in varied(toolbox, 20, 3):
        forecasts = toolbox.scored_model(individual).predict(rows)
        error = np.abs(forecasts - rows.target).mean()
        assert toolbox.evaluate(individual).error == pytest.approx(error, abs=1e-12)
        model = toolbox.model(individual)
        assert {feature.name for feature in model.inputs} == individual.lag_set
        again = tsf.model_from_dict(json.loads(json.dumps(model.to_dict())))
        assert np.isfinite(model.predict(table)).all()
        np.testing.assert_array_equal(again.predict(table), model.predict(table))


@pytest.mark.parametrize("name", ["nmse", "mse", "rmse", "mae", "mape", "worst_ape"])
def test_a_named_metric_scores_as_its_function_does(name):
    table = tsf.LagTable(waves(), 10)
    named, given = (
        tsf.network_toolbox(table, metric=m) for m in (name, getattr(tsf.metrics, name))
    )
    for individual in named.population(n=5):
        assert named.evaluate(individual) == pytest.approx(given.evaluate(individual), rel=1e-12)


def test_inputs_reach_as_far_as_the_model_reads():
    y = SERIES["prices"]
    toolbox = tsf.network_toolbox(tsf.LagTable(y, 10, features=[tsf.Rolling(7)]))
    for model in map(toolbox.model, toolbox.population(n=30)):
        reach = max(feature.reach for feature in model.inputs)
        tail = Rows(History(y[-reach:]), np.array([reach - 1]))
        assert model.predict(tail) == model.predict(Rows(History(y), np.array([len(y) - 1])))


def test_scored_rows_do_not_reach_cuts_or_tables():
    y = waves()
    other = np.append(y[:450], 50 * y[450:])
    one, two = (tsf.network_toolbox(tsf.LagTable(s, 10), variables="levels") for s in (y, other))
    for individual in one.population(n=10):
        assert one.scored_model(individual).to_dict() == two.scored_model(individual).to_dict()
        assert one.model(individual).to_dict() != two.model(individual).to_dict()


def test_planted_lags_are_found_and_the_distribution_is_calibrated():
    train, test = tsf.LagTable(waves(length=3000), 10).split(1000)
    toolbox = tsf.network_toolbox(train)
    hall = evolve(toolbox, 70)
    shares = tsf.ModelAverage.from_halloffame(hall, toolbox).inclusion()
    assert set(shares.index[:2]) == {"y[t-2]", "y[t-5]"}
    assert shares.iloc[1] > shares.iloc[2]
    model = toolbox.model(hall[0])
    error = tsf.metrics.mse(test.target, model.predict(test))
    assert error < 0.5 * test.target.var()
    assert model.variance(test).mean() == pytest.approx(error, rel=0.25)
    chances, values, edges = model.distribution(test)
    np.testing.assert_allclose((chances * values).sum(axis=1), model.predict(test))
    assert chances[:, 0].mean() == pytest.approx(np.mean(test.target < edges[:, 1]), abs=0.04)


def test_a_trending_series_is_modelled_in_changes():
    train, test = tsf.LagTable((0.3 + waves(length=1000)).cumsum(), 10).split(0.7)
    toolbox = tsf.network_toolbox(train)
    model = toolbox.model(evolve(toolbox)[0])
    assert {tsf.Difference(2), tsf.Difference(5)} <= model.inputs
    naive = tsf.metrics.mae(test.target, test.last)
    assert tsf.metrics.mae(test.target, model.predict(test)) < 0.7 * naive


def test_a_driver_is_found():
    noise, x = np.random.default_rng(1).standard_normal((2, 500))
    table = tsf.LagTable(np.abs(np.roll(x, 2)) + 0.1 * noise, 3, exog={"x": x}, exog_lags=3)
    toolbox = tsf.network_toolbox(table)
    assert tsf.DriverLag("x", 2) in toolbox.model(evolve(toolbox)[0]).inputs


def test_wild_values_forecast_and_missing_ones_do_not(toolbox):
    model = toolbox.model(toolbox.individual())
    values = np.repeat([1e100, -1e100, np.nan], 10)
    forecasts = model.predict(Rows(History(values), np.array([9, 19, 29])))
    assert np.isfinite(forecasts).tolist() == [True, True, False]


def test_xmlbif_reads_back_with_awkward_names(tmp_path):
    from pgmpy.readwrite import XMLBIFReader

    y = waves()
    toolbox = tsf.network_toolbox(tsf.LagTable(y, 1, exog={'<a & "b">': y**2}))
    genes = [Gene(1, MEDIAN), Gene(0, (30, (), MEDIAN)), Gene(3, MEDIAN, (0,))]
    model = toolbox.model(tsf.TreeOfTrees(0, genes, toolbox.encoding))
    assert set(model.to_pgmpy().edges) == set(model.arcs)
    model.to_xmlbif(tmp_path / "network.xml")
    network = XMLBIFReader(str(tmp_path / "network.xml")).get_model()
    assert network.check_model()
    assert len(network.edges) == 3
    np.testing.assert_allclose(network.get_cpds("target").get_values(), model.tables[0].T)


def test_individuals_and_evaluate_travel(toolbox):
    evaluate = pickle.loads(pickle.dumps(toolbox.evaluate))
    for individual in varied(toolbox, 10):
        individual.fitness.values = score = toolbox.evaluate(individual)
        individual.notes = []
        sent, clone = pickle.loads(pickle.dumps(individual)), copy.deepcopy(individual)
        decoded = toolbox.decode(json.loads(json.dumps(toolbox.encode(individual))))
        assert sent == clone == decoded == individual
        assert evaluate(sent) == evaluate(decoded) == score
        del clone.fitness.values
        assert individual.fitness.error == score.error
        assert clone.notes is not individual.notes


@pytest.mark.parametrize(
    "select",
    [
        partial(tsf.selTruncation, threshold=0.3),
        partial(tsf.selProportional, scaling="exponential"),
        tsf.selLinearRanking,
        partial(tools.selTournament, tournsize=3),
    ],
)
@pytest.mark.parametrize(
    "algorithm",
    [
        tsf.eaElitist,
        algorithms.eaSimple,
        partial(algorithms.eaMuPlusLambda, mu=30, lambda_=40),
        partial(algorithms.eaMuCommaLambda, mu=30, lambda_=40),
    ],
)
def test_every_algorithm_and_selection_improves_the_population(toolbox, algorithm, select):
    toolbox.register("select", select)
    stats, hall = tools.Statistics(lambda one: one.fitness.error), tools.HallOfFame(3)
    stats.register("middle", np.median)
    settings = {"cxpb": 0.7, "mutpb": 0.2, "ngen": 12, "verbose": False}
    _, log = algorithm(toolbox.population(n=30), toolbox, stats=stats, halloffame=hall, **settings)
    assert log[-1]["middle"] < 0.9 * log[0]["middle"]
    assert hall[0] != hall[1]


def test_other_fitness_classes():
    table = tsf.LagTable(waves(), 10)
    toolbox = tsf.network_toolbox(table, individual=TreeOfTreesMax, relative_penalty=0)
    score = toolbox.evaluate(toolbox.individual())
    assert score == (1 / (1 + score.error),)
    toolbox = tsf.network_toolbox(table, individual=TreeOfTreesErrorSize)
    score = toolbox.evaluate(individual := toolbox.individual())
    assert score == (score.error, len(individual))


def test_the_preset_scores_mape_on_the_papers_records():
    prices = tsf.datasets.ge()
    toolbox = tsf.network_toolbox(tsf.LagTable(prices[2:], 10), preset="novobilski")
    rows = toolbox.scored_rows
    assert (len(toolbox.scorer.learning_rows), len(rows)) == (693, 297)
    best = evolve(toolbox, 5)[0]
    misses = np.abs(toolbox.model(best).predict(rows) / rows.target - 1)
    assert best.fitness.values[0] == pytest.approx(misses.mean())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "novobilski"}, "use 'mae'"),
        ({"preset": "x"}, "preset"),
        ({"max_cells": 10**9}, "max_cells"),
        ({"max_inputs": 0}, "max_inputs"),
        ({"max_states": 1}, "max_states"),
        ({"variables": "logs"}, "variables"),
        ({"split": 1.5}, "split"),
        ({"mutation": {"swap": 1}}, "mutation"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        tsf.network_toolbox(tsf.LagTable(SERIES["ties"], 3), **options)


def test_foreign_and_damaged_individuals_are_refused(toolbox):
    with pytest.raises(ValueError, match="other inputs"):
        tsf.network_toolbox(tsf.LagTable(waves(), 3)).evaluate(toolbox.individual())
    gene = [0, [50, [], []], []]
    for data in (None, [], [0, gene], [0, gene, [0, [], []]], [0, gene, [-1, *gene[1:]]]):
        with pytest.raises(ValueError, match="not a tree of trees"):
            toolbox.decode(data)
