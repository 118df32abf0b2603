"""Searching for formulas by the error of their free runs."""

from collections.abc import Collection
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from deap import base

from .._core import checks
from ..formula.run_scoring import FreeRunScorer
from ..formula.stepwise import count_terms, mutDrop, mutGrow


def with_free_runs(
    toolbox: base.Toolbox,
    steps: int,
    *,
    fit_steps: int | None = None,
    runs: int | None = None,
    known_ahead: Collection[str] | None = None,
    bounds: tuple[float, float] = (-np.inf, np.inf),
) -> base.Toolbox:
    """A copy of a formula toolbox whose fitness is the error of free runs.

    It has the entries `grow` and `drop`, which are `mutGrow` and `mutDrop`, in place of `prune` and
    `tidy`, which judge a term by one step.

    :param toolbox: From `formula_toolbox`. Its table, primitive set, metric and penalties are kept.
    :param steps: The length of a run.
    :param fit_steps: As for `FreeRunScorer`. By default 0 if the toolbox fits neither weights nor
        constants, and else 1; or 4 if `steps` is 1, since weights of past errors start from zero.
    :param runs: As for `FreeRunScorer`.
    :param known_ahead: As for `FreeRunScorer`.
    :param bounds: As for `FreeRunScorer`.
    :returns: The new toolbox.

    >>> import deap_tsforecast as tsf
    >>> table = tsf.LagTable([0.9**t for t in range(30)], lags=1)
    >>> toolbox = tsf.with_free_runs(tsf.formula_toolbox(table, scaling="terms"), steps=10)
    >>> toolbox.model(toolbox.decode(["y1"])).simulate([1, 2], 2).round(6).tolist()
    [1.8, 1.62]
    """
    old = getattr(toolbox, "scorer", None)
    if old is None or not hasattr(toolbox, "pset"):
        raise TypeError("toolbox must come from formula_toolbox")
    if fit_steps is None:
        fits = old.scaling is not None or hasattr(toolbox, "improve")
        fit_steps = (4 if steps == 1 else 1) if fits else 0
    scorer = FreeRunScorer(
        old.table, old.pset, steps, old.metric, old.scaling, old.penalty, old.relative_penalty,
        old.ridge, fit_steps, runs, known_ahead, bounds,
    )  # fmt: skip
    new = copy(toolbox)
    new.scorer = scorer
    for alias, entry in vars(toolbox).items():
        if alias in ("prune", "tidy"):
            new.unregister(alias)
        elif isinstance(entry, partial) and getattr(entry.func, "__self__", None) is old:
            new.register(alias, getattr(scorer, entry.func.__name__))
        elif isinstance(entry, partial) and entry.keywords.get("scorer") is old:
            new.register(alias, entry.func, *entry.args, **entry.keywords | {"scorer": scorer})
    limits = getattr(toolbox.mate, "keywords", {})
    limits = {name: limits[name] for name in ("max_height", "max_size") if name in limits}
    new.register("grow", mutGrow, scorer=scorer, **limits)
    new.register("drop", mutDrop, scorer=scorer)
    return new


def eaStepwise(toolbox: base.Toolbox, max_terms: int, start: Any = None) -> list[Any]:
    """Build formulas term by term, and drop a term whenever that beats the best of its size.

    This is floating forward selection (Pudil, Novovičová & Kittler 1994). It draws no random
    numbers. It ends early if no term lowers the error.

    :param toolbox: From `with_free_runs`.
    :param max_terms: The greatest number of terms, besides the constant.
    :param start: The individual to start from. By default, or if its runs diverge, a constant.
    :returns: The best individual of each number of terms, evaluated, the smallest first.

    >>> import deap_tsforecast as tsf
    >>> y = [0.3]
    >>> for _ in range(200):
    ...     y.append(3.9 * y[-1] * (1 - y[-1]))
    >>> table = tsf.LagTable(y, lags=1)
    >>> plain = tsf.formula_toolbox(table, tsf.safe_pset(table, ["add", "mul"]), scaling=None)
    >>> toolbox = tsf.with_free_runs(plain, steps=2)
    >>> toolbox.model(tsf.eaStepwise(toolbox, 2)[-1]).simulate([0, 0.5], 1).round(4).tolist()
    [0.975]
    """
    checks.whole("max_terms", max_terms)
    if not hasattr(toolbox, "grow"):
        raise TypeError("toolbox must come from with_free_runs")
    scorer, best = toolbox.scorer, dict[int, tuple[float, Any]]()

    def improves(individual: Any) -> bool:
        individual.fitness.values = score = toolbox.evaluate(individual)
        size = count_terms(individual, scorer)
        # The margin ends the floating, which refitting alone could keep up for ever.
        if size > max_terms or (size in best and not score.error < 0.99 * best[size][0]):
            return False
        best[size] = score.error, individual
        return True

    if start is None or not np.isfinite(toolbox.evaluate(start).error):
        start = toolbox.decode([[None, float(scorer.target.mean())]])
    current = toolbox.clone(start)
    while (size := count_terms(current, scorer)) > max_terms:
        (current,) = toolbox.drop(current)
    improves(current)
    while size <= max_terms:
        (current,) = toolbox.grow(toolbox.clone(current))
        if count_terms(current, scorer) <= size:
            break
        size += 1
        if not improves(current) and size in best:
            current = best[size][1]
        while size > 1 and improves(smaller := toolbox.drop(toolbox.clone(current))[0]):
            current, size = smaller, count_terms(smaller, scorer)
    return [best[size][1] for size in sorted(best)]
