"""From other libraries' objects, and from files, to kktlab's one form.

A frontend is registered under the name of the class that it reads, so an object is recognised
without importing its library, and the frontend loads only when such an object is passed.
"""

from __future__ import annotations

from functools import lru_cache
from importlib import import_module
from typing import Any, Protocol, cast

from kktlab.errors import InputError
from kktlab.model import Solution, Statement


class Frontend(Protocol):
    """A module, or any other object, with these two functions."""

    def statement(self, model: Any) -> Statement:
        """The problem that `model` states."""

    def solution(self, model: Any) -> Solution:
        """The answer that `model` holds, with its multipliers in the textbook's signs."""


# By "package.Class": the frontend, or the name of its module.
_FRONTENDS: dict[str, Frontend | str] = {
    "cvxpy.Problem": "kktlab.frontends.cvxpy",
    "gurobipy.Model": "kktlab.frontends.gurobipy",
    "highspy._Highs": "kktlab.frontends.highspy",
    "linopy.Model": "kktlab.frontends.linopy",
    "ortools.Solver": "kktlab.frontends.ortools",
    "pulp.LpProblem": "kktlab.frontends.pulp",
    "pyomo.ConcreteModel": "kktlab.frontends.pyomo",
}


def register_frontend(kind: type | str, frontend: Frontend | str) -> None:
    """Lets `verify`, `solve` and `residuals` take objects of a class, or of its subclasses.

    `kind` is the class or "package.Class", and `frontend` may be the name of a module.
    """
    if not isinstance(kind, type | str):
        raise InputError(f'kind must be a class or "package.Class", but is {kind!r}.')
    path = (kind if isinstance(kind, str) else _class_names(kind)[0]).split(".")
    _FRONTENDS[f"{path[0]}.{path[-1]}"] = frontend


def frontend_for(model: Any) -> Frontend | None:
    for name in _class_names(model.__class__):
        if (found := _FRONTENDS.get(name)) is not None:
            return cast(Frontend, import_module(found)) if isinstance(found, str) else found
    return None


def is_solved(model: Any) -> bool:
    """A frontend's model holds an answer, unless the frontend's own `is_solved` says not."""
    frontend = frontend_for(model)
    return frontend is not None and bool(getattr(frontend, "is_solved", lambda _: True)(model))


def is_from(library: str, value: Any) -> bool:
    """Whether the library defines the object's class or one of its bases."""
    return any(name.startswith(f"{library}.") for name in _class_names(value.__class__))


@lru_cache(maxsize=256)
def _class_names(kind: type) -> tuple[str, ...]:
    return tuple(f"{str(c.__module__).partition('.')[0]}.{c.__name__}" for c in kind.__mro__)
