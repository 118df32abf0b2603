"""Recovering the laws of chaotic maps, beside Operon, eggp and SysIdentPy.

Each law gives 500 values to fit, after 200 are dropped. It is recovered if the one-step NMSE on
the next 1,000 is under 1e-9 and the printed formula has at most 90 characters. With `--noise`, a
formula passes if it reads exactly the law's lags in at most 120 characters. A law counts if most
seeds pass. Peers get the raw values, the same lags, and at least `--seconds` of CPU time.
"""

import argparse
import random
import re
import sys
import time
import warnings
from math import cos, exp, log, pi, sin, sqrt, tanh

import numpy as np
import pandas as pd
from harness import isolated, serve

# Name: the next value, the first values, and the lags that it reads.
LAWS = {
    "logistic": (lambda y: 3.9 * y[-1] * (1 - y[-1]), [0.51], {1}),
    "Ricker": (lambda y: y[-1] * exp(2.9 * (1 - y[-1] / 500)), [300], {1}),
    "Gauss": (lambda y: exp(-6.2 * y[-1] ** 2) - 0.5, [0.5], {1}),
    "tent": (lambda y: 0.95 * (1 - 2 * abs(y[-1] - 0.5)), [0.51], {1}),
    "sine": (lambda y: 0.97 * sin(pi * y[-1]), [0.3], {1}),
    "Hassell": (lambda y: 100 * y[-1] / (1 + 0.01 * y[-1]) ** 8, [50], {1}),
    "Henon": (lambda y: 1 - 1.4 * y[-1] ** 2 + 0.3 * y[-2], [0.1, 0.1], {1, 2}),
    "Lozi": (lambda y: 1 - 1.7 * abs(y[-1]) + 0.5 * y[-2], [0.1, 0.1], {1, 2}),
    "Duffing": (lambda y: 2.75 * y[-1] - y[-1] ** 3 - 0.2 * y[-2], [0.5, 0.1], {1, 2}),
    "gingerbread": (lambda y: 1 - y[-2] + abs(y[-1]), [0.5, 3.7], {1, 2}),
    "Mackey-Glass": (
        lambda y: 0.9 * y[-1] + 0.2 * y[-18] / (1 + y[-18] ** 10),
        [1.2] * 18,
        {1, 18},
    ),
    "blowflies": (lambda y: 0.5 * y[-1] + 12 * y[-6] * exp(-y[-6] / 400), [500] * 6, {1, 6}),
}
# Other laws, as a check that the search is not tuned to the twelve.
HELD_OUT = {
    "cubic": (lambda y: 2.8 * y[-1] - 0.0028 * y[-1] ** 3, [3], {1}),
    "cusp": (lambda y: 1 - 1.9 * sqrt(abs(y[-1])), [0.3], {1}),
    "Maynard Smith": (lambda y: 5 * y[-1] / (1 + (y[-1] / 2000) ** 6), [900], {1}),
    "cosine": (lambda y: 40 * cos(0.1 * y[-1]) + 0.3 * y[-3], [1, 2, 3], {1, 3}),
    "delayed Ricker": (lambda y: y[-1] * exp(1.4 - 30 * y[-2]), [0.02, 0.03], {1, 2}),
    "hyperchaotic": (lambda y: 1.76 - y[-3] ** 2 - 0.1 * y[-4], [0.1, 0.2, 0.3, 0.1], {3, 4}),
    "logarithmic": (lambda y: 0.2 + log(abs(y[-1])), [0.4], {1}),
    "neuron": (lambda y: 0.7 * y[-1] - tanh(8 * y[-1]) + 0.1 * y[-2] + 0.3, [0.1, 0.2], {1, 2}),
}
TRAIN, TEST = 500, 1000


def series(name, noise=0.0, seed=0):
    """A law's values, with observation noise as a share of their deviation; and the lags given."""
    rule, start, lags = (LAWS | HELD_OUT)[name]
    values = list(start)
    for _ in range(200 + TRAIN + TEST):
        values.append(rule(values))
    y = np.array(values[-TRAIN - TEST :])
    y += noise * y.std() * np.random.default_rng(seed).normal(size=len(y))
    return y, 20 if max(lags) > 10 else 10


def lagged(y, lags):
    """A row of earlier values for each of `y[lags:]`, the latest first."""
    return np.column_stack([y[lags - lag : -lag] for lag in range(1, lags + 1)])


def relabelled(text, pattern, first):
    """A peer's formula in our spelling, with six digits a number."""
    text = re.sub(r"\d+\.\d+(e[-+]?\d+)?", lambda own: f"{float(own[0]):.6g}", text)
    text = re.sub(pattern, lambda own: f"y[t-{int(own[1]) + 1 - first}]", text)
    return text.replace("**", "^")


def forecaster(y, lags, seed, seconds):
    import deap_tsforecast as tsf

    model = tsf.Forecaster(lags=lags, seed=seed).fit(y[:TRAIN])
    return model.formula(), model.one_step(y).to_numpy()[TRAIN:]


def toolbox(y, lags, seed, seconds):
    import deap_tsforecast as tsf

    own, front = tsf.formula_toolbox(tsf.LagTable(y[:TRAIN], lags)), tsf.SizeFront()
    random.seed(seed)
    tsf.eaElitist(own.population(n=200), own, 0.9, 0.2, 100, halloffame=front)
    model = tsf.FormulaFront.from_halloffame(front, own).best
    return model.to_text(12), model.predict(tsf.LagTable(y, lags))[-TEST:]


def operon(y, lags, seed, seconds):
    import sympy
    from pyoperon.sklearn import SymbolicRegressor

    X = lagged(y, lags)

    def fit(evaluations):
        return SymbolicRegressor(
            allowed_symbols="add,sub,mul,div,square,pow,abs,exp,log,sin,cos,tanh,constant,variable",
            objectives=["r2", "length"],
            max_length=30,
            population_size=500,
            pool_size=500,
            generations=10**6,
            optimizer_iterations=5,
            max_evaluations=evaluations,
            model_selection_criterion="minimum_description_length",
            uncertainty=[max(0.02 * y[:TRAIN].std() * NOISY[0], 1e-5 * y[:TRAIN].std())],
            n_threads=1,
            random_state=seed,
        ).fit(X[:-TEST], y[lags:TRAIN])

    start = time.process_time()
    fit(30_000)
    model = fit(int(30_000 * max(1, seconds / (time.process_time() - start))))
    text = str(sympy.sympify(model.get_model_string(model.model_, 9)))
    return relabelled(text, r"X(\d+)", 1), model.predict(X[-TEST:])


def eggp(y, lags, seed, seconds):
    from eggp import EGGP

    X = lagged(y, lags)
    model = EGGP(
        gen=10**6,
        maxSize=20,
        nonterminals="add,sub,mul,div,square,cube,power,abs,exp,log,sin,cos,tanh",
        max_time=round(seconds) + 5,  # it stops five seconds short of this
    )
    model.fit(X[:-TEST], y[lags:TRAIN])
    # The shortest formula of its front whose error is within a tenth of the best, or is nil.
    errors = pd.to_numeric(model.results["loss_train"], errors="coerce")
    good = model.results[errors <= 1.1 * errors.min() + 1e-12 * y[:TRAIN].var()]
    best = good.loc[good["size"].idxmin()]
    text = relabelled(best["Expression"], r"x(\d+)", 0)
    return text, model.evaluate_model(best["id"], X[-TEST:])


def sysidentpy(y, lags, seed, seconds):
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    model = FROLS(
        ylag=lags,
        model_type="NAR",
        info_criteria="bic",
        n_info_values=10,
        estimator=LeastSquares(),
        basis_function=Polynomial(degree=3),
    ).fit(y=y[:TRAIN, None])
    terms = [
        "*".join([f"{weight:.6g}", *(f"y[t-{code - 1000}]" for code in codes if code)])
        for weight, codes in zip(model.theta.ravel(), model.final_model, strict=True)
        if abs(weight) > 1e-10
    ]
    return " + ".join(terms), model.predict(y=y[:, None], steps_ahead=1).ravel()[TRAIN:]


NOISY = [False]  # Operon's description length needs the size of the noise
METHODS = {
    "Forecaster": forecaster,
    "toolbox": toolbox,
    "Operon": operon,
    "eggp": eggp,
    "SysIdentPy": sysidentpy,
    "naive": lambda y, *_: ("y[t-1]", y[TRAIN - 1 : -1]),
}


def measure(method, names, seeds, noise, seconds):
    warnings.simplefilter("ignore")
    NOISY[0], rows = bool(noise), []
    if method in ("Forecaster", "toolbox"):
        METHODS[method](*series("logistic"), 0, 0)  # to warm up
    for name in names:
        for seed in range(seeds):
            (y, lags), start = series(name, noise, seed), time.process_time()
            text, forecasts = METHODS[method](y, lags, seed, seconds)
            spent = time.process_time() - start
            error = float(np.mean((forecasts - y[TRAIN:]) ** 2) / y[TRAIN:].var())
            read = {int(lag) for lag in re.findall(r"\[t-(\d+)\]", text)}
            passed = error < 1e-9 and len(text) <= 90
            if noise:
                passed = read == (LAWS | HELD_OUT)[name][2] and len(text) <= 120
            rows.append((name, method, passed, spent))
            print(f"{name:14} {passed:d} {error:7.1e} {spent:4.1f} s  {text}", file=sys.stderr)
    return rows


if __name__ == "__main__":
    serve(measure)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(METHODS), help="; ".join(METHODS))
    parser.add_argument("--laws", nargs="+", default=list(LAWS))
    parser.add_argument("--held-out", action="store_true", help="the eight other laws")
    parser.add_argument("--noise", type=float, default=0.0, help="such as 0.02")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=5.0)
    parser.add_argument("--python", default=sys.executable, help="with eggp and SysIdentPy")
    options = parser.parse_args()
    plan = [*HELD_OUT] if options.held_out else options.laws
    plan = plan, options.seeds, options.noise, options.seconds
    rows = []
    for own in options.methods:
        python = options.python if own in ("eggp", "SysIdentPy") else sys.executable
        rows += isolated(__file__, own, *plan, python=python)
    table = pd.DataFrame(rows, columns=["law", "method", "passed", "CPU s"])
    passes = table.pivot_table("passed", "law", "method", "sum", sort=False)
    passes.loc["laws"] = (2 * passes > options.seeds).sum()
    print(f"\nSeeds that pass, of {options.seeds}\n{passes.to_string()}")
    seconds = table.pivot_table("CPU s", "law", "method", "median", sort=False)
    print(f"\nCPU s\n{seconds.to_string(float_format='{:.1f}'.format)}")
