"""The toolbox for formulas over lags."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from deap import base, gp, tools

from .._core import checks
from ..formula.individual import Formula, FormulaMax, with_objectives
from ..formula.local_search import mutConstants, mutPrune, mutSimplify, mutTidy
from ..formula.objectives import checked_objectives, evalFormula
from ..formula.refinement import mutRefine
from ..formula.scoring import FormulaScorer
from ..formula.sets import paper_pset, plain_pset, safe_pset
from ..formula.storage import decode_formula, encode_formula
from ..formula.variation import (
    MAX_SIZE,
    MIXED_MUTATION,
    cxSubtree,
    genRamped,
    mutFormula,
    size_limits,
)
from ..series.cases import CaseTable
from ..series.memory import warm_up
from ..series.metrics import Metric
from .batching import batch_map
from .free_runs import with_free_runs
from .nsga2 import selNSGA2
from .pareto import selFront
from .selection import selTournament
from .toolbox import Toolbox, overridden


class _Preset(NamedTuple):
    make_pset: Callable[[CaseTable], gp.PrimitiveSetTyped]
    individual: Callable[[Any], Any]
    mutation: Mapping[str, float]
    initial_heights: tuple[int, int]
    max_height: int
    max_size: int
    penalty: float
    relative_penalty: float
    scaling: str | None = None
    constant_steps: int = 0


_KOZA = _Preset(
    make_pset=safe_pset,
    individual=Formula,
    mutation=MIXED_MUTATION,
    initial_heights=(1, 4),
    max_height=17,
    max_size=50,
    # Relative, so that it suits every metric and unit.
    penalty=0.0,
    relative_penalty=1e-3,
)
PRESETS = {
    None: _KOZA._replace(
        make_pset=plain_pset, initial_heights=(0, 2), scaling="terms", constant_steps=5
    ),
    "koza": _KOZA,
    "kim-zhang": _Preset(
        make_pset=paper_pset,
        individual=FormulaMax,
        mutation={"node": 1},
        initial_heights=(2, 6),
        max_height=20,
        max_size=MAX_SIZE,
        penalty=1e-5,
        relative_penalty=0.0,
    ),
}


def formula_toolbox(
    table: CaseTable,
    pset: gp.PrimitiveSetTyped | None = None,
    preset: str | None = None,
    *,
    steps: int = 1,
    metric: Metric = "nmse",
    objectives: Sequence[str] | None = None,
    scaling: str | None = "preset",
    ridge: float = 0.0,
    constant_steps: int | None = None,
    individual: Callable[[Any], Any] | None = None,
    mutation: Mapping[str, float] | None = None,
    initial_heights: tuple[int, int] | None = None,
    max_height: int | None = None,
    max_size: int | None = None,
    penalty: float | None = None,
    relative_penalty: float | None = None,
) -> base.Toolbox:
    """A DEAP toolbox that evolves formulas to predict a table's target.

    It has DEAP's usual entries, and also `model`, `simplify`, `prune`, `tidy`, `encode` and
    `decode`. By default it looks for a short formula in the series' own units: each term gets a
    weight, `mutate` is `mutRefine`, and `select` is `selFront`. From `constant_steps` on, an option
    left as None takes the preset's value. Those are given below as (default, "kim-zhang").

    :param table: The cases to learn from.
    :param pset: A DEAP primitive set; by default the preset's (`plain_pset`, `paper_pset`). With
        a set of your own, the defaults are "koza"'s, so a tree is scored as it is written.
    :param preset: None; "kim-zhang" for the settings of Kim & Zhang's paper; or "koza" for plain
        genetic programming on `safe_pset`, with no weights and no fitting.
    :param steps: If above 1, fitness is the error of free runs of so many steps. See
        `with_free_runs`, which has more options.
    :param metric: The name of an error in `metrics`, or a function of (actual, predicted).
    :param objectives: Two or more values to minimise, in place of the penalised error; `select` is
        then `selNSGA2`. Each is "size", "inputs" (how many it reads), "error" (the toolbox's own)
        or a metric's name. An error followed by "@20" is that of free runs of 20 steps.
    :param scaling: "linear" fits a weight and an intercept to each tree's output. "terms" fits a
        weight to each term that the tree adds or subtracts. Both minimise `metric`. None fits no
        weights. The default is "terms", or None with a preset.
    :param ridge: How much those weights are shrunk, measured on standardised terms.
    :param constant_steps: If above 0, `improve` fits a tree's constants in up to so many steps
        (5, 0). Then `mutRefine` and `selFront` are used, unless `preset` or `mutation` is given.
    :param individual: A `gp.PrimitiveTree` class with a fitness (`Formula`, `FormulaMax`).
    :param mutation: The share of each of `mutFormula`'s kinds (a mix, "node" alone).
    :param initial_heights: The least and greatest height of a new tree (0 to 2, 2 to 6).
    :param max_height: The greatest height that variation may reach (17, 20).
    :param max_size: The greatest number of nodes (50, 100,000).
    :param penalty: What each node adds to the error (1e-20 of NMSE, 1e-5).
    :param relative_penalty: The share of the error that each node adds (1e-3, 0).
    :returns: The toolbox. Its attributes `table`, `pset` and `scorer` are what it was built on.

    >>> import random
    >>> import deap_tsforecast as tsf
    >>> table = tsf.LagTable(tsf.datasets.laser()[:300] / 255, lags=3)
    >>> toolbox = tsf.formula_toolbox(table)
    >>> random.seed(1)
    >>> population, logbook = tsf.eaElitist(toolbox.population(n=50), toolbox, 0.9, 0.2, 10)
    >>> logbook[-1]["error"] < tsf.metrics.nmse(table.target, table.last)
    True
    """
    if not isinstance(table, CaseTable):
        raise TypeError(f"table must be a LagTable or a CaseTable, not {type(table).__name__}")
    checks.one_of("preset", preset, PRESETS)
    if not isinstance(pset, gp.PrimitiveSetTyped | None):
        raise TypeError(f"pset must be a DEAP primitive set, not {type(pset).__name__}")
    defaults = PRESETS[preset if pset is None else preset or "koza"]
    if defaults is PRESETS[None] and penalty is None and metric == "nmse":
        penalty = 1e-20  # so that among exact formulas the smallest wins, not the luckiest rounding
    chosen = overridden(
        defaults, individual=individual, mutation=mutation, initial_heights=initial_heights,
        max_height=max_height, max_size=max_size,
        penalty=penalty, relative_penalty=relative_penalty, constant_steps=constant_steps,
    )  # fmt: skip
    scaling = chosen.scaling if scaling == "preset" else scaling
    fitting = checks.whole("constant_steps", chosen.constant_steps, 0)
    limits = {"max_height": chosen.max_height, "max_size": chosen.max_size}
    size_limits(**limits)
    pset = pset or chosen.make_pset(table)
    scorer = FormulaScorer(
        table, pset, metric, scaling, chosen.penalty, chosen.relative_penalty, ridge
    )
    if objectives is not None:
        objectives = checked_objectives(objectives, scorer)
        chosen = chosen._replace(individual=individual or with_objectives(len(objectives)))
    low, high = (checks.whole("each of initial_heights", h, 0) for h in chosen.initial_heights)
    checks.whole("the second of initial_heights", high, low)
    low, high = min(low, chosen.max_height), min(high, chosen.max_height)

    toolbox = Toolbox()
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
    toolbox.register("tidy", mutTidy, scorer=scorer)
    if fitting:
        toolbox.register("improve", mutConstants, scorer=scorer, steps=fitting)
    if fitting and preset is None and mutation is None:
        toolbox.register("refine", mutRefine, scorer=scorer, steps=fitting, **limits)
        toolbox.register("mutate", mutRefine, **toolbox.refine.keywords)
        toolbox.register("select", selFront, tournsize=5)
    if objectives is not None:
        toolbox.register("evaluate", evalFormula, scorer=scorer, objectives=objectives)
        toolbox.register("select", selNSGA2)
    toolbox.register("compile", scorer.compile)
    toolbox.register("model", scorer.model)
    toolbox.register("encode", encode_formula, pset=pset)
    toolbox.register("decode", decode_formula, pset=pset, container=chosen.individual)
    if checks.whole("steps", steps) > 1 or warm_up(scorer.features):
        return with_free_runs(toolbox, steps)
    return toolbox
