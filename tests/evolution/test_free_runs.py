"""Fitness from free runs, its derivatives, and the searches that use it."""

import pickle
import random

import numpy as np
import pytest
from deap import algorithms, tools
from scipy.signal import lfilter

import deap_tsforecast as tsf
from deap_tsforecast.evolution.population import Packed, gather


def recording(seed, count=400, noise=0.1):
    """A driven nonlinear system, seen through noise, which biases a one-step fit."""
    generator = np.random.default_rng(seed)
    u, y = generator.normal(size=count), np.zeros(count)
    for t in range(1, count):
        y[t] = 0.9 * y[t - 1] - 0.05 * y[t - 1] ** 3 + 0.4 * u[t]
    return y + noise * generator.normal(size=count), {"u": u}


Y, EXOG = recording(0)
TABLE = tsf.LagTable(Y, 2, exog=EXOG, exog_lags=[0, 1])
WEIGHED = ["add", "mul", [None, 0.5], "y1", "mul", [None, 0.3], "x_u_0"]


def make(table=TABLE, steps=10, primitives=("add", "mul"), features=(), options=None, **runs):
    pset = tsf.safe_pset(table, primitives)
    tsf.add_terminals(pset, features)
    options = {"scaling": None, "constant_steps": 0, "max_size": 200} | (options or {})
    return tsf.with_free_runs(tsf.formula_toolbox(table, pset, **options), steps, **runs)


@pytest.mark.parametrize("known_ahead", [None, ()])
@pytest.mark.parametrize("metric", ["nmse", "mse", "rmse", "mae"])
def test_the_error_is_that_of_a_plain_loop_on_each_recording(metric, known_ahead):
    ys, exogs = zip(recording(1, 40), recording(2, 30), strict=True)
    ys[0][20] = np.nan
    features = [tsf.Lag(1), tsf.DriverLag("u", 0)]
    table = tsf.CaseTable(dict(enumerate(ys)), features, exog=dict(enumerate(exogs)))
    toolbox = make(table, 5, options={"metric": metric}, runs=100, known_ahead=known_ahead)
    pairs = []
    for y, exog in zip(ys, exogs, strict=True):
        for origin in np.flatnonzero(np.isfinite(y[:-1] + y[1:])):
            value = y[origin]
            for t in range(origin + 1, min(origin + 6, len(y))):
                value = 0.5 * value + 0.3 * exog["u"][t if known_ahead is None else origin]
                pairs += [(y[t], value)] if np.isfinite(y[t] + y[t - 1]) else []
    expected = getattr(tsf.metrics, metric)(*np.transpose(pairs))
    assert toolbox.evaluate(toolbox.decode(WEIGHED)).error == pytest.approx(expected)


def test_values_outside_the_table_are_not_scored():
    changed = tsf.LagTable(np.append(Y[:202], Y[202:] + 9), 2, exog=EXOG, exog_lags=[0, 1])
    first, second = (make(own.take(slice(200)), 50) for own in (TABLE, changed))
    assert first.evaluate(first.decode(WEIGHED)) == second.evaluate(second.decode(WEIGHED))


@pytest.mark.parametrize("steps", [1, 30])
def test_gaps_end_a_run_without_failing_it(steps):
    y, u = Y.copy(), EXOG["u"].copy()
    y[::37] = u[::53] = np.nan
    table = tsf.LagTable(y, [1, 9], exog={"u": u}, exog_lags=[0], features=[tsf.PastError(1)])
    toolbox = make(table, steps, options={"scaling": "terms"}, runs=400)
    tree = toolbox.decode(["add", "add", "y1", "y9", "add", "x_u_0", "error1"])
    assert toolbox.evaluate(tree).error < 0.1


def test_a_run_that_diverges_scores_worst():
    toolbox = make(steps=50, fit_steps=2)
    tree = toolbox.decode(["add", [None, 3.0], "mul", "y1", "y1"])
    assert toolbox.evaluate(tree) == (np.inf,)


@pytest.mark.parametrize("steps", [1, 6])
@pytest.mark.parametrize("bounds", [(-np.inf, np.inf), (-1, 1)])
def test_derivatives_agree_with_differences(steps, bounds):
    features = [tsf.Smoothed(0.5), tsf.Rolling(3, "std"), tsf.Difference(), tsf.PastError(1)]
    primitives = ["add", "sub", "mul", "tanh", "aq", "sin", "square"]
    toolbox = make(TABLE, steps, primitives, features, bounds=bounds)
    scorer, checked = toolbox.scorer, 0
    symbols, runs = scorer.language.symbols, scorer.runs
    random.seed(0)
    for _ in range(40):
        inner = toolbox.encode(toolbox.individual())
        items = ["add", *WEIGHED, "mul", [None, 0.1], "tanh", *inner]
        tree = scorer.language.pack([toolbox.decode(items)])
        free = symbols.fitted[tree.codes] > 0
        columns = []
        for shift in 1e-7 * np.eye(len(free))[free]:
            up, down = (tree._replace(values=tree.values + own) for own in (shift, -shift))
            columns.append((runs.outputs(symbols, up) - runs.outputs(symbols, down))[0] / 2e-7)
        lines = np.array([*columns, runs.cases.target - runs.outputs(symbols, tree)[0]])
        (gram,), (count,), _ = runs.grams(symbols, tree, free)
        own, expected = np.tril(gram[: count + 1, : count + 1]), np.tril(lines @ lines.T)
        np.testing.assert_allclose(own, expected, rtol=1e-4, atol=1e-4)
        checked += count
    assert checked > 120


def test_weights_fitted_to_runs_undo_the_bias_of_noise():
    u = np.random.default_rng(0).normal(size=2000)
    y = lfilter([0.4], [1, -0.9], u) + 0.5 * np.random.default_rng(1).normal(size=2000)
    table = tsf.LagTable(y, 1, exog={"u": u}, exog_lags=[0])
    slopes = []
    for fit_steps in (0, 10):
        toolbox = make(table, 100, options={"scaling": "terms"}, fit_steps=fit_steps)
        model = toolbox.model(toolbox.decode(["add", "y1", "x_u_0"]))
        up, down = (model.simulate([9, last], 1, {"u": np.zeros(3)})[0] for last in (1, 0))
        slopes.append(up - down)
    assert slopes[0] < 0.75
    assert slopes[1] == pytest.approx(0.9, abs=0.01)


def halved(x):
    return {0: x / 2}.get(len(str(x)) * 0)


@pytest.mark.parametrize("own", [None, halved])
@pytest.mark.parametrize("scaling", [None, "linear", "terms"])
def test_fitness_describes_the_model(scaling, own):
    features = [tsf.Analogue(3), tsf.PastError(1)] if own is None else []
    toolbox = make(TABLE, 4, ["add", "mul", "tanh"], features, {"scaling": scaling}, bounds=(-2, 2))
    if own:
        toolbox.pset.addPrimitive(own, 1)
    random.seed(1)
    population, runs = toolbox.population(n=12), toolbox.scorer.runs
    scores = toolbox.map(toolbox.evaluate, population)
    for individual, score in zip(population, scores, strict=True):
        assert toolbox.evaluate(individual) == score
        paths = toolbox.model(individual).paths(TABLE.history, runs.origins, 4, ["u"])
        expected = tsf.metrics.nmse(runs.cases.target, paths[runs.scored])
        assert score.error == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("scaling", [None, "terms"])
def test_the_compiled_function_is_the_model(scaling):
    toolbox = make(options={"scaling": scaling}, fit_steps=2, bounds=(-1, 1))
    tree = toolbox.decode(WEIGHED)
    assert toolbox.compile(tree)(*TABLE.X.T) == pytest.approx(toolbox.model(tree).predict(TABLE))


def test_the_default_toolbox_evolves_moving_average_terms():
    noise = np.random.default_rng(1).normal(size=3000)
    y = lfilter([1, 0.8], [1, -0.6], noise)
    training, test = tsf.LagTable(y, 1, features=[tsf.PastError(1)]).split(600)
    toolbox = tsf.with_free_runs(tsf.formula_toolbox(training), 1)
    random.seed(0)
    population, _ = tsf.eaElitist(toolbox.population(n=40), toolbox, 0.9, 0.2, 4)
    model = toolbox.model(tools.selBest(population, 1)[0])
    assert tsf.metrics.mse(test.target, model.predict(test)) < 1.05 * np.mean(noise[601:] ** 2)


def test_the_formula_toolbox_takes_steps():
    short, long = (
        tsf.formula_toolbox(TABLE, steps=5),
        tsf.with_free_runs(tsf.formula_toolbox(TABLE), 5),
    )
    assert short.evaluate(short.decode(WEIGHED)) == long.evaluate(long.decode(WEIGHED))
    late = tsf.formula_toolbox(TABLE)
    tsf.add_terminals(late.pset, [tsf.PastError(1)])
    with pytest.raises(ValueError, match="PastError"):
        late.evaluate(late.decode(["error1"]))


def test_packed_mapped_and_pickled_runs_are_the_same():
    def best(toolbox):
        random.seed(2)
        population, _ = tsf.eaElitist(toolbox.population(n=30), toolbox, 0.9, 0.3, 4)
        return [own.fitness.values for own in population]

    toolbox = make(options={"scaling": "terms", "constant_steps": 2})
    assert isinstance(gather(toolbox.population(n=2), toolbox), Packed)
    packed = best(toolbox)
    toolbox.register("map", lambda f, items: [*map(pickle.loads(pickle.dumps(f)), items)])
    assert best(toolbox) == packed


def test_it_works_in_easimple_and_on_islands():
    toolbox = make(options={"scaling": "terms"})
    random.seed(3)
    population, _ = algorithms.eaSimple(toolbox.population(n=40), toolbox, 0.9, 0.3, 5, verbose=0)
    assert tools.selBest(population, 1)[0].fitness.error < 0.2
    hall = tools.HallOfFame(1)
    tsf.eaIslands(
        [toolbox.population(n=30) for _ in range(2)], toolbox, 0.9, 0.3, 4, halloffame=hall
    )
    assert hall[0].fitness.error < 0.2


@pytest.mark.parametrize("scaling", [None, "terms"])
def test_stepwise_growth_finds_the_system(scaling):
    toolbox = make(steps=30, options={"scaling": scaling}, fit_steps=5 if scaling else 0)
    front = tsf.eaStepwise(toolbox, 3)
    errors = [own.fitness.error for own in front]
    assert errors == sorted(errors, reverse=True)
    y, exog = recording(5, noise=0)
    assert np.std(toolbox.model(front[-1]).simulate(y[:2], 398, exog) - y[2:]) < 0.02


def test_a_planted_arma_is_forecast_as_well_as_by_the_true_model():
    noise = np.random.default_rng(0).normal(size=6000)
    y = lfilter([1, 0.8], [1, -0.6], noise)
    training, test = tsf.LagTable(y, 1, features=[tsf.PastError(1)]).split(1000)
    toolbox = make(training, 1)
    model = toolbox.model(tsf.eaStepwise(toolbox, 2)[-1])
    assert tsf.metrics.mse(test.target, model.predict(test)) < 1.02 * np.mean(noise[1001:] ** 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make(steps=0), "steps"),
        (lambda: make(known_ahead=["v"]), "no driver 'v'"),
        (lambda: make(bounds=(1, 0)), "in order"),
        (lambda: make(tsf.LagTable(Y, 2, horizon=2)), "next value"),
        (lambda: tsf.eaStepwise(make(primitives=["add"]), 2), "add and mul"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
