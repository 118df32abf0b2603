"""Free runs of packed formulas from some origins of a table: their outputs and derivatives."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from .._core.arrays import Bools, Floats, Ints
from .._core.thinning import scattered
from ..models.bounded import clipped
from ..series.features import Feature
from ..series.memory import warm_up
from ..series.rows import History, Rows, steps_ahead
from .engine import simulator, tangents
from .engine.forest import Forest
from .engine.language import Symbols
from .expression import Term
from .recursion import Line, Recursion, Tap, feed_back

MAX_CELLS = 20_000_000
_USUAL_CELLS, _FEWEST_RUNS = 20_000, 16
_STRETCH = 100  # one-step forecasts are made along stretches, which share one warm-up
_NO_GRAMS = np.empty((0, 0, 0))
# Features that Python computes read the simulated values from one shared history.
_INTERPRETING = threading.RLock()


def _spread(origins: Ints, count: int) -> Ints:
    """So many origins, evenly spread."""
    if count >= len(origins):
        return origins
    return origins[np.unique((scattered(count) * len(origins)).astype(np.int64))]


def _stretches(table: Rows) -> Ints:
    """The first origins of stretches that cover a table without overlap."""
    tiles = table.firsts + (table.origins - table.firsts) // _STRETCH * _STRETCH
    return np.unique(tiles)


def _unbroken(windows: History, origins: Ints, features: Sequence[Feature]) -> Bools:
    """At which steps of each run no input has yet needed a missing value or driver."""
    values = windows.values.copy()
    values[origins + 1] = values[origins[0]]  # any number stands in for the forecasts
    inputs = Rows(replace(windows, values=values), origins.ravel()).matrix(features)
    return np.logical_and.accumulate(np.isfinite(inputs).all(axis=0).reshape(origins.shape))


class Runs:
    """Runs of `steps` steps from some origins of a table. `cases` are the steps that are scored.

    A step is scored if the table has its case, and every input of the run is known up to it.
    """

    def __init__(
        self,
        table: Rows,
        features: Sequence[Feature],
        steps: int,
        count: int | None,
        known_ahead: Collection[str],
        bounds: tuple[float, float],
    ) -> None:
        history, free = table.history, steps > 1
        self.steps = min(steps if free else _STRETCH, int((history.stops - history.starts).max()))
        usual = max(_FEWEST_RUNS, min(len(table), _USUAL_CELLS) // self.steps)
        if free:
            self.origins = _spread(np.unique(table.origins), count or usual)
        else:
            self.origins = _spread(_stretches(table), count or _USUAL_CELLS // _STRETCH)
        start, self.warm = Rows(history, self.origins), warm_up(features)
        reach = min(max(own.reach for own in features), start.longest_past + self.steps) + self.warm
        if len(start) * (reach + self.steps) > MAX_CELLS:
            raise ValueError(
                f"{len(start):,} runs x {reach + self.steps:,} values is over the limit of "
                f"{MAX_CELLS:,} cells; give fewer runs or steps"
            )
        windows = start.windows(reach, self.steps, known_ahead if free else history.drivers)
        if not free:
            offsets = np.arange(1 - reach, self.steps + 1)[:, None]
            windows.values[:] = start.read(history.values, offsets).T.ravel()
        self._recursion = recursion = Recursion(windows, self.warm + self.steps)
        forecast, self._taps = recursion.series.forecaster(features)
        tree, forecast.formula = forecast, (0.0,)
        if np.isfinite(bounds).any():
            tree = Line(formula=(0.0,))
            recursion.before.insert(-1, tree)
            forecast.formula = clipped(Term((Tap(tree),)), *bounds).tokens
        if free:
            feed_back(recursion, Term((Tap(forecast),)), self.warm)
        self._frame = frame = recursion.assemble(self._taps)
        self._slot, self._scored = frame.trees[tree], frame.trees[forecast]
        fed = np.vstack([frame.program.nodes, frame.taps])
        self._depth = 1 + int(fed[fed[:, simulator.SOURCE] >= 0, simulator.LAG].max(initial=0))
        self._depth = min(self._depth, recursion.steps)

        cases = steps_ahead(history, self.origins, self.steps)
        scored = np.isin(cases.origins + cases.steps - 1, table.origins) & np.isfinite(cases.target)
        scored = scored.reshape(len(start), self.steps)
        if free:
            scored &= _unbroken(windows, recursion.origins[self.warm :], features).T
        self.scored = scored
        self.cases = cases.take(scored.ravel())
        self._target = np.full((recursion.steps, len(start)), np.nan)
        self._target[self.warm :][scored.T.nonzero()] = cases.target.reshape(scored.shape).T[
            scored.T
        ]
        run, step = scored.nonzero()
        self._cells = (step + self.warm) * len(start) + run

    @property
    def size(self) -> int:
        """The number of values that one tree's runs compute."""
        return self._target.size

    def outputs(self, symbols: Symbols, forest: Forest) -> Floats:
        """Each tree's forecasts of the `cases`."""
        return self._sweep(symbols, forest, np.zeros(len(forest.codes), bool), _NO_GRAMS)

    def grams(self, symbols: Symbols, forest: Forest, free: Bools) -> tuple[Floats, Ints, Floats]:
        """Each tree's lower Gram matrix of [derivatives by its `free` nodes, residual], padded.

        The numbers of those nodes, and the `outputs`, come with them.
        """
        before = np.append(0, free.cumsum())
        counts = before[forest.stops] - before[forest.starts]
        width = (int(counts.max()) + 4) // 4 * 4
        grams = np.zeros((len(counts), width, width))
        return grams, counts, self._sweep(symbols, forest, free, grams)

    def _sweep(self, symbols: Symbols, forest: Forest, free: Bools, grams: Floats) -> Floats:
        frame, recursion, codes = self._frame, self._recursion, forest.codes
        kinds = np.zeros((len(symbols.opcodes), simulator.FIELDS), np.int64)
        kinds[:, : simulator.FITTED] = np.transpose(symbols[: simulator.FITTED])
        kinds[:, simulator.SOURCE] = -1
        kinds[: len(frame.taps)] = frame.taps
        kinds = np.vstack([kinds, frame.program.nodes])
        nodes = kinds.take(np.append(codes, np.arange(len(symbols.opcodes), len(kinds))), axis=0)
        nodes[: len(codes), simulator.FITTED] = free
        program = simulator.Program(
            nodes, np.append(forest.values, frame.program.values),
            frame.program.starts + len(codes), frame.program.stops + len(codes), frame.program.rows,
        )  # fmt: skip
        memory, outputs = frame.memory.copy(), np.empty((len(forest.starts), self.size))
        slopes = np.empty((len(program.rows) * self._depth * grams.shape[1], recursion.runs))

        def sweep(trees: slice, first: int, last: int) -> None:
            tangents.sweep(
                program, self._slot, self._scored, forest.starts[trees], forest.stops[trees],
                memory, first, last, self._target, outputs[trees], slopes, self._depth,
                grams[trees],
            )  # fmt: skip

        if not recursion.interpreted:
            sweep(slice(None), 0, recursion.steps)
        for tree in range(len(outputs)) if recursion.interpreted else ():
            own = codes[forest.starts[tree] : forest.stops[tree]]
            read = {self._taps[code].line for code in own[own < len(self._taps)]}
            span = 1 if read & {line for line, *_ in recursion.interpreted} else recursion.steps
            with _INTERPRETING:
                for step in range(0, recursion.steps, span):
                    recursion.interpret(frame.rows, memory, step, read)
                    sweep(slice(tree, tree + 1), step, step + span)
        return outputs.take(self._cells, axis=1)
