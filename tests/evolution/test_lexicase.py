import itertools
import random

import numpy as np
import pytest
from deap import algorithms, base, creator, gp, tools
from formula_helpers import TABLE, counted, evolve, random_trees, tree, typed_pset
from scipy.stats import median_abs_deviation

import deap_tsforecast as tsf
from deap_tsforecast.evolution.case_filter import median_deviations

SHORT = TABLE.take(slice(30))
DRAWS = 20_000
creator.create("CaseErrors", base.Fitness, weights=(-1.0,) * len(SHORT))
creator.create("CaseTree", gp.PrimitiveTree, fitness=creator.CaseErrors)
DEAPS = [
    (tools.selLexicase, {}),
    (tools.selEpsilonLexicase, {"epsilon": 0.01}),
    (tools.selAutomaticEpsilonLexicase, {}),
]


def with_errors(errors, weight=-1.0):
    kind = type("Cases", (base.Fitness,), {"weights": (weight,) * len(errors[0])})
    individuals = [tsf.Formula([at]) for at in range(len(errors))]
    for individual, own in zip(individuals, errors, strict=True):
        individual.fitness = kind(tuple(own))
    return individuals


def shares(individuals, chosen):
    places = {id(own): at for at, own in enumerate(individuals)}
    return np.bincount([places[id(own)] for own in chosen], minlength=len(places)) / len(chosen)


def exact_chances(errors, epsilons):
    """La Cava's semi-dynamic filter, over every order of the cases."""
    chances = np.zeros(len(errors))
    for order in itertools.permutations(range(errors.shape[1])):
        pool = np.arange(len(errors))
        for case in order:
            pool = pool[errors[pool, case] <= errors[pool, case].min() + epsilons[case]]
        chances[pool] += 1 / len(pool)
    return chances / chances.sum()


@pytest.mark.parametrize("weight", [-1.0, 2.0])
@pytest.mark.parametrize("epsilon", [None, 0, 1.5])
def test_frequencies_are_those_of_every_order_of_the_cases(epsilon, weight):
    errors = np.random.default_rng(0).integers(-3, 5, (40, 4))[[*range(40), *range(12)]] * 1.0
    epsilons = median_abs_deviation(errors) if epsilon is None else [epsilon] * 4
    individuals = with_errors(-np.sign(weight) * errors, weight)
    random.seed(0)
    observed = shares(individuals, tsf.selEpsilonLexicase(individuals, DRAWS, epsilon))
    expected = exact_chances(errors, epsilons)
    assert np.all(abs(observed - expected) <= 4.5 * np.sqrt(expected * (1 - expected) / DRAWS))


@pytest.mark.parametrize("count", [1, 2, 3, 8, 51])
def test_median_deviations_match_scipy(count):
    errors = np.random.default_rng(count).exponential(size=(200, count)).round(1)
    np.testing.assert_allclose(median_deviations(np.sort(errors)), median_abs_deviation(errors, 1))


@pytest.mark.parametrize("options", [{"downsample": 0.15}, {"max_cases": 3}])
def test_each_call_draws_its_own_sample_of_the_cases(options):
    specialists = with_errors(1 - np.eye(20))
    random.seed(0)
    calls = [tsf.selEpsilonLexicase(specialists, 200, **options) for _ in range(40)]
    assert {np.count_nonzero(shares(specialists, own)) for own in calls} == {3}
    assert shares(specialists, [*itertools.chain(*calls)]).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"preset": "koza"},
        {"pset": typed_pset(), "scaling": "linear"},
        *({"preset": "koza", "metric": own} for own in ("mae", "mase", "mape", "smape")),
        {"preset": "koza", "metric": "direction"},
        {
            "preset": "koza",
            "metric": lambda y, f: np.mean(np.maximum(0.9 * (y - f), 0.1 * (f - y))),
        },
        {"steps": 4},
        {"steps": 4, "pset": typed_pset()},
    ],
)
def test_the_mean_error_on_the_cases_is_the_error(options):
    toolbox = tsf.formula_toolbox(SHORT, **options)
    trees = random_trees(toolbox.pset, 12, (0, 2))
    for _ in range(2):  # the second time, the scorer has kept some of the forecasts
        errors = np.array([own.error for own in toolbox.map(toolbox.evaluate, trees[3:])])
        means = tsf.case_errors(trees, toolbox.scorer)[3:].mean(axis=1)
        np.testing.assert_allclose(np.fmin(means, np.inf), errors, 1e-6)


def test_the_cases_of_free_runs_are_their_steps():
    y = TABLE.history.values[:40]
    toolbox = tsf.formula_toolbox(tsf.LagTable(y, 1), preset="koza", steps=3, metric="mae")
    rows = toolbox.scorer.scored_rows
    expected = abs(y[rows.origins + rows.steps] - 0.5**rows.steps * y[rows.origins])
    (errors,) = tsf.case_errors([tree("mul(0.5, y1)", toolbox.pset)], toolbox.scorer)
    np.testing.assert_allclose(errors, expected)
    assert set(rows.steps) == {1, 2, 3}


@pytest.mark.parametrize("metric", ["nmse", "crps", "log_score"])
def test_networks_are_selected_on_their_held_out_rows(metric):
    toolbox = tsf.network_toolbox(TABLE, metric=metric)
    toolbox.register("select", tsf.selEpsilonLexicase, downsample=0.5)
    population, log = evolve(toolbox, 4, 20)
    errors = tsf.case_errors(population, toolbox.scorer)
    assert errors.shape == (20, len(toolbox.scored_rows))
    np.testing.assert_allclose(errors.mean(axis=1), [own.fitness.error for own in population])
    assert log[-1]["mean"] < log[0]["mean"]


@pytest.mark.parametrize("metric", ["mae", "crps"])
def test_a_network_may_have_a_fitness_for_each_case(metric):
    class CaseNetwork(tsf.TreeOfTrees):
        fitness_class = creator.CaseErrors

    options = {"metric": metric, "individual": CaseNetwork}
    toolbox = tsf.network_toolbox(TABLE, split=len(TABLE) - len(SHORT), **options)
    toolbox.register("select", tools.selAutomaticEpsilonLexicase)
    population, log = evolve(toolbox, 4, 20)
    model, rows = toolbox.scored_model(population[0]), toolbox.scored_rows
    misses = np.abs(model.predict(rows) - rows.target)
    expected = misses if metric == "mae" else model.mixture(rows).crps(rows.target)
    np.testing.assert_allclose(population[0].fitness.values, expected, atol=1e-9)
    assert log[-1]["mean"] < log[0]["mean"]
    algorithms.eaSimple(population, toolbox, 0.9, 0.2, 1, verbose=False)
    with pytest.raises(ValueError, match="for a value on each case it needs 5 weights"):
        evolve(tsf.network_toolbox(TABLE, split=len(TABLE) - 5, **options))


@pytest.mark.parametrize("kind", [tsf.Formula, tsf.FormulaMax])
def test_a_formula_that_fails_outside_the_sample_is_not_chosen(kind):
    toolbox = tsf.formula_toolbox(tsf.LagTable([1.0] * 50 + [0, 2], 1), scaling=None)
    toolbox.register("select", tsf.selEpsilonLexicase, max_cases=2)
    trees = [kind(tree(text, toolbox.pset)) for text in ("divide(y1, y1)", "add(y1, y1)")]
    for individual in trees:
        individual.fitness.values = toolbox.evaluate(individual)
    random.seed(0)
    assert shares(trees, toolbox.select(trees, 50)).tolist() == [0, 1]
    assert toolbox.select(trees[:1], 2) == trees[:1] * 2


@pytest.mark.parametrize(("select", "options"), DEAPS)
def test_deaps_operators_see_the_cases_whatever_the_weights(select, options):
    choices = []
    for kind in (creator.CaseTree, tsf.Formula):
        toolbox = tsf.formula_toolbox(SHORT, preset="koza", individual=kind)
        toolbox.register("select", select, **options)
        trees = [kind(own) for own in random_trees(toolbox.pset, 20, (1, 2))]
        for individual in trees:
            individual.fitness.values = toolbox.evaluate(individual)
        choices.append(shares(trees, toolbox.select(trees, 30)))
        algorithms.eaSimple(trees, toolbox, 0.9, 0.2, 1, verbose=False)
    np.testing.assert_array_equal(*choices)
    assert np.count_nonzero(choices[0]) > 4


def test_a_fitness_for_each_case_ranks_by_its_mean():
    toolbox = tsf.formula_toolbox(SHORT, preset="koza", individual=creator.CaseTree)
    toolbox.register("select", tsf.selEpsilonLexicase)
    hall = tsf.LagHallOfFame(4)
    population, log = evolve(toolbox, halloffame=hall)
    errors = [tsf.metrics.nmse(SHORT.target, toolbox.model(own).predict(SHORT)) for own in hall]
    assert errors == sorted(errors) and np.all(np.diff(log.select("best")) <= 0)
    assert log[-1]["best"] == pytest.approx(errors[0])
    assert errors[0] == pytest.approx(min(np.mean(own.fitness.values) for own in population))


def test_islands_on_workers_give_the_serial_result():
    toolbox = tsf.formula_toolbox(SHORT, preset="koza")
    toolbox.register("select", tsf.selEpsilonLexicase)
    runs = []
    for workers in (1, 2):
        random.seed(1)
        islands = [toolbox.population(n=20) for _ in range(2)]
        tsf.eaIslands(islands, toolbox, 0.9, 0.2, 4, interval=2, workers=workers)
        runs.append([*map(toolbox.encode, itertools.chain(*islands))])
    assert runs[0] == runs[1]


def test_selection_follows_the_scorer_of_evaluate():
    toolbox = tsf.formula_toolbox(SHORT, preset="koza")
    toolbox.register("select", tsf.selEpsilonLexicase, epsilon=0)
    free = tsf.with_free_runs(toolbox, 3)
    assert free.select.keywords == {"scorer": free.scorer, "epsilon": 0}
    other = tsf.FormulaScorer(TABLE, toolbox.pset)
    toolbox.register("evaluate", tsf.evalFormula, scorer=other)
    assert toolbox.select.keywords == {"scorer": other, "epsilon": 0}


def test_what_cannot_work_is_refused():
    toolbox = tsf.formula_toolbox(TABLE, preset="koza")
    population = evolve(toolbox, 0)[0]
    with pytest.raises(ValueError, match="pass scorer"):
        tsf.selEpsilonLexicase(population, 3)
    for name, value in (("epsilon", -1), ("downsample", 0), ("max_cases", 0)):
        with pytest.raises(ValueError, match=name):
            tsf.selEpsilonLexicase(population, 3, scorer=toolbox.scorer, **{name: value})
    with pytest.raises(ValueError, match=f"needs {len(TABLE)} weights"):
        toolbox.evaluate(creator.CaseTree(population[0]))
    plain = base.Toolbox()
    vars(plain).update(vars(toolbox))
    plain.register("select", tools.selLexicase)
    with pytest.raises(ValueError, match="the only case"):
        evolve(plain)


def test_a_decorated_operator_is_called():
    toolbox, calls = tsf.formula_toolbox(SHORT, preset="koza"), []
    toolbox.register("select", tsf.selEpsilonLexicase)
    plain = evolve(toolbox)[0]
    toolbox.decorate("select", counted(calls))
    assert evolve(toolbox)[0] == plain and len(calls) == 6
