"""Variants x series x seeds, on any number of workers."""

import inspect
import itertools
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from deap import base
from tqdm import tqdm

from .._core import checks
from .._core.documents import FilePath
from ..evolution.loop import eaElitist
from ..parallel import Failure, Pool
from ..series.cases import CaseTable
from .checkpoint import Checkpoint
from .results import Results
from .single_run import Key, Run, Tables, perform
from .store import Store

MAX_RUNS = 1_000_000

Series = CaseTable | Tables
Variant = Callable[[CaseTable], base.Toolbox] | Mapping[str, Any]


def run_experiment(
    variants: Mapping[str, Variant],
    series: Series | Mapping[str, Series],
    seeds: int | Iterable[int] = 10,
    *,
    population: int = 200,
    cxpb: float = 0.9,
    mutpb: float = 0.1,
    ngen: int = 100,
    halloffame: Any = None,
    measure: Callable[[Run], Mapping[str, Any]] | None = None,
    algorithm: Callable[..., Any] = eaElitist,
    workers: int = 1,
    store: FilePath | None = None,
    progress: bool = False,
    **options: Any,
) -> Results:
    """Run each variant on each series with each seed.

    :param variants: By name, a function from the training table to a toolbox. In its place, a dict
        with that function under "toolbox" also overrides options, and any argument from
        `population` to `algorithm`.
    :param series: A `LagTable` or a `(train, test)` pair of them, or a dict of these by name.
    :param seeds: A list of seeds, or a count of them from 0.
    :param population: The number of individuals.
    :param cxpb: The chance that two individuals mate.
    :param mutpb: The chance that an individual mutates.
    :param ngen: The number of generations.
    :param halloffame: A hall of fame to copy for each run, or a function that makes one. A
        function with a `toolbox` parameter gets the run's.
    :param measure: A function from a finished `Run` to a dict of more columns for `Results.runs`.
    :param algorithm: `eaElitist`, or another function with the signature of `eaSimple`.
    :param workers: The number of processes. The results do not depend on it.
    :param store: A folder that keeps each finished run, to be used again while nothing that it
        depends on has changed. `Results.load` opens it later.
    :param progress: Whether to show a progress bar.
    :param options: Copied for each run and passed to `algorithm`: `stats`, `stagnation`, ...
    :returns: The `Results`. A run that raises gives a warning, unless all do.

    >>> import deap_tsforecast as tsf
    >>> tables = tsf.LagTable(tsf.datasets.laser()[:200], 3).split(150)
    >>> tsf.run_experiment({"plain": tsf.formula_toolbox}, tables, seeds=3, population=20, ngen=2)
    Results(3 runs, 0 failed, 0 reused)
    """
    shared = {
        "population": population, "cxpb": cxpb, "mutpb": mutpb, "ngen": ngen, "verbose": False,
        "halloffame": halloffame, "measure": measure, "algorithm": algorithm, **options,
    }  # fmt: skip
    settings = {
        name: _settings(name, variant, shared) for name, variant in _named("variants", variants)
    }
    named = series if isinstance(series, Mapping) else {"series": series}
    tables = {name: _tables(name, given) for name, given in _named("series", named)}
    seeds = _seeds(seeds)
    checks.whole("the number of runs", len(settings) * len(tables) * len(seeds), 1, MAX_RUNS)
    keys = list(itertools.product(settings, tables, seeds))
    pool = Pool(workers)

    stored = None if store is None else Store(store, settings, tables)
    records = stored.load(keys) if stored else {}
    missing = [key for key in keys if key not in records]
    failures: dict[Key, Failure] = {}
    if missing:
        done = len(records)
        with pool, tqdm(total=len(keys), initial=done, unit="run", disable=not progress) as bar:
            for at, outcome in pool.completed(partial(perform, settings, tables), missing):
                if isinstance(outcome, Failure):
                    failures[missing[at]] = outcome
                    bar.set_postfix(failed=len(failures), refresh=False)
                else:
                    records[missing[at]] = outcome
                    if stored:
                        stored.save(missing[at], outcome)
                bar.update()
    if failures:
        first = next(key for key in keys if key in failures)
        if not records:
            raise failures[first].error
        warnings.warn(
            f"{len(failures)} of {len(keys)} runs failed; see Results.failures. "
            f"The first was {first}: {failures[first].error!r}",
            stacklevel=2,
        )
    return Results._collect(keys, records, failures, reused=len(keys) - len(missing))


def _named(what: str, given: Any) -> Iterable[tuple[str, Any]]:
    if not (isinstance(given, Mapping) and given and all(isinstance(key, str) for key in given)):
        raise ValueError(f"{what} must be a dict with at least one entry, and names that are text")
    return given.items()


def _settings(name: str, variant: Variant, shared: dict[str, Any]) -> dict[str, Any]:
    own: Mapping[str, Any] = variant if isinstance(variant, Mapping) else {"toolbox": variant}
    settings = {**shared, **own}
    if not callable(settings.get("toolbox")):
        raise TypeError(
            f"variant {name!r} must be a function from a table to a toolbox, "
            "or a dict with one under 'toolbox'"
        )
    checks.whole("population", settings["population"])
    callbacks: Any = settings.get("callbacks", ())
    if any(isinstance(callback, Checkpoint) for callback in callbacks):
        raise ValueError("runs cannot share a Checkpoint; pass store= to keep finished runs")
    passed = settings.keys() - {"toolbox", "algorithm", "population", "measure"}
    try:
        inspect.signature(settings["algorithm"]).bind(None, None, **dict.fromkeys(passed))
    except TypeError as error:
        raise TypeError(f"variant {name!r} does not suit its algorithm: {error}") from None
    return settings


def _tables(name: str, given: Any) -> Tables:
    train, test = given if isinstance(given, tuple | list) and len(given) == 2 else (given, None)
    if not (isinstance(train, CaseTable) and isinstance(test, CaseTable | None)):
        raise TypeError(f"series {name!r} must be a LagTable, or a (train, test) pair of them")
    return train, test


def _seeds(seeds: int | Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        return list(range(checks.whole("seeds", seeds, 1, MAX_RUNS)))
    listed = [checks.whole("each seed", s, 0) for s in itertools.islice(seeds, MAX_RUNS + 1)]
    if len(set(listed)) < len(listed):
        raise ValueError("seeds must all differ, or a run would be counted twice")
    return listed
