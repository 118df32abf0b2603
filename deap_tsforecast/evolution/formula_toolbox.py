"""The toolbox for formulas over lags."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from deap import base, gp, tools

from .._core import checks
from ..formula.individual import Formula, FormulaMax
from ..formula.local_search import mutConstants, mutPrune, mutSimplify
from ..formula.scoring import FormulaScorer, evalFormula
from ..formula.sets import paper_pset, safe_pset
from ..formula.storage import decode_formula, encode_formula
from ..formula.variation import (
    MAX_SIZE,
    MIXED_MUTATION,
    cxSubtree,
    genRamped,
    mutFormula,
    size_limits,
)
from ..series.metrics import Metric
from ..series.table import LagTable
from .batching import batch_map
from .selection import selTournament


@dataclass(frozen=True, kw_only=True)
class FormulaOptions:
    """What a preset fixes. `formula_toolbox` takes each field as a keyword."""

    make_pset: Callable[[LagTable], gp.PrimitiveSetTyped]
    individual: Callable[[Any], Any]
    mutation: Mapping[str, float]
    initial_heights: tuple[int, int]
    max_height: int
    max_size: int
    penalty: float = 1e-5
    relative_penalty: float = 0.0
    metric: Metric = "nmse"
    scaling: str | None = None
    ridge: float = 0.0
    constant_steps: int = 0


PRESETS = {
    None: FormulaOptions(
        make_pset=safe_pset,
        individual=Formula,
        mutation=MIXED_MUTATION,
        initial_heights=(1, 4),
        max_height=17,
        max_size=50,
        # Relative, so that it suits every metric and unit.
        penalty=0.0,
        relative_penalty=1e-3,
    ),
    "kim-zhang": FormulaOptions(
        make_pset=paper_pset,
        individual=FormulaMax,
        mutation={"node": 1},
        initial_heights=(2, 6),
        max_height=20,
        max_size=MAX_SIZE,
    ),
}


def formula_toolbox(
    table: LagTable,
    pset: gp.PrimitiveSetTyped | None = None,
    preset: str | None = None,
    **options: Any,
) -> base.Toolbox:
    """A DEAP toolbox that evolves formulas predicting the table's target.

    `preset="kim-zhang"` gives the paper's primitives, fitness, mutation and depth. `options`
    override the preset's `FormulaOptions`. With `constant_steps`, `improve` fits constants.
    """
    if not isinstance(table, LagTable):
        raise TypeError(f"table must be a LagTable, not {type(table).__name__}")
    checks.one_of("preset", preset, PRESETS)
    if not isinstance(pset, gp.PrimitiveSetTyped | None):
        raise TypeError(f"pset must be a DEAP primitive set, not {type(pset).__name__}")
    for name in options:
        checks.one_of("an option's name", name, vars(PRESETS[preset]))
    chosen = replace(PRESETS[preset], **options)
    limits = {"max_height": chosen.max_height, "max_size": chosen.max_size}
    size_limits(**limits)
    pset = pset or chosen.make_pset(table)
    scorer = FormulaScorer(
        table, pset, chosen.metric, chosen.scaling,
        chosen.penalty, chosen.relative_penalty, chosen.ridge,
    )  # fmt: skip
    low, high = (checks.whole("each of initial_heights", h, 0) for h in chosen.initial_heights)
    checks.whole("the second of initial_heights", high, low)
    low, high = min(low, chosen.max_height), min(high, chosen.max_height)

    toolbox = base.Toolbox()
    toolbox.table, toolbox.pset, toolbox.scorer = scorer.table, pset, scorer
    toolbox.register("expr", genRamped, pset=pset, min_=low, max_=high, max_size=chosen.max_size)
    toolbox.register("individual", tools.initIterate, chosen.individual, toolbox.expr)
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("evaluate", evalFormula, scorer=scorer)
    toolbox.register("map", batch_map)
    toolbox.register("select", selTournament, tournsize=5)
    toolbox.register("mate", cxSubtree, pset=pset, **limits)
    toolbox.register("mutate", mutFormula, pset=pset, kinds=chosen.mutation, **limits)
    toolbox.register("simplify", mutSimplify, scorer=scorer)
    toolbox.register("prune", mutPrune, scorer=scorer)
    if checks.whole("constant_steps", chosen.constant_steps, 0):
        toolbox.register("improve", mutConstants, scorer=scorer, steps=chosen.constant_steps)
    toolbox.register("compile", gp.compile, pset=pset)
    toolbox.register("model", scorer.model)
    toolbox.register("encode", encode_formula, pset=pset)
    toolbox.register("decode", decode_formula, pset=pset, container=chosen.individual)
    return toolbox
