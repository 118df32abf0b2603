"""A folder of finished runs, each named by everything that it depends on."""

import itertools
import time
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .._core.documents import FilePath, read_document, write_document
from .fingerprint import fingerprint, software
from .single_run import Key, Record, Tables

_FORMAT = ("deap_tsforecast run", 1)
_DIGITS = 32


class Store:
    """The stored runs of these variants on these series. Other runs in the folder are left."""

    def __init__(
        self,
        folder: FilePath,
        variants: Mapping[str, Mapping[str, Any]],
        series: Mapping[str, Tables],
    ) -> None:
        self._variants = {name: fingerprint(sorted(own.items())) for name, own in variants.items()}
        self._series = {name: fingerprint(tables) for name, tables in series.items()}
        self._folder = Path(folder).absolute()
        self._folder.mkdir(parents=True, exist_ok=True)

    def _setup(self, key: Key) -> str:
        """A digest of all that a run depends on but its names and its seed."""
        return fingerprint((self._variants[key[0]], self._series[key[1]], software()))

    def _path(self, key: Key) -> Path:
        return self._folder / f"{fingerprint((key, self._setup(key)))[:_DIGITS]}.json"

    def load(self, keys: Iterable[Key]) -> dict[Key, Record]:
        """The records of those runs that are stored and whole."""
        paths = {self._path(key): key for key in keys}
        return {paths[path]: record for path, record in _read(paths, "making that run again")}

    def save(self, key: Key, record: Record) -> None:
        """Keep a run's record."""
        head = {"run": key, "setup": self._setup(key), "written": time.time()}
        write_document(self._path(key), *_FORMAT, head | record)


def load_all(folder: FilePath) -> dict[Key, Record]:
    """Every whole run in a store. Runs of an earlier setup get a variant name of their own."""
    if not Path(folder).is_dir():
        raise FileNotFoundError(f"cannot read {str(folder)!r}: it is not a folder")
    paths = sorted(Path(folder).glob("[0-9a-f]" * _DIGITS + ".json"))
    found: list[Record] = [
        {"written": path.stat().st_mtime} | record
        for path, record in _read(paths, "leaving that run out")
    ]
    if not found:
        raise ValueError(f"cannot read {str(folder)!r}: it holds no stored runs")
    cells = defaultdict(list)
    for record in sorted(found, key=lambda record: record["written"]):
        cells[tuple(record["run"][:2])].append(record)
    records: dict[Key, Record] = {}
    for (variant, series), own in cells.items():
        older = (f"{variant} (older {age})" for age in itertools.count(1))
        names = itertools.chain([variant], (name for name in older if (name, series) not in cells))
        for by_seed, name in zip(reversed(_by_setup(own)), names, strict=False):
            records |= {(name, series, seed): record for seed, record in by_seed.items()}
    return records


def _by_setup(records: list[Record]) -> list[dict[int, Record]]:
    """Group the runs of one variant on one series. Runs and groups are both oldest first."""
    groups: dict[str | int, dict[int, Record]] = {}
    unnamed = 0
    for record in records:
        seed = record["run"][2]
        # Files of release 0.1.0 name no setup, but a seed that comes again shows a new one.
        if "setup" not in record and seed in groups.get(unnamed, ()):
            unnamed += 1
        setup = record.get("setup", unnamed)
        groups[setup] = groups.pop(setup, {})  # It is now the latest.
        groups[setup][seed] = record
    return list(groups.values())


def _read(paths: Iterable[Path], remedy: str) -> Iterator[tuple[Path, Record]]:
    for path in paths:
        try:
            yield path, read_document(path, *_FORMAT)
        except FileNotFoundError:
            continue
        except ValueError as error:
            warnings.warn(f"{error}; {remedy}", stacklevel=5)
