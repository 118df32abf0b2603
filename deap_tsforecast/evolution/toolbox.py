"""What the toolboxes of both families share."""

from functools import partial
from typing import Any

from deap import base

from .batching import registered, scorer_of
from .lexicase import DEAP_LEXICASE, select_on_cases, selEpsilonLexicase

_BUILT_ON = {"expr": "individual", "individual": "population"}


def overridden(preset: Any, **options: Any) -> Any:
    """A preset, which is a named tuple, with those `options` that are not None."""
    return preset._replace(**{name: own for name, own in options.items() if own is not None})


class Toolbox(base.Toolbox):
    """A `base.Toolbox` whose `population` follows `individual`, and `individual` follows `expr`.

    DEAP binds an entry's arguments when it is registered. Here users never see that happen, so
    they could not know to register the later entries again.
    """

    def register(self, alias: str, function: Any, *args: Any, **kargs: Any) -> None:
        """As DEAP's. A lexicase operator gets the scorer of `evaluate`, to see the cases by."""
        (behind, bound), scorer = registered(function), scorer_of(self)
        if scorer is not None and behind in (selEpsilonLexicase, *DEAP_LEXICASE):
            function, kargs = behind, {"scorer": scorer} | bound | kargs
            if behind in DEAP_LEXICASE:
                function, kargs = select_on_cases, kargs | {"select": behind}
        super().register(alias, function, *args, **kargs)
        select, keywords = registered(getattr(self, "select", None))
        if alias == "evaluate" and scorer is not None and keywords.get("scorer") is scorer:
            super().register("select", select, **keywords | {"scorer": scorer_of(self)})

    def decorate(self, alias: str, *decorators: Any) -> None:
        """As DEAP's. The entry's `__wrapped__` says what it was, as `functools.wraps` would."""
        before = getattr(self, alias)
        super().decorate(alias, *decorators)
        getattr(self, alias).__wrapped__ = before

    def __setattr__(self, alias: str, new: Any) -> None:
        old = getattr(self, alias, None)
        super().__setattr__(alias, new)
        entry = getattr(self, _BUILT_ON.get(alias, ""), None)
        if isinstance(entry, partial) and any(own is old for own in entry.args):
            arguments = [new if own is old else own for own in entry.args]
            self.register(_BUILT_ON[alias], entry.func, *arguments, **entry.keywords)
