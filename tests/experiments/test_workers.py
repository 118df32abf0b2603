"""Experiments, islands and maps on real SCOOP processes."""

import importlib
import json
import os
import random
import runpy
import signal
import subprocess
import sys
import threading
from functools import partial

import pandas as pd
import pytest
from deap import base, creator, gp, tools
from scoop_helpers import SCRIPTS, STOCK, needs_namespaces

import deap_tsforecast as tsf
from deap_tsforecast.evolution.population import gather
from deap_tsforecast.experiments import grid, islands

TRAIN, TEST = tsf.LagTable(tsf.datasets.kim_zhang_laser()[:300], 3).split(200)
FAMILIES = {
    "formula": partial(tsf.formula_toolbox, constant_steps=3),
    "network": tsf.network_toolbox,
}


class KeptPool(tsf.Pool):
    """Outlives a `with` block, so that the tests pay for starting workers once."""

    def __exit__(self, *_):
        pass

    def __reduce__(self):
        return tsf.Pool, ()


@pytest.fixture(scope="module")
def pools():
    kept = {workers: KeptPool(workers) for workers in (1, 2, 4)}
    with pytest.MonkeyPatch.context() as patch:
        for module in (grid, islands):
            patch.setattr(module, "Pool", kept.__getitem__)
        yield kept
    for pool in kept.values():
        pool.close()


def described(toolbox, individuals):
    return repr([(toolbox.encode(i), i.fitness.values, i.fitness.error) for i in individuals])


def test_an_experiment_is_the_same_on_1_2_and_4_workers(pools):
    def own_constants(table):
        toolbox = tsf.formula_toolbox(table)
        toolbox.pset.addEphemeralConstant("wide", wide)
        return toolbox

    wide = partial(random.uniform, -5, 5)
    variants = FAMILIES | {"own": own_constants, "failing": lambda table: 1 / 0}
    outcomes = []
    for workers in pools:
        with pytest.warns(UserWarning, match="3 of 12 runs failed"):
            results = tsf.run_experiment(
                variants, (TRAIN, TEST), 3, population=20, ngen=4, workers=workers
            )
        assert results.failures.traceback.str.contains("ZeroDivisionError").all()
        outcomes.append((results.runs.drop(columns="seconds"), results.logs))
    for frames in outcomes[1:]:
        for frame, serial in zip(frames, outcomes[0], strict=True):
            pd.testing.assert_frame_equal(frame, serial, check_exact=True)


@pytest.mark.parametrize("family", FAMILIES)
def test_islands_are_the_same_on_1_2_and_4_workers_and_when_resumed(pools, family, tmp_path):
    def outcome(workers, ngen=7, checkpoint=None):
        toolbox, hof = FAMILIES[family](TRAIN), tsf.LagHallOfFame(5)
        random.seed(1)
        populations, logbooks = tsf.eaIslands(
            [toolbox.population(n=20) for _ in range(4)], toolbox, 0.9, 0.2, ngen,
            tools.Statistics(len), hof, interval=3, workers=workers, checkpoint=checkpoint,
        )  # fmt: skip
        members = [described(toolbox, own) for own in [*populations, hof]]
        return repr((members, logbooks, sorted(map(sorted, hof.discovered)), random.random()))

    checkpoint = tsf.Checkpoint(tmp_path / "run.json")
    outcome(2, 4, checkpoint)
    assert len({outcome(4, 7, checkpoint), *map(outcome, pools)}) == 1
    assert checkpoint.resumed == 3


@pytest.mark.parametrize("family", FAMILIES)
def test_a_chunked_map_gives_the_serial_run(pools, family):
    outcomes = set()
    for mapper in (None, tsf.ChunkedMap(pools[2]), tsf.ChunkedMap(pools[4], chunks=3)):
        toolbox = FAMILIES[family](TRAIN)
        if mapper:
            toolbox.register("map", mapper)
        inheritance = tsf.DataInheritance(0.5, 0.8) if family == "formula" else None
        random.seed(1)
        population, logbook = tsf.eaElitist(
            toolbox.population(n=20), toolbox, 0.9, 0.2, 4, inheritance=inheritance
        )
        outcomes.add(repr((described(toolbox, population), logbook)))
    assert len(outcomes) == 1


def test_a_chunked_map_sends_the_data_once_and_scores_in_batches(pools, monkeypatch):
    toolbox, chunked = tsf.formula_toolbox(tsf.LagTable(tsf.datasets.laser(), 3)), tsf.ChunkedMap()
    population, sizes, pack = toolbox.population(n=10), [], toolbox.scorer.forest_of
    monkeypatch.setattr(
        toolbox.scorer, "forest_of", lambda own: sizes.append(len(own)) or pack(own)
    )
    expected = chunked(toolbox.evaluate, population)
    assert sizes == [10]
    assert chunked(pow, [2, 3], iter([3, 2, 1])) == [8, 9] and chunked(abs, []) == []

    client, sent = pools[2]._start()._client, []
    send = client.send
    monkeypatch.setattr(client, "send", lambda *parts: sent.append(parts[3]) or send(*parts))
    for _ in range(5):
        assert tsf.ChunkedMap(pools[2])(toolbox.evaluate, population) == expected
    assert len(sent) == 10 and 1 <= sum(function is not None for function in sent) <= 2


def test_a_toolbox_keeps_its_packed_population_in_a_worker(pools):
    toolbox = FAMILIES["formula"](TRAIN)
    forms = pools[2].map(lambda n: type(gather(toolbox.population(n), toolbox)).__name__, [3])
    assert forms == ["Packed"]


@pytest.fixture
def create():
    """`creator.create`, as a script calls it: no worker can import the class."""
    before = dict(vars(creator))

    def create(name, base, **attributes):
        vars(creator).pop(name, None)
        creator.create(name, base, **attributes)
        return getattr(creator, name)

    yield create
    for name in vars(creator).keys() - before:
        delattr(creator, name)


@pytest.fixture
def make_toolbox(create):
    create("Locked", list, lock=threading.Lock())  # It cannot be pickled, and is not needed.
    create("Tree", gp.PrimitiveTree, fitness=create("Loss", base.Fitness, weights=(-1.0,)))
    return lambda table: tsf.formula_toolbox(table, individual=creator.Tree)


def test_creator_classes_and_ephemerals_come_back_as_themselves(pools, make_toolbox):
    toolbox = make_toolbox(TRAIN)
    toolbox.pset.addEphemeralConstant("wide", partial(random.uniform, -5, 5))
    sent = [creator.Tree([toolbox.pset.mapping["wide"]()]), *toolbox.population(n=3)]
    back = pools[2].map(lambda tree: (tree, isinstance(tree, creator.Tree), creator.Loss()), sent)
    assert [tree for tree, _, _ in back] == sent
    assert {(type(a), b, type(c)) for a, b, c in back} == {(creator.Tree, True, creator.Loss)}
    assert tsf.ChunkedMap(pools[2])(toolbox.clone, sent) == sent


def test_a_class_that_is_made_again_keeps_its_own_weights(pools, create):
    kinds = []
    for weight in (-1.0, 1.0):
        kinds.append(create("Loss", base.Fitness, weights=(weight,)))
        assert pools[2].map(lambda _: creator.Loss.weights, range(4)) == [(weight,)] * 4
    back = pools[2].map(lambda kind: (kind, kind.weights), kinds)
    assert back == [(kinds[0], (-1.0,)), (kinds[1], (1.0,))]


def test_classes_that_a_module_makes_on_import_are_the_callers(
    pools, create, tmp_path, monkeypatch
):
    (tmp_path / "own_classes.py").write_text(
        "from deap import base, creator, gp\n"
        "creator.create('Gain', base.Fitness, weights=(1.0,))\n"
        "creator.create('Genes', list, fitness=creator.Gain, pset=gp.PrimitiveSet('set', 1))\n"
        "Genes = creator.Genes\n"
        "def remake(genes): return Genes(genes), type(genes) is Genes is creator.Genes\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("own_classes")
    back = pools[2].map(module.remake, [module.Genes([1])] * 4)
    assert {(type(a), type(a.fitness), b) for a, b in back} == {(module.Genes, creator.Gain, True)}


def test_searches_with_creator_classes_are_the_same_on_workers(pools, make_toolbox):
    def outcome(workers):
        runs = tsf.run_experiment(
            {"a": make_toolbox}, TRAIN, 2, population=20, ngen=2, workers=workers
        ).runs
        toolbox, hof = make_toolbox(TRAIN), tools.HallOfFame(2)
        toolbox.register("map", tsf.ChunkedMap(pools[workers]))
        random.seed(1)
        populations = [toolbox.population(n=20) for _ in range(2)]
        tsf.eaElitist(populations[0], toolbox, 0.9, 0.2, 2)
        tsf.eaIslands(populations, toolbox, 0.9, 0.2, 4, None, hof, interval=2, workers=workers)
        members = [*populations[0], *populations[1], *hof]
        assert {(type(i), type(i.fitness)) for i in members} == {(creator.Tree, creator.Loss)}
        forecaster = tsf.Forecaster(toolbox=make_toolbox, runs=2, generations=3, workers=workers)
        forecast = forecaster.fit(TRAIN.target).predict(2).forecast
        return runs.fitness.tolist(), [*map(str, members)], forecast.tolist()

    assert outcome(2) == outcome(1)


@pytest.mark.parametrize(("task", "kept"), [("search", 8), ("experiment", 2)])
def test_kill_9_then_resume(tmp_path, task, kept):
    script = SCRIPTS / "resumable.py"
    environment = os.environ | {"DIE": "1", "PYTHONHASHSEED": "1"}
    killed = subprocess.run([sys.executable, script, task, tmp_path / "kept"], env=environment)
    assert killed.returncode == -signal.SIGKILL
    perform = runpy.run_path(str(script))[task]
    found, resumed = perform(tmp_path / "kept")
    assert found == kept and repr(resumed) == repr(perform(tmp_path / "fresh")[1])


@needs_namespaces
def test_both_toolboxes_under_scoops_own_launcher(tmp_path):
    command = [*STOCK[:-1], "2", SCRIPTS / "toolboxes.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert (tmp_path / "report.json").exists(), done.stderr
    report, unfitted, workers = json.loads((tmp_path / "report.json").read_text())
    assert len(report) == 6 and workers == 2
    for outcomes in report.values():
        assert outcomes["futures"] == outcomes["chunked"] == outcomes["serial"]
    assert report["fitting eaElitist"]["futures"] != unfitted
