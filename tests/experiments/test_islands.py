import random
from functools import partial

import numpy as np
import pytest
from deap import tools

import deap_tsforecast as tsf

TABLE = tsf.LagTable(tsf.datasets.kim_zhang_laser()[:300], 4)


def islands(toolbox=None, count=3, **options):
    toolbox = toolbox or tsf.formula_toolbox(TABLE, preset="koza")
    random.seed(1)
    populations = [toolbox.population(n=20) for _ in range(count)]
    options = {"cxpb": 0.9, "mutpb": 0.2, "ngen": 8, "interval": 3} | options
    return tsf.eaIslands(populations, toolbox, **options)


@pytest.mark.parametrize("migrants", [0, 1])
def test_champions_travel_one_island_a_migration(migrants):
    _, logbooks = islands(count=4, cxpb=0, mutpb=0, migrants=migrants)
    first = [logbook[0]["best"] for logbook in logbooks]
    assert len(set(first)) == 4
    for at, logbook in enumerate(logbooks):
        assert logbook.select("gen") == list(range(9))
        for generation, hops in [(3, 0), (4, migrants), (7, 2 * migrants)]:
            assert logbook[generation]["best"] == min(first[at - hop] for hop in range(hops + 1))


@pytest.mark.parametrize("make_toolbox", [tsf.formula_toolbox, tsf.network_toolbox])
def test_the_hall_has_the_best_of_each_lag_set_on_any_island(make_toolbox):
    best = {}

    def watch(individual):
        key = tsf.lag_set(individual)
        best[key] = min(best.get(key, np.inf), individual.fitness.values[0])
        return len(individual)

    stats, hof = tools.MultiStatistics(length=tools.Statistics(watch)), tsf.LagHallOfFame(5)
    stats.register("max", max)
    _, logbooks = islands(make_toolbox(TABLE), stats=stats, halloffame=hof)
    assert [member.fitness.values[0] for member in hof] == sorted(best.values())[:5]
    assert all(best[tsf.lag_set(member)] == member.fitness.values[0] for member in hof)
    assert logbooks[0].chapters["length"].select("gen") == list(range(9))


@pytest.mark.parametrize(
    "make_hall", [lambda _: tools.HallOfFame(3), partial(tsf.DiverseHallOfFame, 3)]
)
def test_inherited_cases_never_pass_for_full_scores(make_hall):
    toolbox = tsf.formula_toolbox(TABLE)
    hof = make_hall(toolbox)
    populations, _ = islands(toolbox, halloffame=hof, inheritance=tsf.DataInheritance(0.2, 0.4))
    assert len(hof) == 3 and [*map(len, populations)] == [20] * 3
    for individual in [*hof, *populations[0]]:
        assert individual.fitness.values == pytest.approx(toolbox.evaluate(individual))


@pytest.mark.parametrize(
    ("options", "stop", "generation"),
    [
        ({"ngen": 0}, "ngen", 0),
        ({"target": 100}, "target", 3),
        ({"max_time": 0}, "time", 3),
        ({"stagnation": 5, "cxpb": 0, "mutpb": 0}, "stagnation", 6),
    ],
)
def test_stopping(options, stop, generation):
    _, logbooks = islands(**options)
    assert {(logbook.stop, logbook[-1]["gen"]) for logbook in logbooks} == {(stop, generation)}


def test_bad_input():
    toolbox = tsf.formula_toolbox(TABLE)
    with pytest.raises(ValueError, match="list of populations"):
        tsf.eaIslands(toolbox.population(n=5), toolbox, 0.9, 0.1, 3)
    for name, value in [("migrants", 20), ("interval", 0), ("ngen", -1), ("cxpb", 2)]:
        with pytest.raises(ValueError, match=f"{name} must be"):
            islands(**{name: value})
    toolbox.unregister("encode")
    with pytest.raises(ValueError, match="needs encode"):
        islands(toolbox)


def test_migration_does_not_count_as_selection():
    toolbox = tsf.formula_toolbox(TABLE)
    toolbox.register("select", lambda individuals, k: individuals[:k])
    _, logbooks = islands(toolbox, cxpb=0, mutpb=0, elite=0, migrants=5)
    for logbook in logbooks:
        assert logbook[4]["adjusted"] != logbook[3]["adjusted"]
        np.testing.assert_allclose(logbook.select("differential")[1:], 0, atol=1e-12)
