"""What an experiment returns."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .._core import checks
from .._core.arrays import Floats
from ..parallel import Failure
from .run import KEYS, Key
from .statistics import describe_sample, holm, rank_test
from .values import from_plain


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """Tidy frames, each with the columns `variant`, `series` and `seed`.

    `runs` has a row for each finished run, `logs` for each of their generations, and `failures`
    for each run that raised. `reused` counts the runs that came from the store.
    """

    runs: pd.DataFrame
    logs: pd.DataFrame
    failures: pd.DataFrame
    reused: int = 0

    @classmethod
    def collect(
        cls,
        keys: Sequence[Key],
        records: Mapping[Key, dict[str, Any]],
        failures: Mapping[Key, Failure],
        reused: int,
    ) -> Self:
        """Arrange runs in the order of `keys`, whatever order they ended in."""
        runs, logs, failed = [], [], []
        for key in keys:
            labels = dict(zip(KEYS, key, strict=True))
            if key in records:
                runs.append(labels | from_plain(records[key]["measured"]))
                log = from_plain(records[key]["log"])
                own = {f"stats_{name}" if name in KEYS else name: log[name] for name in log}
                logs.append(pd.DataFrame(labels | own))
            else:
                failed.append([*key, repr(failures[key].error), failures[key].traceback])
        errors = pd.DataFrame(failed, columns=[*KEYS, "error", "traceback"])
        return cls(pd.DataFrame(runs), pd.concat(logs, ignore_index=True), errors, reused)

    def _samples(self, column: str | None) -> dict[tuple[str, str], Floats]:
        """The known values of each series and variant."""
        numeric = self.runs.drop(columns=KEYS).select_dtypes(["number", "bool"])
        if column is None:
            known = numeric.dropna(axis=1, how="all")
            column = next(n for n in ("test_error", "train_error", "fitness") if n in known)
        checks.one_of("column", column, list(numeric))
        groups = numeric[column].groupby([self.runs["series"], self.runs["variant"]], sort=False)
        found = {key: group.dropna().to_numpy(float) for key, group in groups}
        labels = pd.concat([self.runs[KEYS], self.failures[KEYS]])
        every = itertools.product(labels["series"].unique(), labels["variant"].unique())
        return {key: found.get(key, np.empty(0)) for key in every}

    def summary(self, column: str | None = None, confidence: float = 0.95) -> pd.DataFrame:
        """The mean and median of a column of `runs`, with intervals, by series and variant.

        The column is by default the test error or, without test tables, the training error.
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
        """Mann-Whitney tests on each series: of every pair of variants, or of each `against` one.

        `lower` is the chance that a run of `variant` has a lower value than a run of `other`.
        `p_holm` is corrected for all the tests in the table.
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

    def __repr__(self) -> str:
        return f"Results({len(self.runs)} runs, {len(self.failures)} failed, {self.reused} reused)"
