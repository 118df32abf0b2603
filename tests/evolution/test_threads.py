import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from formula_helpers import LASER, TABLE, random_trees, tutorial_pset

import deap_tsforecast as tsf
from deap_tsforecast._core.draws import seeded


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    yield
    sys.setswitchinterval(interval)


def run(toolbox, seed, private):
    with seeded(seed, private):
        population, _ = tsf.eaElitist(toolbox.population(n=30), toolbox, 0.9, 0.4, 8)
    return [*map(toolbox.encode, population)]


def test_runs_that_draw_from_random_take_turns_and_leave_its_state():
    toolbox = tsf.formula_toolbox(TABLE, tutorial_pset())
    serial, state = [run(toolbox, seed, False) for seed in range(4)], random.getstate()
    with ThreadPoolExecutor(4) as pool:
        assert [*pool.map(lambda seed: run(toolbox, seed, False), range(4))] == serial
    assert random.getstate() == state


@pytest.mark.parametrize("make", [tsf.formula_toolbox, tsf.network_toolbox])
def test_a_private_run_is_the_one_that_random_seed_gives(make):
    assert run(make(TABLE), 3, True) == run(make(TABLE), 3, False)


@pytest.mark.parametrize("family", ["formula", "network"])
def test_fits_in_threads_and_a_thread_that_draws_do_not_disturb_each_other(family):
    def fit(seed):
        forecaster = tsf.Forecaster(family=family, seed=seed, runs=2, generations=4, population=30)
        return forecaster.fit(LASER[50 * seed :][:200]).predict(3).forecast.tolist()

    serial, drawn = [*map(fit, range(3))], []
    random.seed(5)
    with ThreadPoolExecutor(3) as pool:
        fits = [pool.submit(fit, seed) for seed in range(3)]
        while not all(own.done() for own in fits):
            drawn.append(random.random())
            threading.Event().wait(1e-4)
    undisturbed = random.Random(5)
    assert [own.result() for own in fits] == serial
    assert drawn == [undisturbed.random() for _ in drawn]


def test_each_thread_fits_weights_to_its_own_metric():
    def scores(power):
        def metric(actual, predicted):
            return (abs(actual - predicted) ** power).mean()

        toolbox = tsf.formula_toolbox(TABLE, pset, metric=metric, scaling="terms")
        return toolbox.map(toolbox.evaluate, trees)

    pset = tsf.safe_pset(TABLE)
    trees = random_trees(pset, 10)
    with ThreadPoolExecutor(2) as pool:
        assert [*pool.map(scores, (1, 3))] == [scores(1), scores(3)]
