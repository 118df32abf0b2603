"""Search speed on one core, after warm-up, beside stock DEAP, Operon, gplearn and deap-er.

Every contender evolves 200 formulas of + - * / over three lags of the laser series, with
tournaments of 5, crossover 0.9, mutation 0.1 and no constant fitting.
"""

import argparse
import operator
import random
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from harness import isolated, serve

POPULATION = 200


def ours(series, generations, cap, simple=False):
    from deap import algorithms

    import deap_tsforecast as tsf

    limit = {"max_size": cap} if cap else {}
    toolbox = tsf.formula_toolbox(tsf.LagTable(series, 3), preset="kim-zhang", **limit)
    algorithm = algorithms.eaSimple if simple else tsf.eaElitist
    population, log = algorithm(
        toolbox.population(n=POPULATION), toolbox, 0.9, 0.1, generations, verbose=False
    )
    error = min(individual.fitness.error for individual in population)
    return statistics.fmean(map(len, population)), sum(log.select("nevals")), error


def cases(series):
    return np.column_stack([series[2:-1], series[1:-2], series[:-3]]), series[3:]


def protected_division(a, b):
    return np.where(b == 0, 1.0, np.divide(a, b))


def paper_fitness(predicted, target, size):
    error = np.mean((predicted - target) ** 2) / target.var()
    return (1 / (1 + error + 1e-5 * size) if np.isfinite(error) else 0.0,)


def stock_deap(series, generations, cap, simple=False):
    from deap import algorithms, base, creator, gp, tools

    X, target = cases(series)
    columns = X.T.copy()
    pset = gp.PrimitiveSet("main", 3)
    for function in (operator.add, operator.sub, operator.mul, protected_division):
        pset.addPrimitive(function, 2)
    pset.addEphemeralConstant("constant", partial(random.uniform, 0, 1))
    if not hasattr(creator, "Tree"):
        creator.create("Fitness", base.Fitness, weights=(1.0,))
        creator.create("Tree", gp.PrimitiveTree, fitness=creator.Fitness)
    toolbox = base.Toolbox()
    toolbox.register(
        "evaluate", lambda t: paper_fitness(gp.compile(t, pset)(*columns), target, len(t))
    )
    toolbox.register("select", tools.selTournament, tournsize=5)
    toolbox.register("mate", gp.cxOnePointLeafBiased, termpb=0.1)
    toolbox.register("mutate", gp.mutNodeReplacement, pset=pset)
    for alias in ("mate", "mutate"):
        toolbox.decorate(alias, gp.staticLimit(operator.attrgetter("height"), 20))
        if cap:
            toolbox.decorate(alias, gp.staticLimit(len, cap))
    population = [creator.Tree(gp.genHalfAndHalf(pset, 2, 6)) for _ in range(POPULATION)]
    if simple:
        population, log = algorithms.eaSimple(
            population, toolbox, 0.9, 0.1, generations, verbose=False
        )
        evaluations = sum(log.select("nevals"))
    else:
        evaluations = 0
        for generation in range(generations + 1):
            if generation:
                offspring = algorithms.varAnd(
                    toolbox.select(population, POPULATION - 1), toolbox, 0.9, 0.1
                )
                population = offspring + tools.selBest(population, 1)
            for tree in population:
                if not tree.fitness.valid:
                    tree.fitness.values, evaluations = toolbox.evaluate(tree), evaluations + 1
    best = tools.selBest(population, 1)[0]
    error = 1 / best.fitness.values[0] - 1 - 1e-5 * len(best)
    return statistics.fmean(map(len, population)), evaluations, error


def operon(series, generations, cap):
    from pyoperon.sklearn import SymbolicRegressor

    X, target = cases(series)
    model = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,constant,variable",
        population_size=POPULATION,
        pool_size=POPULATION,
        generations=generations,
        max_evaluations=10**9,
        max_length=cap,
        max_depth=20,
        crossover_probability=0.9,
        mutation_probability=0.1,
        tournament_size=5,
        optimizer_iterations=0,
        n_threads=1,
        random_state=random.randrange(2**31),
    ).fit(X, target)
    size = statistics.fmean(i.Genotype.Length for i in model.individuals_[:POPULATION])
    error = float(np.mean((model.predict(X) - target) ** 2) / target.var())
    return size, model.stats_["evaluation_count"], error


def gplearn(series, generations, cap):
    from gplearn.genetic import SymbolicRegressor

    X, target = cases(series)
    # gplearn has no size cap; its parsimony coefficient is the nearest thing.
    model = SymbolicRegressor(
        population_size=POPULATION,
        generations=generations,
        tournament_size=5,
        const_range=(0.0, 1.0),
        metric="mse",
        parsimony_coefficient=1e-5,
        p_crossover=0.9,
        p_point_mutation=0.1,
        p_subtree_mutation=0,
        p_hoist_mutation=0,
        random_state=random.randrange(2**31),
    ).fit(X, target)
    details = model.run_details_
    error = details["best_fitness"][-1] / target.var()
    return details["average_length"][-1], POPULATION * generations, error


def deap_er(series, generations, cap):
    from deap_er import Fitness, Toolbox, creator, gp, tools

    X, target = cases(series)
    pset = gp.make_column_pset(["a", "b", "c"])
    for function in (gp.vadd, gp.vsub, gp.vmul, gp.vdiv):
        pset.add_primitive(function, [gp.Array, gp.Array], gp.Array)
    if not hasattr(creator, "Tree"):
        creator.create_type("Error", Fitness, weights=(-1.0,))
        creator.create_type("Tree", gp.PrimitiveTree, fitness=creator.Error)
    tools.rng.seed(random.randrange(2**31))
    toolbox = Toolbox()
    toolbox.register("clone", tools.clone_individual)
    score = partial(gp.evaluate_columnar, pset=pset, matrix=X, target=target, backend="numba")
    toolbox.register("evaluate_batch", score)
    toolbox.register("evaluate", lambda tree: score([tree])[0])
    toolbox.register("select", tools.sel_tournament, contestants=5)
    toolbox.register("mate", gp.cx_one_point_leaf_biased, term_prob=0.1)
    toolbox.register("mutate", gp.mut_node_replacement, prim_set=pset)
    for alias in ("mate", "mutate"):
        toolbox.decorate(alias, gp.static_limit(len, cap))
    population = [creator.Tree(gp.gen_half_and_half(pset, 2, 4)) for _ in range(POPULATION)]
    population, log = tools.ea_simple(toolbox, population, generations, 0.9, 0.1)
    error = min(tree.fitness.values[0] for tree in population) / target.var()
    return statistics.fmean(map(len, population)), sum(log.select("nevals")), error


CONTENDERS = {
    "ours": ours,
    "ours in eaSimple": partial(ours, simple=True),
    "stock DEAP": stock_deap,
    "stock DEAP in eaSimple": partial(stock_deap, simple=True),
    "Operon": operon,
    "gplearn": gplearn,
    "deap-er": deap_er,
}

# Name: rows, generations, size cap, contenders. The first contender is the yardstick.
RACES = {
    "paper": (500, 500, None, ["ours", "stock DEAP"]),
    "simple": (500, 100, None, ["ours in eaSimple", "stock DEAP in eaSimple"]),
    "capped": (500, 500, 50, ["ours", "Operon"]),
    "10k": (10_000, 500, 50, ["ours", "Operon"]),
    "100k": (100_000, 100, 50, ["ours", "Operon"]),
    "others": (500, 100, 50, ["ours", "gplearn", "deap-er"]),
}


def measure(name, path, generations, cap, seeds):
    series, runs = np.load(path), []
    with np.errstate(all="ignore"):
        CONTENDERS[name](series[:200], 2, cap)
        for seed in range(seeds):
            random.seed(seed)
            start = time.process_time()
            result = CONTENDERS[name](series, generations, cap)
            runs.append((time.process_time() - start, *result))
    return np.mean(runs, axis=0).tolist()


def laser(rows):
    import deap_tsforecast as tsf

    if rows <= 500:
        return tsf.datasets.kim_zhang_laser().to_numpy()[:rows]
    noise = np.random.default_rng(0).uniform(0, 0.002, rows)
    return np.resize(tsf.datasets.laser().to_numpy()[::2] / 255, rows) + noise


if __name__ == "__main__":
    serve(measure)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("races", nargs="*", default=list(RACES), help=", ".join(RACES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--deap-er-python", help="a Python 3.12+ that has deap-er[numba]")
    options = parser.parse_args()
    print("race | contender | CPU s | x ours | mean size | evaluations | training NMSE")
    for race in options.races:
        rows, generations, cap, names = RACES[race]
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder, "series.npy"))
            np.save(path, laser(rows))
            for name in names:
                if name == "deap-er" and not options.deap_er_python:
                    continue
                python = {"python": options.deap_er_python} if name == "deap-er" else {}
                arguments = (name, path, generations, cap, options.seeds)
                seconds, size, evaluations, error = isolated(__file__, *arguments, **python)
                if name == names[0]:
                    yardstick = seconds
                print(
                    f"{race} | {name} | {seconds:.2f} | {seconds / yardstick:.1f} | {size:.0f} | "
                    f"{evaluations:,.0f} | {error:.3f}",
                    flush=True,
                )
