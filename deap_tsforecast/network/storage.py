"""Individuals as plain data."""

from collections.abc import Callable
from typing import Any

from .._core import checks
from .encoding import Encoding, Gene, Inner, inner_size
from .individual import TreeOfTrees
from .variation import MAX_LINKS


def _plain(tree: Inner) -> list[Any]:
    return [tree[0], _plain(tree[1]), _plain(tree[2])] if tree else []


def encode_network(individual: TreeOfTrees) -> list[Any]:
    """The root's integer, then `[integer, inner tree, links]` for each variable."""
    genes = ([gene.value, _plain(gene.states), list(gene.links)] for gene in individual.genes)
    return [individual.value, *genes]


def _integer(value: Any) -> int:
    return checks.whole("a node's integer", value, 0, 2**63)


def _inner(data: Any, room: int) -> Inner:
    if len(data) == 0:
        return ()
    if not room:
        raise ValueError("an inner tree is deeper than max_states allows")
    value, lower, upper = data
    return _integer(value), _inner(lower, room - 1), _inner(upper, room - 1)


def decode_network(
    data: Any, encoding: Encoding, container: Callable[..., TreeOfTrees] = TreeOfTrees
) -> TreeOfTrees:
    """The individual that `encode_network` wrote, not yet evaluated."""
    genes, most = [], encoding.max_states - 1
    try:
        root, *children = data
        checks.whole("the number of inputs", len(children) - 1, 1, encoding.max_inputs)
        for value, states, links in children:
            checks.whole("the number of links", len(links), 0, MAX_LINKS)
            genes.append(Gene(_integer(value), _inner(states, most), tuple(map(_integer, links))))
            checks.whole("an inner tree's size", inner_size(genes[-1].states), 1, most)
    except (TypeError, ValueError) as error:
        raise ValueError(f"this is not a tree of trees for this toolbox: {error}") from None
    return container(_integer(root), genes, encoding)
