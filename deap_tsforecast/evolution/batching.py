"""Recognising this package's operators in a toolbox, and scoring individuals as one batch."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from ..formula.objectives import evalFormula, scores


def registered(operator: Any) -> tuple[Any, dict[str, Any]]:
    """The function behind a toolbox entry, and its keyword arguments.

    Callers compare the function by identity: a decorator copies attributes, but not that.
    """
    if isinstance(operator, partial) and not operator.args:
        return operator.func, operator.keywords
    return operator, {}


def scorer_of(toolbox: Any) -> Any:
    """The scorer that a toolbox's `evaluate` was given, or else its own, or None."""
    keywords = registered(getattr(toolbox, "evaluate", None))[1]
    return keywords.get("scorer", getattr(toolbox, "scorer", None))


def batch_map(function: Callable[..., Any], *iterables: Iterable[Any]) -> list[Any]:
    """The toolboxes' default `map`. It gives what `map` does, and scores formulas together.

    :param function: Any function. Only an undecorated `toolbox.evaluate` is run as one batch.
    :param iterables: Its arguments, as for `map`.
    :returns: A list of the results.
    """
    behind, keywords = registered(function)
    if behind is evalFormula and len(iterables) == 1 and "cases" not in keywords:
        return scores(list(iterables[0]), **keywords)
    return list(map(function, *iterables))
