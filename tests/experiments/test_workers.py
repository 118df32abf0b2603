"""Experiments, islands and maps on real SCOOP processes."""

import json
import os
import random
import runpy
import signal
import subprocess
import sys
from functools import partial

import pandas as pd
import pytest
from deap import tools
from scoop_helpers import SCRIPTS, STOCK, needs_namespaces

import deap_tsforecast as tsf
from deap_tsforecast.evolution.population import gather
from deap_tsforecast.experiments import islands, runner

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
        for module in (islands, runner):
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
def test_islands_are_the_same_on_1_2_and_4_workers(pools, family):
    outcomes = set()
    for workers in pools:
        toolbox, hof = FAMILIES[family](TRAIN), tsf.LagHallOfFame(5)
        random.seed(1)
        populations, logbooks = tsf.eaIslands(
            [toolbox.population(n=20) for _ in range(4)], toolbox, 0.9, 0.2, 7,
            tools.Statistics(len), hof, interval=3, workers=workers,
        )  # fmt: skip
        members = [described(toolbox, own) for own in [*populations, hof]]
        outcomes.add(
            repr((members, logbooks, sorted(map(sorted, hof.discovered)), random.random()))
        )
    assert len(outcomes) == 1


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
    population, sizes, scores = toolbox.population(n=10), [], toolbox.scorer.scores
    monkeypatch.setattr(toolbox.scorer, "scores", lambda own: sizes.append(len(own)) or scores(own))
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
    assert len(report) == 4 and workers == 2
    for outcomes in report.values():
        assert outcomes["futures"] == outcomes["chunked"] == outcomes["serial"]
    assert report["fitting eaElitist"]["futures"] != unfitted
