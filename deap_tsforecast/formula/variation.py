"""Growth, crossover and mutation as DEAP operators. `eaElitist` calls their forest forms."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from deap import gp

from .._core import checks
from .._core.arrays import Floats, Ints
from .._core.draws import seeds
from .engine import genetics
from .engine.forest import Forest
from .engine.language import language_of

MAX_HEIGHT = 150  # gp.compile fails at 200
MAX_SIZE = 100_000
MIXED_MUTATION = {"node": 3, "subtree": 2, "constant": 2, "insert": 1, "shrink": 1, "term": 1}

_FIRST = np.zeros(1, np.int64)


@lru_cache
def size_limits(max_height: int, max_size: int) -> Ints:
    """Checked limits, as the compiled operators take them."""
    return np.array(
        [
            checks.whole("max_height", max_height, 1, MAX_HEIGHT),
            checks.whole("max_size", max_size, 1, MAX_SIZE),
        ]
    )


@lru_cache
def _cumulative(kinds: tuple[tuple[str, float], ...], numeric: bool) -> Floats:
    shares = np.zeros(len(genetics.MUTATIONS))
    for kind, share in kinds:
        checks.one_of("a mutation kind", kind, genetics.MUTATIONS)
        # Outside compiled sets a constant may be of any type, so it is drawn again, not nudged.
        name = "node" if kind == "constant" and not numeric else kind
        shares[genetics.MUTATIONS.index(name)] += checks.number(f"the share of {kind!r}", share)
    if not shares.any():
        raise ValueError("at least one mutation kind needs a share above zero")
    return shares.cumsum() / shares.cumsum()[-1]


def genRamped(
    pset: gp.PrimitiveSetTyped, min_: int, max_: int, type_: Any = None, max_size: int = 4096
) -> list[Any]:
    """Koza's ramped half-and-half, as `gp.genHalfAndHalf`, within `max_size` nodes.

    Where a type has only terminals or only primitives, it takes what there is.

    :param pset: The primitive set.
    :param min_: The least height.
    :param max_: The greatest height.
    :param type_: The type that the tree returns; by default the set's.
    :param max_size: The greatest number of nodes. No new tree has more than 4,096.
    :returns: A list of nodes in prefix order.
    """
    checks.whole("max_", max_, checks.whole("min_", min_, 0), MAX_HEIGHT)
    language = language_of(pset)
    if type_ is not None and type_ not in language.types:
        raise ValueError(f"nothing in the primitive set gives {type_}")
    wanted = 0 if type_ is None else language.types.index(type_)
    room = min(checks.whole("max_size", max_size), 4096)
    tree = genetics.grow(language.grammar, wanted, int(min_), int(max_), room, seeds(1))
    if tree.stops[0] < 0:
        raise ValueError(f"the primitive set cannot make a tree of at most {max_size} nodes")
    return language.unpack(tree)[0]


def cross_forest(
    forest: Forest,
    firsts: Ints,
    pset: gp.PrimitiveSetTyped,
    leafpb: float = 0.1,
    max_height: int = 17,
    max_size: int = MAX_SIZE,
) -> Forest:
    """`cxSubtree` on trees `i` and `i + 1`, for each `i` of `firsts`."""
    grammar, limits = language_of(pset).grammar, size_limits(max_height, max_size)
    leafpb = checks.number("leafpb", leafpb, 0, 1)
    return genetics.cross(grammar, forest, firsts, seeds(len(firsts)), leafpb, limits)


def cxSubtree(
    ind1: Any,
    ind2: Any,
    pset: gp.PrimitiveSetTyped,
    *,
    leafpb: float = 0.1,
    max_height: int = 17,
    max_size: int = MAX_SIZE,
) -> tuple[Any, Any]:
    """Koza's crossover: swap two random subtrees of one type, in place.

    Points that would break a limit are drawn again a few times; then the parents stay as they are.

    :param ind1: The first parent.
    :param ind2: The second parent.
    :param pset: Their primitive set.
    :param leafpb: The chance that a crossover point is a leaf.
    :param max_height: The greatest height of a child, up to 150.
    :param max_size: The greatest number of nodes of a child.
    :returns: A tuple of the two individuals.
    """
    language = language_of(pset)
    forest, nodes = language.index([ind1, ind2])
    crossed = cross_forest(forest, _FIRST, pset, leafpb, max_height, max_size)
    children = language.unpack(crossed, nodes)
    for individual, child in zip((ind1, ind2), children, strict=True):
        list.__init__(individual, child)
    return ind1, ind2


def mutate_forest(
    forest: Forest,
    chosen: Ints,
    pset: gp.PrimitiveSetTyped,
    kinds: Mapping[str, float] = MIXED_MUTATION,
    max_height: int = 17,
    max_size: int = MAX_SIZE,
) -> Forest:
    """`mutFormula` on the `chosen` trees."""
    language, limits = language_of(pset), size_limits(max_height, max_size)
    shares = _cumulative(tuple(kinds.items()), language.symbols is not None)
    own = seeds(len(chosen))
    mutants = genetics.mutate(language.grammar, forest, chosen, own, shares, limits)
    language.draw_constants(mutants, chosen, own)
    return mutants


def mutFormula(
    individual: Any,
    pset: gp.PrimitiveSetTyped,
    *,
    kinds: Mapping[str, float] = MIXED_MUTATION,
    max_height: int = 17,
    max_size: int = MAX_SIZE,
) -> tuple[Any]:
    """Make one random change to a formula, in place.

    :param individual: The formula to mutate.
    :param pset: Its primitive set.
    :param kinds: The share of each kind of change. "node" replaces one node's symbol, "subtree"
        regrows a subtree, "insert" wraps a subtree in a primitive, "shrink" replaces a primitive
        by an operand, and "term" adds a term to the whole formula. "constant" nudges a constant,
        or draws it again if the nudge would leave its generator's values.
    :param max_height: The greatest height of the mutant, up to 150.
    :param max_size: The greatest number of nodes of the mutant.
    :returns: A tuple of the one individual.
    """
    language = language_of(pset)
    if language.symbols is None:
        forest, nodes = language.index([individual])
    else:
        forest, nodes = language.pack([individual]), None
    mutant = mutate_forest(forest, _FIRST, pset, kinds, max_height, max_size)
    list.__init__(individual, language.unpack(mutant, nodes)[0])
    return (individual,)
