"""Errors and fitness of formulas on one table."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np
from deap import gp

from .._core import checks
from .._core.arrays import Bits, Floats, Ints
from .._core.pickling import Shipped
from ..models.case_errors import EVERY_CASE, CaseErrors, case_error_function
from ..models.fitness import objectives
from ..series.cases import CaseTable
from ..series.memory import warm_up
from ..series.metrics import Metric, error_function
from ..series.rows import Rows
from .engine import descent, machine, terms
from .engine.forest import Forest
from .engine.kept_outputs import KeptOutputs
from .engine.language import language_of
from .expression import CALLS, Call, Tokens, evaluate
from .functions import as_function
from .model import FormulaModel
from .primitives import CUSTOM, NAMES
from .sets import bind_arguments

# Metrics that are a function of one sum, which the machine adds up as it goes.
_POWERS = {"nmse": 2, "mse": 2, "rmse": 2, "mae": 1, "mase": 1}
WEIGHING_ROWS = 20_000
_BATCH_CELLS = 8_000_000
_BATCH_NODES = 100_000
_BATCH_TERMS = 3_000


class FormulaScorer(Shipped):
    """Scores trees of a primitive set on a table.

    The penalised error is `error * (1 + relative_penalty * size) + penalty * size`.

    :param table: The cases to score on.
    :param pset: The primitive set. It may grow later.
    :param metric: The name of an error in `metrics`, or a function of (actual, predicted).
    :param scaling: "linear" gives a tree's output a weight and an intercept (Keijzer's linear
        scaling). "terms" gives each term that it adds or subtracts a weight. Both minimise the
        metric.
    :param penalty: What each node adds to the error.
    :param relative_penalty: The share of the error that each node adds.
    :param ridge: How much the weights are shrunk, measured on standardised terms.
    """

    def __init__(
        self,
        table: CaseTable,
        pset: gp.PrimitiveSetTyped,
        metric: Metric = "nmse",
        scaling: str | None = None,
        penalty: float = 0.0,
        relative_penalty: float = 0.0,
        ridge: float = 0.0,
    ) -> None:
        self.arguments = (table, pset, metric, scaling, penalty, relative_penalty, ridge)
        checks.one_of("scaling", scaling, (None, "linear", "terms"))
        self.pset, self.metric, self.scaling = pset, metric, scaling
        self.penalty = checks.number("penalty", penalty)
        self.relative_penalty = checks.number("relative_penalty", relative_penalty)
        self.ridge = checks.number("ridge", ridge)
        self.power = _POWERS.get(metric, 0) if isinstance(metric, str) else 0
        self.table = table
        self._bind()

    def _bind(self) -> None:
        self._language = language_of(self.pset)
        self.features = bind_arguments(self.pset, self.table)
        self._blind_to_errors = warm_up(self.features) > 0
        self.table = self.table.with_features(self.features)
        self.target = np.array(self.table.target, float)
        spread = float(np.ptp(self.target)) if len(self.target) else 0.0
        if self.power == 2 and spread and not 1e-90 < spread < 1e140:
            raise ValueError(f"y spans {spread:g}, which cannot be squared safely: rescale it")
        self.error_of: Callable[[Floats], float] = error_function(self.metric, self.table)
        self._kept: KeptOutputs | None = None
        for stale in (
            "X",
            "_weighing_rows",
            "symbol_tokens",
            "_unit",
            "_case_errors_of",
            "_stratum_rows",
            "stratum_sizes",
            "_payload",
        ):
            self.__dict__.pop(stale, None)

    def __reduce__(self) -> tuple[Any, ...]:
        self.language  # noqa: B018 (a set that has grown is shipped again)
        return super().__reduce__()

    @property
    def language(self) -> Any:
        """The set's language, followed as primitives and terminals are added."""
        if language_of(self.pset) is not self._language:
            self._bind()
        return self._language

    @property
    def rows(self) -> int:
        """The number of rows scored: those in which every argument of the set is known."""
        self.language  # noqa: B018 (a new argument may have cost rows)
        return len(self.target)

    @property
    def least_squares(self) -> bool:
        """Whether least squares fits the weights. "direction" has no slope to follow instead."""
        return self.power == 2 or self.metric == "direction"

    @cached_property
    def X(self) -> Floats:
        """One line for each argument of the set."""
        return self.table.matrix(self.features)

    @cached_property
    def _unit(self) -> float:
        # The metric's normaliser: its value for errors of any one size, over that size's loss.
        target = self.target
        miss = float(np.ptp(target)) or 1.0
        return self.error_of(target + miss) / miss ** (1 if self.metric == "rmse" else self.power)

    def _from_losses(self, losses: Floats, rows: Any) -> Floats:
        means = np.sqrt(losses / rows) if self.metric == "rmse" else losses / rows
        return np.fmin(means * self._unit, np.inf)  # NaN becomes inf

    def _batches(self, loads: Ints, most: int) -> Iterator[slice]:
        groups = loads.cumsum() // max(1, most)
        cuts = [0, *(np.flatnonzero(np.diff(groups)) + 1 if groups[-1] else ()), len(loads)]
        return map(slice, cuts, cuts[1:])

    def split(self, forest: Forest) -> tuple[Forest, Ints]:
        """The parts of each tree that get a weight, and where each tree's parts begin."""
        language = self.language
        return terms.split_terms(
            language.opcodes, language.arities, forest, self.scaling != "terms"
        )

    def _outputs(self, forest: Forest, nodes: Sequence[Any] | None) -> tuple[Floats, Ints]:
        if nodes is None:
            return machine.outputs(self.language.symbols, forest, self.X)
        lines = [evaluate(tokens, self.table) for tokens in self.tokens(forest, nodes)]
        return np.array(lines), np.arange(len(lines))

    def weighing_outputs(
        self, forest: Forest, nodes: Sequence[Any] | None
    ) -> tuple[Floats, Ints, Floats]:
        """On the rows that weights are fitted to: lines of outputs, each tree's, and the target."""
        if nodes is not None:
            return *self._outputs(forest, nodes), self.target
        X, target = self._weighing_rows
        return *machine.outputs(self.language.symbols, forest, X), target

    def weighing_batches(self, lines: Ints, nodes: Sequence[Any] | None = None) -> Iterator[slice]:
        """Runs of trees whose `weighing_outputs` fit in memory, if each needs so many lines."""
        target = self._weighing_rows[1] if nodes is None else self.target
        return self._batches(lines, _BATCH_CELLS // len(target))

    @property
    def loss(self) -> int | Callable[[Floats], float]:
        """The metric as `descent.fit_terms` takes it."""
        named = isinstance(self.metric, str) and self.metric in descent.LOSSES
        return descent.LOSSES[str(self.metric)] if named else self.error_of

    def fit_terms(
        self, forest: Forest, nodes: Sequence[Any] | None = None
    ) -> tuple[Forest, Ints, terms.TermFit]:
        """`split`, and the weights of the parts that minimise the metric."""
        parts, edges = self.split(forest)
        outputs, lines, target = self.weighing_outputs(parts, nodes)
        if self.least_squares:
            fit = terms.fit_terms(outputs, lines, edges, target, self.ridge, self.power)
        else:
            ridges = np.full(len(forest.starts), float(self.ridge))
            fit = descent.fit_terms(self.loss, outputs, lines, edges, target, ridges)
        return parts, edges, fit

    @cached_property
    def _weighing_rows(self) -> tuple[Floats, Floats]:
        """The inputs and target that weights are fitted to: a fixed sample, if the table is long.

        Terms that outgrow the cache are many times slower to fit, for no visible gain. But a
        sample says little about a maximum, and a user's metric may rely on seeing every row.
        """
        rows = len(self.target)
        if rows <= WEIGHING_ROWS or callable(self.metric) or self.metric == "worst_ape":
            return self.X, self.target
        sample = np.sort(np.random.default_rng(0).choice(rows, WEIGHING_ROWS, replace=False))
        return np.ascontiguousarray(self.X[:, sample]), self.target[sample]

    def with_weights(self, forest: Forest) -> Forest:
        """Packed trees as they are scored, with any weights written in."""
        if self.scaling is None:
            return forest
        counts, spelled = np.diff(self.split(forest)[1]), []
        for batch in self.weighing_batches(counts):
            parts, edges, fit = self.fit_terms(forest.take(batch))
            spelled.append(terms.spell_out(parts, edges, *fit[:2], self.language.literal)[0])
        return reduce(Forest.join, spelled)

    def _losses(self, forest: Forest) -> Floats:
        kept = self._kept if len(forest.starts) * len(self.target) <= _BATCH_CELLS else None
        losses, outputs, lines = machine.losses(
            self.language.symbols, forest, self.X, self.target, self.power, store=kept is not None
        )
        if kept is not None:
            kept.keep(forest, outputs, lines)
        return losses

    def errors(self, forest: Forest, nodes: Sequence[Any] | None = None) -> Floats:
        """Each tree's raw error. A forest from `Language.index` comes with its `nodes`."""
        self.language  # noqa: B018 (a new argument may have cost rows)
        target = self.target
        errors, scaled = np.empty(len(forest.starts)), self.scaling is not None
        if scaled and nodes is None and len(target) > len(self._weighing_rows[1]):
            forest, scaled = self.with_weights(forest), False
        if self.power and nodes is None and not scaled:
            for batch in self._batches(forest.sizes, _BATCH_NODES):
                errors[batch] = self._losses(forest.take(batch))
            return self._from_losses(errors, len(target))
        parts = np.diff(self.split(forest)[1]) if scaled else np.ones(len(errors), np.int64)
        for batch in self._batches(parts, min(_BATCH_TERMS, _BATCH_CELLS // len(target))):
            if not scaled:
                outputs, lines = self._outputs(forest.take(batch), nodes)
                errors[batch] = self._errors_of(outputs)[lines]
                continue
            fit = self.fit_terms(forest.take(batch), nodes)[2]
            if self.power:
                errors[batch] = self._from_losses(fit.losses, len(target))
            else:
                errors[batch] = self._errors_of(fit.predictions)
        return errors

    @property
    def scored_rows(self) -> Rows:
        """The cases that an error is measured on."""
        self.language  # noqa: B018 (a new argument may have cost rows)
        return self.table

    @cached_property
    def _case_errors_of(self) -> CaseErrors:
        return case_error_function(self.metric, self.scored_rows)

    def forecasts(
        self, forest: Forest, nodes: Sequence[Any] | None, cases: Ints | slice
    ) -> tuple[Floats, Ints]:
        """Lines of forecasts for some of the `scored_rows`, and the line of each tree."""
        language = self.language
        if nodes is not None:
            models = map(self.model, language.unpack(forest, nodes))
            lines = [self._model_forecasts(model)[cases] for model in models]
            return np.array(lines), np.arange(len(lines))
        return self._packed_forecasts(self.with_weights(forest), cases)

    def _packed_forecasts(self, forest: Forest, cases: Ints | slice) -> tuple[Floats, Ints]:
        symbols = self.language.symbols
        if cases is not EVERY_CASE or self.scaling is not None:
            return machine.outputs(symbols, forest, np.ascontiguousarray(self.X[:, cases]))
        # Selection asks for these in each generation, so from now on scoring keeps them.
        kept = self._kept = self._kept or KeptOutputs(symbols, self.X)
        return kept.outputs(forest)

    def _model_forecasts(self, model: FormulaModel) -> Floats:
        return model.predict(self.scored_rows)

    def _errors_of(self, forecasts: Floats) -> Floats:
        return np.array([*map(self.error_of, forecasts)])

    def model_errors(self, models: Iterable[FormulaModel]) -> Floats:
        """The raw errors of formulas that are already fitted, through NumPy."""
        return np.concatenate([self._errors_of(self._model_forecasts(m)[None]) for m in models])

    def case_errors(
        self, forest: Forest, nodes: Sequence[Any] | None, cases: Ints | slice
    ) -> tuple[Floats, Ints]:
        """The error of each of the `forecasts`, and the line of each tree."""
        forecasts, lines = self.forecasts(forest, nodes, cases)
        return self._case_errors_of(forecasts, cases), lines

    @cached_property
    def _stratum_rows(self) -> list[Ints]:
        rows = len(self.table)
        strata = np.arange(rows) // machine.stratum_length(rows) % machine.STRATA
        return [np.flatnonzero(strata == stratum) for stratum in range(strata.max() + 1)]

    @cached_property
    def stratum_sizes(self) -> Ints:
        """How many rows each stratum has. Runs of rows are dealt to up to 64 strata in turn."""
        return np.array([len(rows) for rows in self._stratum_rows])

    def errors_on(self, cases: Bits, forest: Forest, nodes: Sequence[Any] | None = None) -> Floats:
        """Each tree's error on the strata whose bits are set in its element of `cases`."""
        strata = np.arange(len(self.stratum_sizes), dtype=np.uint64)
        held = (cases[:, None] >> strata & np.uint64(1)).astype(bool)
        if len(cases) != len(forest.starts) or not held.any(axis=1).all():
            raise ValueError(f"each tree's cases must hold one of the {len(strata)} strata")
        if self.power and nodes is None and self.scaling is None:
            losses = machine.stratum_losses(
                self.language.symbols, forest, self.X, self.target, self.power, cases
            )
            totals = np.where(held, losses[:, : len(strata)], 0).sum(axis=1)
            return self._from_losses(totals, held @ self.stratum_sizes)
        errors = np.empty(len(cases))
        for tree, own in enumerate(held):
            rows = np.concatenate([*itertools.compress(self._stratum_rows, own)])
            alone = forest.take([tree])
            errors[tree] = self._on_rows(rows, alone).errors(alone, nodes)[0]
        return errors

    def _on_rows(self, rows: Ints, tree: Forest) -> "FormulaScorer":
        """A scorer of one tree on some rows, whose errors are normalised as the whole table's."""
        part = object.__new__(type(self))
        vars(part).update(vars(self), target=self.target[rows], _kept=None)
        vars(part).pop("_weighing_rows", None)
        if self.language.symbols is None or not self.power:
            part.table = self.table.take(rows)
        if self.power:
            part._unit = self._unit
        else:
            part.error_of = error_function(self.metric, part.table)
        part.X = np.empty((len(self.features), len(rows)))
        for code in set(tree.codes[tree.starts[0] : tree.stops[0]].tolist()):
            if code < len(self.features):
                self.X[code].take(rows, out=part.X[code], mode="clip")
        return part

    def fitness(self, errors: Floats, sizes: Ints, weights: Sequence[float]) -> Floats:
        """Fitness values for a fitness class with these `weights`."""
        if self._blind_to_errors:
            raise ValueError("add a PastError to the set or the table before making the toolbox")
        capped = np.where(errors < 1e300, errors, np.inf)
        penalised = capped * (1 + np.copysign(self.relative_penalty * sizes, capped))
        penalised += self.penalty * sizes
        return objectives(penalised, errors, sizes, weights)

    def forest_of(self, trees: Sequence[Any]) -> tuple[Forest, list[Any] | None]:
        """Trees packed for the machine, or indexed for NumPy and returned with their nodes."""
        language = self.language
        return language.index(trees) if language.symbols is None else (language.pack(trees), None)

    @cached_property
    def symbol_tokens(self) -> list[Any]:
        """The token of each code; None for a constant that takes its value from the tree."""
        language = self.language
        tokens: list[Any] = list(self.features)
        for code, node in enumerate(language.nodes[len(tokens) :], len(tokens)):
            if language.opcodes[code] == CUSTOM:
                tokens.append(Call(node.name, node.arity, language.context[node.name]))
            elif isinstance(node, gp.Primitive):
                tokens.append(CALLS[NAMES[language.opcodes[code]]])
            else:
                tokens.append(None if language.tunable[code] else language.value_of(node))
        return [*tokens, CALLS["add"], CALLS["mul"], None]

    def tokens(self, forest: Forest, nodes: Sequence[Any] | None = None) -> Iterator[Tokens]:
        """Each tree as a formula that needs no primitive set."""
        language, known = self.language, self.symbol_tokens
        for start, stop in zip(forest.starts, forest.stops, strict=True):
            codes, values = forest.codes[start:stop].tolist(), forest.values[start:stop].tolist()
            yield tuple(
                (language.constant(code, value) if nodes is None else nodes[int(value)].value)
                if language.tunable[code]
                else known[code]
                for code, value in zip(codes, values, strict=True)
            )

    def model(self, individual: Any) -> FormulaModel:
        """The model that an individual's fitness describes, with any weights written in.

        :param individual: A tree of the primitive set.
        :returns: A `FormulaModel`, which needs neither the set nor this scorer.
        """
        forest, nodes = self.forest_of([individual])
        horizon = int(self.table.steps.min())
        if self.scaling is None:
            return FormulaModel(next(self.tokens(forest, nodes)), horizon)
        parts, _, fit = self.fit_terms(forest, nodes)
        tokens: Tokens = ()
        for weight, part in zip(fit.weights.tolist(), self.tokens(parts, nodes), strict=True):
            tokens += (CALLS["add"], CALLS["mul"], weight, *part) if weight else ()
        full = FormulaModel((*tokens, float(fit.intercepts[0])), horizon)
        short = full.simplified()
        # A tree may live on rounding error, as 1 % (a + b - a - b) does, which algebra removes.
        tolerance = 1e-9 * np.ptp(self.target)
        same = np.allclose(short.predict(self.table), full.predict(self.table), 1e-12, tolerance)
        return short if same else full

    def compile(self, expr: Any) -> Callable[..., Any]:
        """The function that an individual's fitness describes, with any weights written in.

        :param expr: The individual, under the name that `gp.compile` gives it.
        :returns: A function of the primitive set's arguments, each a number or an array.
        """
        forest, nodes = self.forest_of([expr])
        formula = self.with_weights(forest) if nodes is None else self.model(expr).tokens
        return as_function(formula, self.language, self.features)
