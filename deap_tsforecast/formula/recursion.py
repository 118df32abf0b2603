"""A model as a set of recurrences, which the compiled simulator runs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Floats, Ints
from ..models.average import ModelAverage
from ..models.bounded import Bounded
from ..models.model import Model
from ..models.transform import Transformed
from ..series.features import Difference, Feature, Lag, Rolling, SeasonalLag, Smoothed
from ..series.memory import PastError, warm_up
from ..series.rows import History, Rows
from .engine import custom, simulator
from .expression import CALLS, Call, Term, Tokens
from .primitives import BUILT_IN, CONSTANT, CUSTOM, INPUT, opcode_of

# Up to so many steps, NumPy takes milliseconds, and a first run is spared seconds of compiling.
SHORT_RUN = 64
_LONGEST_SPELLED = 100  # a longer `Rolling` is quicker to compute than to spell out
_BATCH_CELLS = 400_000


class Uncompilable(Exception):
    """A model, primitive or constant has no form that the simulator can run."""


@dataclass(eq=False)
class Line:
    """A quantity through time. `given` has a column for each run, and ends at the last step."""

    given: Floats | None = None
    formula: Tokens | None = None  # it overwrites what is given, from step 0 on


class Tap(NamedTuple):
    """A token that reads a line, `lag` steps before the current one."""

    line: Line
    lag: int = 0


def _call(name: str, *operands: Any) -> Term:
    parts = (own.tokens if isinstance(own, Term) else (float(own),) for own in operands)
    return Term(sum(parts, (CALLS[name],)))


def _if_finite(test: Term, then: Any, otherwise: Any) -> Term:
    return _call("threshold", _call("sub", test, test), -1, then, otherwise)


def _tap(line: Line, lag: int = 0) -> Term:
    return Term((Tap(line, lag),))


class Recursion:
    """The recurrences of free runs from some origins.

    Each step works out the lines `before` the series' next value, that value, and the lines `after`
    it, which follow the series. The first `warm` steps lie before the origins.

    :param windows: From `Rows.windows`.
    :param steps: How many steps are run, the `warm` ones included.
    """

    def __init__(self, windows: History, steps: int) -> None:
        self.steps, self.runs = steps, len(windows.starts)
        self.before: list[Line] = []
        self.after: list[Line] = []
        self.interpreted: list[tuple[Line, Series, Feature]] = []
        # The position of the latest value at each step of each run.
        self.origins = windows.stops + np.arange(-1 - steps, -1)[:, None]
        self.series = Series(self, windows)

    def stored(self, term: Term) -> Term:
        """A term that is worked out once a step, however often it is read."""
        if len(term.tokens) == 1 and isinstance(term.tokens[0], Tap):
            return term
        self.before.append(Line(formula=term.tokens))
        return _tap(self.before[-1])

    def assemble(self, taps: Sequence[Tap] = ()) -> "Assembly":
        """Lay out the lines that the recurrences and any other `taps` read."""
        written = [own for own in (*self.before, self.series.line, *self.after) if own.formula]
        tokens = [token for line in written for token in line.formula or ()]
        pasts = dict.fromkeys([self.series.line, *written], 0)
        for token in (*tokens, *taps):
            if isinstance(token, Tap):
                pasts[token.line] = max(pasts.get(token.line, 0), token.lag)
        stops = np.cumsum([past + self.steps for past in pasts.values()])
        rows = dict(zip(pasts, (stops - self.steps).tolist(), strict=True))
        memory = np.full((stops[-1], self.runs), np.nan)
        for (line, past), stop in zip(pasts.items(), stops, strict=True):
            if line.given is not None:
                known = line.given[-(past + self.steps) :]
                memory[stop - len(known) : stop] = known
        trees = {line: tree for tree, line in enumerate(written)}

        def node(token: Any) -> tuple[int, ...]:
            if isinstance(token, Tap):
                source = trees.get(token.line, -1)
                return INPUT, 0, 0, 0, rows[token.line] - token.lag, source, token.lag
            return *_operation(token), 0, 0, -1, 0

        nodes = np.array([*map(node, (*tokens, *taps))], np.int64)
        values = [0.0 if isinstance(own, Tap | Call) else own for own in tokens]
        edges = np.cumsum([0, *(len(line.formula or ()) for line in written)])
        program = simulator.Program(
            nodes[: len(tokens)], np.array(values, float), edges[:-1].copy(), edges[1:].copy(),
            np.array([rows[line] for line in written]),
        )  # fmt: skip
        return Assembly(program, memory, rows, trees, nodes[len(tokens) :])

    def interpret(self, rows: dict[Line, int], memory: Floats, step: int, only: Any = None) -> None:
        """Compute in Python a step's features that have no recurrence, or `only` those lines."""
        for line, series, feature in self.interpreted:
            if line in rows and (only is None or line in only):
                history, origins = series.history, self.origins[step]
                if step:
                    history.values[origins] = memory[rows[series.line] + step - 1]
                memory[rows[line] + step] = feature.compute(Rows(history, origins))


class Assembly(NamedTuple):
    """A program with its memory, each line's row at step 0 and tree, and the extra taps' nodes."""

    program: simulator.Program
    memory: Floats
    rows: dict[Line, int]
    trees: dict[Line, int]
    taps: Ints


def _operation(token: Any) -> tuple[int, int, int]:
    """The opcode, arity and kernel of a call or a constant."""
    if not isinstance(token, Call):
        if not isinstance(token, int | float | np.number):
            raise Uncompilable
        return CONSTANT, 0, 0
    opcode = opcode_of(token.function or BUILT_IN[token.name][0], token.arity)
    if opcode != CUSTOM:
        return opcode, token.arity, 0
    if (kernel := custom.kernel(token.function, (float,) * token.arity)) is None:
        raise Uncompilable
    return CUSTOM, token.arity, kernel.address


class Series:
    """The simulated series, or one that follows it, such as its transform."""

    def __init__(self, recursion: Recursion, history: History) -> None:
        self.recursion, self.history = recursion, history
        self.line = Line(history.values.reshape(recursion.runs, -1).T)
        self._terms: dict[Any, Term] = {}

    def read(self, feature: Feature, ahead: int = 0) -> Term:
        """A feature at the current step. A lag or an exogenous one may be read a step `ahead`."""
        if (feature, ahead) not in self._terms:
            self._terms[feature, ahead] = self.recursion.stored(self._spelled(feature, ahead))
        return self._terms[feature, ahead]

    def _spelled(self, feature: Any, ahead: int) -> Term:
        recursion, kind, past = self.recursion, type(feature), partial(_tap, self.line)
        if feature.exogenous:
            values = feature.compute(Rows(self.history, recursion.origins.ravel() + ahead))
            return _tap(Line(np.reshape(values, recursion.origins.shape)))
        if kind in (Lag, SeasonalLag):
            return past(feature.reach - ahead)
        if kind is Difference:
            return past(feature.lag) - past(feature.reach)
        if kind is Rolling and feature.window <= _LONGEST_SPELLED:
            values = [past(lag) for lag in range(feature.window, 0, -1)]
            if feature.statistic in ("min", "max"):
                return reduce(partial(_call, feature.statistic), values)
            mean = recursion.stored(_call("div", sum(values), feature.window))
            if feature.statistic == "mean":
                return mean
            squares = sum((own - mean) * (own - mean) for own in values)
            return _call("sqrt", _call("div", squares, feature.window))
        if kind is Smoothed:
            levels = feature.compute(Rows(self.history, np.arange(len(self.history.values))))
            follower = self.follower(replace(self.history, values=levels))
            level = _tap(follower.line, 1)
            moved = level + feature.alpha * (past(0) - level)
            follower.line.formula = _if_finite(level, moved, past(0)).tokens
            return level
        recursion.interpreted.append((Line(), self, feature))
        return _tap(recursion.interpreted[-1][0])

    def follower(self, history: History, value: Term | None = None) -> "Series":
        """A series with this `history`, which takes this `value` once the step's own is known."""
        series = Series(self.recursion, history)
        series.line.formula = value.tokens if value else None
        self.recursion.after.append(series.line)
        return series

    def forecaster(self, inputs: Sequence[Feature]) -> tuple[Line, list[Tap]]:
        """An empty line for a formula's forecast, and the tap that gives it each of its inputs."""
        forecast, errors = Line(), Line(np.zeros((2 * warm_up(inputs) + self.recursion.steps, 1)))
        taps = [
            Tap(errors, own.lag) if isinstance(own, PastError) else self.read(own).tokens[0]
            for own in inputs
        ]
        self.recursion.before.append(forecast)
        if warm_up(inputs):
            miss = _tap(self.line) - _tap(forecast)
            errors.formula = _if_finite(miss + _tap(self.line, 1), miss, 0).tokens
            self.recursion.after.append(errors)
        return forecast, taps

    def formula(self, tokens: Tokens) -> Term:
        """A formula's forecast of this series."""
        inputs = [*dict.fromkeys(own for own in tokens if isinstance(own, Feature))]
        forecast, taps = self.forecaster(inputs)
        tap_of = dict(zip(inputs, taps, strict=True))
        forecast.formula = tuple(tap_of[own] if isinstance(own, Feature) else own for own in tokens)
        return _tap(forecast)

    def forecast(self, model: Any) -> Term:
        """A model's forecast of this series, by the arithmetic of its `predict`."""
        kind, read = type(model), self.read
        if kind is Transformed:
            transform = model.transform
            z = transform.forward(partial(read, ahead=1), Lag(1))
            inner = self.follower(transform.apply_to(self.history), z)
            return transform.backward(read, inner.forecast(model.model))
        if kind is Bounded and model.slopes is None:
            return model.within(self.forecast(model.model))
        if kind is Bounded:
            history = replace(self.history, values=model.within(self.history.values))
            inner = self.follower(history, model.within(_tap(self.line)))
            return inner.forecast(model.model) + model.beyond(read)
        if kind is ModelAverage and model.rule == "mean":
            members = [self.recursion.stored(self.forecast(own)) for own in model.models]
            weights = model.weights.tolist()
            # Members of weight zero stand in where all the others fail.
            rest = _mean(members, [1.0] * len(members), np.nan) if 0 in weights else np.nan
            return _mean(members, weights, rest)
        # A subclass may forecast in a way of its own.
        if "recur" not in vars(kind):
            raise Uncompilable
        return model.recur(self)


def _mean(members: Sequence[Term], weights: Sequence[float], otherwise: Any) -> Term:
    """The weighted mean of the members that are finite."""
    pairs = list(zip(members, weights, strict=True))
    total = sum(_if_finite(own, weight * own, 0) for own, weight in pairs)
    share = sum(_if_finite(own, weight, 0) for own, weight in pairs)
    return _call("threshold", share, 0, _call("div", total, share), otherwise)


def feed_back(recursion: Recursion, forecast: Term, warm: int) -> None:
    """Make a forecast the series' next value, once the `warm` steps are over."""
    line = recursion.series.line
    if warm:
        free = Line((np.arange(recursion.steps) >= warm)[:, None].astype(float))
        forecast = _call("threshold", _tap(free), 0, forecast, _tap(Line(line.given)))
    line.formula = forecast.tokens


def _runs(
    model: Model, start: Rows, steps: int, known_ahead: Collection[str], shocks: Floats | None
) -> Floats:
    warm = warm_up(model.inputs)
    reach = min(model.reach, start.longest_past + steps) + warm
    recursion = Recursion(start.windows(reach, steps, known_ahead), warm + steps)
    forecast = recursion.series.forecast(model)
    feed_back(recursion, forecast if shocks is None else forecast + _tap(Line(shocks.T)), warm)
    program, memory, rows, *_ = recursion.assemble()
    span = 1 if recursion.interpreted else recursion.steps
    for step in range(0, recursion.steps, span):
        recursion.interpret(rows, memory, step)
        simulator.advance(program, memory, step, step + span)
    return memory[rows[recursion.series.line] + warm :][:steps].T


def compiled_runs(
    model: Model,
    history: History,
    origins: Ints,
    steps: int,
    known_ahead: Collection[str] = (),
    shocks: Floats | None = None,
) -> Floats | None:
    """`simulation.free_runs` in compiled code; None for a short run or a model that has none."""
    if model.horizon > 1 or (steps <= SHORT_RUN and not warm_up(model.inputs)):
        return None
    paths = np.empty((len(origins), steps))
    size = max(1, min(128, _BATCH_CELLS // (steps + model.reach)))
    try:
        for at in range(0, len(origins), size):
            part = slice(at, at + size)
            own = None if shocks is None else shocks[part, :steps]
            paths[part] = _runs(model, Rows(history, origins[part]), steps, known_ahead, own)
    except Uncompilable:
        return None
    return paths
