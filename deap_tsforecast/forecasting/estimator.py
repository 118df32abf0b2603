"""What `Forecaster` and `PanelForecaster` share: settings, running a fit, and saving."""

import math
import pickle
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, Self

from tqdm import tqdm

from .._core.documents import FilePath, read_document, write_document
from .._core.pickling import dumps
from ..models.model import Primitives
from ..models.recipe import Recipe
from ..parallel.pool import Pool
from .display import SummaryText
from .fitted import Fitted
from .panel.shared import Group, Shared
from .saving import FORMAT_VERSION, from_content, to_content
from .searcher import Searcher
from .settings import Settings

_FORMAT = "deap_tsforecast model"


class Estimator(Settings):
    """Fitted series by key, and for a panel the models that they share."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._series: dict[Hashable, Fitted] = {}
        self._shared: dict[Group, Shared] = {}

    def __repr__(self) -> str:
        values = {own: getattr(self, own.name) for own in fields(self)}
        changed = [f"{own.name}={value!r}" for own, value in values.items() if value != own.default]
        return f"{type(self).__name__}({', '.join(changed)})"

    def summary(self) -> str:
        """What was fitted, as text for people."""
        raise NotImplementedError

    def _repr_html_(self) -> str | None:
        return SummaryText(self.summary()).to_html(repr(self)) if self._series else None

    def __getstate__(self) -> bytes:
        return dumps(self.__dict__)  # a toolbox factory is often a lambda

    def __setstate__(self, state: bytes) -> None:
        self.__dict__.update(pickle.loads(state))

    @property
    def settings(self) -> Settings:
        """The settings alone, without anything that was fitted."""
        return Settings(**self.keywords())

    @property
    def series_(self) -> dict[Hashable, Fitted]:
        """Each series with its members."""
        if not self._series:
            raise ValueError(f"this {type(self).__name__} is not fitted; call fit first")
        return self._series

    @contextmanager
    def _searcher(self) -> Iterator[Searcher]:
        settings = self.settings
        deadline = math.inf if settings.max_time is None else time.time() + settings.max_time
        bar = tqdm(desc="searching", unit=" runs", leave=False) if settings.progress else None
        pool = Pool(settings.workers)  # its workers start with its first task
        try:
            yield Searcher(settings, pool, deadline, bar)
        finally:
            pool.close()
            if bar is not None:
                bar.close()

    def _extras(self) -> dict[str, Any]:
        """Further attributes to save."""
        return {}

    def _restore(self, extras: dict[str, Any]) -> None:
        """Take back what `_extras` gave."""

    def save(self, path: FilePath) -> None:
        """Write the models and their series as versioned JSON.

        :param path: The file, which is replaced in one step or not at all.
        """
        head = {"class": self.kind(), "settings": self.saved_keywords(), "extras": self._extras()}
        write_document(path, _FORMAT, FORMAT_VERSION, head | to_content(self.series_, self._shared))

    @classmethod
    def kind(cls) -> str:
        """The name of the public class that this is or derives from."""
        return cls.__mro__[cls.__mro__.index(Estimator) - 1].__name__

    @classmethod
    def load(cls, path: FilePath, primitives: Primitives | None = None) -> Self:
        """Read what `save` wrote, in this release or an earlier one. No code in it is run.

        :param path: The file.
        :param primitives: The functions of your own primitives, by name.
        """
        content = read_document(path, _FORMAT, FORMAT_VERSION)
        wanted = Estimator.__subclasses__() if cls is Estimator else [cls]
        kind = next((own for own in wanted if own.kind() == content.get("class")), None)
        try:
            if kind is None:
                raise ValueError(
                    f"it holds a {str(content.get('class'))[:40]}, not a {wanted[0].kind()}"
                )
            recipe = Recipe(**content["settings"].get("recipe", {}))
            local = {"toolbox": None, "workers": 1, "progress": False, "recipe": recipe}
            loaded: Any = kind()
            vars(loaded).update(Settings(**content["settings"] | local).keywords())
            loaded._series, loaded._shared = from_content(content, primitives, recipe)
            loaded._restore(content["extras"])
        except ValueError as error:
            raise ValueError(f"cannot read {str(path)!r}: {error}") from None
        except (LookupError, TypeError, AttributeError, ArithmeticError) as error:
            raise ValueError(f"cannot read {str(path)!r}: it is damaged ({error!r})") from None
        return loaded
