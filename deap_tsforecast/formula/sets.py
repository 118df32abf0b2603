"""Primitive sets, and forecasting terminals for any set."""

import random
from collections.abc import Iterable
from functools import partial
from typing import Any

from deap import gp

from .._core import checks
from ..series.features import Feature
from ..series.table import LagTable
from .primitives import BUILT_IN

PAPER_PRIMITIVES = ("add", "sub", "mul", "div")
SAFE_PRIMITIVES = tuple(name for name in BUILT_IN if name != "div")


class Input(gp.Terminal):
    """An argument of a primitive set that knows which feature it stands for."""

    def __init__(self, feature: Feature, ret: type) -> None:
        super().__init__(feature.name, True, ret)
        self.feature = feature


def draw_constant(low: float, high: float) -> float:
    """A uniform constant. Pickling `random.uniform` itself would copy the generator's state."""
    return random.uniform(low, high)


def constant_node(ephemeral: Any, value: Any) -> gp.Terminal:
    """An instance of an ephemeral class with a given value, made without a random draw."""
    node = ephemeral.__new__(ephemeral)
    node.value = value
    return node


def _constant(name: str, value: float) -> gp.Terminal:
    return constant_node(_EPHEMERALS[name], value)


def _ephemeral(name: str, low: float, high: float) -> Any:
    ephemeral = gp.MetaEphemeral(name, partial(draw_constant, low, high))
    # DEAP would unpickle the class as a new one, and trees from workers would never be equal.
    ephemeral.__reduce__ = lambda node: (_constant, (name, node.value))
    return ephemeral


_EPHEMERALS = {
    "unit_constant": _ephemeral("unit_constant", 0.0, 1.0),
    "constant": _ephemeral("constant", -1.0, 1.0),
}


def add_terminals(
    pset: gp.PrimitiveSetTyped, features: Iterable[Feature], type_: type | None = None
) -> None:
    """Add features to a primitive set as arguments, of `type_` or the set's return type."""
    for feature in features:
        if feature.name in pset.mapping:
            if getattr(pset.mapping[feature.name], "feature", None) == feature:
                continue
            raise ValueError(f"the primitive set already has something named {feature.name!r}")
        terminal = Input(feature, type_ or pset.ret)
        pset.arguments.append(feature.name)
        pset.ins = [*pset.ins, terminal.ret]
        pset._add(terminal)
        pset.terms_count += 1


def _build(table: LagTable, primitives: Iterable[str], constant: str) -> gp.PrimitiveSet:
    pset = gp.PrimitiveSet("forecast", 0)
    add_terminals(pset, table.features)
    for name in primitives:
        checks.one_of("a primitive's name", name, BUILT_IN)
        pset.addPrimitive(*BUILT_IN[name], name=name)
    pset.mapping[constant] = _EPHEMERALS[constant]
    pset.addEphemeralConstant(constant, _EPHEMERALS[constant].func)
    return pset


def paper_pset(table: LagTable) -> gp.PrimitiveSet:
    """Kim & Zhang's set: `+ - * %`, the table's inputs, and constants in [0, 1]."""
    return _build(table, PAPER_PRIMITIVES, "unit_constant")


def safe_pset(table: LagTable, primitives: Iterable[str] = SAFE_PRIMITIVES) -> gp.PrimitiveSet:
    """Primitives with no poles, or those named; the table's inputs; constants in [-1, 1]."""
    return _build(table, primitives, "constant")


def bind_arguments(pset: gp.PrimitiveSetTyped, table: LagTable) -> list[Feature]:
    """The feature behind each argument: its own, the table's of that name, or the next in order."""
    named = {feature.name: feature for feature in table.features}
    bound: list[Any] = [
        getattr(pset.mapping[name], "feature", named.get(name)) for name in pset.arguments
    ]
    free = [feature for feature in table.features if feature not in bound]
    if bound.count(None) > len(free):
        raise ValueError(
            f"the primitive set has {bound.count(None)} plain arguments, "
            f"but the table has only {len(free)} inputs for them"
        )
    return [feature or free.pop(0) for feature in bound]
