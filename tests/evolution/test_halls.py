import itertools
import random
from functools import partial

import numpy as np
import pytest
from deap import algorithms, tools

import deap_tsforecast as tsf
from deap_tsforecast.models.scored import scored_model, scored_rows

TABLE = tsf.LagTable(tsf.datasets.laser()[:400], 6)


@pytest.fixture(params=[partial(tsf.formula_toolbox, preset="koza"), tsf.network_toolbox])
def toolbox(request):
    return request.param(TABLE)


def run(toolbox, hall, *callbacks, ngen=15):
    random.seed(3)
    population = toolbox.population(n=40)
    return tsf.eaElitist(population, toolbox, 0.9, 0.2, ngen, halloffame=hall, callbacks=callbacks)


def recorder(generations):
    return lambda search: generations.append([*map(search.toolbox.clone, search.individuals())])


def contents(hall):
    return [(tsf.lag_set(member), member.fitness.values) for member in hall]


@pytest.mark.parametrize("admit", ["population", "champion"])
@pytest.mark.parametrize("size", [None, 4])
def test_the_hall_holds_the_best_of_each_lag_set(toolbox, admit, size):
    hall, generations = tsf.LagHallOfFame(size, admit), []
    _, log = run(toolbox, hall, recorder(generations))
    champions = [max(everyone, key=lambda one: one.fitness) for everyone in generations]
    best = {}
    for one in champions if admit == "champion" else itertools.chain(*generations):
        lags = tsf.lag_set(one)
        best[lags] = min(best.get(lags, np.inf), one.fitness.values[0])
    expected = sorted(value for value in best.values() if value < np.inf)[:size]
    assert isinstance(hall, tools.HallOfFame)
    assert [member.fitness.values[0] for member in hall] == expected
    assert all(best[lags] == value for lags, (value,) in contents(hall))
    assert sum(log.select("discoveries")) == len(hall.discovered) >= len(hall)
    for record, champion, everyone in zip(log, champions, generations, strict=True):
        same = [tsf.lag_set(one) == tsf.lag_set(champion) for one in everyone]
        assert (record["pbest"], record["best"]) == (np.mean(same), champion.fitness.values[0])


def test_members_are_copies_and_deaps_loop_fills_the_hall(toolbox):
    random.seed(0)
    hall = tsf.LagHallOfFame(5)
    population, _ = algorithms.eaSimple(
        toolbox.population(n=30), toolbox, 0.9, 0.1, 5, halloffame=hall, verbose=False
    )
    for individual in population:
        toolbox.mutate(individual)
    assert len({tsf.lag_set(member) for member in hall}) == 5
    assert all(toolbox.evaluate(m) == pytest.approx(m.fitness.values) for m in hall)


def closest_pair(toolbox, hall):
    rows = scored_rows(toolbox)
    misses = [scored_model(toolbox, member).predict(rows) - rows.target for member in hall]
    pairs = itertools.combinations(misses, 2)
    return min(np.linalg.norm(better - worse) / np.linalg.norm(better) for better, worse in pairs)


def test_a_diverse_hall_has_no_two_members_that_err_alike(toolbox):
    plain, diverse, generations = tsf.LagHallOfFame(8), tsf.DiverseHallOfFame(8, toolbox, 0.5), []
    run(toolbox, plain)
    run(toolbox, diverse, recorder(generations))
    assert closest_pair(toolbox, plain) < 0.5 < closest_pair(toolbox, diverse)
    assert diverse[0].fitness == plain[0].fitness
    replayed = tsf.DiverseHallOfFame(8, toolbox, 0.5)
    for everyone in generations:
        replayed.update(everyone)
    assert contents(replayed) == contents(diverse)


def test_a_drought_stops_the_search(toolbox):
    hall = tsf.LagHallOfFame(admit="champion")
    _, log = run(toolbox, hall, tsf.DiscoveryDriven("stop", patience=4), ngen=200)
    found = "".join(map(str, log.select("discoveries")))
    assert log.stop == "discovery"
    assert found.index("0000") == len(found) - 4


@pytest.mark.parametrize("action", ["restart", "mutate"])
def test_a_drought_renews_the_population_through_the_registered_select(toolbox, action):
    calls = []

    def select(individuals, k):
        calls.append(all(individual.fitness.valid for individual in individuals))
        return tsf.selTournament(individuals, k, 7)

    toolbox.register("select", select)
    before, after = [], []
    driver, hall = tsf.DiscoveryDriven(action, patience=3), tsf.LagHallOfFame(admit="champion")
    _, log = run(toolbox, hall, recorder(before), driver, recorder(after), ngen=25)
    assert calls == [True] * 25
    assert log.select("best") == sorted(log.select("best"), reverse=True)
    droughts = np.flatnonzero(log.select("renewed"))
    assert len(droughts) > 1
    assert np.diff(droughts).min() >= 3
    for gen in droughts:
        assert log.select("discoveries")[gen - 2 : gen + 1] == [0, 0, 0]
    variety = [sum(len({*map(tsf.lag_set, each[g])}) for g in droughts) for each in (before, after)]
    assert variety[1] > variety[0]


def test_a_driven_search_with_a_diverse_hall_resumes_exactly(toolbox, tmp_path):
    def crash(search):
        if search.generation == 9:
            raise KeyboardInterrupt

    def search(name, *more):
        hall = tsf.DiverseHallOfFame(3, toolbox)
        checkpoint = tsf.Checkpoint(tmp_path / name, every=1)
        _, log = run(toolbox, hall, tsf.DiscoveryDriven(patience=1), checkpoint, *more, ngen=20)
        return contents(hall), log.select("mean", "renewed", "nevals")

    with pytest.raises(KeyboardInterrupt):
        search("broken.json", crash)
    whole = search("whole.json")
    assert search("broken.json") == whole
    assert any(whole[1][1])


def test_discovery_needs_a_hall_that_counts(toolbox):
    with pytest.raises(ValueError, match="LagHallOfFame"):
        run(toolbox, tools.HallOfFame(3), tsf.DiscoveryDriven())
    with pytest.raises(ValueError, match="action"):
        tsf.DiscoveryDriven("wait")
