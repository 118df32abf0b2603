"""Making a formula as short, and its numbers as round, as its error on a table allows."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from ..series.features import Feature
from ..series.rows import Rows
from .engine import custom
from .engine.constants import fit_constants
from .engine.forest import Forest
from .engine.language import Symbols
from .expression import CALLS, Call, Tokens, evaluate
from .model import FormulaModel
from .primitives import CONSTANT, CUSTOM, INPUT, NAMES
from .rewriting import rewritten

MOST_DIGITS = 12
TRUSTED_ROWS = 200
# An error under this share of the variance is rounding, and no reason for a term or a digit.
_EXACT = 1e-18
_SYMBOL_COST = 3.0  # the logarithm of the twenty or so symbols that a node may be
_DIGIT_COST = math.log(10)
_SUMS, _SCALED = (CALLS["add"], CALLS["sub"]), (CALLS["mul"], CALLS["divide"], CALLS["aq"])


def _stop(tokens: Tokens, start: int) -> int:
    """One past the last token of the part that begins at `start`."""
    wanted = 1
    while wanted:
        wanted += (tokens[start].arity if isinstance(tokens[start], Call) else 0) - 1
        start += 1
    return start


def _weights(tokens: Tokens) -> Iterator[int]:
    """The places of the numbers that multiply a whole term, or are one."""
    at = 0
    while at < len(tokens):
        if tokens[at] in _SUMS:
            at += 1
            continue
        first = next(own for own in range(at, len(tokens)) if tokens[own] not in _SCALED)
        if isinstance(tokens[first], float):
            yield first
        at = _stop(tokens, at)


def _free(tokens: Tokens) -> list[int]:
    """The places of the fitted numbers. A small whole one, as an exponent, is part of the form."""
    numbers = [(at, own) for at, own in enumerate(tokens) if isinstance(own, float)]
    return [at for at, own in numbers if own % 1 or abs(own) > 100]


def _fitted(tokens: Tokens, rows: Rows, free: Collection[int], steps: int) -> Tokens:
    """A formula with the numbers at `free` fitted by least squares. Each node is its own symbol."""
    features = list(dict.fromkeys(own for own in tokens if isinstance(own, Feature)))
    count = len(features)
    table = np.zeros((4, count + len(tokens)), np.int64)
    opcodes, arities, _, fitted = table
    opcodes[:count], opcodes[count:] = INPUT, CONSTANT
    codes, values = count + np.arange(len(tokens)), np.zeros(len(tokens))
    for at, token in enumerate(tokens):
        if isinstance(token, Feature):
            codes[at] = features.index(token)
        elif not isinstance(token, Call):
            values[at], fitted[count + at] = token, at in free
        elif token.function is None:
            opcodes[count + at], arities[count + at] = NAMES.index(token.name), token.arity
        elif built := custom.kernel(token.function, (float,) * token.arity):
            table[:3, count + at] = CUSTOM, token.arity, built.address
        else:
            return tokens
    # One number at least is left to the damped steps, or there would be none to take.
    linear = np.zeros(len(tokens), np.int64)
    linear[[at for at in _weights(tokens) if at in free][: len(free) - 1]] = 1
    X = np.array([rows.column(own) for own in features], float).reshape(count, len(rows))
    tree = Forest(codes, values, np.zeros(1, np.int64), np.array([len(tokens)]))
    target = np.array(rows.target, float)
    values = fit_constants(Symbols(*table), tree, X, target, steps, 0.0, linear)
    return tuple(float(values[at]) if at in free else own for at, own in enumerate(tokens))


def refitted(model: FormulaModel, rows: Rows) -> FormulaModel:
    """A formula in its usual form, with its numbers fitted to a table by least squares."""
    tokens = rewritten(model.tokens, rows)
    return replace(model, tokens=rewritten(_fitted(tokens, rows, _free(tokens), 30), rows))


def log_error(tokens: Tokens, rows: Rows) -> float:
    """The logarithm of the mean squared error, which is never less than rounding leaves."""
    with np.errstate(all="ignore"):
        error = np.mean(np.square(evaluate(tokens, rows) - rows.target))
    floor = _EXACT * rows.target.var() + 1e-30 * np.square(rows.target).mean() + 1e-300
    return math.log(error + floor) if math.isfinite(error) else math.inf


def _length(tokens: Tokens, rows: Rows, trusted_rows: int) -> float:
    count = min(len(rows), trusted_rows)
    numbers = len(_free(tokens)) * math.log(count) / 2
    return count / 2 * log_error(tokens, rows) + _SYMBOL_COST * len(tokens) + numbers


def description_length(model: FormulaModel, rows: Rows, trusted_rows: int = TRUSTED_ROWS) -> float:
    """What it costs to write down a formula and its errors (Rissanen). Lower is better.

    With n rows, it is n/2 log(mean squared error), plus 3 a node and log(n)/2 a fitted number.

    :param model: The formula.
    :param rows: The table that it was fitted to.
    :param trusted_rows: The most that n may be. No formula is quite right about measured data,
        so without a limit a long series would pay for any number of small corrections.
    :returns: The length, in nats.
    """
    return _length(model.tokens, rows, trusted_rows)


def _cuts(tokens: Tokens, rows: Rows) -> Iterator[Tokens]:
    """The formula without one term, factor or function, or with one exponent made whole."""
    for at, token in enumerate(tokens):
        if not isinstance(token, Call):
            continue
        before, middle, stop = tokens[:at], _stop(tokens, at + 1), _stop(tokens, at)
        if token in _SUMS:
            yield (*before, *tokens[at + 1 : middle], *tokens[stop:])
            yield (*before, token, 0.0, *tokens[middle:])
        elif not isinstance(tokens[at + 1], float):
            yield (*before, *tokens[at + 1 : middle], *tokens[stop:])
        if token not in _SUMS and token != CALLS["mul"]:
            usual = float(evaluate(tokens[at:stop], rows).mean())
            yield (*before, usual, *tokens[stop:])
        if token == CALLS["power"] and isinstance(tokens[middle], float) and tokens[middle] % 1:
            yield (*tokens[:middle], float(round(tokens[middle])), *tokens[stop:])


def shortened(model: FormulaModel, rows: Rows, trusted_rows: int = TRUSTED_ROWS) -> FormulaModel:
    """A formula after each cut or expansion that lowers its description length, the best first."""

    def length(tokens: Tokens) -> float:
        return _length(tokens, rows, trusted_rows)

    def fit(tokens: Tokens, steps: int) -> Tokens:
        return _fitted(tokens, rows, _free(tokens), steps)

    tokens = refitted(model, rows).tokens
    while math.isfinite(length(tokens)):
        expanded = rewritten(tokens, rows, expand=True)
        cuts = [*_cuts(tokens, rows)]
        if expanded != tokens and len(expanded) <= 25:
            cuts += [expanded, *_cuts(expanded, rows)]
        leaders = sorted((fit(own, 2) for own in dict.fromkeys(cuts)), key=length)[:3]
        rivals = [rewritten(fit(rewritten(own, rows), 15), rows) for own in leaders]
        best = min([*rivals, expanded], key=length)
        if not length(best) < length(tokens) - 0.1:
            break
        tokens = best
    return replace(model, tokens=tokens)


def _with_one_rounded(tokens: Tokens, rows: Rows, at: int, others: Collection[int]) -> Tokens:
    """The number at `at` with the digits that pay for themselves, and the `others` refitted."""
    least, trials = log_error(tokens, rows), []
    for digits in range(1, MOST_DIGITS + 1):
        trial = (*tokens[:at], float(f"{tokens[at]:.{digits}g}"), *tokens[at + 1 :])
        trial = _fitted(trial, rows, others, 4)
        loss = len(rows) / 2 * (log_error(trial, rows) - least)
        trials.append((loss + _DIGIT_COST * digits, trial))
        if loss <= _DIGIT_COST:
            break
    return min(trials, key=lambda own: own[0])[1]


def rounded(model: FormulaModel, rows: Rows, refit: bool = True) -> FormulaModel:
    """A formula whose numbers are rounded one by one. If `refit`, the rest make up for each."""
    tokens, weights = model.tokens, set(_weights(model.tokens))
    if not math.isfinite(log_error(tokens, rows)):
        return model
    free = sorted(_free(tokens), key=weights.__contains__)
    while free:
        tokens = _with_one_rounded(tokens, rows, free.pop(0), free if refit else ())
    plain = rewritten(tokens, rows)  # without the coefficients that have become 1
    short = all(float(f"{own:.{MOST_DIGITS}g}") == own for own in plain if isinstance(own, float))
    return replace(model, tokens=plain if short else tokens)


def tidy(model: FormulaModel, rows: Rows, trusted_rows: int = TRUSTED_ROWS) -> FormulaModel:
    """Write a formula as a person would, keeping its squared error on a table.

    Like terms are collected, scales are folded into coefficients, and guards that never act are
    left out. Parts that do not pay for their `description_length` are dropped. Then each number
    keeps the digits that the data support, 12 at most, so `to_text(12)` is the model exactly.

    :param model: The formula.
    :param rows: The table that it was fitted to.
    :param trusted_rows: As in `description_length`.
    :returns: A new `FormulaModel`.

    >>> import deap_tsforecast as tsf
    >>> table = tsf.LagTable([3 + 0.8**t for t in range(30)], lags=1)
    >>> print(tsf.tidy(tsf.FormulaModel.linear({tsf.Lag(1): 0.7512, None: 0.7}), table))
    0.8*y[t-1] + 0.6
    """
    return rounded(shortened(model, rows, trusted_rows), rows)
