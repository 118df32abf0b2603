"""A folder of finished runs, each named by everything that it depends on."""

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .._core.documents import FilePath, read_document, write_document
from .fingerprint import fingerprint, software
from .run import Key, Tables

_FORMAT = ("deap_tsforecast run", 1)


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

    def _path(self, key: Key) -> Path:
        digest = fingerprint((key, self._variants[key[0]], self._series[key[1]], software()))
        return self._folder / f"{digest[:32]}.json"

    def load(self, keys: Iterable[Key]) -> dict[Key, dict[str, Any]]:
        """The records of those runs that are stored and whole."""
        records = {}
        for key in keys:
            try:
                records[key] = read_document(self._path(key), *_FORMAT)
            except FileNotFoundError:
                continue
            except ValueError as error:
                warnings.warn(f"{error}; making that run again", stacklevel=3)
        return records

    def save(self, key: Key, record: dict[str, Any]) -> None:
        """Keep a run's record."""
        write_document(self._path(key), *_FORMAT, {"run": key, **record})
