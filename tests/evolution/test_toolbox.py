import json
import operator
import os
import pickle
import random
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from deap import algorithms, base, creator, gp, tools
from formula_helpers import TABLE, by_gp_compile, counted, evolve, tutorial_pset, typed_pset

import deap_tsforecast as tsf

creator.create("ToolboxTestFitness", base.Fitness, weights=(1.0,))
creator.create("ToolboxTestTree", gp.PrimitiveTree, fitness=creator.ToolboxTestFitness)

STOCK = {
    "simple": algorithms.eaSimple,
    "plus": partial(algorithms.eaMuPlusLambda, mu=30, lambda_=40),
    "comma": partial(algorithms.eaMuCommaLambda, mu=30, lambda_=40),
}


def error_by_deap(individual, toolbox):
    return tsf.metrics.nmse(TABLE.target, by_gp_compile(individual, toolbox.pset, TABLE))


@pytest.mark.parametrize("algorithm", STOCK)
@pytest.mark.parametrize("individual", [tsf.FormulaMax, creator.ToolboxTestTree])
def test_stock_algorithms_run_unchanged(algorithm, individual):
    toolbox = tsf.formula_toolbox(TABLE, preset="kim-zhang", individual=individual)
    stats, hall = tools.Statistics(lambda i: i.fitness.values[0]), tools.HallOfFame(3)
    stats.register("max", max)
    random.seed(0)
    population, log = STOCK[algorithm](
        toolbox.population(n=30), toolbox, cxpb=0.7, mutpb=0.3, ngen=10,
        stats=stats, halloffame=hall, verbose=False,
    )  # fmt: skip
    assert hall[0].fitness.values[0] == max(log.select("max")) > log[0]["max"]
    for member in population:
        expected = 1 / (1 + error_by_deap(member, toolbox) + 1e-5 * len(member))
        assert member.fitness.values[0] == pytest.approx(expected)


def test_a_decorated_evaluate_is_called_by_the_batch_map():
    toolbox, calls = tsf.formula_toolbox(TABLE), []
    toolbox.decorate("evaluate", counted(calls))
    _, log = algorithms.eaSimple(toolbox.population(n=20), toolbox, 0.9, 0.1, 2, verbose=False)
    assert len(calls) == sum(log.select("nevals"))


@pytest.mark.parametrize(
    ("mate", "mutate"),
    [
        (
            gp.cxOnePoint,
            lambda i, pset: gp.mutUniform(i, partial(gp.genFull, min_=0, max_=2), pset),
        ),
        (partial(gp.cxOnePointLeafBiased, termpb=0.1), gp.mutNodeReplacement),
        (gp.cxOnePoint, gp.mutInsert),
        (gp.cxOnePoint, lambda i, pset: gp.mutShrink(i)),
        (gp.cxOnePoint, lambda i, pset: gp.mutEphemeral(i, "all")),
    ],
)
def test_deaps_own_operators_work(mate, mutate):
    toolbox = tsf.formula_toolbox(TABLE, preset="kim-zhang", constant_steps=2)
    toolbox.register("individual", lambda: tsf.FormulaMax(gp.genHalfAndHalf(toolbox.pset, 1, 3)))
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("mate", mate)
    toolbox.register("mutate", mutate, pset=toolbox.pset)
    toolbox.register("select", tools.selDoubleTournament, fitness_size=3, parsimony_size=1.4)
    toolbox.register("select", toolbox.select, fitness_first=True)
    for alias in ("mate", "mutate"):
        toolbox.decorate(alias, gp.staticLimit(operator.attrgetter("height"), 5))
    for member in evolve(toolbox)[0]:
        assert member.height <= 5
        assert member.fitness.error == pytest.approx(error_by_deap(member, toolbox))


def test_creator_classes_give_the_same_run_and_front():
    runs = []
    for individual in (tsf.FormulaMax, creator.ToolboxTestTree):
        toolbox = tsf.formula_toolbox(TABLE, individual=individual, relative_penalty=0)
        front = tsf.SizeFront()
        population, _ = evolve(toolbox, 12, halloffame=front)
        assert {type(member) for member in population} == {individual}
        runs.append([(str(member), member.fitness.values) for member in [*population, *front]])
    assert runs[0] == runs[1]


def test_nsga2_keeps_a_front_of_error_against_size():
    toolbox, front = (
        tsf.formula_toolbox(TABLE, preset="koza", individual=tsf.FormulaErrorSize),
        tools.ParetoFront(),
    )
    toolbox.register("select", tools.selNSGA2)
    random.seed(0)
    STOCK["plus"](
        toolbox.population(n=30), toolbox, cxpb=0.6, mutpb=0.4, ngen=10,
        halloffame=front, verbose=False,
    )  # fmt: skip
    assert len({len(member) for member in front}) > 1
    for member in front:
        assert member.fitness.values == pytest.approx((error_by_deap(member, toolbox), len(member)))


def test_individuals_and_toolboxes_survive_pickling():
    toolbox = tsf.formula_toolbox(TABLE, constant_steps=2)
    population, _ = evolve(toolbox)
    twins = pickle.loads(pickle.dumps(population))
    assert twins == population and isinstance(twins[0], tsf.Formula | gp.PrimitiveTree)
    assert [twin.fitness.error for twin in twins] == [i.fitness.error for i in population]
    shipped = pickle.loads(pickle.dumps(toolbox))
    assert [*map(str, evolve(shipped)[0])] == [*map(str, population)]


@pytest.mark.parametrize("pset", [None, tutorial_pset(), typed_pset()])
def test_individuals_and_models_have_a_plain_form(pset):
    toolbox = tsf.formula_toolbox(TABLE, pset)
    for member in evolve(toolbox, 2, 15)[0]:
        assert toolbox.decode(json.loads(json.dumps(toolbox.encode(member)))) == member
        model = toolbox.model(member)
        data = json.loads(json.dumps(model.to_dict()))
        assert tsf.FormulaModel.from_dict(data, toolbox.pset.context) == model


def test_a_typed_run_is_the_same_in_another_process():
    script = (
        "from formula_helpers import *\nprint(*evolve(tsf.formula_toolbox(TABLE, typed_pset()))[0])"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[1], text=True, check=True,
        env=os.environ | {"PYTHONHASHSEED": "7"}, stdout=subprocess.PIPE,
    ).stdout  # fmt: skip
    here = evolve(tsf.formula_toolbox(TABLE, typed_pset()))[0]
    assert printed.strip() == " ".join(map(str, here))


def test_a_planted_rule_is_found():
    y = [0.1, 0.3]
    for _ in range(300):
        y.append(1 - 1.4 * y[-1] ** 2 + 0.3 * y[-2])
    toolbox = tsf.formula_toolbox(tsf.LagTable(y, 3), scaling="terms", constant_steps=3)
    assert evolve(toolbox, 50, 200, target=1e-12)[1].stop == "target"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"table": [1, 2, 3]}, "LagTable"),
        ({"table": tsf.LagTable(np.arange(30) * 1e200)}, "rescale"),
        ({"table": tsf.LagTable(np.arange(30) % 3), "metric": "mape"}, "zero"),
        ({"pset": "kim-zhang"}, "pset"),
        ({"pset": gp.PrimitiveSet("wide", 5)}, "5 plain arguments"),
        ({"pset": gp.PrimitiveSet("empty", 0)}, "no terminals"),
        ({"preset": "holland"}, "preset"),
        ({"metric": "r2"}, "metric"),
        ({"scaling": "log"}, "scaling"),
        ({"max_height": 500}, "max_height"),
        ({"max_size": 0}, "max_size"),
        ({"max_depth": 5}, "max_depth"),
        ({"initial_heights": (4, 2)}, "initial_heights"),
        ({"penalty": -1}, "penalty"),
        ({"constant_steps": -1}, "constant_steps"),
        ({"mutation": {"swap": 1}}, "mutation kind"),
        ({"mutation": {"node": 0}}, "share"),
    ],
)
def test_impossible_options_are_named(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        evolve(tsf.formula_toolbox(**{"table": TABLE} | options))
