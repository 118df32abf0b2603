"""Building a formula term by term."""

from typing import Any

import numpy as np
from deap import base

from .._core import checks
from ..formula.stepwise import count_terms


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
