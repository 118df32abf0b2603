"""The arithmetic of epsilon-lexicase selection, on a table of errors."""

from typing import Any

import numpy as np

from .._core.arrays import Bits, Floats, Ints
from .._core.compiling import compiled, inner
from .._core.draws import below, seeds

_SORTED_AT_ONCE = 64  # cases, whose sorted copy then stays in the cache


@inner
def _nth_deviation(ordered: Floats, median: float, nth: int) -> float:
    """The `nth` least distance from the median: the reach of the tightest run of so many values."""
    low, high = 0, len(ordered) - nth - 1
    while low < high:
        middle = (low + high) // 2
        if median - ordered[middle] > ordered[middle + nth + 1] - median:
            low = middle + 1
        else:
            high = middle
    return max(median - ordered[low], ordered[low + nth] - median)


@compiled
def median_deviations(ordered: Floats) -> Floats:
    """The median absolute deviation of each sorted line."""
    lower, upper = (ordered.shape[1] - 1) // 2, ordered.shape[1] // 2
    deviations = np.empty(len(ordered))
    for at in range(len(ordered)):
        line = ordered[at]
        median = (line[lower] + line[upper]) / 2
        both = _nth_deviation(line, median, lower) + _nth_deviation(line, median, upper)
        deviations[at] = both / 2
    return deviations


@inner
def _ordinal(bits: Any) -> int:
    """Turns a float's bits into an integer of the same order, and back. Its minimum vectorises."""
    return bits ^ (bits >> 63 & 0x7FFFFFFFFFFFFFFF)


@inner
def _thin_all(errors: Floats, case: int, epsilon: float, handicaps: Floats) -> int:
    """Put out those who fail a case, by an infinite handicap, and count the rest."""
    best, left = 0x7FFFFFFFFFFFFFFF, 0
    for at in range(len(handicaps)):
        best = min(best, _ordinal(np.float64(errors[case, at] + handicaps[at]).view(np.int64)))
    limit = np.int64(_ordinal(best)).view(np.float64) + epsilon
    for at in range(len(handicaps)):
        passes = errors[case, at] + handicaps[at] <= limit
        handicaps[at] = 0.0 if passes else np.inf
        left += passes
    return left


@inner
def _thin_pool(errors: Floats, case: int, epsilon: float, pool: Bits, left: int) -> int:
    """Move those of the first `left` of the pool who pass a case to its front, and count them."""
    best, kept = np.inf, 0
    for at in range(left):
        best = min(best, errors[case, pool[at]])
    for at in range(left):
        pool[np.uint64(kept)] = candidate = pool[at]
        kept += errors[case, candidate] <= best + epsilon
    return kept


@inner
def _next_case(order: Ints, seen: int, state: Bits) -> int:
    """One step of a shuffle, which goes only as far as the cases are used."""
    drawn = seen + below(state, len(order) - seen)
    order[seen], order[drawn] = order[drawn], order[seen]
    return order[seen]


@compiled
def _filter(
    errors: Floats, epsilons: Floats, copies: Ints, k: int, state: Bits
) -> tuple[Ints, Ints]:
    """`k` winners: each one's column of `errors`, and its number among that column's `copies`."""
    cases, count = errors.shape
    order, entrants = np.empty(cases, np.int64), 0
    for case in range(cases):
        order[case] = case
    for at in range(count):
        entrants += copies[at] > 0
    handicaps, pool = np.empty(count), np.empty(count, np.uint64)
    columns, members = np.empty(k, np.int64), np.empty(k, np.int64)
    for turn in range(k):
        for at in range(count):
            handicaps[at] = 0.0 if copies[at] else np.inf
        left, seen = entrants, 0
        # While many are left, it is faster to look at everyone than to pick them out.
        while 8 * left > count and left > 1 and seen < cases:
            case, seen = _next_case(order, seen, state), seen + 1
            left = _thin_all(errors, case, epsilons[case], handicaps)
        left = 0
        for at in range(count):
            pool[np.uint64(left)] = at
            left += handicaps[at] == 0
        while left > 1 and seen < cases:
            case, seen = _next_case(order, seen, state), seen + 1
            left = _thin_pool(errors, case, epsilons[case], pool, left)
        total = 0
        for at in range(left):
            total += copies[pool[at]]
        member, at = below(state, total), 0
        while member >= copies[pool[at]]:
            member, at = member - copies[pool[at]], at + 1
        columns[turn], members[turn] = pool[at], member
    return columns, members


@compiled
def _by_case(errors: Floats, lines: Ints) -> tuple[Floats, Bits]:
    """`errors[lines].T`, and a 64-bit hash of each of its columns."""
    table, hashes = np.empty((errors.shape[1], len(lines))), np.zeros(len(lines), np.uint64)
    for case in range(len(table)):
        for at in range(len(lines)):
            table[case, at] = errors[np.uint64(lines[at]), case]
        for at in range(len(lines)):
            bits = hashes[at] ^ np.float64(table[case, at]).view(np.uint64)
            hashes[at] = (bits ^ bits >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return table, hashes


def winners(errors: Floats, lines: Ints, k: int, epsilon: float | None) -> Ints:
    """`k` positions in `lines`, which names each candidate's line of finite `errors`."""
    table, hashes = _by_case(errors, lines)
    if epsilon is None:
        blocks = np.split(table, range(_SORTED_AT_ONCE, len(table), _SORTED_AT_ONCE))
        epsilons = np.concatenate([median_deviations(np.sort(block)) for block in blocks])
    else:
        epsilons = np.full(len(table), epsilon)
    # No case can part copies, so the first goes through the filter for all, and it ends early.
    order = hashes.argsort(kind="stable")
    _, starts, counts = np.unique(hashes[order], return_index=True, return_counts=True)
    copies = np.zeros(len(lines), np.int64)
    copies[order[starts]] = counts
    columns, members = _filter(table, epsilons, copies, k, seeds(1))
    return order[order.argsort()[columns] + members]
