import copy
import operator
import pickle
import random
from functools import partial

import numpy as np
import pytest
from deap import gp, tools
from formula_helpers import LASER, TABLE, boolean_pset, counted, evolve, tutorial_pset, typed_pset

import deap_tsforecast as tsf
from deap_tsforecast.evolution.population import Listed, Packed
from deap_tsforecast.formula.engine.machine import stratum_length

SETUPS = {
    "default": {},
    "paper": {"preset": "kim-zhang"},
    "linear": {"scaling": "linear", "metric": "mae"},
    "constants": {"constant_steps": 3},
    "terms": {"scaling": "terms", "constant_steps": 2, "ridge": 1e-6},
    "smape": {"metric": "smape"},
    "fitted to mape": {"metric": "mape", "scaling": "terms", "constant_steps": 2},
    "two objectives": {"individual": tsf.FormulaErrorSize},
    "own ephemerals": {"pset": tutorial_pset()},
    "booleans": {"pset": boolean_pset()},
    "named objectives": {"preset": "koza", "objectives": ["error", "inputs", "size"]},
}
each_setup = pytest.mark.parametrize("setup", SETUPS)
with_and_without_inheritance = pytest.mark.parametrize("inheritance", [None, tsf.DataInheritance()])


def summary(individuals):
    return [
        ([n.name if n.arity else n.value for n in i], i.fitness.values, i.fitness.error)
        for i in individuals
    ]


def copying_map(function, *iterables):
    """What a process pool does: functions, arguments and results are all copies."""
    function = pickle.loads(pickle.dumps(function))
    return [copy.deepcopy(function(*copy.deepcopy(a))) for a in zip(*iterables, strict=True)]


@each_setup
@with_and_without_inheritance
def test_packed_listed_and_mapped_runs_are_identical(setup, inheritance):
    check_the_three_ways(SETUPS[setup], inheritance)


@pytest.mark.parametrize("options", [{}, {"preset": "kim-zhang"}, {"steps": 3}])
@pytest.mark.parametrize(
    "select",
    [
        tsf.selEpsilonLexicase,
        partial(tsf.selEpsilonLexicase, downsample=0.1),
        tsf.selNSGA2,
        partial(tools.selTournament, tournsize=3),
    ],
)
def test_the_three_ways_are_identical_under_each_selection(options, select):
    check_the_three_ways(options, select=select)


def check_the_three_ways(options, inheritance=None, select=None):
    runs, forms = [], []
    for way in ("packed", "listed", "mapped"):
        toolbox, hall = tsf.formula_toolbox(TABLE, **options), tsf.LagHallOfFame(4)
        if select is not None:
            toolbox.register("select", select)
        if way == "listed":
            toolbox.decorate("mate", counted([]))
        elif way == "mapped":
            toolbox.register("map", copying_map)
        callbacks = [lambda search: forms.append(type(search.population))]
        population, log = evolve(
            toolbox, 4, 30, halloffame=hall, inheritance=inheritance, callbacks=callbacks
        )
        runs.append((summary(population), summary(hall), repr(list(log)), random.random()))
    assert forms == [Packed] * 5 + [Listed] * 5 + [Packed] * 5
    assert runs[0] == runs[1] == runs[2]


@pytest.mark.parametrize("options", [*SETUPS.values(), {"pset": typed_pset(), "scaling": "terms"}])
@with_and_without_inheritance
def test_rescoring_and_the_model_give_the_stored_fitness(options, inheritance):
    toolbox, hall = tsf.formula_toolbox(TABLE, **options), tools.HallOfFame(5)
    population, log = evolve(toolbox, halloffame=hall, inheritance=inheritance)
    for individual in [*population, *hall]:
        assert toolbox.evaluate(individual) == individual.fitness.values
    metric = getattr(tsf.metrics, options.get("metric", "nmse"))
    for individual in hall:
        predicted = toolbox.model(individual).predict(TABLE)
        assert metric(TABLE.target, predicted) == pytest.approx(individual.fitness.error, rel=1e-6)
    best = np.array(log.select("best")) * hall[0].fitness.weights[0]
    assert np.all(np.diff(best) >= 0)
    assert log[-1]["best"] == hall[0].fitness.values[0]


@pytest.mark.parametrize("size", [2, 31, 32, 33])
@pytest.mark.parametrize("kind", [tsf.Formula, tsf.FormulaErrorSize])
def test_deaps_tournaments_give_the_same_run_as_when_they_are_called(size, kind):
    toolbox, calls = tsf.formula_toolbox(TABLE, preset="koza", individual=kind), []
    toolbox.register("select", tools.selTournament, tournsize=4)
    fast = summary(evolve(toolbox, n=size)[0]), random.random()
    toolbox.decorate("select", counted(calls))
    assert (summary(evolve(toolbox, n=size)[0]), random.random()) == fast and len(calls) == 6


def test_the_seed_decides_the_run():
    toolbox = tsf.formula_toolbox(TABLE)
    runs = [summary(evolve(toolbox, seed=seed)[0]) for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


def test_dynamics_follow_equations_13_to_16():
    toolbox, means, parents, sizes = tsf.formula_toolbox(TABLE, preset="kim-zhang"), [], [], []

    def mean(individuals):
        values = np.array([individual.fitness.values[0] for individual in individuals])
        return np.mean(values if individuals[0].fitness.weights[0] > 0 else 1 / (1 + values))

    def select(individuals, k):
        chosen = tools.selTournament(individuals, k, 3)
        parents.append(mean(chosen))
        return chosen

    def watch(search):
        means.append(mean(search.individuals()))
        sizes.append(np.mean([len(individual) for individual in search.individuals()]))

    toolbox.register("select", select)
    frame = tsf.dynamics(evolve(toolbox, callbacks=[watch])[1])
    response, differential = np.diff(means), np.array(parents) - means[:-1]
    np.testing.assert_allclose(frame["adjusted"], means)
    np.testing.assert_allclose(frame["size"], sizes)
    np.testing.assert_allclose(frame["response"][1:], response)
    np.testing.assert_allclose(frame["differential"][1:], differential)
    np.testing.assert_allclose(frame["cumulative_response"][1:], response.cumsum())
    np.testing.assert_allclose(frame["heritability"][1:], response.cumsum() / differential.cumsum())


@pytest.mark.parametrize("alias", ["mate", "mutate", "evaluate", "select", "improve", "clone"])
@pytest.mark.parametrize("during_the_run", [False, True])
def test_a_decorated_operator_is_called_and_changes_nothing(alias, during_the_run):
    expected = summary(evolve(tsf.formula_toolbox(TABLE, constant_steps=2))[0])
    toolbox, calls = tsf.formula_toolbox(TABLE, constant_steps=2), []

    def decorate(search):
        if during_the_run and search.generation == 2:
            toolbox.decorate(alias, counted(calls))

    if not during_the_run:
        toolbox.decorate(alias, counted(calls))
    assert summary(evolve(toolbox, callbacks=[decorate])[0]) == expected
    assert len(calls) >= 4


def test_operators_registered_again_use_their_new_options():
    toolbox = tsf.formula_toolbox(TABLE, initial_heights=(1, 1))
    toolbox.register("mate", tsf.cxSubtree, pset=toolbox.pset, max_size=6)
    toolbox.register("mutate", tsf.mutFormula, pset=toolbox.pset, kinds={"node": 1})
    assert max(map(len, evolve(toolbox, 20)[0])) <= 6
    toolbox.register("evaluate", lambda individual: (float(len(individual)),))
    assert all(i.fitness.values == (len(i),) for i in evolve(toolbox)[0])


def test_a_set_may_grow_during_the_run():
    toolbox = tsf.formula_toolbox(TABLE)

    def grow(search):
        if search.generation == 1:
            tsf.add_terminals(toolbox.pset, [tsf.Rolling(2), tsf.Rolling(3)])
            toolbox.pset.addPrimitive(operator.neg, 1)

    population, _ = evolve(toolbox, 12, 100, callbacks=[grow])
    assert any("mean" in str(individual) for individual in population)
    assert all(toolbox.evaluate(i) == i.fitness.values for i in population)


def test_extra_attributes_of_individuals_survive():
    toolbox = tsf.formula_toolbox(TABLE)
    population = toolbox.population(n=10)
    for individual in population:
        individual.tag = "mine"
    assert tsf.eaElitist(population, toolbox, 0.9, 0.1, 2)[0] is population
    assert {individual.tag for individual in population} == {"mine"}


@pytest.mark.parametrize(("preset", "target"), [(None, 0.9), ("kim-zhang", 0.53)])
def test_each_way_to_stop(preset, target):
    toolbox = tsf.formula_toolbox(TABLE, preset=preset)
    assert evolve(toolbox, 0)[1].select("gen") == [0]
    log = evolve(toolbox, 500, target=target)[1]
    reached = [(best <= target) == (preset is None) for best in log.select("best")]
    assert log.stop == "target" and reached[-1] and not any(reached[:-1])
    log = evolve(toolbox, 500, stagnation=3)[1]
    assert log.stop == "stagnation" and len(set(log.select("best")[-4:])) == 1
    assert evolve(toolbox, 10**9, max_time=0.02)[1].stop == "time"
    assert evolve(toolbox, callbacks=[lambda s: setattr(s, "stop", "mine")])[1].stop == "mine"


def test_a_run_in_which_nothing_can_be_scored_stagnates():
    toolbox = tsf.formula_toolbox(TABLE)
    toolbox.register("evaluate", lambda individual: (np.nan,))
    assert evolve(toolbox, stagnation=2)[1].stop == "stagnation"


def test_statistics_keep_their_own_values(capsys):
    toolbox, sizes = tsf.formula_toolbox(TABLE), tools.Statistics(len)
    sizes.register("mean", np.mean)
    sizes.register("max", max)
    population, log = evolve(toolbox, stats=sizes, verbose=True, progress=True)
    assert log.select("stats_mean") == log.select("size")
    assert log[-1]["max"] == max(map(len, population))
    printed = capsys.readouterr()
    assert "stats_mean" in printed.out and "7/7" in printed.err

    log = evolve(toolbox, stats=tools.MultiStatistics(size=sizes), verbose=True)[1]
    assert log.chapters["size"].select("mean") == log.select("size")
    assert tsf.dynamics(log)["size_mean"].tolist() == log.select("size")
    assert "heritability" not in capsys.readouterr().out


@pytest.mark.parametrize(
    "make", [lambda: tools.HallOfFame(5), tools.ParetoFront, tsf.SizeFront, tsf.LagHallOfFame]
)
def test_halls_hold_what_they_would_if_shown_everyone(make):
    hall, shown = make(), make()
    callbacks = [lambda search: shown.update(search.individuals())]
    evolve(tsf.formula_toolbox(TABLE), 12, halloffame=hall, callbacks=callbacks)
    assert summary(hall) == summary(shown)


def test_the_size_front_is_the_best_error_at_each_size():
    front, seen = tsf.SizeFront(), set()

    def watch(search):
        seen.update((len(i), i.fitness.error) for i in search.individuals())

    evolve(tsf.formula_toolbox(TABLE), 12, halloffame=front, callbacks=[watch])
    best = {a for a in seen if not any(b != a and b[0] <= a[0] and b[1] <= a[1] for b in seen)}
    assert [(len(i), i.fitness.error) for i in front] == sorted(best, reverse=True)


@pytest.mark.parametrize(
    "options", [{}, {"metric": "rmse"}, {"metric": "mape"}, {"scaling": "linear"}]
)
def test_cases_are_the_rows_of_their_strata(options):
    table = tsf.LagTable(LASER, 3)
    toolbox = tsf.formula_toolbox(table, preset="koza", **options)
    rows = np.isin(np.arange(len(table)) // stratum_length(len(table)), [0, 3, 62])
    target, predicted = table.target[rows], table.X[rows, 0] * table.X[rows, 2]
    if "scaling" in options:
        predicted = np.polyval(np.polyfit(predicted, target, 1), predicted)
    expected = np.mean((predicted - target) ** 2) / table.target.var()
    if "metric" in options:
        expected = getattr(tsf.metrics, options["metric"])(target, predicted)
    individual = gp.PrimitiveTree.from_string("mul(y1, y3)", toolbox.pset)
    assert toolbox.evaluate(individual, cases=1 | 8 | 2**62).error == pytest.approx(expected)
    with pytest.raises(ValueError, match="strata"):
        toolbox.evaluate(individual, cases=0)


def test_children_inherit_their_parents_cases_and_the_share_grows():
    scheme, cases = tsf.DataInheritance(0.125, 0.5), np.array([0x0F, 0xF0, 0x3], np.uint64)
    arguments = (cases, np.array([0]), np.array([True, True, False]), 32)
    early, late = scheme.inherit(*arguments, 0).tolist(), scheme.inherit(*arguments, 1).tolist()
    assert all(own < 0x100 and own.bit_count() == 4 for own in early[:2])
    assert all(own & 0xFF == 0xFF and own.bit_count() == 16 for own in late[:2])
    assert early[2] == late[2] == 0x3


def test_reordering_the_population_under_inheritance_keeps_fitness_true():
    toolbox = tsf.formula_toolbox(TABLE)
    callbacks = [lambda search: search.replace(search.individuals()[::-1])]
    population, _ = evolve(toolbox, inheritance=tsf.DataInheritance(), callbacks=callbacks)
    assert all(toolbox.evaluate(i) == i.fitness.values for i in population)


@pytest.mark.parametrize(
    "bad",
    [
        {"cxpb": 1.5},
        {"mutpb": -0.1},
        {"ngen": -1},
        {"ngen": 2.5},
        {"elite": 10},
        {"stagnation": 0},
        {"max_time": -1},
        {"target": np.nan},
        {"population": []},
        {"inheritance": True},
    ],
    ids=str,
)
def test_impossible_parameters_are_named(bad):
    toolbox = tsf.formula_toolbox(TABLE)
    good = {"population": toolbox.population(n=10), "cxpb": 0.9, "mutpb": 0.1, "ngen": 2}
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        tsf.eaElitist(toolbox=toolbox, **good | bad)


def test_a_map_that_loses_results_is_refused():
    toolbox = tsf.formula_toolbox(TABLE)
    toolbox.register("map", lambda function, items: list(map(function, items))[1:])
    with pytest.raises(ValueError, match="39 results for 40"):
        evolve(toolbox)
