"""Individuals as plain data, read back without `eval` or pickle."""

from collections.abc import Callable, Sequence
from typing import Any

from deap import gp

from .._core import checks
from .engine.language import language_of
from .sets import constant_node


def encode_formula(individual: Any, pset: gp.PrimitiveSetTyped) -> list[Any]:
    """A tree as plain data.

    :param individual: The formula.
    :param pset: Its primitive set.
    :returns: Its nodes' names, with `[name, value]` for an ephemeral, `[None, value]` for another
        number, and `[name, n]` for the `n`th further signature of an overloaded name.
    """
    language = language_of(pset)

    def item(node: Any, code: int) -> Any:
        if language.tunable[code]:
            return [None if code == language.literal else node.name, node.value]
        variant = language.variants[node.name].index(code)
        return [node.name, variant] if variant else node.name

    return [*map(item, individual, language.index([individual])[0].codes.tolist())]


def decode_formula(
    data: Sequence[Any], pset: gp.PrimitiveSetTyped, container: Callable[[list[Any]], Any]
) -> Any:
    """Rebuild a tree from plain data.

    :param data: What `encode_formula` returned.
    :param pset: The primitive set that it was given.
    :param container: The class of individual to make.
    :returns: The individual, not yet evaluated.
    """
    language = language_of(pset)

    def node(item: Any) -> Any:
        name, value = (item, None) if isinstance(item, str) else item
        if name is None:
            return gp.Terminal(value, False, pset.ret)
        if name not in language.codes:
            raise ValueError(f"the primitive set has no {name!r}")
        known = language.nodes[language.codes[name]]
        if isinstance(known, type):
            return constant_node(known, value)
        codes = language.variants[name]
        variant = checks.whole(f"the signature of {name!r}", value or 0, 0, len(codes) - 1)
        return language.nodes[codes[variant]]

    nodes = [node(item) for item in data]
    language.index([nodes])  # refuses an incomplete tree
    return container(nodes)
