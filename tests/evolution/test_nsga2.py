import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
from deap import algorithms, tools
from formula_helpers import LASER, TABLE, counted, evolve, tree, typed_pset

import deap_tsforecast as tsf
from deap_tsforecast.formula.individual import with_objectives

THREE = ["error", "error@5", "size"]


def with_values(rows):
    individuals = [with_objectives(len(own))([at]) for at, own in enumerate(rows)]
    for individual, own in zip(individuals, rows, strict=True):
        individual.fitness.values = tuple(own)
    return individuals


def numbers(individuals):
    return [own[0] for own in individuals]


@pytest.mark.parametrize("objectives", [2, 3, 5])
@pytest.mark.parametrize("k", [15, 30, 50, 70])
def test_without_duplicates_it_keeps_whom_deap_keeps(objectives, k):
    rng = np.random.default_rng(objectives)
    individuals = with_values(rng.permuted(np.tile(rng.random((60, 1)), objectives), axis=0))
    ours, theirs = tsf.selNSGA2(individuals, k), tools.selNSGA2(individuals, k)
    # The ends of a front all have an infinite distance, and either may be kept.
    odd = set(numbers(ours)) ^ set(numbers(theirs))
    assert len(ours) == min(k, 60)
    assert len({individuals[at].fitness.crowding_dist for at in odd}) <= min(1, len(odd))


def test_duplicates_and_failures_come_last():
    rows = [(0.5, 1), (0.5, 1), (0.1000001, 5), (0.1, 5), (0.7, 9), (np.nan, np.nan), (0.2, 5)]
    order = numbers(tsf.selNSGA2(with_values(rows), 7))
    assert order[:5] == [3, 0, 6, 4, 5] and set(order[5:]) == {1, 2}


@pytest.mark.parametrize(
    "options", [{}, {"preset": "kim-zhang"}, {"objectives": ["error", "size"]}]
)
def test_the_loop_never_loses_a_point_of_the_front(options):
    toolbox, front = tsf.formula_toolbox(TABLE, **{"preset": "koza"} | options), tsf.SizeFront()
    toolbox.register("select", tsf.selNSGA2)
    population, log = evolve(toolbox, 15, 60, halloffame=front)
    assert len(population) == 60 and sum(len(own) == 1 for own in population) < 15
    for member in front:
        rivals = [own.fitness.error for own in population if len(own) <= len(member)]
        assert min(rivals) <= member.fitness.error * 1.01
    assert log[-1]["error"] < log[0]["error"]


@pytest.mark.parametrize("select", [tsf.selNSGA2, tools.selNSGA2])
def test_survivors_are_chosen_from_parents_and_offspring_by_the_users_operator(select):
    toolbox, calls = tsf.formula_toolbox(TABLE, preset="koza", objectives=THREE), []
    toolbox.register("select", select)
    plain = evolve(toolbox, 3, 20)[0]
    toolbox.decorate("select", counted(calls))
    assert evolve(toolbox, 3, 20)[0] == plain and len(calls) == 3


@pytest.mark.parametrize("options", [{}, {"steps": 3}, {"pset": typed_pset(), "scaling": "terms"}])
def test_every_objective_describes_the_one_model(options):
    names = ["error", "mae@1", "mse@4", "size", "inputs"]
    y = LASER[:60]
    table = tsf.LagTable(y, 3)
    toolbox = tsf.formula_toolbox(table, objectives=names, **options)
    a, b = toolbox.pset.arguments[:2]
    individual = tree(f"add({a}, mul({a}, {b}))", toolbox.pset)
    model, score = toolbox.model(individual), toolbox.evaluate(list(individual))
    runs = tsf.FreeRunScorer(table, toolbox.pset, 4).scored_rows
    ahead = [
        model.simulate(y[: t + 1], h)[-1] for t, h in zip(runs.origins, runs.steps, strict=True)
    ]
    one_step = tsf.metrics.mae(table.target, model.predict(table))
    assert score == pytest.approx(
        (score.error, one_step, tsf.metrics.mse(runs.target, ahead), 5, 2)
    )
    assert score.error == tsf.formula_toolbox(table, **options).evaluate(individual).error


def test_a_formula_whose_runs_diverge_is_worst_in_everything():
    toolbox = tsf.formula_toolbox(TABLE, scaling=None, objectives=THREE)
    score = toolbox.evaluate(toolbox.decode(["ln", "y1"]))
    assert np.isfinite(score.error) and score == (np.inf, np.inf, 1e9)


def test_it_runs_in_deaps_algorithm_and_its_individuals_reach_a_new_process():
    toolbox = tsf.formula_toolbox(TABLE, preset="koza", objectives=THREE)
    random.seed(1)
    population, _ = algorithms.eaMuPlusLambda(
        toolbox.population(n=30), toolbox, 30, 30, 0.5, 0.5, 5, verbose=False
    )
    assert len({own.fitness.values for own in population}) == 30
    leaf = type(population[0])([toolbox.pset.mapping["y1"]])
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).fitness.weights)"
    done = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(leaf), capture_output=True
    )
    assert done.stdout.strip() == b"(-1.0, -1.0, -1.0)"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"objectives": "error"}, "must list"),
        ({"objectives": ["size", "error"]}, "first objective"),
        ({"objectives": ["error", "length"]}, "'length'"),
        ({"objectives": ["error", "error@0"]}, "steps"),
        ({"objectives": ["error", "error@x"]}, "error@x"),
        ({"objectives": THREE, "individual": tsf.FormulaErrorSize}, "2 weights for 3"),
        ({"objectives": THREE, "individual": tsf.FormulaMax}, "negative weights"),
    ],
)
def test_impossible_objectives_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        evolve(tsf.formula_toolbox(TABLE, **options), 0)
