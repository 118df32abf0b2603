import random
from functools import partial

import numpy as np
import pytest
from deap import base, creator, gp, tools

import deap_tsforecast as tsf
from deap_tsforecast.experiments import fingerprint
from deap_tsforecast.experiments.seed_recovery import seed_behind

SERIES = tsf.datasets.kim_zhang_laser()[:300]
TABLE = tsf.LagTable(SERIES, 3)

creator.create("ResumedFitness", base.Fitness, weights=(-1.0,))
creator.create("ResumedTree", gp.PrimitiveTree, fitness=creator.ResumedFitness, age=0)


class Crash(Exception):
    pass


def users_toolbox(table):
    def ageing(mutate):
        def mutate_and_age(individual, **options):
            individual.age += np.random.randint(100)
            return mutate(individual, **options)

        return mutate_and_age

    toolbox = tsf.formula_toolbox(table)
    toolbox.pset.addEphemeralConstant("wide", partial(random.uniform, -5, 5))
    toolbox.register("individual", tools.initIterate, creator.ResumedTree, toolbox.expr)
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.decorate("mutate", ageing)
    return toolbox


def search(
    checkpoint=None, crash_at=None, make=tsf.formula_toolbox, table=TABLE, seed=1, count=24,
    hall=lambda toolbox: tsf.LagHallOfFame(3), callbacks=(), **options,
):  # fmt: skip
    def crash(search):
        if search.generation == crash_at:
            raise Crash

    stats = tools.MultiStatistics(
        values=tools.Statistics(lambda i: i.fitness.values), length=tools.Statistics(len)
    )
    stats.register("low", np.min, axis=0)
    stats.register("first", lambda values: values[:2])
    toolbox = make(table)
    hof = hall(toolbox)
    random.seed(seed)
    np.random.seed(seed)
    population, logbook = tsf.eaElitist(
        toolbox.population(n=count), toolbox, stats=stats, halloffame=hof,
        callbacks=[*callbacks, crash, *filter(None, [checkpoint])],
        **{"cxpb": 0.9, "mutpb": 0.3, "ngen": 12} | options,
    )  # fmt: skip
    members = [
        (type(i), toolbox.encode(i), i.fitness.values, vars(i.fitness).get("error"))
        for i in [*population, *hof]
    ]
    ages = [getattr(i, "age", None) for i in population]
    discovered = sorted(map(sorted, getattr(hof, "discovered", ())))
    chapters = {name: list(chapter) for name, chapter in logbook.chapters.items()}
    return repr((members, ages, discovered, list(logbook), chapters, logbook.stop, random.random()))


def cooling(search):
    search.mutpb *= 0.8


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"make": tsf.network_toolbox},
        {"make": users_toolbox, "hall": lambda toolbox: tools.HallOfFame(6)},
        {"make": partial(tsf.formula_toolbox, constant_steps=3, scaling="terms")},
        {"make": partial(tsf.formula_toolbox, preset="kim-zhang"), "stagnation": 9},
        {"inheritance": tsf.DataInheritance(0.3, 0.6), "hall": lambda toolbox: tsf.SizeFront()},
        {"hall": partial(tsf.DiverseHallOfFame, 4)},
        {"callbacks": [cooling, tsf.DiscoveryDriven(patience=2)]},
    ],
)
def test_a_resumed_run_is_the_uninterrupted_one(tmp_path, options):
    checkpoint = tsf.Checkpoint(tmp_path / "new" / "run.json", every=3)
    with pytest.raises(Crash):
        search(checkpoint, crash_at=8, **options)
    expected = search(**options)
    assert search(checkpoint, **options) == expected
    assert checkpoint.resumed == 6


def test_a_finished_run_is_returned_or_extended(tmp_path):
    checkpoint = tsf.Checkpoint(tmp_path / "run.json")
    assert search(checkpoint, ngen=5) == search(checkpoint, ngen=5, crash_at=5) == search(ngen=5)
    assert search(checkpoint) == search() and checkpoint.resumed == 5
    with pytest.raises(ValueError, match="past ngen=5"):
        search(checkpoint, ngen=5)


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"table": tsf.LagTable(SERIES * 2, 3)}, "toolbox.table"),
        ({"make": partial(tsf.formula_toolbox, metric="mae")}, "toolbox.evaluate"),
        ({"make": tsf.network_toolbox}, "toolbox.mate"),
        ({"hall": lambda toolbox: tsf.LagHallOfFame(4)}, "halloffame"),
        ({"count": 25}, "population size"),
        ({"cxpb": 0.5}, "cxpb"),
        ({"inheritance": tsf.DataInheritance()}, "inheritance"),
    ],
)
def test_a_different_problem_is_refused(tmp_path, change, part):
    checkpoint = tsf.Checkpoint(tmp_path / "run.json")
    search(checkpoint, ngen=1)
    saved = checkpoint.path.read_bytes()
    with pytest.raises(ValueError, match=f"different problem.*{part}"):
        search(checkpoint, **change)
    assert checkpoint.path.read_bytes() == saved


def test_a_named_problem_stands_for_the_toolbox(tmp_path):
    path = tmp_path / "run.json"
    search(checkpoint := tsf.Checkpoint(path, problem="first"), ngen=1)
    search(checkpoint, make=partial(tsf.formula_toolbox, max_height=16), ngen=2)
    assert checkpoint.resumed == 1
    with pytest.raises(ValueError, match="differs in problem"):
        search(tsf.Checkpoint(path, problem="second"))


@pytest.mark.parametrize("make", [tsf.formula_toolbox, tsf.network_toolbox])
def test_a_used_toolbox_with_another_map_is_the_same_problem(tmp_path, make):
    toolbox, checkpoint = make(TABLE), tsf.Checkpoint(tmp_path / "run.json")
    search(checkpoint, make=lambda table: toolbox, ngen=2)
    toolbox.register("map", tsf.ChunkedMap())
    assert search(checkpoint, make=lambda table: toolbox) == search(make=make)


@pytest.mark.parametrize("problem", [None, "named"])
@pytest.mark.parametrize(("first", "cause"), [(1, "seed 1"), (None, "no seed")])
def test_another_seed_is_refused(tmp_path, problem, first, cause):
    path = tmp_path / "run.json"
    search(tsf.Checkpoint(path, problem=problem), seed=first, ngen=1)
    saved = path.read_bytes()
    with pytest.raises(ValueError, match=f"{cause}, and this run has seed 2; give each seed its"):
        search(tsf.Checkpoint(path, problem=problem), seed=2)
    assert path.read_bytes() == saved


def test_an_unseeded_script_resumes(tmp_path):
    checkpoint = tsf.Checkpoint(tmp_path / "run.json")
    assert search(checkpoint, seed=None, ngen=2) == search(checkpoint, seed=None, ngen=2)
    assert checkpoint.resumed == 2


def test_a_notebook_that_was_seeded_once_resumes(tmp_path):
    toolbox, checkpoint = tsf.formula_toolbox(TABLE), tsf.Checkpoint(tmp_path / "run.json")
    random.seed(5)
    for ngen in (2, 4, 6):
        random.randbytes(10_000)
        tsf.eaElitist(toolbox.population(n=10), toolbox, 0.9, 0.1, ngen, callbacks=[checkpoint])
    assert checkpoint.resumed == 4


@pytest.mark.parametrize("seed", [0, 1, 2**32 - 1, 2**32, 2**64 + 5, 3**500, "text", 0.5])
def test_a_seed_is_found_from_any_later_state(seed):
    for words in (0, 1, 624, 625, 20_000):
        generator = random.Random(seed)
        generator.randbytes(4 * words)
        found = seed_behind(generator.getstate()[1])
        assert random.Random(found).getstate() == random.Random(seed).getstate()
        assert found == seed or not isinstance(seed, int)


def test_a_named_problem_outlives_an_upgrade_but_not_a_change_of_settings(tmp_path, monkeypatch):
    again = partial(
        search, tsf.Checkpoint(tmp_path / "run.json", problem="named"), ngen=2,
        inheritance=tsf.DataInheritance(0.3, 0.6),
    )  # fmt: skip
    expected = again()
    monkeypatch.setattr(fingerprint, "_version", lambda package: "another release")
    assert again(crash_at=0) == expected
    with pytest.raises(ValueError, match="differs in halloffame"):
        again(hall=lambda toolbox: tsf.LagHallOfFame(4))
    with pytest.raises(ValueError, match="differs in inheritance"):
        again(inheritance=tsf.DataInheritance(0.3, 0.7))


def test_a_truncated_checkpoint_is_refused(tmp_path):
    checkpoint = tsf.Checkpoint(tmp_path / "run.json")
    search(checkpoint, ngen=1)
    checkpoint.path.write_bytes(checkpoint.path.read_bytes()[:-500])
    with pytest.raises(ValueError, match="truncated"):
        search(checkpoint)
