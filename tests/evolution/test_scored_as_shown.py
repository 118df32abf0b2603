"""A fitness describes the individual that holds it, on the toolbox that is running."""

import copy
import operator
import pickle
import random
from functools import partial

import numpy as np
import pytest
from deap import base, creator, gp, tools
from formula_helpers import (
    LASER,
    TABLE,
    counted,
    evolve,
    if_then_else,
    random_trees,
    tutorial_pset,
    typed_pset,
)

import deap_tsforecast as tsf

creator.create("ShownFitness", base.Fitness, weights=(-1.0,))
creator.create("ShownTree", gp.PrimitiveTree, fitness=creator.ShownFitness)

EASY = tsf.LagTable(np.sin(np.arange(200) / 9), 3)
NOISE = tsf.LagTable(np.random.default_rng(0).normal(size=200), 3)


def listed_toolbox(table, **options):
    toolbox = tsf.formula_toolbox(table, **options)
    toolbox.decorate("mate", counted([]))
    return toolbox


each_toolbox = pytest.mark.parametrize(
    "make",
    [
        tsf.formula_toolbox,
        listed_toolbox,
        partial(tsf.formula_toolbox, individual=creator.ShownTree),
        tsf.network_toolbox,
    ],
)


def scored_by(toolbox, individuals):
    return all(toolbox.evaluate(own) == own.fitness.values for own in individuals)


@pytest.mark.parametrize("scaling", [None, "linear", "terms"])
@pytest.mark.parametrize("pset", [None, tutorial_pset(), typed_pset()])
def test_compile_gives_the_scored_function(pset, scaling):
    toolbox = tsf.formula_toolbox(TABLE, pset, "koza", scaling=scaling)
    for individual in random_trees(toolbox.pset, 25, (0, 3)):
        function = toolbox.compile(expr=individual)
        predicted, row = function(*TABLE.X.T), TABLE.X[7].tolist()
        error = tsf.metrics.nmse(TABLE.target, predicted)
        assert error == pytest.approx(toolbox.evaluate(individual).error)
        by_name = function(**dict(zip(toolbox.pset.arguments, row, strict=True)))
        assert function(*row) == by_name == pytest.approx(predicted[7])


@each_toolbox
@pytest.mark.parametrize("change", [{"table": NOISE}, {"table": EASY, "metric": "mae"}])
@pytest.mark.parametrize(
    "make_hall", [partial(tools.HallOfFame, 3), partial(tsf.LagHallOfFame, 3), tsf.SizeFront]
)
def test_a_population_and_a_hall_from_another_scorer_are_scored_again(make, change, make_hall):
    old, new, hall = make(EASY), make(**change), make_hall()
    population = evolve(old, 3, halloffame=hall)[0]
    originals = list(population)
    tsf.eaElitist(population, new, 0.5, 0.1, 1, halloffame=hall)
    assert scored_by(new, [*population, *hall]) and scored_by(old, originals)


@each_toolbox
def test_islands_and_replace_score_again(make):
    old, new, hall = make(EASY), make(NOISE), tsf.LagHallOfFame(3)
    strangers = evolve(old, 3, halloffame=hall)[0]
    callbacks = [lambda search: search.replace(strangers)]
    assert scored_by(new, evolve(new, 1, callbacks=callbacks)[0])
    islands, _ = tsf.eaIslands([strangers[:20], strangers[20:]], new, 0.5, 0.1, 1, halloffame=hall)
    assert scored_by(new, [*islands[0], *islands[1], *hall])


@each_toolbox
def test_continuing_on_the_same_toolbox_is_the_same_run(make):
    toolbox, halls = make(TABLE), [tsf.LagHallOfFame(3), tsf.LagHallOfFame(3)]
    whole = evolve(toolbox, 6, halloffame=halls[0])[0]
    half = evolve(toolbox, 3, halloffame=halls[1])[0]
    _, log = tsf.eaElitist(half, toolbox, 0.9, 0.4, 3, halloffame=halls[1])
    assert half == whole and list(halls[0]) == list(halls[1]) and log[0]["nevals"] == 0
    assert halls[0].discovered == halls[1].discovered


@pytest.mark.parametrize("how", ["evaluate", "rows"])
def test_a_callback_that_changes_the_scoring_leaves_no_old_fitness(how):
    toolbox, hall = tsf.formula_toolbox(tsf.LagTable(LASER[:200], 3)), tsf.LagHallOfFame(3)

    def change(search):
        if search.generation == 2 and how == "rows":
            tsf.add_terminals(toolbox.pset, [tsf.Lag(100)])
        elif search.generation == 2:
            scorer = tsf.FormulaScorer(NOISE, toolbox.pset)
            toolbox.register("evaluate", tsf.evalFormula, scorer=scorer)

    population, log = evolve(toolbox, 3, halloffame=hall, callbacks=[change])
    assert scored_by(toolbox, [*population, *hall]) and log[-1]["record"] == log[-1]["best"]


def test_a_hall_that_cannot_be_scored_is_refused_and_kept():
    hall = tsf.LagHallOfFame(20)
    evolve(tsf.formula_toolbox(tsf.LagTable(LASER, 8)), 1, halloffame=hall)
    before = [(str(member), member.fitness.values) for member in hall]
    with pytest.raises(ValueError, match="hall of fame holds"):
        evolve(tsf.formula_toolbox(TABLE), halloffame=hall)
    assert [(str(member), member.fitness.values) for member in hall] == before


def test_a_score_on_some_cases_does_not_depend_on_earlier_scores():
    toolbox = tsf.formula_toolbox(TABLE, scaling="terms")
    individual = toolbox.decode(["add", "y1", "y2"])
    first = toolbox.evaluate(individual, cases=5)
    toolbox.evaluate(individual)
    assert toolbox.evaluate(individual, cases=5) == first


def test_one_name_may_have_several_signatures():
    def well_typed(individual):
        wanted = [float]
        for node in individual:
            assert issubclass(node.ret, wanted.pop())
            wanted += reversed(node.args) if node.arity else []
        return not wanted

    pset = typed_pset()
    pset.addPrimitive(if_then_else, [bool, bool, bool], bool)
    pset.addTerminal(2, float)
    pset.addTerminal(2, str)
    toolbox = tsf.formula_toolbox(TABLE, pset)
    everyone = toolbox.population(n=100) + evolve(toolbox)[0]
    assert all(well_typed(own) and toolbox.decode(toolbox.encode(own)) == own for own in everyone)
    assert {n.ret for own in everyone for n in own if n.name == "if_then_else"} == {bool, float}


def test_one_name_may_have_several_arities():
    pset = tsf.safe_pset(TABLE, [])
    for arity in (2, 3):
        pset.addPrimitive(max, arity)
    toolbox = tsf.formula_toolbox(TABLE, pset)
    trees = random_trees(pset, 20, (1, 2))
    assert {node.arity for own in trees for node in own} == {0, 2, 3}
    for own in trees:
        expected = [gp.compile(own, pset)(*row) for row in TABLE.X.tolist()]
        error = tsf.metrics.nmse(TABLE.target, expected)
        assert toolbox.evaluate(own).error == pytest.approx(error)


@pytest.mark.parametrize("options", [{}, {"scaling": "terms", "metric": "mae"}])
@pytest.mark.parametrize(
    ("draw", "allowed"),
    [
        (partial(random.randint, -1, 1), lambda v: type(v) is int and -1 <= v <= 1),
        (partial(random.randrange, 0, 10**9, 7), lambda v: type(v) is int and v % 7 == 0),
        (partial(random.choice, [0.1, 1 / 3, 2.0]), lambda v: v in (0.1, 1 / 3, 2.0)),
    ],
)
def test_discrete_ephemerals_keep_to_their_generators_values(draw, allowed, options):
    pset = gp.PrimitiveSet("discrete", 1)
    for function in (operator.add, operator.sub, operator.mul):
        pset.addPrimitive(function, 2)
    pset.addEphemeralConstant("drawn", draw)
    toolbox = tsf.formula_toolbox(TABLE, pset, constant_steps=2, **options)
    everyone = evolve(toolbox, improvepb=0.5)[0] + random_trees(pset, 40, (1, 3))
    for change in (toolbox.mutate, toolbox.improve, toolbox.simplify):
        changed = [change(toolbox.clone(own))[0] for own in everyone]
        values = [n.value for own in changed for n in own if not n.arity and n.name != "ARG0"]
        assert len(values) > 20 and all(map(allowed, values))


def test_mutation_keeps_a_continuous_ephemeral_in_range_and_improve_fits_it():
    pset = gp.PrimitiveSet("continuous", 1)
    pset.addEphemeralConstant("drawn", partial(random.uniform, 2, 3))
    toolbox = tsf.formula_toolbox(TABLE, pset, mutation={"constant": 1}, constant_steps=5)
    individual = toolbox.decode([["drawn", 2.5]])
    values = {toolbox.mutate(individual)[0][0].value for _ in range(100)}
    assert len(values) == 100 and 2 <= min(values) < max(values) <= 3
    assert toolbox.improve(individual)[0][0].value == pytest.approx(TABLE.target.mean())


@pytest.mark.parametrize("twin", [copy.copy, lambda own: pickle.loads(pickle.dumps(own))])
def test_a_new_expr_or_individual_is_used(twin):
    original, calls = tsf.formula_toolbox(TABLE), []
    toolbox = twin(original)
    toolbox.register("expr", gp.genFull, toolbox.pset, 5, 5)
    toolbox.decorate("individual", counted(calls))
    assert [own.height for own in toolbox.population(n=3)] == [5] * len(calls) == [5] * 3
    assert max(own.height for own in original.population(n=20)) <= 4
    for own in (toolbox, tsf.network_toolbox(TABLE)):
        own.register("individual", str, "mine")
        assert own.population(n=2) == ["mine", "mine"]
