"""Adding and dropping a formula's terms, guided by the derivatives of its free runs."""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations_with_replacement
from typing import Any

import numpy as np
from deap import gp

from .._core import checks
from .._core.arrays import Floats
from .engine import machine, terms
from .engine.forest import Forest
from .individual import with_nodes
from .primitives import ADD, CONSTANT, MAX, MUL, SUB
from .run_scoring import FreeRunScorer
from .variation import MAX_SIZE, size_limits

# A tree as (code, value) pairs in prefix order. The empty term is the number 1.
_Tree = tuple[tuple[int, float], ...]
_Sum = dict[_Tree, float]

_GROUP = 24  # candidates that are differentiated together; the cost grows with its square
_KNOTS = (0.2, 0.5, 0.8)
_MOST_PAIRED = 30


def _packed(trees: Sequence[_Tree]) -> Forest:
    codes, values = zip(*chain.from_iterable(trees), strict=True)
    edges = np.cumsum([0, *map(len, trees)])
    return Forest(np.array(codes), np.array(values, float), edges[:-1], edges[1:])


def _trees(forest: Forest) -> list[_Tree]:
    nodes = tuple(zip(forest.codes.tolist(), forest.values.tolist(), strict=True))
    return [nodes[start:stop] for start, stop in zip(forest.starts, forest.stops, strict=True)]


class _Terms:
    """An individual as a weighted sum, and the sums that are one term away from it."""

    def __init__(self, individual: Any, scorer: FreeRunScorer) -> None:
        if not isinstance(scorer, FreeRunScorer):
            raise TypeError(f"scorer must be a FreeRunScorer, not {type(scorer).__name__}")
        self.scorer, self.language = scorer, scorer.language
        language, opcodes = self.language, self.language.opcodes.tolist()
        self.own = opcodes[: len(language.nodes)]
        if language.symbols is None or not language.one_type or not {ADD, MUL} <= set(self.own):
            raise ValueError(
                "adding or dropping terms needs a compiled set of one type, with add and mul"
            )
        self.add, self.mul = ((self.own.index(opcode), 0.0) for opcode in (ADD, MUL))
        fitted, (self.error,) = scorer.fitted(language.pack([individual]))
        self.sum: _Sum = {(): 0.0}
        self._collect(fitted)

    def _collect(self, tree: Forest) -> None:
        language = self.language
        # Weights are spelled with codes that have no nodes.
        spelled = {language.literal - 2: self.add, language.literal - 1: self.mul}
        pending = [(tuple(spelled.get(own[0], own) for own in _trees(tree)[0]), 1.0)]
        while pending:
            term, weight = pending.pop()
            first, second = (language.opcodes[code] for code, _ in (*term, *term)[:2])
            if first == MUL and second == CONSTANT:
                pending.append((term[2:], weight * term[1][1]))
            elif first == CONSTANT:
                self.sum[()] += weight * term[0][1]
            elif first in (ADD, SUB):
                whole = _packed([term[1:]])
                cut = (
                    1
                    + terms.split_terms(language.opcodes, language.arities, whole, True)[0].stops[0]
                )
                pending += [
                    (term[cut:], weight if first == ADD else -weight),
                    (term[1:cut], weight),
                ]
            else:
                self.sum[term] = self.sum.get(term, 0.0) + weight

    def constant(self, value: float) -> _Tree:
        return ((self.language.literal, float(value)),)

    def _joined(self, parts: Sequence[_Tree]) -> _Tree:
        half = len(parts) // 2
        return (
            (self.add, *self._joined(parts[:half]), *self._joined(parts[half:]))
            if half
            else parts[0]
        )

    def _parts(self, total: _Sum) -> list[_Tree]:
        return [(self.mul,) * bool(term) + self.constant(w) + term for term, w in total.items()]

    def written(self, total: _Sum) -> _Tree:
        """A sum as an individual's tree, which needs no weights if the scorer fits them."""
        if self.scorer.scaling == "terms" and len(total) > 1:
            return self._joined([term for term in total if term])
        return self._joined(self._parts(total))

    def candidates(self) -> Iterator[_Tree]:
        """Inputs, their products with one another and with the terms, and their bends."""
        X = self.scorer.X
        inputs: list[_Tree] = [((code, 0.0),) for code in range(len(X))]
        yield from inputs
        for a, b in combinations_with_replacement(inputs[:_MOST_PAIRED], 2):
            yield (self.mul, *a, *b)
        grammar = self.language.grammar
        drawn = grammar.choices[0, 1, : grammar.counts[0, 1]].tolist()
        unary = [code for code in drawn if grammar.arities[code] == 1]
        hinges = [code for code in drawn if self.own[code] == MAX]
        for x, column in zip(inputs, X, strict=True):
            yield (self.mul, *x, self.mul, *x, *x)
            yield from ((self.mul, *x, *term) for term in self.sum if len(term) > 1)
            scaled = (self.mul, *self.constant(1 / (column.std() or 1.0)), *x)
            yield from (((code, 0.0), *scaled) for code in unary)
            for knot in np.quantile(column, _KNOTS) if hinges else ():
                yield ((hinges[0], 0.0), *x, *self.constant(knot))

    def grams(self, groups: Sequence[Sequence[_Tree]]) -> Iterator[tuple[Floats, Floats]]:
        """For each group of new terms, the correlations of [derivatives, residual]; their scales.

        The sum's constants come first, in order, and then the weights of the group, at zero.
        """
        base, fitted = self._joined(self._parts(self.sum)), self.language.fitted
        trees, free = [], []
        for group in groups:
            trees.append((self.add,) * len(group) + base)
            free += [False] * len(group) + [fitted[code] > 0 for code, _ in base]
            for term in group:
                trees[-1] += (self.mul, *self.constant(0), *term)
                free += [False, True] + [False] * len(term)
        grams, counts, _ = self.scorer.runs.grams(
            self.language.symbols, _packed(trees), np.array(free)
        )
        for gram, count in zip(grams, counts, strict=True):
            lower = np.nan_to_num(np.tril(gram[: count + 1, : count + 1]), posinf=0, neginf=0)
            scales = np.where(lower.diagonal() > 1e-200, lower.diagonal(), 1) ** -0.5
            yield ((lower + np.tril(lower, -1).T) * scales * scales[:, None]).clip(-1, 1), scales

    def gains(self, new: Sequence[_Tree]) -> Floats:
        """The share of the squared error that each new term would remove, were runs linear."""
        groups, gains = [new[at : at + _GROUP] for at in range(0, len(new), _GROUP)], []
        for group, (gram, _) in zip(groups, self.grams(groups), strict=True):
            old = len(gram) - len(group) - 1
            cross = gram[:old, old:]
            rest = gram[old:, old:] - cross.T @ np.linalg.solve(
                gram[:old, :old] + 1e-12 * np.eye(old), cross
            )
            novelty = rest.diagonal()[:-1]
            gains.append(np.where(novelty > 1e-10, rest[-1, :-1] ** 2 / novelty.clip(1e-10), 0))
        return np.concatenate(gains)

    def best(self, sums: Sequence[_Sum], steps: int) -> tuple[list[Any], float]:
        """The nodes and the error of the best of some sums, once their constants are fitted."""
        forest = _packed([self.written(own) for own in sums])
        if self.scorer.scaling is None:
            forest = self.scorer.refit(forest, steps)[0]
        errors = self.scorer.errors(forest)
        return self.language.unpack(forest.take([errors.argmin()]))[0], errors.min()


def mutGrow(
    individual: Any,
    scorer: FreeRunScorer,
    tries: int = 3,
    steps: int = 6,
    max_height: int = 17,
    max_size: int = MAX_SIZE,
) -> tuple[Any]:
    """Add the term that best explains what a formula's free runs miss, in place.

    The candidates are the inputs, their products, and each input under each primitive of one
    operand, or under `max` with a constant. They are ranked by the derivative of the runs by their
    weight. The leaders are fitted, and the best is kept if it lowers the error. This is forward
    selection on the simulation error (Piroddi & Spinelli 2003).

    :param individual: The formula to grow.
    :param scorer: The `FreeRunScorer` of its primitive set, which must have `add` and `mul`.
    :param tries: How many of the leaders are fitted.
    :param steps: The greatest number of Levenberg-Marquardt steps for each.
    :param max_height: The greatest height of the result.
    :param max_size: Its greatest number of nodes.
    :returns: A tuple of the one individual, which loses its fitness if it changed.
    """
    size_limits(max_height, max_size)
    tries, steps = checks.whole("tries", tries), checks.whole("steps", steps)
    old = _Terms(individual, scorer)
    room = max_size - len(old.written(old.sum)) - (1 if scorer.scaling == "terms" else 3)
    new = [
        own for own in dict.fromkeys(old.candidates()) if own not in old.sum and len(own) <= room
    ]
    if not new or not np.isfinite(old.error):
        return (individual,)
    sample = np.ascontiguousarray(scorer.X[:, :: 1 + scorer.rows // 1000])
    outputs, lines = machine.outputs(old.language.symbols, _packed(new), sample)
    new = [new[at] for at in np.flatnonzero(np.isfinite(outputs[lines]).all(axis=1))]
    gains = old.gains(new)
    # Equal gains are those of one term in several spellings, of which the first is the plainest.
    leaders = np.unique(-gains.astype(np.float32), return_index=True)[1][:tries]
    nodes, error = old.best([old.sum | {new[at]: 0.0} for at in leaders], steps)
    if error < old.error and gp.PrimitiveTree(nodes).height <= max_height:
        return with_nodes(individual, nodes)
    return (individual,)


def mutDrop(individual: Any, scorer: FreeRunScorer, tries: int = 2, steps: int = 6) -> tuple[Any]:
    """Drop the term that a formula's free runs need least, and fit the rest again, in place.

    :param individual: The formula. A constant is left as it is.
    :param scorer: The `FreeRunScorer` of its primitive set, which must have `add` and `mul`.
    :param tries: How many of the least needed terms are tried.
    :param steps: The greatest number of Levenberg-Marquardt steps for each.
    :returns: A tuple of the one individual, which loses its fitness if it changed.
    """
    tries, steps = checks.whole("tries", tries), checks.whole("steps", steps)
    old = _Terms(individual, scorer)
    if len(old.sum) == 1:
        return (individual,)
    fitted, weights = old.language.fitted, np.array([*old.sum.values()])
    places = np.cumsum([0, *(1 + sum(fitted[code] for code, _ in term) for term in old.sum)])[:-1]
    ((gram, scales),) = old.grams([()])
    sums = []
    inverse = np.linalg.inv(gram[np.ix_(places, places)] + 1e-12 * np.eye(len(places)))
    inverse *= scales[places] * scales[places, None]
    for at in 1 + (weights**2 / inverse.diagonal())[1:].argsort()[:tries]:
        # The other weights make up for it as far as they can, which keeps the runs stable.
        moved = weights - inverse[at] * weights[at] / inverse[at, at]
        pairs = enumerate(zip(old.sum, moved.tolist(), strict=True))
        sums.append(dict(pair for other, pair in pairs if other != at))
    return with_nodes(individual, old.best(sums, steps)[0])


def count_terms(individual: Any, scorer: FreeRunScorer) -> int:
    """The number of terms that a formula adds up, besides its constant."""
    return len(_Terms(individual, scorer).sum) - 1
