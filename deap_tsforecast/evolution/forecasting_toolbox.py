"""The formula toolbox that the forecasters search with."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from deap import base, gp

from ..formula.engine.language import language_of
from ..formula.refinement import mutRefine
from ..formula.sets import PLAIN_PRIMITIVES, safe_pset, with_spare
from ..series.cases import CaseTable
from ..series.metrics import Metric
from .formula_toolbox import formula_toolbox

TERM_MUTATION = {"node": 2, "subtree": 1, "constant": 1, "insert": 2, "shrink": 1, "term": 3}
_PRIMITIVES = ("add", "sub", "mul", "aq", "tanh", "min", "max")
_SMOOTH = ("add", "sub", "mul", "aq", "tanh", "exponential")


def forecasting_toolbox(
    table: CaseTable,
    *,
    pset: gp.PrimitiveSetTyped | None = None,
    preset: str | None = None,
    steps: int = 1,
    individual: Callable[[Any], Any] | None = None,
    metric: Metric = "nmse",
    objectives: Sequence[str] | None = None,
    scaling: str | None = "terms",
    penalty: float | None = None,
    relative_penalty: float | None = None,
    ridge: float | None = None,
    constant_steps: int | None = None,
    mutation: Mapping[str, float] = TERM_MUTATION,
    initial_heights: tuple[int, int] | None = None,
    max_height: int | None = None,
    max_size: int | None = None,
) -> base.Toolbox:
    """`formula_toolbox` with weighted terms, fitted constants and a penalty like the BIC's.

    A table that mixes several steps ahead, as a panel's does, is mostly noise. It gets shallower
    terms, shrunken weights and no constant fitting.

    :param table: The cases to learn from.
    :param pset: By default `add`, `sub`, `mul`, `aq`, `tanh`, `min` and `max`. The entry `refine`,
        which is `mutRefine`, may then bring in those of `plain_pset` too. `soften` is the same
        with only smooth primitives, which have no pole and so suit measured data.
    :param preset: As in `formula_toolbox`. It fills only what neither you nor this function sets.
    :param steps: As in `formula_toolbox`.
    :param individual: As in `formula_toolbox`.
    :param metric: As in `formula_toolbox`.
    :param objectives: As in `formula_toolbox`.
    :param scaling: By default each term gets a weight.
    :param penalty: As in `formula_toolbox`.
    :param relative_penalty: By default three nodes cost what the BIC charges for a parameter.
    :param ridge: By default just enough to tell nearly equal terms apart.
    :param constant_steps: 3 by default.
    :param mutation: By default, new terms are the commonest change.
    :param initial_heights: (0, 3) by default.
    :param max_height: As in `formula_toolbox`.
    :param max_size: By default a ninth of the rows, from 25 to 70 nodes.
    :returns: The toolbox.

    >>> import deap_tsforecast as tsf
    >>> toolbox = tsf.forecasting_toolbox(tsf.LagTable(tsf.datasets.laser()[:300], lags=4))
    >>> toolbox.scorer.scaling
    'terms'
    """
    rows, noisy = len(table), table.steps.min() < table.steps.max()
    usual: dict[str, Any] = {
        "relative_penalty": max(2e-4, 1.2 / rows) if noisy else math.log(rows) / rows / 3,
        "ridge": 1e-3 if noisy else 1e-6,
        "constant_steps": 0 if noisy else 3,
        "initial_heights": (0, 2) if noisy else (0, 3),
        "max_size": 70 if noisy else min(70, max(25, rows // 9)),
    }
    given = {
        "individual": individual, "penalty": penalty, "relative_penalty": relative_penalty,
        "ridge": ridge, "constant_steps": constant_steps, "initial_heights": initial_heights,
        "max_height": max_height, "max_size": max_size,
    }  # fmt: skip
    options: dict[str, Any] = usual | {
        name: value for name, value in given.items() if value is not None
    }
    primitives = None if pset else (*PLAIN_PRIMITIVES, "aq", "min", "max")
    smooth = _SMOOTH if pset is None else {*_SMOOTH} & language_of(pset).drawn_primitives()
    pset = pset or with_spare(safe_pset(table, _PRIMITIVES), PLAIN_PRIMITIVES)
    toolbox = formula_toolbox(
        table, pset, preset or "koza", steps=steps, metric=metric, scaling=scaling,
        objectives=objectives, mutation=mutation, **options,
    )  # fmt: skip
    if hasattr(toolbox, "improve"):
        limits = {name: toolbox.mate.keywords[name] for name in ("max_height", "max_size")}
        toolbox.register(
            "refine", mutRefine, scorer=toolbox.scorer, primitives=primitives, **limits
        )
        toolbox.register("soften", mutRefine, **toolbox.refine.keywords | {"primitives": smooth})
    return toolbox
