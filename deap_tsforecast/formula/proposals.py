"""Random changes to packed formulas, with new constants that suit the values they will meet.

`exp(c*u)` is of use only if `c` is about one over the spread of `u`. So a change measures the
subtrees that it builds on, and works alike in any units.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from .._core.arrays import Bools, Floats, Ints
from .engine import machine, terms
from .engine.forest import Forest
from .engine.language import Language
from .primitives import CUSTOM, INPUT, NAMES

# Ways to bend a subtree U, in prefix order, with their shares. `rate` is about one over its
# spread, and `phase` centres `rate*U`. `knot` is one of its values, and `size` a typical one.
_BENDS = {
    "square U": 3, "cube U": 1.5, "square sub U knot": 1, "sub U knot": 0.5,
    "abs U": 1, "abs sub U knot": 1.5, "min U knot": 0.5, "max U knot": 0.5,
    "power U exponent": 2, "power add one mul inverse U exponent": 1.5,
    "divide one U": 0.5, "divide one add U size": 2, "aq one add mul rate U phase": 1,
    "exponential mul rate U": 4, "ln U": 0.5, "ln add U size": 0.5,
    "sin mul rate U": 1, "cos mul rate U": 1, "sin add mul rate U phase": 0.5,
    "tanh mul rate U": 0.5, "tanh add mul rate U phase": 1,
}  # fmt: skip
_OTHER_BENDS = {1: ("{} U", "{} mul rate U"), 2: ("{} U knot", "{} one add U size")}

_ROOT, _TERM, _ANYWHERE = range(3)
_ITSELF, _OPERAND, _PART, _AN_INPUT, _REDIRECTED = range(5)


class _Move(NamedTuple):
    """Replace a subtree S at a `site` by `template`, where G is a `source` after some `bends`.

    X is an input. `weight*G` is small beside S, and `slight*G` beside 1.
    """

    share: float
    site: int
    source: int
    bends: tuple[int, int]
    template: str


_MOVES = (
    _Move(3, _ROOT, _AN_INPUT, (0, 2), "add S G"),
    _Move(2, _ROOT, _AN_INPUT, (0, 2), "add S mul X G"),
    _Move(1, _TERM, _PART, (0, 2), "add S G"),
    _Move(1.5, _TERM, _AN_INPUT, (0, 2), "mul S G"),
    _Move(1.5, _TERM, _AN_INPUT, (0, 1), "divide S add one mul slight G"),
    _Move(1.5, _TERM, _AN_INPUT, (1, 2), "mul X G"),
    _Move(0.5, _TERM, _REDIRECTED, (0, 0), "G"),
    _Move(2, _ANYWHERE, _ITSELF, (1, 1), "G"),
    _Move(3, _ANYWHERE, _OPERAND, (0, 0), "G"),
    _Move(2, _ANYWHERE, _PART, (0, 2), "G"),
    _Move(1, _ANYWHERE, _AN_INPUT, (0, 1), "G"),
    _Move(1.5, _ANYWHERE, _AN_INPUT, (0, 1), "add S mul weight G"),
)
_BEND_SLOTS = ("U", "rate", "phase", "knot", "size", "inverse", "exponent", "one")
_MOVE_SLOTS = ("S", "G", "X", "weight", "slight", "one")
DRAWS = 17  # the uniform numbers that one change takes


def _joined(pieces: Forest, count: int) -> Forest:
    """`count` trees, each made of as many successive pieces."""
    codes, values, starts, stops = pieces.compact()
    each = len(starts) // count
    return Forest(codes, values, starts[::each].copy(), stops[each - 1 :: each].copy())


def _pooled(forests: Sequence[Forest]) -> Forest:
    """The trees of several forests, one after another."""
    offsets = np.cumsum([0, *(len(own.codes) for own in forests[:-1])])
    codes, values, starts, stops = map(np.concatenate, zip(*forests, strict=True))
    shifts = offsets.repeat([len(own.starts) for own in forests])
    return Forest(codes, values, starts + shifts, stops + shifts)


def _leaves(codes: Ints, values: Floats) -> Forest:
    places = np.arange(len(codes))
    return Forest(codes, values, places, places + 1)


def _among(low: Ints | int, high: Ints | int, draws: Floats) -> Ints:
    return (low + draws * (high - low)).astype(np.int64)


def _weighted(shares: Sequence[float], draws: Floats) -> Ints:
    totals = np.cumsum(shares)
    return totals.searchsorted(draws * totals[-1], "right")


def _log_uniform(low: float, high: float, draws: Floats) -> Floats:
    return low * (high / low) ** draws


class Proposer:
    """Makes the changes that a compiled language can spell with the built-in `primitives`.

    The user's own primitives are always used. `able` is False if no change can be spelled.
    """

    def __init__(self, language: Language, primitives: Collection[str], X: Floats) -> None:
        self.language, self.X = language, X
        words, bends = {}, dict(_BENDS)
        for code, opcode in enumerate(language.opcodes[: len(language.nodes)].tolist()):
            if opcode == CUSTOM or (opcode < INPUT and NAMES[opcode] in primitives):
                words[word := f"own{code}" if opcode == CUSTOM else NAMES[opcode]] = code
                if word not in ("add", "mul") and not any(word in own.split() for own in _BENDS):
                    others = _OTHER_BENDS.get(language.arities[code], ())
                    bends |= {own.format(word): 1 for own in others}
        self.words = words
        free = [code for code, own in language.domains.items() if own.continuous]
        self.constant = free[0] if free else -1
        self.bends = {"U": 1e-9} | {
            text: share for text, share in bends.items() if self._spells(text, _BEND_SLOTS)
        }
        self.moves = [own for own in _MOVES if self._spells(own.template, _MOVE_SLOTS)]
        self.able = bool(free and len(X) and language.one_type) and {"add", "mul"} <= words.keys()
        self._bend_table = self._table([*self.bends], _BEND_SLOTS)
        self._move_table = self._table([own.template for own in self.moves], _MOVE_SLOTS)

    def _spells(self, template: str, slots: Sequence[str]) -> bool:
        return set(template.split()) <= {*self.words, *slots}

    def _table(self, templates: Sequence[str], slots: Sequence[str]) -> Ints:
        """A row a template: a code, `-1 - k` for slot `k`, or one past the codes for nothing."""
        numbers = self.words | {slot: -1 - at for at, slot in enumerate(slots)}
        rows = [[numbers[word] for word in own.split()] for own in templates]
        width, nothing = max(map(len, rows)), self.language.literal
        return np.array([row + [nothing] * (width - len(row)) for row in rows])

    def _filled(self, rows: Ints, trees: Sequence[Forest], numbers: Sequence[Floats]) -> Forest:
        """A tree for each row of a `_table`. Its slots take `trees`, and then `numbers`."""
        count, literal = len(rows), self.language.literal
        symbols = _leaves(np.arange(literal + 1), np.zeros(literal + 1))
        symbols.stops[literal] = literal
        values = np.concatenate(numbers)
        values[~np.isfinite(values)] = 1.0
        pool = _pooled([symbols, *trees, _leaves(np.full(len(values), self.constant), values)])
        slots = literal + 1 + (-1 - rows) * count + np.arange(count)[:, None]
        return _joined(pool.take(np.where(rows < 0, slots, rows).ravel()), count)

    def _values(self, forest: Forest) -> Floats:
        outputs, lines = machine.outputs(self.language.symbols, forest, self.X)  # type: ignore[arg-type]
        return outputs[lines]

    def _subtrees(self, forest: Forest, roots: Ints) -> Forest:
        marked = forest._replace(starts=roots, stops=roots + 1)
        return terms.split_terms(self.language.opcodes, self.language.arities, marked, True)[0]

    def _bent(self, forest: Forest, wanted: Bools, draws: Floats) -> Forest:
        kind, scale, sign, row = draws
        values, sign = self._values(forest), np.where(sign < 0.5, -1.0, 1.0)
        knot = values[np.arange(len(values)), _among(0, values.shape[1], row)]
        rate = sign * _log_uniform(0.2, 2.5, scale) / values.std(axis=1)
        size = np.abs(values).mean(axis=1) * _log_uniform(0.1, 4, row)
        exponent = sign * _log_uniform(0.4, 8, scale)
        numbers = [rate, -rate * knot, knot, size, 1 / size, exponent, np.ones(len(values))]
        kinds = np.where(wanted, _weighted([*self.bends.values()], kind), 0)
        return self._filled(self._bend_table[kinds], [forest], numbers)

    def _sites(self, forest: Forest, sites: Ints, draws: Floats) -> Forest:
        parts, edges = terms.split_terms(
            self.language.opcodes, self.language.arities, forest, False
        )
        term = parts.starts[_among(edges[:-1], edges[1:], draws)]
        anywhere = _among(forest.starts, forest.stops, draws)
        return self._subtrees(forest, np.choose(sites, [forest.starts, term, anywhere]))

    def _inputs(self, old: Forest, draws: Floats) -> Ints:
        """An input for each tree: as often as not, one that it reads already."""
        reads = np.append(np.flatnonzero(old.codes < len(self.X)), 0)
        first, last = reads[:-1].searchsorted(old.starts), reads[:-1].searchsorted(old.stops)
        own, any_ = old.codes[reads[_among(first, last, 2 * draws % 1)]], 2 * draws % 1
        return np.where((draws < 0.5) & (last > first), own, _among(0, len(self.X), any_))

    def _sources(self, old: Forest, sources: Ints, inputs: Ints, draws: Floats) -> Forest:
        count, arities = len(sources), self.language.arities[old.codes[old.starts]]
        first = self._subtrees(old, old.starts + (arities > 0))
        operand = np.where((arities > 1) & (draws < 0.5), first.stops, first.starts)
        part = _among(old.starts, old.stops, draws)
        own = self._subtrees(old, np.choose(sources, [old.starts, operand, part], mode="clip"))
        copy = old.compact()
        codes = np.where(copy.codes < len(self.X), inputs.repeat(copy.sizes), copy.codes)
        pool = _pooled([own, _leaves(inputs, np.zeros(count)), copy._replace(codes=codes)])
        return pool.take(np.maximum(sources - _PART, 0) * count + np.arange(count))

    def changed(self, forest: Forest, draws: Floats) -> Forest:
        """Each tree after one change. `draws` has `DRAWS` lines, and the first picks the move."""
        count = len(forest.starts)
        kinds = _weighted([own.share for own in self.moves], draws[0])
        table = np.array([(own.site, own.source, *own.bends) for own in self.moves])
        sites, sources, fewest, most = table[kinds].T
        old = self._sites(forest, sites, draws[1])
        inputs, bends = self._inputs(old, draws[2]), _among(fewest, most + 1, draws[3])
        others = np.where(draws[4] < 0.6, inputs, self._inputs(forest, draws[5]))
        with np.errstate(all="ignore"):
            new = self._sources(old, sources, inputs, draws[6])
            new = self._bent(self._bent(new, bends > 0, draws[7:11]), bends > 1, draws[11:15])
            values = self._values(new)
            small = np.where(draws[15] < 0.3, -0.1, _log_uniform(0.1, 2, draws[16]))
            weight = 0.3 * small * self._values(old).std(axis=1) / values.std(axis=1)
            numbers = [weight, small / np.abs(values).mean(axis=1), np.ones(count)]
        trees = [old, new, _leaves(others, np.zeros(count))]
        branches = self._filled(self._move_table[kinds], trees, numbers)
        around = forest._replace(stops=old.starts), branches, forest._replace(starts=old.stops)
        order = np.arange(3 * count).reshape(3, count).T.ravel()
        return _joined(_pooled(around).take(order), count)
