"""What selection schemes, users' primitive sets and free runs cost, and how accurate NSGA-II is.

Each time is the least CPU time of a few repeats, averaged over seeds, with everything compiled.
"""

import argparse
import operator
import random
import time
from functools import partial

import numpy as np
from deap import gp, tools

import deap_tsforecast as tsf

LASER = tsf.datasets.laser().to_numpy() / 255
TABLE = tsf.LagTable(LASER[:610], lags=10)  # 600 rows
POPULATION = 200
ERROR_SIZE = ["error", "size"]


def evolve(toolbox, generations, seed):
    random.seed(seed)
    return tsf.eaElitist(toolbox.population(n=POPULATION), toolbox, 0.9, 0.2, generations)


def compare(title, toolboxes, generations, seeds, repeats=3):
    """Print each toolbox's time beside the first one's. They take turns, to share any noise.

    A toolbox is made anew for each run, or it would remember the errors of the last one.
    """
    for make in toolboxes.values():
        rows = len(make().table)
        evolve(make(), 2, 0)
    seconds = np.empty((repeats, len(seeds), len(toolboxes)))
    errors = np.empty(seconds.shape[1:])
    for repeat, seed, at in np.ndindex(seconds.shape):
        began = time.process_time()
        logbook = evolve([*toolboxes.values()][at](), generations, seeds[seed])[1]
        seconds[repeat, seed, at] = time.process_time() - began
        errors[seed, at] = logbook[-1]["error"]
    means = seconds.min(axis=0).mean(axis=0)
    print(f"\n{title}, {POPULATION} x {generations} generations x {rows} rows")
    print(f"{'':34}{'seconds':>8}{'ratio':>7}{'train NMSE':>12}")
    for name, own, error in zip(toolboxes, means, np.median(errors, axis=0), strict=True):
        print(f"{name:34}{own:8.3f}{own / means[0]:7.2f}{error:12.4f}")


def selecting(select, preset, **keywords):
    toolbox = tsf.formula_toolbox(TABLE, preset=preset)
    toolbox.register("select", select, **keywords)
    return toolbox


def selection(seeds):
    schemes = {
        "tsf.selTournament": (tsf.selTournament, {"tournsize": 5}),
        "tools.selTournament": (tools.selTournament, {"tournsize": 5}),
        "tsf.selEpsilonLexicase": (tsf.selEpsilonLexicase, {}),
        "  with downsample=0.1": (tsf.selEpsilonLexicase, {"downsample": 0.1}),
    }
    for preset, generations in ((None, 20), ("koza", 100)):
        toolboxes = {
            name: partial(selecting, select, preset, **keywords)
            for name, (select, keywords) in schemes.items()
        }
        compare(f"Selection, preset={preset!r}", toolboxes, generations, seeds)


def if_then_else(condition, yes, no):
    return yes if condition else no


def typed_pset():
    """Arithmetic, comparisons and logic, as in DEAP's spambase example."""
    pset = gp.PrimitiveSetTyped("typed", [float] * 10, float)
    for function in (operator.add, operator.sub, operator.mul):
        pset.addPrimitive(function, [float, float], float)
    for function in (operator.lt, operator.eq):
        pset.addPrimitive(function, [float, float], bool)
    for function in (operator.and_, operator.or_):
        pset.addPrimitive(function, [bool, bool], bool)
    pset.addPrimitive(operator.not_, [bool], bool)
    pset.addPrimitive(if_then_else, [bool, float, float], float)
    pset.addEphemeralConstant("real", partial(random.uniform, -1, 1), float)
    pset.addTerminal(False, bool)
    pset.addTerminal(True, bool)
    return pset


def masked_division(left, right):
    with np.errstate(divide="ignore", invalid="ignore"):
        quotient = np.divide(left, right)
        if isinstance(quotient, np.ndarray):
            quotient[np.isinf(quotient)] = 1
            quotient[np.isnan(quotient)] = 1
        elif not np.isfinite(quotient):
            quotient = 1
    return quotient


def numpy_pset():
    """Ufuncs and a division protected by masks, as in DEAP's symbreg_numpy example."""
    pset = gp.PrimitiveSet("numpy", 10)
    for function in (np.add, np.subtract, np.multiply, masked_division):
        pset.addPrimitive(function, 2)
    for function in (np.negative, np.cos, np.sin):
        pset.addPrimitive(function, 1)
    pset.addEphemeralConstant("whole", partial(random.randint, -1, 1))
    return pset


def primitives(seeds):
    psets = {
        "the built-in safe_pset": tsf.safe_pset(TABLE),
        "typed, with booleans": typed_pset(),
        "  built-ins like them": tsf.safe_pset(TABLE, ["add", "sub", "mul", "threshold"]),
        "written with NumPy": numpy_pset(),
        "  built-ins like those": tsf.safe_pset(TABLE, ["add", "sub", "mul", "div", "cos", "sin"]),
    }
    toolboxes = {name: partial(tsf.formula_toolbox, TABLE, pset) for name, pset in psets.items()}
    evolve(toolboxes["the built-in safe_pset"](), 2, 0)
    print()
    for name in ("typed, with booleans", "written with NumPy"):
        began = time.process_time()
        evolve(toolboxes[name](), 0, 0)
        print(f"{name}: {time.process_time() - began:.1f} s to compile, once in each process")
    compare("Primitive sets", toolboxes, 100, seeds)


def runs(seeds):
    table = tsf.LagTable(LASER[:1000], lags=10)
    makers = {
        "formula_toolbox": tsf.formula_toolbox,
        'preset="koza"': partial(tsf.formula_toolbox, preset="koza"),
        "forecasting_toolbox": tsf.forecasting_toolbox,
    }
    for name, make in makers.items():
        toolboxes = {f"steps={steps}": partial(make, table, steps=steps) for steps in (1, 10)}
        compare(f"Free runs, {name}", toolboxes, 50, seeds, repeats=2)


class Budget:
    """Stops a run once it has scored so many individuals, and notes its best error by then."""

    def __init__(self, evaluations):
        self.left, self.error = evaluations, np.inf

    def __call__(self, search):
        self.left -= search.logbook[-1]["nevals"]
        if self.left < 0:
            search.stop = "budget"
        else:
            self.error = min(self.error, search.population.errors.min())


def series():
    noise = np.random.default_rng(0).normal(size=700)
    henon, mackey_glass = [0.1, 0.1], [1.2] * 18
    for shock in noise:
        henon.append(1 - 1.4 * henon[-1] ** 2 + 0.3 * henon[-2])
        old = mackey_glass[-18]
        mackey_glass.append(0.9 * mackey_glass[-1] + 0.2 * old / (1 + old**10) + 0.002 * shock)
    return {
        "laser": TABLE,
        "noisy Henon": tsf.LagTable(henon[2:] + 0.02 * noise, lags=4),
        "Mackey-Glass": tsf.LagTable(mackey_glass[100:], lags=[1, 2, 6, 12, 18]),
        "airline": tsf.LagTable(tsf.datasets.airline() / 300, lags=13),
    }


def best_error(table, evaluations, seed, **options):
    toolbox, budget = tsf.formula_toolbox(table, **options), Budget(evaluations)
    random.seed(seed)
    tsf.eaElitist(toolbox.population(n=POPULATION), toolbox, 0.9, 0.2, 10**6, callbacks=[budget])
    return budget.error


def fronts(seeds):
    print(f"\nLeast training NMSE at equal evaluations: medians of {len(seeds)} seeds")
    print(f"{'':22}{'eaElitist':>10}{'NSGA-II':>10}{'naive':>10}  seeds won by NSGA-II")
    for preset, evaluations in ((None, 8_000), ("koza", 20_000)):
        ratios = []
        for name, table in series().items():
            plain, nsga2 = (
                np.array([best_error(table, evaluations, seed, **options) for seed in seeds])
                for options in ({"preset": preset}, {"preset": preset, "objectives": ERROR_SIZE})
            )
            ratios.append(nsga2 / plain)
            errors = np.median(plain), np.median(nsga2), tsf.metrics.nmse(table.target, table.last)
            row = "".join(f"{error:10.5f}" for error in errors)
            print(f"{preset or 'default':8}{name:14}{row}  {np.sum(nsga2 <= plain)}")
        print(f"geometric mean of NSGA-II's over eaElitist's: {np.exp(np.log(ratios).mean()):.2f}")


PARTS = {
    "selection": (selection, 3),
    "primitives": (primitives, 3),
    "runs": (runs, 3),
    "fronts": (fronts, 5),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--first-seed", type=int, default=1)
    arguments = parser.parse_args()
    for name, (part, seeds) in PARTS.items():
        if arguments.only in (None, name):
            part(range(arguments.first_seed, arguments.first_seed + seeds))
