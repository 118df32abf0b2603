"""Evolve one short formula for the Silverbox circuit, and simulate both test sets with it.

    python examples/silverbox.py DATA_FOLDER

docs/free-runs.md says where to get silverbox.csv. With no folder, or with --quick, a planted
oscillator stands in for it. SysIdentPy is compared if it is installed.
"""

import argparse
from importlib.util import find_spec
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import deap_tsforecast as tsf

GIVEN = 50  # the test values that a simulation starts from
PUBLISHED = {
    "SUBNET (published)": {"multisine": 0.36, "arrow": 1.4},
    "SysIdentPy's tutorial (published)": {"multisine": 7.7, "arrow": 4.1},
}


def silverbox(folder):
    """The training recording and the two test ones, in mV."""
    data = 1000 * pd.read_csv(folder / "silverbox.csv").rename(columns={"V1": "u", "V2": "y"})
    parts = data[40_650:105_712], data[105_712:127_400], data[100:40_575]
    return [own[["y", "u"]].reset_index(drop=True) for own in parts]


def planted():
    """The same for a spring that stiffens, measured with noise. The arrow's input swells."""
    generator = np.random.default_rng(0)

    def record(strength):
        u, y = strength * generator.normal(size=len(strength)), np.zeros(len(strength))
        for t in range(2, len(y)):
            y[t] = 1.4 * y[t - 1] - 0.9 * y[t - 2] - 2e-6 * y[t - 1] ** 3 + 0.5 * u[t - 1]
        return pd.DataFrame({"y": y + generator.normal(0, 1, len(y)), "u": u})

    return [*map(record, (np.full(2000, 25), np.full(1000, 25), np.linspace(0, 30, 1000)))]


def frols(training):
    """SysIdentPy's simulator, with the same lags and as many terms."""
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    def columns(data):  # its lags start at 1, so the input is moved a step earlier
        return {"X": np.roll(data[["u"]].to_numpy(), -1), "y": data[["y"]].to_numpy()}

    model = FROLS(
        ylag=[1, 2, 3, 4, 8, 16, 32], xlag=5, order_selection=False, n_terms=12,
        estimator=LeastSquares(), basis_function=Polynomial(degree=3),
    ).fit(**columns(training))  # fmt: skip
    return lambda test: model.predict(**columns(test[GIVEN - 32 :]))[32:, 0]


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("folder", type=Path, nargs="?")
parser.add_argument("--quick", action="store_true")
options = parser.parse_args()
real = options.folder is not None and not options.quick
training, *tests = silverbox(options.folder) if real else planted()

forecaster = tsf.Forecaster(horizon=len(tests[0]) - GIVEN, known_ahead=["u"], average=False)
forecaster.fit(training["y"], training[["u"]])
print("y[t] =", forecaster.formula())


def simulate(test):
    return forecaster.predict(len(test) - GIVEN, exog=test[["u"]], y=test["y"][:GIVEN])["forecast"]


methods = {"SysIdentPy": frols(training)} if real and find_spec("sysidentpy") else {}
methods["this formula"] = simulate
colours = {"SysIdentPy": "tab:orange", "this formula": "tab:blue"}
figure, axes = plt.subplots(2, 2, figsize=(11, 6), sharex="col", sharey="row", layout="constrained")
scores = {}
for name, test, (above, below) in zip(("multisine", "arrow"), tests, axes.T, strict=True):
    actual = test["y"][GIVEN:]
    scores[name] = {"the last value": np.sqrt(np.mean((actual - test["y"][GIVEN - 1]) ** 2))}
    above.plot(actual, color="0.7", linewidth=0.5, label="measured")
    for label, method in methods.items():
        errors = actual - method(test)
        scores[name][label] = rmse = np.sqrt(np.mean(errors**2))
        below.plot(errors, color=colours[label], linewidth=0.5, label=f"{label}: RMSE {rmse:.2f}")
    above.plot(simulate(test), linewidth=0.2, alpha=0.6, label="simulated from the input alone")
    for label, figures in PUBLISHED.items() if real else ():
        scores[name][label] = figures[name]
        below.plot([], " ", label=f"{label}: RMSE {figures[name]}")
    above.set(
        title=f"{'Silverbox' if real else 'A planted oscillator'}: {name}", ylabel="output, mV"
    )
    below.set(xlabel="step", ylabel="error, mV")
    above.legend(loc="upper left", fontsize=8)
    below.legend(loc="upper left", fontsize=8)
print("RMSE, mV", pd.DataFrame(scores).round(3), sep="\n")
figure.savefig("silverbox.png", dpi=110)
