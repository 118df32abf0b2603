"""A primitive set as arrays, and the translation between its trees and packed forests."""

import itertools
import random
from collections.abc import Sequence
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from deap import gp

from ..._core.arrays import Bits, Floats, Ints
from ..._core.draws import restoring
from ..primitives import ADD, CONSTANT, CUSTOM, INPUT, MUL, NAMES, opcode_of
from ..sets import constant_node
from . import custom
from .ephemerals import domain_of, is_ours
from .forest import Forest, all_complete, used_symbols


class Symbols(NamedTuple):
    """What the machine needs to know, by code. An input's code is its column.

    `fitted` marks the constants that may take any value.
    """

    opcodes: Ints
    arities: Ints
    kernels: Ints
    fitted: Ints


class Grammar(NamedTuple):
    """What variation needs to know. Types are numbered, and 0 is the set's return type.

    `choices[type, 0]` lists the terminals that give a type and `choices[type, 1]` its
    primitives, as many as `counts` says. A new constant is drawn between its `limits`; NaN
    limits leave it for its own Python generator. A constant may be nudged within its `ranges`.
    """

    arities: Ints
    returns: Ints
    accepts: Ints
    choices: Ints
    counts: Ints
    limits: Floats
    ranges: Floats
    tunable: Ints
    leaf_share: float
    add_code: int


_BOOLEANS = (bool, np.bool_)
_LANGUAGES: WeakKeyDictionary[Any, "Language"] = WeakKeyDictionary()


def language_of(pset: gp.PrimitiveSetTyped) -> "Language":
    """The language of a primitive set as it stands now."""
    language = _LANGUAGES.get(pset)
    if (
        language is None
        or language.extent != pset.terms_count + pset.prims_count
        or language.arguments != tuple(pset.arguments)
    ):
        language = _LANGUAGES[pset] = Language(pset)
    return language


def _signature(node: Any) -> tuple[Any, ...]:
    return node.name, node.ret, *getattr(node, "args", ())


def _kinds(primitive: gp.Primitive) -> custom.Kinds:
    return tuple(bool if own in _BOOLEANS else float for own in primitive.args)


class Language:
    """Numbers a set's symbols: arguments first, then the rest, then `add`, `mul` and a literal.

    The last three spell out weighted terms and stray constants, whatever the set holds. A name
    may have several signatures; `variants` lists their codes, the one in `pset.mapping` first.
    """

    def __init__(self, pset: gp.PrimitiveSetTyped) -> None:
        self.extent = pset.terms_count + pset.prims_count
        self.arguments = tuple(pset.arguments)
        self.context = pset.context
        others = [node for name, node in pset.mapping.items() if name not in self.arguments]
        if bool in pset.terminals:
            # Text may hold either, and a literal would lose its type when it is packed.
            spare = [gp.Terminal(own, False, bool) for own in (False, True)]
            others += [node for node in spare if node.name not in pset.mapping]
        self.nodes: list[Any] = [*(pset.mapping[name] for name in self.arguments), *others]
        self.codes = {node.name: code for code, node in enumerate(self.nodes)}
        self.variants = {name: [code] for name, code in self.codes.items()}
        self._signatures = {_signature(node): code for code, node in enumerate(self.nodes)}
        for node in itertools.chain(*pset.terminals.values(), *pset.primitives.values()):
            if _signature(node) not in self._signatures:
                self._signatures[_signature(node)] = len(self.nodes)
                self.variants.setdefault(node.name, []).append(len(self.nodes))
                self.nodes.append(node)
        self.literal = len(self.nodes) + 2
        self.types = list(dict.fromkeys([pset.ret, *pset.terminals, *pset.primitives]))
        self._choices = [
            [[self._signatures[_signature(node)] for node in pool.get(t, ())] for t in self.types]
            for pool in (pset.terminals, pset.primitives)
        ]
        self._leaf_share = pset.terms_count / max(1, self.extent)
        self.opcodes = np.array([*map(self._opcode, self.nodes), ADD, MUL, CONSTANT])
        self.opcodes[: len(self.arguments)] = INPUT
        arities = [node.arity if isinstance(node, gp.Primitive) else 0 for node in self.nodes]
        self.arities = np.array([*arities, 2, 2, 0])
        self.tunable = np.array([*(isinstance(node, type) for node in self.nodes), 0, 0, 1])
        self.domains = {
            code: domain_of(node) for code, node in enumerate(self.nodes) if self.tunable[code]
        }
        self.fitted = self.tunable.copy()
        self.fitted[list(self.domains)] = [own.continuous for own in self.domains.values()]
        self._objects = np.array([*self.nodes, None, None, None], object)
        self._names: dict[bytes, frozenset[str]] = {}

    def __getstate__(self) -> dict[str, Any]:
        # The kernels' addresses mean nothing in another process.
        return {name: value for name, value in vars(self).items() if name != "symbols"}

    def _opcode(self, node: Any) -> int:
        if not isinstance(node, gp.Primitive):
            return CONSTANT
        if node.name not in self.context:
            raise ValueError(f"primitive {node.name!r} has no function; ADFs are not supported")
        return opcode_of(self.context[node.name], node.arity)

    def drawn_primitives(self) -> set[str]:
        """The names of the built-in primitives that random growth draws."""
        opcodes = self.opcodes[[*itertools.chain(*self._choices[1])]].tolist()
        return {NAMES[opcode] for opcode in opcodes if opcode != CUSTOM}

    def value_of(self, node: gp.Terminal) -> Any:
        """The value of a terminal that is not an argument."""
        return self.context[node.value] if node.conv_fct is str else node.value

    @cached_property
    def _fixed_values(self) -> Floats | None:
        values = np.zeros(self.literal + 1)
        for code in np.flatnonzero(self.opcodes[: len(self.nodes)] == CONSTANT).tolist():
            if self.tunable[code]:
                if not self.domains[code].numeric:
                    return None
            elif isinstance(value := self.value_of(self.nodes[code]), Real):
                values[code] = value
            else:
                return None
        return values

    @property
    def one_type(self) -> bool:
        """Whether any subtree may stand for any other."""
        return set(self.types) <= {object, float}

    def _types_fit_floats(self) -> bool:
        """Whether every value is a float, or a boolean that is sure to be 0 or 1."""
        outer = [self.types[0], *(node.ret for node in self.nodes[: len(self.arguments)])]
        numbers = (own is object or issubclass(own, (float, *_BOOLEANS)) for own in self.types)
        if not all(numbers) or any(own in _BOOLEANS for own in outer):
            return False

        def is_boolean(code: int, node: Any) -> bool:
            if isinstance(node, gp.Primitive):
                return custom.gives_booleans(self.context[node.name], _kinds(node))
            values = self.domains[code].members if self.tunable[code] else [self.value_of(node)]
            return values is not None and set(values) <= {0, 1}

        return all(is_boolean(*own) for own in enumerate(self.nodes) if own[1].ret in _BOOLEANS)

    def constant(self, code: int, value: float) -> Any:
        """A packed constant as its primitives take it."""
        return bool(value) if code != self.literal and self.nodes[code].ret in _BOOLEANS else value

    @cached_property
    def symbols(self) -> Symbols | None:
        """The machine's tables, or None if this set has to run through NumPy."""
        if self._fixed_values is None or not (self.one_type or self._types_fit_floats()):
            return None
        kernels = np.zeros_like(self.opcodes)
        for code in np.flatnonzero(self.opcodes == CUSTOM):
            node = self.nodes[code]
            built = custom.kernel(self.context[node.name], _kinds(node))
            if built is None:
                return None
            kernels[code] = built.address
        return Symbols(self.opcodes, self.arities, kernels, self.fitted)

    @cached_property
    def grammar(self) -> Grammar:
        """The tables for growing and changing trees."""
        size, number = self.literal + 1, self.types.index
        returns = np.zeros(size, np.int64)
        accepts = np.zeros((size, self.arities.max()), np.int64)
        limits, ranges = np.zeros((size, 2)), np.tile([-np.inf, np.inf], (size, 1))
        if self.symbols is not None:
            limits[:] = np.asarray(self._fixed_values)[:, None]
        for code, node in enumerate(self.nodes):
            returns[code] = number(node.ret)
            accepts[code, : self.arities[code]] = [number(t) for t in getattr(node, "args", ())]
            if self.tunable[code]:
                compiled = is_ours(node) and self.symbols is not None
                limits[code] = node.func.args if compiled else np.nan
                ranges[code] = self.domains[code].low, self.domains[code].high
        counts = np.array([[len(pool) for pool in kind] for kind in self._choices]).T.copy()
        if not counts[:, 0].any():
            raise ValueError("the primitive set has no terminals")
        choices = np.zeros((len(self.types), 2, counts.max()), np.int64)
        for kind, pools in enumerate(self._choices):
            for type_, pool in enumerate(pools):
                choices[type_, kind, : len(pool)] = pool
        adds = [c for c in self._choices[1][0] if self.opcodes[c] == ADD and not accepts[c].any()]
        return Grammar(
            self.arities, returns, accepts, choices, counts, limits, ranges, self.tunable,
            self._leaf_share, adds[0] if adds else -1,
        )  # fmt: skip

    def index(self, trees: Sequence[Any]) -> tuple[Forest, list[Any]]:
        """Trees as a forest whose values are positions in the returned list of their nodes."""
        nodes = list(itertools.chain.from_iterable(trees))
        find, literal = self.codes.get, self.literal
        codes = np.array([find(node.name, literal) for node in nodes], np.int64)
        if len(self.codes) < len(self.nodes):
            for at, node in enumerate(nodes):
                codes[at] = self._signatures.get(_signature(node), codes[at])
        edges = np.array([0, *itertools.accumulate(map(len, trees))])
        forest = Forest(codes, np.arange(len(nodes), dtype=float), edges[:-1], edges[1:])
        if not all_complete(self.arities, codes, forest.starts, forest.stops):
            raise ValueError("a tree is incomplete, or uses a primitive from another set")
        return forest, nodes

    def pack(self, trees: Sequence[Any]) -> Forest:
        """Trees as a forest that the machine can run."""
        forest, nodes = self.index(trees)
        values = np.asarray(self._fixed_values)[forest.codes]
        free = np.flatnonzero(self.tunable[forest.codes])
        try:
            values[free] = [nodes[at].value for at in free.tolist()]
        except ValueError:
            raise ValueError("a tree uses a terminal from another primitive set") from None
        return forest._replace(values=values)

    @cached_property
    def _has_generators(self) -> bool:
        return self.symbols is not None and bool(np.isnan(self.grammar.limits).any())

    def draw_constants(self, forest: Forest, trees: Ints, seeds: Bits) -> None:
        """Draw the new constants of a compiled set's `trees` from the user's generators.

        Each tree has its seed, so its constants do not depend on the rest of the batch.
        """
        if not self._has_generators:
            return
        codes, values = forest.codes, forest.values
        new = np.flatnonzero(np.isnan(values))
        new = new[(self.tunable[codes[new]] == 1) & (codes[new] != self.literal)]
        if not len(new):
            return
        seed_of = dict(zip(trees.tolist(), seeds.tolist(), strict=True))
        with restoring():
            for at, tree in zip(new, forest.stops.searchsorted(new, "right").tolist(), strict=True):
                if tree in seed_of:
                    random.seed(seed_of.pop(tree))
                values[at] = self.nodes[codes[at]]().value

    def unpack(self, forest: Forest, nodes: Sequence[Any] | None = None) -> list[list[Any]]:
        """Lists of DEAP nodes; pass the `nodes` that `index` gave, if the forest came from it."""
        codes, values, starts, stops = forest.compact()
        flat = self._objects[codes].tolist()
        free = np.flatnonzero(self.tunable[codes])
        discrete = {self.nodes[code]: own for code, own in self.domains.items() if own.members}
        for at, value in zip(free.tolist(), values[free].tolist(), strict=True):
            if value != value and flat[at] is not None:
                flat[at] = flat[at]()
            elif nodes is not None:
                flat[at] = nodes[int(value)]
            elif flat[at] is None:
                flat[at] = gp.Terminal(value, False, self.types[0])
            elif flat[at] in discrete:
                flat[at] = constant_node(flat[at], discrete[flat[at]].restore(value))
            else:
                flat[at] = constant_node(flat[at], value)
        return [
            flat[start:stop] for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)
        ]

    def argument_names(self, forest: Forest) -> list[frozenset[str]]:
        """The arguments that each tree reads."""
        used = used_symbols(forest.codes, forest.starts, forest.stops, max(1, len(self.arguments)))
        keys = used.view(f"V{used.shape[1]}").ravel().tolist()
        if len(self._names) > 100_000:
            self._names = {}  # not cleared, because another thread may be reading it
        names = self._names
        for key in set(keys).difference(names):
            bits = np.unpackbits(np.frombuffer(key, np.uint8), bitorder="little")
            names[key] = frozenset(itertools.compress(self.arguments, bits))
        return [names[key] for key in keys]
