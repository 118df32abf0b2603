"""Random trees of trees, and crossover and mutation at both tiers."""

import math
from collections.abc import Callable, Mapping

from .._core import checks
from .._core.draws import generator
from .encoding import PRIOR_STRENGTHS, Encoding, Gene, Inner, inner_size
from .individual import TreeOfTrees

MAX_LINKS = 3


def _below(limit: int) -> int:
    return int(generator().random() * limit)  # several times faster than randrange


def _grow(nodes: int) -> Inner:
    """An inner tree whose states hold roughly equal shares of the rows."""
    if not nodes:
        return ()
    lower = (nodes - _below(2)) // 2
    share = 100 * (lower + 1) // (nodes + 1) + _below(31) - 15
    return share, _grow(lower), _grow(nodes - 1 - lower)


def _random_input(encoding: Encoding, among: int) -> Gene:
    """One of `among` inputs. The more there are, the fewer states the rows can support."""
    cuts = 1 + _below(math.ceil((encoding.max_states - 1) / among))
    links = (_below(among),) if generator().random() < 0.2 else ()
    is_effect = generator().random() < 0.25
    return Gene(2 * _below(len(encoding.names)) + is_effect, _grow(cuts), links)


def genNetwork(
    encoding: Encoding, container: Callable[..., TreeOfTrees] = TreeOfTrees
) -> TreeOfTrees:
    """A random individual with up to `max_inputs` inputs, mostly parents of the target.

    Wide, coarse networks let a first population find lags that matter only together.

    :param encoding: The inputs and limits: `toolbox.encoding`.
    :param container: `TreeOfTrees` or a subclass.
    """
    target = Gene(_below(2), _grow(1 + _below(encoding.max_states - 1)))
    count = 1 + _below(encoding.max_inputs)
    inputs = [_random_input(encoding, count) for _ in range(count)]
    return container(_below(len(PRIOR_STRENGTHS)), (target, *inputs), encoding)


def _subtree(tree: Inner, at: int) -> Inner:
    """The subtree whose root is node `at`, counting in prefix order."""
    while at:
        lower = inner_size(tree[1])
        tree, at = (tree[1], at - 1) if at <= lower else (tree[2], at - 1 - lower)
    return tree


def _grafted(tree: Inner, at: int, graft: Inner) -> Inner:
    """A new tree with `graft` in place of subtree `at`."""
    if not at:
        return graft
    value, lower, upper = tree
    if at <= inner_size(lower):
        return value, _grafted(lower, at - 1, graft), upper
    return value, lower, _grafted(upper, at - 1 - inner_size(lower), graft)


def _set_states(individual: TreeOfTrees, at: int, states: Inner) -> None:
    """Give a variable a new inner tree, unless that is empty or over the limit."""
    if 0 < inner_size(states) < individual.encoding.max_states:
        genes = individual.genes
        _set_gene(individual, at, Gene(genes[at].value, states, genes[at].links))


def _set_gene(individual: TreeOfTrees, at: int, gene: Gene) -> None:
    genes = individual.genes
    individual.rewrite(individual.value, (*genes[:at], gene, *genes[at + 1 :]))


def _set_inputs(individual: TreeOfTrees, inputs: tuple[Gene, ...]) -> None:
    """Give an individual new inputs, less repeats and those over the limit, unless it has none."""
    encoding, distinct = individual.encoding, dict[int, Gene]()
    for gene in inputs:
        distinct.setdefault(encoding.choice(gene), gene)
    if distinct:
        genes = (individual.genes[0], *distinct.values())
        individual.rewrite(individual.value, genes[: encoding.max_inputs + 1])


def cxNetwork(
    ind1: TreeOfTrees, ind2: TreeOfTrees, innerpb: float = 0.5
) -> tuple[TreeOfTrees, TreeOfTrees]:
    """Swap subtrees of two inner trees, or runs of whole variables, in place.

    An inner swap is between variables that measure the same thing, where there are any. A child
    that would break a size limit stays as its parent was.

    :param ind1: The first parent.
    :param ind2: The second parent.
    :param innerpb: The chance of a swap between inner trees.
    :returns: A tuple of the two individuals.
    """
    if not 0 <= innerpb <= 1:
        checks.number("innerpb", innerpb, 0, 1)
    genes1, genes2 = ind1.genes, ind2.genes
    if generator().random() >= innerpb:
        start1, start2 = 1 + _below(len(genes1)), 1 + _below(len(genes2))
        stop1, stop2 = start1 + 1 + _below(2), start2 + 1 + _below(2)
        _set_inputs(ind1, genes1[1:start1] + genes2[start2:stop2] + genes1[stop1:])
        _set_inputs(ind2, genes2[1:start2] + genes1[start1:stop1] + genes2[stop2:])
        return ind1, ind2
    at1 = at2 = _below(len(genes1))
    if at1:
        wanted, choice = ind1.encoding.choice(genes1[at1]), ind2.encoding.choice
        alike = [at for at in range(1, len(genes2)) if choice(genes2[at]) == wanted]
        at2 = alike[0] if alike else 1 + _below(len(genes2) - 1)
    tree1, tree2 = genes1[at1].states, genes2[at2].states
    node1, node2 = _below(inner_size(tree1)), _below(inner_size(tree2))
    _set_states(ind1, at1, _grafted(tree1, node1, _subtree(tree2, node2)))
    _set_states(ind2, at2, _grafted(tree2, node2, _subtree(tree1, node1)))
    return ind1, ind2


def _add_input(individual: TreeOfTrees) -> None:
    genes = individual.genes
    _set_inputs(individual, (*genes[1:], _random_input(individual.encoding, len(genes))))


def _drop_input(individual: TreeOfTrees) -> None:
    genes = individual.genes
    at = 1 + _below(len(genes) - 1)
    _set_inputs(individual, genes[1:at] + genes[at + 1 :])


def _change_input(individual: TreeOfTrees) -> None:
    genes = list(individual.genes[1:])
    at = _below(len(genes))
    genes[at] = genes[at]._replace(value=_below(2 * len(individual.encoding.names)))
    _set_inputs(individual, tuple(genes))


def _flip(individual: TreeOfTrees) -> None:
    at = _below(len(individual.genes))
    gene = individual.genes[at]
    _set_gene(individual, at, gene._replace(value=gene.value ^ 1))


def _change_links(individual: TreeOfTrees) -> None:
    inputs = len(individual.genes) - 1
    at = 1 + _below(inputs)
    gene = individual.genes[at]
    lose = _below(MAX_LINKS) < len(gene.links)
    links = gene.links[1:] if lose else (*gene.links, _below(inputs))
    _set_gene(individual, at, gene._replace(links=links))


def _change_prior(individual: TreeOfTrees) -> None:
    individual.rewrite(_below(len(PRIOR_STRENGTHS)), individual.genes)


def _on_subtree(change: Callable[[Inner], Inner]) -> Callable[[TreeOfTrees], None]:
    def mutation(individual: TreeOfTrees) -> None:
        at = _below(len(individual.genes))
        tree = individual.genes[at].states
        node = _below(inner_size(tree))
        _set_states(individual, at, _grafted(tree, node, change(_subtree(tree, node))))

    return mutation


def _moved(tree: Inner) -> Inner:
    return min(99, max(1, tree[0] % 100 + round(generator().gauss(0, 15)))), tree[1], tree[2]


def _resized(tree: Inner) -> Inner:
    return _grow(max(0, inner_size(tree) + generator().choice((-2, -1, 1, 2))))


def _split(tree: Inner) -> Inner:
    side = 1 + _below(2)
    branch = _split(tree[side]) if tree[side] else _grow(1)
    return (tree[0], branch, tree[2]) if side == 1 else (tree[0], tree[1], branch)


_MUTATIONS: dict[str, Callable[[TreeOfTrees], None]] = {
    "add": _add_input,
    "drop": _drop_input,
    "input": _change_input,
    "flip": _flip,
    "link": _change_links,
    "prior": _change_prior,
    "move": _on_subtree(_moved),
    "split": _on_subtree(_split),
    "regrow": _on_subtree(_resized),
}
MIXED_MUTATION = dict.fromkeys(_MUTATIONS, 1.0) | {"add": 2.0, "input": 2.0, "move": 2.0}


def check_kinds(kinds: Mapping[str, float]) -> None:
    """Refuse mutation weights that name an unknown kind or leave nothing to draw."""
    for kind, weight in kinds.items():
        checks.one_of("a kind of mutation", kind, _MUTATIONS)
        checks.number(f"the weight of {kind!r}", weight)
    if not any(kinds.values()):
        raise ValueError("at least one kind of mutation needs a weight above zero")


def mutNetwork(
    individual: TreeOfTrees, kinds: Mapping[str, float] = MIXED_MUTATION
) -> tuple[TreeOfTrees]:
    """Make one random change in place. One that would break a size limit changes nothing.

    :param individual: The tree of trees to mutate.
    :param kinds: The weight of each kind of change. In the outer tree: "add", "drop" or change an
        "input", "flip" its arc (or the target's form), add or remove a "link", or redraw the
        "prior". In an inner tree: "move" a cut, "split" a state, or "regrow" a subtree.
    :returns: A tuple of the one individual.
    """
    if kinds is not MIXED_MUTATION:
        check_kinds(kinds)
    _MUTATIONS[generator().choices(list(kinds), list(kinds.values()))[0]](individual)
    return (individual,)
