"""Names for families of problems, and for solvers of the user's own."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, TypeVar

from kktlab.errors import InputError

_Callable = TypeVar("_Callable", bound=Callable[..., Any])
_PROBLEMS: dict[str, Callable[..., Any]] = {}
_SOLVERS: dict[str, Callable[..., Any]] = {}


def register(name: str) -> Callable[[_Callable], _Callable]:
    """Decorates a function that returns a `Problem`, so that `kktlab list` and `run` know it."""
    return _adder(_PROBLEMS, name)


def register_solver(name: str) -> Callable[[_Callable], _Callable]:
    """Decorates `solver(problem, **options)`, which returns a `Solution` or a dict of values, so
    that `kktlab.solve(problem, name)` calls it."""
    return _adder(_SOLVERS, name.upper() if isinstance(name, str) else name)


def registered() -> Mapping[str, Callable[..., Any]]:
    return MappingProxyType(_PROBLEMS)


def registered_solvers() -> Mapping[str, Callable[..., Any]]:
    return MappingProxyType(_SOLVERS)


def _adder(table: dict[str, Callable[..., Any]], name: str) -> Callable[[_Callable], _Callable]:
    if not isinstance(name, str) or not name:
        raise InputError('Registering takes a name, as in @kktlab.register("lasso").')

    def add(function: _Callable) -> _Callable:
        # Running a notebook's cell again defines the same function anew, which is no clash.
        if name in table and _origin(table[name]) != _origin(function):
            raise InputError(f"The name {name} is taken by {_origin(table[name])}. Choose another.")
        table[name] = function
        return function

    return add


def _origin(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{getattr(function, '__qualname__', function)}"
