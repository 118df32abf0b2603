"""Individuals as plain data, read back without `eval` or pickle."""

from collections.abc import Callable, Sequence
from typing import Any

from deap import gp

from .engine.language import language_of
from .sets import constant_node


def encode_formula(individual: Any, pset: gp.PrimitiveSetTyped) -> list[Any]:
    """A tree as names, with `[name, value]` for an ephemeral and `[None, value]` for a literal."""
    language = language_of(pset)
    codes = language.index([individual])[0].codes
    return [
        [None if code == language.literal else node.name, node.value]
        if language.tunable[code]
        else node.name
        for node, code in zip(individual, codes, strict=True)
    ]


def decode_formula(
    data: Sequence[Any], pset: gp.PrimitiveSetTyped, container: Callable[[list[Any]], Any]
) -> Any:
    """The individual that `encode_formula` wrote, not yet evaluated."""
    language = language_of(pset)

    def node(item: Any) -> Any:
        name, value = (item, None) if isinstance(item, str) else item
        if name is None:
            return gp.Terminal(value, False, pset.ret)
        if name not in language.codes:
            raise ValueError(f"the primitive set has no {name!r}")
        known = language.nodes[language.codes[name]]
        return constant_node(known, value) if isinstance(known, type) else known

    nodes = [node(item) for item in data]
    language.index([nodes])  # refuses an incomplete tree
    return container(nodes)
