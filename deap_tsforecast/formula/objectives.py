"""A formula's fitness values: its penalised error, several objectives, or an error a case."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from .._core.arrays import Bits, Floats
from ..models.case_errors import EVERY_CASE, as_fitness
from ..models.fitness import MAX_OBJECTIVES, Score
from .engine.forest import Forest
from .run_scoring import FreeRunScorer
from .scoring import FormulaScorer

_COUNTS = ("size", "inputs")
# A formula that cannot forecast must not reach the front for being small.
_FAILED_COUNT = 1e9
_SCORERS: WeakKeyDictionary[FormulaScorer, dict[str, FormulaScorer]] = WeakKeyDictionary()


def _scorer_for(objective: str, scorer: FormulaScorer) -> FormulaScorer:
    """A scorer of an error such as "mae@20", which takes trees as they are written."""
    known = _SCORERS.setdefault(scorer, {})
    if objective not in known:
        name, at, length = objective.partition("@")
        table, pset = scorer.table, scorer.pset
        metric = scorer.metric if name == "error" else name
        if isinstance(scorer, FreeRunScorer):
            known[objective] = FreeRunScorer(
                table, pset, int(length) if at else scorer.steps, metric,
                runs=scorer.run_count, known_ahead=scorer.known_ahead, bounds=scorer.bounds,
            )  # fmt: skip
        elif at and int(length) != 1:
            known[objective] = FreeRunScorer(table, pset, int(length), metric)
        else:
            known[objective] = FormulaScorer(table, pset, metric)
    return known[objective]


def checked_objectives(objectives: Sequence[str], scorer: FormulaScorer) -> tuple[str, ...]:
    """Return the names of some objectives if the scorer's table can measure them all."""
    if isinstance(objectives, str) or not 2 <= len(objectives) <= MAX_OBJECTIVES:
        raise ValueError(f"objectives must list 2 to {MAX_OBJECTIVES} names, not {objectives!r}")
    if objectives[0] in _COUNTS:
        raise ValueError("the first objective must be an error, since the best is chosen by it")
    for name in objectives:
        try:
            if name not in ("error", *_COUNTS):
                _scorer_for(name, scorer)
        except (ValueError, TypeError, AttributeError) as error:
            raise ValueError(
                f"the objective {name!r} is not 'size', 'inputs' or an error such as 'error', "
                f"'mae' or 'error@20' that this table can measure: {error}"
            ) from None
    return tuple(objectives)


def _objective_values(
    forest: Forest,
    nodes: Sequence[Any] | None,
    errors: Floats,
    scorer: FormulaScorer,
    objectives: Sequence[str],
) -> Floats:
    columns: dict[str, Any] = {"error": errors, "size": forest.sizes}
    if "inputs" in objectives:
        columns["inputs"] = [*map(len, scorer.language.argument_names(forest))]
    others = {name: _scorer_for(name, scorer) for name in objectives if name not in columns}
    # Every error is that of the one model, whose weights were fitted for the scorer's own.
    if others and nodes is None:
        written = scorer.with_weights(forest)
        columns |= {name: other.errors(written) for name, other in others.items()}
    elif others:
        models = [*map(scorer.model, scorer.language.unpack(forest, nodes))]
        columns |= {name: other.model_errors(models) for name, other in others.items()}
    values = np.column_stack([columns[name] for name in objectives]).astype(float)
    failed = ~(np.isfinite(errors) & np.isfinite(values).all(axis=1))
    values[failed] = [_FAILED_COUNT if name in _COUNTS else np.inf for name in objectives]
    return values


def fitness_values(
    forest: Forest,
    nodes: Sequence[Any] | None,
    weights: Sequence[float],
    scorer: FormulaScorer,
    cases: Bits | None = None,
    objectives: Sequence[str] | None = None,
) -> tuple[Floats, Floats]:
    """A row of values for each tree, for a fitness with these `weights`; and their raw errors."""
    errors = (
        scorer.errors(forest, nodes) if cases is None else scorer.errors_on(cases, forest, nodes)
    )
    if objectives is None and len(weights) <= 2:
        return scorer.fitness(errors, forest.sizes, weights), errors
    if cases is not None and not (objectives and set(objectives) <= {"error", *_COUNTS}):
        raise ValueError("data inheritance measures only the toolbox's own error")
    if objectives is None:
        by_case, lines = scorer.case_errors(forest, nodes, EVERY_CASE)
        return as_fitness(by_case, weights)[lines], errors
    if max(weights) >= 0:
        raise ValueError("objectives are minimised, so need negative weights")
    if len(objectives) != len(weights):
        raise ValueError(f"the fitness has {len(weights)} weights for {len(objectives)} objectives")
    return _objective_values(forest, nodes, errors, scorer, objectives), errors


def scores(
    individuals: Sequence[Any],
    scorer: FormulaScorer,
    cases: Bits | None = None,
    objectives: Sequence[str] | None = None,
) -> list[Score]:
    """What `evalFormula` returns, for a whole batch."""
    if not len(individuals):
        return []
    weights = (-1.0,) * len(objectives or ["error"])
    if hasattr(individuals[0], "fitness"):
        weights = individuals[0].fitness.weights
    forest, nodes = scorer.forest_of(individuals)
    values, errors = fitness_values(forest, nodes, weights, scorer, cases, objectives)
    return list(map(Score.of, values.tolist(), errors.tolist()))


def evalFormula(
    individual: Any,
    scorer: FormulaScorer,
    cases: int | None = None,
    objectives: Sequence[str] | None = None,
) -> Score:
    """Score one formula.

    :param individual: The formula. Its fitness weights decide which values are returned: one is
        the penalised error, two are the error and the size, and more are an error for each case.
    :param scorer: The `FormulaScorer` that holds the table and the metric.
    :param cases: For `DataInheritance`, a bit for each stratum of rows to use; by default all.
    :param objectives: The values to return instead, named as for `formula_toolbox`.
    :returns: The fitness values, as a tuple whose `error` is the error before any penalty.
    """
    strata = None if cases is None else np.array([cases], np.uint64)
    return scores([individual], scorer, strata, objectives)[0]
