"""What an experiment returns."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from .._core import checks
from .._core.arrays import Floats
from .._core.documents import FilePath
from .._core.json_values import from_json
from ..models.html_tables import frame_html
from ..parallel import Failure
from .friedman import FriedmanTest
from .single_run import KEYS, Key, Record
from .statistics import describe_sample, holm, rank_test
from .store import load_all


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The tables of an experiment, each with the columns `variant`, `series` and `seed`.

    :param runs: A row for each finished run, with its errors and measurements.
    :param logs: A row for each generation of each finished run.
    :param failures: A row for each run that raised, with its `error` and `traceback`.
    :param reused: How many runs came from a store.
    """

    runs: pd.DataFrame
    logs: pd.DataFrame
    failures: pd.DataFrame
    reused: int = 0

    @classmethod
    def load(cls, folder: FilePath) -> Self:
        """Open the store of `run_experiment` and run nothing, whatever has changed since.

        Where a variant was run on a series again with other settings, code or software, the runs
        written last keep its name, and earlier ones are named "name (older 1)" and so on. A
        damaged file is left out with a warning.

        :param folder: The folder that was given as `store`.
        :returns: Every stored run, sorted by variant, series and seed.
        """
        records = load_all(folder)
        return cls._collect(sorted(records), records, {}, len(records))

    @classmethod
    def _collect(
        cls,
        keys: Sequence[Key],
        records: Mapping[Key, Record],
        failures: Mapping[Key, Failure],
        reused: int,
    ) -> Self:
        """Arrange runs in the order of `keys`, whatever order they ended in."""
        runs, logs, failed = [], [], []
        for key in keys:
            labels = dict(zip(KEYS, key, strict=True))
            if key in records:
                runs.append(labels | from_json(records[key]["measured"], typed=True))
                log = from_json(records[key]["log"], typed=True)
                own = {f"stats_{name}" if name in KEYS else name: log[name] for name in log}
                logs.append(pd.DataFrame(labels | own))
            else:
                failed.append([*key, repr(failures[key].error), failures[key].traceback])
        errors = pd.DataFrame(failed, columns=[*KEYS, "error", "traceback"])
        return cls(pd.DataFrame(runs), pd.concat(logs, ignore_index=True), errors, reused)

    def column(self, name: str | None = None) -> str:
        """Check the name of a numeric column of `runs`.

        :param name: By default the test error or, without test tables, the training error.
        :returns: The name.
        """
        numeric = self.runs.drop(columns=KEYS).select_dtypes(["number", "bool"])
        if name is None:
            known = numeric.dropna(axis=1, how="all")
            name = next(own for own in ("test_error", "train_error", "fitness") if own in known)
        checks.one_of("column", name, list(numeric))
        return name

    def _samples(self, column: str | None) -> dict[tuple[str, str], Floats]:
        """The known values of each series and variant."""
        groups = self.runs.groupby(["series", "variant"], sort=False)[self.column(column)]
        found = {key: group.dropna().to_numpy(float) for key, group in groups}
        labels = pd.concat([self.runs[KEYS], self.failures[KEYS]])
        every = itertools.product(labels["series"].unique(), labels["variant"].unique())
        return {key: found.get(key, np.empty(0)) for key in every}

    def summary(self, column: str | None = None, confidence: float = 0.95) -> pd.DataFrame:
        """The mean and median of a column of `runs`, with intervals, by series and variant.

        The mean has Student's interval, and the median one from order statistics.

        :param column: By default the test error or, without test tables, the training error.
        :param confidence: The chance that an interval holds the true value.
        :returns: A row for each series and variant.
        """
        checks.number("confidence", confidence, 0.5, 0.999999)
        failed = self.failures.groupby(["series", "variant"]).size()
        rows = [
            {"series": key[0], "variant": key[1], "runs": len(values), "failed": failed.get(key, 0)}
            | describe_sample(values, confidence)
            for key, values in self._samples(column).items()
        ]
        return pd.DataFrame(rows).set_index(["series", "variant"])

    def compare(self, column: str | None = None, against: str | None = None) -> pd.DataFrame:
        """Two-sided Mann-Whitney tests between the variants, on each series.

        :param column: The column of `runs` to compare, with the same default as in `summary`.
        :param against: The variant to compare each other one with. By default every pair is tested.
        :returns: A row for each test. `lower` is the chance that a run of `variant` has a lower
            value than a run of `other`. `p_holm` is `p` corrected for all the tests (Holm 1979).
        """
        samples = self._samples(column)
        names, variants = (list(dict.fromkeys(part)) for part in zip(*samples, strict=True))
        pairs = list(itertools.combinations(variants, 2))
        if against is not None:
            checks.one_of("against", against, variants)
            pairs = [(variant, against) for variant in variants if variant != against]
        rows = [
            (name, variant, other, *rank_test(samples[name, variant], samples[name, other]))
            for name in names
            for variant, other in pairs
        ]
        frame = pd.DataFrame(rows, columns=["series", "variant", "other", "lower", "p"])
        frame["p_holm"] = holm(frame["p"].to_numpy(float))
        return frame.set_index(["series", "variant", "other"])

    def friedman(
        self,
        column: str | None = None,
        variants: Sequence[str] | None = None,
        *,
        alpha: float = 0.05,
        maximise: bool = False,
    ) -> FriedmanTest:
        """Friedman's test across the series, with Nemenyi's for each pair (Demšar 2006).

        A variant's score on a series is the median of its runs. Seeds are not separate blocks,
        since runs on one series say little about another.

        :param column: The column of `runs` to rank by, with the same default as in `summary`.
        :param variants: The variants to rank; by default, all.
        :param alpha: The chance of finding a difference where there is none.
        :param maximise: Whether a higher value is the better one.
        :returns: The test, with its mean ranks and critical difference.
        """
        scores: dict[str, dict[str, float]] = {}
        for (name, variant), values in self._samples(column).items():
            scores.setdefault(variant, {})[name] = np.median(values) if len(values) else np.nan
        for variant in variants or ():
            checks.one_of("each of variants", variant, scores)
        frame = pd.DataFrame(scores).rename_axis(index="series", columns="variant")
        return FriedmanTest(frame if variants is None else frame[list(variants)], alpha, maximise)

    def _repr_html_(self) -> str:
        column = self.column()
        table = self.summary(column)[["runs", "failed", "mean", "sd", "median"]]
        if column == "test_error":
            naive = self.runs.groupby(["series", "variant"])["naive_error"].median()
            table = table.assign(naive=naive)
        return frame_html(table, f"{self!r}: {column.replace('_', ' ')}")

    def __repr__(self) -> str:
        return f"Results({len(self.runs)} runs, {len(self.failures)} failed, {self.reused} reused)"
