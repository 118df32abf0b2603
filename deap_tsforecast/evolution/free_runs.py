"""A toolbox that scores formulas by the error of their free runs."""

from collections.abc import Collection
from copy import copy
from functools import partial

import numpy as np
from deap import base

from ..formula.run_scoring import FreeRunScorer
from ..formula.stepwise import mutDrop, mutGrow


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
