"""For how many periods forecasts follow 43 chaotic flows; and the Santa Fe laser task.

    python benchmarks/flows.py DATA_FOLDER [--methods ours nearest ...] [--every 4] [--seed 0]

Trajectories that the folder lacks are integrated by `dysts`, and kept there.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from free_runs import naive, ours, runs_away, warm_up
from numpy.lib.stride_tricks import sliding_window_view

import deap_tsforecast as tsf

PERIOD, DROPPED, FITTED, AHEAD = 30, 300, 2000, 300
TOLERANCE = 0.4


def trajectories(folder, every):
    from dysts import flows, systems

    folder.mkdir(parents=True, exist_ok=True)
    for name in systems.get_attractor_list("continuous_no_delay")[::3][::every]:
        if not (file := folder / f"{name}.npy").exists():
            with warnings.catch_warnings(action="ignore"):  # of a Jacobian that is not needed
                path = getattr(flows, name)().make_trajectory(
                    DROPPED + FITTED + AHEAD, pts_per_period=PERIOD,
                    method="DOP853", rtol=1e-10, atol=1e-10,
                )  # fmt: skip
            np.save(file, path[:, 0])
        yield np.load(file)[DROPPED:]


def periods(path, actual, deviation):
    lost = ~(np.abs(path - actual) <= TOLERANCE * deviation)
    return (lost.argmax() if lost.any() else len(lost)) / PERIOD


def nearest(y, exog, horizon, window=30):
    """Copy what followed the nearest earlier stretch, again and again if it is short."""

    def simulate(y, h, exog):
        stretches = sliding_window_view(y[:-window], window)
        return np.resize(y[np.square(stretches - y[-window:]).sum(axis=1).argmin() + window :], h)

    return simulate, f"the nearest stretch of {window}"


def kernel_ridge(y, exog, horizon):
    """Kernel ridge regression on delays, chosen among four settings by held-out runs."""
    from sklearn.kernel_ridge import KernelRidge

    mean, deviation = y.mean(), y.std()

    def fitted(y, window, ridge):
        rows = sliding_window_view((y - mean) / deviation, window + 1)
        X, gamma = rows[:, :-1].copy(), 1 / window
        weights = KernelRidge(alpha=ridge, kernel="rbf", gamma=gamma).fit(X, rows[:, -1]).dual_coef_
        norms = np.square(X).sum(axis=1)

        def simulate(y, h, exog):
            path = np.append((y[-window:] - mean) / deviation, np.empty(h))
            for step in range(h):
                x = path[step : step + window]
                path[step + window] = np.exp(gamma * (2 * X @ x - norms - x @ x)) @ weights
            return mean + deviation * path[window:]

        return simulate

    def lasts(settings):
        simulate = fitted(y[:cut], *settings)
        ends = np.linspace(cut, len(y) - steps, 8).astype(int)
        return sum(periods(simulate(y[:n], steps, None), y[n : n + steps], deviation) for n in ends)

    cut, steps = int(0.8 * len(y)), min(horizon, 150)
    best = max([(15, 1e-8), (30, 1e-6), (30, 1e-2), (60, 1e-2)], key=lasts)
    return fitted(y, *best), f"kernel ridge {best}"


METHODS = {
    "ours": ours,
    "no-analogue": partial(ours, simple_members=False),
    "naive": naive,
    "nearest": nearest,
    "kernel-ridge": kernel_ridge,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--every", type=int, default=1, help="use every so-manieth system")
    parser.add_argument("--seed", type=int, default=0, help="of the noise and the search")
    parser.add_argument("--far", action="store_true", help="count runaways at ten horizons")
    options = parser.parse_args()
    flows, laser = [*trajectories(options.folder, options.every)], np.array(tsf.datasets.laser())
    for name in ("ours", "no-analogue"):
        METHODS[name] = partial(METHODS[name], seed=options.seed)
    warm_up()
    for name in options.methods:
        for noise in (0, 0.02):
            generator, scores, seconds, copied = np.random.default_rng(options.seed), [], [], 0
            lost = 0
            for flow in flows:
                deviation, start = flow[:FITTED].std(), time.process_time()
                y = flow[:FITTED] + noise * deviation * generator.normal(size=FITTED)
                simulate, description = METHODS[name](y, None, AHEAD)
                scores.append(periods(simulate(y, AHEAD, None), flow[FITTED:], deviation))
                seconds.append(time.process_time() - start)
                copied += "analogue" in description
                lost += options.far and runs_away(simulate(y, 10 * AHEAD, None), y)
            print(
                f"{name}, noise {noise:.0%}: {np.mean(scores):.2f} periods; "
                f"{np.mean(seconds):.1f} s a series, {max(seconds):.1f} at most; "
                f"an analogue in {copied} of {len(flows)}" + f"; {lost} ran away" * options.far,
                flush=True,
            )
        simulate, description = METHODS[name](laser[:1000], None, 100)
        error = tsf.metrics.nmse(laser[1000:1100], simulate(laser[:1000], 100, None))
        print(f"{name}, Santa Fe: NMSE {error:.3f} by {description}")


if __name__ == "__main__":
    main()
