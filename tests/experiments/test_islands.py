import random
from functools import partial

import numpy as np
import pytest
from deap import tools

import deap_tsforecast as tsf
from deap_tsforecast.experiments.island_epochs import Archipelago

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


class Crash(Exception):
    pass


def outcome(make=tsf.formula_toolbox, hall=lambda toolbox: tsf.LagHallOfFame(3), **options):
    """All that a run leaves behind, as text."""
    toolbox = make(TABLE)
    stats, hof = tools.MultiStatistics(length=tools.Statistics(len)), hall(toolbox)
    stats.register("mean", np.mean)
    populations, logbooks = islands(toolbox, stats=stats, halloffame=hof, **{"ngen": 14} | options)
    members = [[(toolbox.encode(i), i.fitness.values) for i in own] for own in [*populations, hof]]
    logs = [(list(own), list(own.chapters["length"]), own.stop) for own in logbooks]
    discovered = sorted(map(sorted, getattr(hof, "discovered", ())))
    return repr((members, logs, discovered, random.random()))


def selecting(select, **options):
    def make(table):
        toolbox = tsf.formula_toolbox(table, preset="koza")
        toolbox.register("select", select, **options)
        return toolbox

    return make


def crash_after(generation, monkeypatch, **options):
    advance = Archipelago.advance

    def crashing(world, task):
        if task.until > generation:
            raise Crash
        return advance(world, task)

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(Archipelago, "advance", crashing)
        outcome(**options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"count": 1},
        {"make": selecting(tsf.selEpsilonLexicase, downsample=0.3)},
        {"make": selecting(tsf.selNSGA2)},
        {"make": tsf.network_toolbox},
        {"make": partial(tsf.formula_toolbox, constant_steps=3, scaling="terms")},
        {"inheritance": tsf.DataInheritance(0.3, 0.6), "hall": lambda toolbox: tsf.SizeFront()},
        {"hall": partial(tsf.DiverseHallOfFame, 4)},
    ],
)
def test_resumed_islands_are_the_uninterrupted_ones(tmp_path, monkeypatch, options):
    checkpoint = tsf.Checkpoint(tmp_path / "new" / "run.json", every=5)
    crash_after(9, monkeypatch, checkpoint=checkpoint, **options)
    assert outcome(checkpoint=checkpoint, **options) == outcome(**options)
    assert checkpoint.resumed == 6  # the first migration after generation 5


@pytest.mark.parametrize(("ngen", "resumed"), [(2, None), (6, 6), (8, 6)])
def test_finished_islands_are_returned_or_extended(tmp_path, ngen, resumed):
    checkpoint = tsf.Checkpoint(tmp_path / "run.json")
    first, again = (outcome(checkpoint=checkpoint, ngen=ngen) for _ in range(2))
    assert first == again == outcome(ngen=ngen)
    assert outcome(checkpoint=checkpoint) == outcome() and checkpoint.resumed == resumed
    with pytest.raises(ValueError, match=f"generation 12, past ngen={ngen}"):
        outcome(checkpoint=checkpoint, ngen=ngen)


def test_islands_that_met_a_stopping_rule_stay_stopped(tmp_path):
    still = {"stagnation": 5, "cxpb": 0, "mutpb": 0, "improvepb": 0}
    checkpoint = tsf.Checkpoint(tmp_path / "run.json")
    assert outcome(checkpoint=checkpoint, **still) == outcome(checkpoint=checkpoint, **still)
    assert checkpoint.resumed == 6


def test_a_checkpoint_of_other_islands_is_refused(tmp_path):
    checkpoint, toolbox = tsf.Checkpoint(tmp_path / "run.json"), tsf.formula_toolbox(TABLE)
    islands(toolbox, checkpoint=checkpoint)
    for change, part in [("count", "island sizes"), ("interval",) * 2, ("migrants",) * 2]:
        with pytest.raises(ValueError, match=rf"differs in {part}\)"):
            islands(toolbox, checkpoint=checkpoint, **{change: 4})
    with pytest.raises(ValueError, match="differs in island sizes"):
        tsf.eaElitist(toolbox.population(n=20), toolbox, 0.9, 0.2, 8, callbacks=[checkpoint])
    random.seed(2)
    populations = [toolbox.population(n=20) for _ in range(3)]
    with pytest.raises(ValueError, match="seed 1, and this run has seed 2"):
        tsf.eaIslands(populations, toolbox, 0.9, 0.2, 8, interval=3, checkpoint=checkpoint)
    with pytest.raises(TypeError, match="must be a Checkpoint"):
        islands(checkpoint="run.json")
