import importlib
import math
import random
import sys
import threading
from functools import partial

import numpy as np
import pandas as pd
import pytest
from deap import algorithms, base, creator, gp, tools
from scipy import stats

import deap_tsforecast as tsf
from deap_tsforecast.experiments import store
from deap_tsforecast.experiments.fingerprint import fingerprint
from deap_tsforecast.experiments.statistics import describe_sample, holm
from deap_tsforecast.models.listing import individuals_frame

SERIES = tsf.datasets.kim_zhang_laser()[:300]
TRAIN, TEST = tsf.LagTable(SERIES, 3).split(200)
FORMULA = {"formula": tsf.formula_toolbox}


def experiment(variants=FORMULA, series=(TRAIN, TEST), seeds=2, **options):
    return tsf.run_experiment(variants, series, seeds, **{"population": 12, "ngen": 3} | options)


@pytest.mark.parametrize("make_toolbox", [tsf.formula_toolbox, tsf.network_toolbox])
def test_a_run_is_what_a_seeded_script_gives(make_toolbox):
    def forecast(hof, toolbox):
        return tsf.ModelAverage.from_halloffame(hof, toolbox).predict(TEST)

    state, template = random.getstate(), tsf.LagHallOfFame(3)
    results = experiment(
        {"short": make_toolbox, "long": {"toolbox": make_toolbox, "ngen": 5}},
        seeds=[7, 4],
        halloffame=template,
        measure=lambda run: {"forecast": forecast(run.halloffame, run.toolbox)},
    )
    assert random.getstate() == state and not template
    assert results.runs.generations.tolist() == [3, 3, 5, 5]

    random.seed(4)
    toolbox, hof = make_toolbox(TRAIN), tsf.LagHallOfFame(3)
    _, logbook = tsf.eaElitist(toolbox.population(n=12), toolbox, 0.9, 0.1, 5, halloffame=hof)
    row = results.runs.iloc[-1]
    assert row.train_error == hof[0].fitness.error
    assert row.test_error == tsf.metrics.nmse(TEST.target, toolbox.model(hof[0]).predict(TEST))
    assert row.naive_error == tsf.metrics.nmse(TEST.target, TEST.last)
    np.testing.assert_array_equal(row.forecast, forecast(hof, toolbox))
    log = results.logs.query("variant == 'long' and seed == 4").set_index("gen")
    pd.testing.assert_frame_equal(log.iloc[:, 3:], tsf.dynamics(logbook), check_exact=True)


def test_a_stock_algorithm_statistics_and_a_hall_that_needs_the_toolbox():
    sizes = tools.MultiStatistics(length=tools.Statistics(len))
    sizes.register("max", np.max)
    results = experiment(
        series={"a": TRAIN, "b": TEST},
        algorithm=algorithms.eaSimple,
        stats=sizes,
        halloffame=partial(tsf.DiverseHallOfFame, 3),
    )
    assert len(results.logs) == 16 and (results.logs.length_max >= 1).all()
    medians = results.runs.groupby("series").train_error.median()
    assert results.summary()["median"].tolist() == medians.tolist()


def test_a_rerun_makes_only_what_is_missing_failed_or_damaged(tmp_path, monkeypatch):
    def measure(run):
        if run.seed == 1 and sys.modules["os"].environ.get("FAIL"):
            raise KeyError("unlucky")
        return {"odd": (math.inf, {1: np.float32(0.1)}, np.arange(2, dtype=np.int8))}

    again = partial(experiment, store=tmp_path, measure=measure)
    monkeypatch.setenv("FAIL", "1")
    with pytest.warns(UserWarning, match="1 of 3 runs failed.*unlucky"):
        first = again(seeds=3)
    assert first.runs.seed.tolist() == [0, 2] and first.failures.seed.tolist() == [1]
    assert first.summary()[["runs", "failed"]].to_numpy().tolist() == [[2, 1]]
    monkeypatch.delenv("FAIL")
    second, third = again(seeds=4), again(seeds=4)
    assert (second.reused, third.reused) == (2, 4)
    assert repr(third.runs.odd[0]) == repr((math.inf, {1: np.float32(0.1)}, np.int8([0, 1])))
    pd.testing.assert_frame_equal(second.logs, third.logs, check_exact=True)
    damaged = next(tmp_path.iterdir())
    damaged.write_bytes(damaged.read_bytes()[:100])
    with pytest.warns(UserWarning, match="truncated"):
        assert again(seeds=4).reused == 3


def test_a_changed_configuration_is_not_served_old_runs(tmp_path, monkeypatch):
    reused = lambda **changes: experiment(store=tmp_path, **changes).reused  # noqa: E731
    assert [reused(), reused()] == [0, 2]
    assert reused(series=tsf.LagTable(SERIES.copy(), 3).split(200)) == 2
    for position in (10, 290):
        nudged = SERIES.copy()
        nudged[position] += 1e-12
        assert reused(series=tsf.LagTable(nudged, 3).split(200)) == 0
    assert reused(seeds=[1, 5]) == 1
    assert reused(cxpb=0.8) == reused(elite=2) == reused(halloffame=tsf.LagHallOfFame()) == 0
    assert reused(variants={"formula": partial(tsf.formula_toolbox, max_size=20)}) == 0
    monkeypatch.setattr(store, "software", lambda: ("another release",))
    assert reused() == 0


def test_a_store_opens_after_an_upgrade(tmp_path, monkeypatch):
    made = experiment(series={"a": TRAIN, "b": (TRAIN, TEST)}, store=tmp_path)
    (tmp_path / "notes.json").write_text("Not a run.")
    monkeypatch.setattr(store, "software", lambda: ("another release",))
    loaded = tsf.Results.load(tmp_path)
    for name in ("runs", "logs", "failures"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(made, name), check_exact=True)
    pd.testing.assert_frame_equal(loaded.summary(), made.summary())


def test_the_setups_in_a_store_are_kept_apart(tmp_path):
    for ngen, seeds in [(1, 3), (2, 1), (3, 2), (2, 2)]:
        experiment(ngen=ngen, seeds=seeds, store=tmp_path)
    for path in tmp_path.iterdir():
        path.touch()  # as a copy would
    runs = tsf.Results.load(tmp_path).runs
    assert runs.groupby("variant").generations.agg(list).to_dict() == {
        "formula": [2, 2],
        "formula (older 1)": [3, 3],
        "formula (older 2)": [1, 1, 1],
    }


def test_a_damaged_run_is_named_and_the_rest_open(tmp_path):
    with pytest.raises(FileNotFoundError, match="not a folder"):
        tsf.Results.load(tmp_path / "missing")
    with pytest.raises(ValueError, match="no stored runs"):
        tsf.Results.load(tmp_path)
    experiment(seeds=3, store=tmp_path)
    damaged = next(tmp_path.iterdir())
    damaged.write_bytes(damaged.read_bytes()[:100])
    with pytest.warns(UserWarning, match=f"{damaged.name}.*truncated"):
        assert len(tsf.Results.load(tmp_path).runs) == 2


SCRIPT = """
import functools, random, dataclasses, enum
import numba, numpy as np, pandas as pd
from deap import gp
import helpers

RATE, WEIGHTS, FRAME = 0.11, np.array([1.0, 12.0]), pd.DataFrame({"a": [1, 13]})
DRAW = functools.partial(random.uniform, 0, 14)
LIMIT = gp.staticLimit(len, 15)(gp.cxOnePoint)

@functools.lru_cache
def cached(): return 16

@numba.njit
def compiled(x): return x + 17

class Mode(enum.Enum):
    FAST = 26

@dataclasses.dataclass(frozen=True)
class Settings:
    size: int = 18
    @property
    def twice(self): return self.size * 19
    @functools.cached_property
    def lazy(self): return 20

SETTINGS = Settings()

def recursive(n): return recursive(n - 21) if n else [RATE for _ in range(2)]

def outer(closed):
    def variant(table, default=22):
        from imported_late import VALUE
        return (closed, recursive, WEIGHTS, FRAME, DRAW, LIMIT, cached, compiled, SETTINGS,
                helpers.function(), VALUE, Mode.FAST, np.sin)
    return variant

variant = outer(23)
"""


def test_a_fingerprint_follows_everything_that_a_function_reads(tmp_path, monkeypatch):
    sources = {
        "script": SCRIPT,
        "helpers": "K = 24\ndef function(): return K",
        "imported_late": "VALUE = 25",
    }
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(old="", new=""):
        for name, source in sources.items():
            (tmp_path / f"{name}.py").write_text(source.replace(old, new))
            monkeypatch.delitem(sys.modules, name, raising=False)
        importlib.invalidate_caches()
        return importlib.import_module("script")

    script = load()
    original = fingerprint(script.variant)
    random.random(), script.cached(), script.SETTINGS.lazy, script.FRAME["a"]
    assert fingerprint(script.variant) == original
    assert fingerprint(load("RATE, W", "# a comment\nRATE, W").variant) == original
    edits = [(str(number), "99") for number in range(11, 27)] + [("np.sin", "np.cos")]
    for old, new in edits:
        assert fingerprint(load(old, new).variant) != original, old
    script = load()
    script.helpers.K = 0
    assert fingerprint(script.variant) != original


def test_what_cannot_be_compared_is_not_stored(tmp_path):
    lock = threading.Lock()
    with pytest.raises(ValueError, match="cannot tell whether a lock"):
        experiment(measure=lambda run: {"locked": lock.locked()}, store=tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variants": {}}, "variants must be a dict"),
        ({"variants": {"a": tsf.formula_toolbox(TRAIN)}}, "function from a table"),
        ({"variants": {"a": lambda table: None}}, "not a toolbox"),
        ({"series": SERIES}, "must be a LagTable"),
        ({"seeds": 0}, "seeds must be"),
        ({"seeds": [1, 1]}, "must all differ"),
        ({"seeds": 10**9}, "1,000,000"),
        ({"ngne": 3}, "ngne"),
        ({"cxpb": 2}, "cxpb must be"),
        ({"workers": 0}, "workers must be"),
        ({"measure": lambda run: 1}, "must return a dict"),
        ({"measure": lambda run: {"seed": 1}}, "identifies the run"),
        ({"measure": lambda run: {"model": run.model}}, "FormulaModel cannot be kept"),
        ({"callbacks": [tsf.Checkpoint("unused")]}, "cannot share a Checkpoint"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        experiment(**options)


def test_intervals_match_the_textbook():
    values = np.random.default_rng(0).normal(size=20)
    found = describe_sample(values, 0.95)
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    assert (found["mean_low"], found["mean_high"]) == pytest.approx(expected)
    assert [found["median_low"], found["median_high"]] == [*np.sort(values)[[5, 14]]]
    assert math.isnan(describe_sample(values[:5], 0.95)["median_low"])
    assert describe_sample(np.array([1, 2, math.inf]), 0.95)["median"] == 2


def test_rank_tests_find_a_planted_difference():
    shifts = {"low": 0, "same": 0, "high": math.inf}
    results = experiment(
        dict.fromkeys(shifts, tsf.formula_toolbox),
        seeds=6,
        ngen=0,
        measure=lambda run: {"planted": run.seed + shifts[run.variant]},
    )
    tests = results.compare("planted").loc["series"]
    assert tests.lower.tolist() == [0.5, 1, 1]
    assert tests.p_holm.iloc[0] == 1 and (tests.p_holm.iloc[1:] < 0.01).all()
    assert results.compare("planted", against="high").index.unique("other").tolist() == ["high"]
    corrected = holm(np.array([0.01, 0.04, math.nan, 0.03, 0.005]))
    np.testing.assert_allclose(corrected, [0.03, 0.06, math.nan, 0.06, 0.02])
    with pytest.raises(ValueError, match="column must be one of"):
        results.summary("missing")


def test_a_fitness_for_each_case_is_reported_as_its_mean():
    table = tsf.LagTable(tsf.datasets.laser()[:40], 2)
    creator.create("CaseLosses", base.Fitness, weights=(-1.0,) * len(table))
    creator.create("CaseTree", gp.PrimitiveTree, fitness=creator.CaseLosses)

    def measure(run):
        listed = individuals_frame([run.best]).at[0, "fitness"]
        return {"mean": np.mean(run.best.fitness.values), "listed": listed}

    variant = partial(tsf.formula_toolbox, preset="koza", individual=creator.CaseTree)
    runs = tsf.run_experiment(
        {"cases": variant}, table, 2, population=10, ngen=1, measure=measure
    ).runs
    for column in ("fitness", "listed"):
        np.testing.assert_allclose(runs[column], runs["mean"])


def test_networks_that_are_scored_as_distributions_are_tested_so():
    train, test = tsf.LagTable(tsf.datasets.laser()[:200], 2).split(150)

    def measure(run):
        return {"own": tsf.metrics.log_score(test.target, run.model.mixture(test))}

    variants = {"density": partial(tsf.network_toolbox, metric="log_score")}
    results = tsf.run_experiment(variants, (train, test), 1, population=10, ngen=1, measure=measure)
    (run,) = results.runs.itertuples()
    naive = stats.norm(test.last, tsf.metrics.rmse(train.target, train.last))
    assert run.test_error == run.own
    assert run.naive_error == pytest.approx(-naive.logpdf(test.target).mean())
