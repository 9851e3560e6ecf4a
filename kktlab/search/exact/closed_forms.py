"""An optimum in closed form, such as `sqrt(2)/2`, confirmed by sympy from the KKT conditions.

This only fills `Certificate.exact`. The verdict and `proved` never rest on it.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from fractions import Fraction
from types import MappingProxyType
from typing import Any

from kktlab.model import Solution
from kktlab.model.solution import name_of

MAX_OPERATIONS = 300  # in the problem and the candidate; sympy cannot be held to a time limit


def answer(origin: Any, claimed: Solution) -> Mapping[str, Any]:
    """Empty unless the claim is an exact KKT point of a differentiable problem in scalars."""
    sympy = sys.modules.get("sympy")  # a problem that is written in it has imported it
    if sympy is None or not isinstance(getattr(origin, "f", None), sympy.Basic):
        return {}
    if not all(isinstance(v, int | Fraction | sympy.Basic) for v in claimed.primal.values()):
        return {}
    given = {
        name_of(key): sympy.sympify(value, strict=True) for key, value in claimed.primal.items()
    }
    constraints = {**origin.g, **origin.h}
    parts = [origin.f, *constraints.values(), *given.values()]
    if not all(map(_is_plain, parts)) or sum(map(sympy.count_ops, parts)) > MAX_OPERATIONS:
        return {}
    symbols = sorted(set().union(*(part.free_symbols for part in parts)), key=str)
    point = {symbol: given.get(symbol.name) for symbol in symbols}
    if any(value is None or not _fits(symbol, value) for symbol, value in point.items()):
        return {}

    def at(expression: Any) -> Any:
        return sympy.simplify(expression.xreplace(point))

    levels = {name: at(expression) for name, expression in constraints.items()}
    if not all(v == 0 or (name in origin.g and v.is_negative) for name, v in levels.items()):
        return {}
    unknowns = {name: sympy.Dummy() for name, level in levels.items() if level == 0}
    sign = -1 if origin.maximize else 1
    gradient = [
        sign * at(origin.f.diff(symbol))
        + sum(unknown * at(constraints[name].diff(symbol)) for name, unknown in unknowns.items())
        for symbol in symbols
    ]
    if any(entry.has(sympy.nan, sympy.zoo, sympy.oo, -sympy.oo) for entry in gradient):
        return {}
    found = _multipliers(gradient, list(unknowns.values()))
    dual = {name: found.get(unknowns.get(name), sympy.S.Zero) for name in constraints}
    is_stationary = all(sympy.simplify(entry.xreplace(found)) == 0 for entry in gradient)
    if not (is_stationary and all(dual[name].is_nonnegative for name in origin.g)):
        return {}
    primal = MappingProxyType(given)
    items = {"value": at(origin.f), "gap": 0, "primal": primal, "dual": MappingProxyType(dual)}
    return MappingProxyType(items)


def _is_plain(expression: Any) -> bool:
    """Built from exact numbers and symbols by operations that have no kinks."""
    import sympy

    allowed = sympy.Symbol, sympy.Rational, sympy.NumberSymbol, sympy.Add, sympy.Mul, sympy.Pow
    nodes = sympy.preorder_traversal(expression)
    return all(isinstance(node, (*allowed, sympy.exp, sympy.log)) for node in nodes)


def _fits(symbol: Any, value: Any) -> bool:
    """Whether the value is a real number with the sign that the symbol is declared to have."""
    facts = ("positive", "negative", "nonnegative", "nonpositive")
    declared = [fact for fact in facts if symbol.assumptions0.get(fact)]
    return bool(value.is_number) and all(getattr(value, f"is_{f}") for f in ["real", *declared])


def _multipliers(gradient: list[Any], unknowns: list[Any]) -> dict[Any, Any]:
    """A solution in which those that are left open are zero; all zero if there is none."""
    import sympy

    nothing = dict.fromkeys(unknowns, sympy.S.Zero)
    for solution in sympy.linsolve(gradient, unknowns) if unknowns else ():
        return {
            u: sympy.simplify(v.xreplace(nothing)) for u, v in zip(unknowns, solution, strict=True)
        }
    return nothing
