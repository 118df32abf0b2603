"""Primitive sets, and forecasting terminals for any set."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from deap import gp

from .._core import checks
from .._core.draws import generator
from ..series.cases import CaseTable
from ..series.features import Feature
from .primitives import BUILT_IN

PAPER_PRIMITIVES = ("add", "sub", "mul", "div")
SAFE_PRIMITIVES = (
    "add", "sub", "mul", "aq", "tanh", "exp", "log", "sqrt", "sin", "min", "max", "threshold",
)  # fmt: skip
PLAIN_PRIMITIVES = (
    "add", "sub", "mul", "divide", "square", "cube", "power", "abs", "exponential", "ln",
    "sin", "cos", "tanh",
)  # fmt: skip


class Input(gp.Terminal):
    """An argument of a primitive set that knows which feature it stands for."""

    def __init__(self, feature: Feature, ret: type) -> None:
        super().__init__(feature.name, True, ret)
        self.feature = feature


def draw_constant(low: float, high: float) -> float:
    """A uniform constant. Pickling `random.uniform` itself would copy the generator's state."""
    return generator().uniform(low, high)


def constant_node(ephemeral: Any, value: Any) -> gp.Terminal:
    """An instance of an ephemeral class with a given value, made without a random draw."""
    node = ephemeral.__new__(ephemeral)
    node.value = value
    return node


def _constant(name: str, value: float) -> gp.Terminal:
    return constant_node(_EPHEMERALS[name], value)


def _ephemeral(name: str, low: float, high: float) -> Any:
    holder = gp.PrimitiveSet(name, 0)
    holder.addEphemeralConstant(name, partial(draw_constant, low, high))
    ephemeral = holder.mapping[name]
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
    """Add features to a primitive set, as arguments that know what they stand for.

    A toolbox computes them whether or not its table lists them, and leaves out the rows in which
    one is unknown.

    :param pset: Any DEAP primitive set. It is changed in place.
    :param features: The features, such as `Lag(12)`. One that the set already has is skipped.
    :param type_: Their type in a typed set; by default the set's return type.
    """
    for feature in features:
        if feature.name in pset.mapping:
            if getattr(pset.mapping[feature.name], "feature", None) == feature:
                continue
            raise ValueError(f"the primitive set already has something named {feature.name!r}")
        terminal = Input(feature, type_ or pset.ret)
        # DEAP files a named terminal under every type that accepts it, and ours takes its places.
        gp.PrimitiveSetTyped.addTerminal(pset, None, terminal.ret, feature.name)
        named, pset.mapping[feature.name] = pset.mapping[feature.name], terminal
        for pool in pset.terminals.values():
            if pool and pool[-1] is named:
                pool[-1] = terminal
        del pset.context[feature.name]
        pset.arguments.append(feature.name)
        pset.ins = [*pset.ins, terminal.ret]


def _build(table: CaseTable, primitives: Iterable[str], constant: str) -> gp.PrimitiveSet:
    pset = gp.PrimitiveSet("forecast", 0)
    add_terminals(pset, table.features)
    for name in primitives:
        checks.one_of("a primitive's name", name, BUILT_IN)
        pset.addPrimitive(*BUILT_IN[name], name=name)
    pset.mapping[constant] = _EPHEMERALS[constant]
    pset.addEphemeralConstant(constant, _EPHEMERALS[constant].func)
    return pset


def paper_pset(table: CaseTable) -> gp.PrimitiveSet:
    """Kim & Zhang's primitive set: `+ - *`, protected division, and constants from [0, 1].

    :param table: The table whose inputs become the set's arguments.
    :returns: A new `gp.PrimitiveSet`.
    """
    return _build(table, PAPER_PRIMITIVES, "unit_constant")


def safe_pset(table: CaseTable, primitives: Iterable[str] = SAFE_PRIMITIVES) -> gp.PrimitiveSet:
    """A set of built-in primitives, with constants from [-1, 1].

    :param table: The table whose inputs become the set's arguments.
    :param primitives: Names among "add", "sub", "mul", "div", "aq", "tanh", "exp", "log",
        "sqrt", "sin", "min", "max" and "threshold". The default is all but "div", the only one
        that has a pole. The names of `plain_pset` may be given too.
    :returns: A new `gp.PrimitiveSet`.

    >>> import deap_tsforecast as tsf
    >>> pset = tsf.safe_pset(tsf.LagTable(tsf.datasets.laser(), lags=2), ["add", "mul"])
    >>> list(pset.mapping)
    ['y1', 'y2', 'add', 'mul', 'constant']
    """
    return _build(table, primitives, "constant")


def plain_pset(table: CaseTable) -> gp.PrimitiveSet:
    """The primitives that laws are written in, with no guards, and constants from [-1, 1].

    They are "add", "sub", "mul", "divide", "square", "cube", "power", "abs", "exponential", "ln",
    "sin", "cos" and "tanh". A formula that is not finite on the table scores worst. The set can
    also read trees of `safe_pset`, though it never draws their other primitives.

    :param table: The table whose inputs become the set's arguments.
    :returns: A new `gp.PrimitiveSet`.
    """
    return with_spare(_build(table, PLAIN_PRIMITIVES, "constant"), SAFE_PRIMITIVES)


def with_spare(pset: gp.PrimitiveSet, names: Iterable[str]) -> gp.PrimitiveSet:
    """Let a new set spell more built-in primitives, which random growth does not draw."""
    for name in names:
        function, arity = BUILT_IN[name]
        pset.mapping.setdefault(name, gp.Primitive(name, [pset.ret] * arity, pset.ret))
        pset.context[name] = function
    return pset


def bind_arguments(pset: gp.PrimitiveSetTyped, table: CaseTable) -> list[Feature]:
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
