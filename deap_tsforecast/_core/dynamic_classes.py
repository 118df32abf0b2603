"""Pickling the classes that DEAP makes at run time, so that they come back as themselves.

DEAP would build a new class at each unpickling, and `isinstance` and `==` would fail on whatever
a worker returns. Here each class travels with a token that its own process recognises.
"""

import re
import uuid
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from deap import creator, gp

_tokens: WeakKeyDictionary[type, str] = WeakKeyDictionary()
_originals: WeakValueDictionary[str, type] = WeakValueDictionary()
_copies: WeakValueDictionary[str, type] = WeakValueDictionary()


def creator_classes() -> dict[str, type]:
    """What `creator.create` has made in this process, by name."""
    return {n: kind for n, kind in vars(creator).items() if isinstance(kind, creator.MetaCreator)}


def reduce_class(kind: Any) -> tuple[Any, ...]:
    """How to pickle a `creator` class or an ephemeral's class."""
    if kind not in _tokens:
        _originals[_tokens.setdefault(kind, uuid.uuid4().hex)] = kind
    if isinstance(kind, gp.MetaEphemeral):
        return _ephemeral, (_tokens[kind], kind.name, kind.func, kind.ret)
    return _created, (_tokens[kind], *kind.reduce_args)


def _ephemeral(token: str, *definition: Any) -> type:
    kind = _originals.get(token) or gp.MetaEphemeral(*definition)
    _tokens.setdefault(kind, token)
    return kind


def _created(token: str, name: str, base: type, attributes: dict[str, Any]) -> type:
    if token in _originals:
        return _originals[token]
    if kind := _copies.get(token):
        for attribute, value in attributes.items():  # A primitive set, say, may have grown.
            setattr(kind, attribute, value)
        return kind
    # A module that both processes import has made the same class in each.
    own: Any = creator_classes().get(name)
    is_original = own is not None and own not in _copies.values()
    if is_original and _outline(*own.reduce_args[1:]) == _outline(base, attributes):
        kind = _originals[token] = own
    else:
        kind = _copies[token] = creator.MetaCreator(name, base, attributes)
    _tokens.setdefault(kind, token)
    return kind


def _outline(base: type, attributes: dict[str, Any]) -> Any:
    """A definition in a form that compares equal to its copy, as a primitive set would not."""
    return base, {
        name: value if isinstance(value, type) else re.sub(r" at 0x\w+", "", repr(value))
        for name, value in attributes.items()
    }
